//! Converts NumPy's dtypes, headers and pickles to and from Arrow. Both the array formats and tensors in records use
//! this module.

pub(crate) mod decode;
#[cfg(feature = "python")]
pub(crate) mod dense;
pub(crate) mod descr;
pub(crate) mod dtype;
pub(crate) mod encode;
pub(crate) mod header;
pub(crate) mod literal;
pub(crate) mod measure;
#[cfg(feature = "python")]
pub(crate) mod padding;
pub(crate) mod pickle;
pub(crate) mod rearrange;
#[cfg(feature = "python")]
mod runs;
pub(crate) mod serialized;
pub(crate) mod time;

pub use dtype::Dtype;
pub use header::{Header, Order};
