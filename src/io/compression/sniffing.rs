//! Recognizes the framings of Snappy and LZ4 that have no magic bytes.

use crate::base::wire::take_varint;

/// This bounds the expansion of a block, since a copy instruction of three bytes makes at most 64.
pub(super) const MAX_RATIO: usize = 32;

pub(super) fn size(bytes: &[u8]) -> Option<usize> {
    bytes.first_chunk().map(|&size| u32::from_be_bytes(size) as usize)
}

/// Returns the size after decompression, if `bytes` starts as a size and a block would.
pub(super) fn block_len(bytes: &[u8]) -> Option<usize> {
    let (stored, len) = (size(bytes)?, u32::try_from(take_varint(&mut bytes.get(4..)?)?).ok()? as usize);
    // Snappy states this bound for a block that does not compress.
    let most_stored = len.saturating_add(32 + len / 6);
    (len > 0 && stored <= most_stored && len / MAX_RATIO < stored).then_some(len)
}

pub(super) fn is_snappy(head: &[u8]) -> bool {
    block_len(head).is_some() || head.get(4..).and_then(block_len).is_some_and(|len| Some(len) <= size(head))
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
