//! The rows that a user has chosen by their numbers.

use std::ops::{Deref, Range};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::base::error::{Error, Result};
use crate::base::hint;
use crate::interface::row_index::packed;

/// Row numbers, counted from zero over all files. They are in any order, and may repeat.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct RowNumbers(Arc<Packed>);

#[derive(Debug, Serialize, Deserialize)]
struct Packed(#[serde(with = "packed")] Vec<u64>);

impl RowNumbers {
    /// Fails unless the files, which have `rows` rows, have all of these.
    pub(super) fn check(&self, rows: u64) -> Result<()> {
        match self.iter().find(|&&row| row >= rows) {
            Some(&row) => Err(no_row(row, rows).with_hint(hint::check("rows"))),
            None => Ok(()),
        }
    }

    pub(super) fn sorted(self) -> Self {
        if self.is_sorted() {
            return self;
        }
        let mut rows = self.to_vec();
        rows.sort_unstable();
        Self(Arc::new(Packed(rows)))
    }
}

impl Deref for RowNumbers {
    type Target = [u64];

    fn deref(&self) -> &[u64] {
        &self.0.0
    }
}

impl FromIterator<u64> for RowNumbers {
    fn from_iter<I: IntoIterator<Item = u64>>(rows: I) -> Self {
        Self(Arc::new(Packed(rows.into_iter().collect())))
    }
}

pub(super) fn no_row(row: u64, rows: u64) -> Error {
    Error::invalid(format!("there is no row {row}: the files have {rows}"))
}

/// Numbers the rows that are read of all inputs.
pub(super) struct Numbering {
    spans: Vec<Range<u64>>,
    /// The rows of each input end before this number.
    ends: Vec<u64>,
}

impl Numbering {
    pub fn new(spans: Vec<Range<u64>>) -> Self {
        let mut end = 0_u64;
        let ends = spans.iter().map(|rows| {
            end = end.saturating_add(rows.end - rows.start);
            end
        });
        Self { ends: ends.collect(), spans }
    }

    pub fn rows(&self) -> u64 {
        self.ends.last().copied().unwrap_or(0)
    }

    /// Returns the input that has a row, and the number of the row in it.
    pub fn place(&self, row: u64) -> Result<(usize, u64)> {
        let input = self.ends.partition_point(|&end| end <= row);
        let span = self.spans.get(input).ok_or_else(|| no_row(row, self.rows()))?;
        Ok((input, span.end - (self.ends[input] - row)))
    }
}
