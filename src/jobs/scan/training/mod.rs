//! Reads a plan for training: any rows by their numbers, or epochs of batches.
//!
//! A loader decides the `order` of an epoch from the row indexes, with no I/O. Rows in file order are then read as any
//! scan reads them. Shuffled rows and those of a dataset are loaded and gathered through one `source`.

mod dataset;
mod loader;
mod options;
mod order;
mod shuffle;
mod source;
#[cfg(feature = "python")]
mod uncounted;

pub use dataset::Dataset;
pub use loader::Loader;
#[cfg(feature = "python")]
pub(crate) use options::Progress;
pub use options::{Balance, LoaderOptions};
