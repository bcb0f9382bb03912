//! Walks a stream from intact record to intact record, and says what lies between.
//!
//! A header with one wrong byte still tells its length. After worse damage the next header is searched
//! for, which could be one inside a payload that itself holds records; `resume` tells the two apart.

use std::io::Read;

use super::frame::{self, FOOTER, FrameDecoder, HEADER, checksum, starts_with_header};
use crate::base::error::{Error, ErrorKind, Place, Result};
use crate::io::input::read_exactly;

const READ_BYTES: usize = 256 << 10;
/// These bound the search past damage, in bytes and in chains of consecutive records. Both keep recovery linear.
const HORIZON_BYTES: usize = 64 << 20;
const HORIZON_CHAINS: usize = 4;

pub(crate) enum Step<'a> {
    Frame(&'a [u8], Place),
    /// The error, and the number of bytes that were skipped.
    Damage(Error, u64),
}

pub(crate) struct Walker<R> {
    reader: R,
    frames: FrameDecoder,
    buffer: Vec<u8>,
    /// The index in `buffer` of the byte at `frames.offset`. All other positions count from there.
    start: usize,
    has_ended: bool,
    /// Damage in the compression, after which nothing can be read.
    broken: Option<Error>,
}

/// Returns the length of the frame that a header declares, if at most one of its bytes is wrong.
pub(crate) fn repaired_len(bytes: &[u8]) -> Option<usize> {
    let (&length, stored) = bytes.first_chunk::<HEADER>()?.split_first_chunk::<8>()?;
    let wrong_bytes = checksum(&length).iter().zip(stored).filter(|(a, b)| a != b).count();
    let mut variants = (0..8 * 256).map(|change: usize| {
        let mut variant = length;
        variant[change / 256] = change as u8;
        variant
    });
    let length = if wrong_bytes <= 1 { length } else { variants.find(|variant| checksum(variant) == stored)? };
    (u32::try_from(u64::from_le_bytes(length)).ok()? as usize).checked_add(HEADER + FOOTER)
}

impl<R: Read> Walker<R> {
    pub fn new(reader: R, frames: FrameDecoder) -> Self {
        Self {
            reader,
            frames: FrameDecoder { verify_crc: true, ..frames },
            buffer: Vec::new(),
            start: 0,
            has_ended: false,
            broken: None,
        }
    }

    /// Returns the bytes from the current position. There are at least `len`, unless the input ends first.
    fn peek(&mut self, len: usize) -> Result<&[u8]> {
        while self.buffer.len() - self.start < len && !self.has_ended {
            if self.start > self.buffer.len() / 2 {
                self.buffer.drain(..std::mem::take(&mut self.start));
            }
            let wanted = (len - (self.buffer.len() - self.start)).max(READ_BYTES);
            self.buffer.reserve(READ_BYTES);
            match read_exactly(&mut self.reader, &mut self.buffer, wanted) {
                Ok(is_whole) => self.has_ended = !is_whole,
                Err(error) if error.kind() == ErrorKind::CorruptData => {
                    (self.has_ended, self.broken) = (true, Some(error))
                }
                Err(error) => return Err(error),
            }
        }
        Ok(&self.buffer[self.start..])
    }

    /// Skips `len` bytes, or all that are left, and returns how many it skipped.
    fn pass(&mut self, len: usize) -> Result<u64> {
        let mut left = len;
        while let step @ 1.. = self.peek(left.min(READ_BYTES))?.len().min(left) {
            (self.start, left) = (self.start + step, left - step);
        }
        self.frames.offset += (len - left) as u64;
        Ok((len - left) as u64)
    }

    pub fn next(&mut self) -> Result<Option<Step<'_>>> {
        let place = self.frames.place();
        self.peek(HEADER)?;
        let (damage, len) = match self.frames.needs(&self.buffer[self.start..]) {
            Ok(len) if self.peek(len)?.len() < len => {
                let cut = self.frames.finish(&self.buffer[self.start..]).err();
                let lost = self.broken.take().map(|error| error.with_hint("the rest of the file is lost"));
                let Some(damage) = lost.or(cut) else { return Ok(None) };
                (damage, usize::MAX)
            }
            Ok(len) => match frame::payload(&self.buffer[self.start..][..len], true) {
                Ok(_) => {
                    self.frames.advance(len);
                    self.start += len;
                    return Ok(Some(Step::Frame(&self.buffer[self.start - len..self.start], place)));
                }
                Err(damage) => (damage, len),
            },
            Err(damage) if damage.kind() == ErrorKind::CorruptData => match repaired_len(&self.buffer[self.start..]) {
                Some(len) => (damage, len),
                None => (damage, self.resume()?),
            },
            Err(error) => return Err(error),
        };
        self.pass(len)?;
        self.frames.record += 1;
        let passed = self.frames.offset - place.offset.unwrap_or(0);
        Ok(Some(Step::Damage(damage.at(place), passed)))
    }

    /// Finds where records resume after a header that cannot be repaired.
    fn resume(&mut self) -> Result<usize> {
        let mut first = self.search(1)?;
        while first >= HORIZON_BYTES {
            self.pass(first)?;
            first = self.search(0)?;
        }
        let mut chain = first;
        for _ in 0..HORIZON_CHAINS {
            if self.ends_record(chain) {
                return Ok(chain);
            }
            let end = self.follow(chain)?;
            if end == chain || end >= HORIZON_BYTES {
                break;
            }
            chain = self.search(end)?;
            // Records that stop a checksum short of the next were the payload of another.
            if chain == end + FOOTER {
                return Ok(chain);
            }
        }
        Ok(first)
    }

    /// Returns the position of the first header at or after `from`, or else the end of the input or the horizon.
    fn search(&mut self, from: usize) -> Result<usize> {
        for at in from..HORIZON_BYTES {
            let bytes = self.peek(at + HEADER)?;
            match bytes.get(at..at + HEADER) {
                Some(header) if header[4..8] == [0; 4] && starts_with_header(header) => return Ok(at),
                Some(_) => {}
                None => return Ok(bytes.len()),
            }
        }
        Ok(HORIZON_BYTES)
    }

    /// Follows consecutive headers from `at`, and returns where they stop.
    fn follow(&mut self, mut at: usize) -> Result<usize> {
        while at < HORIZON_BYTES {
            let Some(len) =
                self.peek(at + HEADER)?.get(at..).filter(|bytes| starts_with_header(bytes)).and_then(repaired_len)
            else {
                break;
            };
            at = at.saturating_add(len);
        }
        Ok(at)
    }

    /// Returns whether the bytes up to `end` are one record whose data is intact.
    fn ends_record(&self, end: usize) -> bool {
        self.buffer[self.start..]
            .get(..end)
            .is_some_and(|frame| end >= HEADER + FOOTER && frame::payload(frame, true).is_ok())
    }
}
