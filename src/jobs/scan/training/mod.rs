//! Reads a scan for training: any rows by their numbers, or epochs of shuffled batches.
//!
//! Both first map where the rows lie (`mapped`), and then read through one `source`. A loader decides the `order` of an
//! epoch with no I/O, and its `feed` reads in that order.

mod dataset;
mod feed;
mod loader;
mod mapped;
mod order;
mod source;

pub use dataset::Dataset;
pub use loader::{Balance, Loader, LoaderOptions};
#[cfg(feature = "python")]
pub(crate) use loader::{LoaderPlan, Progress};
pub(crate) use mapped::Mapped;
