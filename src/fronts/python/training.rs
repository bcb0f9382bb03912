//! Datasets and loaders.

use std::sync::Mutex;

use pyo3::exceptions::PyIndexError;
use pyo3::prelude::*;
use pyo3::types::{PyCapsule, PyDict};
use serde::de::DeserializeOwned;

use super::arrays::to_dict;
use super::call::{Call, parse_options, to_json, to_python};
use super::scan::{Batches, Plan, export_reader};
use crate::base::context::Context;
use crate::base::error::{Error, Result};
use crate::base::limits::Limits;
use crate::base::sync::lock;
use crate::columns::polars_types::Adapter;
use crate::jobs::scan::saved::SavedSettings;
use crate::jobs::scan::training::{self, LoaderOptions, LoaderPlan, Mapped, Progress};
use crate::jobs::scan::{Query, ScanReader};
use crate::numpy::dense::{DenseArray, Padding};

/// A pickled dataset or loader carries this version.
const VERSION: u32 = 1;

type Reduced<'py> = (Bound<'py, PyAny>, (u32, String));

fn reduce<'py>(py: Python<'py>, loader: &str, state: &impl serde::Serialize) -> PyResult<Reduced<'py>> {
    let json = to_json(state).map_err(|error| to_python(py, error))?;
    Ok((py.import("shardframe._native")?.getattr(loader)?, (VERSION, json)))
}

fn restore<T: DeserializeOwned>(version: u32, json: &str) -> Result<T> {
    if version != VERSION {
        return Err(Error::unsupported(format!("the pickle has version {version}, which needs a newer shardframe")));
    }
    serde_json::from_str(json).map_err(|error| Error::invalid(format!("the plan is damaged: {error}")))
}

fn parse_padding(json: &str, plan: &crate::jobs::scan::ScanPlan) -> Result<Padding> {
    let padding: Padding = parse_options(json)?.parse("NumPy arrays")?;
    padding.check(&plan.select(&Query::default())?.0).map(|()| padding)
}

#[pyclass(frozen, module = "shardframe._native")]
pub(super) struct Dataset {
    dataset: training::Dataset,
    padding: Padding,
    settings: SavedSettings,
    limits: Limits,
    call: Call,
}

impl Dataset {
    fn open(mapped: Mapped, padding: Padding, settings: SavedSettings, py: Python) -> PyResult<Self> {
        // The first array would otherwise panic if NumPy is missing.
        py.import("numpy")?;
        let call = Call::new(py)?;
        let restored = settings.restore(call.handlers()).map_err(|error| to_python(py, error))?;
        let limits = restored.limits;
        let dataset = training::Dataset::new(mapped, restored).map_err(|error| to_python(py, error))?;
        Ok(Self { dataset, padding, settings, limits, call })
    }

    /// Counts negative numbers from the end.
    fn numbers(&self, rows: &[i128]) -> PyResult<Vec<u64>> {
        let len = self.dataset.num_rows();
        let number = |&row: &i128| {
            let number = if row < 0 { row + i128::from(len) } else { row };
            let number = u64::try_from(number).ok().filter(|&number| number < len);
            number.ok_or_else(|| PyIndexError::new_err(format!("there is no row {row}: the files have {len}")))
        };
        rows.iter().map(number).collect()
    }
}

#[pymethods]
impl Dataset {
    #[new]
    fn new(py: Python, plan: &Plan, padding: &str) -> PyResult<Self> {
        let call = Call::with_progress(py, "Counting", "bytes")?;
        let (padding, mapped) = call.run(py, || {
            Ok((parse_padding(padding, &plan.plan)?, Mapped::for_dataset(plan.plan.clone(), &plan.context(&call)?)?))
        })?;
        Self::open(mapped, padding, plan.settings.clone(), py)
    }

    fn __len__(&self) -> usize {
        self.dataset.num_rows() as usize
    }

    fn plan(&self) -> Plan {
        Plan { plan: self.dataset.mapped.plan.clone(), settings: self.settings.clone() }
    }

    /// Returns one dict with all these rows.
    fn batch<'py>(&self, py: Python<'py>, rows: Vec<i128>) -> PyResult<Bound<'py, PyDict>> {
        let rows = self.numbers(&rows)?;
        to_dict(py, self.call.run(py, || self.padding.batch(&self.dataset.take(&rows)?, &self.limits))?)
    }

    /// Returns a dict for each of these rows.
    fn rows<'py>(&self, py: Python<'py>, rows: Vec<i128>) -> PyResult<Vec<Bound<'py, PyDict>>> {
        let rows = self.numbers(&rows)?;
        let rows: Vec<_> = self.call.run(py, || {
            let batch = self.dataset.take(&rows)?;
            (0..batch.num_rows()).map(|row| self.padding.row(&batch, row, &self.limits)).collect()
        })?;
        rows.into_iter().map(|row| to_dict(py, row)).collect()
    }

    fn __reduce__<'py>(&self, py: Python<'py>) -> PyResult<Reduced<'py>> {
        reduce(py, "load_dataset", &(&self.dataset.mapped, &self.padding, self.settings.without_secrets()))
    }
}

#[pyfunction]
pub(super) fn load_dataset(py: Python, version: u32, json: &str) -> PyResult<Dataset> {
    let state = restore::<(Mapped, _, _)>(version, json).and_then(|state| state.0.check().map(|()| state));
    let (mapped, padding, settings) = state.map_err(|error| to_python(py, error))?;
    Dataset::open(mapped, padding, settings, py)
}

/// Says whether a loader's options and progress ask for anything that a plain scan cannot give.
#[pyfunction]
pub(super) fn needs_loader(py: Python, options: &str, progress: &str) -> PyResult<bool> {
    let needs = || {
        let options: LoaderOptions = parse_options(options)?.parse("batches")?;
        Ok(!options.suit_a_plain_scan()? || parse_progress(progress)?.start_batch > 0)
    };
    needs().map_err(|error| to_python(py, error))
}

pub(super) fn parse_progress(json: &str) -> Result<Progress> {
    parse_options(json)?.parse("batches")
}

#[pyclass(frozen, module = "shardframe._native")]
pub(super) struct Loader {
    plan: LoaderPlan,
    settings: SavedSettings,
}

impl Loader {
    fn start<T: Send>(
        &self,
        py: Python,
        progress: &str,
        work: impl FnOnce(&Progress, &Context) -> Result<T> + Send,
    ) -> PyResult<(T, Call)> {
        let call = Call::new(py)?;
        let run = || work(&parse_progress(progress)?, &Context::new(&self.settings.restore(call.handlers())?));
        Ok((call.run(py, run)?, call))
    }

    fn reader(&self, py: Python, progress: &str, query: Query) -> PyResult<(ScanReader, Call)> {
        self.start(py, progress, |progress, context| {
            let plan = &self.plan.mapped.plan;
            let stored = plan.select(&Query::default())?.0;
            let adapter = if query.is_for_polars { Adapter::new(&stored, context)? } else { None };
            let adapt =
                move |batch| adapter.as_ref().map_or_else(|| Ok(Clone::clone(&batch)), |adapter| adapter.adapt(&batch));
            Ok(ScanReader::as_given(plan.select(&query)?.0, self.plan.run(progress, context, adapt)?))
        })
    }
}

#[pymethods]
impl Loader {
    #[new]
    fn new(py: Python, plan: &Plan, options: &str) -> PyResult<Self> {
        let call = Call::with_progress(py, "Counting", "bytes")?;
        let count = || {
            let options = parse_options(options)?.parse("batches")?;
            LoaderPlan::in_place_of_a_scan(plan.plan.clone(), options, &plan.context(&call)?)
        };
        Ok(Self { plan: call.run(py, count)?, settings: plan.settings.clone() })
    }

    fn num_batches(&self, py: Python, progress: &str) -> PyResult<u64> {
        Ok(self.start(py, progress, |progress, context| self.plan.num_batches(progress, context))?.0)
    }

    fn batches(&self, py: Python, progress: &str) -> PyResult<Batches> {
        let (reader, call) = self.reader(py, progress, Query::for_polars())?;
        Ok(Batches::new(reader, 1, call))
    }

    fn stream<'py>(&self, py: Python<'py>, progress: &str) -> PyResult<Bound<'py, PyCapsule>> {
        let (reader, call) = self.reader(py, progress, Query::default())?;
        export_reader(py, reader, &self.plan.mapped.plan, call)
    }

    fn numpy(&self, py: Python, progress: &str, padding: &str) -> PyResult<NumpyBatches> {
        let (batches, call) = self.start(py, progress, |progress, context| {
            let (padding, limits) = (parse_padding(padding, &self.plan.mapped.plan)?, context.limits);
            self.plan.run(progress, context, move |batch| padding.batch(&batch, &limits))
        })?;
        NumpyBatches::new(py, batches, call)
    }

    fn __reduce__<'py>(&self, py: Python<'py>) -> PyResult<Reduced<'py>> {
        reduce(py, "load_loader", &(&self.plan, self.settings.without_secrets()))
    }
}

#[pyfunction]
pub(super) fn load_loader(py: Python, version: u32, json: &str) -> PyResult<Loader> {
    let state = restore::<(LoaderPlan, _)>(version, json).and_then(|state| state.0.check().map(|()| state));
    state.map(|(plan, settings)| Loader { plan, settings }).map_err(|error| to_python(py, error))
}

type DenseBatches = Box<dyn Iterator<Item = Result<Vec<DenseArray>>> + Send>;

#[pyclass(frozen, module = "shardframe._native")]
pub(super) struct NumpyBatches {
    batches: Mutex<DenseBatches>,
    call: Call,
}

impl NumpyBatches {
    fn new(py: Python, batches: DenseBatches, call: Call) -> PyResult<Self> {
        // The first array would otherwise panic if NumPy is missing.
        py.import("numpy")?;
        Ok(Self { batches: Mutex::new(batches), call })
    }

    /// Reads a plan in order, with no count of its rows.
    pub fn of_plan(py: Python, plan: &Plan, padding: &str) -> PyResult<Self> {
        let call = Call::new(py)?;
        let batches = call.run(py, || {
            let (padding, context) = (parse_padding(padding, &plan.plan)?, plan.context(&call)?);
            let (batches, limits) = (plan.plan.reader(&Query::default(), &context)?.batches, context.limits);
            Ok(Box::new(batches.map(move |batch| padding.batch(&batch?, &limits))))
        })?;
        Self::new(py, batches, call)
    }
}

#[pymethods]
impl NumpyBatches {
    fn __iter__(this: Py<Self>) -> Py<Self> {
        this
    }

    fn __next__<'py>(&self, py: Python<'py>) -> PyResult<Option<Bound<'py, PyDict>>> {
        self.call.run(py, || lock(&self.batches).next().transpose())?.map(|arrays| to_dict(py, arrays)).transpose()
    }
}
