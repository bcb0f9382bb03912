//! Collects consecutive features of one name, which are the rows of a context column or the steps of a feature list.

use std::sync::Arc;

use arrow_array::{ArrayRef, FixedSizeListArray, LargeListArray};
use arrow_buffer::{BooleanBufferBuilder, NullBuffer, OffsetBuffer};
use arrow_schema::DataType;

use super::Kind;
use super::canonical::{FIRST, List, SECOND, THIRD, short_step};
use super::convert::Fault;
use super::grid::{self, Group};
use super::spec::{Count, Shape};
use super::values::Values;
use super::views::Backing;
use crate::base::error::{Error, Result};
use crate::base::wire::take_varint;

/// Groups the items of the level below, and knows which groups are null.
pub(super) struct Groups {
    pub len: usize,
    count: Count,
    /// Only groups of variable size have offsets, which count in units of `count`.
    offsets: Vec<i64>,
    /// The bitmap may be shorter or longer than `len`. Groups past its end are valid, so they cost nothing until a null
    /// follows.
    nulls: BooleanBufferBuilder,
}

impl Groups {
    pub fn new(count: Count, capacity: usize) -> Self {
        let mut offsets = Vec::new();
        if let Count::MultipleOf(_) = count {
            offsets.reserve_exact(capacity + 1);
            offsets.push(0);
        }
        Self { len: 0, count, offsets, nulls: BooleanBufferBuilder::new(0) }
    }

    /// Returns how many items the groups hold.
    #[inline(always)]
    pub fn items(&self) -> usize {
        match self.count {
            Count::Exactly(count) => self.len * count,
            Count::MultipleOf(unit) => self.offsets[self.len] as usize * unit,
        }
    }

    /// Ends a group after item number `end`, or gives the size that does not fit.
    #[inline(always)]
    pub fn close(&mut self, end: usize) -> Result<(), usize> {
        match self.count {
            Count::MultipleOf(1) => self.offsets.push(end as i64),
            Count::MultipleOf(unit) if end.is_multiple_of(unit) => self.offsets.push((end / unit) as i64),
            Count::Exactly(count) if end == (self.len + 1) * count => {}
            _ => return Err(end - self.items()),
        }
        self.len += 1;
        Ok(())
    }

    /// Cuts groups off, or adds null ones. The level below must then be resized to `items`.
    pub fn resize(&mut self, len: usize) {
        if len > self.len {
            self.fit_nulls();
            self.nulls.append_n(len - self.len, false);
        } else if len < self.nulls.len() {
            self.nulls.truncate(len);
        }
        if let Some(&last) = self.offsets.last() {
            self.offsets.resize(len + 1, last);
        }
        self.len = len;
    }

    /// Adds 1 to 32 groups of one item, with a bit for each that is not null.
    fn extend(&mut self, count: usize, valid: u32) {
        const AHEAD: usize = 4096;
        for null in grid::ones(!valid & u32::MAX >> (u32::BITS as usize - count)) {
            if self.nulls.len() < self.len + count {
                self.nulls.append_n(self.len + AHEAD - self.nulls.len(), true);
            }
            self.nulls.set_bit(self.len + null, false);
        }
        self.len += count;
    }

    /// Makes the bits as many as the groups.
    fn fit_nulls(&mut self) {
        match self.len.checked_sub(self.nulls.len()) {
            Some(missing) => self.nulls.append_n(missing, true),
            None => self.nulls.truncate(self.len),
        }
    }

    fn take_nulls(&mut self) -> Option<NullBuffer> {
        if self.nulls.is_empty() {
            return None;
        }
        self.fit_nulls();
        Some(NullBuffer::new(self.nulls.finish())).filter(|nulls| nulls.null_count() > 0)
    }

    /// Cuts each group of any size into `parts` equal ones, of which none is null. A unit has one item for each.
    fn divided(self, parts: usize) -> Self {
        let mut divided = Self::new(Count::MultipleOf(1), self.len * parts);
        for bounds in self.offsets.windows(2) {
            let (start, len) = (bounds[0] * parts as i64, bounds[1] - bounds[0]);
            divided.offsets.extend((1..=parts as i64).map(|part| start + part * len));
        }
        Self { len: self.len * parts, ..divided }
    }

    /// Builds the array. `wrapper` is a List or an Array type, and `inner` holds the units.
    pub fn finish(mut self, wrapper: &DataType, inner: ArrayRef) -> Result<ArrayRef> {
        let nulls = self.take_nulls();
        match wrapper {
            DataType::List(item) | DataType::LargeList(item) => {
                let list = LargeListArray::try_new(item.clone(), OffsetBuffer::new(self.offsets.into()), inner, nulls)?;
                Ok(arrow_cast::cast(&list, wrapper)?)
            }
            _ => fixed_size_list(wrapper, inner, nulls),
        }
    }
}

fn fixed_size_list(wrapper: &DataType, inner: ArrayRef, nulls: Option<NullBuffer>) -> Result<ArrayRef> {
    let DataType::FixedSizeList(item, size) = wrapper else {
        return Err(Error::unsupported(format!("{wrapper} is no Array")));
    };
    Ok(Arc::new(FixedSizeListArray::try_new(item.clone(), *size, inner, nulls)?))
}

pub(super) struct Cells {
    pub groups: Groups,
    pub values: Values,
    /// This has a bit set for each kind that the column accepts.
    kinds: u8,
    is_scalar: bool,
    /// This is true until a value does not fit the fast path, [`Self::push_scalars`].
    is_short: bool,
    raw_item_bytes: Option<[usize; 2]>,
    /// In a column of the type Null, these cells have a feature.
    pub kindless: Vec<usize>,
}

impl Cells {
    /// Creates empty cells. `kind` is the kind of all features to come, if it is known.
    pub fn new(shape: &Shape, kind: Option<Kind>, capacity: usize) -> Self {
        Self {
            groups: Groups::new(shape.values, capacity),
            values: Values::new(&shape.leaf, kind).unwrap_or(Values::Null(0)),
            kinds: kind.map_or(0, |kind| 1 << kind as u8),
            is_scalar: kind.is_some() && shape.values == Count::Exactly(1),
            is_short: true,
            raw_item_bytes: shape.raw_item_bytes(),
            kindless: Vec::new(),
        }
    }

    /// Accepts a further kind, and returns whether it was new.
    pub fn admit(&mut self, kind: Kind) -> bool {
        let before = self.kinds;
        self.kinds |= 1 << kind as u8;
        before != self.kinds
    }

    #[inline(never)]
    pub fn resize(&mut self, len: usize) {
        self.groups.resize(len);
        self.values.resize(self.groups.items());
    }

    #[inline(always)]
    pub fn push(&mut self, feature: &[u8], backing: &Backing) -> Result<(), Fault> {
        if self.is_scalar && self.push_short_scalar(feature, backing) {
            self.groups.len += 1;
            return Ok(());
        }
        self.push_any(feature, backing)
    }

    /// Appends all rows of the group and returns true, or appends none and returns false.
    pub fn push_scalars(&mut self, group: Group) -> bool {
        let pushed = match &mut self.values {
            _ if !(self.is_scalar && self.is_short) => None,
            Values::Bytes(views) if self.kinds & 1 << Kind::Bytes as u8 != 0 => {
                grid::views(group, views.is_text, &mut views.views)
            }
            Values::Float32(floats) => grid::floats(group, floats),
            Values::Int64(ints) => grid::ints(group, ints),
            _ => None,
        };
        self.is_short = pushed.is_some();
        match pushed {
            Some(()) => self.groups.extend(group.rows, group.ranges.present),
            None => self.values.resize(self.groups.items()),
        }
        self.is_short
    }

    /// Takes steps of numbers while their lengths have one byte and they fit. Returns whether it took all of them.
    #[inline]
    pub fn push_short_steps(&mut self, steps: &mut &[u8]) -> bool {
        match &mut self.values {
            Values::Float32(floats) => {
                while let Some((packed, rest)) = short_step(steps, SECOND)
                    && let (words, []) = packed.as_chunks()
                    && self.groups.close(floats.len() + words.len()).is_ok()
                {
                    floats.extend(words.iter().map(|&word| f32::from_le_bytes(word)));
                    *steps = rest;
                }
            }
            Values::Int64(ints) if self.is_scalar => {
                while let Some((mut packed, rest)) = short_step(steps, THIRD)
                    && let Some(int) = take_varint(&mut packed).filter(|_| packed.is_empty())
                {
                    ints.push(int as i64);
                    self.groups.len += 1;
                    *steps = rest;
                }
            }
            _ => {}
        }
        steps.is_empty()
    }

    /// Appends the most common form of feature, which has one value and one-byte lengths. Returns false for any other.
    #[inline(always)]
    fn push_short_scalar(&mut self, feature: &[u8], backing: &Backing) -> bool {
        let Some((&header, mut value)) = feature.split_first_chunk::<4>() else { return false };
        let has_header = |tag: u8| {
            let len = value.len() as u32;
            value.len() < 0x7e
                && u32::from_le_bytes(header) == u32::from_le_bytes([tag, 2, FIRST, 0]) + len * 0x0100_0100
        };
        match &mut self.values {
            Values::Bytes(views) => {
                self.kinds & 1 << Kind::Bytes as u8 != 0 && has_header(FIRST) && views.push(value, backing).is_ok()
            }
            Values::Float32(floats) if has_header(SECOND) => {
                value.try_into().map(|bytes| floats.push(f32::from_le_bytes(bytes))).is_ok()
            }
            Values::Int64(ints) if has_header(THIRD) => {
                take_varint(&mut value).filter(|_| value.is_empty()).map(|int| ints.push(int as i64)).is_some()
            }
            _ => false,
        }
    }

    #[inline(never)]
    fn push_any(&mut self, feature: &[u8], backing: &Backing) -> Result<(), Fault> {
        if feature.is_empty() {
            self.kindless.extend(matches!(self.values, Values::Null(_)).then_some(self.groups.len));
            self.resize(self.groups.len + 1);
            return Ok(());
        }
        let list = List::of(feature).ok_or(Fault::Irregular)?;
        if self.kinds & 1 << list.kind as u8 == 0 {
            return Err(Fault::Kind(list.kind));
        }
        if let (Kind::Bytes, Some(sizes @ [size, _])) = (list.kind, self.raw_item_bytes) {
            // Joining values of other sizes would lose where each ends.
            let all_have = |size: usize| list.items().all(|bytes| bytes.len() == size);
            if list.count().ok_or(Fault::Irregular)? > 1 && !sizes.into_iter().any(all_have) {
                return Err(Fault::value(format!("several bytes values that are not each one item of {size} bytes")));
            }
        }
        self.values.extend(list, backing)?;
        match self.groups.close(self.values.len()) {
            Ok(()) => Ok(()),
            // An empty list is null, where the type has no empty value.
            Err(0) if list.values.is_empty() => {
                self.resize(self.groups.len + 1);
                Ok(())
            }
            Err(count) => Err(Fault::Values(count)),
        }
    }

    pub fn push_raw(&mut self, record: &[u8], backing: &Backing) -> Result<(), Fault> {
        self.values.push_bytes(record, backing)?;
        self.groups.close(self.values.len()).map_err(Fault::Values)
    }

    pub fn finish(mut self, shape: &Shape) -> Result<ArrayRef> {
        let leaf = shape.leaf.data_type();
        if shape.wrappers.is_empty() {
            return self.values.finish(leaf, self.groups.take_nulls());
        }
        let is_list = |wrapper: &DataType| !matches!(wrapper, DataType::FixedSizeList(..));
        let (outer, rest) = shape.wrappers.split_at(shape.wrappers.iter().position(is_list).unwrap_or(0));
        let wrap = |inner: ArrayRef, array: &DataType| fixed_size_list(array, inner, None);
        let items = rest[1..].iter().rev().try_fold(self.values.finish(leaf, None)?, wrap)?;
        let Some((outermost, between)) = outer.split_first() else { return self.groups.finish(&rest[0], items) };
        let nulls = self.groups.take_nulls();
        let lists = self.groups.divided(shape.lists_per_cell).finish(&rest[0], items)?;
        fixed_size_list(outermost, between.iter().rev().try_fold(lists, wrap)?, nulls)
    }
}
