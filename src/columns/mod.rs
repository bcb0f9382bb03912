//! Works on Arrow's types and arrays, and knows of no file format.

pub(crate) mod arrays;
pub(crate) mod bad_value;
pub(crate) mod batching;
pub(crate) mod dtype;
pub(crate) mod equality;
#[cfg(any(feature = "python", feature = "polars"))]
pub(crate) mod ffi;
pub(crate) mod joining;
pub(crate) mod labels;
pub(crate) mod map_keys;
pub(crate) mod media;
#[cfg(any(feature = "polars", feature = "plugin"))]
pub(crate) mod polars_arrays;
pub(crate) mod polars_types;
pub(crate) mod retype;
pub(crate) mod schema_json;
pub(crate) mod show;
pub(crate) mod structs;
pub(crate) mod text;
pub(crate) mod unify;
