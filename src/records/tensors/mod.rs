//! The way in which TensorFlow Datasets stores tensors in the features of an Example.

mod encode;
mod form;
mod leaf;

pub(crate) use form::TensorForm;
pub(crate) use leaf::{Encoding, Leaf};
