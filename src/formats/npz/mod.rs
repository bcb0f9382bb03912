//! Reads and writes NumPy's npz archives, as Arrow batches with a column for each member, or array by array.
//!
//! ```
//! use std::io::Cursor;
//!
//! use shardframe::npy::Order;
//! use shardframe::npz::{Archive, ArchiveWriter, ReaderBuilder};
//!
//! let mut writer = ArchiveWriter::new(Vec::new()).with_compressed(true);
//! writer.write_array("x", &[2, 2], Order::C, &[1.0_f32, 2.0, 3.0, 4.0])?;
//! writer.write_array("y", &[2], Order::C, &[true, false])?;
//! let file = writer.finish()?;
//!
//! let archive = Archive::new(Cursor::new(file.clone()))?;
//! assert_eq!(archive.names().collect::<Vec<_>>(), ["x", "y"]);
//! assert_eq!(archive.read("y")?.to_vec::<bool>()?, [true, false]);
//!
//! let batch = ReaderBuilder::new().build(Cursor::new(file))?.next().unwrap()?;
//! assert_eq!((batch.num_rows(), batch.num_columns()), (2, 2));
//! # Ok::<(), shardframe::Error>(())
//! ```
//!
//! These readers take one archive on the calling thread. For many files, or many threads, use
//! [`Scan`](crate::Scan).

mod archive;
mod archive_writer;
mod entry;
pub(crate) mod format;
mod in_step;
pub(crate) mod member;
mod options;
mod reader;
pub(crate) mod sparse;
#[cfg(feature = "perf")]
mod strips;
/// Without the inflater that can be copied, a deflated Fortran array is read whole.
#[cfg(not(feature = "perf"))]
mod strips {
    pub(super) fn are_cheaper(_strip_bytes: usize) -> bool {
        false
    }
}
pub(crate) mod table;
mod writer;

pub use archive::Archive;
pub use archive_writer::ArchiveWriter;
pub use options::{ReadOptions, WriteOptions};
pub use reader::{Reader, ReaderBuilder};
pub use writer::{Writer, WriterBuilder};
