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
mod nesting;
mod statistics;
mod tuning;
mod types;

use parquet::errors::ParquetError;
use serde::{Deserialize, Serialize};

use crate::base::error::Error;
use crate::base::options::options;

/// The codec that compresses the pages of a Parquet file.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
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

options! {
    /// The codec and the row groups of a Parquet file.
    pub struct WriteOptions {
        /// The codec of the output. Pages take `zstd`, `snappy`, `lz4`, `gzip` or `none`.
        compression: Compression, with_compression(codec: Compression);

        /// The level of the codec. Default: 1 for zstd, and 6 for gzip.
        compression_level: Option<i32>, with_compression_level(level: i32);

        /// The most rows in a Parquet row group. Default: 1048576.
        row_group_size: usize = 1 << 20, with_row_group_size(rows: usize);

        /// The most bytes in a Parquet row group, before encoding. Default: 64 MiB.
        row_group_bytes: usize = 64 << 20, with_row_group_bytes(bytes: usize);

        /// Write images, sounds and Enums to Parquet as the Image, Audio and ClassLabel features of Hugging Face's
        /// datasets library. A TFDS folder says which columns those are, and otherwise their first values do.
        huggingface: bool, with_huggingface(enabled: bool);
    }
    setters: Self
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
