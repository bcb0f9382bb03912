//! Reads features as a dictionary: Polars' Categorical, or its Enum with a fixed set of labels.

use std::sync::Arc;

use arrow_array::builder::StringViewBuilder;
use arrow_array::{ArrayRef, DictionaryArray, UInt32Array};
use arrow_buffer::NullBuffer;
use arrow_schema::{DataType, Field};
use foldhash::HashMap;

use super::Kind;
use super::canonical::List;
use super::convert::{Convert, Fault};
use crate::base::error::Result;
use crate::columns::dtype::enum_labels;

pub(super) struct Labels {
    target: DataType,
    is_enum: bool,
    labels: StringViewBuilder,
    numbers: HashMap<Box<[u8]>, u32>,
    keys: Vec<u32>,
}

impl Labels {
    pub fn new(leaf: &Field) -> Option<Self> {
        let DataType::Dictionary(_, value_type) = leaf.data_type() else { return None };
        let fixed = enum_labels(leaf);
        let mut labels = Self {
            target: leaf.data_type().clone(),
            is_enum: fixed.is_some(),
            labels: StringViewBuilder::new(),
            numbers: HashMap::default(),
            keys: Vec::new(),
        };
        for label in fixed.into_iter().flatten() {
            labels.add(label);
        }
        value_type.is_string().then_some(labels)
    }

    fn add(&mut self, label: &str) -> u32 {
        let number = self.numbers.len() as u32;
        self.labels.append_value(label);
        self.numbers.insert(label.as_bytes().into(), number);
        number
    }
}

impl Convert for Labels {
    /// For an Enum an integer is the position of a label, as class labels are stored.
    fn push_ints(&mut self, ints: &[i64]) -> Result<(), Fault> {
        for &int in ints {
            match u32::try_from(int) {
                _ if !self.is_enum => self.push_bytes(int.to_string().as_bytes())?,
                Ok(key) if (key as usize) < self.numbers.len() => self.keys.push(key),
                _ => return Err(Fault::value(format!("the label number {int}"))),
            }
        }
        Ok(())
    }

    fn push_floats(&mut self, _: List) -> Result<(), Fault> {
        Err(Fault::Kind(Kind::Float))
    }

    fn push_bytes(&mut self, bytes: &[u8]) -> Result<(), Fault> {
        let key = match self.numbers.get(bytes) {
            Some(&key) => key,
            None => match str::from_utf8(bytes).map_err(|_| Fault::NotText)? {
                label if self.is_enum => {
                    return Err(Fault::value(format!("the unlisted label {}", crate::columns::show::show_text(label))));
                }
                label => self.add(label),
            },
        };
        self.keys.push(key);
        Ok(())
    }

    fn len(&self) -> usize {
        self.keys.len()
    }

    fn resize(&mut self, len: usize) {
        self.keys.resize(len, 0);
    }

    fn finish(mut self: Box<Self>, nulls: Option<NullBuffer>) -> Result<ArrayRef> {
        if self.numbers.is_empty() {
            // Even the filler under a null Array must point at something.
            return Ok(arrow_array::new_null_array(&self.target, self.keys.len()));
        }
        let keys = UInt32Array::try_new(self.keys.into(), nulls)?;
        let dictionary = DictionaryArray::try_new(keys, Arc::new(self.labels.finish()))?;
        Ok(arrow_cast::cast(&dictionary, &self.target)?)
    }
}
