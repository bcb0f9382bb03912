//! Samples large records without reading their long values.
//!
//! A record is read by position, with each long value cut short. No checksum covers that, so it only shows
//! whether the record could change a type. One that could is then read whole and checked.

use std::ops::Range;

use arrow_buffer::Buffer;

use super::Survey;
use crate::base::context::Context;
use crate::base::error::{ErrorKind, Result};
use crate::base::wire::{delimited_tag, put_delimited, take_varint};
use crate::io::input::{FileWindow, Input, Position};
use crate::records::container::Container;

/// A field up to this size is taken as it is.
const SHORT_BYTES: u64 = 1024;
/// This many bytes of a long value are kept, which is enough to tell text from an image, and one number from several.
const KEPT_BYTES: usize = 64;
/// This many items of a long list of values or of steps are kept.
const KEPT_ITEMS: usize = 16;
/// Each long item takes a read of its own, and this many tell a list from a single value.
const KEPT_LONG_ITEMS: usize = 2;

/// The messages of an Example or a SequenceExample, from the outside in.
#[derive(Clone, Copy)]
enum Message {
    Record,
    Map { has_steps: bool },
    Entry { has_steps: bool },
    Steps,
    Feature,
    List(Packing),
    Values(Packing),
}

#[derive(Clone, Copy)]
enum Packing {
    Bytes,
    Floats,
    Varints,
}

impl Message {
    fn field(self, tag: u8) -> Option<Self> {
        let number = (1..=3).find(|&number| delimited_tag(number) == tag)?;
        Some(match (self, number) {
            (Self::Record, 1 | 2) => Self::Map { has_steps: number == 2 },
            (Self::Map { has_steps }, 1) => Self::Entry { has_steps },
            (Self::Entry { has_steps: true }, 2) => Self::Steps,
            (Self::Entry { has_steps: false }, 2) | (Self::Steps, 1) => Self::Feature,
            (Self::Feature, _) => {
                Self::List([Packing::Bytes, Packing::Floats, Packing::Varints][usize::from(number) - 1])
            }
            (Self::List(packing), 1) => Self::Values(packing),
            _ => return None,
        })
    }
}

/// Surveys up to `count` records of a local plain file, from the one at `start`, for what they add to `known`. It ends
/// at any damage, which is for the read to report.
pub(super) fn skim(
    container: &dyn Container,
    input: &Input,
    start: &mut Position,
    count: u64,
    known: &Survey,
    context: &Context,
) -> Result<Survey> {
    let mut survey = known.emptied();
    if input.is_remote() || input.size().is_none() || count == 0 {
        return Ok(survey);
    }
    let Some(mut cursor) = container.cursor(input, *start, context)? else { return Ok(survey) };
    let mut file = FileWindow::new(cursor.file());
    let (mut known, mut trial) = (known.clone(), known.clone());
    while survey.records < count && known.has_only_examples() {
        context.check_interrupt()?;
        let Some((range, place)) = cursor.advance() else { break };
        let (short, before) = (shorten(&mut file, range.clone(), Message::Record), trial.findings());
        let is_known = short.is_some_and(|short| trial.add(&short, &short, || place.clone()).is_ok())
            && trial.findings() == before;
        if is_known {
            survey.records += 1;
            survey.bytes += range.end - range.start;
        } else {
            let add = |record: Buffer| {
                [&mut known, &mut survey].into_iter().try_for_each(|it| it.add(&record, &record, || place.clone()))
            };
            match cursor.read().and_then(add) {
                Err(error) if error.kind() == ErrorKind::CorruptData => break,
                added => added?,
            }
            trial = known.clone();
        }
        *start = cursor.next_position();
    }
    Ok(survey)
}

/// Takes a length-delimited field with a one-byte tag off the start of `range`, and returns its tag and its body.
pub(super) fn take_field(file: &mut FileWindow, range: &mut Range<u64>) -> Option<(u8, Range<u64>)> {
    let (&tag, header) = file.get(range.start, 11).ok()?.split_first()?;
    let mut rest = header;
    let len = take_varint(&mut rest)?;
    let start = range.start + 1 + (header.len() - rest.len()) as u64;
    range.start = start.checked_add(len).filter(|&end| end <= range.end && tag & 0x87 == 2)?;
    Some((tag, start..range.start))
}

/// Returns the message with its long values cut short, or `None` for an encoding that hardly any writer uses.
fn shorten(file: &mut FileWindow, mut range: Range<u64>, message: Message) -> Option<Vec<u8>> {
    if let Message::Values(packing) = message {
        let mut kept = file.get(range.start, KEPT_BYTES).ok()?.to_vec();
        // Neither a character nor a varint may be cut in two.
        while !matches!(packing, Packing::Floats) && kept.pop_if(|last| !last.is_ascii()).is_some() {}
        return Some(kept);
    }
    let mut left = if matches!(message, Message::Steps | Message::List(_)) { KEPT_ITEMS } else { usize::MAX };
    let mut short = Vec::new();
    while left > 0 && !range.is_empty() {
        let (tag, body) = take_field(file, &mut range)?;
        if body.end - body.start <= SHORT_BYTES {
            put_delimited(&mut short, tag, file.get(body.start, (body.end - body.start) as usize).ok()?);
            left -= 1;
        } else {
            put_delimited(&mut short, tag, &shorten(file, body, message.field(tag)?)?);
            left = left.saturating_sub(KEPT_ITEMS / KEPT_LONG_ITEMS);
        }
    }
    Some(short)
}
