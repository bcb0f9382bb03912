//! Works out which rows of an epoch are left after some steps, and how ranks share them.
//!
//! A *stage* is a stretch of an epoch under one count of shards and one batch size. The first stage fixes the shares and
//! the order within each. A later one lines up what is left of them, and divides that again, so no row is seen twice or
//! lost. **This is a stored format**, since a checkpoint holds only the stages.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::order::equal_rows;
use crate::base::error::{Error, Result};
use crate::base::hint::option;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Stage {
    pub shards: u64,
    pub batch_size: u64,
    pub drop_last: bool,
    /// Each shard has taken this many batches.
    pub steps: u64,
}

impl Stage {
    /// Returns which of `rows` rows a shard gets, and its batches. `is_rest` says that an earlier stage has left them.
    pub fn share(&self, rows: u64, index: u64, is_rest: bool) -> Result<(Range<u64>, Steps)> {
        let count = self.shards;
        if rows < count && count > 1 && !is_rest {
            return Err(Error::invalid(format!("there are {count} shards, but only {rows} rows"))
                .with_hint(format!("give {} fewer ranks", option("shard"))));
        }
        if rows < count && rows > 0 && !self.drop_last {
            return Err(Error::invalid(format!("there are {count} shards, but the epoch has only {rows} rows left"))
                .with_hint(format!("go on with the next epoch, or give {}", option("drop_last").flag(true))));
        }
        let (own, lengths) = (equal_rows(rows, index, count), [rows / count, rows.div_ceil(count)]);
        Steps::new(own.end - own.start, lengths, self.batch_size, self.drop_last).map(|steps| (own, steps))
    }

    /// Returns what each shard has not taken of `rows` rows.
    pub fn left(&self, rows: u64, is_rest: bool) -> Result<Vec<Range<u64>>> {
        let left = |index| {
            let (own, steps) = self.share(rows, index, is_rest)?;
            if self.steps > steps.count {
                return Err(Error::invalid("the checkpoint is damaged: it has more steps than its epoch"));
            }
            Ok(own.start + steps.start(self.steps)..own.end)
        };
        (0..self.shards).map(left).collect()
    }
}

/// Consecutive rows in the order of one share of the first stage.
#[derive(Debug, Clone)]
pub(super) struct Segment {
    pub share: u64,
    pub rows: Range<u64>,
}

/// Segments that follow each other. None is empty.
#[derive(Debug, Default)]
pub(super) struct Sequence {
    segments: Vec<Segment>,
    ends: Vec<u64>,
}

impl Sequence {
    pub fn len(&self) -> u64 {
        self.ends.last().copied().unwrap_or(0)
    }

    pub fn segments(&self) -> &[Segment] {
        &self.segments
    }

    /// Returns the segments of these rows, counted over all.
    pub fn slice(&self, rows: Range<u64>) -> impl Iterator<Item = Segment> {
        let first = self.ends.partition_point(|&end| end <= rows.start);
        self.segments[first..].iter().zip(&self.ends[first..]).map_while(move |(segment, &end)| {
            let start = segment.rows.end - (end - rows.start).min(segment.rows.end - segment.rows.start);
            let end = segment.rows.end.saturating_sub(end.saturating_sub(rows.end));
            (start < end).then_some(Segment { share: segment.share, rows: start..end })
        })
    }
}

impl FromIterator<Segment> for Sequence {
    fn from_iter<I: IntoIterator<Item = Segment>>(segments: I) -> Self {
        let mut all = Self::default();
        for segment in segments.into_iter().filter(|segment| !segment.rows.is_empty()) {
            all.ends.push(all.len() + (segment.rows.end - segment.rows.start));
            all.segments.push(segment);
        }
        all
    }
}

/// The sizes of one shard's batches.
#[derive(Debug, Clone, Copy)]
pub(super) struct Steps {
    pub count: u64,
    pub batch_size: u64,
    /// The batches have this many rows together.
    pub rows: u64,
}

impl Steps {
    /// Divides `rows` into as many batches as shards of `fewest` to `most` rows can all have.
    pub fn new(rows: u64, [fewest, most]: [u64; 2], batch_size: u64, drop_last: bool) -> Result<Self> {
        if drop_last {
            return Ok(Self { count: fewest / batch_size, batch_size, rows: fewest / batch_size * batch_size });
        }
        let count = most.div_ceil(batch_size);
        if count > fewest {
            let error =
                Error::invalid(format!("shards of {fewest} and {most} rows cannot have equally many batches of one"));
            return Err(error.with_hint(format!(
                "give {}, or a larger {}",
                option("drop_last").flag(true),
                option("batch_size")
            )));
        }
        Ok(Self { count, batch_size, rows })
    }

    /// Returns the first row of a batch. If the rows fill one batch too few, the last full one is cut in two.
    pub fn start(&self, batch: u64) -> u64 {
        match batch.saturating_mul(self.batch_size) {
            _ if batch >= self.count => self.rows,
            start if start < self.rows => start,
            _ => self.rows - self.batch_size / 2,
        }
    }
}
