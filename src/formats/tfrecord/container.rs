//! Implements [`Container`] for TFRecord's frames.

use std::path::PathBuf;
use std::sync::Arc;

use super::frame::{FOOTER, FrameDecoder, HEADER};
use super::index_file::{self, IndexFile};
use super::options::Framing;
use super::ranges::FileRanges;
use super::row_file::{FrameCursor, FrameFile};
use super::salvage::{self, FrameStream};
use super::stream::{PendingUnchecked, StreamBlocks, UncheckedBlock};
use super::walker::Step;
use super::{Compression, OnCorrupt, counting, detect, headers};
use crate::base::context::Context;
use crate::base::error::{Error, Result};
use crate::interface::row_index::{Effort, IndexRequest, RowIndex};
use crate::interface::row_reader::RowFile;
use crate::io::input::{Input, Opened, Pass, Position, RandomAccess, read_up_to};
use crate::records::block::BlockLimits;
use crate::records::container::{Blocks, Container, PendingBlock, RecordCursor, Visit, count_blocks};

impl Framing {
    pub(super) fn decoder(&self, input: &Input, context: &Context) -> FrameDecoder {
        FrameDecoder::new(self.damage.verify_crc, &context.limits, Some(Arc::clone(input.name())))
    }

    /// Opens the file, unless it is compressed or a pipe.
    fn open_plain(&self, input: &Input, context: &Context) -> Result<Option<RandomAccess>> {
        let head = input.head(context)?;
        if input.size().is_none() || detect::compression_of(input.name(), &head, self.compression) != Compression::None
        {
            return Ok(None);
        }
        detect::check_start(&head, Compression::None, self.damage.verify_crc)?;
        input.open(Pass::Last, context)?.into_random().map(Some)
    }

    /// Returns the path and the text of the index file for `input`, and its count of records.
    pub fn index_file(&self, input: &Input, context: &Context) -> Result<(PathBuf, String, u64)> {
        let (Some(path), Some(file)) = (index_file::path_of(input), self.open_plain(input, context)?) else {
            let error =
                Error::unsupported("only a plain file can be indexed, since a compressed one is read from its start");
            return Err(error.with_hint("converting it to TFRecord decompresses it"));
        };
        let offsets = headers::offsets(&file, self.decoder(input, context), Position::END, context)?;
        Ok((path, index_file::to_text(&offsets), offsets.len() as u64 - 1))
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
        if let (Opened::Random(file), OnCorrupt::Raise) = (&mut opened, self.damage.on_corrupt) {
            let head = read_up_to(&mut file.clone(), detect::HEAD)?;
            framing.compression = detect::compression_of(input.name(), &head, self.compression);
            if framing.compression == Compression::None {
                detect::check_start(&head, Compression::None, self.damage.verify_crc)?;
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
                return Ok(Box::new(FileRanges::new(file.clone(), frames, limits, largest_frame)));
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
        headers::hop(file, FrameDecoder { record: at.row, offset: at.byte, ..frames.clone() }, context, |frame_end| {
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

    fn index(&self, input: &Input, request: &IndexRequest) -> Result<Option<RowIndex>> {
        let IndexRequest { effort, until, context, .. } = *request;
        let stored = IndexFile::beside(input, context);
        if effort == Effort::Stated && stored.is_none() {
            return Ok(None);
        }
        let Some(file) = self.open_plain(input, context)? else {
            return count_blocks(input, request, |input, limits, context| {
                let blocks = self.unchecked_blocks(input, Pass::Last, limits, context)?;
                let sizes = |block: UncheckedBlock| (block.len(), block.bytes(&(0..block.len())), block.error);
                Ok(blocks.filter_map(move |read| Some(read().transpose()?.map(sizes))))
            });
        };
        let frames = self.decoder(input, context);
        Ok(Some(match stored {
            Some(stored) => RowIndex::of_rows(stored.offsets(&file, frames, input, context)?),
            None if effort == Effort::Count => counting::count(&file, frames, until.row, context)?,
            None => RowIndex::of_rows(headers::offsets(&file, frames, until, context)?),
        }))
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

    fn open_rows(&self, input: &Input, context: &Context) -> Result<Option<Box<dyn RowFile>>> {
        let file = input.open(Pass::Last, context)?.into_random()?;
        let has_index_file = !input.is_remote() && IndexFile::beside(input, context).is_some();
        Ok(Some(Box::new(FrameFile { file, frames: self.decoder(input, context), has_index_file })))
    }

    fn cursor(&self, input: &Input, start: Position, context: &Context) -> Result<Option<Box<dyn RecordCursor>>> {
        let file = input.open(Pass::Peek, context)?.into_random()?;
        if detect::compression_of(input.name(), &file.buffer(0, detect::HEAD)?, self.compression) != Compression::None {
            return Ok(None);
        }
        let frames = FrameDecoder { record: start.row, offset: start.byte, ..self.decoder(input, context) };
        Ok(Some(Box::new(FrameCursor { file, frames, frame_len: 0 })))
    }
}
