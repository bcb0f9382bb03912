//! Decodes datetime64 and timedelta64 as Arrow's temporal types.

use std::fmt;
use std::sync::Arc;

use arrow_array::{Array, ArrayRef, Date32Array, Int64Array, make_array};
use arrow_buffer::{BooleanBuffer, NullBuffer, ScalarBuffer};
use arrow_schema::{DataType, TimeUnit};

use crate::columns::bad_value::BadValue;

pub(crate) const NOT_A_TIME: i64 = i64::MIN;

/// Each unit is listed with the nearest Arrow unit, and its length in that unit as a fraction. Polars has no seconds.
/// Years and months have no fixed length.
const UNITS: [(&str, TimeUnit, i128, i128); 14] = [
    ("", TimeUnit::Nanosecond, 0, 1),
    ("Y", TimeUnit::Millisecond, 0, 1),
    ("M", TimeUnit::Millisecond, 0, 1),
    ("W", TimeUnit::Millisecond, 604_800_000, 1),
    ("D", TimeUnit::Millisecond, 86_400_000, 1),
    ("h", TimeUnit::Millisecond, 3_600_000, 1),
    ("m", TimeUnit::Millisecond, 60_000, 1),
    ("s", TimeUnit::Millisecond, 1_000, 1),
    ("ms", TimeUnit::Millisecond, 1, 1),
    ("us", TimeUnit::Microsecond, 1, 1),
    ("ns", TimeUnit::Nanosecond, 1, 1),
    ("ps", TimeUnit::Nanosecond, 1, 1_000),
    ("fs", TimeUnit::Nanosecond, 1, 1_000_000),
    ("as", TimeUnit::Nanosecond, 1, 1_000_000_000),
];

/// The length of one tick, as in `[10ms]`.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct TimeStep {
    /// This is an index into `UNITS`.
    unit: u8,
    multiple: u32,
}

impl TimeStep {
    /// Reads what follows `M8`, which may be nothing.
    pub fn parse(text: &str) -> Option<Self> {
        let inner = if text.is_empty() { text } else { text.strip_prefix('[')?.strip_suffix(']')? };
        let unit = inner.trim_start_matches(|character: char| character.is_ascii_digit());
        let multiple = &inner[..inner.len() - unit.len()];
        Self::new(unit, if multiple.is_empty() { 1 } else { multiple.parse().ok()? })
    }

    pub fn new(unit: &str, multiple: u32) -> Option<Self> {
        // A multiple of no unit means nothing, and NumPy does not write it.
        let (unit, multiple) = if matches!(unit, "generic" | "") { ("", 1) } else { (unit, multiple) };
        Some(Self { unit: UNITS.iter().position(|known| known.0 == unit)? as u8, multiple })
    }

    /// Returns true if a tick is exactly one of the Arrow unit, and so needs no scaling.
    pub fn is_arrow_unit(self) -> bool {
        let (_, _, numerator, denominator) = UNITS[usize::from(self.unit)];
        numerator * i128::from(self.multiple) == denominator
    }

    pub(crate) fn decode(self, ticks: ScalarBuffer<i64>, is_instant: bool) -> Result<ArrayRef, BadValue> {
        let (name, unit, numerator, denominator) = UNITS[usize::from(self.unit)];
        let valid = BooleanBuffer::collect_bool(ticks.len(), |index| ticks[index] != NOT_A_TIME);
        let nulls = Some(NullBuffer::new(valid)).filter(|nulls| nulls.null_count() > 0);
        if is_instant && matches!(name, "Y" | "M" | "W" | "D") {
            let days = self.convert(&ticks, &DataType::Date32, |count| {
                Some(match name {
                    "Y" => days_since_epoch(1970 + count, 1, 1),
                    "M" => days_since_epoch(1970 + count.div_euclid(12), 1 + count.rem_euclid(12), 1),
                    "W" => 7 * count,
                    _ => count,
                })
            })?;
            return Ok(Arc::new(Date32Array::new(days.into(), nulls)));
        }
        let target = if is_instant { DataType::Timestamp(unit, None) } else { DataType::Duration(unit) };
        let exact = |count: i128| Some(count * numerator).filter(|scaled| numerator > 0 && scaled % denominator == 0);
        let values = if self.is_arrow_unit() {
            ticks
        } else {
            self.convert(&ticks, &target, |count| exact(count).map(|scaled| scaled / denominator))?.into()
        };
        Ok(make_array(Int64Array::new(values, nulls).into_data().into_builder().data_type(target).build()?))
    }

    fn convert<T: TryFrom<i128> + Default>(
        self,
        ticks: &[i64],
        target: &DataType,
        scale: impl Fn(i128) -> Option<i128>,
    ) -> Result<Vec<T>, BadValue> {
        let one = |(index, &tick): (usize, &i64)| {
            if tick == NOT_A_TIME {
                return Ok(T::default());
            }
            let value = if self.multiple > 0 { scale(i128::from(tick) * i128::from(self.multiple)) } else { None };
            value.and_then(|value| T::try_from(value).ok()).ok_or_else(|| {
                let reason = if value.is_some() { "overflows" } else { "has no exact value in" };
                let unit = if self.unit == 0 { " of no unit".into() } else { self.to_string() };
                BadValue::new(index, format!("the time {tick}{unit} {reason} {}", crate::columns::dtype::name(target)))
            })
        };
        ticks.iter().enumerate().map(one).collect()
    }
}

impl fmt::Display for TimeStep {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (UNITS[usize::from(self.unit)].0, self.multiple) {
            ("", _) => Ok(()),
            (unit, 1) => write!(f, "[{unit}]"),
            (unit, multiple) => write!(f, "[{multiple}{unit}]"),
        }
    }
}

/// Counts the days since 1970-01-01 in the Gregorian calendar, for years far beyond those of date libraries.
pub(crate) fn days_since_epoch(year: i128, month: i128, day: i128) -> i128 {
    // Years start in March here, which puts the leap day last.
    let (year, month) = if month <= 2 { (year - 1, month + 9) } else { (year, month - 3) };
    let leap_days = year.div_euclid(4) - year.div_euclid(100) + year.div_euclid(400);
    365 * year + leap_days + (153 * month + 2) / 5 + day - 719_469
}
