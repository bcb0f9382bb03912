//! Formats that are written in Python.

use std::io::{self, Read, Seek, SeekFrom, Write};
use std::sync::Mutex;

use arrow_array::{RecordBatchIterator, RecordBatchReader};
use arrow_schema::ArrowError;
use pyo3::prelude::*;
use pyo3::types::PyBytes;

use super::call::to_python;
use super::capsules::Table;
use super::stream::ArrowStream;
use crate::base::sync::lock;
use crate::formats::handler::{Handler, InputFile, OutputFile};
use crate::formats::registry;

/// `adapter` is a `shardframe._formats._Adapter`.
struct PyHandler {
    name: String,
    extensions: Vec<String>,
    adapter: Py<PyAny>,
}

#[pyfunction]
pub(super) fn register_format(py: Python, name: String, extensions: Vec<String>, adapter: Py<PyAny>) -> PyResult<()> {
    registry::register(PyHandler { name, extensions, adapter }).map_err(|error| to_python(py, error))
}

/// An exception travels as the cause of an I/O error, and is raised again as it was.
fn in_python<T>(work: impl FnOnce(Python) -> PyResult<T>) -> Result<T, ArrowError> {
    let result = Python::try_attach(work).ok_or_else(|| io::Error::other("the interpreter is exiting"))?;
    Ok(result.map_err(io::Error::other)?)
}

/// Returns the stream of the next item of a Python iterator.
fn next_stream(frames: &Py<PyAny>) -> Result<Option<ArrowStream>, ArrowError> {
    in_python(|py| frames.bind(py).try_iter()?.next().map(|frame| ArrowStream::new(&frame?)).transpose())
}

impl Handler for PyHandler {
    fn name(&self) -> &str {
        &self.name
    }

    fn extensions(&self) -> Vec<String> {
        self.extensions.clone()
    }

    fn sniff(&self, head: &[u8]) -> bool {
        in_python(|py| self.adapter.call_method1(py, "sniff", (head,))?.is_truthy(py)).unwrap_or(false)
    }

    fn read(&self, file: InputFile) -> Result<Box<dyn RecordBatchReader + Send>, ArrowError> {
        let frames =
            in_python(|py| self.adapter.call_method1(py, "read", (NativeFile(Mutex::new(Opened::Input(file))),)))?;
        let no_frames =
            || ArrowError::SchemaError(format!("the reader of {} gave no frame, not even an empty one", self.name));
        let mut stream = next_stream(&frames)?.ok_or_else(no_frames)?;
        let schema = stream.schema.clone();
        let next = move || loop {
            match stream.next() {
                None => match next_stream(&frames).transpose()? {
                    Ok(next) => stream = next,
                    Err(error) => return Some(Err(error)),
                },
                batch => return batch,
            }
        };
        Ok(Box::new(RecordBatchIterator::new(std::iter::from_fn(next), schema)))
    }

    fn write(&self, batches: Box<dyn RecordBatchReader + Send>, file: OutputFile) -> Result<(), ArrowError> {
        let empty = Table { schema: batches.schema(), batches: Vec::new() };
        let arguments = (empty, OutgoingBatches(Mutex::new(batches)), NativeFile(Mutex::new(Opened::Output(file))));
        in_python(|py| self.adapter.call_method1(py, "write", arguments).map(drop))
    }
}

#[pyclass(frozen, module = "shardframe._native")]
pub(super) struct OutgoingBatches(Mutex<Box<dyn RecordBatchReader + Send>>);

#[pymethods]
impl OutgoingBatches {
    fn __iter__(this: Py<Self>) -> Py<Self> {
        this
    }

    fn __next__(&self, py: Python) -> PyResult<Option<Table>> {
        let batch = py.detach(|| lock(&self.0).next().transpose()).map_err(|error| to_python(py, error.into()))?;
        Ok(batch.map(|batch| Table { schema: batch.schema(), batches: vec![batch] }))
    }
}

enum Opened {
    Input(InputFile),
    Output(OutputFile),
}

#[pyclass(frozen, module = "shardframe._native")]
pub(super) struct NativeFile(Mutex<Opened>);

impl NativeFile {
    fn run<T: Send>(&self, py: Python, work: impl FnOnce(&mut Opened) -> io::Result<T> + Send) -> PyResult<T> {
        py.detach(|| work(&mut lock(&self.0))).map_err(|error| to_python(py, error.into()))
    }
}

#[pymethods]
impl NativeFile {
    fn read<'py>(&self, py: Python<'py>, len: u64) -> PyResult<Bound<'py, PyBytes>> {
        let mut bytes = Vec::new();
        self.run(py, |file| match file {
            Opened::Input(file) => file.take(len).read_to_end(&mut bytes),
            Opened::Output(_) => Err(io::ErrorKind::Unsupported.into()),
        })?;
        Ok(PyBytes::new(py, &bytes))
    }

    fn write(&self, py: Python, bytes: &[u8]) -> PyResult<usize> {
        self.run(py, |file| match file {
            Opened::Input(_) => Err(io::ErrorKind::Unsupported.into()),
            Opened::Output(file) => file.write(bytes),
        })
    }

    fn seek(&self, py: Python, offset: i64, whence: u8) -> PyResult<u64> {
        let to = match whence {
            0 => SeekFrom::Start(offset.try_into()?),
            1 => SeekFrom::Current(offset),
            _ => SeekFrom::End(offset),
        };
        self.run(py, |file| match file {
            Opened::Input(file) => file.seek(to),
            Opened::Output(file) => file.seek(to),
        })
    }
}
