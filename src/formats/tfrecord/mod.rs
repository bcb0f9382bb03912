//! TFRecord files: single records, or Arrow batches of raw records, Examples or SequenceExamples.
//!
//! ```
//! use shardframe::tfrecord::{ReaderBuilder, RecordReader, RecordWriter};
//!
//! let mut writer = RecordWriter::new(Vec::new());
//! writer.write(b"first")?;
//! writer.write(b"second")?;
//! let file = writer.into_inner()?;
//!
//! let mut records = RecordReader::new(file.as_slice());
//! assert_eq!(records.read()?, Some(&b"first"[..]));
//!
//! let batch = ReaderBuilder::new().build(file.as_slice())?.next().unwrap()?;
//! assert_eq!(batch.num_rows(), 2);
//! # Ok::<(), shardframe::Error>(())
//! ```
//!
//! These readers take one stream on the calling thread. For many files, or many threads, use
//! [`Scan`](crate::Scan).

#[cfg(feature = "async")]
pub mod asynchronous;
pub(crate) mod batches;
pub(crate) mod chunk;
pub(crate) mod chunks;
pub(crate) mod detect;
pub(crate) mod format;
pub(crate) mod frame;
pub(crate) mod index;
mod options;
pub(crate) mod random;
pub(crate) mod ranges;
mod reader;
mod record_reader;
mod record_writer;
pub(crate) mod salvage;
pub(crate) mod sample;
mod sampler;
pub(crate) mod shards;
pub(crate) mod sidecar;
pub(crate) mod skim;
pub(crate) mod verify;
pub(crate) mod walker;
pub(crate) mod writer;

pub(crate) use options::SampleSize;
pub use options::{OnCorrupt, ReadOptions};
pub use reader::{Reader, ReaderBuilder};
pub use record_reader::RecordReader;
pub use record_writer::RecordWriter;
pub use writer::{WriteOptions, Writer, WriterBuilder, feature_spec};

pub use crate::io::compression::Compression;
pub use crate::records::example::{ExtraColumns, FeatureSpec, Float64, Lists, RecordType, Strings};
