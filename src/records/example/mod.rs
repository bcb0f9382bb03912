//! Decodes `tf.train.Example` and `SequenceExample` straight into Arrow columns, and encodes them from columns.
//!
//! Protobuf has many ways to encode one message, and nearly every writer picks the same one. The [`Survey`], which
//! finds the features, and the [`Decoder`], which reads their values, handle only that encoding, through `canonical`.
//! Any other record is first rewritten by `normalize`.

mod abridge;
mod advice;
mod canonical;
mod cells;
mod column;
mod convert;
mod decimals;
mod decoder;
mod describe;
mod encode;
mod encodings;
mod form;
mod found_form;
mod grid;
mod infer;
mod keys;
mod kinds;
mod labels;
mod like;
mod lowering;
mod merge;
mod normalize;
mod numbers;
pub(crate) mod options;
pub(crate) mod payload;
mod raw;
mod sample;
pub(crate) mod sampler;
mod schema_options;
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

#[cfg(feature = "plugin")]
pub(crate) use canonical::sections;
pub(crate) use decoder::Decoder;
pub(crate) use describe::describe_features;
pub(crate) use encode::{DoubleOptions, EncodeOptions, RecordEncoder, double_setters, encode_setters};
pub use encode::{FeatureSpec, Float64};
pub(crate) use form::{Encodings, Storage, StoredForm, without_form};
pub(crate) use grid::ROWS as GROUP_ROWS;
#[cfg(feature = "plugin")]
pub(crate) use infer::CLASH_SUFFIX;
pub(crate) use infer::agree;
pub use kinds::RecordType;
pub(crate) use kinds::{Kind, Section};
pub(crate) use like::store_like;
pub(crate) use lowering::lower;
pub(crate) use sample::choose_shards;
pub use schema_options::{ExtraColumns, Lists, Strings};
pub(crate) use schema_options::{ListChoice, SchemaOptions, schema_setters};
pub(crate) use selection::Selection;
pub(crate) use spec::RecordLayout;
pub(crate) use stored::StoredSchema;
pub(crate) use survey::Survey;
pub(crate) use views::{Backing, ViewError, collect_views};
