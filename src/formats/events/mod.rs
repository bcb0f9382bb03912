//! TensorBoard's event files as tables, for a [`Scan`](crate::Scan) and a [`Sink`](crate::Sink).
//!
//! ```
//! use shardframe::Scan;
//! use shardframe::events::{Kind, ReadOptions};
//!
//! let scan = Scan::new("examples/data/logs").with_events_options(ReadOptions::new().with_kind(Kind::Scalars));
//! let (schema, _) = scan.collect()?;
//! let names: Vec<_> = schema.fields().iter().map(|field| field.name()).collect();
//! assert_eq!(names, ["run", "step", "wall_time", "tag", "value"]);
//! # Ok::<(), shardframe::Error>(())
//! ```

pub(crate) mod columns;
pub(crate) mod decoder;
pub(crate) mod format;
pub(crate) mod messages;
mod summaries;
mod writer;

use serde::{Deserialize, Serialize};

use super::tfrecord::container::Framing;
use crate::records::container::OnCorrupt;

/// Selects the summaries that become rows. The payloads of the others are skipped.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Kind {
    /// A row for each point.
    #[default]
    Scalars,
    /// A row for each histogram, with its buckets as lists.
    Histograms,
    /// A row for each image, still encoded.
    Images,
    /// A row for each string.
    Text,
    /// A row for each hyperparameter of a session.
    Hparams,
    /// A row for each summary of no other kind, with its tensor still serialized.
    Tensors,
}

/// These are the names of the kinds, in their order.
const KINDS: [&str; 6] = ["scalars", "histograms", "images", "text", "hparams", "tensors"];

/// Options for writing a logdir, with a folder for each value of the column `run`.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct WriteOptions {
    kind: Option<Kind>,
}

impl WriteOptions {
    /// Creates the default options, with which the columns tell the kind.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets what the rows are: scalars, histograms, images or text. Their columns are those that a scan gives.
    pub fn with_kind(mut self, kind: Kind) -> Self {
        self.kind = Some(kind);
        self
    }
}

/// Options for reading event files.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(default)]
pub struct ReadOptions {
    pub(crate) kind: Kind,
    verify_crc: bool,
    on_corrupt: OnCorrupt,
}

impl Default for ReadOptions {
    fn default() -> Self {
        Self { kind: Kind::default(), verify_crc: true, on_corrupt: OnCorrupt::Raise }
    }
}

impl ReadOptions {
    /// Creates the default options, which read scalars, verify checksums and fail on damage.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets which summaries become rows.
    pub fn with_kind(mut self, kind: Kind) -> Self {
        self.kind = kind;
        self
    }

    /// Sets whether both checksums of each record are verified. The default is `true`.
    pub fn with_verify_crc(mut self, verify_crc: bool) -> Self {
        self.verify_crc = verify_crc;
        self
    }

    /// Sets what happens to damaged records. Skipping them verifies every checksum.
    pub fn with_on_corrupt(mut self, on_corrupt: OnCorrupt) -> Self {
        self.on_corrupt = on_corrupt;
        self
    }

    fn framing(&self) -> Framing {
        Framing { verify_crc: self.verify_crc, on_corrupt: self.on_corrupt, ..Framing::default() }
    }
}
