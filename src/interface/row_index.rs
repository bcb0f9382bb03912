//! Says how many rows an input has, and where they lie. Counts, slices, splits, `take` and epochs all start from this.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::request::ReadRequest;
use crate::base::context::Context;
use crate::io::input::Position;

/// Even an empty row takes about this many bytes while it waits to be shuffled.
pub(crate) const LEAST_ROW_BYTES: u64 = 64;

/// How much work a format may do for a [`RowIndex`]. If that is not enough, it gives none.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Effort {
    /// Read only a header, a footer or an index file. An index at this effort says that a read can start at any row.
    Stated,
    /// Also pass over the rows to count them, as long as none is decoded.
    Count,
    /// Also find the offset of each row, if rows can be read one by one. Nothing is decompressed for that.
    Locate,
    /// Do whatever it takes to learn the rows and their bytes. The order of an epoch depends on the result.
    Measure,
}

#[derive(Clone, Copy)]
pub(crate) struct IndexRequest<'a> {
    pub effort: Effort,
    /// A pass may end once it has reached this row or this byte, and the index then has only the rows so far.
    pub until: Position,
    /// The read that will follow, for a format whose columns are stored apart. A mere count has none.
    pub read: Option<&'a ReadRequest<'a>>,
    pub context: &'a Context,
}

impl<'a> IndexRequest<'a> {
    pub fn new(effort: Effort, context: &'a Context) -> Self {
        Self { effort, until: Position::END, read: None, context }
    }

    pub fn until_row(self, row: u64) -> Self {
        Self { until: Position { row, ..self.until }, ..self }
    }
}

/// Divides the rows of a whole input into *groups*, at each of which a read can start.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct RowIndex {
    pub rows: u64,
    /// This is the size of all rows without compression, as far as the format knows it.
    pub bytes: u64,
    /// A [`RowFile`](super::row_reader::RowFile) reads any group at little cost. Otherwise each is streamed.
    pub is_seekable: bool,
    /// This has the first row of each group, and is empty if each row is a group.
    #[serde(with = "packed")]
    first_rows: Vec<u64>,
    /// This has the offset of each group and the end of the last, and is empty if the format needs no offsets.
    #[serde(with = "packed")]
    offsets: Vec<u64>,
}

/// The rows and the bytes of some consecutive groups. The bytes are empty if the index has no offsets.
#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Section {
    pub rows: Range<u64>,
    pub bytes: Range<u64>,
}

impl RowIndex {
    /// Indexes an input in which the place of any row can be computed.
    pub fn computed(rows: u64, bytes: u64) -> Self {
        Self { rows, bytes, is_seekable: true, first_rows: Vec::new(), offsets: Vec::new() }
    }

    /// Indexes an input that is read from its start.
    pub fn streamed(rows: u64, bytes: u64) -> Self {
        Self::streamed_from(vec![0], rows, bytes)
    }

    /// Indexes an input that is read from any of `first_rows`.
    pub fn streamed_from(first_rows: Vec<u64>, rows: u64, bytes: u64) -> Self {
        Self { rows, bytes, is_seekable: false, first_rows, offsets: Vec::new() }
    }

    /// Indexes uncompressed rows. `offsets` has the start of each, and then the end of the last.
    pub fn of_rows(mut offsets: Vec<u64>) -> Self {
        offsets.shrink_to_fit();
        let (rows, bytes) = (offsets.len() as u64 - 1, offsets[offsets.len() - 1]);
        Self { offsets, ..Self::computed(rows, bytes) }
    }

    /// Indexes groups that each have at least one row.
    pub fn of_groups(first_rows: Vec<u64>, offsets: Vec<u64>, rows: u64, bytes: u64) -> Self {
        let first_rows = if first_rows.len() as u64 == rows { Vec::new() } else { first_rows };
        Self { rows, bytes, is_seekable: true, first_rows, offsets }
    }

    pub fn has_offsets(&self) -> bool {
        !self.offsets.is_empty()
    }

    /// Returns the start of the group that has `row`, if its offset is known.
    pub fn position_before(&self, row: u64) -> Option<Position> {
        let section = (self.has_offsets() && row < self.rows).then(|| self.around(row..row + 1))?;
        Some(Position { row: section.rows.start, byte: section.bytes.start })
    }

    /// Returns the first edge of a group at or after `byte`, if the offsets reach that far.
    pub fn position_after(&self, byte: u64) -> Option<Position> {
        let group = self.offsets.partition_point(|&offset| offset < byte);
        Some(Position { byte: *self.offsets.get(group)?, row: self.first_row(group) })
    }

    pub fn groups(&self) -> usize {
        if self.first_rows.is_empty() { self.rows as usize } else { self.first_rows.len() }
    }

    fn first_row(&self, group: usize) -> u64 {
        if self.first_rows.is_empty() { group as u64 } else { self.first_rows.get(group).copied().unwrap_or(self.rows) }
    }

    pub fn rows_of(&self, groups: Range<usize>) -> Range<u64> {
        self.first_row(groups.start)..self.first_row(groups.end)
    }

    pub fn group_of(&self, row: u64) -> usize {
        match self.first_rows.as_slice() {
            [] => row as usize,
            first_rows => first_rows.partition_point(|&first| first <= row) - 1,
        }
    }

    /// Returns the groups that hold `rows`, which must be some rows of the input.
    pub fn around(&self, rows: Range<u64>) -> Section {
        let groups = self.group_of(rows.start)..self.group_of(rows.end - 1) + 1;
        let [start, end] = [groups.start, groups.end].map(|group| self.offsets.get(group).copied().unwrap_or(0));
        Section { rows: self.rows_of(groups), bytes: start..end }
    }

    /// Returns about how much memory the rows of these groups take.
    pub fn weight(&self, groups: Range<usize>) -> u64 {
        let rows = self.rows_of(groups.clone());
        let (part, all) = match self.offsets.as_slice() {
            [first, .., last] => (self.offsets[groups.end] - self.offsets[groups.start], last - first),
            _ => (rows.end - rows.start, self.rows),
        };
        share(self.bytes, part, all).max((rows.end - rows.start).saturating_mul(LEAST_ROW_BYTES))
    }

    /// Joins the groups of a seekable input into blocks that weigh at least `block_bytes`, and forgets where the others
    /// lie.
    pub fn into_blocks(self, block_bytes: u64) -> Self {
        if !self.is_seekable || self.rows == 0 {
            return self;
        }
        let mut starts = vec![0];
        if self.offsets.is_empty() {
            starts.extend((0..self.groups()).step_by(block_bytes.div_ceil(self.weight(0..1)) as usize).skip(1));
        } else {
            for group in 1..self.groups() {
                if self.weight(starts[starts.len() - 1]..group) >= block_bytes {
                    starts.push(group);
                }
            }
        }
        let offsets =
            starts.iter().chain([&self.groups()]).filter_map(|&group| self.offsets.get(group)).copied().collect();
        Self { first_rows: starts.iter().map(|&group| self.first_row(group)).collect(), offsets, ..self }
    }

    /// Says whether an index that was deserialized can be used without a panic.
    pub fn is_valid(&self) -> bool {
        let has_all_offsets = self.offsets.is_empty() || self.offsets.len() - 1 == self.groups();
        let starts_at_zero = self.first_rows.first().is_none_or(|&first| first == 0);
        let ascends = self.offsets.is_sorted() && self.first_rows.iter().chain([&self.rows]).is_sorted();
        has_all_offsets && starts_at_zero && ascends
    }
}

/// Returns the share of `whole` that `part` has in `all`, rounded down.
pub(crate) fn share(whole: u64, part: u64, all: u64) -> u64 {
    (u128::from(whole) * u128::from(part) / u128::from(all.max(1))) as u64
}

/// Stores numbers as base64, since millions of them are slow to write and parse as JSON.
pub(crate) mod packed {
    use serde::{Deserializer, Serializer};

    use crate::base::as_base64;

    pub fn serialize<S: Serializer>(numbers: &[u64], serializer: S) -> Result<S::Ok, S::Error> {
        let bytes = Vec::from_iter(numbers.iter().map(|number| number.to_le_bytes()));
        as_base64::serialize(bytes.as_flattened(), serializer)
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<u64>, D::Error> {
        let bytes: Vec<u8> = as_base64::deserialize(deserializer)?;
        Ok(bytes.as_chunks().0.iter().copied().map(u64::from_le_bytes).collect())
    }
}
