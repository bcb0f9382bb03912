//! Reads and writes NumPy's npy files, as Arrow batches or as arrays of any rank.
//!
//! ```
//! use shardframe::npy::{Array, Order, ReaderBuilder, write_array};
//!
//! let mut file = Vec::new();
//! write_array(&mut file, &[2, 3], Order::C, &[1.0_f32, 2.0, 3.0, 4.0, 5.0, 6.0])?;
//!
//! let array = Array::read(file.as_slice())?;
//! let matrix = array.view::<f32, 2>(Order::C)?;
//! assert_eq!(matrix.get([1, 0]), Some(&4.0));
//!
//! // As a table, the first axis is rows.
//! let batch = ReaderBuilder::new().build(file.as_slice())?.next().unwrap()?;
//! assert_eq!(batch.num_rows(), 2);
//! # Ok::<(), shardframe::Error>(())
//! ```
//!
//! These readers take one stream on the calling thread. For many files, or many threads, use
//! [`Scan`](crate::Scan).

pub(crate) mod append;
mod array;
mod array_writer;
pub(crate) mod columns;
pub(crate) mod file;
pub(crate) mod format;
#[cfg(feature = "mmap")]
mod mapped;
#[cfg(feature = "ndarray")]
mod ndarrays;
pub(crate) mod opening;
pub(crate) mod options;
mod reader;
pub(crate) mod report;
pub(crate) mod rows;
pub(crate) mod seekable;
pub(crate) mod side_by_side;
mod table;
mod view;
mod writer;

pub use crate::numpy::{Dtype, Header, Order};
pub use array::Array;
pub(crate) use array_writer::header_for;
pub use array_writer::{ArrayWriter, write_array};
#[cfg(feature = "mmap")]
pub use mapped::{ArrayMut, ViewMut};
pub use options::{ReadOptions, VoidType, WriteOptions};
pub use reader::{Reader, ReaderBuilder};
pub use view::{Element, View};
pub use writer::{Writer, WriterBuilder};
