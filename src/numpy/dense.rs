//! Turns the columns of a batch into rectangular arrays with no nulls, as training loops take them.
//!
//! A column is walked from the outside in. At each level, [`Run`]s say what fills the cells of the axes so far.

use std::collections::{HashMap, HashSet};
use std::ops::Range;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, Int64Array, RecordBatch, new_empty_array, new_null_array};
use arrow_cast::cast;
use arrow_schema::{DataType, Field, Schema};

use super::padding::{Filler, Padding};
use super::runs::{Run, Runs};
use crate::base::error::{Error, Result};
use crate::base::hint::option;
use crate::base::limits::Limits;
use crate::base::parallel::MemorySize;
use crate::columns::arrays::{array_bytes, list_parts};
use crate::columns::dtype;

pub(crate) struct DenseArray {
    pub name: String,
    pub shape: Vec<usize>,
    /// The values are in C order, and only times may be null. A single row that is null has none.
    pub values: Option<ArrayRef>,
}

impl MemorySize for Vec<DenseArray> {
    fn memory_size(&self) -> usize {
        self.iter().filter_map(|array| array.values.as_ref()).map(array_bytes).sum()
    }
}

impl Padding {
    /// Checks that the options name columns, and that every column has a form in NumPy. Returns an empty batch.
    pub fn check(&self, schema: &Schema) -> Result<Vec<DenseArray>> {
        let arrays = self.batch(&RecordBatch::new_empty(Arc::new(schema.clone())), &Limits::default())?;
        self.check_names(schema, &Vec::from_iter(arrays.iter().map(|array| array.name.as_str())))?;
        self.check_lengths(&Vec::from_iter(arrays.iter().map(|array| (array.name.as_str(), &array.shape[..]))))?;
        Ok(arrays)
    }

    /// Returns the value that pads the array `name`, unless it holds lengths or there is none.
    pub fn pad_value_of(&self, schema: &Schema, name: &str) -> Result<Option<ArrayRef>> {
        let (mut arrays, limits) = (Vec::new(), &Limits::default());
        for field in schema.fields().iter().filter(|field| name.starts_with(field.name())) {
            let column = &new_empty_array(field.data_type());
            let mut walk =
                Walk { padding: self, limits, name: field.name(), column, arrays: &mut arrays, probed: Some(name) };
            walk.any(Cells { name: field.name(), shape: &[0], lists: 0 }, field, column, Runs::default())?;
        }
        Ok(arrays
            .into_iter()
            .find(|array| array.name == name)
            .and_then(|array| array.values)
            .filter(|it| it.len() == 1))
    }

    /// Makes arrays whose first axis is the rows.
    pub fn batch(&self, batch: &RecordBatch, limits: &Limits) -> Result<Vec<DenseArray>> {
        self.arrays(batch, 0..batch.num_rows(), &[batch.num_rows()], limits)
    }

    /// Makes the arrays of one row, with no axis for it. Only padded lists need lengths then, and it may have nulls.
    pub fn row(&self, batch: &RecordBatch, row: usize, limits: &Limits) -> Result<Vec<DenseArray>> {
        self.arrays(batch, row..row + 1, &[], limits)
    }

    fn arrays(
        &self,
        batch: &RecordBatch,
        rows: Range<usize>,
        shape: &[usize],
        limits: &Limits,
    ) -> Result<Vec<DenseArray>> {
        let mut arrays = Vec::with_capacity(batch.num_columns());
        for (field, column) in batch.schema_ref().fields().iter().zip(batch.columns()) {
            let column = if rows.len() == column.len() { column.clone() } else { column.slice(rows.start, rows.len()) };
            let mut walk =
                Walk { padding: self, limits, name: field.name(), column: &column, arrays: &mut arrays, probed: None };
            let cells = Cells { name: field.name(), shape, lists: 0 };
            let walked = walk.any(cells, field, &column, Runs::of(Run::Values(0..rows.len())));
            walked.map_err(|error| error.about(format!("column {:?}", field.name())))?;
        }
        Ok(arrays)
    }
}

/// Fails if two arrays have one name, as when a stored column is named as the lengths of a list are.
pub(crate) fn check_distinct(arrays: &[DenseArray]) -> Result<()> {
    let mut names = HashSet::with_capacity(arrays.len());
    match arrays.iter().find(|array| !names.insert(array.name.as_str())) {
        Some(twice) => Err(Error::schema(format!("there would be two arrays named {:?}", twice.name))
            .with_hint(format!("leave the column of that name out of {}", option("columns")))),
        None => Ok(()),
    }
}

/// The array that a level of a column would be.
#[derive(Clone, Copy)]
struct Cells<'a> {
    name: &'a str,
    shape: &'a [usize],
    /// This many lists of varying length lie around it under this name.
    lists: usize,
}

struct Walk<'a> {
    padding: &'a Padding,
    limits: &'a Limits,
    name: &'a str,
    column: &'a ArrayRef,
    arrays: &'a mut Vec<DenseArray>,
    /// The array of this name gets one cell of padding, in place of its values.
    probed: Option<&'a str>,
}

impl Walk<'_> {
    fn add(&mut self, cells: Cells, values: Option<ArrayRef>) {
        self.arrays.push(DenseArray { name: cells.name.into(), shape: cells.shape.into(), values });
    }

    fn any(&mut self, cells: Cells, field: &Field, array: &ArrayRef, runs: Runs) -> Result<()> {
        let runs = runs.with_nulls(array.logical_nulls().as_ref());
        if let Some(records) = array.as_struct_opt() {
            return records.fields().iter().zip(records.columns()).try_for_each(|(field, child)| {
                let name = format!("{}.{}", cells.name, field.name());
                self.any(Cells { name: &name, lists: 0, ..cells }, field, child, runs.clone())
            });
        }
        if runs.has_nulls() && self.padding.fill_null.of(cells.name, self.name).is_none() {
            if cells.shape.is_empty() {
                self.add(cells, None);
                return Ok(());
            }
            if !array.data_type().is_temporal() {
                return Err(no_null(cells));
            }
        }
        match array.data_type() {
            DataType::FixedSizeList(item, len) => {
                let axes = dtype::tensor_shape(field)?.unwrap_or_else(|| vec![*len as usize]);
                let (shape, items) = (self.extended(cells, &axes)?, array.as_fixed_size_list().values());
                self.any(Cells { shape: &shape, ..cells }, item, items, runs.times(*len as usize))
            }
            DataType::List(item) | DataType::LargeList(item) => self.list(cells, item, array, runs),
            DataType::Map(entry, _) => self.list(cells, entry, &cast_map(array, entry), runs),
            DataType::Dictionary(_, values) => self.leaf(cells, &codes_or_labels(field, array, values)?, runs),
            _ => self.leaf(cells, array, runs),
        }
    }

    /// Adds axes to a shape. One long list makes all others as long, so the size is checked first.
    fn extended(&self, cells: Cells, axes: &[usize]) -> Result<Vec<usize>> {
        let shape = [cells.shape, axes].concat();
        let bytes = shape.iter().fold(size_of::<i64>(), |bytes, &axis| bytes.saturating_mul(axis));
        if bytes > self.limits.allowed_expansion(0) {
            self.limits.check_expansion(bytes, array_bytes(self.column), "padding")?;
        }
        Ok(shape)
    }

    fn list(&mut self, cells: Cells, item: &Field, lists: &ArrayRef, runs: Runs) -> Result<()> {
        let Some((items, offsets)) = list_parts(lists) else { return Err(no_dtype(lists.data_type())) };
        let mut lengths = runs.lengths(&offsets);
        let mut longest = lengths.iter().max().map_or(0, |&len| len as usize);
        let fixed = self.padding.pad_to.of(cells.name, self.name).and_then(|(lengths, _)| lengths.get(cells.lists));
        if let Some(&fixed) = fixed {
            if longest > fixed && !self.padding.truncate {
                return Err(Error::schema(format!("a list has {longest} values, but {} is {fixed}", option("pad_to")))
                    .with_hint(format!("give a larger one, or {}", option("truncate").flag(true))));
            }
            lengths.iter_mut().for_each(|len| *len = (*len as usize).min(fixed) as i64);
            longest = fixed;
        }
        let shape = self.extended(cells, &[longest])?;
        let inner = Cells { shape: &shape, lists: cells.lists + 1, ..cells };
        self.any(inner, item, &items, runs.items(&offsets, longest))?;
        if !cells.shape.is_empty() || fixed.is_some() {
            let level = if cells.lists == 0 { String::new() } else { format!("_{}", cells.lists + 1) };
            let name = format!("{}_length{level}", cells.name);
            self.add(Cells { name: &name, ..cells }, Some(Arc::new(Int64Array::from(lengths))));
        }
        Ok(())
    }

    fn leaf(&mut self, cells: Cells, array: &ArrayRef, runs: Runs) -> Result<()> {
        use DataType::*;
        let array = match array.data_type() {
            Utf8 | LargeUtf8 => &cast(array, &Utf8View)?,
            Binary | LargeBinary => &cast(array, &BinaryView)?,
            FixedSizeBinary(_) => &cast(&cast(array, &LargeBinary)?, &BinaryView)?,
            // A column that has had no value has no type either.
            Null => &new_null_array(&Float32, array.len()),
            Utf8View | BinaryView | Boolean | Date32 | Date64 | Timestamp(..) | Duration(_) => array,
            other if other.is_integer() || other.is_floating() => array,
            other => return Err(no_dtype(other)),
        };
        let data_type = array.data_type();
        let (name, padding) = (cells.name, self.padding);
        let given = || padding.pad_value.of(name, self.name).unwrap_or((&Filler::Zero, false));
        let value = |(filler, is_named): (&Filler, bool), option| filler.as_value(data_type, is_named, option);
        let pad = || {
            value(given(), "pad_value")?.map_or_else(|| value((&Filler::Zero, false), "pad_value"), |pad| Ok(Some(pad)))
        };
        if self.probed == Some(name) {
            let pad = pad()?;
            self.add(cells, pad);
            return Ok(());
        }
        let pad = if runs.has_padding() { pad()? } else { None };
        let fill = match padding.fill_null.of(name, self.name) {
            _ if !runs.has_nulls() => None,
            Some(filler) => value(filler, "fill_null")?,
            // Only a time gets this far with no filler.
            None => value((&Filler::Zero, false), "fill_null")?,
        };
        match fill {
            None if runs.has_nulls() && cells.shape.is_empty() => self.add(cells, None),
            None if runs.has_nulls() => {
                let hint = format!("give {} as a number, or as a dict with a value for {name:?}", option("fill_null"));
                let message = format!("it has a null, and the value for all columns is no {}", dtype::name(data_type));
                return Err(Error::schema(message).with_hint(hint));
            }
            fill => self.add(cells, Some(runs.lay_out(array, pad.as_ref(), fill.as_ref())?)),
        }
        Ok(())
    }
}

fn no_null(cells: Cells) -> Error {
    let hint = format!("{} gives a value in its place, as in {{{:?}: ...}}", option("fill_null"), cells.name);
    Error::schema("it has a null, and NumPy has none").with_hint(hint)
}

fn no_dtype(data_type: &DataType) -> Error {
    Error::schema(format!("NumPy has no dtype for {}", dtype::name(data_type)))
        .with_hint(format!("leave it out of {}", option("columns")))
}

fn cast_map(array: &ArrayRef, entry: &arrow_schema::FieldRef) -> ArrayRef {
    let map = array.as_map();
    let entries = Arc::new(map.entries().clone());
    Arc::new(arrow_array::ListArray::new(entry.clone(), map.offsets().clone(), entries, map.nulls().cloned()))
}

/// Gives an Enum as the positions of its labels, which is what a class label is, and any other dictionary as its values.
fn codes_or_labels(field: &Field, array: &ArrayRef, values: &DataType) -> Result<ArrayRef> {
    let Some(labels) = dtype::enum_labels(field) else { return Ok(cast(array, values)?) };
    let (dictionary, codes) = (array.as_any_dictionary(), labels.into_iter().zip(0_i64..).collect::<HashMap<_, _>>());
    let own = cast(dictionary.values(), &DataType::Utf8View)?;
    let own = Int64Array::from_iter(own.as_string_view().iter().map(|label| codes.get(label?).copied()));
    let taken = arrow_select::take::take(&own, dictionary.keys(), None)?;
    if taken.null_count() > array.logical_null_count() {
        return Err(Error::schema("it has a value that is none of its Enum's labels"));
    }
    Ok(taken)
}
