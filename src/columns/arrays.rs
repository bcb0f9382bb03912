//! Measures, rebuilds and checks Arrow arrays in ways that arrow-rs lacks.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::ByteViewType;
use arrow_array::{
    Array, ArrayRef, FixedSizeListArray, GenericByteViewArray, GenericListArray, LargeListArray, OffsetSizeTrait,
    RecordBatch, RecordBatchOptions, StructArray, UInt64Array,
};
use arrow_buffer::{NullBuffer, OffsetBuffer};
use arrow_cast::CastOptions;
use arrow_cast::display::FormatOptions;
use arrow_schema::{ArrowError, DataType, FieldRef, Schema, SchemaRef};
use arrow_select::take::take;

use super::dtype;
use crate::base::error::{Error, Result};

/// Makes a batch of `rows` rows, which may have no columns.
pub(crate) fn new_batch(schema: SchemaRef, columns: Vec<ArrayRef>, rows: usize) -> Result<RecordBatch, ArrowError> {
    RecordBatch::try_new_with_options(schema, columns, &RecordBatchOptions::new().with_row_count(Some(rows)))
}

/// Returns the bytes that the rows of a batch take, however much more their buffers hold.
pub(crate) fn logical_bytes(batch: &RecordBatch) -> usize {
    batch.columns().iter().map(array_bytes).sum()
}

pub(crate) fn array_bytes(array: &ArrayRef) -> usize {
    let views = array.len() * size_of::<u128>();
    match array.data_type() {
        DataType::Utf8View if array.as_string_view().data_buffers().is_empty() => views,
        DataType::BinaryView if array.as_binary_view().data_buffers().is_empty() => views,
        DataType::Utf8View => views + array.as_string_view().total_buffer_bytes_used(),
        DataType::BinaryView => views + array.as_binary_view().total_buffer_bytes_used(),
        DataType::List(_) => array.len() * size_of::<i32>() + array_bytes(&used_values(array.as_list::<i32>())),
        DataType::LargeList(_) => array.len() * size_of::<i64>() + array_bytes(&used_values(array.as_list::<i64>())),
        DataType::FixedSizeList(..) => array_bytes(array.as_fixed_size_list().values()),
        DataType::Struct(_) => array.as_struct().columns().iter().map(array_bytes).sum(),
        DataType::Dictionary(..) => views,
        _ => array.to_data().get_slice_memory_size().unwrap_or_else(|_| array.get_array_memory_size()),
    }
}

pub(crate) fn used_values<O: OffsetSizeTrait>(lists: &GenericListArray<O>) -> ArrayRef {
    let (start, end) = (lists.offsets()[0].as_usize(), lists.offsets()[lists.len()].as_usize());
    lists.values().slice(start, end - start)
}

/// Drops the values that a slice does not use, because a cast or an IPC writer would work through them all.
pub(crate) fn compact(array: &ArrayRef) -> Result<ArrayRef> {
    fn views<T: ByteViewType>(array: &GenericByteViewArray<T>) -> ArrayRef {
        let held: usize = array.data_buffers().iter().map(|buffer| buffer.len()).sum();
        Arc::new(if held > array.total_buffer_bytes_used() { array.gc() } else { array.clone() })
    }
    match array.data_type() {
        DataType::Utf8View => Ok(views(array.as_string_view())),
        DataType::BinaryView => Ok(views(array.as_binary_view())),
        _ => map_children(array, |_, child| compact(child)),
    }
}

/// Returns the items of any kind of list, and the offsets of its rows within them, starting at zero.
pub(crate) fn list_parts(array: &ArrayRef) -> Option<(ArrayRef, Vec<usize>)> {
    fn parts<O: OffsetSizeTrait>(lists: &GenericListArray<O>) -> (ArrayRef, Vec<usize>) {
        (used_values(lists), lists.offsets().iter().map(|&offset| (offset - lists.offsets()[0]).as_usize()).collect())
    }
    Some(match array.data_type() {
        DataType::List(_) => parts(array.as_list::<i32>()),
        DataType::LargeList(_) => parts(array.as_list::<i64>()),
        DataType::FixedSizeList(_, len) => {
            (array.as_fixed_size_list().values().clone(), (0..=array.len()).map(|row| row * *len as usize).collect())
        }
        _ => return None,
    })
}

/// Rebuilds `lists` around new items, which replace those that [`list_parts`] returns.
pub(crate) fn with_items(lists: &ArrayRef, field: FieldRef, items: ArrayRef) -> Result<ArrayRef> {
    fn list<O: OffsetSizeTrait>(lists: &GenericListArray<O>, field: FieldRef, items: ArrayRef) -> Result<ArrayRef> {
        let offsets = lists.offsets();
        let offsets =
            if offsets[0].as_usize() == 0 { offsets.clone() } else { OffsetBuffer::from_lengths(offsets.lengths()) };
        Ok(Arc::new(GenericListArray::try_new(field, offsets, items, lists.nulls().cloned())?))
    }
    match lists.data_type() {
        DataType::List(_) => list(lists.as_list::<i32>(), field, items),
        DataType::FixedSizeList(_, len) => Ok(Arc::new(FixedSizeListArray::try_new_with_length(
            field,
            *len,
            items,
            lists.nulls().cloned(),
            lists.len(),
        )?)),
        _ => list(lists.as_list::<i64>(), field, items),
    }
}

/// Applies `change` to the children of a list or struct array. Any other array stays as it is.
pub(crate) fn map_children(
    array: &ArrayRef,
    mut change: impl FnMut(&FieldRef, &ArrayRef) -> Result<ArrayRef>,
) -> Result<ArrayRef> {
    if let Some((field, (items, _))) = dtype::list_item(array.data_type()).zip(list_parts(array)) {
        return with_items(array, field.clone(), change(field, &items)?);
    }
    let Some(records) = array.as_struct_opt() else { return Ok(array.clone()) };
    let columns = records.fields().iter().zip(records.columns()).map(|(field, column)| change(field, column));
    Ok(Arc::new(StructArray::try_new_with_length(
        records.fields().clone(),
        columns.collect::<Result<_>>()?,
        array.nulls().cloned(),
        array.len(),
    )?))
}

/// With these options, a cast fails where it would otherwise give a null.
pub(crate) const STRICT: CastOptions = CastOptions { safe: false, format_options: FormatOptions::new() };

/// Puts `values` in the rows that are present, in order, and nulls in the others.
pub(crate) fn with_nulls_between(values: &ArrayRef, present: NullBuffer) -> Result<ArrayRef> {
    // `take` would make room for a list of the mean length in every null row.
    if let Some(lists) = values.as_list_opt::<i64>() {
        let (field, ends, items, own_nulls) = lists.clone().into_parts();
        let mut offsets = Vec::with_capacity(present.len() + 1);
        for (row, &start) in present.valid_indices().zip(ends.iter()) {
            offsets.resize(row + 1, start);
        }
        offsets.resize(present.len() + 1, ends[lists.len()]);
        let nulls = match own_nulls {
            Some(own) => {
                let mut own = own.iter();
                present.iter().map(|is_present| is_present && own.next() == Some(true)).collect()
            }
            None => present,
        };
        return Ok(Arc::new(LargeListArray::try_new(field, OffsetBuffer::new(offsets.into()), items, Some(nulls))?));
    }
    let mut positions = vec![0; present.len()];
    present.valid_indices().zip(0..).for_each(|(row, position)| positions[row] = position);
    Ok(take(values, &UInt64Array::new(positions.into(), Some(present)), None)?)
}

/// Refuses a batch with other names or types than a writer was made for.
pub(crate) fn check_schema(schema: &Schema, batch: &RecordBatch) -> Result<()> {
    let (wanted, found) = (schema.fields(), batch.schema_ref().fields());
    if wanted.len() != found.len() {
        return Err(Error::schema(format!(
            "the batch has {} columns, but the schema has {}",
            found.len(),
            wanted.len()
        )));
    }
    if let Some((field, _)) =
        wanted.iter().zip(found).find(|(a, b)| !Arc::ptr_eq(a, b) && dtype::enum_labels(a) != dtype::enum_labels(b))
    {
        return Err(Error::schema(format!(
            "the batch has other labels for the Enum {:?} than the schema",
            field.name()
        )));
    }
    match wanted.iter().zip(found).find(|(a, b)| (a.name(), a.data_type()) != (b.name(), b.data_type())) {
        Some((wanted, found)) => Err(Error::schema(format!(
            "the batch has {:?} as {} where the schema has {:?} as {}",
            found.name(),
            found.data_type(),
            wanted.name(),
            wanted.data_type()
        ))),
        None => Ok(()),
    }
}

/// Returns the bytes of text, of binary values or of the labels of a dictionary.
pub(crate) fn as_bytes(array: &ArrayRef) -> Result<arrow_array::BinaryViewArray> {
    let plain = match array.data_type() {
        DataType::Dictionary(_, values) => arrow_cast::cast(array, values)?,
        DataType::FixedSizeBinary(_) => arrow_cast::cast(array, &DataType::LargeBinary)?,
        _ => array.clone(),
    };
    let views = if plain.data_type().is_string() { arrow_cast::cast(&plain, &DataType::Utf8View)? } else { plain };
    Ok(arrow_cast::cast(&views, &DataType::BinaryView)?.as_binary_view().clone())
}

/// Returns the positions at which two arrays of one type and length differ.
pub(crate) fn differences<'a>(first: &'a ArrayRef, second: &'a ArrayRef) -> impl Iterator<Item = usize> + 'a {
    let len = if first == second { 0 } else { first.len() };
    (0..len).filter(|&index| *first.slice(index, 1) != *second.slice(index, 1))
}
