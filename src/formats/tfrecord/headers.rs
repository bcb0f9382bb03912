//! Finds the frames of a plain file by following their headers, without reading the data between them.

use std::io::{ErrorKind, Read};

use super::frame::{FrameDecoder, HEADER};
use crate::base::context::Context;
use crate::base::error::Result;
use crate::io::input::{Position, RandomAccess};

/// Headers are read this many bytes at a time, which stay in the cache.
const READ_BYTES: usize = 128 << 10;
/// After a frame of this size, a read of its own for the next header is cheaper than copying what lies between.
const LARGE_FRAME: usize = 8 << 10;
/// Up to this size, a cold disk streams frames faster than it seeks to each header, so it is asked to read ahead.
const STREAMED_FRAME: usize = 256 << 10;
const AHEAD_BYTES: u64 = 4 << 20;

/// Calls `found` with the end of each frame from where `frames` stands, until it returns false. It checks only headers.
pub(crate) fn hop(
    file: &RandomAccess,
    mut frames: FrameDecoder,
    context: &Context,
    mut found: impl FnMut(u64) -> bool,
) -> Result<()> {
    let (mut reader, mut buffer) = (file.clone(), vec![0; READ_BYTES.min(file.len() as usize).max(HEADER)]);
    // This part of the buffer has the bytes from the offset of `frames` on.
    let (mut held, mut len, mut advised) = (0..0, 0, 0);
    frames.input_len = Some(file.len());
    loop {
        if held.len() < HEADER {
            context.check_interrupt()?;
            buffer.copy_within(held.clone(), 0);
            (reader.position, held) = (frames.offset + held.len() as u64, 0..held.len());
            if (LARGE_FRAME..STREAMED_FRAME).contains(&len) && advised < frames.offset + AHEAD_BYTES / 2 {
                file.will_need(advised.max(frames.offset)..frames.offset + AHEAD_BYTES);
                advised = frames.offset + AHEAD_BYTES;
            }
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

/// Returns the offset of each frame up to the row or the byte `until`, followed by the end of the last.
pub(super) fn offsets(
    file: &RandomAccess,
    frames: FrameDecoder,
    until: Position,
    context: &Context,
) -> Result<Vec<u64>> {
    let mut offsets = vec![0];
    hop(file, frames, context, |end| {
        offsets.push(end);
        offsets.len() as u64 <= until.row && end < until.byte
    })?;
    Ok(offsets)
}
