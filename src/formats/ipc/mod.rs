//! How a [`Sink`](crate::Sink) writes Arrow IPC files.

pub(crate) mod format;
mod writer;

use arrow_ipc::CompressionType;
use arrow_ipc::writer::IpcWriteOptions;
use arrow_schema::SchemaRef;
use serde::{Deserialize, Serialize};

use crate::base::error::Result;
use crate::columns::retype;

/// The codec and the types of an Arrow IPC file.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct WriteOptions {
    compression: Compression,
    view_types: bool,
}

/// How the buffers of an Arrow IPC file are compressed.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Compression {
    /// Not at all.
    #[default]
    #[serde(alias = "uncompressed")]
    None,
    /// LZ4 frames.
    Lz4,
    /// Zstandard.
    Zstd,
}

impl WriteOptions {
    /// No compression, and no view types.
    pub fn new() -> Self {
        Self::default()
    }

    /// The codec.
    pub fn with_compression(mut self, codec: Compression) -> Self {
        self.compression = codec;
        self
    }

    /// Keeps Arrow's view types, which Polars reads without a copy. By default they become the large string,
    /// binary and list types, since older readers lack them and pyarrow cannot filter them.
    pub fn with_view_types(mut self, enabled: bool) -> Self {
        self.view_types = enabled;
        self
    }

    /// The schema of a file for batches of `schema`.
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
