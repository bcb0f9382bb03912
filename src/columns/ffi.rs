//! Imports arrays through the Arrow C Data Interface, as Polars really exports them.

use std::ffi::c_void;

use arrow_array::ffi::{FFI_ArrowArray, from_ffi_and_data_type};
use arrow_array::{ArrayRef, make_array};
use arrow_schema::{ArrowError, DataType};

use super::dtype::list_item;

/// This mirrors the start of the C struct `ArrowArray`, whose fields arrow-rs keeps private.
#[repr(C)]
struct RawArray {
    length: i64,
    null_count: i64,
    offset: i64,
    n_buffers: i64,
    n_children: i64,
    buffers: *mut *const c_void,
    children: *mut *mut RawArray,
}

/// # Safety
///
/// `array` must hold a valid array of `data_type`.
pub(crate) unsafe fn import_array(mut array: FFI_ArrowArray, data_type: &DataType) -> Result<ArrayRef, ArrowError> {
    // SAFETY: the caller vouches for the array, and `RawArray` has the layout of its start.
    unsafe {
        drop_null_buffers((&raw mut array).cast(), data_type);
        from_ffi_and_data_type(array, data_type.clone()).map(make_array)
    }
}

/// Polars gives an array of Null one empty buffer, and arrow-rs refuses that.
unsafe fn drop_null_buffers(array: *mut RawArray, data_type: &DataType) {
    let children: Vec<_> = match data_type {
        DataType::Struct(fields) => fields.iter().collect(),
        other => list_item(other).into_iter().collect(),
    };
    // SAFETY: a valid array has `n_children` valid children. Its owner frees buffers by its own records.
    unsafe {
        if data_type.is_null() {
            (*array).n_buffers = 0;
        }
        for (index, child) in children.into_iter().take((*array).n_children as usize).enumerate() {
            drop_null_buffers(*(*array).children.add(index), child.data_type());
        }
    }
}
