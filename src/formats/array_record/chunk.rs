//! Defines Riegeli's chunks and where they lie in a file, with no I/O.
//!
//! A file is a row of chunks, each a header and data. At every multiple of 64 KiB a block header is spliced in, which
//! points to both ends of the chunk that it cuts. Sizes and hashes leave the block headers out.

use std::ops::Range;

use highway::{HighwayHash, HighwayHasher, Key};

use crate::base::error::{Error, Result};

pub(crate) const BLOCK: u64 = 1 << 16;
pub(crate) const BLOCK_HEADER: usize = 24;
pub(crate) const HEADER: usize = 40;

/// Every file starts with these bytes, which are a block header and an empty chunk.
pub(crate) const SIGNATURE: &[u8; 64] = b"\x83\xaf\x70\xd1\x0d\x88\x4a\x3f\0\0\0\0\0\0\0\0\x40\0\0\0\0\0\0\0\
    \x91\xba\xc2\x3c\x92\x87\xe1\xa9\0\0\0\0\0\0\0\0\xe1\x9f\x13\xc0\xe9\xb1\xc3\x72s\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0";

/// These are the types of chunks that hold records.
pub(crate) const SIMPLE: u8 = b'r';
pub(crate) const TRANSPOSED: u8 = b't';
/// This is the type of a chunk of zeros.
pub(crate) const PADDING: u8 = b'p';

/// Says whether `head` starts a Riegeli file. Either of the two headers will do, since the other may be damaged.
pub(crate) fn has_signature(head: &[u8]) -> bool {
    head.starts_with(&SIGNATURE[..8]) || head.get(BLOCK_HEADER..SIGNATURE.len()) == Some(&SIGNATURE[BLOCK_HEADER..])
}

pub(crate) fn hash(bytes: &[u8]) -> u64 {
    const KEY: [u64; 2] = [u64::from_le_bytes(*b"Riegeli/"), u64::from_le_bytes(*b"records\n")];
    HighwayHasher::new(Key([KEY[0], KEY[1], KEY[0], KEY[1]])).hash64(bytes)
}

/// Returns the word with this number of a header.
fn word(header: &[u8], number: usize) -> u64 {
    u64::from_le_bytes(header.as_chunks().0[number])
}

/// Makes a header of these words, with their hash in front.
fn seal<const LEN: usize>(words: &[u64]) -> [u8; LEN] {
    let mut header = [0; LEN];
    for (bytes, word) in header[8..].as_chunks_mut().0.iter_mut().zip(words) {
        *bytes = word.to_le_bytes();
    }
    let hash = hash(&header[8..]);
    header[..8].copy_from_slice(&hash.to_le_bytes());
    header
}

fn is_sealed(header: &[u8]) -> bool {
    word(header, 0) == hash(&header[8..])
}

#[derive(Debug, Clone, Copy)]
pub(crate) struct Header {
    pub kind: u8,
    pub data_len: u64,
    pub data_hash: u64,
    pub records: u64,
    /// This is the sum of the sizes of the records.
    pub decoded_len: u64,
}

impl Header {
    pub fn new(kind: u8, data: &[u8], records: u64, decoded_len: u64) -> Self {
        Self { kind, data_len: data.len() as u64, data_hash: hash(data), records, decoded_len }
    }

    /// Parses the first [`HEADER`] bytes, without checking their hash.
    pub fn parse(bytes: &[u8]) -> Self {
        let [data_len, data_hash, counted, decoded_len] = [1, 2, 3, 4].map(|number| word(bytes, number));
        Self { kind: counted as u8, data_len, data_hash, records: counted >> 8, decoded_len }
    }

    pub fn check(bytes: &[u8]) -> Result<()> {
        if is_sealed(bytes) { Ok(()) } else { Err(Error::corrupt("the hash of the chunk's header does not match")) }
    }

    pub fn to_bytes(self) -> [u8; HEADER] {
        seal(&[self.data_len, self.data_hash, self.records << 8 | u64::from(self.kind), self.decoded_len])
    }
}

/// A chunk's header, and the bytes that the whole chunk takes in its file.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Chunk {
    pub header: Header,
    pub begin: u64,
    pub end: u64,
}

impl Chunk {
    pub fn new(header: Header, begin: u64) -> Self {
        // Zeros follow the data until the chunk has a byte for each record.
        let mut padded_end = begin.saturating_add(header.records);
        if is_in_block_header(padded_end) {
            padded_end = padded_end - padded_end % BLOCK + BLOCK_HEADER as u64 + 1;
        }
        Self { header, begin, end: advance(begin, header.data_len.saturating_add(HEADER as u64)).max(padded_end) }
    }

    /// Returns where the data lies, with the block headers that cut it.
    pub fn data(&self) -> Range<u64> {
        let start = advance(self.begin, HEADER as u64);
        start..advance(start, self.header.data_len)
    }

    /// Returns the offsets of the block headers that belong to this chunk.
    pub fn blocks(&self) -> impl Iterator<Item = u64> + use<> {
        (self.begin.div_ceil(BLOCK)..self.end.div_ceil(BLOCK)).map(|number| number * BLOCK)
    }

    pub fn block_header(&self, offset: u64) -> [u8; BLOCK_HEADER] {
        seal(&[offset - self.begin, self.end - offset])
    }
}

/// Returns the bytes of the chunk that the block header at `offset` cuts, if that header is intact.
pub(crate) fn chunk_around(block_header: &[u8], offset: u64) -> Option<Range<u64>> {
    if block_header.len() != BLOCK_HEADER || !is_sealed(block_header) {
        return None;
    }
    Some(offset.checked_sub(word(block_header, 1))?..offset.checked_add(word(block_header, 2))?)
}

/// Says whether `offset` lies within a block header or just after it, where no chunk can begin.
pub(crate) fn is_in_block_header(offset: u64) -> bool {
    (1..=BLOCK_HEADER as u64).contains(&(offset % BLOCK))
}

/// Returns the offset that lies `len` bytes after `offset`, where block headers do not count.
pub(crate) fn advance(offset: u64, len: u64) -> u64 {
    const USABLE: u64 = BLOCK - BLOCK_HEADER as u64;
    let blocks = len.saturating_add((offset % BLOCK + USABLE - 1) % BLOCK) / USABLE;
    offset.saturating_add(len).saturating_add(blocks * BLOCK_HEADER as u64)
}

/// Appends the bytes that are stored at `offset`, without the block headers among them.
pub(crate) fn join(mut stored: &[u8], offset: u64, out: &mut Vec<u8>) {
    let mut room = (offset.next_multiple_of(BLOCK) - offset) as usize;
    while !stored.is_empty() {
        let (part, rest) = stored.split_at(room.min(stored.len()));
        out.extend_from_slice(part);
        (stored, room) = (rest.get(BLOCK_HEADER..).unwrap_or_default(), BLOCK as usize - BLOCK_HEADER);
    }
}

/// Makes the error for a chunk whose data disagrees with its header.
pub(super) fn mismatch(header: &Header) -> Error {
    let Header { records, decoded_len, .. } = header;
    Error::corrupt(format!("the chunk does not hold the {records} records of {decoded_len} bytes that it declares"))
}
