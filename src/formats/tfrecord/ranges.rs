//! Splits one plain file between threads.
//!
//! Nothing in TFRecord marks the start of a record, and a payload may itself look like frames. So each
//! thread learns from the one before it where its first record starts, and passes the next start on.
//!
//! Waiting for that would let the block fall out of the cache. A thread therefore guesses the start, and
//! checks frames as it reads. That work counts only if the guess proves right.

use std::ops::Range;
use std::sync::{Arc, OnceLock};

use super::frame::{self, FrameDecoder, starts_with_header};
use super::stream::UncheckedBlock;
use crate::base::error::Result;
use crate::io::input::RandomAccess;
use crate::records::block::BlockLimits;

/// Fits the second cache.
const PIECE_BYTES: usize = 256 << 10;

/// The decoder as it stands at the first record of a block; `None` if reading has ended.
type Handoff = Arc<OnceLock<Option<FrameDecoder>>>;

/// The blocks of a file. Each must be read on a thread of its own, or else in order.
pub(crate) struct FileRanges {
    file: RandomAccess,
    limits: BlockLimits,
    spare_bytes: usize,
    rules: FrameDecoder,
    offset: u64,
    handoff: Handoff,
}

impl FileRanges {
    /// `largest_frame` is a guess at how far a record may reach past the end of its block.
    pub fn new(file: RandomAccess, mut frames: FrameDecoder, limits: BlockLimits, largest_frame: usize) -> Self {
        frames.input_len = Some(file.len());
        Self {
            file,
            limits,
            spare_bytes: largest_frame,
            rules: frames.clone(),
            offset: frames.offset,
            handoff: Arc::new(Some(frames).into()),
        }
    }
}

impl Iterator for FileRanges {
    type Item = FileRange;

    fn next(&mut self) -> Option<FileRange> {
        let start = self.handoff.get().map_or(Some(self.offset), |known| Some(known.as_ref()?.offset))?;
        // Blocks end at the same places whether or not the start is known yet, so that batches do too.
        let mut len = 0;
        while self.offset <= start {
            len = self.limits.next_block();
            let blocks = if self.limits.is_full_size(len) { (start - self.offset) / len as u64 + 1 } else { 1 };
            self.offset += blocks * len as u64;
        }
        let end = self.offset.min(self.file.len()).min(self.limits.max_bytes);
        let range = start..end;
        if range.is_empty() {
            return None;
        }
        let next = Handoff::default();
        Some(FileRange {
            file: self.file.clone(),
            limits: self.limits,
            rules: self.rules.clone(),
            spare_bytes: self.spare_bytes.min(len).min((self.file.len() - end) as usize),
            range,
            previous: std::mem::replace(&mut self.handoff, Arc::clone(&next)),
            next,
        })
    }
}

/// Stands for the records that start in a range of bytes.
pub(crate) struct FileRange {
    file: RandomAccess,
    limits: BlockLimits,
    spare_bytes: usize,
    /// For its limits and checks, not for its position.
    rules: FrameDecoder,
    range: Range<u64>,
    previous: Handoff,
    next: Handoff,
}

impl FileRange {
    /// `None` if no record that is wanted starts here.
    pub fn read(self) -> Result<Option<UncheckedBlock>> {
        let (mut data, checked) = self.fetch()?;
        let Some(start) = self.previous.wait().clone() else {
            return Ok(None);
        };
        if start.offset >= self.range.end {
            let _ = self.next.set(Some(start));
            return Ok(None);
        }
        let mut frames = start.clone();
        let mut bounds = vec![(start.offset - self.range.start) as usize];
        for frame in checked.windows(2).filter(|_| checked[0] == (start.offset - self.range.start) as usize) {
            if self.limits.is_past(frames.record, frames.offset) {
                break;
            }
            bounds.push(frame[1]);
            frames.advance(frame[1] - frame[0]);
        }
        let intact = bounds.len() - 1;
        let error = self.hop(&mut data, &mut frames, &mut bounds).err().map(|error| error.at(frames.place()));
        if error.is_none() && !self.limits.is_past(frames.record, frames.offset) {
            let _ = self.next.set(Some(frames));
        }
        let mut block = UncheckedBlock::new(data, bounds, start, error);
        block.checked = intact;
        Ok(Some(block))
    }

    /// The bytes of the range, and the bounds of a run of intact frames from the first thing that looks like one.
    fn fetch(&self) -> Result<(Vec<u8>, Vec<usize>)> {
        let len = (self.range.end - self.range.start) as usize;
        let (mut data, mut bounds) = (Vec::with_capacity(len + self.spare_bytes), Vec::new());
        if self.file.is_remote() {
            self.file.append_to(&mut data, self.range.start, len + self.spare_bytes)?;
        }
        let mut is_going = self.rules.verify_crc;
        for from in (data.len()..len).step_by(PIECE_BYTES) {
            self.file.append_to(&mut data, self.range.start + from as u64, PIECE_BYTES.min(len - from))?;
            if bounds.is_empty() && is_going {
                bounds.extend(match self.previous.get() {
                    Some(Some(known)) => Some(known.offset.saturating_sub(self.range.start) as usize),
                    _ => (from == 0).then(|| first_header(&data)).flatten(),
                });
            }
            is_going = is_going && self.check_ahead(&data, &mut bounds).is_ok();
        }
        Ok((data, bounds))
    }

    /// Adds the ends of the whole frames that follow the last of `bounds`, up to one that is not intact.
    fn check_ahead(&self, data: &[u8], bounds: &mut Vec<usize>) -> Result<()> {
        while let Some(rest) = bounds.last().and_then(|&at| data.get(at..))
            && let Some(frame) = rest.get(..self.rules.needs(rest)?)
        {
            frame::payload(frame, true)?;
            bounds.push(data.len() - rest.len() + frame.len());
        }
        Ok(())
    }

    /// Goes on from the true position, and reads what the last record has beyond the range.
    fn hop(&self, data: &mut Vec<u8>, frames: &mut FrameDecoder, bounds: &mut Vec<usize>) -> Result<()> {
        let mut at = bounds[bounds.len() - 1];
        while frames.offset < self.range.end && !self.limits.is_past(frames.record, frames.offset) {
            let (needs, have) = (frames.needs(&data[at..])?, data.len());
            if needs <= have - at {
                at += needs;
                bounds.push(at);
                frames.advance(needs);
                continue;
            }
            self.file.append_to(data, self.range.start + have as u64, needs - (have - at))?;
            if data.len() == have {
                return frames.finish(&data[at..]);
            }
        }
        Ok(())
    }
}

/// Looks only where two zero bytes lie at an even place, as some do in the upper half of any length.
fn first_header(data: &[u8]) -> Option<usize> {
    let has_zeros = |run: &[u8]| run.as_chunks().0.iter().fold(false, |found, pair| found | (*pair == [0; 2]));
    let runs = (0_usize..).step_by(64).zip(data.chunks(64)).filter(|(_, run)| has_zeros(run));
    let mut places = runs.flat_map(|(at, run)| at.saturating_sub(6)..at + run.len());
    let is_length = |bytes: &[u8; 8]| (1..1 << 32).contains(&u64::from_le_bytes(*bytes));
    places.find(|&at| data[at..].first_chunk().is_some_and(is_length) && starts_with_header(&data[at..]))
}

impl Drop for FileRange {
    /// However this block ends, the next one must not wait for ever.
    fn drop(&mut self) {
        let _ = self.next.set(None);
    }
}
