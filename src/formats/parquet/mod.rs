//! Options for writing Parquet with a [`Sink`](crate::Sink).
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
pub(crate) mod container;
pub(crate) mod encoder;
pub(crate) mod file;
pub(crate) mod format;
mod huggingface;
mod statistics;
mod types;

use parquet::errors::ParquetError;
use serde::{Deserialize, Serialize};

use crate::base::error::Error;

/// The codec that compresses the pages of a Parquet file.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Compression {
    /// Pages are not compressed.
    #[serde(alias = "uncompressed")]
    None,
    /// Pages are compressed with Snappy.
    Snappy,
    /// Pages are compressed with gzip, which has levels 0 to 9.
    Gzip,
    /// Pages are compressed with LZ4, as Parquet's `LZ4_RAW`.
    Lz4,
    /// Pages are compressed with Zstandard, which has levels 1 to 22.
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
    huggingface: bool,
}

impl Default for WriteOptions {
    fn default() -> Self {
        Self {
            compression: Compression::default(),
            compression_level: None,
            row_group_size: 1 << 20,
            row_group_bytes: 64 << 20,
            huggingface: false,
        }
    }
}

impl WriteOptions {
    /// Creates the default options, which use Zstandard at level 1 and write statistics.
    pub fn new() -> Self {
        Self::default()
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

    /// Sets the most rows in a row group. The default is 1,048,576.
    pub fn with_row_group_size(mut self, rows: usize) -> Self {
        self.row_group_size = rows;
        self
    }

    /// Ends a row group when its rows take about this much memory. The default is 64 MiB.
    pub fn with_row_group_bytes(mut self, bytes: usize) -> Self {
        self.row_group_bytes = bytes;
        self
    }

    /// Writes images, sounds and Enums as the Image, Audio and ClassLabel features of Hugging Face's datasets library.
    /// A TFDS folder says which columns those are, and otherwise their first values do.
    pub fn with_huggingface(mut self, enabled: bool) -> Self {
        self.huggingface = enabled;
        self
    }
}

/// Converts an error of the writer. A `From` impl would make the parquet crate a part of our public interface.
pub(crate) fn write_error(error: ParquetError) -> Error {
    match error {
        ParquetError::External(inner) => match inner.downcast::<std::io::Error>() {
            Ok(io) => Error::from(*io),
            Err(other) => Error::unsupported(other.to_string()),
        },
        other => Error::unsupported(other.to_string()),
    }
}
