//! Turns the columns of a batch into rectangular arrays with no nulls, as training loops take them.
//!
//! A column is walked from the outside in. At each level, [`Run`]s say what fills the cells of the axes so far.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::ops::Range;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, Int64Array, RecordBatch, new_null_array};
use arrow_cast::cast;
use arrow_schema::{DataType, Field, Schema};
use serde::{Deserialize, Serialize};

use super::encode::parse_value;
use super::runs::{Run, Runs};
use crate::base::error::{Error, Result, with_closest};
use crate::base::hint::{self, option};
use crate::base::limits::Limits;
use crate::base::parallel::MemorySize;
use crate::columns::arrays::{array_bytes, list_parts};
use crate::columns::dtype;

/// A value that a user gives for cells that have none.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Filler {
    /// A number or a bool is spelled as text, so that each column can read it as its own type.
    Number(String),
    Text(String),
}

/// Fillers by the names of columns or of arrays. The one for all others has no name.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
struct Fillers {
    all: Option<Filler>,
    named: BTreeMap<String, Filler>,
}

/// Pickled datasets store this, so its serde names must stay.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Padding {
    pad_value: Fillers,
    fill_null: Fillers,
}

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
    /// Checks that the fillers name columns, and that every column has a form in NumPy.
    pub fn check(&self, schema: &Schema) -> Result<()> {
        let arrays = self.batch(&RecordBatch::new_empty(Arc::new(schema.clone())), &Limits::default())?;
        let mut names = HashSet::new();
        if let Some(twice) = arrays.iter().find(|array| !names.insert(array.name.as_str())) {
            return Err(Error::schema(format!("there would be two arrays named {:?}", twice.name))
                .with_hint(format!("leave the column of that name out of {}", option("columns"))));
        }
        names.extend(schema.fields().iter().map(|field| field.name().as_str()));
        for (fillers, name) in [(&self.pad_value, "pad_value"), (&self.fill_null, "fill_null")] {
            if let Some(unknown) = fillers.named.keys().find(|key| !names.contains(key.as_str())) {
                let unknown = with_closest(unknown, names.iter().copied());
                return Err(Error::invalid(format!("there is no column {unknown}")).with_hint(hint::check(name)));
            }
        }
        Ok(())
    }

    /// Makes arrays whose first axis is the rows.
    pub fn batch(&self, batch: &RecordBatch, limits: &Limits) -> Result<Vec<DenseArray>> {
        self.arrays(batch, 0..batch.num_rows(), &[batch.num_rows()], limits)
    }

    /// Makes the arrays of one row, with no axis for it. Its lists need no lengths then, and it may have nulls.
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
            let mut walk = Walk { padding: self, limits, name: field.name(), column: &column, arrays: &mut arrays };
            let cells = Cells { name: field.name(), shape, lists: 0 };
            let walked = walk.any(cells, field, &column, Runs::of(Run::Values(0..rows.len())));
            walked.map_err(|error| error.about(format!("column {:?}", field.name())))?;
        }
        Ok(arrays)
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
}

impl Walk<'_> {
    fn add(&mut self, cells: Cells, values: Option<ArrayRef>) {
        self.arrays.push(DenseArray { name: cells.name.into(), shape: cells.shape.into(), values });
    }

    /// Returns the filler for an array, and says whether the user named the array or its column.
    fn filler<'f>(&self, fillers: &'f Fillers, cells: Cells) -> Option<(&'f Filler, bool)> {
        let named = fillers.named.get(cells.name).or_else(|| fillers.named.get(self.name));
        named.map(|filler| (filler, true)).or(fillers.all.as_ref().map(|filler| (filler, false)))
    }

    fn any(&mut self, cells: Cells, field: &Field, array: &ArrayRef, runs: Runs) -> Result<()> {
        let runs = runs.with_nulls(array.logical_nulls().as_ref());
        if let Some(records) = array.as_struct_opt() {
            return records.fields().iter().zip(records.columns()).try_for_each(|(field, child)| {
                let name = format!("{}.{}", cells.name, field.name());
                self.any(Cells { name: &name, lists: 0, ..cells }, field, child, runs.clone())
            });
        }
        if runs.has_nulls() && self.filler(&self.padding.fill_null, cells).is_none() {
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
        let lengths = runs.lengths(&offsets);
        let longest = lengths.iter().max().map_or(0, |&len| len as usize);
        let shape = self.extended(cells, &[longest])?;
        let inner = Cells { shape: &shape, lists: cells.lists + 1, ..cells };
        self.any(inner, item, &items, runs.items(&offsets, longest))?;
        if !cells.shape.is_empty() {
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
        let value = |fillers, name: &str| -> Result<Option<ArrayRef>> {
            let is_text = matches!(data_type, Utf8View | BinaryView);
            let text = match self.filler(fillers, cells) {
                Some((Filler::Text(text), _)) if is_text => text,
                Some((Filler::Number(text), _)) if !is_text && !data_type.is_temporal() => text,
                Some((Filler::Text(text) | Filler::Number(text), true)) => text,
                _ if data_type.is_temporal() => return Ok(Some(new_null_array(data_type, 1))),
                _ if name == "fill_null" => return Ok(None),
                _ if is_text => "",
                _ => "0",
            };
            let unfit =
                || Error::invalid(format!("{text:?} is no {}", dtype::name(data_type))).with_hint(hint::check(name));
            parse_value(text, data_type).map(Some).ok_or_else(unfit)
        };
        let pad = if runs.has_padding() { value(&self.padding.pad_value, "pad_value")? } else { None };
        let fill = if runs.has_nulls() { value(&self.padding.fill_null, "fill_null")? } else { None };
        match fill {
            None if runs.has_nulls() && cells.shape.is_empty() => self.add(cells, None),
            None if runs.has_nulls() => {
                let hint = format!("give {} as a dict, with a value for {:?}", option("fill_null"), cells.name);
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
