//! Defines the options for writing ArrayRecord.

use serde::{Deserialize, Serialize};

use crate::records::options::{PayloadWriteOptions, write_setters};

/// The codec that compresses each chunk of an ArrayRecord file. Brotli can be read too, but not written.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Compression {
    /// Chunks are not compressed.
    #[serde(alias = "uncompressed")]
    None,
    /// Chunks are compressed with Snappy.
    Snappy,
    /// Chunks are compressed with Zstandard, which has levels 1 to 22.
    #[default]
    Zstd,
}

/// The options that say how rows become records, and how those are grouped and compressed.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(default)]
pub struct WriteOptions {
    pub(super) group_size: usize,
    pub(super) compression: Compression,
    pub(super) compression_level: Option<i32>,
    #[serde(flatten)]
    pub(super) payload: PayloadWriteOptions,
}

impl Default for WriteOptions {
    fn default() -> Self {
        Self {
            group_size: 1,
            compression: Compression::default(),
            compression_level: None,
            payload: PayloadWriteOptions::default(),
        }
    }
}

impl WriteOptions {
    /// Creates the default options, which compress each record alone with Zstandard at level 3.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets how many records each chunk holds. The write fails if it is zero.
    ///
    /// The default of 1 suits random access, since a whole chunk is decoded for any record in it. Larger groups
    /// compress better, and are quicker to read in order.
    pub fn with_group_size(mut self, records: usize) -> Self {
        self.group_size = records;
        self
    }

    /// Sets the codec.
    pub fn with_compression(mut self, codec: Compression) -> Self {
        self.compression = codec;
        self
    }

    /// Sets the level of the codec. The write fails if the codec has no such level.
    pub fn with_compression_level(mut self, level: i32) -> Self {
        self.compression_level = Some(level);
        self
    }

    write_setters!();
}
