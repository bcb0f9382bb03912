//! Reads the windows of a schedule in turn, and makes a task of each batch.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::{Arc, Mutex};

use arrow_array::RecordBatch;

use super::order::{self, Part, Windows};
use super::schedule::{Schedule, Stride};
use super::source::{Pick, RowSource, RowStream};
use super::stages::Segment;
use crate::base::context::Context;
use crate::base::error::{Error, ErrorKind, Result};
use crate::base::parallel::{self, Task, task};
use crate::base::sync::lock;
use crate::columns::joining::concat_batches;
use crate::interface::row_reader::RowBlock;

/// The rows of one window, in memory.
#[derive(Default)]
struct Window {
    /// Each comes with the number of its input.
    blocks: Vec<(usize, RowBlock)>,
    /// The rows are in the order of the epoch. Each is a position in `blocks`, and a position among the rows there.
    order: Vec<(u32, u32)>,
}

impl Window {
    fn gather(&self, rows: Range<usize>, source: &RowSource) -> Result<RecordBatch> {
        let pick = |&(number, position): &(u32, u32)| {
            let (input, block) = &self.blocks[number as usize];
            Pick { input: *input, block, position: position as usize }
        };
        source.gather(&Vec::from_iter(self.order[rows].iter().map(pick)))
    }
}

/// How far the reading of one share has come.
struct Cursor {
    share: u64,
    windows: Windows,
    next_window: u64,
    window: Arc<Window>,
    /// This many rows of the share come before the window.
    rows_before: u64,
    /// Rows before this one may not have been loaded.
    least_row: u64,
    /// These are the streamed units that go on in the next window.
    streams: Mutex<HashMap<usize, RowStream>>,
}

impl Cursor {
    fn end(&self) -> u64 {
        self.rows_before + self.window.order.len() as u64
    }
}

/// Yields a task for each batch. It reads the next window when a batch needs it, while the consumer still has batches
/// that were decoded ahead.
pub(super) struct GatheredBatches {
    source: Arc<RowSource>,
    schedule: Schedule,
    next_batch: u64,
    step: u64,
    cursor: Option<Cursor>,
}

impl GatheredBatches {
    pub fn new(source: RowSource, schedule: Schedule, stride: Stride) -> Self {
        let next_batch = schedule.first.saturating_add(stride.first);
        Self { source: Arc::new(source), schedule, next_batch, step: stride.step, cursor: None }
    }

    fn batch(&mut self, mut rows: Range<u64>) -> Result<Task<RecordBatch>> {
        let mut pieces = Vec::new();
        loop {
            let segment =
                self.schedule.rows.slice(rows.start..self.schedule.rows.len()).next().ok_or_else(ended_early)?;
            let cursor = self.cursor_at(&segment, rows.start)?;
            let start = segment.rows.start - cursor.rows_before;
            let len = (segment.rows.end.min(cursor.end()) - segment.rows.start).min(rows.end - rows.start);
            let (window, within) = (Arc::clone(&cursor.window), start as usize..(start + len) as usize);
            (self.cursor, rows.start) = (Some(cursor), rows.start + len);
            if rows.is_empty() {
                let source = Arc::clone(&self.source);
                return Ok(task(move || {
                    pieces.push(window.gather(within, &source)?);
                    Ok(if pieces.len() == 1 {
                        pieces.remove(0)
                    } else {
                        concat_batches(pieces[0].schema_ref(), &pieces)?
                    })
                }));
            }
            // Decoding the last rows now frees this window before the next is read.
            pieces.push(window.gather(within, &self.source)?);
        }
    }

    /// Returns a cursor whose window has the first row of `segment`, which is the row `number` of the schedule.
    fn cursor_at(&mut self, segment: &Segment, number: u64) -> Result<Cursor> {
        let (share, row) = (segment.share, segment.rows.start);
        let kept = self.cursor.take().filter(|cursor| cursor.share == share && cursor.least_row <= row);
        let mut cursor = kept.unwrap_or_else(|| Cursor {
            share,
            windows: self.schedule.shares.windows(share),
            next_window: 0,
            window: Arc::default(),
            rows_before: 0,
            least_row: 0,
            streams: Mutex::default(),
        });
        if row < cursor.end() {
            return Ok(cursor);
        }
        (cursor.rows_before, cursor.window, cursor.least_row) = (cursor.end(), Arc::default(), row);
        let parts = loop {
            let parts = cursor.windows.next().ok_or_else(ended_early)?;
            cursor.next_window += 1;
            match order::rows_in(&parts) {
                len if row < cursor.rows_before + len => break parts,
                len => cursor.rows_before += len,
            }
        };
        // A worker needs few of the blocks if rows are large. The last two batches may be shorter than the others.
        let steps = &self.schedule.steps;
        let is_needed = |other: u64| {
            let batch = |ahead: u64| (number + ahead) / steps.batch_size;
            let is_own = |batch: u64| batch + 2 >= steps.count || batch % self.step == self.next_batch % self.step;
            other >= row && (self.step == 1 || other >= segment.rows.end || is_own(batch(other - row)))
        };
        cursor.window = Arc::new(self.load(&cursor, &parts, is_needed)?);
        Ok(cursor)
    }

    /// Reads a window. `is_needed` tells which rows of the share will be gathered.
    fn load(&self, cursor: &Cursor, parts: &[Part], is_needed: impl Fn(u64) -> bool) -> Result<Window> {
        let mut order = Vec::new();
        for (number, part) in (0..).zip(parts) {
            let len = u32::try_from(part.rows.end - part.rows.start);
            let len = len.map_err(|_| Error::unsupported("a block has too many rows to shuffle"))?;
            order.extend((0..len).map(|row| (number, row)));
        }
        if let Some(seeds) = self.schedule.shares.seeds {
            seeds.for_window(cursor.share, cursor.next_window - 1).shuffle(&mut order);
        }
        let units = &cursor.windows.units;
        // A stream must pass all its rows anyway.
        let mut wanted = Vec::from_iter(parts.iter().map(|part| (part, !units[part.unit].is_seekable)));
        for (row, &(part, _)) in (cursor.rows_before..).zip(&order) {
            let is_wanted = &mut wanted[part as usize].1;
            *is_wanted = *is_wanted || is_needed(row);
        }
        let context = self.source.context.for_waiting(self.source.is_remote);
        let read = |&(part, is_wanted): &(&Part, bool), context: &Context| match is_wanted {
            true => self.read(cursor, part, context),
            false => Ok(Vec::new()),
        };
        let (mut blocks, mut positions, mut first_blocks) = (Vec::new(), Vec::<Range<usize>>::new(), Vec::new());
        for (part, read) in parts.iter().zip(parallel::map(&wanted, context.threads(), &context, read)?) {
            first_blocks.push((!read.is_empty()).then_some(blocks.len()));
            for (block, own) in read {
                blocks.push((units[part.unit].input, block));
                positions.push(own);
            }
        }
        for place in &mut order {
            let (Some(mut number), mut row) = (first_blocks[place.0 as usize], place.1 as usize) else { continue };
            while row >= positions[number].len() {
                (number, row) = (number + 1, row - positions[number].len());
            }
            *place = (number as u32, (positions[number].start + row) as u32);
        }
        Ok(Window { blocks, order })
    }

    /// Returns the blocks that hold a part, each with the positions of its rows.
    fn read(&self, cursor: &Cursor, part: &Part, context: &Context) -> Result<Vec<(RowBlock, Range<usize>)>> {
        let (source, unit, rows) = (&*self.source, &cursor.windows.units[part.unit], part.rows.clone());
        let chosen = self.schedule.shares.chosen.as_deref();
        let wanted = chosen.map(|chosen| &chosen[rows.start as usize..rows.end as usize]);
        let blocks = if unit.is_seekable {
            wanted.map_or_else(
                || source.read(unit.input, rows.clone()),
                |it| source.read_only(unit.input, &[it], context),
            )?
        } else {
            let rest = rows.start..unit.rows.end;
            let rest = chosen.map_or(rest.clone(), |it| it[rest.start as usize]..it[rest.end as usize - 1] + 1);
            let open = lock(&cursor.streams).remove(&part.unit);
            let mut stream = open.map_or_else(|| source.stream(unit.input, rest), Ok)?;
            let blocks = match wanted {
                Some(wanted) => stream.take_only(wanted, context)?,
                None => stream.take(rows.clone())?,
            };
            if rows.end < unit.rows.end {
                lock(&cursor.streams).insert(part.unit, stream);
            }
            blocks
        };
        let with_positions = |block: RowBlock| match wanted {
            Some(_) => (0..block.len(), block),
            None => (block.position_of(rows.start)..block.position_of(rows.end), block),
        };
        let blocks = Vec::from_iter(blocks.into_iter().map(with_positions).map(|(own, block)| (block, own)));
        if blocks.iter().map(|(_, own)| own.len() as u64).sum::<u64>() != rows.end - rows.start {
            return Err(Error::file_changed().in_file(source.plan.inputs[unit.input].name()));
        }
        Ok(blocks)
    }
}

fn ended_early() -> Error {
    Error::new(ErrorKind::Internal, "an epoch ended early, which is a bug in shardframe")
}

impl Iterator for GatheredBatches {
    type Item = Task<RecordBatch>;

    fn next(&mut self) -> Option<Self::Item> {
        let steps = self.schedule.steps;
        let number = Some(self.next_batch).filter(|&number| number < steps.count)?;
        let batch = self.batch(steps.start(number)..steps.start(number + 1));
        self.next_batch = if batch.is_ok() { number.saturating_add(self.step) } else { steps.count };
        Some(batch.unwrap_or_else(|error| task(|| Err(error))))
    }
}
