//! The folders of TensorFlow Datasets: their splits, and the types that `features.json` gives.

pub(crate) mod features;
pub(crate) mod format;
pub(crate) mod info;
pub(crate) mod leaf;
mod shards;

use std::path::Path;

use serde_json::Value;

use crate::base::context::Context;
use crate::base::error::{Error, Result};
use crate::io::storage;

/// Reads a JSON file, or returns `None` if there is no such file.
fn read_json(path: &Path, context: &Context) -> Result<Option<Value>> {
    let parse = |bytes: Vec<u8>| {
        serde_json::from_slice(bytes.strip_prefix(b"\xef\xbb\xbf").unwrap_or(&bytes))
            .map_err(|error| Error::corrupt(format!("not valid JSON: {error}")))
    };
    storage::read(path, context)?.map(parse).transpose().map_err(|error: Error| error.in_file(path.display()))
}

/// Protobuf's JSON has 64-bit integers as strings.
fn integer(value: &Value) -> Option<i64> {
    value.as_i64().or_else(|| value.as_str()?.parse().ok())
}
