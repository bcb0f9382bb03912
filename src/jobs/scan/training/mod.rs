//! Reads a plan for training: any rows by their numbers, or epochs of batches.
//!
//! A loader works out its `schedule` from the row indexes, with no I/O: the `order` of each share of the epoch, less what
//! a `checkpoint` says was seen. One run of rows in file order is then read as any scan reads it. All other rows, and
//! those of a dataset, are loaded and gathered through one `source`.

mod checkpoint;
mod dataset;
mod epoch;
mod gathering;
mod in_order;
mod loader;
mod options;
mod order;
mod resuming;
mod schedule;
mod selection;
mod source;
mod stages;
#[cfg(feature = "python")]
mod uncounted;

pub use checkpoint::Checkpoint;
pub use dataset::Dataset;
pub use loader::Loader;
#[cfg(feature = "python")]
pub(crate) use options::Progress;
pub use options::{Balance, LoaderOptions};
#[cfg(feature = "python")]
pub(crate) use {schedule::Stride, selection::RowNumbers};
