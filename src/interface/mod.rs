//! The interface between jobs and file formats, with the helpers that several formats share.

pub(crate) mod agreement;
pub(crate) mod contents;
pub(crate) mod encode;
pub(crate) mod folder;
pub(crate) mod format;
mod inspection;
pub(crate) mod random;
pub mod report;
pub(crate) mod request;
pub(crate) mod row_map;
pub(crate) mod sequential;
