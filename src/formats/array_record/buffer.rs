//! Holds records that lie one after another in memory.

use std::ops::Range;
use std::sync::Arc;

use crate::base::error::Place;
use crate::records::block::RecordBlock;

#[derive(Default)]
pub(super) struct RecordBuffer {
    pub data: Vec<u8>,
    pub ranges: Vec<Range<usize>>,
}

impl RecordBuffer {
    pub fn len(&self) -> usize {
        self.ranges.len()
    }

    pub fn record(&self, index: usize) -> &[u8] {
        &self.data[self.ranges[index].clone()]
    }

    /// Adds the record that `append` writes.
    pub fn push(&mut self, append: impl FnOnce(&mut Vec<u8>)) {
        let start = self.data.len();
        append(&mut self.data);
        self.ranges.push(start..self.data.len());
    }

    /// Keeps the first `len` records, and no bytes past them.
    pub fn truncate(&mut self, len: usize) {
        self.ranges.truncate(len);
        self.data.truncate(self.ranges.last().map_or(0, |last| last.end));
    }

    /// Makes a block of the `wanted` records. `first` is the number that the first of all has in its file.
    pub fn into_block(mut self, file: &Arc<str>, first: u64, wanted: &Range<u64>) -> RecordBlock {
        let [from, to] = [wanted.start, wanted.end].map(|row| row.saturating_sub(first).min(self.len() as u64));
        self.ranges.truncate(to as usize);
        self.ranges.drain(..from.min(to) as usize);
        let place = Place { file: Some(Arc::clone(file)), record: Some(first + from), offset: None };
        RecordBlock::new(self.data.into(), self.ranges, place, 0)
    }
}
