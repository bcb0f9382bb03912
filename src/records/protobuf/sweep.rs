//! Takes one scalar field from the front of many messages at once.
//!
//! Writers put fields in the order of their numbers. A sweep for each field in that order therefore takes most of a
//! message, in loops that have no branch on the data. It leaves any message that starts otherwise as it is.

use std::hint::select_unpredictable;

use super::slot::{Part, Slot};
use crate::base::wire::WireType;

/// Moves the start of each part past the field with this tag, and puts its value into `slot` if there is one.
pub(super) fn sweep(data: &[u8], parts: &mut [Part], tag: u8, slot: Option<&mut Slot>) {
    match WireType::of(tag.into()) {
        Some(WireType::Varint) => sweep_with(data, parts, tag, slot, |word, _| varint(word)),
        Some(WireType::Fixed32) => sweep_with(data, parts, tag, slot, |word, _| (word, 4)),
        Some(WireType::Fixed64) => sweep_with(data, parts, tag, slot, |word, _| (word, 8)),
        Some(WireType::Delimited) => sweep_with(data, parts, tag, slot, |word, at| {
            let (len, len_bytes) = varint(word);
            ((at + len_bytes) | (at + len_bytes + len) << 32, len_bytes + len)
        }),
        _ => {}
    }
}

/// Returns the varint at the start of `word`, and its size. One of over eight bytes gets a size that no part has.
#[inline(always)]
fn varint(word: u64) -> (u64, u64) {
    let last_bytes = !word & 0x8080_8080_8080_8080;
    let bytes = word & (last_bytes ^ last_bytes.wrapping_sub(1));
    let pairs = bytes & 0x007f_007f_007f_007f | (bytes & 0x7f00_7f00_7f00_7f00) >> 1;
    let halves = pairs & 0x0000_3fff_0000_3fff | (pairs & 0x3fff_0000_3fff_0000) >> 2;
    let size = if last_bytes == 0 { 1 << 32 } else { u64::from(last_bytes.trailing_zeros() / 8 + 1) };
    (halves & 0x0fff_ffff | (halves & 0x0fff_ffff_0000_0000) >> 4, size)
}

/// `parse` gets the eight bytes after the tag and their offset, and returns the bits for the slot and their size.
#[inline(always)]
fn sweep_with(
    data: &[u8],
    parts: &mut [Part],
    tag: u8,
    slot: Option<&mut Slot>,
    parse: impl Fn(u64, u64) -> (u64, u64),
) {
    let take = |part: &mut Part| {
        let Some(&[found, ref word @ ..]) = data[part.start as usize..].first_chunk::<9>() else { return (false, 0) };
        let at = u64::from(part.start) + 1;
        let (bits, size) = parse(u64::from_le_bytes(*word), at);
        let is_there = (found == tag) & (at + size <= part.end.into());
        part.start = select_unpredictable(is_there, (at + size) as u32, part.start);
        (is_there, bits)
    };
    match slot {
        Some(Slot { bits, present, .. }) if bits.wide.is_empty() => {
            fill(parts, &mut bits.narrow, present, take, |bits| bits as u32)
        }
        Some(Slot { bits, present, .. }) => fill(parts, &mut bits.wide, present, take, |bits| bits),
        None => parts.iter_mut().for_each(|part| _ = take(part)),
    }
}

#[inline(always)]
fn fill<T: Copy>(
    parts: &mut [Part],
    values: &mut [T],
    present: &mut [bool],
    take: impl Fn(&mut Part) -> (bool, u64),
    narrow: impl Fn(u64) -> T,
) {
    for part in parts {
        let (row, (is_there, bits)) = (part.row as usize, take(part));
        values[row] = select_unpredictable(is_there, narrow(bits), values[row]);
        if let Some(present) = present.get_mut(row) {
            *present |= is_there;
        }
    }
}
