//! Defines the options for writing ArrayRecord.

use serde::{Deserialize, Serialize};

use crate::base::options::options;
use crate::records::options::{PayloadWriteOptions, write_setters};

/// The codec that compresses each chunk of an ArrayRecord file. Brotli can be read too, but not written.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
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

options! {
    /// The options that say how rows become records, and how those are grouped and compressed.
    pub struct WriteOptions {
        /// The records in each chunk of ArrayRecord. One suits random access, since a whole chunk is decoded for any
        /// record in it, and Grain asks for that. Larger groups compress better, and are quicker to read in order.
        /// Default: 1.
        pub(super) group_size: usize = 1, with_group_size(records: usize);

        /// The codec of the output. Chunks take `zstd`, `snappy` or `none`.
        pub(super) compression: Compression, with_compression(codec: Compression);

        /// The level of the codec. zstd has 1 to 22. Default: 3.
        pub(super) compression_level: Option<i32>, with_compression_level(level: i32);
    }
    flatten {
        pub(super) payload: PayloadWriteOptions,
    }
    setters: Self
}

impl WriteOptions {
    write_setters!();
}
