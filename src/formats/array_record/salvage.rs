//! Walks a file from intact chunk to intact chunk, and says what lies between.

use std::ops::Range;

use super::buffer::RecordBuffer;
use super::chunk::{BLOCK, Chunk, SIGNATURE};
use super::decoder::ChunkDecoder;
use super::file::{ChunkFile, check_ends_by, stray_trailer};
use super::footer::{self, Footer};
use super::reader::ChunkReader;
use crate::base::error::{Error, ErrorKind, Place, Result};
use crate::records::block::{BlockLimits, RecordBlock};
use crate::records::container::{Blocks, PendingBlock};

pub(super) enum Step {
    /// The records of a chunk were appended, and this is the place of the first.
    Records(Place),
    /// The error, and the number of bytes that were skipped.
    Damage(Error, u64),
}

pub(super) struct Walker {
    file: ChunkFile,
    reader: ChunkReader,
    decoder: ChunkDecoder,
    /// The error of a damaged footer is reported after the records, where it lies.
    footer: Result<Option<Footer>>,
    offset: u64,
    record: u64,
    has_ended: bool,
}

impl Walker {
    pub fn new(file: ChunkFile) -> Result<Self> {
        let footer = match file.footer() {
            Err(error) if error.kind() != ErrorKind::CorruptData => return Err(error),
            footer => footer,
        };
        let (reader, decoder) = (file.reader(file.data_end()), file.decoder());
        Ok(Self { file, reader, decoder, footer, offset: 0, record: 0, has_ended: false })
    }

    /// Passes one chunk or one damaged place. It appends only the records of an intact chunk to `out`.
    pub fn next(&mut self, out: &mut RecordBuffer) -> Result<Option<Step>> {
        if self.has_ended {
            return Ok(None);
        }
        let (begin, place) = (self.offset, self.file.place(self.record, self.offset));
        let result = if begin < self.file.data_end() { self.pass_chunk(out) } else { self.pass_end() };
        match result {
            Ok(()) => Ok(Some(Step::Records(place))),
            Err(error) if error.kind() == ErrorKind::CorruptData => {
                Ok(Some(Step::Damage(error.at(place), self.offset - begin)))
            }
            Err(error) => Err(error.at(place)),
        }
    }

    fn pass_chunk(&mut self, out: &mut RecordBuffer) -> Result<()> {
        let chunk = match self.chunk() {
            Ok(chunk) => chunk,
            Err(error) if error.kind() == ErrorKind::CorruptData => {
                self.resume(&error)?;
                return Err(error);
            }
            Err(error) => return Err(error),
        };
        (self.offset, self.record) = (chunk.end, self.record + chunk.header.records);
        let before = out.len();
        self.decoder.decode(&chunk.header, self.reader.data(&chunk)?, out)?;
        if !matches!(self.footer, Ok(Some(_))) && footer::is_trailer(out, before) {
            out.truncate(before);
            (self.offset, self.has_ended) = (self.file.len(), true);
            return Err(stray_trailer());
        }
        Ok(())
    }

    fn chunk(&mut self) -> Result<Chunk> {
        let chunk = self.reader.chunk(self.offset)?;
        check_ends_by(&chunk, self.file.data_end())?;
        if let Ok(Some(footer)) = &self.footer {
            footer::check_listed(&footer.entries, &chunk)?;
        }
        Ok(chunk)
    }

    fn pass_end(&mut self) -> Result<()> {
        self.has_ended = true;
        match std::mem::replace(&mut self.footer, Ok(None)) {
            Ok(Some(footer)) => footer::check_count(self.record, footer.records()),
            Ok(None) => self.file.check_missing_footer(),
            Err(error) => {
                self.offset = self.file.len();
                Err(error)
            }
        }
    }

    /// Moves past a chunk whose header cannot be trusted, to the next that the footer or a block header points to.
    fn resume(&mut self, damage: &Error) -> Result<()> {
        let (damaged, end) = (self.offset, self.file.data_end());
        self.offset = end;
        if let Ok(Some(footer)) = &self.footer {
            match footer.entries.get(footer.entries.partition_point(|entry| entry.begin <= damaged)) {
                Some(next) => (self.offset, self.record) = (next.begin, next.first_record),
                None => self.record = footer.records(),
            }
        } else if damage.is_cut() {
            // That the footer is missing too is no further fault.
            self.has_ended = true;
        } else if damaged == 0 {
            self.offset = end.min(SIGNATURE.len() as u64);
        } else {
            for block in ((damaged + 1).next_multiple_of(BLOCK)..end).step_by(BLOCK as usize) {
                if let Some(chunk) = self.reader.chunk_around(block)? {
                    self.offset = end.min(if chunk.start > damaged { chunk.start } else { chunk.end });
                    break;
                }
            }
        }
        Ok(())
    }
}

/// The intact records of a file. They are numbered as if there were no others, so one thread must decode them all.
pub(super) struct Salvage {
    walker: Walker,
    wanted: Range<u64>,
    limits: BlockLimits,
    records: u64,
    decoded_len: u64,
    damaged_places: u64,
    damaged_bytes: u64,
    has_ended: bool,
}

impl Salvage {
    pub fn blocks(file: ChunkFile, wanted: Range<u64>, limits: BlockLimits) -> Result<Blocks> {
        let walker = Walker::new(file)?;
        let mut salvage = Self {
            walker,
            wanted,
            limits,
            records: 0,
            decoded_len: 0,
            damaged_places: 0,
            damaged_bytes: 0,
            has_ended: false,
        };
        let blocks = std::iter::from_fn(move || salvage.next_block());
        Ok(Box::new(blocks.map(|block| -> PendingBlock { Box::new(|| Ok(Some(block))) })))
    }

    fn wants_more(&self, pending: &RecordBuffer) -> bool {
        !self.has_ended
            && self.records + (pending.len() as u64) < self.wanted.end
            && self.decoded_len + (pending.data.len() as u64) < self.limits.max_bytes
    }

    fn next_block(&mut self) -> Option<RecordBlock> {
        let (mut records, block_bytes, mut error) = (RecordBuffer::default(), self.limits.next_block(), None);
        if !self.wants_more(&records) {
            return None;
        }
        while self.wants_more(&records) && records.data.len().max(records.len()) < block_bytes {
            match self.walker.next(&mut records) {
                Ok(Some(Step::Records(_))) => {}
                Ok(Some(Step::Damage(damage, bytes))) => self.note(&damage, bytes),
                Ok(None) => self.finish(),
                Err(failure) => (error, self.has_ended) = (Some(failure), true),
            }
        }
        let first = self.records;
        self.records += records.len() as u64;
        if self.records > self.wanted.start {
            self.decoded_len += records.data.len() as u64;
        }
        let mut block = records.into_block(&self.walker.file.name, first, &self.wanted);
        block.error = error;
        Some(block)
    }

    fn note(&mut self, damage: &Error, bytes: u64) {
        if bytes == 0 {
            return self.walker.file.warn(damage.to_string());
        }
        (self.damaged_places, self.damaged_bytes) = (self.damaged_places + 1, self.damaged_bytes + bytes);
        // The first place is reported at once, since a read that stops early never gets to the total.
        if self.damaged_places == 1 {
            self.walker.file.warn(format!("skipped 1 damaged place of {bytes} bytes: {damage}"));
        } else if damage.is_cut() {
            self.walker.file.warn(damage.to_string());
        }
    }

    fn finish(&mut self) {
        self.has_ended = true;
        let (file, places, bytes) = (&self.walker.file, self.damaged_places, self.damaged_bytes);
        if places > 1 {
            file.warn(format!("{}: skipped {places} damaged places of {bytes} bytes in all", file.name));
        }
    }
}
