//! Splits one plain file between threads.
//!
//! Nothing in TFRecord marks the start of a record, and a payload may itself look like frames, so
//! starts are never guessed. Each thread reads its block at once, learns from the thread before it
//! where the first record starts, hops over the lengths, and passes the next start on. Only the
//! hopping is serial.

use std::ops::Range;
use std::sync::{Arc, OnceLock};

use super::chunk::{Chunk, Pace};
use super::frame::FrameDecoder;
use crate::error::Result;
use crate::source::RandomAccess;

/// The decoder as it stands at the first record of a block; `None` if reading has ended.
type Baton = Arc<OnceLock<Option<FrameDecoder>>>;

/// The blocks of a file. Each must be read on a thread of its own, or else in order.
pub(crate) struct Blocks {
    file: RandomAccess,
    pace: Pace,
    spare_bytes: usize,
    offset: u64,
    baton: Baton,
}

impl Blocks {
    /// `largest_frame` is a guess at how far a record may reach past the end of its block.
    pub fn new(file: RandomAccess, mut frames: FrameDecoder, pace: Pace, largest_frame: usize) -> Self {
        frames.input_len = Some(file.len());
        Self { file, pace, spare_bytes: largest_frame, offset: frames.offset, baton: Arc::new(Some(frames).into()) }
    }
}

impl Iterator for Blocks {
    type Item = Block;

    fn next(&mut self) -> Option<Block> {
        let start = self.baton.get().map_or(Some(self.offset), |known| Some(known.as_ref()?.offset))?;
        // Blocks end at the same places whether or not the start is known yet, so that batches do too.
        let mut len = 0;
        while self.offset <= start {
            len = self.pace.next_block();
            let blocks = if self.pace.is_steady(len) { (start - self.offset) / len as u64 + 1 } else { 1 };
            self.offset += blocks * len as u64;
        }
        let end = self.offset.min(self.file.len()).min(self.pace.max_bytes);
        let range = start..end;
        if range.is_empty() {
            return None;
        }
        let next = Baton::default();
        Some(Block {
            file: self.file.clone(),
            pace: self.pace,
            spare_bytes: self.spare_bytes.min(len).min((self.file.len() - end) as usize),
            range,
            previous: std::mem::replace(&mut self.baton, Arc::clone(&next)),
            next,
        })
    }
}

/// Stands for the records that start in a range of bytes.
pub(crate) struct Block {
    file: RandomAccess,
    pace: Pace,
    spare_bytes: usize,
    range: Range<u64>,
    previous: Baton,
    next: Baton,
}

impl Block {
    /// `None` if no record that is wanted starts here.
    pub fn read(self) -> Result<Option<Chunk>> {
        let len = (self.range.end - self.range.start) as usize;
        let mut data = Vec::with_capacity(len + self.spare_bytes);
        self.file.append_to(
            &mut data,
            self.range.start,
            len + usize::from(self.file.is_remote()) * self.spare_bytes,
        )?;
        let Some(start) = self.previous.wait().clone() else {
            return Ok(None);
        };
        if start.offset >= self.range.end {
            let _ = self.next.set(Some(start));
            return Ok(None);
        }
        let mut frames = start.clone();
        let mut bounds = vec![(start.offset - self.range.start) as usize];
        let error = self.hop(&mut data, &mut frames, &mut bounds).err().map(|error| error.at(frames.place()));
        if error.is_none() && !self.pace.is_done(&frames) {
            let _ = self.next.set(Some(frames));
        }
        Ok(Some(Chunk::new(data, bounds, start, error)))
    }

    fn hop(&self, data: &mut Vec<u8>, frames: &mut FrameDecoder, bounds: &mut Vec<usize>) -> Result<()> {
        let mut at = bounds[0];
        while frames.offset < self.range.end && !self.pace.is_done(frames) {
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

impl Drop for Block {
    /// However this block ends, the next one must not wait for ever.
    fn drop(&mut self) {
        let _ = self.next.set(None);
    }
}
