//! Decides the order of an epoch, with no I/O.
//!
//! The rows are divided into *units*, which are shuffled and then shared out between the shards. Each shard takes its
//! units in *windows* that fill the buffer, and shuffles the rows of each window.
//!
//! **This order is a stored format**: a checkpoint holds only a seed, an epoch and a batch. `tests/it/training.rs` pins it,
//! together with the constants here, [`RowIndex::into_blocks`], the bytes that each format states in its index, and [`Rng`].

use std::collections::{BTreeMap, VecDeque};
use std::ops::Range;

use crate::base::error::{Error, Result};
use crate::base::hint::option;
use crate::base::rng::Rng;
use crate::interface::row_index::{RowIndex, share};

/// A window has about this many blocks, and a small dataset at least this many.
const BLOCKS_IN_WINDOW: u64 = 256;
const LEAST_BLOCKS: u64 = 1024;
/// A window mixes this many inputs that can only be streamed. Each keeps a file and a decompressor open.
const STREAMS: usize = 16;

/// Returns the size of the blocks in which rows are read.
pub(super) fn block_bytes(buffer_bytes: u64, stored_bytes: u64) -> u64 {
    (buffer_bytes / BLOCKS_IN_WINDOW).min(stored_bytes / LEAST_BLOCKS).max(1)
}

/// Consecutive rows of one input, which are read in order: a block of a seekable input, and all rows of any other.
#[derive(Debug, Clone)]
pub(super) struct Unit {
    pub input: usize,
    pub rows: Range<u64>,
    weight: u64,
}

impl Unit {
    pub fn len(&self) -> u64 {
        self.rows.end - self.rows.start
    }

    /// Returns what this many rows like its own would weigh.
    #[cfg(feature = "python")]
    pub fn weight_of(&self, rows: u64) -> u64 {
        (self.weight / self.len()).saturating_mul(rows)
    }

    /// Returns what it has of `rows`, if anything.
    fn within(&self, rows: &Range<u64>) -> Option<Self> {
        let rows = self.rows.start.max(rows.start)..self.rows.end.min(rows.end);
        let weight = || share(self.weight, rows.end - rows.start, self.len());
        (!rows.is_empty()).then(|| Self { input: self.input, weight: weight(), rows: rows.clone() })
    }
}

/// Returns the units that hold `spans`, which has some rows of each input.
pub(super) fn units(indexes: &[RowIndex], spans: &[Range<u64>]) -> Vec<Unit> {
    let mut units = Vec::new();
    for (input, (index, span)) in indexes.iter().zip(spans).enumerate() {
        let unit =
            |group| Unit { input, rows: index.rows_of(group..group + 1), weight: index.weight(group..group + 1) };
        units.extend((0..index.groups()).filter_map(|group| unit(group).within(span)));
    }
    units
}

/// Returns the rows of shard `index` of `count`, counted over all. The first shards have one more.
pub(super) fn equal_rows(rows: u64, index: u64, count: u64) -> Range<u64> {
    let start = |index: u64| index * (rows / count) + index.min(rows % count);
    start(index)..start(index + 1)
}

/// Returns the rows of shard `index` of `count`, counted over all, so that the shards weigh about the same.
pub(super) fn equal_weights(units: &[Unit], index: u64, count: u64) -> Range<u64> {
    let start = |index: u64| {
        let (mut left, mut rows) = (share(total_weight(units), index, count), 0);
        for unit in units {
            if left < unit.weight && index < count {
                return rows + share(unit.len(), left, unit.weight);
            }
            (left, rows) = (left.saturating_sub(unit.weight), rows + unit.len());
        }
        rows
    };
    start(index)..start(index + 1)
}

fn total_weight(units: &[Unit]) -> u64 {
    units.iter().map(|unit| unit.weight).fold(0, u64::saturating_add)
}

/// Keeps these rows, counted over all units.
pub(super) fn cut(units: Vec<Unit>, rows: Range<u64>) -> Vec<Unit> {
    let mut before = 0;
    let within = |unit: Unit| {
        let [start, end] =
            [rows.start, rows.end].map(|row| unit.rows.start + row.saturating_sub(before).min(unit.len()));
        before += unit.len();
        unit.within(&(start..end))
    };
    units.into_iter().filter_map(within).collect()
}

/// The sizes of one shard's batches.
#[derive(Debug, Clone, Copy)]
pub(super) struct Steps {
    pub count: u64,
    batch_size: u64,
    /// The batches have this many rows together.
    rows: u64,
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

/// The rows that a window has of one unit.
pub(super) struct Part {
    /// This is the position of the unit among those of the shard.
    pub unit: usize,
    pub rows: Range<u64>,
}

/// Yields the parts of each window of one shard, in the order of their units.
pub(super) struct Windows {
    pub units: Vec<Unit>,
    unopened: Range<usize>,
    /// The open units take turns. Each comes with its next row.
    turns: VecDeque<(usize, u64)>,
    block_bytes: u64,
    window_bytes: u64,
}

impl Windows {
    pub fn new(units: Vec<Unit>, block_bytes: u64, buffer_bytes: u64) -> Self {
        // Equal windows leave no small one at the end, which would mix poorly.
        let total = total_weight(&units).max(1);
        let window_bytes = total.div_ceil(total.div_ceil(buffer_bytes));
        Self { unopened: 0..units.len(), units, turns: VecDeque::new(), block_bytes, window_bytes }
    }

    /// `is_seekable` tells of an input whether its units are single blocks.
    pub fn next(&mut self, is_seekable: impl Fn(usize) -> bool) -> Vec<Part> {
        let (mut parts, mut weight) = (BTreeMap::new(), 0_u64);
        while weight < self.window_bytes {
            let opened = self.unopened.by_ref().take(STREAMS - self.turns.len());
            self.turns.extend(opened.map(|number| (number, self.units[number].rows.start)));
            let Some((number, start)) = self.turns.pop_front() else { break };
            let unit = &self.units[number];
            let most = if is_seekable(unit.input) { u64::MAX } else { self.block_bytes.min(unit.weight).max(1) };
            let len = if most >= unit.weight { unit.len() } else { share(unit.len(), most, unit.weight).max(1) };
            let end = start.saturating_add(len).min(unit.rows.end);
            parts.entry(number).or_insert(start..end).end = end;
            weight = weight.saturating_add(share(unit.weight, end - start, unit.len()));
            if end < unit.rows.end {
                self.turns.push_back((number, end));
            }
        }
        parts.into_iter().map(|(unit, rows)| Part { unit, rows }).collect()
    }
}

/// The random numbers of one shard's epoch.
#[derive(Debug, Clone, Copy)]
pub(super) struct Seeds {
    pub seed: u64,
    pub epoch: u64,
    pub shard: u64,
}

impl Seeds {
    /// All shards must agree on the order of the units.
    pub fn for_units(self) -> Rng {
        Rng::new(&[self.seed, self.epoch])
    }

    pub fn for_window(self, number: u64) -> Rng {
        Rng::new(&[self.seed, self.epoch, self.shard, number])
    }
}
