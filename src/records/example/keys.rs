//! Finds a feature by name, in about the same time whatever order the keys come in.

use std::hash::BuildHasher;

use foldhash::HashMap;
use foldhash::fast::RandomState;

/// Names shorter than this fit one word together with their length.
pub(super) const SHORT: usize = 16;
/// A sparse table makes a second probe, and so a mispredicted branch, rare.
const SLOTS_PER_KEY: usize = 16;
const EMPTY: u32 = u32::MAX;

static LOW_BYTES: [u128; SHORT] = {
    let mut masks = [0; SHORT];
    let mut len = 1;
    while len < SHORT {
        masks[len] = (1 << (8 * len)) - 1;
        len += 1;
    }
    masks
};

/// Returns a mask of `len` bytes, which must be fewer than 16.
#[inline(always)]
pub(super) fn low_bytes(len: usize) -> u128 {
    LOW_BYTES[len % SHORT]
}

/// Returns `part`, which is under 16 bytes long, as a little-endian number.
///
/// If it lies within `whole` this is one load and a mask, with no branch on the length.
#[inline(always)]
pub(super) fn short_word(part: &[u8], whole: &[u8]) -> u128 {
    let start = part.as_ptr().addr().wrapping_sub(whole.as_ptr().addr());
    match whole.get(start..).and_then(<[u8]>::first_chunk) {
        Some(&window) => u128::from_le_bytes(window) & low_bytes(part.len()),
        None => copy_word(part),
    }
}

#[cold]
fn copy_word(part: &[u8]) -> u128 {
    part.iter().rev().fold(0, |word, &byte| word << 8 | u128::from(byte))
}

/// Numbers names in the order of their insertion.
#[derive(Debug, Clone)]
pub(super) struct Keys {
    /// The table uses open addressing by the top bits of a hash. A slot holds a number or `EMPTY`.
    slots: Vec<u32>,
    shift: u32,
    /// The word of each name, indexed by its number. A long name has `u128::MAX`, which no short one can equal.
    words: Vec<u128>,
    /// The seeds are random, so that no input can be made to collide.
    seeds: [u64; 2],
    long: HashMap<Box<[u8]>, usize>,
}

impl Default for Keys {
    fn default() -> Self {
        let random = RandomState::default();
        Self {
            slots: vec![EMPTY; 2],
            shift: u64::BITS - 1,
            words: Vec::new(),
            seeds: [random.hash_one(0), random.hash_one(1)],
            long: HashMap::default(),
        }
    }
}

impl Keys {
    /// Returns the number of a name. `whole` may be any buffer, but the one that holds `key` is fastest.
    #[inline(always)]
    pub fn get(&self, key: &[u8], whole: &[u8]) -> Option<usize> {
        if key.len() >= SHORT {
            return self.get_long(key);
        }
        self.probe(Self::word(key, whole)).ok()
    }

    #[inline(never)]
    fn get_long(&self, key: &[u8]) -> Option<usize> {
        self.long.get(key).copied()
    }

    /// Adds a name that is not yet there.
    pub fn insert(&mut self, key: &[u8]) -> usize {
        let number = self.words.len();
        if key.len() >= SHORT {
            self.words.push(u128::MAX);
            self.long.insert(key.into(), number);
            return number;
        }
        self.words.push(Self::word(key, key));
        let mut unplaced = number..number + 1;
        if self.slots.len() < self.words.len() * SLOTS_PER_KEY {
            self.slots = vec![EMPTY; (self.words.len() * SLOTS_PER_KEY).next_power_of_two()];
            self.shift = u64::BITS - self.slots.len().ilog2();
            unplaced.start = 0;
        }
        for number in unplaced {
            if let Err(slot) = self.probe(self.words[number]) {
                self.slots[slot] = number as u32;
            }
        }
        number
    }

    #[inline(always)]
    fn word(key: &[u8], whole: &[u8]) -> u128 {
        short_word(key, whole) | (key.len() as u128) << 120
    }

    /// Returns the number of a word, or else the free slot where it belongs.
    #[inline(always)]
    fn probe(&self, word: u128) -> Result<usize, usize> {
        let product = u128::from(word as u64 ^ self.seeds[0]) * u128::from((word >> 64) as u64 ^ self.seeds[1]);
        let mut slot = ((product as u64 ^ (product >> 64) as u64) >> self.shift) as usize;
        loop {
            let number = self.slots[slot] as usize;
            match self.words.get(number) {
                Some(&found) if found == word => return Ok(number),
                Some(_) => slot = (slot + 1) & (self.slots.len() - 1),
                None => return Err(slot),
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn finds_exactly_the_inserted_names(
            names in prop::collection::hash_set(prop::collection::vec(prop::sample::select(vec![0, 1, 255]), 0..20), 0..200),
        ) {
            let names: Vec<Vec<u8>> = names.into_iter().collect();
            let (present, absent) = names.split_at(names.len() / 2);
            let mut keys = Keys::default();
            for name in present {
                keys.insert(name);
            }
            let whole = names.concat();
            let mut rest = whole.as_slice();
            let expected = (0..present.len()).map(Some).chain(absent.iter().map(|_| None));
            for (name, expected) in names.iter().zip(expected) {
                prop_assert_eq!(keys.get(rest.split_off(..name.len()).unwrap(), &whole), expected);
                prop_assert_eq!(keys.get(name, &whole), expected);
            }
        }
    }
}
