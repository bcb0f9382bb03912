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

// These are the layers, from the lowest. Each imports only from those before it, which `tests/it/layers.rs` checks.
mod base;

mod columns;

mod io;

mod numpy;

mod interface;

mod records;

mod formats;

mod jobs;

mod fronts;

#[cfg(all(any(fuzzing, test), feature = "full"))]
#[doc(hidden)]
pub mod fuzzing;

/// The version of the crate whose arrays and batches are in these signatures.
pub use arrow_array;
/// The version of the crate whose buffers are in these signatures.
pub use arrow_buffer;
/// The version of the crate whose schemas and errors are in these signatures.
pub use arrow_schema;
pub use base::error::{Error, ErrorKind, Result, Warning};
pub use base::limits::Limits;
#[cfg(feature = "array-record")]
pub use formats::array_record;
#[cfg(feature = "parquet")]
pub use formats::parquet;
pub use formats::{events, ipc, npy, npz, tfds, tfrecord};
#[cfg(feature = "cli")]
#[doc(hidden)]
pub use fronts::cli;
#[cfg(feature = "datafusion")]
pub use fronts::datafusion;
#[cfg(feature = "polars")]
pub use fronts::polars;
pub use interface::report;
pub use io::output::WriteSummary;
pub use io::source::Source;
pub use jobs::convert::Convert;
pub use jobs::scan::training::{Balance, Checkpoint, Dataset, Loader, LoaderOptions};
pub use jobs::scan::{How, Plan, Scan, ScanReader, Split};
pub use jobs::write::{OtherPartitions, Sink};
/// The version of the crate that [`Scan::with_object_store`] takes.
#[cfg(feature = "object-store")]
pub use object_store;

pub mod format {
    //! The registry of file formats, which is open to formats of your own.
    //!
    //! ```
    //! use shardframe::format;
    //!
    //! assert_eq!(format::find("npy")?.extensions, ["npy"]);
    //! assert_eq!(format::detect(b"\x93NUMPY\x01\x00")?.name, "npy");
    //! assert!(format::find("hdf5").unwrap_err().to_string().contains("tfrecord"));
    //! # Ok::<(), shardframe::Error>(())
    //! ```
    //!
    //! A [`Handler`] adds a format. `examples/custom_format.rs` has a whole one.

    pub use crate::formats::handler::{Handler, InputFile, OutputFile};
    pub use crate::formats::registry::{FormatInfo, detect, find, list, register};
}

#[cfg(all(doctest, feature = "datafusion", feature = "ndarray", feature = "polars", feature = "serde_arrow"))]
#[doc = include_str!("../docs/guides/rust.md")]
struct Manual;
