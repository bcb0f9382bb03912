//! The file formats, each in a folder of its own, and the registry that lists them.

pub mod array_record;
pub mod events;
pub(crate) mod generations;
pub(crate) mod handler;
pub mod ipc;
pub(crate) mod ndjson;
pub mod npy;
pub mod npz;
#[cfg(feature = "parquet")]
pub mod parquet;
pub(crate) mod pickle;
pub(crate) mod registry;
pub mod tfds;
pub mod tfrecord;
