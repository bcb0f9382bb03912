//! Decides which doubles may be written as the 32-bit floats of an Example.

use std::collections::BTreeSet;
use std::fmt::Write;

use arrow_schema::{DataType, Field};
use serde::{Deserialize, Serialize};

use crate::base::hint::option;
use crate::columns::bad_value::BadValue;
use crate::columns::dtype;

/// How a Float64 column is written. An Example has only 32-bit floats.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Float64 {
    /// As floats, with an error unless each prints as its double does, as 9.99 does and 1/3 does not.
    #[default]
    Auto,
    /// As the nearest floats.
    Round,
    /// As the nearest floats, with a warning if a value changes.
    Warn,
    /// As one bytes value of raw little-endian doubles, which loses nothing.
    Bytes,
    /// As floats, with an error if a value changes.
    Raise,
}

impl Float64 {
    /// Says whether any of the `floats` differs from its double, and fails for the first that may not.
    pub(super) fn check(self, doubles: &[f64], floats: &[f32]) -> Result<bool, BadValue> {
        let pairs = doubles.iter().zip(floats).enumerate();
        let mut changed =
            pairs.filter(|&(_, (&double, &float))| f64::from(float) != double && !double.is_nan()).peekable();
        let (is_rounded, mut text) = (changed.peek().is_some(), String::new());
        let mut keeps_digits = |double: f64, float: f32| {
            text.clear();
            write!(text, "{float:e}").is_ok() && text.parse() == Ok(double)
        };
        let refused = match self {
            Self::Auto => changed.find(|&(_, (&double, &float))| !keeps_digits(double, float)),
            Self::Raise => changed.next(),
            _ => None,
        };
        let Some((index, (double, float))) = refused else { return Ok(is_rounded) };
        let [round, bytes] = ["round", "bytes"].map(|how| option("float64").variant(how));
        let bad = BadValue::new(index, format!("{double:?} is not exact as Float32, which has {float:?} for it"));
        Err(BadValue { hint: Some(format!("{round} takes that, and {bytes} keeps every digit, as bytes")), ..bad })
    }
}

/// Gives Float32 to the flat columns in `field` that are `rounded`. As Float64, 9.99 would read as 9.989999771118164.
pub(super) fn as_floats(field: &Field, name: &str, rounded: &BTreeSet<String>) -> Field {
    field.clone().with_data_type(match field.data_type() {
        DataType::Float64 if rounded.contains(name) => DataType::Float32,
        records @ DataType::Struct(_) => {
            dtype::map_children(records, |child| as_floats(child, &format!("{name}/{}", child.name()), rounded))
        }
        other => dtype::map_children(other, |item| as_floats(item, name, rounded)),
    })
}
