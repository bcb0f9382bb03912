//! The options of a loader.

use serde::{Deserialize, Serialize};

use crate::base::error::{Error, Result};
use crate::base::hint::{self, option};

const DEFAULT_BUFFER_BYTES: u64 = 64 << 20;

/// What the shards of a [`Loader`](super::Loader) have equally much of.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Balance {
    /// They are about equal in stored bytes, and may differ in their number of batches.
    Bytes,
    /// They differ by at most one row, and have the same number of batches.
    Rows,
}

/// The options of a [`Loader`](super::Loader) that hold for all its epochs.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct LoaderOptions {
    pub(super) shuffle: bool,
    pub(super) seed: u64,
    shuffle_buffer_bytes: Option<u64>,
    balance: Option<Balance>,
    pub(super) drop_last: bool,
}

impl LoaderOptions {
    /// Creates options that keep all rows, in their order.
    pub fn new() -> Self {
        Self::default()
    }

    /// Shuffles blocks from all files, and then the rows within the buffer.
    ///
    /// The order depends only on the data, the seed, the epoch, the shard and the size of the buffer. Later releases
    /// keep it.
    pub fn with_shuffle(mut self, shuffle: bool) -> Self {
        self.shuffle = shuffle;
        self
    }

    /// Sets the seed of the shuffle, which all shards must share. The default is 0.
    pub fn with_seed(mut self, seed: u64) -> Self {
        self.seed = seed;
        self
    }

    /// Sets how many bytes of rows are mixed at a time, counted without compression. The default is 64 MiB.
    pub fn with_shuffle_buffer_bytes(mut self, bytes: u64) -> Self {
        self.shuffle_buffer_bytes = Some(bytes);
        self
    }

    /// Sets what shards have equally much of. The default is rows if they are shuffled, and otherwise bytes.
    pub fn with_balance(mut self, balance: Balance) -> Self {
        self.balance = Some(balance);
        self
    }

    /// Leaves out the rows that would make a last, smaller batch. It needs a batch size.
    pub fn with_drop_last(mut self, drop_last: bool) -> Self {
        self.drop_last = drop_last;
        self
    }

    pub(super) fn balances_rows(&self) -> bool {
        self.balance.map_or(self.shuffle, |balance| balance == Balance::Rows)
    }

    /// Says whether a shard has the rows that it has in a plain scan.
    pub(super) fn shards_as_scans_do(&self) -> bool {
        !self.shuffle && !self.balances_rows()
    }

    #[cfg(feature = "python")]
    pub(super) fn needs_count(&self) -> bool {
        !self.shards_as_scans_do() || self.drop_last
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

/// Says which batches of a loader to read.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Progress {
    pub epoch: u64,
    pub shard: Option<(usize, usize)>,
    pub start_batch: u64,
}
