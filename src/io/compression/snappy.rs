//! Reads Snappy as TensorFlow and Hadoop frame it. Sizes are big-endian, and neither framing has a checksum.
//!
//! TensorFlow repeats a size and a raw block. Hadoop groups one or more of those, and starts each group with its
//! size after decompression.

use std::io::{self, Read};

use snap::raw::{Decoder, decompress_len};

use super::sniffing::{MAX_RATIO, block_len, size};

pub(super) struct Snappy<R> {
    pub input: R,
    is_hadoop: Option<bool>,
    /// These bytes are read and not yet used.
    pending: Vec<u8>,
    /// In Hadoop's framing, the blocks of the current group have this many bytes still to give.
    group_left: usize,
    block: io::Cursor<Vec<u8>>,
}

impl<R: Read> Snappy<R> {
    pub fn new(input: R) -> Self {
        Self { input, is_hadoop: None, pending: Vec::new(), group_left: 0, block: io::Cursor::default() }
    }

    fn fill(&mut self, len: usize) -> io::Result<bool> {
        self.input.by_ref().take(len.saturating_sub(self.pending.len()) as u64).read_to_end(&mut self.pending)?;
        Ok(self.pending.len() >= len)
    }

    /// Decompresses the next block, and returns false if there is none.
    fn next_block(&mut self) -> io::Result<bool> {
        let cut = || io::Error::from(io::ErrorKind::UnexpectedEof);
        if self.is_hadoop.is_none() {
            self.fill(9)?;
            self.is_hadoop = Some(block_len(&self.pending).is_none());
        }
        loop {
            if !self.fill(4)? {
                return if self.pending.is_empty() && self.group_left == 0 { Ok(false) } else { Err(cut()) };
            }
            if self.is_hadoop == Some(false) || self.group_left > 0 {
                break;
            }
            self.group_left = size(self.pending.drain(..4).as_slice()).unwrap_or(0);
        }
        let end = 4 + size(&self.pending).unwrap_or(0);
        if !self.fill(end)? {
            return Err(cut());
        }
        let len = decompress_len(&self.pending[4..end])?;
        if len / MAX_RATIO >= end || (self.is_hadoop == Some(true) && len > self.group_left) {
            return Err(io::Error::other("a block declares more than it can hold"));
        }
        self.block = io::Cursor::new(Decoder::new().decompress_vec(&self.pending[4..end])?);
        self.pending.drain(..end);
        self.group_left = self.group_left.saturating_sub(len);
        Ok(true)
    }
}

impl<R: Read> Read for Snappy<R> {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        while self.block.position() == self.block.get_ref().len() as u64 && self.next_block()? {}
        self.block.read(out)
    }
}
