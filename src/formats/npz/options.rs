//! How archives are read and written as tables.

use serde::{Deserialize, Serialize};

use crate::formats::npy::options::{ArrayOptions, array_setters};

/// How an npz archive becomes columns.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct ReadOptions {
    pub(crate) members: Option<Vec<String>>,
    #[serde(flatten)]
    pub(crate) arrays: ArrayOptions,
}

impl ReadOptions {
    /// A column for each member, or `row`, `col` and `value` for a SciPy sparse matrix.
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

/// How columns become an npz archive.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct WriteOptions {
    pub(crate) compressed: bool,
    pub(crate) compression_level: Option<i32>,
    pub(crate) fill_null: Option<String>,
}

impl WriteOptions {
    /// A stored member for each column.
    pub fn new() -> Self {
        Self::default()
    }

    /// Whether to deflate the members.
    pub fn with_compressed(mut self, compressed: bool) -> Self {
        self.compressed = compressed;
        self
    }

    /// From 0 to 9. The default is 5.
    pub fn with_compression_level(mut self, level: i32) -> Self {
        self.compression_level = Some(level);
        self
    }

    /// What stands for a null, read as the type of each column that has one. Times use NaT.
    pub fn with_fill_null(mut self, value: impl ToString) -> Self {
        self.fill_null = Some(value.to_string());
        self
    }
}
