//! Serves small reads of a local file that lie close together from one buffer.

use std::ops::Range;

use super::RandomAccess;
use crate::base::error::Result;

/// A read of this many bytes costs little more than a read of one.
const WINDOW_BYTES: usize = 8 << 10;

/// It does not look whether the file has changed, which [`RandomAccess::check_unchanged`] does afterwards.
pub(crate) struct FileWindow {
    file: RandomAccess,
    bytes: Vec<u8>,
    start: u64,
}

impl FileWindow {
    pub fn new(file: &RandomAccess) -> Self {
        Self { file: file.unchecked(), bytes: Vec::new(), start: 0 }
    }

    fn holds(&self, range: &Range<u64>) -> bool {
        self.start <= range.start && range.end.min(self.file.len()) <= self.start + self.bytes.len() as u64
    }

    /// Returns `len` bytes from `offset`, or as many as the file has.
    pub fn get(&mut self, offset: u64, len: usize) -> Result<&[u8]> {
        if !self.holds(&(offset..offset + len as u64)) {
            self.bytes.clear();
            self.start = offset;
            self.file.append_to(&mut self.bytes, offset, len.max(WINDOW_BYTES))?;
        }
        let rest = self.bytes.get((offset - self.start) as usize..).unwrap_or_default();
        Ok(&rest[..len.min(rest.len())])
    }

    /// Appends a range of any length.
    pub fn append_to(&mut self, out: &mut Vec<u8>, range: Range<u64>) -> Result<()> {
        let len = (range.end - range.start) as usize;
        out.try_reserve(len).map_err(std::io::Error::from)?;
        if len > WINDOW_BYTES {
            return self.file.append_to(out, range.start, len);
        }
        self.get(range.start, len).map(|bytes| out.extend_from_slice(bytes))
    }
}
