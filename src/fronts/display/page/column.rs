//! Sums up all values of a flat column.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, BooleanArray, UInt64Array};
use arrow_schema::{DataType, Field};
use arrow_select::filter::filter;
use arrow_select::take::take;
use serde_json::{Value, json};

use super::classes::Classes;
use super::numbers::Numbers;
use super::pictures::is_label;
use crate::base::error::{Error, Result};
use crate::columns::arrays::{as_bytes, list_parts};
use crate::columns::dtype;
use crate::fronts::display::text::count;

/// A list that always has up to so many numbers is a vector, such as a position or a box.
const MOST_AXES: usize = 8;
/// More integers than this are a quantity, unless their name says that they are labels.
const FEW_CLASSES: usize = 12;

#[derive(Default)]
pub(super) struct Column {
    name: String,
    dtype: String,
    null_rows: u64,
    null_items: u64,
    /// The lengths of the lists at each depth.
    lengths: Vec<Numbers>,
    numbers: Numbers,
    /// The sizes of text or of bytes, and their unit.
    sizes: (Numbers, &'static str),
    classes: Classes,
    /// This has each axis for as long as the innermost lists are vectors of one length.
    axes: Vec<Numbers>,
    failure: Option<Error>,
}

impl Column {
    pub fn new(field: &Field) -> Self {
        Self { name: field.name().clone(), dtype: dtype::name_of(field), ..Self::default() }
    }

    pub fn add(&mut self, array: &ArrayRef) {
        if self.failure.is_none() {
            self.failure = self.try_add(array).err();
        }
    }

    fn try_add(&mut self, array: &ArrayRef) -> Result<()> {
        let (mut values, mut depth) = (without_nulls(array, &mut self.null_rows)?, 0);
        while let Some((items, bounds)) = list_parts(&values) {
            self.lengths.resize_with(self.lengths.len().max(depth + 1), Numbers::default);
            self.lengths[depth].add(&counts(bounds.windows(2).map(|ends| ends[1] - ends[0])))?;
            if items.data_type().is_numeric() {
                self.add_axes(&items, self.lengths[depth].only_value())?;
            }
            (values, depth) = (without_nulls(&items, &mut self.null_items)?, depth + 1);
        }
        if let DataType::Dictionary(_, labels) = values.data_type() {
            values = arrow_cast::cast(&values, labels)?;
        }
        match values.data_type() {
            DataType::Null => Ok(()),
            DataType::Boolean => self.classes.add_numbers(&values),
            text if text.is_string() => {
                let text = arrow_cast::cast(&values, &DataType::Utf8View)?;
                let text = text.as_string_view();
                self.classes.add_text(text.iter().flatten());
                self.add_sizes(text.iter().flatten().map(|value| value.chars().count()), "characters")
            }
            bytes if bytes.is_binary() => self.add_sizes(as_bytes(&values)?.iter().flatten().map(<[u8]>::len), "bytes"),
            whole if whole.is_integer() => self.classes.add_numbers(&values).and(self.numbers.add(&values)),
            other if other.is_numeric() || other.is_temporal() => self.numbers.add(&values),
            other => Err(Error::unsupported(format!("there is no chart for {}", dtype::name(other)))),
        }
    }

    fn add_sizes(&mut self, sizes: impl Iterator<Item = usize>, unit: &'static str) -> Result<()> {
        self.sizes.1 = unit;
        self.sizes.0.add(&counts(sizes))
    }

    fn add_axes(&mut self, items: &ArrayRef, length: Option<f64>) -> Result<()> {
        let length = length.map(|length| length as usize).filter(|length| (2..=MOST_AXES).contains(length));
        self.axes.resize_with(length.unwrap_or(0), Numbers::default);
        let step = self.axes.len();
        for (axis, numbers) in self.axes.iter_mut().enumerate() {
            let positions = (axis..items.len()).step_by(step).filter(|&item| items.is_valid(item));
            numbers.add(&take(items, &counts(positions), None)?)?;
        }
        Ok(())
    }

    pub fn view(self) -> Value {
        let Self { name, dtype, null_rows, null_items, lengths, numbers, sizes, classes, axes, failure } = self;
        if let Some(error) = failure {
            return json!({"name": name, "dtype": dtype, "facts": [format!("It has no chart: {error}")]});
        }
        let mut facts = vec![count(null_rows, "null")];
        facts.extend((null_items > 0).then(|| count(null_items, "null item")));
        facts.extend(numbers.not_finite());
        let are_classes = numbers.is_empty() || classes.len().is_some_and(|len| len <= FEW_CLASSES || is_label(&name));
        let mut charts = Vec::from_iter(numbers.view("value").filter(|_| !are_classes));
        charts.extend(axes.iter().enumerate().filter_map(|(axis, it)| it.view(&format!("value at index {axis}"))));
        // The sizes of a few labels say nothing that the labels do not.
        charts.extend(sizes.0.view(sizes.1).filter(|_| !classes.are_short_labels()));
        let lengths =
            lengths.iter().enumerate().map(|(depth, it)| (it, if depth == 0 { "length" } else { "inner length" }));
        for (lengths, measure) in lengths {
            match lengths.only_value() {
                Some(only) => facts.push(format!("{measure} {only}")),
                None => charts.extend(lengths.view(measure)),
            }
        }
        facts.extend(classes.fact());
        // Many long texts would make the card as tall as the rest of the page.
        let is_open =
            are_classes && (classes.are_short_labels() || classes.len().is_some_and(|len| len <= FEW_CLASSES));
        json!({"name": name, "dtype": dtype, "facts": facts, "charts": charts, "classes": classes.view(), "is_open": is_open})
    }
}

fn without_nulls(array: &ArrayRef, count: &mut u64) -> Result<ArrayRef> {
    let Some(nulls) = array.logical_nulls().filter(|nulls| nulls.null_count() > 0) else {
        return Ok(array.clone());
    };
    *count += nulls.null_count() as u64;
    Ok(filter(array, &BooleanArray::new(nulls.into_inner(), None))?)
}

fn counts(counts: impl Iterator<Item = usize>) -> ArrayRef {
    Arc::new(UInt64Array::from_iter_values(counts.map(|count| count as u64)))
}
