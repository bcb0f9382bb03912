//! Decides the order of an epoch, with no I/O.
//!
//! The rows are divided into *units*, which are shuffled and then shared out between the shards. Each shard takes its
//! units in *windows* that fill the buffer, and shuffles the rows of each window.
//!
//! **This order is a stored format**: a checkpoint holds only a seed, an epoch and counts of steps. `tests/it/training.rs` pins it,
//! together with the constants here, [`RowIndex::into_blocks`], the bytes that each format states in its index, and [`Rng`].

use std::collections::{BTreeMap, VecDeque};
use std::ops::Range;

use super::selection::Numbering;
use crate::base::error::Result;
use crate::base::rng::{GOLDEN_RATIO, Rng};
use crate::interface::row_index::{RowIndex, share};

/// A window has about this many blocks, and a small dataset at least this many.
const BLOCKS_IN_WINDOW: u64 = 256;
const LEAST_BLOCKS: u64 = 1024;
/// A window mixes this many inputs that can only be streamed. Each keeps a file and a decompressor open.
pub(super) const STREAMS: usize = 16;

/// Returns the size of the blocks in which rows are read.
pub(super) fn block_bytes(buffer_bytes: u64, stored_bytes: u64) -> u64 {
    (buffer_bytes / BLOCKS_IN_WINDOW).min(stored_bytes / LEAST_BLOCKS).max(1)
}

/// Rows of one input that are read in order: a block of a seekable input, and all rows of any other.
#[derive(Debug, Clone)]
pub(super) struct Unit {
    pub input: usize,
    pub is_seekable: bool,
    /// These are numbers in the input. If the user has chosen the rows, they are positions among those.
    pub rows: Range<u64>,
    weight: u64,
}

impl Unit {
    pub fn len(&self) -> u64 {
        self.rows.end - self.rows.start
    }

    /// Returns what it has of `rows`, if anything.
    fn within(&self, rows: &Range<u64>) -> Option<Self> {
        let rows = self.rows.start.max(rows.start)..self.rows.end.min(rows.end);
        let weight = || share(self.weight, rows.end - rows.start, self.len());
        (!rows.is_empty()).then(|| Self { weight: weight(), rows: rows.clone(), ..*self })
    }
}

/// Returns the units that hold `spans`, which has some rows of each input.
pub(super) fn units(indexes: &[RowIndex], spans: &[Range<u64>]) -> Vec<Unit> {
    let mut units = Vec::new();
    for (input, (index, span)) in indexes.iter().zip(spans).enumerate() {
        let unit = |group| Unit {
            input,
            is_seekable: index.is_seekable,
            rows: index.rows_of(group..group + 1),
            weight: index.weight(group..group + 1),
        };
        units.extend((0..index.groups()).filter_map(|group| unit(group).within(span)));
    }
    units
}

/// Returns the units that hold the chosen rows in their order, and the number of each of those rows in its input.
pub(super) fn chosen_units(
    indexes: &[RowIndex],
    numbering: &Numbering,
    chosen: &[u64],
) -> Result<(Vec<Unit>, Vec<u64>)> {
    let (mut units, mut rows) = (Vec::<Unit>::new(), Vec::with_capacity(chosen.len()));
    // This is the group that the last unit reads, and its weight.
    let (mut group, mut weight) = (0..0, 0);
    for (position, &number) in (0..).zip(chosen) {
        let (input, row) = numbering.place(number)?;
        let (index, ascends) = (&indexes[input], rows.last() <= Some(&row));
        if !(units.last().is_some_and(|unit| unit.input == input) && ascends && row < group.end) {
            let number = index.group_of(row);
            (group, weight) = (index.rows_of(number..number + 1), index.weight(number..number + 1));
            units.push(Unit { input, is_seekable: index.is_seekable, rows: position..position, weight: 0 });
        }
        if let Some(unit) = units.last_mut() {
            unit.rows.end += 1;
            // A whole block is read for a single row, and a window of very many blocks would be long in coming.
            let least = if unit.is_seekable { weight } else { 0 };
            unit.weight = share(weight, unit.len(), group.end - group.start).max(least);
        }
        rows.push(row);
    }
    Ok((units, rows))
}

pub(super) fn total_rows(units: &[Unit]) -> u64 {
    units.iter().map(Unit::len).sum()
}

/// Returns an input that can only be streamed and has most of the rows, and its weight.
pub(super) fn main_stream(units: &[Unit]) -> Option<(usize, u64)> {
    let (streamed, mut inputs) = (units.iter().filter(|unit| !unit.is_seekable), BTreeMap::<_, [u64; 2]>::new());
    for unit in streamed {
        let [rows, weight] = inputs.entry(unit.input).or_default();
        (*rows, *weight) = (*rows + unit.len(), weight.saturating_add(unit.weight));
    }
    let most = share(total_rows(units), 3, 4);
    inputs.into_iter().find(|(_, [rows, _])| *rows >= most).map(|(input, [_, weight])| (input, weight))
}

/// Says whether shuffling whole streams would leave each of `count` shards with the same parts of them in every epoch.
pub(super) fn are_too_long_to_share(units: &[Unit], count: u64) -> bool {
    let two_shares = share(total_rows(units), 2, count);
    let is_long = |unit: &Unit| !unit.is_seekable && (unit.len() >= two_shares || (units.len() as u64) < count);
    count > 1 && (units.iter().any(is_long) || main_stream(units).is_some())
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
pub(super) fn cut(units: &[Unit], rows: Range<u64>) -> Vec<Unit> {
    let mut before = 0;
    let within = |unit: &Unit| {
        let [start, end] =
            [rows.start, rows.end].map(|row| unit.rows.start + row.saturating_sub(before).min(unit.len()));
        before += unit.len();
        unit.within(&(start..end))
    };
    units.iter().filter_map(within).collect()
}

/// The rows that a window has of one unit.
pub(super) struct Part {
    /// This is the position of the unit among those of the shard.
    pub unit: usize,
    pub rows: Range<u64>,
}

pub(super) fn rows_in(window: &[Part]) -> u64 {
    window.iter().map(|part| part.rows.end - part.rows.start).sum()
}

/// Yields the parts of each window of one shard, in the order of their units.
pub(super) struct Windows {
    pub units: Vec<Unit>,
    unopened: Range<usize>,
    /// The open units take turns. Each comes with its next row.
    turns: VecDeque<(usize, u64)>,
    most_open: usize,
    block_bytes: u64,
    window_bytes: u64,
}

impl Windows {
    /// With `most_open` at one, the rows keep their order.
    pub fn new(units: Vec<Unit>, most_open: usize, block_bytes: u64, buffer_bytes: u64) -> Self {
        // Equal windows leave no small one at the end, which would mix poorly.
        let total = total_weight(&units).max(1);
        let window_bytes = total.div_ceil(total.div_ceil(buffer_bytes));
        Self { unopened: 0..units.len(), units, turns: VecDeque::new(), most_open, block_bytes, window_bytes }
    }
}

impl Iterator for Windows {
    type Item = Vec<Part>;

    fn next(&mut self) -> Option<Vec<Part>> {
        let (mut parts, mut weight) = (BTreeMap::new(), 0_u64);
        while weight < self.window_bytes {
            let opened = self.unopened.by_ref().take(self.most_open - self.turns.len());
            self.turns.extend(opened.map(|number| (number, self.units[number].rows.start)));
            let Some((number, start)) = self.turns.pop_front() else { break };
            let unit = &self.units[number];
            let most = if unit.is_seekable { u64::MAX } else { self.block_bytes.min(unit.weight).max(1) };
            let len = if most >= unit.weight { unit.len() } else { share(unit.len(), most, unit.weight).max(1) };
            let end = start.saturating_add(len).min(unit.rows.end);
            parts.entry(number).or_insert(start..end).end = end;
            weight = weight.saturating_add(share(unit.weight, end - start, unit.len()));
            if end < unit.rows.end {
                self.turns.push_back((number, end));
            }
        }
        (!parts.is_empty()).then(|| parts.into_iter().map(|(unit, rows)| Part { unit, rows }).collect())
    }
}

/// The random numbers of one epoch.
#[derive(Debug, Clone, Copy)]
pub(super) struct Seeds {
    pub seed: u64,
    pub epoch: u64,
}

impl Seeds {
    /// All shards must agree on the order of the units.
    pub fn for_units(self) -> Rng {
        Rng::new(&[self.seed, self.epoch])
    }

    pub fn for_window(self, shard: u64, number: u64) -> Rng {
        Rng::new(&[self.seed, self.epoch, shard, number])
    }

    /// Picks one of `rows`. Each epoch moves on by the golden ratio, so that few epochs cover all parts evenly.
    pub fn row_among(self, rows: u64) -> u64 {
        let fraction = Rng::new(&[self.seed]).at(0).wrapping_add(self.epoch.wrapping_mul(GOLDEN_RATIO));
        ((u128::from(fraction) * u128::from(rows)) >> u64::BITS) as u64
    }
}
