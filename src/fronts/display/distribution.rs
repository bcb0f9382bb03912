//! Sums up the values of a sample, as a histogram or as the commonest values.

use std::cmp::Reverse;
use std::collections::HashMap;

use arrow_array::cast::AsArray;
use arrow_array::types::Float64Type;
use arrow_array::{Array, ArrayRef};
use arrow_schema::DataType;

use crate::columns::arrays::as_bytes;
use crate::columns::show::show_cell;

const BINS: usize = 24;
const COMMONEST: usize = 6;
/// Of each column, about this many values are looked at, evenly spaced.
const MOST_VALUES: usize = 20_000;

pub(super) enum Distribution {
    /// `others` counts NaN and the infinities.
    Histogram {
        least: f64,
        greatest: f64,
        counts: Vec<usize>,
        others: usize,
        is_of_sizes: bool,
    },
    Commonest {
        values: Vec<(String, usize)>,
        distinct: usize,
        total: usize,
    },
}

impl Distribution {
    /// `chunks` have no children. Returns `None` if all their values are null.
    pub fn of(chunks: &[ArrayRef]) -> Option<Self> {
        let data_type = chunks.first()?.data_type();
        // A stride that divides the width of an Array would always meet the same position in it.
        let stride = chunks.iter().map(|chunk| chunk.len()).sum::<usize>().div_ceil(MOST_VALUES) | 1;
        let rows = |chunk: &ArrayRef| {
            let nulls = chunk.logical_nulls();
            (0..chunk.len()).step_by(stride).filter(move |&row| nulls.as_ref().is_none_or(|nulls| nulls.is_valid(row)))
        };
        if data_type.is_binary() {
            let sizes = |chunk: &ArrayRef| {
                as_bytes(chunk).map(|values| Vec::from_iter(rows(chunk).map(|row| values.value(row).len() as f64)))
            };
            return histogram(&chunks.iter().flat_map(sizes).flatten().collect::<Vec<_>>(), true);
        }
        let mut counts = HashMap::<String, usize>::new();
        for chunk in chunks {
            let whole = |row| {
                crate::columns::show::Detail { characters: 200, ..crate::columns::show::BRIEF }.show_cell(chunk, row)
            };
            let spell = |row| if data_type.is_string() { whole(row) } else { show_cell(chunk, row) };
            rows(chunk).for_each(|row| *counts.entry(spell(row)).or_default() += 1);
        }
        if data_type.is_numeric() && counts.len() > COMMONEST {
            let numbers = |chunk: &ArrayRef| {
                let floats = arrow_cast::cast(chunk, &DataType::Float64);
                floats.map(|floats| {
                    Vec::from_iter(rows(chunk).map(|row| floats.as_primitive::<Float64Type>().value(row)))
                })
            };
            return histogram(&chunks.iter().flat_map(numbers).flatten().collect::<Vec<_>>(), false);
        }
        let (distinct, total, mut values) = (counts.len(), counts.values().sum(), Vec::from_iter(counts));
        values.sort_by_cached_key(|(value, count)| (Reverse(*count), value.clone()));
        values.truncate(COMMONEST);
        (total > 0).then_some(Self::Commonest { values, distinct, total })
    }
}

fn histogram(values: &[f64], is_of_sizes: bool) -> Option<Distribution> {
    let finite = || values.iter().copied().filter(|value| value.is_finite());
    let (least, greatest) = (finite().reduce(f64::min)?, finite().reduce(f64::max)?);
    // A few whole numbers get a bar each, as bins between them would look like gaps.
    let are_few_whole = greatest - least < 2.0 * BINS as f64 && finite().all(|value| value.fract() == 0.0);
    let bins = if are_few_whole { (greatest - least) as usize + 1 } else { BINS };
    let mut counts = vec![0; bins];
    for value in finite() {
        // Halving keeps the difference of two huge floats finite.
        let share = (value / 2.0 - least / 2.0) / (greatest / 2.0 - least / 2.0);
        counts[((share * bins as f64) as usize).min(bins - 1)] += 1;
    }
    Some(Distribution::Histogram { least, greatest, counts, others: values.len() - finite().count(), is_of_sizes })
}
