//! The interface between jobs and file formats, with the helpers that several formats share.

pub(crate) mod agreement;
pub(crate) mod contents;
pub(crate) mod encode;
pub(crate) mod folder;
pub(crate) mod format;
mod inspection;
pub mod report;
pub(crate) mod request;
pub(crate) mod row_index;
pub(crate) mod row_reader;
pub(crate) mod sequential;
