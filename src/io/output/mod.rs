//! The parts of a write that know no format and no rules: rows are grouped, encoded and staged here.

mod buckets;
mod encoder;
mod encoding;
mod grouping;
mod per_file;
mod pieces;
pub(crate) mod sharding;
mod shuffling;
mod spool;
mod staged;
mod staging;

use std::path::PathBuf;

pub(crate) use encoder::{Changes, Companion, Encoder, FileWriter, Serial, Written};
pub(crate) use encoding::DynEncoder;
pub(crate) use grouping::{Groups, Key, group};
pub(crate) use per_file::PerFile;
pub(crate) use pieces::{Gather, Numbered, Piece, PieceSize};
pub(crate) use shuffling::shuffle;
pub(crate) use spool::{Spool, SpoolOptions};
pub(crate) use staged::{Staged, StoredPath};
pub(crate) use staging::{Staging, clear_temporaries, sync, sync_folders, temporary_prefix, write_whole};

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
    /// This counts the rows that the filter of a conversion left out.
    pub rows_left_out: u64,
}
