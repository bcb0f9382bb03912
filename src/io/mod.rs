//! Finds files, reads them, and writes them so that they appear whole.

pub(crate) mod compression;
pub(crate) mod input;
pub(crate) mod output;
pub(crate) mod source;
pub(crate) mod storage;
