//! TFRecord files as Arrow columns, without TensorFlow.
//!
//! [`Scan`] reads many files on many threads, and `Convert` writes what a scan gives. The
//! [`tfrecord`] module reads and writes one stream.
//!
//! ```
//! use shardframe::Scan;
//!
//! let mut rows = 0;
//! for batch in Scan::new("examples/data/clicks@2").with_columns(["user", "label"]).reader()? {
//!     rows += batch?.num_rows();
//! }
//! assert_eq!(rows, 200);
//! # Ok::<(), shardframe::Error>(())
//! ```
//!
//! No value is dropped, changed or invented in silence: what cannot be kept is an [`Error`] or a
//! [`Warning`].

mod batching;
#[cfg(feature = "cli")]
#[doc(hidden)]
pub mod cli;
mod context;
mod convert;
mod dtype;
mod error;
mod example;
mod format;
mod limits;
mod options;
mod parallel;
#[cfg(feature = "parquet")]
pub mod parquet;
#[cfg(feature = "python")]
mod python;
pub mod report;
mod scan;
mod show;
mod sink;
mod source;
pub mod tfrecord;
mod wire;

pub use convert::Convert;
pub use error::{Error, ErrorKind, Result, Warning};
pub use limits::Limits;
pub use scan::{Scan, ScanReader};
pub use sink::WriteSummary;
pub use source::Source;

#[cfg(doctest)]
#[doc = include_str!("../docs/rust.md")]
struct Manual;
