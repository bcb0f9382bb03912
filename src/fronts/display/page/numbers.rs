//! An exact histogram from one pass. Its bins are as wide as a power of two, so that a wider range only joins them.

use arrow_array::ArrayRef;
use arrow_array::cast::AsArray;
use arrow_array::types::{Decimal128Type, Float64Type};
use arrow_cast::cast;
use arrow_schema::DataType;
use indicatif::HumanCount;
use serde_json::{Value, json};

use crate::base::error::Result;
use crate::columns::show::show_cell;

const MOST_BINS: f64 = 40.0;
/// The reciprocal of a narrower bin would be infinite.
const NARROWEST: f64 = f64::MIN_POSITIVE;

#[derive(Default)]
pub(super) struct Numbers {
    /// The least and the greatest finite value.
    ends: Option<[End; 2]>,
    width: f64,
    /// The first bin starts at this multiple of the width.
    first: f64,
    bins: Vec<u64>,
    nans: u64,
    infinities: u64,
    is_float: bool,
    is_time: bool,
}

struct End {
    /// An integer comes as itself too, since a double does not tell large ones apart.
    value: (f64, i128),
    text: String,
}

impl Numbers {
    /// Takes numbers or times, without nulls.
    pub fn add(&mut self, values: &ArrayRef) -> Result<()> {
        (self.is_float, self.is_time) = (values.data_type().is_floating(), values.data_type().is_temporal());
        let plain = if self.is_time { cast(values, &DataType::Int64)? } else { values.clone() };
        let (is_whole, floats) = (plain.data_type().is_integer(), cast(&plain, &DataType::Float64)?);
        let floats = floats.as_primitive::<Float64Type>().values();
        let is_wide = matches!(plain.data_type(), DataType::Int64 | DataType::UInt64);
        let exact = is_wide.then(|| cast(&plain, &DataType::Decimal128(38, 0))).transpose()?;
        let exact = exact.as_ref().map(|exact| exact.as_primitive::<Decimal128Type>().values());
        let value = |row: usize| (floats[row], exact.map_or(0, |exact| exact[row]));

        let mut rows = None::<[usize; 2]>;
        for (row, number) in floats.iter().enumerate() {
            match &mut rows {
                _ if number.is_nan() => self.nans += 1,
                _ if number.is_infinite() => self.infinities += 1,
                None => rows = Some([row; 2]),
                Some([least, _]) if value(row) < value(*least) => *least = row,
                Some([_, greatest]) if value(row) > value(*greatest) => *greatest = row,
                Some(_) => {}
            }
        }
        let Some(rows) = rows else { return Ok(()) };
        let [mut least, mut greatest] = rows.map(|row| End { value: value(row), text: show_cell(values, row) });
        if let Some([old_least, old_greatest]) = self.ends.take() {
            least = if old_least.value <= least.value { old_least } else { least };
            greatest = if old_greatest.value >= greatest.value { old_greatest } else { greatest };
        }
        self.cover(least.value.0, greatest.value.0, if is_whole { 1.0 } else { NARROWEST });
        self.ends = Some([least, greatest]);
        for &number in floats.iter().filter(|number| number.is_finite()) {
            self.bins[(bin_of(number, self.width) - self.first) as usize] += 1;
        }
        Ok(())
    }

    /// Widens the bins until few enough of them reach from `least` to `greatest`.
    fn cover(&mut self, least: f64, greatest: f64, narrowest: f64) {
        let mut width = self.width.max(narrowest);
        // Beyond the first bound, a double could not count the bins.
        while least.abs().max(greatest.abs()) * f64::EPSILON > width
            || bin_of(greatest, width) - bin_of(least, width) >= MOST_BINS
        {
            width *= 2.0;
        }
        let first = bin_of(least, width);
        let mut bins = vec![0; (bin_of(greatest, width) - first) as usize + 1];
        for (number, count) in self.bins.iter().enumerate() {
            bins[(bin_of(self.first + number as f64, width / self.width) - first) as usize] += count;
        }
        (self.width, self.first, self.bins) = (width, first, bins);
    }

    pub fn is_empty(&self) -> bool {
        self.ends.is_none()
    }

    pub fn only_value(&self) -> Option<f64> {
        self.ends.as_ref().filter(|[least, greatest]| least.value == greatest.value).map(|[least, _]| least.value.0)
    }

    pub fn not_finite(&self) -> Option<String> {
        self.is_float.then(|| format!("{} NaN, {} infinite", HumanCount(self.nans), HumanCount(self.infinities)))
    }

    /// `measure` is the label of the horizontal axis.
    pub fn view(&self, measure: &str) -> Option<Value> {
        let ([least, greatest], tallest) = (self.ends.as_ref()?, *self.bins.iter().max()?);
        let bar = |(number, &count): (usize, &u64)| {
            let [from, to] = [number, number + 1].map(|edge| (self.first + edge as f64) * self.width);
            let range = if self.is_time { String::new() } else { format!("{from:?} to under {to:?}: ") };
            json!([(100 * count).div_ceil(tallest), format!("{range}{}", HumanCount(count))])
        };
        let bars = Vec::from_iter(self.bins.iter().enumerate().map(bar));
        let tallest = HumanCount(tallest).to_string();
        Some(
            json!({"measure": measure, "least": least.text, "greatest": greatest.text, "tallest": tallest, "bars": bars}),
        )
    }
}

fn bin_of(number: f64, width: f64) -> f64 {
    // The quotient of a tiny number may round to zero, which must not lift it over the edge there.
    (number / width).floor().min(if number < 0.0 { -1.0 } else { f64::MAX })
}
