//! Reads single records.

use std::fmt;
use std::io::Read;

use super::detect::{self, Frames};
use super::frame::FrameDecoder;
use super::stream::{StreamBlocks, UncheckedBlock};
use crate::base::error::Result;
use crate::base::limits::Limits;
use crate::io::compression::Compression;
use crate::records::block::BlockLimits;

const BLOCK_BYTES: usize = 256 << 10;

/// Reads the records of one stream, plain or compressed. Reads are buffered.
///
/// [`read`](Self::read) lends each record; as an `Iterator` it gives copies. An error ends both.
pub struct RecordReader<R> {
    compression: Compression,
    verify_crc: bool,
    limits: Limits,
    unopened: Option<R>,
    blocks: Option<StreamBlocks<Frames<R>>>,
    block: Option<UncheckedBlock>,
    next_record: usize,
}

impl<R: Read> RecordReader<R> {
    /// Creates a reader that detects the compression and checks all checksums.
    pub fn new(reader: R) -> Self {
        Self {
            compression: Compression::Auto,
            verify_crc: true,
            limits: Limits::default(),
            unopened: Some(reader),
            blocks: None,
            block: None,
            next_record: 0,
        }
    }

    /// Sets how the input is compressed. Like all options, it has no effect after the first read.
    pub fn with_compression(mut self, compression: Compression) -> Self {
        self.compression = compression;
        self
    }

    /// Sets whether both checksums of each record are checked. By default they are.
    pub fn with_verify_crc(mut self, verify_crc: bool) -> Self {
        self.verify_crc = verify_crc;
        self
    }

    /// Sets the limits, of which `max_record_bytes` bounds the size of a record.
    pub fn with_limits(mut self, limits: Limits) -> Self {
        self.limits = limits;
        self
    }

    /// Returns the next record, or `None` if the input ends between records.
    ///
    /// # Errors
    ///
    /// Fails if the input cannot be read, is not TFRecord or ends inside a record, or if the record is damaged or over
    /// the size limit.
    pub fn read(&mut self) -> Result<Option<&[u8]>> {
        if let Some(reader) = self.unopened.take() {
            let stream = detect::open(reader, self.compression, self.verify_crc)?;
            let frames = FrameDecoder::new(self.verify_crc, &self.limits, None);
            self.blocks = Some(StreamBlocks::new(stream, frames, BlockLimits::new(BLOCK_BYTES, None)));
        }
        while self.block.as_ref().is_none_or(|block| self.next_record >= block.len()) {
            if let Some(error) = self.block.take().and_then(|block| block.error)
                && self.blocks.is_some()
            {
                return Err(error);
            }
            self.next_record = 0;
            self.block = self.blocks.as_mut().and_then(Iterator::next);
            if self.block.is_none() {
                break;
            }
        }
        let record = self.block.as_ref().map(|block| block.record(self.next_record)).transpose();
        self.next_record += 1;
        if record.is_err() {
            (self.blocks, self.next_record) = (None, usize::MAX);
        }
        record
    }
}

impl<R: Read> Iterator for RecordReader<R> {
    type Item = Result<Vec<u8>>;

    fn next(&mut self) -> Option<Self::Item> {
        self.read().map(|record| record.map(<[u8]>::to_vec)).transpose()
    }
}

impl<R> fmt::Debug for RecordReader<R> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("RecordReader").finish_non_exhaustive()
    }
}
