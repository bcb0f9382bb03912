//! What jobs ask of a file format, and the help that several formats share in answering.

pub(crate) mod agreement;
pub(crate) mod folder;
pub(crate) mod format;
pub mod report;
pub(crate) mod request;
pub(crate) mod sequential;
