//! Turns a column into the flat features in which TFDS stores it.

use std::io::Write;
use std::sync::Arc;

use arrow_array::builder::BinaryViewBuilder;
use arrow_array::cast::AsArray;
use arrow_array::types::{Float32Type, Float64Type, Int64Type, UInt16Type, UInt64Type};
use arrow_array::{Array, ArrayRef, BooleanArray, FixedSizeListArray, Int64Array, LargeListArray, new_null_array};
use arrow_buffer::{Buffer, OffsetBuffer};
use arrow_cast::{CastOptions, cast, cast_with_options};
use arrow_schema::DataType;
use arrow_select::filter::filter;

use super::leaf::{Encoding, Leaf};
use crate::columns::arrays::{as_bytes, differences, list_parts, with_nulls_between};
use crate::columns::bad_value::BadValue;
use crate::columns::dtype::{self, axes};
use crate::columns::labels::positions;
use crate::columns::show::show_cell;

/// TFDS stores this for an example without a label.
const NO_LABEL: i64 = -1;

/// The bounds of the lists at each level of a column, from the outside in.
struct Levels {
    bounds: Vec<Vec<usize>>,
    values: usize,
}

impl Levels {
    /// Returns the bounds of the entries of one level, counted in the entries of a deeper one. The values are the last.
    fn between(&self, outer: usize, inner: usize) -> Vec<usize> {
        let entries = self.bounds.get(outer).map_or(self.values, |bounds| bounds.len() - 1);
        (0..=entries).map(|entry| self.bounds[outer..inner].iter().fold(entry, |at, bounds| bounds[at])).collect()
    }

    /// Turns the index of an entry of a level into that of its row.
    fn in_rows(&self, level: usize, bad: BadValue) -> BadValue {
        self.bounds[..level].iter().rev().fold(bad, |bad, bounds| bad.in_groups(bounds))
    }
}

fn lengths(bounds: &[usize]) -> impl Iterator<Item = usize> {
    bounds.windows(2).map(|pair| pair[1] - pair[0])
}

fn lists(items: ArrayRef, bounds: &[usize]) -> Result<ArrayRef, BadValue> {
    let field = dtype::item(items.data_type().clone());
    Ok(Arc::new(LargeListArray::try_new(field, OffsetBuffer::from_lengths(lengths(bounds)), items, None)?))
}

fn refuse_nulls(array: &ArrayRef) -> Result<(), BadValue> {
    let nulls = array.logical_nulls().filter(|nulls| nulls.null_count() > 0);
    match nulls.and_then(|nulls| nulls.iter().position(|is_valid| !is_valid)) {
        Some(index) => Err(BadValue::new(index, "a list has a null in it, which TFDS cannot store")),
        None => Ok(()),
    }
}

impl Leaf {
    /// Returns the features of [`stored`](Self::stored). A null row is null in each.
    pub(super) fn encode(&self, column: &ArrayRef) -> Result<Vec<(String, ArrayRef)>, BadValue> {
        let mut column = column.clone();
        if column.data_type().is_null() && self.depth < 64 {
            column = new_null_array(&(0..self.rank()).fold(DataType::Null, |it, _| dtype::list_of(it)), column.len());
        }
        if axes(column.data_type()).0.len() != self.depth.saturating_add(self.shape.len()) {
            return Err(self.mismatch(column.data_type()));
        }
        let is_label = self.rank() == 0 && dtype::enum_labels(&self.value).is_some();
        let features = match column.logical_nulls().filter(|nulls| nulls.null_count() > 0 && !is_label) {
            None => self.features(column)?,
            Some(present) => {
                let row_of = |index| present.valid_indices().nth(index).unwrap_or(index);
                let dense = self.features(filter(&column, &BooleanArray::new(present.inner().clone(), None))?);
                let dense = dense.map_err(|bad| BadValue { index: row_of(bad.index), ..bad })?;
                dense.iter().map(|feature| with_nulls_between(feature, present.clone())).collect::<Result<_, _>>()?
            }
        };
        Ok(self.stored().into_iter().map(|(key, _)| key).zip(features).collect())
    }

    fn mismatch(&self, own: &DataType) -> BadValue {
        let (own, element) = (dtype::name(own), dtype::name_of(&self.element_field()));
        let lists = "lists of ".repeat(self.depth.min(8));
        let hint = Some("cast it, or give it a new name".into());
        BadValue { hint, ..BadValue::new(0, format!("it has {own}, but the dataset stores {lists}{element}")) }
    }

    fn features(&self, mut values: ArrayRef) -> Result<Vec<ArrayRef>, BadValue> {
        let (mut levels, depth, rank) = (Levels { bounds: Vec::new(), values: 0 }, self.depth, self.rank());
        let sequences = (0..depth).map(|level| self.length.filter(|_| level == 0));
        for (level, axis) in sequences.chain(self.shape.iter().copied()).enumerate() {
            refuse_nulls(&values).map_err(|bad| levels.in_rows(level, bad))?;
            let (items, bounds) = list_parts(&values).ok_or_else(|| self.mismatch(values.data_type()))?;
            if let Some(axis) = axis
                && let Some((index, len)) = lengths(&bounds).enumerate().find(|(_, len)| *len != axis)
            {
                let reason = format!("a list has {len} items, but the dataset stores {axis}");
                return Err(levels.in_rows(level, BadValue::new(index, reason)));
            }
            levels.bounds.push(bounds);
            values = items;
        }
        levels.values = values.len();
        let values = self.declared(&values).map_err(|bad| levels.in_rows(rank, bad))?;
        let shapes = self.shapes(&levels).map_err(|bad| levels.in_rows(depth, bad))?;

        let (mut stored, mut level) = (values, rank);
        if self.encoding == Encoding::None {
            stored = signed(&stored);
            // The fixed axes stay, so that a parse spec knows them.
            for len in self.shape.iter().rev().map_while(|axis| *axis) {
                let field = dtype::item(stored.data_type().clone());
                (stored, level) = (Arc::new(FixedSizeListArray::try_new(field, len as i32, stored, None)?), level - 1);
            }
        } else {
            (stored, level) = (self.pack(&stored, &levels.between(depth, rank))?, depth);
        }
        let mut features = vec![if level == 0 { stored } else { lists(stored, &levels.between(0, level))? }];
        if self.unknown_axes() > 1 {
            let bounds = Vec::from_iter(levels.between(0, depth).iter().map(|bound| bound * self.shape.len()));
            features.push(lists(Arc::new(Int64Array::from(shapes)), &bounds)?);
        }
        for level in 1..depth {
            let row_lengths = Int64Array::from_iter_values(lengths(&levels.bounds[level]).map(|len| len as i64));
            features.push(lists(Arc::new(row_lengths), &levels.between(0, level))?);
        }
        Ok(features)
    }

    /// Returns the shape of each tensor in turn, unless all have one. It fails for lists that make no tensor.
    fn shapes(&self, levels: &Levels) -> Result<Vec<i64>, BadValue> {
        let (rank, mut shapes) = (self.shape.len(), Vec::new());
        for (axis, declared) in self.shape.iter().enumerate().filter(|_| self.unknown_axes() > 0) {
            let (level, tensors) = (self.depth + axis, levels.between(self.depth, self.depth + axis));
            shapes.resize((tensors.len() - 1) * rank, 0);
            for (tensor, lists) in tensors.windows(2).enumerate() {
                let mut each = lengths(&levels.bounds[level][lists[0]..=lists[1]]);
                let len = each.next().or(*declared).unwrap_or(0);
                if each.any(|other| other != len) {
                    return Err(BadValue::new(tensor, "its lists differ in length, so they make no tensor"));
                }
                shapes[tensor * rank + axis] = len as i64;
            }
        }
        Ok(shapes)
    }

    /// Gives the values their declared type, and labels their numbers. No value may change.
    fn declared(&self, values: &ArrayRef) -> Result<ArrayRef, BadValue> {
        let (own, target) = (dtype::without_dictionary(values.data_type()), self.value.data_type());
        let is_bytes = |data_type: &DataType| data_type.is_string() || data_type.is_binary();
        if let Some(labels) = dtype::enum_labels(&self.value) {
            let numbers = match own {
                _ if is_bytes(own) => positions(values, &labels)?,
                _ if own.is_integer() || own.is_null() => cast(values, &DataType::Int64)?.as_primitive().clone(),
                _ => return Err(self.mismatch(own)),
            };
            let numbers = Int64Array::from_iter_values(numbers.iter().map(|number| number.unwrap_or(NO_LABEL)));
            return match numbers.values().iter().position(|it| !(NO_LABEL..labels.len() as i64).contains(it)) {
                Some(index) => Err(BadValue::new(index, format!("there is no class {}", numbers.value(index)))),
                None => Ok(Arc::new(numbers)),
            };
        }
        refuse_nulls(values)?;
        let is_whole = |it: &DataType| it.is_integer() || it.is_temporal() || *it == DataType::Boolean;
        let plain = match own {
            DataType::Null => {
                return Ok(new_null_array(if is_bytes(target) { &DataType::BinaryView } else { target }, 0));
            }
            _ if is_bytes(target) && own.is_decimal() => {
                return Ok(Arc::new(as_bytes(&cast(values, &DataType::Utf8)?)?));
            }
            _ if is_bytes(target) && is_bytes(own) => return Ok(Arc::new(as_bytes(values)?)),
            DataType::Date32 | DataType::Time32(_) if is_whole(target) => cast(values, &DataType::Int32)?,
            _ if own.is_temporal() && is_whole(target) => cast(values, &DataType::Int64)?,
            _ if (is_whole(own) && is_whole(target)) || (own.is_floating() && target.is_floating()) => {
                cast(values, own)?
            }
            _ => return Err(self.mismatch(own)),
        };
        // The option `float64` decides on doubles that go into a float feature.
        let is_float_feature = self.encoding == Encoding::None && *target != DataType::Float16;
        if plain.data_type() == target || (target.is_floating() && is_float_feature) {
            return Ok(plain);
        }
        let converted = cast_with_options(&plain, target, &CastOptions::default())?;
        let back = cast(&converted, plain.data_type())?;
        let is_nan = |index| back.as_primitive_opt::<Float64Type>().is_some_and(|back| back.value(index).is_nan());
        match differences(&back, &plain).find(|&index| !is_nan(index)) {
            Some(index) => Err(BadValue::new(
                index,
                format!("{} is not exact as {}", show_cell(&plain, index), dtype::name(target)),
            )),
            None => Ok(converted),
        }
    }

    /// Makes one value of bytes of each tensor, whose values have these bounds.
    fn pack(&self, values: &ArrayRef, bounds: &[usize]) -> Result<ArrayRef, BadValue> {
        let values = match values.data_type() {
            DataType::Boolean => cast(values, &DataType::UInt8)?,
            DataType::Float32 if self.is_bfloat16 => {
                let floats = values.as_primitive::<Float32Type>();
                if let Some(index) = floats.values().iter().position(|float| float.to_bits() as u16 != 0) {
                    return Err(BadValue::new(0, format!("{} is not exact as bfloat16", floats.value(index))));
                }
                Arc::new(floats.unary::<_, UInt16Type>(|float| (float.to_bits() >> 16) as u16))
            }
            _ => values.clone(),
        };
        let width = values.data_type().primitive_width().ok_or_else(|| self.mismatch(values.data_type()))?;
        let data = values.to_data();
        let bytes: Buffer = data.buffers()[0].slice(data.offset() * width);
        let mut packed = BinaryViewBuilder::with_capacity(bounds.len());
        for tensor in bounds.windows(2).map(|tensor| &bytes[tensor[0] * width..tensor[1] * width]) {
            if self.encoding == Encoding::Zlib {
                let mut zlib = flate2::write::ZlibEncoder::new(Vec::new(), flate2::Compression::default());
                let compressed = zlib.write_all(tensor).and_then(|()| zlib.finish());
                packed.try_append_value(compressed.map_err(|error| BadValue::new(0, error.to_string()))?)?;
            } else {
                packed.try_append_value(tensor)?;
            }
        }
        Ok(Arc::new(packed.finish()))
    }
}

/// TFDS stores the bits of a UInt64 in an Int64. The encoder of Examples takes any other type as it is.
fn signed(values: &ArrayRef) -> ArrayRef {
    match values.as_primitive_opt::<UInt64Type>() {
        Some(unsigned) => Arc::new(unsigned.unary::<_, Int64Type>(u64::cast_signed)),
        None => values.clone(),
    }
}
