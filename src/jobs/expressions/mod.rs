//! Expressions that decode or encode a column, with one value in each row. Nulls stay null.

mod examples;
mod messages;
mod tensors;

pub(crate) use examples::{parse_examples, to_examples};
pub(crate) use messages::{parse_messages, to_messages};
pub(crate) use tensors::{parse_npys, parse_tensors};
