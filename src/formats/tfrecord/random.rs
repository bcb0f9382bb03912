//! Counts, indexes and fetches records without reading the others.

use std::ops::Range;
use std::path::PathBuf;

use arrow_buffer::Buffer;

use super::container::Framing;
use super::frame::{self, FOOTER, FrameDecoder, HEADER};
use super::index::{Index, hop};
use super::{Compression, OnCorrupt, counting, detect};
use crate::base::context::Context;
use crate::base::error::{Error, Place, Result};
use crate::interface::random::{HeldData, RowFile};
use crate::interface::request::Counted;
use crate::interface::row_map::Section;
use crate::io::input::{Input, Pass, Position, RandomAccess};
use crate::io::storage;
use crate::records::block::BlockLimits;
use crate::records::container::{RecordCursor, Visit, unnumbered};

/// A stored index is trusted only after this many records, besides the wanted ones, are found where it says.
const PROBES: u64 = 16;

/// One input, with the options for reading it.
pub(super) struct FramedInput<'a> {
    pub input: &'a Input,
    pub framing: &'a Framing,
    pub context: &'a Context,
}

impl FramedInput<'_> {
    fn frames(&self) -> FrameDecoder {
        self.framing.decoder(self.input, self.context)
    }

    fn index_path(&self) -> Option<PathBuf> {
        self.input.path().map(|path| path.with_added_extension("idx"))
    }

    /// Opens the file, unless it is compressed or a pipe.
    fn plain(&self) -> Result<Option<RandomAccess>> {
        if self.framing.on_corrupt != OnCorrupt::Raise {
            return Err(unnumbered());
        }
        let head = self.input.head(self.context)?;
        if self.input.size().is_none()
            || detect::compression_of(self.input.name(), &head, self.framing.compression) != Compression::None
        {
            return Ok(None);
        }
        detect::check_start(&head, Compression::None, self.framing.verify_crc)?;
        self.input.open(Pass::Last, self.context)?.into_random().map(Some)
    }

    pub fn count(&self) -> Result<u64> {
        let Some(file) = self.plain()? else { return self.fetch_from_stream(&[], None, &mut |_, _| Ok(())) };
        Ok(counting::count(&file, self.frames(), u64::MAX, self.context)?.rows)
    }

    /// Counts by the index if there is one, and otherwise by the lengths of the frames.
    pub fn count_rows(&self, enough: u64) -> Result<Counted> {
        let Some(file) = self.plain()? else {
            return self.fetch_from_stream(&[], Some(enough), &mut |_, _| Ok(())).map(Counted::from);
        };
        let Some(index) = self.stored_index(&file, &[])? else {
            return counting::count(&file, self.frames(), enough, self.context);
        };
        let marks = index.0.iter().zip(0..).map(|(&byte, row)| Position { row, byte });
        Ok(Counted { rows: index.len(), marks: marks.collect() })
    }

    pub fn indexed_rows(&self) -> Result<Option<u64>> {
        let Some(path) = self.index_path() else { return Ok(None) };
        if storage::find_file(&path, self.context)?.is_none() {
            return Ok(None);
        }
        let Some(file) = self.plain()? else { return Ok(None) };
        Ok(self.stored_index(&file, &[])?.map(|index| index.len()))
    }

    pub fn locate(&self, offsets: &[u64]) -> Result<Option<Vec<Position>>> {
        let Some(file) = self.plain()? else { return Ok(None) };
        let (mut positions, mut row) = (Vec::new(), 0);
        let mut pass_frame = |frame_end: u64| {
            row += 1;
            positions.resize(offsets.partition_point(|&offset| offset <= frame_end), Position { row, byte: frame_end });
            positions.len() < offsets.len()
        };
        match self.stored_index(&file, &[])? {
            Some(index) => _ = index.0[1..].iter().all(|&frame_end| pass_frame(frame_end)),
            None => hop(&file, self.frames(), self.context, pass_frame)?,
        }
        Ok(Some(positions))
    }

    /// Returns the offsets of all records of a plain file.
    pub fn index(&self) -> Result<Option<Index>> {
        let Some(file) = self.plain()? else { return Ok(None) };
        match self.stored_index(&file, &[])? {
            None => Index::build(&file, self.frames(), u64::MAX, self.context).map(Some),
            stored => Ok(stored),
        }
    }

    pub fn build_index(&self) -> Result<(PathBuf, Vec<u8>, u64)> {
        let (Some(path), Some(file)) = (self.index_path(), self.plain()?) else {
            let error =
                Error::unsupported("only a plain file can be indexed, since a compressed one is read from its start");
            return Err(error.with_hint("converting it to TFRecord decompresses it"));
        };
        let index = Index::build(&file, self.frames(), u64::MAX, self.context)?;
        Ok((path, index.to_text().into_bytes(), index.len()))
    }

    pub fn fetch(&self, wanted: &[u64], visit: Visit) -> Result<u64> {
        let most = wanted.last().map_or(0, |last| last.saturating_add(1));
        let Some(file) = self.plain()? else { return self.fetch_from_stream(wanted, Some(most), visit) };
        let index = match self.stored_index(&file, wanted)? {
            Some(index) => index,
            None => Index::build(&file, self.frames(), most, self.context)?,
        };
        for &record in wanted.iter().take_while(|&&record| record < index.len()) {
            self.context.check_interrupt()?;
            let (start, end) = (index.0[record as usize], index.0[record as usize + 1]);
            let frames = FrameDecoder { record, offset: start, ..self.frames() };
            frames.needs(&file.buffer(start, HEADER)?)?;
            visit(&read_payload(&file, &frames, (end - start) as usize)?, frames.place())?;
        }
        Ok(index.len())
    }

    /// Reads up to `most` records from the start, and counts them. Only the wanted payloads are checked.
    fn fetch_from_stream(&self, mut wanted: &[u64], most: Option<u64>, visit: Visit) -> Result<u64> {
        let (context, mut count) = (self.context.uninterrupted(), 0);
        for read in self.framing.unchecked_blocks(self.input, Pass::Last, BlockLimits::first(most), &context)? {
            self.context.check_interrupt()?;
            let Some(block) = read()? else { continue };
            let end = count + block.len() as u64;
            let within = wanted.split_off(..wanted.partition_point(|&record| record < end)).unwrap_or_default();
            for index in within.iter().map(|record| (record - count) as usize) {
                visit(block.record(index)?, block.place(index))?;
            }
            if let Some(error) = block.error {
                return Err(error);
            }
            count = end;
        }
        Ok(count)
    }

    /// Loads the index beside the file, if there is one. A stale one is built again, in memory.
    fn stored_index(&self, file: &RandomAccess, wanted: &[u64]) -> Result<Option<Index>> {
        let Some(path) = self.index_path() else { return Ok(None) };
        let Ok(Some(text)) = storage::read(&path, self.context) else { return Ok(None) };
        let modified = storage::find_file(&path, self.context)?.and_then(|stamp| stamp.modified);
        let holds = |index: &Index| {
            let probes = (0..PROBES).map(|probe| index.len() * probe / PROBES).chain(wanted.iter().copied());
            probes.filter(|&record| record < index.len()).all(|record| index.holds(file, record))
        };
        match Index::parse(&text, file.len()) {
            Some(index) if modified >= self.input.stamp().and_then(|stamp| stamp.modified) && holds(&index) => {
                Ok(Some(index))
            }
            // Copying can make an index look older, so only a real difference is reported.
            stored => {
                let index = Index::build(file, self.frames(), u64::MAX, self.context)?;
                if stored.as_ref() != Some(&index) {
                    self.context.warn(format!("{} is stale, and is not used; index the shard again", path.display()));
                }
                Ok(Some(index))
            }
        }
    }
}

/// Reads and checks the frame of `len` bytes at which `frames` stands.
fn read_payload(file: &RandomAccess, frames: &FrameDecoder, len: usize) -> Result<Buffer> {
    let frame = file.buffer(frames.offset, len)?;
    let payload = frame::payload(&frame, frames.verify_crc).map_err(|error| error.at(frames.place()))?;
    Ok(frame.slice_with_length(HEADER, payload.len()))
}

/// A plain file, whose records are read by their offsets.
pub(super) struct FrameFile {
    pub file: RandomAccess,
    pub frames: FrameDecoder,
}

impl RowFile for FrameFile {
    fn read(&self, Section { rows, bytes }: &Section) -> Result<HeldData> {
        let mut frames = FrameDecoder { record: rows.start, offset: bytes.start, ..self.frames.clone() };
        let (data, mut records) = (self.file.buffer(bytes.start, (bytes.end - bytes.start) as usize)?, Vec::new());
        while frames.offset < bytes.end {
            let start = (frames.offset - bytes.start) as usize;
            let len = frames.needs(&data[start..])?;
            let Some(frame) = data[start..].get(..len) else { break };
            frame::payload(frame, frames.verify_crc).map_err(|error| error.at(frames.place()))?;
            records.push(start + HEADER..start + len - FOOTER);
            frames.advance(len);
        }
        if (frames.record, frames.offset) != (rows.end, bytes.end) {
            let error = Error::corrupt("its records do not lie where its index says").at(frames.place());
            return Err(error.with_hint("index the shard again"));
        }
        Ok(HeldData::Records(data, records.into()))
    }
}

pub(super) struct FrameCursor {
    pub file: RandomAccess,
    /// The decoder stands at the current frame.
    pub frames: FrameDecoder,
    /// This is zero before the first frame.
    pub frame_len: usize,
}

impl RecordCursor for FrameCursor {
    fn file(&self) -> &RandomAccess {
        &self.file
    }

    fn advance(&mut self) -> Option<(Range<u64>, Place)> {
        if self.frame_len > 0 {
            self.frames.advance(self.frame_len);
        }
        let start = self.frames.offset;
        self.frame_len = self.frames.needs(&self.file.buffer(start, HEADER).ok()?).ok()?;
        let end = start.checked_add(self.frame_len as u64)?;
        let is_whole = self.frame_len > HEADER && end <= self.file.len();
        is_whole.then(|| (start + HEADER as u64..end - FOOTER as u64, self.frames.place()))
    }

    fn read(&self) -> Result<Buffer> {
        read_payload(&self.file, &self.frames, self.frame_len)
    }
}
