//! Scans and their plans.

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;

use super::batches::Batches;
use super::call::{Call, parse_options, to_python};
use super::capsules::Table;
use super::predicates;
use crate::base::error::Result;
use crate::base::settings::Settings;
use crate::io::input::Input;
use crate::io::source::Source;
use crate::jobs::scan::stored::StoredPlan;
use crate::jobs::scan::{self, Query, ReadMode, Scan, Split};

/// A smaller span of a file is not worth a task on a cluster.
const LEAST_TASK_BYTES: u64 = 32 << 20;
const BATCHES_PER_FRAME: usize = 16;

/// What a Polars query pushes down, besides its columns and its row limit.
#[derive(FromPyObject)]
struct Pushed {
    offset: i64,
    predicates: Vec<(Vec<String>, Py<PyAny>)>,
    row_index: Option<(String, u32)>,
    stop: Option<Py<Stop>>,
}

/// Stops the counting or the retries for a query that has been given up, on a thread that gets no signals.
#[derive(Default)]
#[pyclass(frozen, module = "shardframe._native")]
pub(super) struct Stop(Arc<AtomicBool>);

#[pymethods]
impl Stop {
    #[new]
    fn new() -> Self {
        Self::default()
    }

    fn set(&self) {
        self.0.store(true, Ordering::Relaxed);
    }
}

#[derive(FromPyObject)]
pub(super) enum PySource {
    Bytes(PyBackedBytes),
    Path(PathBuf),
}

impl From<PySource> for Source {
    fn from(source: PySource) -> Self {
        match source {
            PySource::Bytes(bytes) => Self::bytes(bytes.to_vec()),
            PySource::Path(path) => path.into(),
        }
    }
}

type TaskPlan = ((u32, String), Vec<String>, u64, Option<u64>);

pub(super) type Sources = Vec<PySource>;

pub(super) type Reduced<'py> = (Bound<'py, PyAny>, (u32, String));

pub(super) fn make_scan(sources: Sources, options: &str, handlers: Settings) -> Result<Scan> {
    Scan::from_options(sources.into_iter().map(Source::from).collect(), parse_options(options)?, handlers)
}

/// Returns a copy of `plan` whose warnings and interrupts go through `call`.
pub(super) fn for_call(plan: &scan::Plan, call: &Call, is_for_polars: bool) -> scan::Plan {
    let mut plan = plan.clone();
    (plan.handlers, plan.is_for_polars) = (call.handlers(), is_for_polars);
    plan
}

/// Returns what `__reduce__` does. `loader` names the function of this module that takes the pickle.
pub(super) fn reduce<'py>(py: Python<'py>, loader: &str, stored: Result<StoredPlan>) -> PyResult<Reduced<'py>> {
    let StoredPlan { version, json } = stored.map_err(|error| to_python(py, error))?;
    Ok((py.import("shardframe._native")?.getattr(loader)?, (version, json)))
}

#[pyclass(frozen, module = "shardframe._native")]
pub(super) struct Plan(pub scan::Plan);

#[pymethods]
impl Plan {
    #[new]
    fn new(py: Python, sources: Sources, options: &str) -> PyResult<Self> {
        let call = Call::new(py)?;
        let mut plan = call.run(py, || make_scan(sources, options, call.handlers())?.plan())?;
        // The plan outlives this call, and each later one brings its own handlers.
        plan.handlers = Settings::default();
        Ok(Self(plan))
    }

    /// Returns a table with the plan's columns and no rows.
    fn empty(&self, py: Python) -> PyResult<Table> {
        let mut plan = self.0.clone();
        plan.is_for_polars = true;
        Ok(Table { schema: plan.selected().map_err(|error| to_python(py, error))?.schema, batches: Vec::new() })
    }

    #[pyo3(signature = (columns=None, n_rows=None, pushed=None))]
    fn batches(
        &self,
        py: Python,
        columns: Option<Vec<String>>,
        n_rows: Option<usize>,
        pushed: Option<Pushed>,
    ) -> PyResult<Batches> {
        let (mut query, mut most_per_call) = (Query { columns, n_rows, ..Query::default() }, 1);
        let (is_count, mut is_stopped) = (query.columns.as_ref().is_some_and(Vec::is_empty), Arc::default());
        if let Some(Pushed { offset, predicates, row_index, stop }) = pushed {
            is_stopped = stop.map_or(is_stopped, |stop| Arc::clone(&stop.get().0));
            let predicates = predicates.into_iter().map(|(columns, test)| predicates::hint(columns, test)).collect();
            (query, most_per_call) = (Query { offset, predicates, row_index, ..query }, BATCHES_PER_FRAME);
        }
        let call = Call::new(py)?;
        let reader = call.run(py, || {
            let plan = for_call(&self.0, &call, true);
            let context = plan.context()?;
            let outer = context.clone();
            let counting =
                context.with_interrupt(move || is_stopped.load(Ordering::Relaxed) || outer.check_interrupt().is_err());
            // Any other read gives batches all the time, and Polars just stops taking them.
            let may_stall = is_count || plan.is_remote();
            plan.narrow(query, &counting)?.reader(ReadMode::STREAM, if may_stall { &counting } else { &context })
        })?;
        Ok(Batches::new(reader, most_per_call, call))
    }

    /// Returns the name of the format, that of the first input, and the count of inputs.
    fn describe(&self) -> (&str, Option<&str>, usize) {
        (&self.0.format, self.0.inputs.first().map(|input| &**input.name()), self.0.inputs.len())
    }

    /// Says whether the inputs can be read twice, which a stream cannot.
    fn is_repeatable(&self) -> bool {
        !self.0.has_stream()
    }

    fn is_remote(&self) -> bool {
        self.0.is_remote()
    }

    /// Returns the name and the first value of the scan's own row index.
    fn row_index(&self) -> Option<(String, u32)> {
        self.0.virtual_columns.row_index.clone()
    }

    fn stored_bytes(&self) -> u64 {
        self.0.inputs.iter().filter_map(Input::size).sum()
    }

    /// Makes up to `count` plans for tasks, with the secrets that those need. Each comes as what `load_plan` takes,
    /// with its files, their size, and its rows if those are known.
    fn split(&self, py: Python, count: usize) -> PyResult<Vec<TaskPlan>> {
        let call = Call::new(py)?;
        let describe = |split: &Split| {
            let mut task = self.0.of_split(split)?;
            task.settings = task.settings.for_task();
            let files = task.inputs.iter().map(|input| input.name().to_string()).collect();
            let StoredPlan { version, json } = StoredPlan::with_secrets(task, ())?;
            Ok(((version, json), files, split.stored_bytes(), split.num_rows()))
        };
        call.run(py, || {
            let context = for_call(&self.0, &call, false).context()?;
            self.0.divide(count, LEAST_TASK_BYTES, &context)?.iter().map(describe).collect()
        })
    }

    fn __reduce__<'py>(&self, py: Python<'py>) -> PyResult<Reduced<'py>> {
        reduce(py, "load_plan", StoredPlan::new(&self.0, ()))
    }
}

#[pyfunction]
pub(super) fn load_plan(py: Python, version: u32, json: String) -> PyResult<Plan> {
    StoredPlan { version, json }.load().map(|(plan, ())| Plan(plan)).map_err(|error| to_python(py, error))
}
