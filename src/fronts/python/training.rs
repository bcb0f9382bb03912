//! Datasets and loaders.

use std::num::NonZeroU64;

use pyo3::exceptions::PyIndexError;
use pyo3::prelude::*;
use pyo3::types::{PyCapsule, PyDict};
use serde::{Deserialize, Serialize};

use super::arrays::to_dict;
use super::batches::{Batches, NumpyBatches, export_reader};
use super::call::{Call, parse_options, to_json, to_python};
use super::scan::{Plan, Reduced, for_call, reduce};
use crate::base::error::Result;
use crate::base::limits::Limits;
use crate::base::settings::Settings;
use crate::jobs::migration::loader_options_from_version_1;
use crate::jobs::scan::stored::StoredPlan;
use crate::jobs::scan::training::{RowNumbers, Stride};
use crate::jobs::scan::{self, training};
use crate::numpy::dense::{DenseArray, check_distinct};
use crate::numpy::padding::Padding;

fn parse_padding(json: &str) -> Result<Padding> {
    parse_options(json)?.parse("NumPy arrays")
}

/// What a pickled dataset has beside its plan.
#[derive(Serialize, Deserialize)]
struct DatasetState {
    #[serde(flatten)]
    padding: Padding,
    rows: Option<RowNumbers>,
}

#[pyclass(frozen, module = "shardframe._native")]
pub(super) struct Dataset {
    dataset: training::Dataset,
    padding: Padding,
    /// A batch would have two arrays of one name. A single row has no lengths, and so may have none.
    has_clash: bool,
    limits: Limits,
    call: Call,
}

impl Dataset {
    fn open(py: Python, indexed: &scan::Plan, DatasetState { padding, rows }: DatasetState) -> PyResult<Self> {
        // The first array would otherwise panic if NumPy is missing.
        py.import("numpy")?;
        let call = Call::new(py)?;
        let mut dataset = training::Dataset::of_indexed(for_call(indexed, &call, false));
        if let Some(rows) = rows {
            dataset = dataset.with_rows(rows.iter().copied()).map_err(|error| to_python(py, error))?;
        }
        let limits = dataset.plan.context().map_err(|error| to_python(py, error))?.limits;
        let has_clash =
            check_distinct(&padding.check(&dataset.schema()).map_err(|error| to_python(py, error))?).is_err();
        Ok(Self { dataset, padding, has_clash, limits, call })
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
    fn new(py: Python, plan: &Plan, padding: &str, rows: Option<Vec<u64>>) -> PyResult<Self> {
        let call = Call::with_progress(py, "Counting", "bytes")?;
        let (padding, dataset) = call.run(py, || {
            let plan = for_call(&plan.0, &call, false);
            let (padding, context) = (parse_padding(padding)?, plan.context()?);
            padding.check(&plan.schema())?;
            Ok((padding, training::Dataset::new(plan, &context)?))
        })?;
        Self::open(py, &dataset.plan, DatasetState { padding, rows: rows.map(RowNumbers::from_iter) })
    }

    fn __len__(&self) -> usize {
        self.dataset.num_rows() as usize
    }

    fn plan(&self) -> Plan {
        Plan(self.dataset.plan.clone())
    }

    /// Returns one dict with all these rows.
    fn batch<'py>(&self, py: Python<'py>, rows: Vec<i128>) -> PyResult<Bound<'py, PyDict>> {
        let rows = self.numbers(&rows)?;
        let arrays = self.call.run(py, || {
            let arrays = self.padding.batch(&self.dataset.take(&rows)?, &self.limits)?;
            if self.has_clash { check_distinct(&arrays).map(|()| arrays) } else { Ok(arrays) }
        })?;
        to_dict(py, arrays)
    }

    /// Returns a dict of no rows.
    fn empty<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        let batch = arrow_array::RecordBatch::new_empty(self.dataset.schema());
        to_dict(py, self.padding.batch(&batch, &self.limits).map_err(|error| to_python(py, error))?)
    }

    /// Returns a dict with the value that pads the array `name`, or with None if the dataset makes no such array.
    fn pad_value<'py>(&self, py: Python<'py>, name: String) -> PyResult<Bound<'py, PyDict>> {
        let values = self.padding.pad_value_of(&self.dataset.schema(), &name).map_err(|error| to_python(py, error))?;
        to_dict(py, vec![DenseArray { name, shape: Vec::new(), values }])
    }

    /// Returns a dict for each of these rows.
    fn rows<'py>(&self, py: Python<'py>, rows: Vec<i128>) -> PyResult<Vec<Bound<'py, PyDict>>> {
        let rows = self.numbers(&rows)?;
        let rows: Vec<_> = self.call.run(py, || {
            let batch = self.dataset.take(&rows)?;
            let rows = (0..batch.num_rows()).map(|row| self.padding.row(&batch, row, &self.limits));
            let rows = rows.collect::<Result<Vec<_>>>()?;
            rows.iter().filter(|_| self.has_clash).try_for_each(|row| check_distinct(row)).map(|()| rows)
        })?;
        rows.into_iter().map(|row| to_dict(py, row)).collect()
    }

    fn __reduce__<'py>(&self, py: Python<'py>) -> PyResult<Reduced<'py>> {
        let state = DatasetState { padding: self.padding.clone(), rows: self.dataset.chosen.clone() };
        reduce(py, "load_dataset", StoredPlan::new(&self.dataset.plan, state))
    }
}

#[pyfunction]
pub(super) fn load_dataset(py: Python, version: u32, json: String) -> PyResult<Dataset> {
    let (plan, state) = StoredPlan { version, json }.load().map_err(|error| to_python(py, error))?;
    Dataset::open(py, &plan, state)
}

#[pyclass(frozen, module = "shardframe._native")]
pub(super) struct Loader(training::Loader);

impl Loader {
    /// Runs `work` on a copy of the loader whose warnings and interrupts go through `call`.
    fn run<T: Send>(
        &self,
        py: Python,
        call: &Call,
        is_for_polars: bool,
        work: impl FnOnce(training::Loader) -> Result<T> + Send,
    ) -> PyResult<T> {
        let (plan, state) = (for_call(&self.0.plan, call, is_for_polars), self.0.state.clone());
        call.run(py, || work(training::Loader { plan, state }))
    }

    /// Returns the loader that `change` makes, which may count the rows.
    fn changed(
        &self,
        py: Python,
        change: impl FnOnce(training::Loader) -> Result<training::Loader> + Send,
    ) -> PyResult<Self> {
        let mut loader = self.run(py, &Call::with_progress(py, "Counting", "bytes")?, false, change)?;
        loader.plan.handlers = Settings::default();
        Ok(Self(loader))
    }
}

#[pymethods]
impl Loader {
    #[new]
    fn new(py: Python, plan: &Plan, options: &str, rows: Option<Vec<u64>>) -> PyResult<Self> {
        let rows = rows.map(RowNumbers::from_iter);
        let loader =
            parse_options(options).and_then(|options| training::Loader::uncounted(plan.0.clone(), &options, rows));
        loader.map(Self).map_err(|error| to_python(py, error))
    }

    fn plan(&self) -> Plan {
        Plan(self.0.plan.clone())
    }

    fn replace(&self, py: Python, changes: &str) -> PyResult<Self> {
        self.changed(py, |loader| loader.replace(parse_options(changes)?))
    }

    /// Makes the loader of a pickle of version 1 that held only a plan.
    #[staticmethod]
    fn from_version_1(py: Python, plan: &Plan, options: &str) -> PyResult<Self> {
        let options = loader_options_from_version_1(serde_json::from_str(options).unwrap_or_default());
        Self::new(py, plan, &options.to_string(), None)
    }

    #[getter]
    fn epoch(&self) -> u64 {
        self.0.progress().epoch
    }

    #[getter]
    fn shard(&self) -> Option<(usize, usize)> {
        self.0.progress().shard
    }

    #[getter]
    fn start_batch(&self) -> u64 {
        self.0.progress().start_batch
    }

    fn identity(&self, py: Python) -> PyResult<u64> {
        self.0.identity().map_err(|error| to_python(py, error))
    }

    /// Returns JSON. The rows must be counted.
    fn checkpoint(&self, py: Python, steps: u64) -> PyResult<String> {
        self.run(py, &Call::new(py)?, false, |loader| to_json(&loader.checkpoint(steps)?))
    }

    fn with_count(&self, py: Python) -> PyResult<Self> {
        self.changed(py, training::Loader::with_count)
    }

    fn num_batches(&self, py: Python) -> PyResult<u64> {
        self.run(py, &Call::new(py)?, false, |loader| loader.num_batches())
    }

    fn batches(&self, py: Python) -> PyResult<Batches> {
        let call = Call::new(py)?;
        Ok(Batches::new(self.run(py, &call, true, |loader| loader.reader())?, 1, call))
    }

    /// Returns a capsule with a new read, which starts when its first batch is asked for.
    fn stream<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyCapsule>> {
        let call = Call::new(py)?;
        export_reader(py, self.run(py, &call, false, |loader| loader.reader())?, self.0.plan.is_remote(), call)
    }

    /// Gives the batch at `first`, and then every `step`-th. Unless those are all, the rows must be counted.
    fn numpy(&self, py: Python, padding: &str, first: u64, step: NonZeroU64) -> PyResult<NumpyBatches> {
        let call = Call::new(py)?;
        let batches = self.run(py, &call, false, |loader| {
            let (padding, limits) = (parse_padding(padding)?, loader.plan.context()?.limits);
            check_distinct(&padding.check(&loader.plan.schema())?)?;
            loader.run(Stride { first, step: step.get() }, move |batch| padding.batch(&batch, &limits))
        })?;
        NumpyBatches::new(py, batches, call)
    }

    fn __reduce__<'py>(&self, py: Python<'py>) -> PyResult<Reduced<'py>> {
        reduce(py, "load_loader", StoredPlan::new(&self.0.plan, &self.0.state))
    }
}

#[pyfunction]
pub(super) fn load_loader(py: Python, version: u32, json: String) -> PyResult<Loader> {
    let (plan, state) = StoredPlan { version, json }.load().map_err(|error| to_python(py, error))?;
    Ok(Loader(training::Loader { plan, state }))
}
