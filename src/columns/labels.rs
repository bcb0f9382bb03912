//! Finds the dictionaries of text within columns, and gives several of them one set of labels.

use std::collections::HashMap;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{ArrayRef, DictionaryArray, StringViewArray, UInt32Array};
use arrow_cast::{cast, cast_with_options};
use arrow_schema::{DataType, Field, FieldRef};

use super::arrays::{STRICT, map_children};
use super::dtype::enum_labels;
use crate::base::error::Result;

pub(crate) fn has_labels(data_type: &DataType) -> bool {
    matches!(data_type, DataType::Dictionary(_, values) if values.is_string())
}

/// Changes each dictionary of text among `columns`, at any depth. They are numbered as they are met.
pub(crate) fn each_dictionary(
    fields: &[FieldRef],
    columns: &[ArrayRef],
    mut change: impl FnMut(usize, &Field, &ArrayRef) -> Result<ArrayRef>,
) -> Result<Vec<ArrayRef>> {
    fn walk(
        field: &Field,
        array: &ArrayRef,
        change: &mut dyn FnMut(&Field, &ArrayRef) -> Result<ArrayRef>,
    ) -> Result<ArrayRef> {
        if has_labels(field.data_type()) {
            change(field, array)
        } else {
            map_children(array, |field, child| walk(field, child, change))
        }
    }
    let mut numbers = 0..;
    let mut numbered = |field: &Field, array: &ArrayRef| change(numbers.next().unwrap_or(0), field, array);
    fields.iter().zip(columns).map(|(field, column)| walk(field, column, &mut numbered)).collect()
}

/// Makes a dictionary array of `data_type`, which fails if its keys are too narrow.
pub(crate) fn with_labels(keys: UInt32Array, labels: &ArrayRef, data_type: &DataType) -> Result<ArrayRef> {
    Ok(cast_with_options(&DictionaryArray::try_new(keys, labels.clone())?, data_type, &STRICT)?)
}

/// The labels of several dictionaries, each once.
#[derive(Default)]
pub(crate) struct Labels {
    in_order: Vec<String>,
    numbers: HashMap<String, u32>,
}

impl Labels {
    /// Starts with the labels of an Enum, in their order.
    pub fn new(field: &Field) -> Self {
        let mut labels = Self::default();
        for label in enum_labels(field).into_iter().flatten() {
            labels.number(label);
        }
        labels
    }

    pub fn to_array(&self) -> ArrayRef {
        Arc::new(StringViewArray::from_iter_values(&self.in_order))
    }

    fn number(&mut self, label: &str) -> u32 {
        self.numbers.get(label).copied().unwrap_or_else(|| {
            self.numbers.insert(label.into(), self.in_order.len() as u32);
            self.in_order.push(label.into());
            self.in_order.len() as u32 - 1
        })
    }

    /// Adds the labels of a dictionary array, and returns its keys as numbers among all labels.
    pub fn keys(&mut self, array: &ArrayRef) -> Result<UInt32Array> {
        let own = array.as_any_dictionary();
        let labels = cast(own.values(), &DataType::Utf8View)?;
        let numbers: UInt32Array =
            labels.as_string_view().iter().map(|label| label.map(|label| self.number(label))).collect();
        Ok(arrow_select::take::take(&numbers, own.keys(), None)?.as_primitive().clone())
    }
}

/// Returns the position of each text among `labels`.
pub(crate) fn positions(
    texts: &ArrayRef,
    labels: &[&str],
) -> Result<arrow_array::Int64Array, super::bad_value::BadValue> {
    let known: std::collections::HashMap<_, _> = labels.iter().map(|label| label.as_bytes()).zip(0..).collect();
    let position = |(index, text): (usize, Option<&[u8]>)| {
        let unknown =
            |text| super::bad_value::BadValue::new(index, format!("{} is no label", super::show::show_bytes(text)));
        text.map(|text| known.get(text).copied().ok_or_else(|| unknown(text))).transpose()
    };
    super::arrays::as_bytes(texts)?.iter().enumerate().map(position).collect()
}

/// Drops the labels that no row has, unless they are those of an Enum.
pub(crate) fn without_unused_labels(batch: &arrow_array::RecordBatch) -> Result<arrow_array::RecordBatch> {
    let columns = each_dictionary(batch.schema_ref().fields(), batch.columns(), |_, field, array| {
        if super::dtype::enum_labels(field).is_some() {
            return Ok(array.clone());
        }
        let used = arrow_select::dictionary::garbage_collect_any_dictionary(array.as_any_dictionary())?;
        let used = used.as_any_dictionary();
        Ok(used.with_values(super::arrays::compact(used.values())?))
    })?;
    Ok(super::arrays::new_batch(batch.schema(), columns, batch.num_rows())?)
}
