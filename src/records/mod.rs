//! Reads and writes files of records. A *container* turns bytes into blocks of records, and a *payload* turns a block
//! into columns.
//!
//! [`reader::Records`] joins any container with any payload. It dispatches once for each block, so the loops over
//! records stay free of indirect calls. Each container lives with its format, in `formats/`.

pub(crate) mod block;
pub(crate) mod container;
pub(crate) mod example;
pub(crate) mod options;
mod outline;
pub(crate) mod payload;
pub(crate) mod protobuf;
pub(crate) mod reader;
mod row_reader;
mod staged;
pub(crate) mod tensors;
mod undecoded;
