//! Expressions that decode or encode a column, with one value in each row. Nulls stay null.

mod examples;
mod messages;

pub(crate) use examples::{parse_examples, to_examples};
pub(crate) use messages::{parse_messages, to_messages};
