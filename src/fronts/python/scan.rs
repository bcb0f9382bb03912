//! Plans and their running scans.

use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use arrow_array::cast::AsArray;
use arrow_array::{BooleanArray, RecordBatch};
use arrow_buffer::BooleanBuffer;
use arrow_schema::ArrowError;
use arrow_select::concat::concat_batches;
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;
use pyo3::types::PyCapsule;
use serde::{Deserialize, Serialize};

use super::call::{Call, parse_options, to_json, to_python};
use super::capsules::{Table, export_stream};
use super::stream::ArrowStream;
use super::training::{NumpyBatches, parse_progress};
use crate::base::context::Context;
use crate::base::error::{Error, Result};
use crate::base::settings::Settings;
use crate::base::sync::lock;
use crate::io::input::Input;
use crate::io::source::Source;
use crate::jobs::scan::saved::SavedSettings;
use crate::jobs::scan::{Predicate, Query, Scan, ScanPlan, ScanReader, Split};

/// A pickled plan carries this version.
const PLAN_VERSION: u32 = 1;
/// A smaller span of a file is not worth a task on a cluster.
const LEAST_TASK_BYTES: u64 = 32 << 20;
const GATHERED_BYTES: usize = 24 << 20;
const BATCHES_PER_FRAME: usize = 16;

/// What a Polars query pushes down, besides its columns and its row limit.
#[derive(FromPyObject)]
struct Pushed {
    offset: i64,
    predicates: Vec<(Vec<String>, Py<PyAny>)>,
    row_index: Option<(String, u32)>,
}

/// Makes a predicate of a function from a table to a frame of one Boolean column, or to `None` if all rows may pass.
fn hint(columns: Vec<String>, function: Py<PyAny>) -> Predicate {
    let test = move |batch: &RecordBatch| {
        let table = Table { schema: batch.schema(), batches: vec![batch.clone()] };
        let call = |py: Python| {
            let mask = function.bind(py).call1((table,))?;
            if mask.is_none() { Ok(None) } else { ArrowStream::new(&mask).map(Some) }
        };
        let Some(mut stream) = Python::attach(call).map_err(|raised: PyErr| std::io::Error::other(raised))? else {
            return Ok(BooleanArray::new(BooleanBuffer::new_set(batch.num_rows()), None));
        };
        let masks = concat_batches(
            &stream.schema.clone(),
            &std::iter::from_fn(|| stream.next()).collect::<Result<Vec<_>, _>>()?,
        )?;
        let mask = masks.columns().first().and_then(|mask| mask.as_boolean_opt());
        mask.cloned().ok_or_else(|| Error::invalid("a filter must be Boolean"))
    };
    Predicate { columns, test: Arc::new(test), is_hint: true }
}

#[derive(FromPyObject)]
pub(super) enum PySource {
    Bytes(PyBackedBytes),
    Path(PathBuf),
}

type TaskPlan = ((u32, String), Vec<String>, u64, Option<u64>);

pub(super) type Sources = Vec<PySource>;

pub(super) fn make_scan(sources: Sources, options: &str, handlers: Settings) -> Result<Scan> {
    let source = |source| match source {
        PySource::Bytes(bytes) => Source::bytes(bytes.to_vec()),
        PySource::Path(path) => path.into(),
    };
    Scan::from_options(sources.into_iter().map(source).collect(), parse_options(options)?, handlers)
}

#[pyclass(frozen, module = "shardframe._native")]
#[derive(Serialize, Deserialize)]
pub(super) struct Plan {
    pub plan: ScanPlan,
    pub settings: SavedSettings,
}

#[pymethods]
impl Plan {
    #[new]
    fn new(py: Python, sources: Sources, options: &str) -> PyResult<Self> {
        let call = Call::new(py)?;
        call.run(py, || {
            let scan = make_scan(sources, options, call.handlers())?;
            let run = scan.start();
            let plan = run.plan(&run.find()?, false)?;
            // A mistyped column is an error now, and not when the batches are first used.
            plan.select(&Query::default())?;
            Ok(Self { plan, settings: SavedSettings::of(&scan.settings) })
        })
    }

    /// Returns a table with the plan's columns and no rows.
    fn empty(&self, py: Python) -> PyResult<Table> {
        let (schema, _) = self.plan.select(&Query::for_polars()).map_err(|error| to_python(py, error))?;
        Ok(Table { schema, batches: Vec::new() })
    }

    #[pyo3(signature = (columns=None, n_rows=None, pushed=None))]
    fn batches(
        &self,
        py: Python,
        columns: Option<Vec<String>>,
        n_rows: Option<usize>,
        pushed: Option<Pushed>,
    ) -> PyResult<Batches> {
        let (mut query, mut most_per_call) = (Query { columns, n_rows, ..Query::for_polars() }, 1);
        if let Some(Pushed { offset, predicates, row_index }) = pushed {
            let predicates = predicates.into_iter().map(|(columns, test)| hint(columns, test)).collect();
            (query, most_per_call) = (Query { offset, predicates, row_index, ..query }, BATCHES_PER_FRAME);
        }
        let (reader, call) = self.start(py, query)?;
        Ok(Batches::new(reader, most_per_call, call))
    }

    fn numpy(&self, py: Python, padding: &str) -> PyResult<NumpyBatches> {
        NumpyBatches::of_plan(py, self, padding)
    }

    /// Narrows the plan to the shard that `progress` names, if it names one.
    fn shard(&self, py: Python, progress: &str) -> PyResult<Self> {
        let call = Call::new(py)?;
        let plan = call.run(py, || match parse_progress(progress)?.shard {
            Some((index, count)) => self.plan.shard(index, count, &self.context(&call)?),
            None => Ok(self.plan.clone()),
        })?;
        Ok(Self { plan, settings: self.settings.clone() })
    }

    /// Returns the name of the format, that of the first input, and the count of inputs.
    fn describe(&self) -> (&str, Option<&str>, usize) {
        (self.plan.format_name(), self.plan.inputs.first().map(|input| &**input.name()), self.plan.inputs.len())
    }

    /// Says whether the inputs can be read twice, which a stream cannot.
    fn is_repeatable(&self) -> bool {
        self.plan.inputs.iter().all(|input| input.size().is_some())
    }

    /// Returns the name and the first value of the scan's own row index.
    fn row_index(&self) -> Option<(String, u32)> {
        self.plan.row_index()
    }

    /// Returns a capsule with a new run of the plan, which starts when its first batch is asked for.
    fn stream<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyCapsule>> {
        let (reader, call) = self.start(py, Query::default())?;
        export_reader(py, reader, &self.plan, call)
    }

    fn stored_bytes(&self) -> u64 {
        self.plan.inputs.iter().filter_map(Input::size).sum()
    }

    /// Makes up to `count` plans for tasks, with the secrets that those need. Each comes as what `load_plan` takes,
    /// with its files, their size, and its rows if those are known.
    fn split(&self, py: Python, count: usize) -> PyResult<Vec<TaskPlan>> {
        let call = Call::new(py)?;
        call.run(py, || {
            let describe = |split: &Split| {
                let task = Self { plan: self.plan.narrow(split)?, settings: self.settings.for_task() };
                let files = task.plan.inputs.iter().map(|input| input.name().to_string()).collect();
                Ok(((PLAN_VERSION, to_json(&task)?), files, split.stored_bytes(), split.num_rows()))
            };
            self.plan.splits(count, LEAST_TASK_BYTES, &self.context(&call)?)?.iter().map(describe).collect()
        })
    }

    fn __reduce__<'py>(&self, py: Python<'py>) -> PyResult<(Bound<'py, PyAny>, (u32, String))> {
        let json = serde_json::to_string(&Self { plan: self.plan.clone(), settings: self.settings.without_secrets() })
            .map_err(|error| to_python(py, Error::unsupported(format!("this scan cannot be pickled: {error}"))))?;
        Ok((py.import("shardframe._native")?.getattr("load_plan")?, (PLAN_VERSION, json)))
    }
}

/// Makes the capsule of an Arrow stream from a run of `plan`.
pub(super) fn export_reader<'py>(
    py: Python<'py>,
    mut reader: ScanReader,
    plan: &ScanPlan,
    call: Call,
) -> PyResult<Bound<'py, PyCapsule>> {
    let (schema, is_remote) = (reader.schema.clone(), plan.inputs.iter().any(Input::is_remote));
    let next = move || {
        // The consumer may hold the GIL, which a credential provider needs.
        let released = if is_remote { Python::try_attach(|py| py.detach(|| reader.next())) } else { None };
        let batch = released.unwrap_or_else(|| reader.next());
        if call.has_warnings()
            && let Some(Err(refusal)) =
                Python::try_attach(|py| call.emit_warnings(py).map_err(|error| error.to_string()))
        {
            return Some(Err(ArrowError::CDataInterface(refusal)));
        }
        batch
    };
    export_stream(py, schema, std::iter::from_fn(next))
}

impl Plan {
    pub fn context(&self, call: &Call) -> Result<Context> {
        Ok(Context::new(&self.settings.restore(call.handlers())?))
    }

    fn start(&self, py: Python, query: Query) -> PyResult<(ScanReader, Call)> {
        let call = Call::new(py)?;
        Ok((call.run(py, || self.plan.reader(&query, &self.context(&call)?))?, call))
    }
}

#[pyfunction]
pub(super) fn load_plan(py: Python, version: u32, json: &str) -> PyResult<Plan> {
    let plan = match version {
        PLAN_VERSION => {
            serde_json::from_str(json).map_err(|error| Error::invalid(format!("the plan is damaged: {error}")))
        }
        _ => Err(Error::unsupported(format!("the plan has version {version}, which needs a newer shardframe"))),
    };
    plan.map_err(|error| to_python(py, error))
}

#[pyclass(frozen, module = "shardframe._native")]
pub(super) struct Batches {
    reading: Mutex<Reading>,
    most_per_call: usize,
    call: Call,
}

impl Batches {
    pub fn new(reader: ScanReader, most_per_call: usize, call: Call) -> Self {
        Self { reading: Mutex::new(Reading { reader, unsent: Vec::new(), per_call: 1 }), most_per_call, call }
    }
}

#[pymethods]
impl Batches {
    fn __iter__(this: Py<Self>) -> Py<Self> {
        this
    }

    fn __next__(&self, py: Python) -> PyResult<Option<Table>> {
        let mut batches = Vec::new();
        let outcome = self.call.run(py, || lock(&self.reading).gather(&mut batches, self.most_per_call));
        if outcome.is_err() {
            // The lock may be held by a thread that wants the GIL.
            py.detach(|| lock(&self.reading).unsent.extend(batches.drain(..).rev().map(Ok)));
        }
        outcome.map(|()| batches.first().map(RecordBatch::schema).map(|schema| Table { schema, batches }))
    }
}

struct Reading {
    reader: ScanReader,
    /// This stack holds an error that followed some rows, or rows that were kept back because a warning was raised as
    /// an error.
    unsent: Vec<Result<RecordBatch>>,
    /// A call costs about as much as reading a megabyte, so it gives several batches. The first calls give few, for a
    /// query that stops early.
    per_call: usize,
}

impl Reading {
    fn gather(&mut self, batches: &mut Vec<RecordBatch>, most_per_call: usize) -> Result<()> {
        let mut bytes = 0;
        while batches.len() < self.per_call && bytes < GATHERED_BYTES {
            match self.unsent.pop().or_else(|| self.reader.batches.next()) {
                Some(Err(error)) if !batches.is_empty() => {
                    self.unsent.push(Err(error));
                    break;
                }
                Some(next) => batches.push(next.inspect(|batch| bytes += batch.get_array_memory_size())?),
                None => break,
            }
        }
        self.per_call = (2 * self.per_call).min(most_per_call.max(1));
        Ok(())
    }
}
