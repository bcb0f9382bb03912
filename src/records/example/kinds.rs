//! The kinds of records, of their two maps, and of their features.

use std::fmt;

use serde::{Deserialize, Serialize};

/// Records that are not decoded are a column of this name.
pub(crate) const RAW_COLUMN: &str = "record";

/// What each record holds.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum), value(rename_all = "snake_case"))]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum RecordType {
    /// Decoded if the sampled records are strictly Examples or SequenceExamples, else raw.
    #[default]
    Auto,
    /// Any bytes, as one binary column named `record`.
    Raw,
    /// A `tf.train.Example`; feature lists and unknown fields are passed over.
    Example,
    /// A `tf.train.SequenceExample`; unknown fields are passed over.
    #[cfg_attr(feature = "cli", value(alias = "sequence-example"))]
    SequenceExample,
}

impl fmt::Display for RecordType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Auto => "auto",
            Self::Raw => "raw",
            Self::Example => "example",
            Self::SequenceExample => "sequence_example",
        })
    }
}

/// The kind of list that a `Feature` holds. The number is its protobuf field.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Kind {
    Bytes = 1,
    Float = 2,
    Int64 = 3,
}

impl Kind {
    /// Returns the kind that a flat column is written as, if its stored form does not say.
    pub fn of_column(leaf: &arrow_schema::Field) -> Option<Self> {
        Self::of(crate::columns::dtype::axes(leaf.data_type()).1)
    }

    /// Returns the kind that values of this type are written as, if any holds them.
    pub(super) fn of(values: &arrow_schema::DataType) -> Option<Self> {
        use arrow_schema::DataType::*;
        Some(match values {
            Dictionary(_, labels) => return Self::of(labels),
            Float16 | Float32 | Float64 => Self::Float,
            Boolean | Date32 | Date64 | Time32(_) | Time64(_) | Timestamp(..) | Duration(_) => Self::Int64,
            _ if values.is_integer() => Self::Int64,
            _ if values.is_string() || values.is_binary() || values.is_decimal() => Self::Bytes,
            _ => return None,
        })
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Bytes => "bytes",
            Self::Float => "float",
            Self::Int64 => "int64",
        })
    }
}

/// The two maps of a record. An Example has only the first.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Section {
    #[default]
    Context = 0,
    FeatureLists = 1,
}

impl Section {
    pub const BOTH: [Self; 2] = [Self::Context, Self::FeatureLists];
}

impl fmt::Display for Section {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Context => "feature",
            Self::FeatureLists => "feature list",
        })
    }
}
