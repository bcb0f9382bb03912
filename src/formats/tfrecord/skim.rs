//! Samples large records without reading their long values.
//!
//! A record is read by position, with each long value cut short. No checksum covers that, so it only shows
//! whether the record could change a type. One that could is then read whole and checked.

use std::ops::Range;
use std::sync::Arc;

use arrow_buffer::Buffer;

use super::frame::{self, FOOTER, FrameDecoder, HEADER};
use super::{Compression, ReadOptions, detect};
use crate::base::context::Context;
use crate::base::error::{ErrorKind, Result};
use crate::io::input::{Input, Pass, RandomAccess};
use crate::records::example::Survey;
use crate::records::wire::{delimited_tag, put_delimited, take_varint};

/// A field up to this size is taken as it is.
const SHORT_BYTES: u64 = 1024;
const WINDOW_BYTES: usize = 4096;
/// What is kept of a long value: enough to tell text from an image, and one number from several.
const KEPT_BYTES: usize = 64;
/// What is kept of a long list of values or of steps.
const KEPT_ITEMS: usize = 16;

/// The messages of an Example or a SequenceExample, from the outside in.
#[derive(Clone, Copy)]
enum Part {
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

impl Part {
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

/// Adds up to `count` records of a local plain file to `survey`, from the one at `start`: its number and its
/// offset. It ends at any damage, which is for the read to report.
pub(crate) fn skim(
    input: &Input,
    start: (u64, u64),
    count: u64,
    survey: &mut Survey,
    options: &ReadOptions,
    context: &Context,
) -> Result<()> {
    if input.is_remote() || input.size().is_none() {
        return Ok(());
    }
    let mut skimmer =
        Skimmer { file: input.open(Pass::Peek, context)?.into_random()?, window: Buffer::default(), start: 0 };
    let head = skimmer.file.buffer(0, detect::HEAD)?;
    if detect::compression_of(input.name(), &head, options.compression) != Compression::None {
        return Ok(());
    }
    let mut frames = FrameDecoder::new(options.verify_crc, &context.limits, Some(Arc::clone(input.name())));
    (frames.record, frames.offset) = start;
    let mut trial = survey.clone();
    while frames.record < start.0 + count && survey.has_only_examples() {
        context.check_interrupt()?;
        let len = skimmer.bytes(frames.offset, HEADER).and_then(|header| frames.needs(header).ok());
        let Some(len) = len.filter(|&len| len > HEADER && frames.offset + len as u64 <= skimmer.file.len()) else {
            break;
        };
        let short = skimmer.shorten(frames.offset + HEADER as u64..frames.offset + (len - FOOTER) as u64, Part::Record);
        let before = trial.findings();
        let is_known = short.is_some_and(|short| trial.add(&short, &short, || frames.place()).is_ok())
            && trial.findings() == before;
        if is_known {
            survey.records += 1;
            survey.bytes += (len - HEADER - FOOTER) as u64;
        } else {
            let whole = skimmer.file.buffer(frames.offset, len)?;
            match frame::payload(&whole, options.verify_crc)
                .and_then(|record| survey.add(record, record, || frames.place()))
            {
                Err(error) if error.kind() == ErrorKind::CorruptData => break,
                added => added?,
            }
            trial = survey.clone();
        }
        frames.advance(len);
    }
    Ok(())
}

struct Skimmer {
    file: RandomAccess,
    window: Buffer,
    start: u64,
}

impl Skimmer {
    /// `len` bytes from `offset`, or as many as the file has.
    fn bytes(&mut self, offset: u64, len: usize) -> Option<&[u8]> {
        if offset < self.start || offset + len as u64 > self.start + self.window.len() as u64 {
            (self.window, self.start) = (self.file.buffer(offset, len.max(WINDOW_BYTES)).ok()?, offset);
        }
        let rest = &self.window[(offset - self.start) as usize..];
        Some(&rest[..len.min(rest.len())])
    }

    /// `None` for a spelling that hardly any writer uses.
    fn shorten(&mut self, mut range: Range<u64>, part: Part) -> Option<Vec<u8>> {
        if let Part::Values(packing) = part {
            let mut kept = self.bytes(range.start, KEPT_BYTES)?.to_vec();
            // Neither a character nor a varint may be cut in two.
            while !matches!(packing, Packing::Floats) && kept.pop_if(|last| !last.is_ascii()).is_some() {}
            return Some(kept);
        }
        let most = if matches!(part, Part::Steps | Part::List(_)) { KEPT_ITEMS } else { usize::MAX };
        let mut short = Vec::new();
        for _ in 0..most {
            if range.is_empty() {
                break;
            }
            let (&tag, header) = self.bytes(range.start, 11)?.split_first()?;
            let mut rest = header;
            let len = take_varint(&mut rest)?;
            let start = range.start + 1 + (header.len() - rest.len()) as u64;
            range.start = start.checked_add(len).filter(|&end| end <= range.end && tag & 0x87 == 2)?;
            if len <= SHORT_BYTES {
                put_delimited(&mut short, tag, self.bytes(start, len as usize)?);
            } else {
                put_delimited(&mut short, tag, &self.shorten(start..range.start, part.field(tag)?)?);
            }
        }
        Some(short)
    }
}
