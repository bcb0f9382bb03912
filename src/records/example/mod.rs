//! Decodes `tf.train.Example` and `SequenceExample` straight into Arrow columns, and encodes them from columns.
//!
//! Protobuf has many ways to encode one message, and nearly every writer picks the same one. The [`Survey`], which
//! finds the features, and the [`Decoder`], which reads their values, handle only that encoding, through `canonical`.
//! Any other record is first rewritten by `normalize`.

mod advice;
mod canonical;
mod cells;
mod column;
mod decimals;
mod decoder;
mod describe;
mod encode;
mod encodings;
mod grid;
mod infer;
mod keys;
mod labels;
mod merge;
mod normalize;
mod numbers;
pub(crate) mod options;
pub(crate) mod payload;
mod raw;
mod sample;
pub(crate) mod sampler;
mod selection;
mod shortcuts;
pub(crate) mod sidecar;
mod skim;
mod spec;
mod stored;
mod survey;
mod text;
mod values;
mod verify;
mod views;

use std::fmt;

use serde::{Deserialize, Serialize};

#[cfg(feature = "plugin")]
pub(crate) use canonical::sections;
pub(crate) use decoder::Decoder;
pub(crate) use describe::describe_features;
pub(crate) use encode::{EncodeOptions, RecordEncoder};
pub use encode::{FeatureSpec, Float64};
pub(crate) use encodings::Encodings;
pub(crate) use grid::ROWS as GROUP_ROWS;
#[cfg(feature = "plugin")]
pub(crate) use infer::CLASH_SUFFIX;
pub use infer::{ExtraColumns, Lists, RecordType, Strings};
pub(crate) use infer::{ListChoice, SchemaOptions, agree};
pub(crate) use sample::choose_shards;
pub(crate) use selection::Selection;
pub(crate) use spec::RecordLayout;
pub(crate) use stored::StoredSchema;
pub(crate) use survey::Survey;
pub(crate) use views::{Backing, ViewError, collect_views};

/// The kind of list that a `Feature` holds. The number is its protobuf field.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Kind {
    Bytes = 1,
    Float = 2,
    Int64 = 3,
}

impl Kind {
    /// Returns the kind that values of this type are written as, if any holds them.
    fn of(values: &arrow_schema::DataType) -> Option<Self> {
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
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Section {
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
