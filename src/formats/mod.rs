//! The file formats, each in a folder of its own, and the registry that lists them.

#[cfg(feature = "array-record")]
pub mod array_record;
pub mod events;
pub(crate) mod generations;
pub(crate) mod handler;
pub mod ipc;
#[cfg(not(all(feature = "array-record", feature = "parquet")))]
pub(crate) mod left_out;
pub(crate) mod ndjson;
pub mod npy;
pub mod npz;
#[cfg(feature = "parquet")]
pub mod parquet;
pub(crate) mod pickle;
pub(crate) mod registry;
pub mod tfds;
pub mod tfrecord;

#[cfg(feature = "array-record")]
use array_record::format::ArrayRecord as ARRAY_RECORD;
#[cfg(not(feature = "array-record"))]
use left_out::ARRAY_RECORD;
