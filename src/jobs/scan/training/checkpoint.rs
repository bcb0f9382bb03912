//! Says how far an epoch has come, in a form that outlasts a change of ranks, workers and batch size.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::stages::Stage;
use crate::base::error::{Error, Result};
use crate::jobs::migration;

/// Resuming does a little work for each shard that there was.
const MOST_SHARDS: u64 = 1 << 20;

/// The rows of an epoch that all shards together have seen. [`Loader::checkpoint`](super::Loader::checkpoint) makes one.
///
/// It is small, and the same on every rank. Store it as JSON, which later releases can read.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "Value")]
pub struct Checkpoint(pub(super) Content);

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Content {
    pub version: u64,
    pub epoch: u64,
    pub shuffle: Option<Shuffle>,
    /// A digest of the files and of the rows that are read of them.
    pub data: String,
    pub stages: Vec<Stage>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Shuffle {
    pub seed: u64,
    pub buffer_bytes: u64,
}

impl TryFrom<Value> for Checkpoint {
    type Error = Error;

    fn try_from(stored: Value) -> Result<Self> {
        let damaged = |reason: &dyn std::fmt::Display| Error::invalid(format!("the checkpoint is damaged: {reason}"));
        let content = Content::deserialize(migration::checkpoint(stored)?).map_err(|error| damaged(&error))?;
        let is_valid = |stage: &Stage| (1..=MOST_SHARDS).contains(&stage.shards) && stage.batch_size > 0;
        if content.stages.iter().all(is_valid) { Ok(Self(content)) } else { Err(damaged(&"a count is impossible")) }
    }
}

impl Checkpoint {
    /// Returns the epoch that it lies in.
    pub fn epoch(&self) -> u64 {
        self.0.epoch
    }
}
