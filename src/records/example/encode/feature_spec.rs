//! Describes written features to TensorFlow's parsers.

use arrow_array::{Array, ArrayRef};
use serde::Serialize;

use super::plan::Feature;
use crate::columns::arrays::list_parts;
use crate::numpy::serialized::Encoding;
use crate::records::example::{Kind, Section};

/// One entry of the spec with which `tf.io.parse_example` or `parse_sequence_example` reads what is written.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct FeatureSpec {
    /// The key of the feature.
    pub name: String,
    /// TensorFlow's name for the type of its values: `int64`, `float32` or `string`.
    pub dtype: String,
    /// The shape of its value in one record, or in one step. `None` is an axis of any length.
    pub shape: Vec<Option<usize>>,
    /// This is true if the feature is among the feature lists of a SequenceExample.
    pub is_feature_list: bool,
    /// The name of its flat column. That is the key, unless the context and a feature list share one.
    pub column: String,
    /// Some record or step has no value for it, so a spec of fixed length would fail. A schema alone does not tell.
    pub has_nulls: bool,
    /// Each of its values is a whole array in this encoding.
    pub encoding: Option<Encoding>,
}

impl FeatureSpec {
    /// Returns `None` for a feature that has no kind.
    pub(super) fn of(feature: &Feature) -> Option<Self> {
        let dtype = match feature.kind? {
            Kind::Bytes => "string",
            Kind::Float => "float32",
            Kind::Int64 => "int64",
        };
        Some(Self {
            name: feature.key.clone(),
            dtype: dtype.into(),
            shape: if feature.is_raw() { Vec::new() } else { feature.shape.clone() },
            is_feature_list: feature.section == Section::FeatureLists,
            column: feature.name.clone(),
            has_nulls: false,
            encoding: feature.storage().encoding,
        })
    }

    pub(super) fn note_nulls(&mut self, column: &ArrayRef) {
        let steps = self.is_feature_list.then(|| list_parts(column)).flatten();
        self.has_nulls |= column.logical_null_count() > 0 || steps.is_some_and(|(it, _)| it.logical_null_count() > 0);
    }
}
