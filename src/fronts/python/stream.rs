//! Takes batches from any object with `__arrow_c_stream__`.

use std::ffi::{CStr, c_char, c_int};

use arrow_array::RecordBatch;
use arrow_array::cast::AsArray;
use arrow_array::ffi::{FFI_ArrowArray, FFI_ArrowSchema};
use arrow_array::ffi_stream::FFI_ArrowArrayStream;
use arrow_schema::{ArrowError, DataType, Schema, SchemaRef};
use pyo3::prelude::*;
use pyo3::types::PyCapsule;

use super::call::to_python;
use crate::base::error::Error;
use crate::columns::arrays::new_batch;
use crate::columns::ffi::import_array;

/// The start of the C struct `ArrowArrayStream`.
#[repr(C)]
struct Callbacks {
    get_schema: unsafe extern "C" fn(*mut FFI_ArrowArrayStream, *mut FFI_ArrowSchema) -> c_int,
    get_next: unsafe extern "C" fn(*mut FFI_ArrowArrayStream, *mut FFI_ArrowArray) -> c_int,
    get_last_error: unsafe extern "C" fn(*mut FFI_ArrowArrayStream) -> *const c_char,
    release: Option<unsafe extern "C" fn(*mut FFI_ArrowArrayStream)>,
}

/// Reads an Arrow C stream as arrow-rs does, but imports its arrays through [`import_array`].
pub(super) struct ArrowStream {
    stream: FFI_ArrowArrayStream,
    pub schema: SchemaRef,
}

impl ArrowStream {
    pub fn new(data: &Bound<PyAny>) -> PyResult<Self> {
        let capsule = data.call_method0("__arrow_c_stream__")?;
        let pointer = capsule.cast::<PyCapsule>()?.pointer_checked(Some(c"arrow_array_stream"))?;
        let refuse = |reason: String| {
            to_python(data.py(), Error::schema(format!("the data cannot be taken as a table: {reason}")))
        };
        // SAFETY: a capsule of this name holds an ArrowArrayStream, which this moves out unless it is released.
        let stream = unsafe {
            let is_live = (&raw const (*pointer.cast::<Callbacks>().as_ptr()).release).read().is_some();
            is_live.then(|| FFI_ArrowArrayStream::from_raw(pointer.cast().as_ptr()))
        };
        let mut this = Self {
            stream: stream.ok_or_else(|| refuse("its stream was already read".into()))?,
            schema: Schema::empty().into(),
        };
        let mut schema = FFI_ArrowSchema::empty();
        // SAFETY: the stream is live, and `schema` is there to be filled in.
        let filled = this.call(|callbacks, stream| unsafe { (callbacks.get_schema)(stream, &raw mut schema) });
        this.schema =
            filled.and_then(|()| Schema::try_from(&schema)).map_err(|error| refuse(error.to_string()))?.into();
        Ok(this)
    }

    fn call(
        &mut self,
        callback: impl FnOnce(&Callbacks, *mut FFI_ArrowArrayStream) -> c_int,
    ) -> Result<(), ArrowError> {
        let stream = &raw mut self.stream;
        // SAFETY: a live stream starts with its callbacks, and its last error is null or a C string.
        unsafe {
            let callbacks = stream.cast::<Callbacks>().read();
            let code = callback(&callbacks, stream);
            if code == 0 {
                return Ok(());
            }
            let message = (callbacks.get_last_error)(stream);
            let message = if message.is_null() { c"the stream failed" } else { CStr::from_ptr(message) };
            Err(ArrowError::CDataInterface(message.to_string_lossy().into()))
        }
    }

    pub fn next(&mut self) -> Option<Result<RecordBatch, ArrowError>> {
        self.try_next().transpose()
    }

    fn try_next(&mut self) -> Result<Option<RecordBatch>, ArrowError> {
        let mut array = FFI_ArrowArray::empty();
        // SAFETY: the stream is live, and `array` is there to be filled in.
        self.call(|callbacks, stream| unsafe { (callbacks.get_next)(stream, &raw mut array) })?;
        if array.is_released() {
            return Ok(None);
        }
        // SAFETY: each array of a stream is a struct of its columns.
        let rows = unsafe { import_array(array, &DataType::Struct(self.schema.fields().clone())) }?;
        let columns = crate::columns::structs::fields(rows.as_struct())?;
        new_batch(self.schema.clone(), columns, rows.len()).map(Some)
    }
}
