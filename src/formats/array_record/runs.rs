//! Divides a file into runs of chunks, each of which one thread checks and decodes into a block.
//!
//! With the footer, dividing takes no reads, and threads read their own runs. Without it, the headers of the chunks
//! are walked. That also suits a read of the first rows, which should not have to decode a footer of millions.

use std::ops::Range;
use std::sync::Arc;

use super::buffer::RecordBuffer;
use super::file::{ChunkFile, check_ends_by, stray_trailer};
use super::footer::{self, Entry, Footer};
use super::reader::ChunkReader;
use crate::base::error::{Error, ErrorKind, Result};
use crate::base::hint::option;
use crate::records::block::{BlockLimits, RecordBlock};
use crate::records::container::{Blocks, PendingBlock};

/// No more than this is allocated on the word of headers alone.
const MAX_RESERVED_BYTES: u64 = 8 << 20;

/// Returns the blocks of the `wanted` records.
pub(super) fn blocks(file: ChunkFile, wanted: Range<u64>, limits: BlockLimits) -> Result<Blocks> {
    let wants_first_rows = wanted.start == 0 && limits.max_records < u64::MAX;
    let footer = if wants_first_rows { None } else { file.footer().map_err(with_hint)? };
    let (mut reader, file) = (file.reader(0), Arc::new(file));
    let mut runs = Runs { file, wanted, limits, offset: 0, record: 0, decoded_len: 0, has_ended: false };
    let pending = |run: Run| -> PendingBlock { Box::new(|| Ok(run.read())) };
    Ok(match footer {
        Some(footer) => {
            let mut next = footer.position(runs.wanted.start);
            if runs.wanted.start > 0 {
                (runs.offset, runs.record) = runs.start_of(&footer, next);
            }
            Box::new(std::iter::from_fn(move || runs.next_listed(&footer, &mut next)).map(pending))
        }
        None => Box::new(std::iter::from_fn(move || runs.next_walked(&mut reader)).map(pending)),
    })
}

fn with_hint(error: Error) -> Error {
    if error.kind() != ErrorKind::CorruptData {
        return error;
    }
    error.with_hint(format!("{} reads the intact records", option("on_corrupt").variant("skip")))
}

/// The position between two runs.
struct Runs {
    file: Arc<ChunkFile>,
    wanted: Range<u64>,
    limits: BlockLimits,
    offset: u64,
    record: u64,
    /// The runs so far decode to this many bytes. A sample measures itself by these, and not by stored ones.
    decoded_len: u64,
    has_ended: bool,
}

impl Runs {
    fn wants_more(&self) -> bool {
        !self.has_ended && self.record < self.wanted.end && self.decoded_len < self.limits.max_bytes
    }

    /// Returns the offset and the first record of an entry. Past the last entry, those are the ends of both.
    fn start_of(&self, footer: &Footer, entry: usize) -> (u64, u64) {
        match footer.entries.get(entry) {
            Some(entry) => (entry.begin, entry.first_record),
            None => (self.file.data_end(), footer.records()),
        }
    }

    fn begin_run(&self) -> Run {
        Run {
            file: Arc::clone(&self.file),
            reader: self.file.reader(0),
            bytes: self.offset..self.offset,
            records: self.record..self.record,
            decoded_len: 0,
            listed: None,
            wanted: self.wanted.clone(),
            error: None,
        }
    }

    /// Adds the chunks up to `end` to a run.
    fn extend(&mut self, run: &mut Run, end: u64, records: u64, decoded_len: u64) {
        (self.offset, self.record) = (end, self.record + records);
        (run.bytes.end, run.records.end) = (self.offset, self.record);
        run.decoded_len = run.decoded_len.saturating_add(decoded_len);
        self.decoded_len = self.decoded_len.saturating_add(decoded_len);
        self.has_ended = end == self.file.data_end();
    }

    /// Takes a run that starts with the entry `next`, and moves that on.
    fn next_listed(&mut self, footer: &Footer, next: &mut usize) -> Option<Run> {
        if !self.wants_more() {
            return None;
        }
        let (mut run, first, block_bytes) = (self.begin_run(), *next, self.limits.next_block() as u64);
        while self.wants_more() && !run.is_full(block_bytes) {
            let Some(entry) = footer.entries.get(*next) else {
                self.extend(&mut run, self.file.data_end(), 0, 0);
                break;
            };
            *next += 1;
            self.extend(&mut run, self.start_of(footer, *next).0, entry.records, entry.decoded_len);
        }
        (run.listed, run.reader.ahead_until) = (Some(footer.entries[first..*next].to_vec()), run.bytes.end);
        Some(run)
    }

    fn next_walked(&mut self, reader: &mut ChunkReader) -> Option<Run> {
        if !self.wants_more() {
            return None;
        }
        let mut run = self.begin_run();
        if let Err(error) = self.walk(reader, &mut run) {
            (run.error, self.has_ended) = (Some(error), true);
        }
        run.reader = reader.fork(run.bytes.clone());
        Some(run)
    }

    /// Reads the bytes of a block, and adds the chunks whose headers are among them to `run`.
    fn walk(&mut self, reader: &mut ChunkReader, run: &mut Run) -> Result<()> {
        let (block_bytes, data_end) = (self.limits.next_block() as u64, self.file.data_end());
        if data_end == 0 {
            self.has_ended = true;
            return Ok(());
        }
        reader.load(self.offset..data_end.min(self.offset + block_bytes))?;
        loop {
            let chunk = reader.chunk(self.offset)?;
            check_ends_by(&chunk, data_end)?;
            let records = chunk.header.records;
            // The header of a metadata chunk has the size of its message, which is no record.
            self.extend(run, chunk.end, records, if records > 0 { chunk.header.decoded_len } else { 0 });
            if self.wanted.start > 0 && self.record <= self.wanted.start {
                (*run, self.decoded_len) = (self.begin_run(), 0);
            }
            if !self.wants_more() || run.is_full(block_bytes) || !reader.holds_header(self.offset) {
                return Ok(());
            }
        }
    }
}

/// Consecutive chunks of any type.
struct Run {
    file: Arc<ChunkFile>,
    reader: ChunkReader,
    bytes: Range<u64>,
    records: Range<u64>,
    decoded_len: u64,
    /// These are the footer's entries for the run, if it was made from them.
    listed: Option<Vec<Entry>>,
    wanted: Range<u64>,
    /// The walk met this error at the end of the run.
    error: Option<Error>,
}

impl Run {
    fn is_full(&self, block_bytes: u64) -> bool {
        self.decoded_len.max(self.bytes.end - self.bytes.start) >= block_bytes
    }

    fn read(mut self) -> Option<RecordBlock> {
        let mut records = RecordBuffer::default();
        records.data.reserve_exact(self.decoded_len.min(MAX_RESERVED_BYTES) as usize);
        let error = self.decode(&mut records).err().map(|error| {
            with_hint(error).at(self.file.place(self.records.start + records.len() as u64, self.bytes.start))
        });
        let mut block = records.into_block(&self.file.name, self.records.start, &self.wanted);
        block.error = error;
        if block.len() > 0 || block.error.is_some() { Some(block) } else { None }
    }

    /// Decodes the chunks, and moves the start of `bytes` past each intact one.
    fn decode(&mut self, records: &mut RecordBuffer) -> Result<()> {
        let mut decoder = self.file.decoder();
        while !self.bytes.is_empty() {
            let (chunk, before) = (self.reader.chunk(self.bytes.start)?, records.len());
            check_ends_by(&chunk, self.bytes.end)?;
            if let Some(entries) = &self.listed {
                footer::check_listed(entries, &chunk)?;
            }
            decoder.decode(&chunk.header, self.reader.data(&chunk)?, records)?;
            if self.listed.is_none() && footer::is_trailer(records, before) {
                records.truncate(before);
                return Err(stray_trailer());
            }
            self.bytes.start = chunk.end;
        }
        if let Some(error) = self.error.take() {
            return Err(error);
        }
        let found = self.records.start + records.len() as u64;
        if self.listed.is_some() {
            return footer::check_count(found, self.records.end);
        }
        if self.bytes.end < self.file.data_end() {
            return Ok(());
        }
        match self.file.footer()? {
            Some(footer) => footer::check_count(found, footer.records()),
            None => self.file.check_missing_footer(),
        }
    }
}
