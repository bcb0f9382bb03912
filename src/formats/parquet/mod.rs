//! How a [`Sink`](crate::Sink) writes Parquet.
//!
//! ```
//! use shardframe::parquet::{Compression, WriteOptions};
//! use shardframe::{Convert, Scan, Sink};
//!
//! # let folder = tempfile::tempdir()?;
//! # let out = folder.path().join("clicks.parquet");
//! let options = WriteOptions::new().with_compression(Compression::Snappy).with_row_group_size(50);
//! let summary = Convert::new(Scan::new("examples/data/clicks@2"), Sink::new(out).with_parquet_options(options)).run()?;
//! assert_eq!(summary.rows, 200);
//! # Ok::<(), shardframe::Error>(())
//! ```

mod columns;
pub(crate) mod encoder;
pub(crate) mod file;
pub(crate) mod format;
mod statistics;
mod types;

use parquet::errors::ParquetError;
use serde::{Deserialize, Serialize};

use crate::base::error::Error;

/// How the pages of a Parquet file are compressed.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Compression {
    /// Not at all.
    #[serde(alias = "uncompressed")]
    None,
    /// Snappy.
    Snappy,
    /// Gzip, at levels 0 to 9.
    Gzip,
    /// LZ4, as Parquet's `LZ4_RAW`.
    Lz4,
    /// Zstandard, at levels 1 to 22.
    #[default]
    Zstd,
}

/// The codec and the row groups of a Parquet file.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(default)]
pub struct WriteOptions {
    compression: Compression,
    compression_level: Option<i32>,
    row_group_size: usize,
    row_group_bytes: usize,
}

impl Default for WriteOptions {
    fn default() -> Self {
        Self {
            compression: Compression::default(),
            compression_level: None,
            row_group_size: 1 << 20,
            row_group_bytes: 64 << 20,
        }
    }
}

impl WriteOptions {
    /// Zstandard at level 1, with statistics.
    pub fn new() -> Self {
        Self::default()
    }

    /// The codec.
    pub fn with_compression(mut self, codec: Compression) -> Self {
        self.compression = codec;
        self
    }

    /// The level, for a codec that has levels.
    pub fn with_compression_level(mut self, level: i32) -> Self {
        self.compression_level = Some(level);
        self
    }

    /// The most rows in a row group. The default is 1,048,576.
    pub fn with_row_group_size(mut self, rows: usize) -> Self {
        self.row_group_size = rows;
        self
    }

    /// Ends a row group when its rows take about this much memory. The default is 64 MiB.
    pub fn with_row_group_bytes(mut self, bytes: usize) -> Self {
        self.row_group_bytes = bytes;
        self
    }
}

/// Not a `From`, which would make the parquet crate a part of our interface.
pub(crate) fn write_error(error: ParquetError) -> Error {
    match error {
        ParquetError::External(inner) => match inner.downcast::<std::io::Error>() {
            Ok(io) => Error::from(*io),
            Err(other) => Error::unsupported(other.to_string()),
        },
        other => Error::unsupported(other.to_string()),
    }
}
