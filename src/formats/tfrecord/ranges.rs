//! Splits one plain file between threads.
//!
//! Nothing in TFRecord marks the start of a record, and a payload may itself look like frames. So each
//! thread learns from the one before it where its first record starts, and passes the next start on.
//!
//! Waiting for that would let the block fall out of the cache. A thread therefore guesses the start, and
//! checks frames as it reads. That work counts only if the guess proves right.
//!
//! Large frames are instead [located](super::located) before their block is handed out.

use std::ops::Range;
use std::sync::{Arc, OnceLock};

use super::frame::{self, FrameDecoder, starts_with_header};
use super::located::Locator;
use super::stream::{CACHE_LINE, PendingUnchecked, READ_BYTES, UncheckedBlock};
use crate::base::error::Result;
use crate::io::input::RandomAccess;
use crate::records::block::BlockLimits;

/// A cell that receives the decoder as it stands at the first record of a block, or `None` if reading has ended.
type BlockStart = Arc<OnceLock<Option<FrameDecoder>>>;

/// The blocks of a file. Each must be read on a thread of its own, or else in order.
pub(crate) struct FileRanges {
    file: RandomAccess,
    limits: BlockLimits,
    spare_bytes: usize,
    rules: FrameDecoder,
    offset: u64,
    next_start: BlockStart,
    /// This is set until the frames prove to be small.
    locator: Option<Locator>,
}

impl FileRanges {
    /// `largest_frame` is a guess at how far a record may reach past the end of its block.
    pub fn new(file: RandomAccess, mut frames: FrameDecoder, limits: BlockLimits, largest_frame: usize) -> Self {
        frames.input_len = Some(file.len());
        Self {
            locator: Locator::new(&file, &frames, &limits),
            file,
            limits,
            spare_bytes: largest_frame,
            rules: frames.clone(),
            offset: frames.offset,
            next_start: Arc::new(Some(frames).into()),
        }
    }
}

impl Iterator for FileRanges {
    type Item = PendingUnchecked;

    fn next(&mut self) -> Option<PendingUnchecked> {
        let start = self.next_start.get().map_or(Some(self.offset), |known| Some(known.as_ref()?.offset))?;
        // Blocks end at the same places whether or not the start is known yet, so that batches do too.
        let mut len = 0;
        while self.offset <= start {
            let size = self.limits.next_block();
            // The allocator would round a buffer up that is a little more than the round size of a block.
            len = size - self.spare_bytes.min(size / 16).next_multiple_of(CACHE_LINE).min(size / 2);
            let stretch = self.locator.as_ref().map_or(1, Locator::stretch);
            let blocks = if self.limits.is_full_size(size) { (start - self.offset) / len as u64 + stretch } else { 1 };
            self.offset += blocks * len as u64;
        }
        let end = self.offset.min(self.file.len()).min(self.limits.max_bytes);
        let range = start..end;
        if range.is_empty() {
            return None;
        }
        if let Some((locator, Some(Some(start)))) = self.locator.as_ref().map(|it| (it, self.next_start.get()))
            && let Some((frames, after)) = locator.locate(start, end, &self.limits)
        {
            self.next_start = Arc::new(Some(after).filter(|it| !self.limits.is_past(it.record, it.offset)).into());
            return Some(Box::new(|| frames.read().map(Some)));
        }
        self.locator = None;
        let next = BlockStart::default();
        let range = FileRange {
            file: self.file.clone(),
            limits: self.limits.clone(),
            rules: self.rules.clone(),
            spare_bytes: self.spare_bytes.min(len).min((self.file.len() - end) as usize),
            range,
            previous: std::mem::replace(&mut self.next_start, Arc::clone(&next)),
            next,
        };
        Some(Box::new(|| range.read()))
    }
}

/// A range of bytes, which stands for the records that start in it.
struct FileRange {
    file: RandomAccess,
    limits: BlockLimits,
    spare_bytes: usize,
    /// Only the limits and checks of this decoder are used, and not its position.
    rules: FrameDecoder,
    range: Range<u64>,
    previous: BlockStart,
    next: BlockStart,
}

impl FileRange {
    /// Reads the block. Returns `None` if no wanted record starts in the range.
    fn read(self) -> Result<Option<UncheckedBlock>> {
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
        // The next block waits for this step, so it only counts the frames that were checked.
        if checked.first() == Some(&bounds[0]) {
            let offset = |at: usize| self.range.start + at as u64;
            let (mut wanted, last) = (checked.len() - 1, checked[checked.len() - 1]);
            if self.limits.is_past(start.record + wanted as u64, offset(last)) {
                let is_wanted =
                    |&number: &usize| !self.limits.is_past(start.record + number as u64, offset(checked[number]));
                wanted = (0..wanted).take_while(is_wanted).count();
            }
            (frames.record, frames.offset) = (start.record + wanted as u64, offset(checked[wanted]));
            bounds = checked;
            bounds.truncate(wanted + 1);
        }
        let intact = bounds.len() - 1;
        let error = self.hop(&mut data, &mut frames, &mut bounds).err().map(|error| error.at(frames.place()));
        if error.is_none() && !self.limits.is_past(frames.record, frames.offset) {
            let _ = self.next.set(Some(frames));
        }
        let mut block = UncheckedBlock::new(data.into(), bounds, start, error);
        block.checked = intact;
        Ok(Some(block))
    }

    /// Returns the bytes of the range, and the bounds of the consecutive intact frames from the first likely header.
    fn fetch(&self) -> Result<(Vec<u8>, Vec<usize>)> {
        let len = (self.range.end - self.range.start) as usize;
        let (mut data, mut bounds) = (Vec::with_capacity(len + self.spare_bytes), Vec::new());
        if self.file.is_remote() {
            self.file.append_to(&mut data, self.range.start, len + self.spare_bytes)?;
        }
        let mut is_checking = self.rules.verify_crc;
        for from in (data.len()..len).step_by(READ_BYTES) {
            self.file.append_to(&mut data, self.range.start + from as u64, READ_BYTES.min(len - from))?;
            if bounds.is_empty() && is_checking {
                bounds.extend(match self.previous.get() {
                    Some(Some(known)) => Some(known.offset.saturating_sub(self.range.start) as usize),
                    _ if from == 0 => first_header(&data),
                    _ => None,
                });
            }
            is_checking = is_checking && self.check_ahead(&data, &mut bounds).is_ok();
        }
        // The last record reaches past the range. Reading its rest now keeps that out of the step that others wait for.
        while is_checking
            && let Some(&at) = bounds.last().filter(|&&at| at < len)
            && let Ok(needs) = self.rules.needs(&data[at..])
            && let missing @ 1.. = (at + needs).saturating_sub(data.len())
            && at + needs <= len + self.spare_bytes
        {
            self.file.append_to(&mut data, self.range.start + (at + needs - missing) as u64, missing)?;
            is_checking = data.len() == at + needs && self.check_ahead(&data, &mut bounds).is_ok();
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

/// Finds the first header. It looks only near two zero bytes at an even offset, which the upper half of any length has.
pub(super) fn first_header(data: &[u8]) -> Option<usize> {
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
