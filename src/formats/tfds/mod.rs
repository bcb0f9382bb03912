//! Options for writing the folders of TensorFlow Datasets with [`Sink::write_splits`](crate::Sink::write_splits).

mod description;
pub(crate) mod features;
mod folders;
pub(crate) mod format;
mod info;
mod nodes;
mod options;
mod paths;
mod payload;
mod shards;
mod spelling;
mod writer;

use std::path::Path;

use serde_json::Value;

use crate::base::context::Context;
use crate::base::error::{Error, Result};
use crate::io::storage;
pub use options::{FileFormat, WriteOptions};

/// Reads a JSON file, or returns `None` if there is no such file.
fn read_json(path: &Path, context: &Context) -> Result<Option<Value>> {
    let parse = |bytes: Vec<u8>| {
        serde_json::from_slice(bytes.strip_prefix(b"\xef\xbb\xbf").unwrap_or(&bytes))
            .map_err(|error| Error::corrupt(format!("not valid JSON: {error}")))
    };
    storage::read(path, context)?.map(parse).transpose().map_err(|error: Error| error.in_file(path.display()))
}

/// Protobuf's JSON has 64-bit integers as strings, and also takes `2.0` or `1e3`.
fn integer(value: &Value) -> Option<i64> {
    let float = || value.as_f64().or_else(|| value.as_str()?.parse().ok());
    let whole = || float().filter(|number| number.fract() == 0.0 && number.abs() < 1e15).map(|number| number as i64);
    value.as_i64().or_else(|| value.as_str()?.parse().ok()).or_else(whole)
}
