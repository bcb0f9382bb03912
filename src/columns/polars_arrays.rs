//! Moves arrays between arrow-rs and Polars without a copy, through the Arrow C Data Interface.

use std::mem::transmute;

use arrow_array::ffi::{FFI_ArrowArray, FFI_ArrowSchema};
use arrow_array::{ArrayRef, new_empty_array};
use arrow_schema::Field;
use polars_arrow::ffi::{self, ArrowArray, ArrowSchema};
use polars_core::prelude::{CompatLevel, Field as PolarsField, PolarsError, PolarsResult, Series};

use super::ffi::import_array;
use crate::base::error::{Error, ErrorKind};

/// Keeps the error as the source of an I/O error, where Polars has no class of its own for it.
pub(crate) fn to_polars_error(error: impl Into<Error>) -> PolarsError {
    let error = error.into();
    // A plugin hands the message over as a C string.
    let message = error.to_string().replace('\0', "\\0");
    match error.kind() {
        ErrorKind::Schema => PolarsError::SchemaMismatch(message.into()),
        ErrorKind::Io | ErrorKind::NotFound | ErrorKind::AlreadyExists => std::io::Error::from(error).into(),
        _ => PolarsError::ComputeError(message.into()),
    }
}

pub(crate) fn to_series(field: &Field, chunks: impl IntoIterator<Item = ArrayRef>) -> PolarsResult<Series> {
    let schema = FFI_ArrowSchema::try_from(field).map_err(to_polars_error)?;
    // SAFETY: both types are the C struct ArrowSchema, and arrow-rs has filled it in.
    let theirs = unsafe { ffi::import_field_from_c(&transmute::<FFI_ArrowSchema, ArrowSchema>(schema)) }?;
    let import = |array: ArrayRef| {
        let exported = FFI_ArrowArray::new(&array.to_data());
        // SAFETY: both types are the C struct ArrowArray, and this one holds a valid array of `field`.
        unsafe { ffi::import_array_from_c(transmute::<FFI_ArrowArray, ArrowArray>(exported), theirs.dtype.clone()) }
    };
    let mut chunks = chunks.into_iter().map(import).collect::<PolarsResult<Vec<_>>>()?;
    if chunks.is_empty() {
        chunks.push(import(new_empty_array(field.data_type()))?);
    }
    Series::try_from((&theirs, chunks))
}

pub(crate) fn to_arrow_field(field: &PolarsField) -> PolarsResult<Field> {
    // Any other crate in the program can turn that type on, and its values are addresses.
    if field.dtype().contains_objects() {
        return Err(to_polars_error(Error::schema(format!("column {:?} holds objects", field.name()))));
    }
    let exported = ffi::export_field_to_c(&field.to_arrow(CompatLevel::newest()));
    // SAFETY: both types are the C struct ArrowSchema, and Polars has filled it in.
    let ours = Field::try_from(&unsafe { transmute::<ArrowSchema, FFI_ArrowSchema>(exported) });
    ours.map_err(|_| {
        to_polars_error(Error::schema(format!("column {:?} is {}, which Arrow lacks", field.name(), field.dtype())))
    })
}

pub(crate) fn to_arrays(series: &Series) -> PolarsResult<(Field, Vec<ArrayRef>)> {
    let field = to_arrow_field(&series.field())?;
    let export = |chunk| {
        let exported = ffi::export_array_to_c(series.to_arrow(chunk, CompatLevel::newest()));
        // SAFETY: both types are the C struct ArrowArray, and this one holds a valid array of `field`.
        unsafe { import_array(transmute::<ArrowArray, FFI_ArrowArray>(exported), field.data_type()) }
            .map_err(to_polars_error)
    };
    let arrays = (0..series.chunks().len()).map(export).collect::<PolarsResult<_>>()?;
    Ok((field, arrays))
}
