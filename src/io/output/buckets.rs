//! Sorts rows into buckets in bounded memory, and gives them back bucket by bucket.
//!
//! Rows wait in memory until they fill a budget. They are then appended to a nameless file as one *run*, which has
//! the buckets in order. So any number of buckets takes one file handle, and each run is read from start to end.

use std::collections::VecDeque;
use std::fs::File;
use std::io::{BufWriter, Seek, Write};
use std::ops::Range;

use arrow_array::{RecordBatch, UInt32Array};
use arrow_ipc::reader::StreamReader;
use arrow_ipc::writer::StreamWriter;
use arrow_select::take::take_record_batch;

use super::SpoolOptions;
use crate::base::error::{Error, Result};
use crate::base::parallel::MemorySize;
use crate::columns::arrays::{compact, logical_bytes, new_batch};
use crate::columns::joining::concat_batches;
use crate::io::input::RandomAccess;

const MEMORY_BYTES: usize = 128 << 20;
/// The rows that a bucket has in different batches are joined up to this size.
const JOINED_BYTES: usize = 4 << 20;
/// A segment of a run starts with the number of its bucket and its length.
const HEADER: usize = 16;

/// A batch whose rows are in the order of their groups.
pub(crate) struct Grouped {
    batch: RecordBatch,
    /// Each group ends before this row.
    ends: Vec<u32>,
    bytes: usize,
}

impl Grouped {
    /// `groups` has a number below `count` for each row. The rows of a group keep their order.
    pub fn new(batch: &RecordBatch, groups: &[u32], count: usize) -> Result<Self> {
        let mut ends = vec![0; count];
        groups.iter().for_each(|&group| ends[group as usize] += 1);
        ends.iter_mut().fold(0, |start, size| start + std::mem::replace(size, start));
        let mut order = vec![0; groups.len()];
        for (&group, row) in groups.iter().zip(0..) {
            order[ends[group as usize] as usize] = row;
            ends[group as usize] += 1;
        }
        let batch =
            if groups.is_sorted() { batch.clone() } else { take_record_batch(batch, &UInt32Array::from(order))? };
        Ok(Self { bytes: logical_bytes(&batch), batch, ends })
    }

    /// Lets go of the larger buffers that the values may lie in.
    pub fn compacted(self) -> Result<Self> {
        Ok(Self { batch: compacted(&self.batch)?, ..self })
    }
}

impl MemorySize for Grouped {
    fn memory_size(&self) -> usize {
        self.bytes + size_of_val(&*self.ends)
    }
}

fn compacted(batch: &RecordBatch) -> Result<RecordBatch> {
    let columns = batch.columns().iter().map(compact).collect::<Result<_>>()?;
    Ok(new_batch(batch.schema(), columns, batch.num_rows())?)
}

/// Some consecutive rows of one of the batches in memory.
struct Slice {
    batch: u32,
    rows: Range<u32>,
}

#[derive(Default)]
struct InMemory {
    /// Each batch comes with the mean size of its rows.
    batches: Vec<(RecordBatch, usize)>,
    buckets: Vec<VecDeque<Slice>>,
    bytes: usize,
}

impl InMemory {
    /// Takes the next rows of a bucket.
    fn pop(&mut self, bucket: usize) -> Result<Option<RecordBatch>> {
        let (mut slices, mut bytes) = (Vec::new(), 0);
        while bytes < JOINED_BYTES
            && let Some(Slice { batch, rows }) = self.buckets.get_mut(bucket).and_then(VecDeque::pop_front)
        {
            let (batch, row_bytes) = &self.batches[batch as usize];
            slices.push(batch.slice(rows.start as usize, rows.len()));
            bytes += rows.len() * row_bytes;
        }
        Ok(match slices.as_slice() {
            [] | [_] => slices.pop(),
            [first, ..] => Some(concat_batches(first.schema_ref(), &slices)?),
        })
    }
}

pub(crate) struct Buckets {
    options: SpoolOptions,
    held: InMemory,
    file: Option<BufWriter<File>>,
    runs: Vec<Range<u64>>,
    /// This counts the rows of each bucket.
    pub rows: Vec<usize>,
}

impl Buckets {
    pub fn new(options: SpoolOptions) -> Self {
        Self { options, held: InMemory::default(), file: None, runs: Vec::new(), rows: Vec::new() }
    }

    /// Adds each group of rows to the bucket that `buckets` names for it.
    pub fn push(&mut self, grouped: Grouped, buckets: impl IntoIterator<Item = usize>) -> Result<()> {
        if !self.options.is_in_memory && self.held.bytes + grouped.bytes > MEMORY_BYTES {
            self.spill()?;
        }
        let (held, mut start) = (&mut self.held, 0);
        for (&end, bucket) in grouped.ends.iter().zip(buckets) {
            let rows = std::mem::replace(&mut start, end)..end;
            self.rows.resize(self.rows.len().max(bucket + 1), 0);
            held.buckets.resize_with(self.rows.len(), VecDeque::new);
            self.rows[bucket] += rows.len();
            if !rows.is_empty() {
                held.buckets[bucket].push_back(Slice { batch: held.batches.len() as u32, rows });
                held.bytes += size_of::<Slice>();
            }
        }
        held.bytes += grouped.bytes;
        let row_bytes = grouped.bytes / grouped.batch.num_rows().max(1);
        held.batches.push((grouped.batch, row_bytes));
        Ok(())
    }

    fn spill(&mut self) -> Result<()> {
        let file = match &mut self.file {
            Some(file) => file,
            none => none.insert(BufWriter::new(self.options.file()?)),
        };
        let (mut held, start, mut segment) = (std::mem::take(&mut self.held), file.stream_position()?, Vec::new());
        for bucket in 0..held.buckets.len() {
            while let Some(batch) = held.pop(bucket)? {
                segment.clear();
                let mut writer = StreamWriter::try_new(&mut segment, batch.schema_ref())?;
                writer.write(&compacted(&batch)?)?;
                file.write_all([bucket, segment.len()].map(|number| (number as u64).to_le_bytes()).as_flattened())?;
                file.write_all(&segment)?;
            }
        }
        self.runs.push(start..file.stream_position()?);
        Ok(())
    }

    pub fn finish(mut self) -> Result<Filled> {
        // Rows that do not fit in memory leave all of it to whoever takes them.
        if self.file.is_some() {
            self.spill()?;
        }
        let file = self.file.map(|file| RandomAccess::file(file.into_inner().map_err(|error| error.into_error())?));
        Ok(Filled {
            held: self.held,
            file: file.transpose()?,
            runs: self.runs,
            count: self.rows.len(),
            bucket: 0,
            run: 0,
        })
    }
}

/// Gives the batches of each bucket in turn, with its number. The rows of a bucket are in the order in which they came.
pub(crate) struct Filled {
    held: InMemory,
    file: Option<RandomAccess>,
    /// These are the unread bytes of each run.
    runs: Vec<Range<u64>>,
    count: usize,
    bucket: usize,
    run: usize,
}

impl Filled {
    fn next_of_bucket(&mut self) -> Result<Option<RecordBatch>> {
        let Some(file) = &self.file else { return self.held.pop(self.bucket) };
        let lost = || Error::corrupt("the rows in a temporary file are damaged");
        while let Some(run) = self.runs.get_mut(self.run) {
            if !run.is_empty() {
                let header = file.buffer(run.start, HEADER)?;
                let &[bucket, len] = header.as_chunks().0 else { return Err(lost()) };
                if u64::from_le_bytes(bucket) == self.bucket as u64 {
                    let start = run.start + HEADER as u64;
                    run.start = start.saturating_add(u64::from_le_bytes(len));
                    let mut reader = StreamReader::try_new_buffered(file.section(start..run.start), None)?;
                    return Ok(Some(reader.next().ok_or_else(lost)??));
                }
            }
            self.run += 1;
        }
        Ok(None)
    }
}

impl Iterator for Filled {
    type Item = Result<(usize, RecordBatch)>;

    fn next(&mut self) -> Option<Self::Item> {
        while self.bucket < self.count {
            if let Some(batch) = self.next_of_bucket().transpose() {
                return Some(batch.map(|batch| (self.bucket, batch)));
            }
            (self.bucket, self.run) = (self.bucket + 1, 0);
        }
        None
    }
}
