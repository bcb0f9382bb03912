//! Options for writing Arrow IPC files with a [`Sink`](crate::Sink).

pub(crate) mod format;
mod messages;
mod reader;
mod slices;
mod writer;

use arrow_ipc::CompressionType;
use arrow_ipc::writer::IpcWriteOptions;
use arrow_schema::SchemaRef;
use serde::{Deserialize, Serialize};

use crate::base::error::Result;
use crate::base::options::options;
use crate::columns::retype;

options! {
    /// The codec and the types of an Arrow IPC file.
    pub struct WriteOptions {
        /// The codec of the output. Buffers take `none`, `lz4` or `zstd`.
        compression: Compression, with_compression(codec: Compression);

        /// Keep Arrow's view types in IPC, which Polars reads without a copy. Otherwise they become the large string,
        /// binary and list types, since older readers lack them and pyarrow cannot filter them.
        view_types: bool, with_view_types(enabled: bool);
    }
    internal {
        /// The file takes the place of one that is an IPC stream, as those of Hugging Face are.
        is_stream: bool,
    }
    setters: Self
}

/// The codec that compresses the buffers of an Arrow IPC file.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Compression {
    /// Buffers are not compressed.
    #[default]
    #[serde(alias = "uncompressed")]
    None,
    /// Buffers are compressed as LZ4 frames.
    Lz4,
    /// Buffers are compressed with Zstandard.
    Zstd,
}

impl WriteOptions {
    /// Returns the schema of a file that holds batches of `schema`.
    pub(crate) fn file_schema(&self, schema: &SchemaRef) -> Result<SchemaRef> {
        if self.view_types {
            Ok(schema.clone())
        } else {
            retype::schema(schema, &|field| Ok(retype::without_views(field)))
        }
    }

    pub(crate) fn to_arrow(&self) -> Result<IpcWriteOptions> {
        Ok(IpcWriteOptions::default().try_with_compression(match self.compression {
            Compression::None => None,
            Compression::Lz4 => Some(CompressionType::LZ4_FRAME),
            Compression::Zstd => Some(CompressionType::ZSTD),
        })?)
    }
}
