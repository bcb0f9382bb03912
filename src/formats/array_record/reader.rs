//! Reads the chunks of a file by their offsets, and checks their hashes.

use std::ops::Range;

use super::chunk::{self, BLOCK_HEADER, Chunk, HEADER, Header};
use crate::base::error::{Error, Result};
use crate::io::input::RandomAccess;

/// A local file is read this many bytes at a time, so that they are decoded while they are in the L2 cache.
const LOCAL_READ_BYTES: u64 = 256 << 10;
const REMOTE_READ_BYTES: u64 = 8 << 20;

pub(super) struct ChunkReader {
    file: RandomAccess,
    checks_hashes: bool,
    /// A read may fetch bytes before they are needed, up to this offset.
    pub ahead_until: u64,
    window: Vec<u8>,
    window_start: u64,
    /// This holds a header or data that block headers cut, in one piece.
    joined: Vec<u8>,
}

impl ChunkReader {
    pub fn new(file: RandomAccess, checks_hashes: bool, ahead_until: u64) -> Self {
        Self { file, checks_hashes, ahead_until, window: Vec::new(), window_start: 0, joined: Vec::new() }
    }

    /// Makes a reader for `range`, which starts out with what this one holds of it.
    pub fn fork(&self, range: Range<u64>) -> Self {
        let window = self.held(range.clone()).to_vec();
        Self { window, window_start: range.start, ..Self::new(self.file.clone(), self.checks_hashes, range.end) }
    }

    /// Says whether the header of the chunk at `begin` can be had without a read.
    pub fn holds_header(&self, begin: u64) -> bool {
        let end = chunk::advance(begin, HEADER as u64);
        self.held(begin..end).len() as u64 == end - begin
    }

    /// Returns as much of the start of `range` as the window has.
    fn held(&self, range: Range<u64>) -> &[u8] {
        let Some(start) = range.start.checked_sub(self.window_start) else { return &[] };
        let [start, end] = [start, range.end - self.window_start].map(|at| at.min(self.window.len() as u64) as usize);
        &self.window[start..end]
    }

    /// Brings `range` into the window, as far as the file reaches.
    pub fn load(&mut self, range: Range<u64>) -> Result<()> {
        let held = self.held(range.clone()).len();
        if held as u64 == range.end - range.start {
            return Ok(());
        }
        self.window.drain(..self.window.len() - held);
        self.window_start = range.start;
        let step = if self.file.is_remote() { REMOTE_READ_BYTES } else { LOCAL_READ_BYTES };
        let from = range.start + held as u64;
        let to = range.end.max(self.ahead_until.min(from.saturating_add(step)));
        self.file.append_to(&mut self.window, from, usize::try_from(to - from).unwrap_or(usize::MAX))
    }

    /// Reads the header of the chunk at `begin`. The whole chunk is then known to lie within the file.
    pub fn chunk(&mut self, begin: u64) -> Result<Chunk> {
        if chunk::is_in_block_header(begin) {
            return Err(Error::corrupt("no chunk can begin within a block header"));
        }
        let range = begin..chunk::advance(begin, HEADER as u64);
        self.check_within_file(&range, "a chunk's header")?;
        self.load(range.clone())?;
        let checks_hashes = self.checks_hashes;
        let bytes = self.without_block_headers(range, HEADER as u64);
        if checks_hashes {
            Header::check(bytes)?;
        }
        let chunk = Chunk::new(Header::parse(bytes), begin);
        self.check_within_file(&(begin..chunk.end), "the chunk")?;
        Ok(chunk)
    }

    /// Reads the data of a chunk, and checks it and the chunk's block headers.
    pub fn data(&mut self, chunk: &Chunk) -> Result<&[u8]> {
        self.load(chunk.begin..chunk.end)?;
        let checks_hashes = self.checks_hashes;
        let is_damaged = |&offset: &u64| self.held(offset..offset + BLOCK_HEADER as u64) != chunk.block_header(offset);
        if checks_hashes && let Some(offset) = chunk.blocks().find(is_damaged) {
            return Err(Error::corrupt(format!("the block header at byte {offset} does not match its chunk")));
        }
        let data = self.without_block_headers(chunk.data(), chunk.header.data_len);
        if checks_hashes && chunk::hash(data) != chunk.header.data_hash {
            return Err(Error::corrupt("the hash of the chunk's data does not match"));
        }
        Ok(data)
    }

    /// Returns the bytes of the chunk that the block header at `offset` cuts, if that header is intact.
    pub fn chunk_around(&mut self, offset: u64) -> Result<Option<Range<u64>>> {
        let range = offset..offset + BLOCK_HEADER as u64;
        self.load(range.clone())?;
        Ok(chunk::chunk_around(self.held(range), offset))
    }

    /// Returns the `len` bytes that are stored in `range`, which must be loaded.
    fn without_block_headers(&mut self, range: Range<u64>, len: u64) -> &[u8] {
        let stored = &self.window[(range.start - self.window_start) as usize..][..(range.end - range.start) as usize];
        if stored.len() as u64 == len {
            return stored;
        }
        self.joined.clear();
        chunk::join(stored, range.start, &mut self.joined);
        &self.joined
    }

    fn check_within_file(&self, range: &Range<u64>, part: &str) -> Result<()> {
        if range.end <= self.file.len() {
            return Ok(());
        }
        let (have, need) = (self.file.len().saturating_sub(range.start), range.end - range.start);
        Err(Error::cut(format!(
            "the file is truncated, or its writer did not finish: it ends after {have} of the {need} bytes of {part}"
        )))
    }
}
