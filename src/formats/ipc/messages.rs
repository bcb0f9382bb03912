//! Finds the messages of an IPC file or stream, and reads no more of them than their headers.

use std::ops::Range;

use arrow_buffer::Buffer;
use arrow_ipc::reader::read_footer_length;
use arrow_schema::ArrowError;

use crate::base::error::{Error, Result};
use crate::base::limits::Limits;
use crate::io::input::RandomAccess;

pub(super) const FILE_MAGIC: &[u8] = b"ARROW1";
/// This starts every message.
pub(super) const STREAM_MAGIC: &[u8] = &[0xff; 4];

pub(super) fn damaged(error: ArrowError) -> Error {
    match error {
        ArrowError::IoError(_, error)
            if error.raw_os_error().is_some() || error.get_ref().is_some_and(|inner| inner.is::<Error>()) =>
        {
            error.into()
        }
        other => Error::corrupt(format!("not an Arrow IPC file, or a damaged one: {other}")),
    }
}

/// Returns the footer if it matches the file. It has no checksum, and a damaged one may list fewer batches, or lengths
/// that the reader would allocate.
pub(super) fn footer(file: &RandomAccess) -> Result<Option<Buffer>> {
    // This allows for padding to 64 bytes, and for the mark that ends a stream.
    const SLACK: u64 = 72;
    let tail = file.len().saturating_sub(10);
    let len = file.buffer(tail, 10)?.as_slice().try_into().ok().and_then(|tail| read_footer_length(tail).ok());
    let Some((start, len)) = len.and_then(|len| Some((tail.checked_sub(len as u64)?, len))) else { return Ok(None) };
    let bytes = file.buffer(start, len)?;
    let Ok(footer) = arrow_ipc::root_as_footer(&bytes) else { return Ok(None) };
    let blocks = footer.recordBatches().into_iter().chain(footer.dictionaries()).flatten();
    let ends = blocks.map(|block| {
        let extents = [block.offset(), block.metaDataLength().into(), block.bodyLength()];
        extents.map(i64::cast_unsigned).into_iter().fold(0, u64::saturating_add)
    });
    let fits = match ends.max() {
        Some(end) => end <= start && start - end <= SLACK,
        // With no batches there is only the schema, which the footer holds too.
        None => start <= len as u64 + 2 * SLACK,
    };
    Ok(fits.then_some(bytes))
}

pub(super) struct Message {
    pub header: Buffer,
    pub body: Range<u64>,
}

impl Message {
    /// Returns `None` unless a whole message starts at `offset`.
    pub fn at(file: &RandomAccess, offset: u64, limits: &Limits) -> Option<Self> {
        let prefix = file.buffer(offset, 8).ok()?;
        let len = u32::from_le_bytes(prefix.strip_prefix(STREAM_MAGIC)?.try_into().ok()?) as usize;
        let header = file.buffer(offset + 8, Some(len).filter(|&len| len <= limits.max_header_bytes)?).ok()?;
        let start = offset + 8 + len as u64;
        let end = start.checked_add(arrow_ipc::root_as_message(&header).ok()?.bodyLength().try_into().ok()?)?;
        (end <= file.len()).then_some(Self { header, body: start..end })
    }

    /// Says whether a stream ends at `offset`, with or without the mark for that.
    pub fn is_end(file: &RandomAccess, offset: u64) -> bool {
        file.buffer(offset, 9).is_ok_and(|rest| rest.is_empty() || rest.strip_prefix(STREAM_MAGIC) == Some(&[0; 4]))
    }
}
