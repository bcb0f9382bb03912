//! The description of a tensor that travels with its column, as part of the stored form.

use arrow_array::ArrayRef;
use arrow_schema::DataType;
use serde::{Deserialize, Serialize};

use super::leaf::{Encoding, Leaf};
use crate::columns::bad_value::BadValue;
use crate::columns::dtype::{self, axes, innermost};
use crate::columns::schema_json::Column;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct TensorForm {
    /// The type of one tensor.
    element: Column,
    /// This many Sequences are around the tensor.
    sequences: usize,
    /// The outermost of them has this fixed length.
    length: Option<usize>,
    encoding: Encoding,
    is_bfloat16: bool,
}

impl TensorForm {
    pub fn of(leaf: &Leaf) -> Self {
        let Leaf { depth: sequences, length, encoding, is_bfloat16, .. } = *leaf;
        Self { element: Column::new(&leaf.element_field()), sequences, length, encoding, is_bfloat16 }
    }

    /// Says whether TFDS stores a leaf otherwise than any column of its type is written.
    pub fn is_needed(leaf: &Leaf) -> bool {
        let mut inner_axes = std::iter::repeat_n(&None, leaf.depth).chain(&leaf.shape).skip(1);
        leaf.encoding != Encoding::None
            || inner_axes.any(Option::is_none)
            || *leaf.value.data_type() == DataType::UInt64
            || dtype::enum_labels(&leaf.value).is_some()
    }

    /// Returns the features that hold a flat column, each with its key.
    pub fn encode(&self, key: &str, column: &ArrayRef) -> Result<Vec<(String, ArrayRef)>, BadValue> {
        let element = self.element.to_field()?;
        let (shape, value) = (axes(element.data_type()).0, innermost(&element).clone());
        let mut leaf = Leaf::new(key, value, shape, self.encoding, self.sequences)
            .filter(|leaf| !leaf.shape.contains(&Some(0)))
            .ok_or_else(|| BadValue::new(0, "its stored form is damaged"))?;
        (leaf.length, leaf.is_bfloat16) = (self.length, self.is_bfloat16);
        leaf.encode(column)
    }
}
