//! Writes batches to files that appear whole or not at all.

mod buckets;
mod encoder;
mod grouping;
mod partitions;
mod pieces;
mod sharding;
mod shuffling;
mod spool;
mod staging;
mod targets;
mod writing;

use std::path::PathBuf;

pub(crate) use encoder::{Companion, Encoder, FileWriter, Serial};
pub(crate) use grouping::{Groups, group};
pub(crate) use partitions::Partitioning;
pub(crate) use pieces::{Gather, Numbered, Piece, PieceSize};
pub(crate) use spool::{Spool, SpoolOptions};
pub(crate) use staging::{Staging, clear_temporaries, write_whole};
pub(crate) use targets::{Sharding, Targets, output_exists};
pub(crate) use writing::{Progress, WriteRequest, WriteStep, Written};

/// A summary describes the files that a write or a conversion made.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct WriteSummary {
    /// These are the data files, in the order of their rows.
    pub files: Vec<PathBuf>,
    /// This counts the rows in all data files.
    pub rows: u64,
    /// This is the total size of the data files, in bytes.
    pub bytes: u64,
}
