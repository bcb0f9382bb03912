//! Defines the options for reading and writing archives as tables.

use serde::{Deserialize, Serialize};

use crate::formats::npy::options::{ArrayOptions, array_setters};

/// Options for reading an npz archive as columns.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct ReadOptions {
    pub(crate) members: Option<Vec<String>>,
    #[serde(flatten)]
    pub(crate) arrays: ArrayOptions,
}

impl ReadOptions {
    /// Returns the defaults: each member is a column, and a SciPy sparse matrix gives `row`, `col` and `value`.
    pub fn new() -> Self {
        Self::default()
    }

    /// Reads only the members with these names or globs. The others are never opened.
    pub fn with_members(mut self, names: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.members = Some(names.into_iter().map(Into::into).collect());
        self
    }

    array_setters!();
}

/// Options for writing columns as an npz archive.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct WriteOptions {
    pub(crate) compressed: bool,
    pub(crate) compression_level: Option<i32>,
    pub(crate) fill_null: Option<String>,
}

impl WriteOptions {
    /// Returns the defaults: each column becomes an uncompressed member.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets whether the members are deflated.
    pub fn with_compressed(mut self, compressed: bool) -> Self {
        self.compressed = compressed;
        self
    }

    /// Sets the deflate level, from 0 to 9. The default is 5. It needs [`with_compressed`](Self::with_compressed).
    pub fn with_compression_level(mut self, level: i32) -> Self {
        self.compression_level = Some(level);
        self
    }

    /// Sets the value that replaces nulls. It is parsed as the type of each column that has a null. Times always use
    /// NaT.
    pub fn with_fill_null(mut self, value: impl ToString) -> Self {
        self.fill_null = Some(value.to_string());
        self
    }
}
