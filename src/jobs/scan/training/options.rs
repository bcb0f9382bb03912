//! The options of a loader.

use serde::{Deserialize, Serialize};

use super::checkpoint::Checkpoint;
use super::selection::RowNumbers;
use crate::base::error::{Error, Result};
use crate::base::hint::{self, option};
use crate::base::options::options;

const DEFAULT_BUFFER_BYTES: u64 = 64 << 20;

/// What the shards of a [`Loader`](super::Loader) have equally much of.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Balance {
    /// They are about equal in stored bytes, and may differ in their number of batches.
    Bytes,
    /// They differ by at most one row, and have the same number of batches.
    Rows,
}

options! {
    /// The options of a [`Loader`](super::Loader) that hold for all its epochs.
    pub struct LoaderOptions {
        /// Shuffle blocks from all files, and then the rows within a buffer. The order depends only on the data, `seed`,
        /// `epoch`, `shard` and `shuffle_buffer_bytes`, and later releases keep it.
        pub(super) shuffle: bool, with_shuffle(shuffle: bool);

        /// The seed of the shuffle, which all shards must share. Default: 0.
        #[option(python = "int = 0")]
        pub(super) seed: u64, with_seed(seed: u64);

        /// How many bytes of rows are mixed at a time, counted without compression. Default: 64 MiB.
        pub(super) shuffle_buffer_bytes: Option<u64>, with_shuffle_buffer_bytes(bytes: u64);

        /// What shards have equally much of. By rows they differ by at most one row, and have the same number of batches.
        /// By bytes they are about equal as stored, which needs no count. Default: rows with `shuffle` or `batch_size`, and
        /// otherwise bytes.
        pub(super) balance: Option<Balance>, with_balance(balance: Balance);

        /// Leave out the rows that would make a last, smaller batch. It needs `batch_size`.
        pub(super) drop_last: bool, with_drop_last(drop_last: bool);
    }
    internal {
        pub(super) rows: Option<RowNumbers>,
    }
    setters: Self
}

impl LoaderOptions {
    /// Reads only the rows with these numbers, counted from zero over all files. Without a shuffle they come in this order.
    pub fn with_rows(self, rows: impl IntoIterator<Item = u64>) -> Self {
        Self { rows: Some(rows.into_iter().collect()), ..self }
    }

    pub(super) fn check(&self) -> Result<()> {
        match self.shuffle_buffer_bytes {
            Some(0) => Err(Error::invalid("the buffer has no room").with_hint(hint::check("shuffle_buffer_bytes"))),
            bytes if !self.shuffle && (bytes.is_some() || self.seed != 0) => {
                let unused = option(if bytes.is_some() { "shuffle_buffer_bytes" } else { "seed" });
                Err(Error::invalid(format!("{unused} applies only to a shuffle"))
                    .with_hint(format!("give {}", option("shuffle").flag(true))))
            }
            _ => Ok(()),
        }
    }

    pub(super) fn buffer_bytes(&self) -> u64 {
        self.shuffle_buffer_bytes.unwrap_or(DEFAULT_BUFFER_BYTES)
    }
}

options! {
    /// Says which batches of a loader to read.
    pub(crate) struct Progress {
        /// The epoch, counted from zero. Each has its own order if the rows are shuffled.
        #[option(python = "int = 0")]
        pub epoch: u64, with_epoch(epoch: u64);

        /// `(i, n)` gives share `i` of `n`. The shares are disjoint and complete, and have the same schema.
        #[option(rust = "with_shard", python = "tuple[int, int] | None")]
        pub shard: Option<(usize, usize)>;

        /// Give the rest of the epoch from this batch on, without decoding the rows before it.
        #[option(python = "int = 0", python_note = "It needs `batch_size`, or another option that counts the rows.")]
        pub start_batch: u64, with_start_batch(batch: u64);

        /// Give the rows of the epoch that were not yet seen at this checkpoint, under any count of shards and any batch size.
        #[option(rust = "with_checkpoint", python = "Mapping[str, Any] | None")]
        pub checkpoint: Option<Checkpoint>;
    }
    setters: progress_setters
}
