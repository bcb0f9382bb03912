//! Decodes any protobuf message straight into nested Arrow columns, and encodes it from them.
//!
//! A descriptor is boiled down to `types`, which plans store. `shape` unrolls those into a tree of columns. Decoding
//! then goes level by level: `scatter` walks all messages of one level and sorts their fields into columns, and each
//! column of submessages becomes the next level. No message is ever built as an object.

mod decode;
#[cfg(feature = "protobuf")]
mod descriptor;
#[cfg(feature = "protobuf")]
mod digest;
mod encode;
#[cfg(feature = "protobuf")]
mod imports;
pub(crate) mod options;
pub(crate) mod payload;
mod scalars;
mod scatter;
mod shape;
mod slot;
mod survey;
mod sweep;
mod time;
mod types;

pub(crate) use encode::MessageEncoder;
