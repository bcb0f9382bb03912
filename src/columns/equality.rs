//! Compares two flat columns by what TensorFlow would parse from them, whatever their types.
//!
//! A null counts as an empty list, and a single value as a list of one. Numbers of any width are equal if their values are,
//! text is its bytes, and an Array within a list is its values in turn.

use std::ops::Range;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::Float64Type;
use arrow_array::{Array, ArrayRef, BinaryViewArray, LargeBinaryArray};
use arrow_buffer::{Buffer, NullBuffer};
use arrow_cast::cast;
use arrow_schema::DataType;

use super::arrays::{as_bytes, list_parts};
use super::{dtype, retype};
use crate::base::error::Result;
use crate::base::limits::Limits;

/// Returns the rows in which two columns of equal length differ.
pub(crate) fn differing_rows(columns: [&ArrayRef; 2], limits: &Limits) -> Result<Vec<usize>> {
    let [mut first, mut second] = columns.map(Nested::new);
    first.flatten_to(second.levels.len());
    second.flatten_to(first.levels.len());
    let values = Values::new([&first.values, &second.values], limits)?;
    let (pair, rows) = (Pair { sides: [first, second], values }, columns[0].len());
    if pair.are_equal([0; 2], [0; 2], rows) {
        return Ok(Vec::new());
    }
    Ok((0..rows).filter(|&row| !pair.are_equal([0; 2], [row; 2], 1)).collect())
}

struct Level {
    bounds: Vec<usize>,
    nulls: Option<NullBuffer>,
    is_fixed: bool,
}

/// The lists of a column from the outside in, and the values within them.
struct Nested {
    levels: Vec<Level>,
    values: ArrayRef,
    nulls: Option<NullBuffer>,
}

fn nulls_of(array: &ArrayRef) -> Option<NullBuffer> {
    array.logical_nulls().filter(|nulls| nulls.null_count() > 0)
}

impl Nested {
    fn new(column: &ArrayRef) -> Self {
        let (mut levels, mut values) = (Vec::new(), column.clone());
        while let Some((items, bounds)) = list_parts(&values) {
            let is_fixed = matches!(values.data_type(), DataType::FixedSizeList(..));
            levels.push(Level { bounds, nulls: nulls_of(&values), is_fixed });
            values = items;
        }
        Self { levels, nulls: nulls_of(&values), values }
    }

    /// Merges Arrays into the lists around them, while there are more than `levels`.
    fn flatten_to(&mut self, levels: usize) {
        while self.levels.len() > levels
            && let Some(inner) = (1..self.levels.len()).rev().find(|&level| self.levels[level].is_fixed)
        {
            let arrays = self.levels.remove(inner);
            self.levels[inner - 1].bounds.iter_mut().for_each(|bound| *bound = arrays.bounds[*bound]);
        }
    }

    /// Returns the items of an entry, and their level. A value is its own only item.
    fn items(&self, level: usize, index: usize) -> (usize, Range<usize>) {
        let is_null = |nulls: &Option<NullBuffer>| nulls.as_ref().is_some_and(|nulls| nulls.is_null(index));
        match self.levels.get(level) {
            Some(lists) if is_null(&lists.nulls) => (level + 1, 0..0),
            Some(lists) => (level + 1, lists.bounds[index]..lists.bounds[index + 1]),
            None => (level, index..index + usize::from(!is_null(&self.nulls))),
        }
    }
}

struct Pair {
    sides: [Nested; 2],
    values: Values,
}

impl Pair {
    /// Compares `len` entries of a level of each side, from these starts.
    fn are_equal(&self, levels: [usize; 2], starts: [usize; 2], len: usize) -> bool {
        let [first, second] = &self.sides;
        match (first.levels.get(levels[0]), second.levels.get(levels[1])) {
            _ if len == 0 => return true,
            (None, None) => {
                // What lies under nulls is mostly equal too, which spares a look at each value.
                let [a, b] =
                    [0, 1].map(|side| self.sides[side].nulls.as_ref().map(|it| it.inner().slice(starts[side], len)));
                if a == b && self.values.are_equal(starts, len) {
                    return true;
                }
                return (0..len).all(|step| {
                    let [a, b] = [0, 1].map(|side| self.sides[side].items(levels[side], starts[side] + step).1);
                    a.len() == b.len() && (a.is_empty() || self.values.are_equal([a.start, b.start], 1))
                });
            }
            (Some(a), Some(b)) if a.nulls.is_none() && b.nulls.is_none() => {
                let (a, b) = (&a.bounds[starts[0]..=starts[0] + len], &b.bounds[starts[1]..=starts[1] + len]);
                return a.iter().zip(b).all(|(x, y)| x - a[0] == y - b[0])
                    && self.are_equal(levels.map(|level| level + 1), [a[0], b[0]], a[len] - a[0]);
            }
            _ => {}
        }
        (0..len).all(|step| {
            let [(level_a, a), (level_b, b)] =
                [0, 1].map(|side| self.sides[side].items(levels[side], starts[side] + step));
            a.len() == b.len() && self.are_equal([level_a, level_b], [a.start, b.start], a.len())
        })
    }
}

/// The values of both sides, in one type.
enum Values {
    /// They are equal if their bytes are, of which each has this many.
    Fixed([Buffer; 2], usize),
    /// With the flag, one side has floats that were widened.
    Doubles([ArrayRef; 2], bool),
    Bytes([BinaryViewArray; 2]),
    /// Records give views and Parquet gives offsets. The number is the side that has the views.
    ViewsAndOffsets(BinaryViewArray, LargeBinaryArray, usize),
    Other([ArrayRef; 2]),
    /// They are of different kinds.
    Unequal,
}

impl Values {
    fn new(sides: [&ArrayRef; 2], limits: &Limits) -> Result<Self> {
        let both = |convert: &dyn Fn(&ArrayRef) -> Result<ArrayRef>| {
            Ok::<_, crate::base::error::Error>([convert(sides[0])?, convert(sides[1])?])
        };
        let types = sides.map(|side| dtype::without_dictionary(side.data_type()));
        let are = |test: fn(&DataType) -> bool| types.into_iter().all(test);
        let has_views = |side: &ArrayRef| matches!(side.data_type(), DataType::Utf8View | DataType::BinaryView);
        let has_offsets = |side: &ArrayRef| matches!(side.data_type(), DataType::LargeUtf8 | DataType::LargeBinary);
        let fixed = |arrays: [ArrayRef; 2]| {
            let width = arrays[0].data_type().primitive_width().unwrap_or(1);
            Self::Fixed(
                arrays.map(|array| array.to_data()).map(|data| data.buffers()[0].slice(data.offset() * width)),
                width,
            )
        };
        Ok(if types[0] == types[1] && types[0].is_primitive() {
            fixed(both(&|side| Ok(cast(side, types[0])?))?)
        } else if let Some(side) = (0..2).find(|&side| has_views(sides[side]) && has_offsets(sides[1 - side])) {
            let offsets = cast(sides[1 - side], &DataType::LargeBinary)?;
            Self::ViewsAndOffsets(as_bytes(sides[side])?, offsets.as_binary().clone(), side)
        } else if are(|it| it.is_string() || it.is_binary() || it.is_decimal()) {
            let as_text = |side: &ArrayRef| {
                if side.data_type().is_decimal() { cast(side, &DataType::Utf8) } else { Ok(side.clone()) }
            };
            Self::Bytes([as_bytes(&as_text(sides[0])?)?, as_bytes(&as_text(sides[1])?)?])
        } else if are(DataType::is_floating) {
            Self::Doubles(both(&|side| Ok(cast(side, &DataType::Float64)?))?, types.contains(&&DataType::Float32))
        } else if are(DataType::is_temporal) {
            let in_unit_of = |to: &DataType| both(&|side| retype::array(side, to, limits));
            in_unit_of(types[0]).or_else(|_| in_unit_of(types[1])).map_or(Self::Unequal, fixed)
        } else if are(|it| it.is_integer() || it.is_temporal() || *it == DataType::Boolean) {
            let wide = if types.contains(&&DataType::UInt64) { DataType::Decimal128(38, 0) } else { DataType::Int64 };
            fixed(both(&|side| Ok(cast(&physical(side)?, &wide)?))?)
        } else {
            let is_alike = are(DataType::is_nested) || types[0] == types[1];
            let second = is_alike.then(|| retype::array(sides[1], sides[0].data_type(), limits).ok()).flatten();
            second.map_or(Self::Unequal, |second| Self::Other([Arc::clone(sides[0]), second]))
        })
    }

    fn are_equal(&self, [first, second]: [usize; 2], len: usize) -> bool {
        match self {
            Self::Fixed([a, b], width) => a[first * width..][..len * width] == b[second * width..][..len * width],
            Self::Bytes([a, b]) => {
                let mut views = a.views()[first..][..len].iter().zip(&b.views()[second..]).enumerate();
                // A short value lies wholly in its view.
                let is_inline = |view: u128| view as u32 <= 12;
                views
                    .all(|(step, (&x, &y))| (x == y && is_inline(x)) || a.value(first + step) == b.value(second + step))
            }
            Self::ViewsAndOffsets(views, offsets, side) => {
                let (start, other) = ([first, second][*side], [first, second][1 - side]);
                let pairs = views.views()[start..][..len].iter().zip(offsets.offsets()[other..].windows(2));
                pairs.enumerate().all(|(step, (&view, bounds))| {
                    inline_view(offsets.value_data(), bounds[0] as usize..bounds[1] as usize) == Some(view)
                        || views.value(start + step) == offsets.value(other + step)
                })
            }
            Self::Doubles([a, b], has_floats) => {
                let [a, b] = [a, b].map(|side| side.as_primitive::<Float64Type>().values());
                a[first..][..len].iter().zip(&b[second..]).all(|(&a, &b)| {
                    a.to_bits() == b.to_bits() || (a.is_nan() && b.is_nan()) || (*has_floats && prints_alike(a, b))
                })
            }
            Self::Other([a, b]) => *a.slice(first, len) == *b.slice(second, len),
            Self::Unequal => false,
        }
    }
}

/// Returns the view of a short value, with one load. The last few values of `data` get none.
#[inline]
fn inline_view(data: &[u8], value: Range<usize>) -> Option<u128> {
    let (window, len) = (data[value.start..].first_chunk()?, Some(value.len()).filter(|&len| len <= 12)?);
    Some((u128::from_le_bytes(*window) & ((1 << (8 * len)) - 1)) << 32 | len as u128)
}

/// Returns times and Booleans as the integers that features hold for them.
fn physical(array: &ArrayRef) -> Result<ArrayRef> {
    Ok(match dtype::without_dictionary(array.data_type()) {
        DataType::Date32 | DataType::Time32(_) | DataType::Boolean => cast(array, &DataType::Int32)?,
        own if own.is_temporal() => cast(array, &DataType::Int64)?,
        own => cast(array, own)?,
    })
}

/// Says whether one double is a float that has the digits of the other, as a write of 9.99 makes it.
fn prints_alike(first: f64, second: f64) -> bool {
    let float = first as f32;
    let printed = format!("{float:e}").parse::<f64>().ok();
    [(first, second), (second, first)]
        .into_iter()
        .any(|(narrow, wide)| f64::from(float) == narrow && printed == Some(wide))
}
