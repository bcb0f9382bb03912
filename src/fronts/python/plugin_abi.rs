//! The C functions through which Polars calls an expression of one column.
//!
//! They are what the `polars_expr` macro of pyo3-polars expands to. That macro depends on Polars' planner and
//! readers, which would be compiled twice and take most of the time of an install.

use std::cell::RefCell;
use std::ffi::{CString, c_char};
use std::panic::{AssertUnwindSafe, catch_unwind};

use polars_arrow::ffi::{ArrowSchema, export_field_to_c, import_field_from_c};
use polars_core::error::to_compute_err;
use polars_core::prelude::{CompatLevel, Field, PolarsResult, Series, polars_bail};
use polars_ffi::version_0::{SeriesExport, export_series, import_series_buffer};
use serde::de::DeserializeOwned;

thread_local! {
    static LAST_ERROR: RefCell<CString> = RefCell::default();
}

#[unsafe(no_mangle)]
extern "C" fn _polars_plugin_get_version() -> u32 {
    let (major, minor) = polars_ffi::get_version();
    u32::from(major) << 16 | u32::from(minor)
}

#[unsafe(no_mangle)]
extern "C" fn _polars_plugin_get_last_error_message() -> *const c_char {
    LAST_ERROR.with_borrow(|message| message.as_ptr())
}

/// Fills in `result`. After a failure it stays empty, and Polars then asks this thread for the message.
fn answer<K: DeserializeOwned, T>(kwargs: &[u8], result: &mut T, work: impl FnOnce(&K) -> PolarsResult<T>) {
    let parse = || serde_pickle::from_slice(kwargs, Default::default()).map_err(to_compute_err);
    let message = match catch_unwind(AssertUnwindSafe(|| work(&parse()?))) {
        Ok(Ok(value)) => return *result = value,
        Ok(Err(error)) => error.to_string().replace('\0', "\\0"),
        Err(_) => "an expression panicked, which is a bug in shardframe".into(),
    };
    LAST_ERROR.set(CString::new(message).unwrap_or_default());
}

/// # Safety
///
/// `inputs` must point to `count` exported columns, which this takes over.
pub(super) unsafe fn evaluate<K: DeserializeOwned>(
    (inputs, count): (*mut SeriesExport, usize),
    kwargs: &[u8],
    result: &mut SeriesExport,
    expression: fn(&Series, &K) -> PolarsResult<Series>,
) {
    answer(kwargs, result, |kwargs| {
        // SAFETY: the caller vouches for the columns.
        let [input] = &unsafe { import_series_buffer(inputs, count) }?[..] else {
            polars_bail!(InvalidOperation: "the expression takes one column");
        };
        Ok(export_series(&expression(input, kwargs)?))
    });
}

/// # Safety
///
/// `inputs` must be valid schemas.
pub(super) unsafe fn resolve_type<K: DeserializeOwned>(
    inputs: &[ArrowSchema],
    kwargs: &[u8],
    result: &mut ArrowSchema,
    output_type: fn(&Field, &K) -> PolarsResult<Field>,
) {
    answer(kwargs, result, |kwargs| {
        let [input] = inputs else { polars_bail!(InvalidOperation: "the expression takes one column") };
        // SAFETY: the caller vouches for the schema.
        let input = Field::from(&unsafe { import_field_from_c(input) }?);
        Ok(export_field_to_c(&output_type(&input, kwargs)?.to_arrow(CompatLevel::newest())))
    });
}

/// Exports `$expression` as `$name`, and the caller's `output_type` for it, under the symbols that Polars looks for.
macro_rules! export_expression {
    ($name:ident, $expression:expr) => {
        const _: () = {
            use std::slice::from_raw_parts;

            use polars_arrow::ffi::ArrowSchema;
            use polars_ffi::version_0::{CallerContext, SeriesExport};

            use super::plugin_abi::{evaluate, resolve_type};

            #[unsafe(export_name = concat!("_polars_plugin_", stringify!($name)))]
            unsafe extern "C" fn values(
                inputs: *mut SeriesExport,
                count: usize,
                kwargs: *const u8,
                kwargs_len: usize,
                result: &mut SeriesExport,
                _: *mut CallerContext,
            ) {
                // SAFETY: Polars passes `count` columns, and `kwargs_len` bytes that outlive the call.
                unsafe { evaluate((inputs, count), from_raw_parts(kwargs, kwargs_len), result, $expression) }
            }

            #[unsafe(export_name = concat!("_polars_plugin_field_", stringify!($name)))]
            unsafe extern "C" fn field(
                inputs: *const ArrowSchema,
                count: usize,
                result: &mut ArrowSchema,
                kwargs: *const u8,
                kwargs_len: usize,
            ) {
                // SAFETY: Polars passes `count` schemas and `kwargs_len` bytes, which outlive the call.
                unsafe {
                    resolve_type(from_raw_parts(inputs, count), from_raw_parts(kwargs, kwargs_len), result, output_type)
                }
            }
        };
    };
}
pub(super) use export_expression;
