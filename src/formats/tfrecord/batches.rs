//! Decodes a chunk into batches.

use std::sync::Arc;

use arrow_array::RecordBatch;

use super::chunk::Chunk;
use crate::base::error::Result;
use crate::records::example::{Backing, Decoder, GROUP_ROWS, Selection};

/// Gives the rows before a fault and then its error, so that a row limit can stop short of it.
pub(crate) struct ChunkBatches {
    chunk: Chunk,
    selection: Arc<Selection>,
    max_rows: usize,
    next_record: usize,
}

impl ChunkBatches {
    /// A chunk bounds the values in a batch. `max_bytes` bounds the room that nulls take besides.
    pub fn new(chunk: Chunk, selection: Arc<Selection>, max_bytes: usize) -> Self {
        Self { max_rows: (max_bytes / selection.least_row_bytes().max(1)).max(1), chunk, selection, next_record: 0 }
    }
}

impl Iterator for ChunkBatches {
    type Item = Result<RecordBatch>;

    fn next(&mut self) -> Option<Self::Item> {
        let chunk = &mut self.chunk;
        let records = self.next_record..chunk.len().min(self.next_record.saturating_add(self.max_rows));
        if records.is_empty() {
            return chunk.error.take().map(Err);
        }
        self.next_record = records.end;
        let mut decoder = Decoder::new(&self.selection, records.len(), chunk.bytes(&records));
        let backing = Backing::shared(&chunk.data);
        let pushed = records.clone().step_by(GROUP_ROWS).try_for_each(|first| {
            let mut group = first..records.end.min(first + GROUP_ROWS);
            chunk.warm(group.clone());
            if decoder.push_group(group.clone().map(|index| chunk.record(index).ok()), &backing) {
                return Ok(());
            }
            group.try_for_each(|index| decoder.push(chunk.record(index)?, &backing, || chunk.place(index)))
        });
        if let Err(error) = pushed {
            self.next_record = chunk.len();
            chunk.error = Some(error);
        }
        Some(decoder.finish())
    }
}
