//! TFRecord and NumPy files as Arrow columns, without TensorFlow.
//!
//! [`Scan`] reads many files on many threads, [`Sink`] writes batches to files, and [`Convert`] joins
//! the two. The modules [`tfrecord`], [`npy`] and [`npz`] read and write one stream.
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

mod arrays;
mod batching;
#[cfg(feature = "cli")]
#[doc(hidden)]
pub mod cli;
mod context;
mod convert;
mod deflate;
mod dtype;
#[cfg(feature = "plugin")]
mod elementwise;
mod error;
pub mod events;
mod example;
#[cfg(any(feature = "python", feature = "polars"))]
mod ffi;
pub mod format;
#[cfg(any(fuzzing, test))]
#[doc(hidden)]
pub mod fuzzing;
pub mod ipc;
mod limits;
mod misfit;
pub mod npy;
pub mod npz;
mod options;
mod parallel;
#[cfg(feature = "parquet")]
pub mod parquet;
mod pickle;
#[cfg(feature = "polars")]
pub mod polars;
#[cfg(any(feature = "polars", feature = "plugin"))]
mod polars_arrays;
mod polars_types;
#[cfg(feature = "python")]
mod python;
pub mod report;
mod retype;
mod scan;
mod schema_json;
mod show;
mod sink;
mod source;
mod storage;
mod structs;
mod tensor;
mod tfds;
pub mod tfrecord;
mod unify;
mod wire;
mod write;

pub use convert::Convert;
pub use error::{Error, ErrorKind, Result, Warning};
pub use limits::Limits;
pub use scan::{Scan, ScanReader};
pub use sink::WriteSummary;
pub use source::Source;
pub use write::Sink;

#[cfg(doctest)]
#[doc = include_str!("../docs/rust.md")]
struct Manual;

#[cfg(doctest)]
#[doc = include_str!("../README.md")]
struct Readme;
