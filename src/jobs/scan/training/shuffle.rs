//! Reads the windows of a shuffled epoch in turn, and makes a task of each batch.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::{Arc, Mutex};

use arrow_array::RecordBatch;

use super::order::{Part, Seeds, Steps, Windows};
use super::source::{Pick, RowSource, RowStream};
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
        let pick = |&(number, row): &(u32, u32)| {
            let (input, block) = &self.blocks[number as usize];
            Pick { input: *input, block, row: block.first_row + u64::from(row) }
        };
        source.gather(&Vec::from_iter(self.order[rows].iter().map(pick)))
    }
}

/// Yields a task for each batch. It reads the next window when a batch needs it, while the consumer still has batches
/// that were decoded ahead.
pub(super) struct ShuffledBatches {
    source: Arc<RowSource>,
    windows: Windows,
    seeds: Seeds,
    steps: Steps,
    next_batch: u64,
    next_window: u64,
    window: Arc<Window>,
    /// This many rows of the shard come before the window.
    rows_before: u64,
    /// These are the streamed units that go on in the next window.
    streams: Mutex<HashMap<usize, RowStream>>,
}

impl ShuffledBatches {
    pub fn new(source: RowSource, windows: Windows, seeds: Seeds, steps: Steps, start_batch: u64) -> Self {
        Self {
            source: Arc::new(source),
            windows,
            seeds,
            steps,
            next_batch: start_batch,
            next_window: 0,
            window: Arc::default(),
            rows_before: 0,
            streams: Mutex::default(),
        }
    }

    fn batch(&mut self, mut rows: Range<u64>) -> Result<Task<RecordBatch>> {
        let mut pieces = Vec::new();
        loop {
            let end = self.rows_before + self.window.order.len() as u64;
            let within = (rows.start - self.rows_before) as usize..(rows.end.min(end) - self.rows_before) as usize;
            if rows.end <= end {
                let (window, source) = (Arc::clone(&self.window), Arc::clone(&self.source));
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
            if rows.start < end {
                pieces.push(self.window.gather(within, &self.source)?);
                rows.start = end;
            }
            (self.window, self.rows_before) = (Arc::default(), end);
            self.read_window_with(rows.start)?;
        }
    }

    /// Reads the window that has this row of the shard, and none before it.
    fn read_window_with(&mut self, row: u64) -> Result<()> {
        let indexes = self.source.plan.indexes();
        let parts = loop {
            let parts = self.windows.next(|input| indexes[input].is_seekable);
            let len: u64 = parts.iter().map(|part| part.rows.end - part.rows.start).sum();
            self.next_window += 1;
            match len {
                0 => return Err(Error::new(ErrorKind::Internal, "an epoch ended early, which is a bug in shardframe")),
                _ if row < self.rows_before + len => break parts,
                _ => self.rows_before += len,
            }
        };
        let context = self.source.context.for_waiting(self.source.is_remote);
        let (source, units, streams) = (&*self.source, &self.windows.units, &self.streams);
        let read = |Part { unit: number, rows }: &Part, _: &_| {
            let unit = &units[*number];
            if indexes[unit.input].is_seekable {
                return source.read(unit.input, rows.clone());
            }
            let open = lock(streams).remove(number);
            let mut stream = open.map_or_else(|| source.stream(unit.input, rows.start..unit.rows.end), Ok)?;
            let blocks = stream.take(rows.clone())?;
            if rows.end < unit.rows.end {
                lock(streams).insert(*number, stream);
            }
            Ok(blocks)
        };
        let mut window = Window::default();
        for (part, blocks) in parts.iter().zip(parallel::map(&parts, context.threads(), &context, read)?) {
            for block in blocks {
                let [start, end] = [part.rows.start, part.rows.end]
                    .map(|row| u32::try_from(row.clamp(block.first_row, block.rows().end) - block.first_row));
                let too_many = |_| Error::unsupported("a block has too many rows to shuffle").in_file(&block.file);
                let number = window.blocks.len() as u32;
                window.order.extend((start.map_err(too_many)?..end.map_err(too_many)?).map(|row| (number, row)));
                window.blocks.push((units[part.unit].input, block));
            }
        }
        self.seeds.for_window(self.next_window - 1).shuffle(&mut window.order);
        self.window = Arc::new(window);
        Ok(())
    }
}

impl Iterator for ShuffledBatches {
    type Item = Task<RecordBatch>;

    fn next(&mut self) -> Option<Self::Item> {
        let number = Some(self.next_batch).filter(|&number| number < self.steps.count)?;
        let batch = self.batch(self.steps.start(number)..self.steps.start(number + 1));
        self.next_batch = if batch.is_ok() { number + 1 } else { self.steps.count };
        Some(batch.unwrap_or_else(|error| task(|| Err(error))))
    }
}
