//! Sizes and checks of Arrow arrays that arrow-rs lacks.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, FixedSizeListArray, GenericListArray, OffsetSizeTrait, RecordBatch, StructArray};
use arrow_buffer::OffsetBuffer;
use arrow_schema::{DataType, Schema};

use crate::error::{Error, Result};

/// The bytes that the rows of a batch take, however much more their buffers hold.
pub(crate) fn logical_bytes(batch: &RecordBatch) -> usize {
    batch.columns().iter().map(array_bytes).sum()
}

pub(crate) fn array_bytes(array: &ArrayRef) -> usize {
    let views = array.len() * size_of::<u128>();
    match array.data_type() {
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

fn used_values<O: OffsetSizeTrait>(lists: &GenericListArray<O>) -> ArrayRef {
    let (start, end) = (lists.offsets()[0].as_usize(), lists.offsets()[lists.len()].as_usize());
    lists.values().slice(start, end - start)
}

/// Cuts the values of sliced lists to those in use. A cast would work through them all.
pub(crate) fn compact(array: &ArrayRef) -> Result<ArrayRef> {
    fn list<O: OffsetSizeTrait>(lists: &GenericListArray<O>) -> Result<ArrayRef> {
        let (field, offsets, _, nulls) = lists.clone().into_parts();
        let offsets = if offsets[0].as_usize() == 0 { offsets } else { OffsetBuffer::from_lengths(offsets.lengths()) };
        Ok(Arc::new(GenericListArray::try_new(field, offsets, compact(&used_values(lists))?, nulls)?))
    }
    let nulls = array.nulls().cloned();
    Ok(match array.data_type() {
        DataType::List(_) => list(array.as_list::<i32>())?,
        DataType::LargeList(_) => list(array.as_list::<i64>())?,
        DataType::FixedSizeList(inner, len @ 1..) => Arc::new(FixedSizeListArray::try_new(
            inner.clone(),
            *len,
            compact(array.as_fixed_size_list().values())?,
            nulls,
        )?),
        DataType::Struct(fields) => {
            let columns = array.as_struct().columns().iter().map(compact).collect::<Result<_>>()?;
            Arc::new(StructArray::try_new_with_length(fields.clone(), columns, nulls, array.len())?)
        }
        _ => array.clone(),
    })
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
