//! Indexes the records of a plain file. The text form has a line of `offset size` for each, as DALI reads it.

use std::fmt::Write;
use std::io::{ErrorKind, Read};

use super::frame::{FOOTER, FrameDecoder, HEADER};
use crate::base::context::Context;
use crate::base::error::Result;
use crate::io::input::RandomAccess;

/// The offset of each frame, followed by the end of the last one.
#[derive(PartialEq)]
pub(crate) struct Index(pub Vec<u64>);

/// Headers are read this many bytes at a time, which stay in the cache.
const READ_BYTES: usize = 128 << 10;
/// After a frame of this size, a read of its own for the next header is cheaper than copying what lies between.
const LARGE_FRAME: usize = 8 << 10;

/// Calls `found` with the end of each frame from where `frames` stands, until it returns false. It checks only headers.
pub(crate) fn hop(
    file: &RandomAccess,
    mut frames: FrameDecoder,
    context: &Context,
    mut found: impl FnMut(u64) -> bool,
) -> Result<()> {
    let (mut reader, mut buffer) = (file.clone(), vec![0; READ_BYTES.min(file.len() as usize).max(HEADER)]);
    // This part of the buffer has the bytes from the offset of `frames` on.
    let (mut held, mut len) = (0..0, 0);
    frames.input_len = Some(file.len());
    loop {
        if held.len() < HEADER {
            context.check_interrupt()?;
            buffer.copy_within(held.clone(), 0);
            (reader.position, held) = (frames.offset + held.len() as u64, 0..held.len());
            let wanted = if len >= LARGE_FRAME { HEADER } else { buffer.len() };
            while held.end < HEADER {
                match reader.read(&mut buffer[held.end..wanted]) {
                    Ok(0) => break,
                    Err(error) if error.kind() == ErrorKind::Interrupted => {}
                    filled => held.end += filled?,
                }
            }
        }
        len = frames.needs(&buffer[held.clone()])?;
        if held.len() < HEADER || len as u64 > file.len() - frames.offset {
            return frames.finish(&file.buffer(frames.offset, len)?);
        }
        held.start = held.end.min(held.start + len);
        frames.advance(len);
        if !found(frames.offset) {
            return Ok(());
        }
    }
}

impl Index {
    /// Indexes the first `most` records, or all if there are fewer.
    pub fn build(file: &RandomAccess, frames: FrameDecoder, most: u64, context: &Context) -> Result<Self> {
        let mut bounds = vec![0];
        hop(file, frames, context, |end| {
            bounds.push(end);
            bounds.len() as u64 <= most
        })?;
        Ok(Self(bounds))
    }

    /// Parses the text form. Returns `None` unless the lines cover a file of `file_len` bytes exactly.
    pub fn parse(text: &[u8], file_len: u64) -> Option<Self> {
        let mut bounds = vec![0];
        let mut numbers =
            str::from_utf8(text).ok()?.trim_start_matches('\u{feff}').split_ascii_whitespace().map(str::parse::<u64>);
        while let Some(offset) = numbers.next() {
            let (offset, size) = (offset.ok()?, numbers.next()?.ok()?);
            if Some(&offset) != bounds.last() || size < (HEADER + FOOTER) as u64 {
                return None;
            }
            bounds.push(offset.checked_add(size)?);
        }
        (bounds.last() == Some(&file_len)).then_some(Self(bounds))
    }

    pub fn to_text(&self) -> String {
        let mut text = String::new();
        for frame in self.0.windows(2) {
            let _ = writeln!(text, "{} {}", frame[0], frame[1] - frame[0]);
        }
        text
    }

    pub fn len(&self) -> u64 {
        self.0.len() as u64 - 1
    }

    /// Returns whether a frame of the right size starts where `record` should.
    pub fn holds(&self, file: &RandomAccess, record: u64) -> bool {
        let (start, end) = (self.0[record as usize], self.0[record as usize + 1]);
        let length = (end - start - (HEADER + FOOTER) as u64).to_le_bytes();
        file.buffer(start, HEADER)
            .is_ok_and(|header| header.starts_with(&length) && super::frame::starts_with_header(&header))
    }
}
