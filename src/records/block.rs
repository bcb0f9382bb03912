//! Defines blocks of records, which containers make and payloads decode.

use std::ops::Range;
use std::sync::Arc;

use arrow_buffer::Buffer;

use crate::base::error::{Error, Place, Result};
use crate::columns::batching::BatchSize;
use crate::interface::row_reader::RowData;
use crate::io::input::FileWindow;

/// Intact records that share one buffer. One thread decodes a block.
pub(crate) struct RecordBlock {
    data: Buffer,
    records: Vec<Range<usize>>,
    places: Places,
    /// The container stores this many bytes around each record.
    frame_bytes: usize,
    /// The damage that follows the last record. A read gives the records first, so that a row limit can stop short.
    pub error: Option<Error>,
}

enum Places {
    /// The records follow each other in one file, and this is the place of the first.
    From(Place),
    Listed(Vec<Place>),
}

impl RecordBlock {
    /// Makes a block of records that follow each other. `first` must have the number of the first one.
    ///
    /// If `first` has an offset too, the records must lie in `data` as they do in the file, `frame_bytes` apart.
    pub fn new(data: Buffer, records: Vec<Range<usize>>, first: Place, frame_bytes: usize) -> Self {
        Self { data, records, places: Places::From(first), frame_bytes, error: None }
    }

    /// Copies records from anywhere into one block.
    pub fn gather<'a>(records: impl Iterator<Item = (&'a [u8], Place)>) -> Self {
        let (records, places): (Vec<_>, Vec<_>) = records.unzip();
        let (mut data, mut ranges) = (Vec::with_capacity(records.iter().map(|record| record.len()).sum()), Vec::new());
        for record in records {
            ranges.push(data.len()..data.len() + record.len());
            data.extend_from_slice(record);
        }
        Self { data: data.into(), records: ranges, places: Places::Listed(places), frame_bytes: 0, error: None }
    }

    /// Makes a block of some of these records, without a copy.
    pub fn select(&self, indices: impl Iterator<Item = usize>) -> Self {
        let (records, places) = indices.map(|index| (self.range(index), self.place(index))).unzip();
        Self {
            data: self.data.clone(),
            records,
            places: Places::Listed(places),
            frame_bytes: self.frame_bytes,
            error: None,
        }
    }

    pub fn into_row_data(self) -> RowData {
        RowData::Records(self.data, self.records.into())
    }

    pub fn len(&self) -> usize {
        self.records.len()
    }

    /// Returns the buffer that holds the records. Columns may keep slices of it.
    pub fn data(&self) -> &Buffer {
        &self.data
    }

    #[inline]
    pub fn record(&self, index: usize) -> &[u8] {
        &self.data[self.records[index].clone()]
    }

    /// Returns where a record lies in [`data`](Self::data).
    pub fn range(&self, index: usize) -> Range<usize> {
        self.records[index].clone()
    }

    /// Returns the index of the record that has a byte at `offset`, or that ends there.
    pub fn record_at(&self, offset: usize) -> usize {
        let within = self.records.iter().position(|record| record.contains(&offset));
        within.or_else(|| self.records.iter().position(|record| record.end == offset)).unwrap_or(0)
    }

    /// Returns the size of these records with their frames.
    pub fn bytes(&self, records: Range<usize>) -> usize {
        self.records[records].iter().map(|record| record.len() + self.frame_bytes).sum()
    }

    /// Returns the number that a record has in its file.
    pub fn number(&self, index: usize) -> u64 {
        match &self.places {
            Places::From(first) => first.record.unwrap_or(0) + index as u64,
            Places::Listed(places) => places[index].record.unwrap_or(0),
        }
    }

    pub fn place(&self, index: usize) -> Place {
        match &self.places {
            Places::From(first) => Place {
                file: first.file.clone(),
                record: Some(self.number(index)),
                offset: first.offset.map(|offset| offset + (self.records[index].start - self.records[0].start) as u64),
            },
            Places::Listed(places) => places[index].clone(),
        }
    }

    /// Brings the starts of some records into the cache all at once, which is quicker than one by one.
    pub fn prefetch(&self, records: Range<usize>) {
        let starts = self.records[records].iter().filter_map(|record| self.data.get(record.start));
        std::hint::black_box(starts.fold(0, |all, byte| all | byte));
    }
}

/// The limits on how much of an input goes into each block, and on how much of it is read at all.
#[derive(Clone)]
pub(crate) struct BlockLimits {
    block_bytes: usize,
    full_block_bytes: usize,
    /// No more records than this are wanted, from the first of the input's span.
    pub max_records: u64,
    /// No record that starts past this offset is wanted.
    pub max_bytes: u64,
    /// The size of the largest sampled record, which tells how far to read past the end of a block.
    pub largest_record: usize,
    /// If this is set, a container that checks nothing may read large records through it.
    pub abridge: Option<Arc<dyn Abridge>>,
}

/// Reads records without the parts that a projection does not need.
pub(crate) trait Abridge: Send + Sync {
    /// Appends a record that decodes as the one in `range` does.
    fn append(&self, file: &mut FileWindow, range: Range<u64>, out: &mut Vec<u8>) -> Result<()>;
}

impl Default for BlockLimits {
    fn default() -> Self {
        Self::first(None)
    }
}

impl BlockLimits {
    const FIRST_SMALL_BLOCK: usize = 64 << 10;

    /// Creates the limits. With a limit on records the blocks start small, so that reading a few rows is quick.
    pub fn new(block_bytes: usize, max_records: Option<u64>) -> Self {
        Self {
            block_bytes: if max_records.is_some() { block_bytes.min(Self::FIRST_SMALL_BLOCK) } else { block_bytes },
            full_block_bytes: block_bytes,
            max_records: max_records.unwrap_or(u64::MAX),
            max_bytes: u64::MAX,
            largest_record: 0,
            abridge: None,
        }
    }

    /// Asks for the first records, or for all, in blocks of the default size.
    pub fn first(max_records: Option<u64>) -> Self {
        Self::new(BatchSize::default().block_bytes(), max_records)
    }

    /// Returns the numbers of the records that are wanted of `input`. Their end may lie past the last record.
    #[cfg(any(feature = "array-record", feature = "parquet"))]
    pub fn wanted_records(&self, input: &crate::io::input::Input) -> Range<u64> {
        let span = input.wanted_rows(None);
        span.start..span.end.min(span.start.saturating_add(self.max_records))
    }

    /// Returns the size of the next block. Sizes grow fourfold until they are full.
    pub fn next_block(&mut self) -> usize {
        let block = self.block_bytes;
        self.block_bytes = block.saturating_mul(4).min(self.full_block_bytes);
        block
    }

    pub fn is_full_size(&self, block_bytes: usize) -> bool {
        block_bytes == self.full_block_bytes
    }

    pub fn starts_small(&self) -> bool {
        self.block_bytes < self.full_block_bytes
    }

    /// Says whether a record with this number and offset is past what is wanted.
    #[inline]
    pub fn is_past(&self, record: u64, offset: u64) -> bool {
        record >= self.max_records || offset >= self.max_bytes
    }
}
