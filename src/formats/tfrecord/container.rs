//! Implements [`Container`] for TFRecord's frames.

use std::path::PathBuf;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::frame::{FOOTER, FrameDecoder, HEADER};
use super::index::hop;
use super::random::{FrameCursor, FrameFile, FramedInput};
use super::ranges::FileRanges;
use super::salvage::{self, FrameStream};
use super::stream::{StreamBlocks, UncheckedBlock};
use super::walker::Step;
use super::{Compression, OnCorrupt, detect};
use crate::base::context::Context;
use crate::base::error::{Error, Result};
use crate::interface::random::{Purpose, RowFile};
use crate::interface::request::Counted;
use crate::interface::row_map::RowMap;
use crate::io::input::{Input, Opened, Pass, Position, RandomAccess, read_up_to};
use crate::records::block::BlockLimits;
use crate::records::container::{Blocks, Container, PendingBlock, RecordCursor, Visit, map_by_reading};

/// The options for reading frames, which do not depend on the payload.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Framing {
    pub compression: Compression,
    pub verify_crc: bool,
    pub on_corrupt: OnCorrupt,
}

impl Default for Framing {
    fn default() -> Self {
        Self { compression: Compression::Auto, verify_crc: true, on_corrupt: OnCorrupt::Raise }
    }
}

type PendingUnchecked = Box<dyn FnOnce() -> Result<Option<UncheckedBlock>> + Send>;

impl Framing {
    pub(super) fn decoder(&self, input: &Input, context: &Context) -> FrameDecoder {
        FrameDecoder::new(self.verify_crc, &context.limits, Some(Arc::clone(input.name())))
    }

    /// Divides an input into blocks whose payloads are not yet checked.
    pub(super) fn unchecked_blocks(
        &self,
        input: &Input,
        pass: Pass,
        mut limits: BlockLimits,
        context: &Context,
    ) -> Result<Box<dyn Iterator<Item = PendingUnchecked> + Send>> {
        let (rows, mut frames) = (input.wanted_rows(None), self.decoder(input, context));
        limits.max_records = rows.end.min(rows.start.saturating_add(limits.max_records));
        let ready = move |block: UncheckedBlock| -> PendingUnchecked {
            Box::new(move || Ok(Some(block.starting_at(rows.start))))
        };
        let (mut opened, mut framing) = (input.open(pass, context)?, *self);
        if let (Opened::Random(file), OnCorrupt::Raise) = (&mut opened, self.on_corrupt) {
            let head = read_up_to(&mut file.clone(), detect::HEAD)?;
            framing.compression = detect::compression_of(input.name(), &head, self.compression);
            if framing.compression == Compression::None {
                detect::check_start(&head, Compression::None, self.verify_crc)?;
                let bytes = match input.span.as_ref().and_then(|span| span.bytes.clone()) {
                    None if rows.start > 0 => {
                        let near = input.span.as_ref().and_then(|span| span.near).unwrap_or_default();
                        Some(offset_of(rows.start, near, file, &frames, context)?..u64::MAX)
                    }
                    bytes => bytes,
                };
                if let Some(bytes) = bytes {
                    (frames.record, frames.offset, limits.max_bytes) = (rows.start, bytes.start, bytes.end);
                    file.position = bytes.start;
                }
                // Threads would fetch blocks that a few rows do not need.
                if file.is_remote() && limits.starts_small() {
                    frames.input_len = Some(file.len());
                    return Ok(Box::new(StreamBlocks::new(file.clone(), frames, limits).map(ready)));
                }
                let largest_frame = (HEADER + FOOTER).saturating_add(limits.largest_record).saturating_mul(5) / 4;
                let ranges = FileRanges::new(file.clone(), frames, limits, largest_frame);
                return Ok(Box::new(ranges.map(|range| -> PendingUnchecked { Box::new(|| range.read()) })));
            }
        }
        // A sample stays quiet about the damage that it skips, since the read will report it.
        let stream = FrameStream::open(opened, &framing, &frames, (pass == Pass::Last).then_some(context))?;
        Ok(Box::new(StreamBlocks::new(stream, frames, limits).map(ready)))
    }
}

/// Finds where a record of a plain file starts, from a position before it. If there are fewer records, that is the end.
fn offset_of(
    record: u64,
    mut at: Position,
    file: &RandomAccess,
    frames: &FrameDecoder,
    context: &Context,
) -> Result<u64> {
    if at.row < record {
        hop(file, FrameDecoder { record: at.row, offset: at.byte, ..frames.clone() }, context, |frame_end| {
            at = Position { row: at.row + 1, byte: frame_end };
            at.row < record
        })?;
    }
    Ok(at.byte)
}

impl Container for Framing {
    fn blocks(&self, input: &Input, pass: Pass, limits: BlockLimits, context: &Context) -> Result<Blocks> {
        let blocks = self.unchecked_blocks(input, pass, limits, context)?;
        Ok(Box::new(blocks.map(|read| -> PendingBlock { Box::new(|| Ok(read()?.map(UncheckedBlock::check))) })))
    }

    fn compression(&self, input: &Input, context: &Context) -> Result<String> {
        Ok(detect::compression_of(input.name(), &input.head(context)?, self.compression).to_string())
    }

    fn skips_damage(&self) -> bool {
        self.on_corrupt == OnCorrupt::Skip
    }

    fn count(&self, input: &Input, context: &Context) -> Result<u64> {
        FramedInput { input, framing: self, context }.count()
    }

    fn fetch(&self, input: &Input, wanted: &[u64], context: &Context, visit: Visit) -> Result<u64> {
        FramedInput { input, framing: self, context }.fetch(wanted, visit)
    }

    fn walk(&self, input: &Input, context: &Context, visit: Visit, fault: &mut dyn FnMut(Error)) -> Result<()> {
        let mut walker =
            salvage::walk(input.open(Pass::Last, context)?, self.compression, self.decoder(input, context))?;
        while let Some(step) = walker.next()? {
            match step {
                Step::Frame(frame, place) => visit(&frame[HEADER..frame.len() - FOOTER], place)?,
                Step::Damage(error, _) => fault(error),
            }
        }
        Ok(())
    }

    fn stated_rows(&self, input: &Input, context: &Context) -> Result<Option<u64>> {
        if self.skips_damage() { Ok(None) } else { FramedInput { input, framing: self, context }.indexed_rows() }
    }

    fn count_rows(&self, input: &Input, enough: u64, context: &Context) -> Result<Option<Counted>> {
        if self.skips_damage() || input.size().is_none() {
            return Ok(None);
        }
        FramedInput { input: &input.whole(), framing: self, context }.count_rows(enough).map(Some)
    }

    fn locate(&self, input: &Input, offsets: &[u64], context: &Context) -> Result<Option<Vec<Position>>> {
        if self.skips_damage() { Ok(None) } else { FramedInput { input, framing: self, context }.locate(offsets) }
    }

    fn map_rows(&self, input: &Input, purpose: Purpose, context: &Context) -> Result<Option<RowMap>> {
        if purpose == Purpose::Epoch && input.described_rows().is_some() {
            return Ok(None);
        }
        match (FramedInput { input, framing: self, context }).index()? {
            Some(index) => Ok(Some(RowMap::of_rows(index.0))),
            None => map_by_reading(self, input, purpose, context),
        }
    }

    fn open_rows(&self, input: &Input, context: &Context) -> Result<Option<Box<dyn RowFile>>> {
        let file = input.open(Pass::Last, context)?.into_random()?;
        Ok(Some(Box::new(FrameFile { file, frames: self.decoder(input, context) })))
    }

    fn cursor(&self, input: &Input, start: Position, context: &Context) -> Result<Option<Box<dyn RecordCursor>>> {
        let file = input.open(Pass::Peek, context)?.into_random()?;
        if detect::compression_of(input.name(), &file.buffer(0, detect::HEAD)?, self.compression) != Compression::None {
            return Ok(None);
        }
        let frames = FrameDecoder { record: start.row, offset: start.byte, ..self.decoder(input, context) };
        Ok(Some(Box::new(FrameCursor { file, frames, frame_len: 0 })))
    }

    fn index(&self, input: &Input, context: &Context) -> Result<(PathBuf, Vec<u8>, u64)> {
        FramedInput { input, framing: self, context }.build_index()
    }
}
