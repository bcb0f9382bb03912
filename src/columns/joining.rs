//! Joins the rows of several arrays or batches.
//!
//! The kernels of arrow-rs may put the dictionaries of their inputs end to end. The labels then repeat, which pandas
//! refuses, and soon outnumber the 8-bit keys of an Enum. So the arrays first get one dictionary, which `concat` keeps.

use std::slice;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, RecordBatch, UInt64Array};
use arrow_cast::cast;
use arrow_schema::{DataType, Field, SchemaRef};
use arrow_select::dictionary::garbage_collect_any_dictionary;
use arrow_select::take::take;

use super::arrays::new_batch;
use super::dtype;
use super::labels::{Labels, each_dictionary, has_labels, with_labels};
use crate::base::error::Result;

pub(crate) fn concat(arrays: &[&ArrayRef]) -> Result<ArrayRef> {
    let shared = match arrays {
        [first, _, ..] if holds_labels(first.data_type()) => &share_dictionaries(arrays)?,
        _ => return Ok(arrow_select::concat::concat(&Vec::from_iter(arrays.iter().map(|array| array.as_ref())))?),
    };
    Ok(arrow_select::concat::concat(&Vec::from_iter(shared.iter().map(AsRef::as_ref)))?)
}

pub(crate) fn concat_batches(schema: &SchemaRef, batches: &[RecordBatch]) -> Result<RecordBatch> {
    if batches.is_empty() {
        return Ok(RecordBatch::new_empty(schema.clone()));
    }
    let column = |column: usize| concat(&Vec::from_iter(batches.iter().map(|batch| batch.column(column))));
    let columns = (0..schema.fields().len()).map(column).collect::<Result<_>>()?;
    Ok(new_batch(schema.clone(), columns, batches.iter().map(RecordBatch::num_rows).sum())?)
}

/// Picks rows, each by the position of its array and its position there.
pub(crate) fn interleave(arrays: &[&ArrayRef], places: &[(usize, usize)]) -> Result<ArrayRef> {
    if places.is_empty() || !arrays.first().is_some_and(|array| holds_labels(array.data_type())) {
        let arrays = Vec::from_iter(arrays.iter().map(|array| array.as_ref()));
        return Ok(arrow_select::interleave::interleave(&arrays, places)?);
    }
    // Taking the rows first keeps the work in proportion to them, and not to the arrays.
    let mut by_array = Vec::from_iter(0..places.len());
    by_array.sort_by_key(|&pick| places[pick].0);
    let take_picks = |picks: &[usize]| {
        let rows = UInt64Array::from_iter_values(picks.iter().map(|&pick| places[pick].1 as u64));
        take(arrays[places[picks[0]].0], &rows, None)
    };
    let taken = by_array.chunk_by(|&a, &b| places[a].0 == places[b].0).map(take_picks);
    let joined = concat(&Vec::from_iter(&taken.collect::<Result<Vec<_>, _>>()?))?;
    let mut order = vec![0; places.len()];
    by_array.into_iter().zip(0..).for_each(|(pick, position)| order[pick] = position);
    Ok(take(&joined, &UInt64Array::from(order), None)?)
}

fn holds_labels(data_type: &DataType) -> bool {
    match data_type {
        DataType::Struct(fields) => fields.iter().any(|field| holds_labels(field.data_type())),
        other => has_labels(other) || dtype::list_item(other).is_some_and(|item| holds_labels(item.data_type())),
    }
}

/// Gives arrays of one type the same dictionaries, at any depth.
fn share_dictionaries(arrays: &[&ArrayRef]) -> Result<Vec<ArrayRef>> {
    let field = [Arc::new(Field::new("", arrays[0].data_type().clone(), true))];
    let mut found: Vec<Vec<ArrayRef>> = Vec::new();
    for &array in arrays {
        each_dictionary(&field, slice::from_ref(array), |number, _, dictionary| {
            found.resize(found.len().max(number + 1), Vec::new());
            found[number].push(dictionary.clone());
            Ok(dictionary.clone())
        })?;
    }
    let shared = found.iter().map(|dictionaries| share_labels(dictionaries)).collect::<Result<Vec<_>>>()?;
    let rebuild = |(position, &array): (usize, &&ArrayRef)| {
        let replace = |number: usize, _: &Field, _: &ArrayRef| Ok(shared[number][position].clone());
        Ok(each_dictionary(&field, slice::from_ref(array), replace)?.remove(0))
    };
    arrays.iter().enumerate().map(rebuild).collect()
}

/// Keeps the labels and their order if all dictionaries have the same, and otherwise only those that rows use.
fn share_labels(arrays: &[ArrayRef]) -> Result<Vec<ArrayRef>> {
    let dictionaries = Vec::from_iter(arrays.iter().map(|array| array.as_any_dictionary()));
    let first = dictionaries[0].values();
    if dictionaries.iter().all(|other| Arc::ptr_eq(other.values(), first) || other.values() == first) {
        return Ok(dictionaries.iter().map(|dictionary| dictionary.with_values(first.clone())).collect());
    }
    let mut labels = Labels::default();
    let keys = dictionaries.iter().map(|&dictionary| labels.keys(&garbage_collect_any_dictionary(dictionary)?));
    let keys = keys.collect::<Result<Vec<_>>>()?;
    let labels = cast(&labels.to_array(), first.data_type())?;
    keys.into_iter().map(|keys| with_labels(keys, &labels, arrays[0].data_type())).collect()
}
