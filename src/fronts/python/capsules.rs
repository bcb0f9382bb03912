//! Arrow's PyCapsule interface, which needs no pyarrow.

use arrow_array::ffi::FFI_ArrowSchema;
use arrow_array::ffi_stream::FFI_ArrowArrayStream;
use arrow_array::{RecordBatch, RecordBatchIterator};
use arrow_schema::{ArrowError, Schema, SchemaRef};
use pyo3::prelude::*;
use pyo3::types::PyCapsule;

use super::call::to_python;
use crate::base::error::Error;
use crate::base::hint::option;

/// Batches in memory.
#[pyclass(frozen, module = "shardframe._native")]
pub(super) struct Table {
    pub schema: SchemaRef,
    pub batches: Vec<RecordBatch>,
}

#[pymethods]
impl Table {
    #[pyo3(signature = (requested_schema=None))]
    fn __arrow_c_stream__<'py>(
        &self,
        py: Python<'py>,
        requested_schema: Option<Bound<PyAny>>,
    ) -> PyResult<Bound<'py, PyCapsule>> {
        // The protocol lets a producer keep to its own types.
        let _ = requested_schema;
        export_stream(py, self.schema.clone(), self.batches.clone().into_iter().map(Ok))
    }
}

pub(super) fn export_stream(
    py: Python<'_>,
    schema: SchemaRef,
    batches: impl Iterator<Item = Result<RecordBatch, ArrowError>> + Send + 'static,
) -> PyResult<Bound<'_, PyCapsule>> {
    if let Some(field) = schema.flattened_fields().into_iter().find(|field| field.name().contains('\0')) {
        let message = format!("the column name {:?} has a NUL, which Arrow cannot pass to Python", field.name());
        return Err(to_python(
            py,
            Error::unsupported(message).with_hint(format!("{} reads the other columns", option("columns"))),
        ));
    }
    let stream = FFI_ArrowArrayStream::new(Box::new(RecordBatchIterator::new(batches, schema)));
    PyCapsule::new_with_value(py, stream, c"arrow_array_stream")
}

/// Converts any Arrow schema to the JSON that options hold.
#[pyfunction]
pub(super) fn schema_to_json(schema: &Bound<PyAny>) -> PyResult<String> {
    let capsule = schema.call_method0("__arrow_c_schema__")?;
    let pointer = capsule.cast::<PyCapsule>()?.pointer_checked(Some(c"arrow_schema"))?;
    // SAFETY: a capsule of this name holds an ArrowSchema, and `capsule` outlives the borrow.
    let imported = Schema::try_from(unsafe { pointer.cast::<FFI_ArrowSchema>().as_ref() });
    let json = imported
        .map_err(|error| error.to_string())
        .and_then(|schema| serde_json::to_string(&schema).map_err(|error| error.to_string()));
    json.map_err(|reason| {
        to_python(schema.py(), Error::schema(format!("the schema has a type that cannot be used: {reason}")))
    })
}
