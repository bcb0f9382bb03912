//! Describes the cells of a padded array as runs of values, padding and nulls, and lays them out.

use std::ops::Range;

use arrow_array::{Array, ArrayRef, make_array};
use arrow_buffer::{ArrowNativeType, Buffer, NullBuffer, ScalarBuffer};
use arrow_select::interleave::interleave;

use crate::base::error::Result;

#[derive(Debug, Clone)]
pub(super) enum Run {
    /// The cells have these items of the Arrow array.
    Values(Range<usize>),
    Padding(usize),
    Nulls(usize),
}

impl Run {
    fn len(&self) -> usize {
        match self {
            Self::Values(items) => items.len(),
            Self::Padding(len) | Self::Nulls(len) => *len,
        }
    }
}

/// The cells of an array in C order. No run is empty.
#[derive(Debug, Clone, Default)]
pub(super) struct Runs(Vec<Run>);

impl Runs {
    pub fn of(run: Run) -> Self {
        Self::from_iter([run])
    }

    fn push(&mut self, run: Run) {
        match (self.0.last_mut(), run) {
            (_, run) if run.len() == 0 => {}
            (Some(Run::Values(last)), Run::Values(next)) if last.end == next.start => last.end = next.end,
            (Some(Run::Padding(last)), Run::Padding(next)) | (Some(Run::Nulls(last)), Run::Nulls(next)) => {
                *last += next
            }
            (_, run) => self.0.push(run),
        }
    }

    pub fn has_nulls(&self) -> bool {
        self.0.iter().any(|run| matches!(run, Run::Nulls(_)))
    }

    pub fn has_padding(&self) -> bool {
        self.0.iter().any(|run| matches!(run, Run::Padding(_)))
    }

    /// Parts the items that are null from the values.
    pub fn with_nulls(self, nulls: Option<&NullBuffer>) -> Self {
        let Some(nulls) = nulls.filter(|nulls| nulls.null_count() > 0) else { return self };
        let mut parted = Self::default();
        for run in self.0 {
            let Run::Values(items) = run else {
                parted.push(run);
                continue;
            };
            let mut next = items.start;
            for (start, end) in nulls.inner().slice(items.start, items.len()).set_slices() {
                parted.push(Run::Nulls(items.start + start - next));
                next = items.start + end;
                parted.push(Run::Values(items.start + start..next));
            }
            parted.push(Run::Nulls(items.end - next));
        }
        parted
    }

    /// Returns the cells of the items, if each cell is a list of `len`.
    pub fn times(self, len: usize) -> Self {
        let scale = |run| match run {
            Run::Values(lists) => Run::Values(lists.start * len..lists.end * len),
            Run::Padding(lists) => Run::Padding(lists * len),
            Run::Nulls(lists) => Run::Nulls(lists * len),
        };
        self.0.into_iter().map(scale).collect()
    }

    /// Returns the length of the list in each cell. A null list counts as empty.
    pub fn lengths(&self, offsets: &[usize]) -> Vec<i64> {
        let mut lengths = Vec::new();
        for run in &self.0 {
            match run {
                Run::Values(lists) => {
                    lengths.extend(lists.clone().map(|list| (offsets[list + 1] - offsets[list]) as i64))
                }
                other => lengths.resize(lengths.len() + other.len(), 0),
            }
        }
        lengths
    }

    /// Returns the cells of the items, if each cell is a list that is padded or cut to `longest`.
    pub fn items(&self, offsets: &[usize], longest: usize) -> Self {
        let mut cells = Self::default();
        for run in &self.0 {
            let Run::Values(lists) = run else {
                cells.push(Run::Padding(run.len() * longest));
                continue;
            };
            for items in lists.clone().map(|list| offsets[list]..offsets[list + 1]) {
                let len = items.len().min(longest);
                cells.push(Run::Values(items.start..items.start + len));
                cells.push(Run::Padding(longest - len));
            }
        }
        cells
    }

    /// Makes the cells from `values`. `pad` and `fill` have one item of the same type, if any run needs it.
    pub fn lay_out(&self, values: &ArrayRef, pad: Option<&ArrayRef>, fill: Option<&ArrayRef>) -> Result<ArrayRef> {
        match self.0.as_slice() {
            [] => return Ok(values.slice(0, 0)),
            [Run::Values(items)] if items.len() == values.len() => return Ok(values.clone()),
            [Run::Values(items)] => return Ok(values.slice(items.start, items.len())),
            _ => {}
        }
        let sources = [values, pad.unwrap_or(values), fill.unwrap_or(values)];
        let buffer = match values.data_type().primitive_width().filter(|_| !values.data_type().is_temporal()) {
            Some(1) => self.copy::<u8>(sources),
            Some(2) => self.copy::<u16>(sources),
            Some(4) => self.copy::<u32>(sources),
            Some(8) => self.copy::<u64>(sources),
            _ => return Ok(interleave(&sources.map(AsRef::as_ref), &self.places())?),
        };
        let data = values.to_data().into_builder().offset(0).nulls(None).len(self.len()).buffers(vec![buffer]);
        Ok(make_array(data.build()?))
    }

    fn len(&self) -> usize {
        self.0.iter().map(Run::len).sum()
    }

    /// Copies numbers a run at a time, which is much quicker than `interleave`.
    fn copy<T: ArrowNativeType>(&self, sources: [&ArrayRef; 3]) -> Buffer {
        let [values, pad, fill] = sources.map(|array| ScalarBuffer::<T>::from(array.to_data().buffers()[0].clone()));
        let mut cells = Vec::with_capacity(self.len());
        for run in &self.0 {
            match run {
                Run::Values(items) => cells.extend_from_slice(&values[items.clone()]),
                Run::Padding(len) => cells.resize(cells.len() + len, pad[0]),
                Run::Nulls(len) => cells.resize(cells.len() + len, fill[0]),
            }
        }
        Buffer::from_vec(cells)
    }

    /// Returns the source and the item of each cell.
    fn places(&self) -> Vec<(usize, usize)> {
        let mut places = Vec::with_capacity(self.len());
        for run in &self.0 {
            match run {
                Run::Values(items) => places.extend(items.clone().map(|item| (0, item))),
                Run::Padding(len) => places.resize(places.len() + len, (1, 0)),
                Run::Nulls(len) => places.resize(places.len() + len, (2, 0)),
            }
        }
        places
    }
}

impl FromIterator<Run> for Runs {
    fn from_iter<I: IntoIterator<Item = Run>>(runs: I) -> Self {
        let mut all = Self::default();
        runs.into_iter().for_each(|run| all.push(run));
        all
    }
}
