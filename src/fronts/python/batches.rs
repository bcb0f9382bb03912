//! The ways in which the batches of a running read reach Python: as tables, as an Arrow stream, or as NumPy arrays.

use std::sync::Mutex;

use arrow_array::RecordBatch;
use arrow_schema::ArrowError;
use pyo3::prelude::*;
use pyo3::types::{PyCapsule, PyDict};

use super::arrays::to_dict;
use super::call::Call;
use super::capsules::{Table, export_stream};
use crate::base::error::Result;
use crate::base::sync::lock;
use crate::jobs::scan::ScanReader;
use crate::numpy::dense::DenseArray;

const GATHERED_BYTES: usize = 24 << 20;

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

/// Makes the capsule of an Arrow stream from a running read.
pub(super) fn export_reader<'py>(
    py: Python<'py>,
    mut reader: ScanReader,
    is_remote: bool,
    call: Call,
) -> PyResult<Bound<'py, PyCapsule>> {
    let schema = reader.schema.clone();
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

type DenseBatches = Box<dyn Iterator<Item = Result<Vec<DenseArray>>> + Send>;

#[pyclass(frozen, module = "shardframe._native")]
pub(super) struct NumpyBatches {
    batches: Mutex<DenseBatches>,
    call: Call,
}

impl NumpyBatches {
    pub fn new(py: Python, batches: DenseBatches, call: Call) -> PyResult<Self> {
        // The first array would otherwise panic if NumPy is missing.
        py.import("numpy")?;
        Ok(Self { batches: Mutex::new(batches), call })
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
