//! Datasets and loaders.

use pyo3::exceptions::PyIndexError;
use pyo3::prelude::*;
use pyo3::types::{PyCapsule, PyDict};

use super::arrays::to_dict;
use super::batches::{Batches, NumpyBatches, export_reader};
use super::call::{Call, parse_options, to_python};
use super::scan::{Plan, Reduced, for_call, reduce};
use crate::base::error::Result;
use crate::base::limits::Limits;
use crate::base::settings::Settings;
use crate::jobs::scan::stored::StoredPlan;
use crate::jobs::scan::{self, training};
use crate::numpy::dense::Padding;

fn parse_padding(json: &str, plan: &scan::Plan) -> Result<Padding> {
    let padding: Padding = parse_options(json)?.parse("NumPy arrays")?;
    padding.check(&plan.schema()).map(|()| padding)
}

#[pyclass(frozen, module = "shardframe._native")]
pub(super) struct Dataset {
    dataset: training::Dataset,
    padding: Padding,
    limits: Limits,
    call: Call,
}

impl Dataset {
    fn open(py: Python, indexed: &scan::Plan, padding: Padding) -> PyResult<Self> {
        // The first array would otherwise panic if NumPy is missing.
        py.import("numpy")?;
        let call = Call::new(py)?;
        let dataset = training::Dataset::of_indexed(for_call(indexed, &call, false));
        let limits = dataset.plan.context().map_err(|error| to_python(py, error))?.limits;
        Ok(Self { dataset, padding, limits, call })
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
        let (padding, dataset) = call.run(py, || {
            let plan = for_call(&plan.0, &call, false);
            let (padding, context) = (parse_padding(padding, &plan)?, plan.context()?);
            Ok((padding, training::Dataset::new(plan, &context)?))
        })?;
        Self::open(py, &dataset.plan, padding)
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
        reduce(py, "load_dataset", StoredPlan::new(&self.dataset.plan, &self.padding))
    }
}

#[pyfunction]
pub(super) fn load_dataset(py: Python, version: u32, json: String) -> PyResult<Dataset> {
    let (plan, padding) = StoredPlan { version, json }.load().map_err(|error| to_python(py, error))?;
    Dataset::open(py, &plan, padding)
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
    fn new(py: Python, plan: &Plan, options: &str) -> PyResult<Self> {
        let loader = parse_options(options).and_then(|options| training::Loader::uncounted(plan.0.clone(), &options));
        loader.map(Self).map_err(|error| to_python(py, error))
    }

    fn plan(&self) -> Plan {
        Plan(self.0.plan.clone())
    }

    fn replace(&self, py: Python, changes: &str) -> PyResult<Self> {
        self.changed(py, |loader| loader.replace(parse_options(changes)?))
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

    fn numpy(&self, py: Python, padding: &str) -> PyResult<NumpyBatches> {
        let call = Call::new(py)?;
        let batches = self.run(py, &call, false, |loader| {
            let (padding, limits) = (parse_padding(padding, &loader.plan)?, loader.plan.context()?.limits);
            loader.run(move |batch| padding.batch(&batch, &limits))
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
