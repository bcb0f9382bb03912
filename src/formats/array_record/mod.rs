//! Options for writing ArrayRecord with a [`Sink`](crate::Sink).
//!
//! A [`Scan`](crate::Scan) reads ArrayRecord and plain Riegeli files with
//! [`tfrecord::ReadOptions`](crate::tfrecord::ReadOptions), since they hold the same records as TFRecord.
//!
//! ```
//! use shardframe::array_record::{Compression, WriteOptions};
//! use shardframe::{Convert, Scan, Sink};
//!
//! # let folder = tempfile::tempdir()?;
//! # let out = folder.path().join("clicks.array_record");
//! let options = WriteOptions::new().with_compression(Compression::Snappy).with_group_size(64);
//! Convert::new(Scan::new("examples/data/clicks@2"), Sink::new(&out).with_array_record_options(options)).run()?;
//! assert_eq!(Scan::new(&out).take(&[150, 3])?.num_rows(), 2);
//! # Ok::<(), shardframe::Error>(())
//! ```

mod budget;
mod buffer;
pub(crate) mod chunk;
pub(crate) mod codec;
pub(crate) mod container;
mod decoder;
pub(crate) mod encoder;
mod file;
mod footer;
pub(crate) mod format;
mod options;
mod reader;
mod row_file;
mod runs;
mod salvage;
mod simple;
mod transposed;
pub(crate) mod writer;

pub use options::{Compression, WriteOptions};
