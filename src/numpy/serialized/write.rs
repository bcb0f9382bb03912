//! Serializes each row of a column as one array.

use std::ops::Range;
use std::sync::Arc;

use arrow_array::builder::BinaryViewBuilder;
use arrow_array::{Array, ArrayRef, BinaryViewArray, BooleanArray};
use arrow_buffer::Buffer;
use arrow_schema::{DataType, Field};
use arrow_select::filter::filter;

use super::{Encoding, tensor};
use crate::base::context::Context;
use crate::base::error::{Error, Result};
use crate::columns::arrays::{as_bytes, list_parts};
use crate::columns::bad_value::BadValue;
use crate::columns::dtype::{self, list_item};
use crate::numpy::encode::{encode, plain};
use crate::numpy::measure::Measure;
use crate::numpy::{Dtype, Header, Order};

const HAS_NULL: &str = "a list has a null in it, which no array can hold";

/// Serializes the rows of a column that has a List or an Array for each axis.
pub(crate) struct Serializer {
    encoding: Encoding,
    /// Each axis has its length here, unless it is a List.
    axes: Vec<Option<usize>>,
    /// An `arrow.fixed_shape_tensor` has this shape in its one axis.
    tensor_shape: Option<Vec<usize>>,
    items: Measure,
}

/// The items of all rows, ready to be cut up.
enum Items {
    Fixed(Dtype, Buffer),
    Strings(BinaryViewArray),
    /// NumPy pads text to one width, which is measured for each row.
    Unmeasured(ArrayRef),
}

impl Serializer {
    /// Refuses a type that the encoding cannot hold.
    pub fn new(field: &Field, encoding: Encoding, context: &Context) -> Result<Self> {
        let (mut axes, mut item) = (Vec::new(), field);
        while let Some(inner) = list_item(item.data_type()) {
            axes.push(if let DataType::FixedSizeList(_, len) = item.data_type() { Some(*len as usize) } else { None });
            item = inner;
        }
        let refuse = || Error::schema(format!("{} cannot be written as {encoding}", dtype::name(field.data_type())));
        let items = Measure::new(&item.clone().with_name(field.name()), context).map_err(|_| refuse())?;
        let is_held = match (encoding, &items) {
            (Encoding::Npy, _) | (Encoding::Tensor, Measure::Text(..)) => true,
            (_, Measure::Fixed(dtype)) => tensor::type_number(dtype).is_some(),
            _ => false,
        };
        let tensor_shape = dtype::tensor_shape(field)?.filter(|_| axes.len() == 1);
        if is_held { Ok(Self { encoding, axes, tensor_shape, items }) } else { Err(refuse()) }
    }

    /// Returns a `BinaryView` with the nulls of `column`.
    pub fn serialize(&self, column: &ArrayRef) -> Result<ArrayRef, BadValue> {
        let nulls = column.logical_nulls().filter(|nulls| nulls.null_count() > 0);
        // Whatever lies under a null goes too, so any null that is left is one inside an array.
        let mut values = match &nulls {
            Some(nulls) => filter(column, &BooleanArray::new(nulls.inner().clone(), None))?,
            None => column.clone(),
        };
        let mut levels = Vec::new();
        while let Some((items, bounds)) = list_parts(&values) {
            levels.push((bounds, items.logical_nulls()));
            values = items;
        }
        let row_of = |item: usize| {
            let above = |item: usize, (bounds, _): &(Vec<usize>, _)| {
                bounds.partition_point(|&bound| bound <= item).saturating_sub(1)
            };
            let dense = levels.iter().rev().fold(item, above);
            nulls.as_ref().and_then(|nulls| nulls.valid_indices().nth(dense)).unwrap_or(dense)
        };
        if let Some(null) = values.logical_nulls().and_then(|nulls| nulls.iter().position(|is_valid| !is_valid)) {
            return Err(BadValue::new(row_of(null), HAS_NULL));
        }
        let items = self.prepare(&values).map_err(|bad| BadValue { index: row_of(bad.index), ..bad })?;

        let (mut serialized, mut out, mut dense) = (BinaryViewBuilder::with_capacity(column.len()), Vec::new(), 0);
        for row in 0..column.len() {
            if nulls.as_ref().is_some_and(|nulls| nulls.is_null(row)) {
                serialized.append_null();
                continue;
            }
            let (mut range, mut shape) = (dense..dense + 1, Vec::new());
            for ((bounds, inner_nulls), axis) in levels.iter().zip(&self.axes) {
                let mut lengths = bounds[range.start..=range.end].windows(2).map(|pair| pair[1] - pair[0]);
                let len = lengths.next().or(*axis).unwrap_or(0);
                if lengths.any(|other| other != len) {
                    return Err(BadValue::new(row, "its lists differ in length, so they make no array"));
                }
                shape.push(len);
                range = bounds[range.start]..bounds[range.end];
                if inner_nulls.as_ref().is_some_and(|nulls| nulls.slice(range.start, range.len()).null_count() > 0) {
                    return Err(BadValue::new(row, HAS_NULL));
                }
            }
            out.clear();
            let shape = self.tensor_shape.as_ref().unwrap_or(&shape);
            self.put(&mut out, &items, range, shape).map_err(|bad| BadValue { index: row, ..bad })?;
            serialized.try_append_value(&out).map_err(|error| BadValue::new(row, error.to_string()))?;
            dense += 1;
        }
        Ok(Arc::new(serialized.finish()))
    }

    fn prepare(&self, values: &ArrayRef) -> Result<Items, BadValue> {
        Ok(match (&self.items, self.encoding) {
            (Measure::Text(..), Encoding::Tensor) => Items::Strings(as_bytes(values)?),
            (settled, _) if settled.is_settled() => {
                let dtype = settled.dtype()?.with_big_endian(false);
                let bytes = encode(&plain(values)?, &dtype, None)?;
                Items::Fixed(dtype, bytes)
            }
            _ => Items::Unmeasured(plain(values)?),
        })
    }

    fn put(&self, out: &mut Vec<u8>, items: &Items, range: Range<usize>, shape: &[usize]) -> Result<(), BadValue> {
        match items {
            Items::Fixed(dtype, bytes) => {
                let content = &bytes[range.start * dtype.item_size()..range.end * dtype.item_size()];
                match (self.encoding, tensor::type_number(dtype)) {
                    (Encoding::Npy, _) => put_npy(out, dtype.clone(), shape, content)?,
                    (Encoding::Tensor, Some(number)) => {
                        tensor::put_start(out, number, shape);
                        tensor::put_content(out, content);
                    }
                    _ => out.extend_from_slice(content),
                }
            }
            Items::Strings(values) => {
                tensor::put_start(out, tensor::STRING, shape);
                range.for_each(|index| tensor::put_string(out, values.value(index)));
            }
            Items::Unmeasured(values) => {
                let (own, mut measure) = (values.slice(range.start, range.len()), self.items.clone());
                measure.add(&own, "");
                let dtype = measure.dtype()?;
                let content = encode(&own, &dtype, None)?;
                put_npy(out, dtype, shape, &content)?;
            }
        }
        Ok(())
    }
}

fn put_npy(out: &mut Vec<u8>, dtype: Dtype, shape: &[usize], content: &[u8]) -> Result<()> {
    out.extend(Header::new(dtype, shape, Order::C)?.to_bytes());
    out.extend_from_slice(content);
    Ok(())
}
