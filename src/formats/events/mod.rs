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

use crate::base::options::options;
use crate::records::container::{DamageOptions, OnCorrupt, damage_setters};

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

options! {
    /// Options for writing a logdir, with a folder for each value of the column `run`.
    pub struct WriteOptions {
        /// What the rows are: scalars, histograms, images or text. Default: their columns tell.
        #[option(python = r#"Literal["scalars", "histograms", "images", "text"] | None"#)]
        kind: Option<Kind>, with_kind(kind: Kind);
    }
    setters: Self
}

options! {
    /// Options for reading event files.
    pub struct ReadOptions {
        /// What to read from event files.
        pub(crate) kind: Kind, with_kind(kind: Kind);
    }
    flatten {
        damage: DamageOptions,
    }
    setters: Self
}

impl ReadOptions {
    damage_setters!(self, self.damage);
}
