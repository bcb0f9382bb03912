//! Reads Snappy as TensorFlow and Hadoop frame it. Sizes are big-endian, and neither framing has a checksum.
//!
//! TensorFlow repeats a size and a raw block. Hadoop groups one or more of those, and starts each group with its
//! size after decompression.

use std::io::{self, Read};

use snap::raw::{Decoder, decompress_len, max_compress_len};

/// This bounds the expansion of a block, since a copy instruction of three bytes makes at most 64.
const MAX_RATIO: usize = 32;

fn size(bytes: &[u8]) -> Option<usize> {
    bytes.first_chunk().map(|&size| u32::from_be_bytes(size) as usize)
}

/// Returns the size after decompression, if `bytes` starts as a size and a block would.
fn block_len(bytes: &[u8]) -> Option<usize> {
    let (stored, len) = (size(bytes)?, decompress_len(bytes.get(4..)?).ok()?);
    (len > 0 && stored <= max_compress_len(len) && len / MAX_RATIO < stored).then_some(len)
}

pub(super) fn sniff(head: &[u8]) -> bool {
    block_len(head).is_some() || head.get(4..).and_then(block_len).is_some_and(|len| Some(len) <= size(head))
}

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

/// Hadoop's LZ4 has no magic, and the same two sizes in front as its snappy. What tells them apart is that
/// an LZ4 block starts with literals, and the matches after those may reach back only as far as its output.
pub(crate) fn is_hadoop_lz4(head: &[u8]) -> bool {
    const LARGEST_BLOCK: usize = 64 << 20;
    let size = |at: usize| Some(u32::from_be_bytes(*head.get(at..)?.first_chunk()?) as usize);
    let (Some(plain @ 1..=LARGEST_BLOCK), Some(stored @ 1..)) = (size(0), size(4)) else { return false };
    if stored > plain + plain / 255 + 16 {
        return false;
    }
    let (mut block, mut made) = (&head[8..head.len().min(8 + stored)], 0);
    let is_whole = block.len() == stored;
    let length = |block: &mut &[u8], short: u8| {
        let (mut length, mut goes_on) = (usize::from(short), short == 15);
        while goes_on && let Some(&more) = block.split_off_first() {
            (length, goes_on) = (length + usize::from(more), more == 255);
        }
        length
    };
    while let Some(&token) = block.split_off_first() {
        let literals = length(&mut block, token >> 4);
        made += literals;
        let Some((&distance, rest)) = block.get(literals..).and_then(<[u8]>::split_first_chunk) else { break };
        if !(1..=made).contains(&usize::from(u16::from_le_bytes(distance))) {
            return false;
        }
        block = rest;
        made += length(&mut block, token & 15) + 4;
    }
    if is_whole { made == plain } else { (256..=plain).contains(&made) }
}
