//! Reads and writes TFRecord files, as single records or as Arrow batches of raw records, Examples,
//! SequenceExamples or any other protobuf message.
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
mod container;
mod counting;
pub(crate) mod detect;
pub(crate) mod encoder;
pub(crate) mod format;
pub(crate) mod frame;
mod headers;
mod index_file;
mod located;
mod options;
pub(crate) mod ranges;
mod reader;
mod record_reader;
mod record_writer;
mod row_file;
pub(crate) mod salvage;
pub(crate) mod stream;
pub(crate) mod walker;
mod writer;

pub use crate::records::container::OnCorrupt;
pub(crate) use options::Framing;
pub use options::{ReadOptions, WriteOptions};
pub use reader::{Reader, ReaderBuilder};
pub use record_reader::RecordReader;
pub use record_writer::RecordWriter;
pub use writer::{Writer, WriterBuilder, feature_spec};

pub use crate::io::compression::Compression;
pub use crate::numpy::serialized::Encoding;
pub use crate::records::example::{ExtraColumns, FeatureSpec, Float64, Lists, RecordType, Strings};
pub use crate::records::protobuf::options::{Enums, TimeUnit};
