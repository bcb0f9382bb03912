//! Counts the frames of a plain file by their lengths, on several threads.
//!
//! Each thread guesses where the first frame of its range starts. As in `ranges`, its work counts only once the range
//! before has confirmed that.

use std::ops::Range;

use super::frame::FrameDecoder;
use super::headers::hop;
use super::ranges::first_header;
use crate::base::context::Context;
use crate::base::error::Result;
use crate::base::parallel::{MemorySize, Ordered, task};
use crate::interface::row_index::RowIndex;
use crate::io::input::{Position, RandomAccess};

/// Each range becomes a group of the index, so a later read hops over no more than this to find a row.
const RANGE_BYTES: u64 = 2 << 20;
/// A guess looks this far for a header. Larger frames are few, and quick to count on one thread.
const GUESS_BYTES: [usize; 2] = [4 << 10, 256 << 10];
/// This budget lets each thread run a few ranges ahead.
const AHEAD_BYTES: usize = 64 << 10;

/// The bytes that some consecutive frames fill, and their count.
struct Guess(Option<(Range<u64>, u64)>);

impl MemorySize for Guess {
    fn memory_size(&self) -> usize {
        size_of::<Self>()
    }
}

/// Counts all frames, or stops at `enough`.
pub(super) fn count(file: &RandomAccess, mut frames: FrameDecoder, enough: u64, context: &Context) -> Result<RowIndex> {
    let ranges = (0..file.len().div_ceil(RANGE_BYTES)).map(|number| number * RANGE_BYTES..(number + 1) * RANGE_BYTES);
    let mut guesses = None;
    if file.len() > 2 * RANGE_BYTES && context.threads() > 1 && !file.is_remote() {
        let shared = (file.clone(), frames.clone(), context.uninterrupted());
        let tasks = ranges.clone().map(move |range| {
            let (file, frames, context) = shared.clone();
            task(move || Ok(Guess(guess(&file, frames, range, &context))))
        });
        guesses =
            Some(Ordered::single(Box::new(tasks), AHEAD_BYTES * context.threads(), &context.without_thread_budget()));
    }
    let mut marks = vec![Position::default()];
    for range in ranges {
        let guessed = guesses.as_mut().and_then(Iterator::next).transpose()?;
        match guessed {
            _ if frames.record >= enough => break,
            _ if frames.offset >= range.end.min(file.len()) => continue,
            Some((_, Guess(Some((bytes, count))))) if bytes.start == frames.offset => {
                (frames.record, frames.offset) = (frames.record + count, bytes.end);
                marks.push(Position { row: frames.record, byte: frames.offset });
            }
            // One pass streams an object, where each range would be a request of its own.
            _ => advance(
                file,
                &mut frames,
                if file.is_remote() { u64::MAX } else { range.end },
                enough,
                &mut marks,
                context,
            )?,
        }
    }
    marks.retain(|mark| mark.row < frames.record);
    let offsets = marks.iter().map(|mark| mark.byte).chain([frames.offset]).collect();
    Ok(RowIndex::of_groups(marks.iter().map(|mark| mark.row).collect(), offsets, frames.record, frames.offset))
}

/// Moves `frames` to the first frame at or past `end`, and leaves a mark in each range that it reaches.
fn advance(
    file: &RandomAccess,
    frames: &mut FrameDecoder,
    end: u64,
    enough: u64,
    marks: &mut Vec<Position>,
    context: &Context,
) -> Result<()> {
    hop(file, frames.clone(), context, |frame_end| {
        if frame_end / RANGE_BYTES > frames.offset / RANGE_BYTES {
            marks.push(Position { row: frames.record + 1, byte: frame_end });
        }
        (frames.record, frames.offset) = (frames.record + 1, frame_end);
        frame_end < end && frames.record < enough
    })
}

/// Returns `None` at any fault, which the confirmed pass then meets and reports, if it is real.
fn guess(
    file: &RandomAccess,
    mut frames: FrameDecoder,
    range: Range<u64>,
    context: &Context,
) -> Option<(Range<u64>, u64)> {
    let start = range.start
        + GUESS_BYTES.into_iter().find_map(|len| first_header(&file.buffer(range.start, len).ok()?))? as u64;
    (frames.record, frames.offset) = (0, start);
    advance(file, &mut frames, range.end, u64::MAX, &mut Vec::new(), context).ok()?;
    Some((start..frames.offset, frames.record))
}
