//! Lays out reports and rows for people, for the command and for Python. Whatever comes from the data stays text.

pub(super) mod page;
pub(super) mod report;
pub(super) mod rows;
pub(super) mod text;
pub(super) mod tf_spec;
