//! Works out which rows a loader gives, and in which batches, with no I/O.

use std::ops::Range;

use super::loader::{Loader, LoaderState};
use super::order::{self, STREAMS, Seeds, Unit, Windows};
use super::selection::Numbering;
use super::stages::{Segment, Sequence, Steps};
use crate::base::context::Context;
use crate::base::error::{Error, Result};
use crate::base::hint::{self, option};

/// Rows that keep their order are loaded this many bytes at a time.
const ORDERED_WINDOW_BYTES: u64 = 16 << 20;

/// The batches that one of several workers makes: the one at `first`, and then every `step`-th.
///
/// A consumer that asks its workers in turn so gets the same batches from any number of them.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) struct Stride {
    pub first: u64,
    pub step: u64,
}

impl Stride {
    pub const ALL: Self = Self { first: 0, step: 1 };
}

/// The shares of an epoch as its first stage divides it, and the order of each.
pub(super) struct Shares {
    units: Vec<Unit>,
    /// If the user has chosen the rows, this has the number of each in its input.
    pub chosen: Option<Vec<u64>>,
    pub seeds: Option<Seeds>,
    count: u64,
    is_by_weight: bool,
    block_bytes: u64,
    buffer_bytes: u64,
}

impl Shares {
    fn rows(&self, share: u64, all: u64) -> Range<u64> {
        match self.is_by_weight {
            true => order::equal_weights(&self.units, share, self.count),
            false => order::equal_rows(all, share, self.count),
        }
    }

    pub fn units(&self, share: u64) -> Vec<Unit> {
        order::cut(&self.units, self.rows(share, order::total_rows(&self.units)))
    }

    pub fn windows(&self, share: u64) -> Windows {
        match self.seeds {
            Some(_) => Windows::new(self.units(share), STREAMS, self.block_bytes, self.buffer_bytes),
            None => Windows::new(self.units(share), 1, self.block_bytes, ORDERED_WINDOW_BYTES),
        }
    }

    /// Returns the `len` rows of a share in their order. Those that fill no batch come last.
    fn segments(&self, share: u64, len: u64, steps: &Steps) -> [Segment; 3] {
        let dropped = len - steps.rows;
        // The last window has the ends of the streams in every epoch. If it is small, rows are dropped elsewhere.
        let has_same_end = || {
            let windows = self.windows(share);
            windows.units.iter().any(|unit| !unit.is_seekable)
                && windows
                    .enumerate()
                    .last()
                    .is_some_and(|(number, last)| number > 0 && order::rows_in(&last) < 2 * dropped)
        };
        let seeds = self.seeds.filter(|_| dropped > 0 && has_same_end());
        let gap = seeds.map_or(len, |seeds| seeds.row_among(steps.rows + 1));
        let after = len.min(gap + dropped);
        [0..gap, after..len, gap..after].map(|rows| Segment { share, rows })
    }
}

/// What one shard reads of an epoch.
pub(super) struct Schedule {
    pub shares: Shares,
    pub rows: Sequence,
    pub steps: Steps,
    /// A checkpoint has this many of the batches.
    pub seen: u64,
    /// Reading starts at this batch.
    pub first: u64,
}

impl Loader {
    pub(super) fn schedule(&self, context: &Context) -> Result<Schedule> {
        let ((index, _), (earlier, own)) = (self.shard()?, self.stages(context)?);
        let opening = earlier.first().unwrap_or(&own);
        let shares = self.shares(opening.shards, context)?;
        let all = order::total_rows(&shares.units);
        let (rows, steps) = if !earlier.is_empty() {
            let whole = |share| {
                let (rows, steps) = opening.share(all, share, false)?;
                Ok(shares.segments(share, rows.end - rows.start, &steps))
            };
            let mut rest = Sequence::from_iter((0..opening.shards).map(whole).collect::<Result<Vec<_>>>()?.concat());
            for (number, stage) in earlier.iter().enumerate() {
                rest = stage.left(rest.len(), number > 0)?.into_iter().flat_map(|rows| rest.slice(rows)).collect();
            }
            let (rows, steps) = own.share(rest.len(), index, true)?;
            (rest.slice(rows).collect(), steps)
        } else {
            let share = if shares.count == 1 { 0 } else { index };
            let rows = shares.rows(share, all);
            let len = rows.end - rows.start;
            let steps = match self.balances_rows() {
                true => own.share(all, index, false)?.1,
                false => Steps::new(len, [len; 2], own.batch_size, own.drop_last)?,
            };
            (shares.segments(share, len, &steps).into_iter().collect(), steps)
        };
        let (start, left) = (self.state.progress.start_batch, steps.count.checked_sub(own.steps));
        let left = left.ok_or_else(|| Error::invalid("the checkpoint is damaged: it has more steps than its epoch"))?;
        if start > left {
            let message = format!("there is no batch {start}: the epoch has {left}");
            return Err(Error::invalid(message).with_hint(hint::check("start_batch")));
        }
        Ok(Schedule { shares, rows, steps, seen: own.steps, first: own.steps + start })
    }

    /// Orders the units of the epoch for `count` shards. If shards are those of a plain scan, it has only this loader's.
    fn shares(&self, count: u64, context: &Context) -> Result<Shares> {
        let LoaderState { options, progress, .. } = &self.state;
        let (mut units, chosen) = self.units(context)?;
        let seeds = options.shuffle.then_some(Seeds { seed: options.seed, epoch: progress.epoch });
        if let Some(seeds) = seeds {
            seeds.for_units().shuffle(&mut units);
            if order::are_too_long_to_share(&units, count) {
                let all = order::total_rows(&units);
                let first = seeds.row_among(all);
                units = [order::cut(&units, first..all), order::cut(&units, 0..first)].concat();
            }
        }
        let is_divided = self.share(context)?.is_some();
        Ok(Shares {
            units,
            chosen,
            seeds,
            count: if is_divided { 1 } else { count },
            is_by_weight: !self.balances_rows() && self.shard()?.1 > 1,
            block_bytes: self.block_bytes(),
            buffer_bytes: options.buffer_bytes(),
        })
    }

    /// Returns the units in the order of the files or of the chosen rows, and the numbers of those in their inputs.
    pub(super) fn units(&self, context: &Context) -> Result<(Vec<Unit>, Option<Vec<u64>>)> {
        let (plan, indexes, share) = (&self.plan, self.plan.indexes(), self.share(context)?);
        let own = |(input, rows)| match &share {
            Some(share) => share.narrow_rows(input, rows),
            None => rows,
        };
        let spans = plan.limited(plan.spans().enumerate().map(own));
        let Some(chosen) = &self.state.options.rows else { return Ok((order::units(indexes, &spans), None)) };
        let (units, rows) = order::chosen_units(indexes, &Numbering::new(spans), chosen)?;
        // Each step back would read such a file from its start.
        if let Some(unit) = units.iter().find(|unit| !unit.is_seekable).filter(|_| !chosen.is_sorted()) {
            return Err(Error::unsupported("its rows can be read only in their order")
                .in_file(plan.inputs[unit.input].name())
                .with_hint(format!("sort {}, or give {}", option("rows"), option("shuffle").flag(true))));
        }
        Ok((units, Some(rows)))
    }
}
