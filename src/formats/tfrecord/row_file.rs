//! Reads single records of a plain file by their offsets.

use std::ops::Range;

use arrow_buffer::Buffer;

use super::frame::{self, FOOTER, FrameDecoder, HEADER};
use crate::base::error::{Error, Place, Result};
use crate::interface::row_index::Section;
use crate::interface::row_reader::{RowData, RowFile};
use crate::io::input::{Position, RandomAccess};
use crate::records::container::RecordCursor;

/// A plain file, whose records are read by their offsets.
pub(super) struct FrameFile {
    pub file: RandomAccess,
    pub frames: FrameDecoder,
    /// The offsets may come from an index file, which can be stale in a way that only this read shows.
    pub has_index_file: bool,
}

impl RowFile for FrameFile {
    fn read(&self, section: &Section) -> Result<RowData> {
        self.read_from(&self.file, section)
    }

    /// Looking whether the file has changed costs a fifth of a small read, so that is done once.
    fn read_each(&self, sections: &[Section]) -> Result<Vec<RowData>> {
        let file = self.file.unchecked();
        let read = sections.iter().map(|section| self.read_from(&file, section)).collect();
        self.file.check_unchanged().and(read)
    }
}

impl FrameFile {
    fn read_from(&self, file: &RandomAccess, Section { rows, bytes }: &Section) -> Result<RowData> {
        let mut frames = FrameDecoder { record: rows.start, offset: bytes.start, ..self.frames.clone() };
        let (data, mut records) = (file.buffer(bytes.start, (bytes.end - bytes.start) as usize)?, Vec::new());
        while frames.offset < bytes.end {
            let start = (frames.offset - bytes.start) as usize;
            let len = frames.needs(&data[start..]).map_err(|error| match self.has_index_file {
                true => error.with_hint("its .idx may be stale; index the shard again"),
                false => error,
            })?;
            let Some(frame) = data[start..].get(..len) else { break };
            frame::payload(frame, frames.verify_crc).map_err(|error| error.at(frames.place()))?;
            records.push(start + HEADER..start + len - FOOTER);
            frames.advance(len);
        }
        if (frames.record, frames.offset) != (rows.end, bytes.end) {
            let error = Error::corrupt("its records do not lie where its index says").at(frames.place());
            return Err(error.with_hint("index the shard again"));
        }
        Ok(RowData::Records(data, records.into()))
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

    fn next_position(&self) -> Position {
        Position { row: self.frames.record + 1, byte: self.frames.offset + self.frame_len as u64 }
    }

    fn read(&self) -> Result<Buffer> {
        let frame = self.file.buffer(self.frames.offset, self.frame_len)?;
        let payload = frame::payload(&frame, self.frames.verify_crc).map_err(|error| error.at(self.frames.place()))?;
        Ok(frame.slice_with_length(HEADER, payload.len()))
    }
}
