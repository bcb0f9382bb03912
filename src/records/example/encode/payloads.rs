//! Encodes the bytes of one feature for some rows, without the headers around them.

use arrow_array::cast::AsArray;
use arrow_array::types::{Float32Type, Float64Type, Int64Type, UInt64Type};
use arrow_array::{Array, ArrayRef, BinaryViewArray, BooleanArray};
use arrow_buffer::{Buffer, NullBuffer};
use arrow_cast::cast;
use arrow_schema::DataType;
use arrow_select::{filter::filter, take::take};

use super::plan::Feature;
use crate::base::wire::{delimited_len, delimited_tag, put_delimited, put_header, put_varints};
use crate::columns::arrays::list_parts;
use crate::columns::bad_value::BadValue;
use crate::records::example::canonical::{FIRST, SECOND};
use crate::records::example::{Kind, Section};

/// Values of this mean size cost more to copy than to look up.
const LONG_BYTES: usize = 256;

/// The messages around a payload, by their tags from the outside in. Each has just that one field.
#[derive(Clone, Copy)]
pub(super) struct Wrapping {
    tags: [u8; 3],
    depth: usize,
    /// The innermost is a packed run, which is left out if it is empty.
    is_packed: bool,
}

impl Wrapping {
    /// The payload is the whole value of its map entry.
    const PLAIN: Self = Self { tags: [SECOND, 0, 0], depth: 1, is_packed: false };

    /// Returns the wrapping of a `Feature` that is the field `tag`.
    fn feature(tag: u8, kind: Kind) -> Self {
        let is_packed = kind != Kind::Bytes;
        Self { tags: [tag, delimited_tag(kind as u8), FIRST], depth: 2 + usize::from(is_packed), is_packed }
    }

    #[inline(always)]
    fn depth(&self, payload: usize) -> usize {
        self.depth - usize::from(self.is_packed && payload == 0)
    }

    #[inline(always)]
    pub fn len(&self, payload: usize) -> usize {
        (0..self.depth(payload)).fold(payload, |len, _| delimited_len(len))
    }

    #[inline(always)]
    pub fn put(&self, out: &mut Vec<u8>, payload: &[u8]) {
        let inner = [payload.len(), delimited_len(payload.len()), delimited_len(delimited_len(payload.len()))];
        let depth = self.depth(payload.len());
        for level in 0..depth {
            put_header(out, self.tags[level], inner[depth - 1 - level]);
        }
        out.extend_from_slice(payload);
    }
}

pub(super) struct Payloads<'p> {
    pub feature: &'p Feature,
    pub wrapping: Wrapping,
    /// The rows that have the feature, if not all do.
    pub present: Option<NullBuffer>,
    pub bytes: Buffer,
    /// The offset of the payload of each of those rows, followed by the end of the last one.
    pub bounds: Vec<usize>,
    /// If each payload is one long value, the values stay here, and `bounds` count as if they were in `bytes`.
    pub long_values: Option<BinaryViewArray>,
    pub is_rounded: bool,
}

impl<'p> Payloads<'p> {
    pub fn new(feature: &'p Feature, column: &ArrayRef) -> Result<Self, BadValue> {
        let present = column.logical_nulls().filter(|nulls| nulls.null_count() > 0);
        let wrapping = Wrapping::feature(SECOND, feature.kind.unwrap_or(Kind::Bytes));
        let mut payloads = Self::empty(feature, wrapping, present, 0);
        if column.data_type().is_null() {
            return Ok(payloads);
        }
        // Whatever lies under a null goes too, so any null that is left is one inside a list.
        let dense = match &payloads.present {
            Some(present) => filter(column, &BooleanArray::new(present.inner().clone(), None))?,
            None => column.clone(),
        };
        payloads.fill(dense).map_err(|bad| BadValue {
            index: payloads
                .present
                .as_ref()
                .and_then(|present| present.valid_indices().nth(bad.index))
                .unwrap_or(bad.index),
            ..bad
        })?;
        Ok(payloads)
    }

    /// Makes a feature with no kind in the rows that are `present`.
    pub fn kindless(feature: &'p Feature, present: NullBuffer) -> Self {
        let count = present.len() - present.null_count();
        Self::empty(feature, Wrapping::PLAIN, Some(present), count)
    }

    fn empty(feature: &'p Feature, wrapping: Wrapping, present: Option<NullBuffer>, count: usize) -> Self {
        let (bytes, bounds) = (Buffer::default(), vec![0; count + 1]);
        Self { feature, wrapping, present, bytes, bounds, long_values: None, is_rounded: false }
    }

    fn fill(&mut self, rows: ArrayRef) -> Result<(), BadValue> {
        let kind = self.feature.kind.unwrap_or(Kind::Bytes);
        let parts = if self.feature.section == Section::FeatureLists { list_parts(&rows) } else { None };
        let Some((mut steps, rows)) = parts else {
            return self.fill_features(kind, rows);
        };
        let present = steps.logical_nulls().filter(|nulls| nulls.null_count() > 0);
        if let Some(present) = &present {
            steps = filter(&steps, &BooleanArray::new(present.inner().clone(), None))?;
        }
        if !steps.is_empty() {
            let step_of = |index| present.as_ref().and_then(|it| it.valid_indices().nth(index)).unwrap_or(index);
            let placed = |bad: BadValue| BadValue { index: step_of(bad.index), ..bad }.in_groups(&rows);
            self.fill_features(kind, steps).map_err(placed)?;
        }
        let (step, mut bytes) =
            (Wrapping::feature(FIRST, kind), Vec::with_capacity(self.bytes.len() + 8 * self.bounds.len()));
        let is_null_empty = self.feature.has_empty_steps && self.feature.kind.is_some();
        let (mut bounds, mut payloads) = (vec![0], self.bounds.windows(2));
        for row in rows.windows(2) {
            for index in row[0]..row[1] {
                match present.as_ref().is_none_or(|present| present.is_valid(index)).then(|| payloads.next()) {
                    Some(Some(payload)) => step.put(&mut bytes, &self.bytes[payload[0]..payload[1]]),
                    _ if is_null_empty => step.put(&mut bytes, &[]),
                    _ => put_header(&mut bytes, FIRST, 0),
                }
            }
            bounds.push(bytes.len());
        }
        (self.wrapping, self.bytes, self.bounds) = (Wrapping::PLAIN, bytes.into(), bounds);
        Ok(())
    }

    /// Encodes one payload for each item of `values`.
    fn fill_features(&mut self, kind: Kind, mut values: ArrayRef) -> Result<(), BadValue> {
        let mut groups: Vec<usize> = (0..=values.len()).collect();
        let mut lists = self.feature.arrays.as_ref().map_or(usize::MAX, |arrays| usize::from(arrays.has_several));
        while let Some((items, bounds)) = list_parts(&values).filter(|_| lists > 0) {
            lists -= 1;
            groups.iter_mut().for_each(|bound| *bound = bounds[*bound]);
            check_no_nulls(&items).map_err(|bad| bad.in_groups(&groups))?;
            values = items;
        }
        if let Some(arrays) = &self.feature.arrays {
            values = arrays.serializer.serialize(&values).map_err(|bad| bad.in_groups(&groups))?;
        }
        if let Some(labels) = values.as_any_dictionary_opt() {
            values = take(labels.values(), labels.keys(), None)?;
        }
        let encoded = match kind {
            Kind::Int64 => ints(&values).map(|ints| varints(ints.as_primitive::<Int64Type>().values(), &groups)),
            Kind::Float => self.floats(&values).map(|floats| (floats, groups.iter().map(|bound| 4 * bound).collect())),
            Kind::Bytes if self.feature.is_raw() => {
                let doubles = values.as_primitive::<Float64Type>().values().inner();
                let each = groups.windows(2).map(|group| &doubles[8 * group[0]..8 * group[1]]);
                Ok(delimited(each, &(0..groups.len()).collect::<Vec<_>>(), doubles.len() + 4 * groups.len()))
            }
            Kind::Bytes => cast_to_bytes(&values).map(|values| self.bytes_lists(values.as_binary_view(), &groups)),
        };
        (self.bytes, self.bounds) = encoded.map_err(|bad| bad.in_groups(&groups))?;
        Ok(())
    }

    fn bytes_lists(&mut self, values: &BinaryViewArray, groups: &[usize]) -> (Buffer, Vec<usize>) {
        let are_single = self.feature.section == Section::Context && groups.iter().copied().eq(0..=values.len());
        if !are_single || values.total_buffer_bytes_used() < LONG_BYTES * values.len() {
            return delimited_views(values, groups);
        }
        // Each value is then the innermost message, and is copied only once, into its record.
        self.wrapping.depth += 1;
        self.long_values = Some(values.clone());
        let ends = values.lengths().scan(0, |end, len| {
            *end += len as usize;
            Some(*end)
        });
        (Buffer::default(), std::iter::once(0).chain(ends).collect())
    }

    fn floats(&mut self, values: &ArrayRef) -> Result<Buffer, BadValue> {
        let floats = cast(values, &DataType::Float32)?;
        let floats = floats.as_primitive::<Float32Type>().values();
        if let Some(doubles) = values.as_primitive_opt::<Float64Type>() {
            self.is_rounded = self.feature.float64.unwrap_or_default().check(doubles.values(), floats)?;
        }
        Ok(floats.inner().clone())
    }
}

fn check_no_nulls(items: &ArrayRef) -> Result<(), BadValue> {
    let nulls = items.logical_nulls().filter(|nulls| nulls.null_count() > 0);
    match nulls.and_then(|nulls| nulls.iter().position(|is_valid| !is_valid)) {
        Some(index) => Err(BadValue::new(index, "a list has a null in it, which no feature can hold")),
        None => Ok(()),
    }
}

fn ints(values: &ArrayRef) -> Result<ArrayRef, BadValue> {
    let unsigned = values.as_primitive_opt::<UInt64Type>().map_or(&[][..], |unsigned| unsigned.values());
    if let Some(index) = unsigned.iter().position(|&value| value > i64::MAX as u64) {
        return Err(BadValue::new(index, format!("{} is past the range of int64", unsigned[index])));
    }
    Ok(match values.data_type() {
        DataType::Date32 | DataType::Time32(_) => cast(&cast(values, &DataType::Int32)?, &DataType::Int64)?,
        _ => cast(values, &DataType::Int64)?,
    })
}

fn varints(values: &[i64], groups: &[usize]) -> (Buffer, Vec<usize>) {
    let (mut bytes, mut bounds) = (Vec::with_capacity(4 * values.len() + 8), Vec::with_capacity(groups.len()));
    bounds.push(0);
    for group in groups.windows(2) {
        put_varints(&mut bytes, &values[group[0]..group[1]]);
        bounds.push(bytes.len());
    }
    (bytes.into(), bounds)
}

fn delimited<'v>(
    mut values: impl Iterator<Item = &'v [u8]>,
    groups: &[usize],
    capacity: usize,
) -> (Buffer, Vec<usize>) {
    let (mut bytes, mut bounds) = (Vec::with_capacity(capacity), Vec::with_capacity(groups.len()));
    bounds.push(0);
    for group in groups.windows(2) {
        for value in values.by_ref().take(group[1] - group[0]) {
            put_delimited(&mut bytes, FIRST, value);
        }
        bounds.push(bytes.len());
    }
    (bytes.into(), bounds)
}

fn delimited_views(values: &BinaryViewArray, groups: &[usize]) -> (Buffer, Vec<usize>) {
    if !values.data_buffers().is_empty() {
        return delimited(values.bytes_iter(), groups, values.total_buffer_bytes_used() + 16 * values.len());
    }
    // Each value lies in its view, after four bytes of length. Two of those become the header.
    let (mut bytes, mut bounds) = (Vec::with_capacity(16 * values.len()), Vec::with_capacity(groups.len()));
    bounds.push(0);
    for group in groups.windows(2) {
        for &view in &values.views()[group[0]..group[1]] {
            let end = bytes.len() + 2 + view as u8 as usize;
            bytes.extend_from_slice(&(view >> 32 << 16 | (view & 0xff) << 8 | u128::from(FIRST)).to_le_bytes());
            bytes.truncate(end);
        }
        bounds.push(bytes.len());
    }
    (bytes.into(), bounds)
}

/// Casts any text, bytes or decimals to a `BinaryView`.
pub(super) fn cast_to_bytes(values: &ArrayRef) -> Result<ArrayRef, BadValue> {
    let through = match values.data_type() {
        DataType::BinaryView => return Ok(values.clone()),
        DataType::FixedSizeBinary(_) => DataType::LargeBinary,
        DataType::Dictionary(_, labels) => DataType::clone(labels),
        binary if binary.is_binary() => DataType::BinaryView,
        _ => DataType::Utf8View,
    };
    match through {
        DataType::Utf8View => Ok(cast(&cast(values, &through)?, &DataType::BinaryView)?),
        _ => cast_to_bytes(&cast(values, &through)?),
    }
}
