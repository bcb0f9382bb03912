//! Encodes and decodes packed runs of varints in bulk.

use super::{put_varint, take_varint};

/// Returns the number of varints in a run, or `None` if the last one is truncated.
pub(crate) fn count_varints(packed: &[u8]) -> Option<usize> {
    if packed.last().is_some_and(|&byte| byte >= 0x80) {
        return None;
    }
    // Sums that fit a byte let the compiler use the widest vectors.
    let ends = |chunk: &[u8]| chunk.iter().map(|&byte| u8::from(byte < 0x80)).sum::<u8>();
    Some(packed.chunks(224).map(|chunk| usize::from(ends(chunk))).sum())
}

/// Appends a run to `out`. After `None`, `out` may hold some of it.
#[inline]
pub(crate) fn extend_varints(packed: &[u8], out: &mut Vec<i64>) -> Option<()> {
    #[cfg(target_arch = "x86_64")]
    if packed.len() >= avx2::WINDOW && is_x86_feature_detected!("avx2") {
        // SAFETY: the processor has AVX2.
        let tail = unsafe { avx2::extend(packed, out) }?;
        return extend_by_words(tail, out);
    }
    extend_by_words(packed, out)
}

/// Decodes with eight bytes in a register, which any processor can. It has no branch on the length of a varint, which
/// cannot be predicted.
#[inline]
fn extend_by_words(packed: &[u8], out: &mut Vec<i64>) -> Option<()> {
    const CONTINUES: u64 = u64::from_le_bytes([0x80; 8]);
    let Some(last) = packed.len().checked_sub(8) else { return extend_plain(packed, out) };
    if packed[last + 7] >= 0x80 {
        return None;
    }
    let mut at = 0;
    while at < packed.len() {
        let from = at.min(last);
        let bytes = *packed[from..].first_chunk()?;
        let word = u64::from_le_bytes(bytes) >> (8 * (at - from));
        let ends = !word & CONTINUES;
        if ends == CONTINUES && from == at {
            out.extend(bytes.map(i64::from));
            at += 8;
        } else if ends == 0 {
            let mut rest = &packed[at..];
            out.push(take_varint(&mut rest)? as i64);
            at = packed.len() - rest.len();
        } else {
            out.push(join_sevens(word & (ends ^ (ends - 1))) as i64);
            at += ends.trailing_zeros() as usize / 8 + 1;
        }
    }
    Some(())
}

/// Joins the low seven bits of each byte.
#[inline(always)]
pub(crate) fn join_sevens(mut word: u64) -> u64 {
    word = word & 0x007f_007f_007f_007f | (word & 0x7f00_7f00_7f00_7f00) >> 1;
    word = word & 0x0000_3fff_0000_3fff | (word & 0x3fff_0000_3fff_0000) >> 2;
    word & 0x0fff_ffff | (word >> 32) << 28
}

#[inline]
fn extend_plain(mut packed: &[u8], out: &mut Vec<i64>) -> Option<()> {
    while !packed.is_empty() {
        out.push(take_varint(&mut packed)? as i64);
    }
    Some(())
}

/// Appends `values` as a run.
#[inline]
pub(crate) fn put_varints(out: &mut Vec<u8>, values: &[i64]) {
    const STEP: usize = 16;
    let (steps, rest) = values.as_chunks::<STEP>();
    for step in steps {
        match step.iter().fold(0, |all, &value| all | value as u64) {
            0..0x80 => out.extend_from_slice(&step.map(|value| value as u8)),
            // This arm does not branch on the length of a value, which cannot be predicted.
            0x80..0x1000_0000 => {
                let spelled = step.map(|value| {
                    let value = value as u32;
                    let [second, third, fourth] = [7, 14, 21].map(|bits| u32::from(value >> bits != 0));
                    let sevens = value & 0x7f | value << 1 & 0x7f00 | value << 2 & 0x7f_0000 | value << 3 & 0x7f00_0000;
                    (sevens | second << 7 | third << 15 | fourth << 23, 1 + second + third + fourth)
                });
                let (mut bytes, mut len) = ([0; 4 * STEP + 4], 0);
                for (word, used) in spelled {
                    bytes[len % (4 * STEP)..][..4].copy_from_slice(&word.to_le_bytes());
                    len += used as usize;
                }
                out.extend_from_slice(&bytes[..len]);
            }
            _ => step.iter().for_each(|&value| put_unpredictable(out, value as u64)),
        }
    }
    rest.iter().for_each(|&value| put_unpredictable(out, value as u64));
}

/// Appends a varint with no branch on its length, if that is at most eight bytes.
#[inline(always)]
fn put_unpredictable(out: &mut Vec<u8>, value: u64) {
    if value >> 56 != 0 {
        return put_varint(out, value);
    }
    let mut word = value & 0x0fff_ffff | (value >> 28) << 32;
    word = word & 0x0000_3fff_0000_3fff | (word & 0x0fff_c000_0fff_c000) << 2;
    word = word & 0x007f_007f_007f_007f | (word & 0x3f80_3f80_3f80_3f80) << 1;
    let (more, start) = ((word | 1).ilog2() / 8, out.len());
    out.extend_from_slice(&(word | u64::from_le_bytes([0x80; 8]) & ((1 << (8 * more)) - 1)).to_le_bytes());
    out.truncate(start + 1 + more as usize);
}

/// Decodes as Masked VByte does: the continuation bits of eight bytes pick a shuffle that gives each varint of up to
/// four bytes a lane of its own.
#[cfg(target_arch = "x86_64")]
mod avx2 {
    use std::arch::x86_64::*;

    use super::take_varint;

    pub const WINDOW: usize = 32;
    /// Three steps start within the first 17 bytes, so each can load 16 from the window.
    const STEPS: usize = 3;

    struct ShuffleTable {
        shuffles: [[u8; 32]; 256],
        values: [u8; 256],
        bytes: [u8; 256],
    }

    static TABLE: ShuffleTable = {
        let mut table = ShuffleTable { shuffles: [[0x80; 32]; 256], values: [0; 256], bytes: [0; 256] };
        let mut mask = 0;
        while mask < 256 {
            let (mut start, mut lane) = (0, 0);
            loop {
                let length = ((mask >> start) as u32).trailing_ones() as usize + 1;
                if length > 4 || start + length > 8 {
                    break;
                }
                let mut byte = 0;
                while byte < length {
                    table.shuffles[mask][4 * lane + byte] = (start + byte) as u8;
                    byte += 1;
                }
                start += length;
                lane += 1;
            }
            table.values[mask] = lane as u8;
            table.bytes[mask] = start as u8;
            mask += 1;
        }
        table
    };

    /// Decodes all but the last few bytes, which it returns.
    #[target_feature(enable = "avx2")]
    pub fn extend<'a>(mut packed: &'a [u8], out: &mut Vec<i64>) -> Option<&'a [u8]> {
        while let Some(window) = packed.first_chunk::<WINDOW>() {
            let continues = _mm256_movemask_epi8(bytemuck::cast(*window)) as u32;
            if continues == 0 {
                out.extend(window.iter().map(|&byte| i64::from(byte)));
                packed = &packed[WINDOW..];
                continue;
            }
            if continues & 0xf == 0xf {
                out.push(take_varint(&mut packed)? as i64);
                continue;
            }
            out.reserve(8 * STEPS);
            let (mut used, mut length) = (0, out.len());
            for _ in 0..STEPS {
                let mask = usize::from((continues >> used) as u8);
                // SAFETY: a step uses at most 8 bytes, so `used + 16` is within the window. It
                // stores 8 values and keeps at most 8, so all stores are within the reserve.
                unsafe {
                    let bytes = _mm_loadu_si128(window.as_ptr().add(used).cast());
                    let [low, high] = decode_lanes(bytes, mask);
                    let target = out.as_mut_ptr().add(length).cast::<__m256i>();
                    _mm256_storeu_si256(target, low);
                    _mm256_storeu_si256(target.add(1), high);
                }
                used += usize::from(TABLE.bytes[mask]);
                length += usize::from(TABLE.values[mask]);
            }
            // SAFETY: the steps stored every value below `length`.
            unsafe { out.set_len(length) };
            packed = &packed[used..];
        }
        Some(packed)
    }

    #[inline]
    #[target_feature(enable = "avx2")]
    fn decode_lanes(bytes: __m128i, mask: usize) -> [__m256i; 2] {
        let lanes = _mm256_shuffle_epi8(_mm256_broadcastsi128_si256(bytes), bytemuck::cast(TABLE.shuffles[mask]));
        let sevens = _mm256_and_si256(lanes, _mm256_set1_epi8(0x7f));
        let fourteens = _mm256_maddubs_epi16(_mm256_set1_epi16(0x8001_u16 as i16), sevens);
        let values = _mm256_madd_epi16(fourteens, _mm256_set1_epi32(0x4000_0001));
        [
            _mm256_cvtepu32_epi64(_mm256_castsi256_si128(values)),
            _mm256_cvtepu32_epi64(_mm256_extracti128_si256::<1>(values)),
        ]
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn agrees_with_prost(
            values in prop::collection::vec((any::<u64>(), prop_oneof![8 => 36..64_u32, 1 => 0..64_u32]), 0..300),
        ) {
            let values: Vec<i64> = values.iter().map(|(bits, shift)| (bits >> shift) as i64).collect();
            let mut packed = Vec::new();
            for &value in &values {
                prost::encoding::encode_varint(value as u64, &mut packed);
            }
            let mut decoded = Vec::new();
            prop_assert_eq!(extend_varints(&packed, &mut decoded), Some(()));
            prop_assert_eq!(count_varints(&packed), Some(values.len()));
            prop_assert_eq!(decoded, values);
        }

        #[test]
        fn encodes_as_prost_does(values in prop::collection::vec((any::<u64>(), 0..28_u32), 0..70), shift in 0..64_u32) {
            let values: Vec<i64> = values.iter().map(|(bits, more)| (bits >> shift >> more) as i64).collect();
            let (mut ours, mut theirs) = (Vec::new(), Vec::new());
            put_varints(&mut ours, &values);
            values.iter().for_each(|&value| prost::encoding::encode_varint(value as u64, &mut theirs));
            prop_assert_eq!(ours, theirs);
        }

        #[test]
        fn bulk_and_plain_agree_on_any_bytes(
            packed in prop::collection::vec(prop_oneof![any::<u8>(), 0..0x80_u8, 0x80..=0xff_u8], 0..200),
        ) {
            let decode = |extend: fn(&[u8], &mut Vec<i64>) -> Option<()>| {
                let mut values = Vec::new();
                extend(&packed, &mut values).map(|()| values)
            };
            prop_assert_eq!(decode(extend_varints), decode(extend_plain));
            prop_assert_eq!(decode(extend_by_words), decode(extend_plain));
        }
    }
}
