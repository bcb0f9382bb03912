//! Runs of whole frames, which are the unit that a thread checks and decodes.

use std::io::{self, Read};
use std::ops::Range;

use arrow_buffer::Buffer;

use super::frame::{self, FrameDecoder};
use crate::base::error::{Error, Place, Result};
use crate::records::example::Survey;

/// How much of an input goes into a chunk, and how much of it is wanted at all.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Pace {
    block_bytes: usize,
    full_block_bytes: usize,
    pub max_records: u64,
    /// No record that starts past this is wanted.
    pub max_bytes: u64,
}

impl Pace {
    const FIRST_SMALL_BLOCK: usize = 64 << 10;

    /// With a limit on records the blocks start small, so that a few rows are quick.
    pub fn new(block_bytes: usize, max_records: Option<u64>) -> Self {
        Self {
            block_bytes: max_records.map_or(block_bytes, |_| block_bytes.min(Self::FIRST_SMALL_BLOCK)),
            full_block_bytes: block_bytes,
            max_records: max_records.unwrap_or(u64::MAX),
            max_bytes: u64::MAX,
        }
    }

    pub fn next_block(&mut self) -> usize {
        let block = self.block_bytes;
        self.block_bytes = block.saturating_mul(2).min(self.full_block_bytes);
        block
    }

    /// Whether all blocks from here on have `len` bytes.
    pub fn is_steady(&self, len: usize) -> bool {
        len == self.full_block_bytes
    }

    pub fn is_limited(&self) -> bool {
        self.block_bytes < self.full_block_bytes
    }

    #[inline]
    pub fn is_done(&self, frames: &FrameDecoder) -> bool {
        frames.record >= self.max_records || frames.offset >= self.max_bytes
    }
}

/// Frames whose lengths are checked, but not yet their payloads.
pub(crate) struct Chunk {
    pub data: Buffer,
    /// Where each frame starts in `data`, and where the last one ends.
    bounds: Vec<usize>,
    /// The decoder as it stood before the first frame.
    start: FrameDecoder,
    /// So many frames at the start have had their payloads checked too.
    pub checked: usize,
    /// What follows the last frame, if that is damage.
    pub error: Option<Error>,
}

impl Chunk {
    pub fn new(data: Vec<u8>, bounds: Vec<usize>, start: FrameDecoder, error: Option<Error>) -> Self {
        let data = Buffer::from_vec(data);
        Self { data, bounds, start, checked: 0, error }
    }

    pub fn len(&self) -> usize {
        self.bounds.len() - 1
    }

    /// Leaves out the records whose numbers are below `first`.
    pub fn starting_at(mut self, first: u64) -> Self {
        let passed = first.saturating_sub(self.start.record).min(self.len() as u64) as usize;
        self.start.offset += self.bytes(&(0..passed)) as u64;
        self.start.record += passed as u64;
        self.bounds.drain(..passed);
        self.checked = self.checked.saturating_sub(passed);
        self
    }

    pub fn bytes(&self, records: &Range<usize>) -> usize {
        self.bounds[records.end] - self.bounds[records.start]
    }

    pub fn place(&self, index: usize) -> Place {
        Place {
            file: self.start.file.clone(),
            record: Some(self.start.record + index as u64),
            offset: Some(self.start.offset + self.bytes(&(0..index)) as u64),
        }
    }

    #[inline]
    pub fn record(&self, index: usize) -> Result<&[u8]> {
        let frame = &self.data[self.bounds[index]..self.bounds[index + 1]];
        frame::payload(frame, self.start.verify_crc && index >= self.checked)
            .map_err(|error| error.at(self.place(index)))
    }

    /// Brings the starts of some records into the cache all at once, which is quicker than one by one.
    pub fn warm(&self, records: Range<usize>) {
        std::hint::black_box(self.bounds[records].iter().fold(0, |all, &at| all | self.data[at + frame::HEADER]));
    }

    /// Adds the records to `survey`. After an error it holds those that came before.
    pub fn survey(&self, survey: &mut Survey, records: usize) -> Result<()> {
        (0..records.min(self.len()))
            .try_for_each(|index| survey.add(self.record(index)?, &self.data, || self.place(index)))
    }
}

/// Cuts a stream into chunks.
pub(crate) struct StreamChunks<R> {
    reader: R,
    frames: FrameDecoder,
    pace: Pace,
    /// The start of the frame that did not fit the last chunk.
    carry: Vec<u8>,
    ended: bool,
}

impl<R: Read> StreamChunks<R> {
    const FIRST_READ: usize = 32 << 10;

    pub fn new(reader: R, frames: FrameDecoder, pace: Pace) -> Self {
        Self { reader, frames, pace, carry: Vec::new(), ended: false }
    }

    /// Reads until `data` holds a block of whole frames. `filled` bytes of it are input.
    fn fill(&mut self, data: &mut Vec<u8>, filled: &mut usize, bounds: &mut Vec<usize>) -> Result<()> {
        let block = self.pace.next_block();
        let mut at = 0;
        while !self.pace.is_done(&self.frames) {
            let needs = self.frames.needs(&data[at..*filled])?;
            if needs <= *filled - at {
                at += needs;
                bounds.push(at);
                self.frames.advance(needs);
                continue;
            }
            if at > 0 && at.saturating_add(needs) > block {
                return Ok(());
            }
            if *filled == data.len() {
                // Room follows what the input has supplied, not what a length declares.
                let supplied = usize::try_from(self.frames.offset).unwrap_or(usize::MAX).saturating_add(*filled);
                let len = supplied.saturating_mul(4).max(Self::FIRST_READ).min(block.max(at + needs));
                data.try_reserve_exact(len - *filled).map_err(io::Error::from)?;
                data.resize(len, 0);
            }
            match self.reader.read(&mut data[*filled..])? {
                0 => {
                    self.frames.finish(&data[at..*filled])?;
                    break;
                }
                len => *filled += len,
            }
        }
        self.ended = true;
        Ok(())
    }
}

impl<R: Read> Iterator for StreamChunks<R> {
    type Item = Chunk;

    fn next(&mut self) -> Option<Chunk> {
        if self.ended {
            return None;
        }
        let start = self.frames.clone();
        let mut data = std::mem::take(&mut self.carry);
        let (mut filled, mut bounds) = (data.len(), vec![0]);
        let error = self.fill(&mut data, &mut filled, &mut bounds).err().map(|error| error.at(self.frames.place()));
        self.ended |= error.is_some();
        let end = bounds[bounds.len() - 1];
        if !self.ended {
            self.carry = data[end..filled].to_vec();
        }
        data.truncate(end);
        Some(Chunk::new(data, bounds, start, error))
    }
}
