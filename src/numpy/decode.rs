//! Decodes buffers of NumPy items as Arrow arrays.

use std::sync::Arc;

use arrow_array::builder::{BinaryViewBuilder, StringViewBuilder};
use arrow_array::{ArrayRef, BooleanArray, FixedSizeListArray, Float32Array, LargeListArray, StructArray, make_array};
use arrow_buffer::{ArrowNativeType, BooleanBuffer, Buffer, OffsetBuffer, ScalarBuffer};
use arrow_schema::{ArrowError, DataType, Field};

use super::dtype::{Class, Dtype, Form, Member};
use super::rearrange::{gather, swap_bytes};
use crate::columns::bad_value::BadValue;
use crate::columns::dtype::item;

#[derive(Clone, Copy, Default)]
pub(crate) struct Decoder {
    /// Reads `V2` as bfloat16.
    pub bfloat16: bool,
}

impl Decoder {
    /// Decodes `count` items from `bytes`. Numbers in the machine's byte order are not copied.
    pub fn items(self, dtype: &Dtype, mut bytes: Buffer, count: usize) -> Result<ArrayRef, BadValue> {
        let class = match &dtype.form {
            Form::Scalar { class, .. } => *class,
            Form::SubArray(base, shape) => return self.arrays(base, shape, bytes, count),
            Form::Record(members) => {
                let buffers = split_records(members, dtype.item_size(), bytes);
                let arrays =
                    members.iter().zip(buffers).map(|(member, buffer)| self.items(&member.dtype, buffer, count));
                return structure(
                    members.iter().map(|member| member.name.as_str()),
                    arrays.collect::<Result<_, _>>()?,
                    count,
                );
            }
        };
        let size = dtype.item_size();
        if dtype.is_swapped() && !dtype.is_opaque() {
            bytes = swap_bytes(&bytes, dtype.word_size()).into();
        }
        Ok(match class {
            Class::Void if self.bfloat16 && size == 2 => {
                let widen = |&bits: &[u8; 2]| f32::from_bits(u32::from(u16::from_le_bytes(bits)) << 16);
                Arc::new(Float32Array::from_iter_values(bytes.as_chunks().0.iter().map(widen)))
            }
            _ if dtype.is_opaque() => binary(&bytes, size, count, |item| item),
            Class::Bool => {
                Arc::new(BooleanArray::new(BooleanBuffer::collect_bool(count, |index| bytes[index] != 0), None))
            }
            Class::Int | Class::UInt | Class::Float => {
                let data_type = number_type(class, size);
                let empty = arrow_array::new_empty_array(&data_type).to_data();
                make_array(empty.into_builder().len(count).buffers(vec![bytes]).align_buffers(true).build()?)
            }
            Class::Complex => {
                let part = |name: &str| (name.to_owned(), Dtype::scalar(Class::Float, size / 2));
                let parts = Dtype::packed([part("real"), part("imag")]).map_err(ArrowError::from)?;
                self.items(&parts, bytes, count)?
            }
            Class::Bytes => binary(&bytes, size, count, without_trailing_zeros),
            Class::Unicode => text(&aligned(bytes), size / 4, count)?,
            Class::Datetime(step) => step.decode(aligned(bytes), true)?,
            Class::Timedelta(step) => step.decode(aligned(bytes), false)?,
            Class::Void | Class::Object => return Err(BadValue::new(0, "objects cannot be stored as raw bytes")),
        })
    }

    /// Decodes `count` arrays of `shape` from `bytes`, which is in C order.
    pub fn arrays(self, dtype: &Dtype, shape: &[usize], bytes: Buffer, count: usize) -> Result<ArrayRef, BadValue> {
        let each: usize = shape.iter().product();
        nest(self.items(dtype, bytes, count * each).map_err(|bad| bad.per(each))?, shape, count)
    }
}

/// Splits records into one buffer for each member.
pub(crate) fn split_records(members: &[Member], record_size: usize, records: Buffer) -> Vec<Buffer> {
    let ranges: Vec<_> = members.iter().map(|member| member.offset..member.offset + member.dtype.item_size()).collect();
    match ranges.as_slice() {
        [whole] if whole.len() == record_size => vec![records],
        _ => gather(&records, record_size, &ranges).into_iter().map(Buffer::from_vec).collect(),
    }
}

/// Groups items as `count` arrays of `shape`. An empty axis becomes a list, because Polars and Parquet have no Array of
/// width zero.
pub(crate) fn nest(items: ArrayRef, shape: &[usize], count: usize) -> Result<ArrayRef, BadValue> {
    let Some((&len, inner)) = shape.split_first() else { return Ok(items) };
    let items = nest(items, inner, count * len)?;
    let field = item(items.data_type().clone());
    Ok(match i32::try_from(len) {
        Ok(0) => Arc::new(LargeListArray::try_new(field, OffsetBuffer::new_zeroed(count), items, None)?),
        Ok(len) => Arc::new(FixedSizeListArray::try_new(field, len, items, None)?),
        Err(_) => return Err(BadValue::new(0, format!("an axis of {len} items is too long for an Array"))),
    })
}

pub(crate) fn structure<'a>(
    names: impl Iterator<Item = &'a str>,
    arrays: Vec<ArrayRef>,
    count: usize,
) -> Result<ArrayRef, BadValue> {
    let fields = names.zip(&arrays).map(|(name, array)| Field::new(name, array.data_type().clone(), true)).collect();
    Ok(Arc::new(StructArray::try_new_with_length(fields, arrays, None, count)?))
}

pub(crate) fn number_type(class: Class, size: usize) -> DataType {
    use DataType::*;
    let by_size = match class {
        Class::Int => [Int8, Int16, Int32, Int64],
        Class::UInt => [UInt8, UInt16, UInt32, UInt64],
        _ => [Null, Float16, Float32, Float64],
    };
    by_size.into_iter().nth(size.trailing_zeros() as usize).unwrap_or(Null)
}

fn aligned<T: ArrowNativeType>(bytes: Buffer) -> ScalarBuffer<T> {
    if bytes.as_ptr().cast::<T>().is_aligned() { bytes.into() } else { Buffer::from_slice_ref(bytes.as_slice()).into() }
}

fn without_trailing_zeros<T: Default + PartialEq>(item: &[T]) -> &[T] {
    &item[..item.iter().rposition(|unit| *unit != T::default()).map_or(0, |last| last + 1)]
}

fn binary(bytes: &[u8], size: usize, count: usize, trim: impl Fn(&[u8]) -> &[u8]) -> ArrayRef {
    let mut values = BinaryViewBuilder::with_capacity(count);
    (0..count).for_each(|index| values.append_value(trim(&bytes[index * size..][..size])));
    Arc::new(values.finish())
}

fn text(points: &[u32], width: usize, count: usize) -> Result<ArrayRef, BadValue> {
    let (mut values, mut value) = (StringViewBuilder::with_capacity(count), String::new());
    for index in 0..count {
        value.clear();
        for &point in without_trailing_zeros(&points[index * width..][..width]) {
            let invalid =
                || BadValue::new(index, format!("the text is not valid Unicode: it has the code point U+{point:04X}"));
            value.push(char::from_u32(point).ok_or_else(invalid)?);
        }
        values.append_value(&value);
    }
    Ok(Arc::new(values.finish()))
}
