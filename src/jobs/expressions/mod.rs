//! The codecs over a column, one value to a row. Nulls stay null.

mod examples;
mod tensors;

pub(crate) use examples::{parse_examples, to_examples};
pub(crate) use tensors::{parse_npys, parse_tensors};
