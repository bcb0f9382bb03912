//! Cuts a stream into blocks of whole frames.

use std::io::{self, Read};
use std::ops::Range;

use arrow_buffer::Buffer;

use super::frame::{self, FOOTER, FrameDecoder, HEADER};
use crate::base::error::{Error, Place, Result};
use crate::records::block::{BlockLimits, RecordBlock};

/// A block is read this many bytes at a time, so that they are checked while they are in the L2 cache.
pub(super) const READ_BYTES: usize = 256 << 10;
/// The kernel copies quickest if bytes lie at the same place within a line of this size, in the file and in memory.
pub(super) const CACHE_LINE: usize = 64;

pub(super) type PendingUnchecked = Box<dyn FnOnce() -> Result<Option<UncheckedBlock>> + Send>;

/// Frames whose lengths have been checked. Their payloads are left for the thread that decodes them to check.
pub(crate) struct UncheckedBlock {
    data: Buffer,
    /// The offset of each frame in `data`, followed by the end of the last one.
    bounds: Vec<usize>,
    /// The decoder as it stood before the first frame.
    start: FrameDecoder,
    /// This many frames at the start have had their payloads checked too.
    pub checked: usize,
    /// The records lack some of their parts, so their positions in `data` say nothing of those in the file.
    pub is_abridged: bool,
    /// The damage that follows the last frame, if there is any.
    pub error: Option<Error>,
}

impl UncheckedBlock {
    pub fn new(data: Buffer, bounds: Vec<usize>, start: FrameDecoder, error: Option<Error>) -> Self {
        Self { data, bounds, start, checked: 0, is_abridged: false, error }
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

    /// Checks the payloads. The block ends before the first that is damaged.
    pub fn check(mut self) -> RecordBlock {
        if self.start.verify_crc
            && let Some((index, error)) =
                (self.checked..self.len()).find_map(|index| Some((index, self.record(index).err()?)))
        {
            self.bounds.truncate(index + 1);
            self.error = Some(error);
        }
        let records = self.bounds.windows(2).map(|frame| frame[0] + HEADER..frame[1] - FOOTER).collect();
        let first = Place { offset: (!self.is_abridged).then_some(self.start.offset), ..self.start.place() };
        let mut block = RecordBlock::new(self.data, records, first, HEADER + FOOTER);
        block.error = self.error;
        block
    }
}

pub(crate) struct StreamBlocks<R> {
    reader: R,
    frames: FrameDecoder,
    limits: BlockLimits,
    /// The start of the frame that did not fit the last block.
    carry: Vec<u8>,
    ended: bool,
}

impl<R: Read> StreamBlocks<R> {
    const FIRST_READ: usize = 32 << 10;

    pub fn new(reader: R, frames: FrameDecoder, limits: BlockLimits) -> Self {
        Self { reader, frames, limits, carry: Vec::new(), ended: false }
    }

    /// Reads until `data` holds a block of whole frames. `filled` bytes of it are input.
    fn fill(&mut self, data: &mut Vec<u8>, filled: &mut usize, bounds: &mut Vec<usize>) -> Result<()> {
        let block_bytes = self.limits.next_block();
        let mut at = 0;
        while !self.limits.is_past(self.frames.record, self.frames.offset) {
            let needs = self.frames.needs(&data[at..*filled])?;
            if needs <= *filled - at {
                at += needs;
                bounds.push(at);
                self.frames.advance(needs);
                continue;
            }
            if at > 0 && at.saturating_add(needs) > block_bytes {
                return Ok(());
            }
            if *filled == data.len() {
                // The buffer grows with the bytes that have arrived, because a declared length may be false.
                let supplied = usize::try_from(self.frames.offset).unwrap_or(usize::MAX).saturating_add(*filled);
                let len = supplied.saturating_mul(4).max(Self::FIRST_READ).min(block_bytes.max(at + needs));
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

impl<R: Read> Iterator for StreamBlocks<R> {
    type Item = UncheckedBlock;

    fn next(&mut self) -> Option<UncheckedBlock> {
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
        Some(UncheckedBlock::new(data.into(), bounds, start, error))
    }
}
