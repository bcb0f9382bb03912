//! From batches to files that appear whole or not at all.

mod encoder;
mod pieces;
mod sharding;
mod spool;
mod staging;
mod targets;
mod writing;

use std::path::PathBuf;

pub(crate) use encoder::{Companion, Encoder, FileWriter, Serial};
pub(crate) use pieces::{Gather, Numbered, Piece, PieceSize};
pub(crate) use spool::{Spool, SpoolOptions};
pub(crate) use staging::{Staging, clear_temporaries, write_whole};
pub(crate) use targets::{Sharding, Targets, output_exists};
pub(crate) use writing::{Progress, WriteRequest, WriteStep, Written};

/// What a write or a conversion made.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct WriteSummary {
    /// The data files, in the order of their rows.
    pub files: Vec<PathBuf>,
    /// The rows in all files.
    pub rows: u64,
    /// The size of all files.
    pub bytes: u64,
}
