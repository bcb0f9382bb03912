//! Writes batches to files, in any format.

mod append;
mod destination;
mod key_types;
mod like;
mod neighbours;
mod partitions;
mod replacing;
mod run;
mod runs;
mod sink;
mod splits;
mod targets;
#[cfg(test)]
mod tests;
mod tree;

pub(crate) use run::{Rows, SinkRun, StagedFiles};
#[cfg(feature = "cli")]
pub(crate) use sink::SinkOptions;
pub use sink::{OtherPartitions, Sink};
pub(crate) use targets::{Kind, Mirror, Targets};
