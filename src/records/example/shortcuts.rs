//! Finds the column of a key with no branch on its length, and checks the tags around the key in the same comparison.
//!
//! A key is compared as a fixed number of words, which is the least that the keys of a schema need.

use std::hash::{BuildHasher, RandomState};

use super::canonical::{FIRST, SECOND};

const MOST_WORDS: usize = 10;
/// The words also hold the tag of the key, its length, and the tag of the value.
const FRAMING: usize = 3;
/// A sparse table leaves few keys without a slot, and the best of some seeds still fewer.
const SLOTS: usize = 1 << 15;
const SEEDS_TRIED: usize = 8;
pub(super) const EMPTY: u16 = u16::MAX;

/// A window into this is a mask of as many bytes as start before the middle.
static MASKS: [u8; 2 * 256] = {
    let (mut masks, mut at) = ([0; 2 * 256], 0);
    while at < 256 {
        masks[at] = u8::MAX;
        at += 1;
    }
    masks
};

/// The keys of a schema, save those that are too long.
pub(super) enum Shortcuts {
    Words2(Table<2>),
    Words3(Table<3>),
    Words4(Table<4>),
    Words6(Table<6>),
    Words10(Table<MOST_WORDS>),
}

impl Shortcuts {
    pub fn len(&self) -> usize {
        match self {
            Self::Words2(table) => table.shortcuts.len(),
            Self::Words3(table) => table.shortcuts.len(),
            Self::Words4(table) => table.shortcuts.len(),
            Self::Words6(table) => table.shortcuts.len(),
            Self::Words10(table) => table.shortcuts.len(),
        }
    }

    /// The column `unread` takes the features that are skipped.
    pub fn new(mut columns: Vec<(&[u8], usize)>, unread: usize) -> Self {
        let words = |key: &[u8]| (key.len() + FRAMING).div_ceil(8);
        columns.retain(|(key, _)| words(key) <= MOST_WORDS);
        columns.truncate(EMPTY.into());
        match columns.iter().map(|(key, _)| words(key)).max().unwrap_or(0) {
            ..=2 => Self::Words2(Table::new(&columns, unread)),
            3 => Self::Words3(Table::new(&columns, unread)),
            4 => Self::Words4(Table::new(&columns, unread)),
            5..=6 => Self::Words6(Table::new(&columns, unread)),
            _ => Self::Words10(Table::new(&columns, unread)),
        }
    }
}

pub(super) struct Shortcut<const WORDS: usize> {
    words: [u64; WORDS],
    pub column: u32,
    /// This is one if the column is read and zero if not, so that it can be added to a count.
    pub is_read: u8,
    key_len: u8,
}

impl<const WORDS: usize> Shortcut<WORDS> {
    /// Says whether these bytes, which fill the words, start with this key and its tags.
    #[inline(always)]
    pub fn is_start_of(&self, bytes: &[u8]) -> bool {
        let (raw, mask) = (load::<WORDS>(bytes), mask::<WORDS>(self.key_len));
        (0..WORDS).fold(0, |all, word| all | (raw[word] & mask[word]) ^ self.words[word]) == 0
    }
}

/// A hash table that takes one probe. A key that has lost its slot to another is not found.
pub(super) struct Table<const WORDS: usize> {
    /// A slot holds a position in `shortcuts`, or `EMPTY`.
    slots: Box<[u16; SLOTS]>,
    shortcuts: Vec<Shortcut<WORDS>>,
    /// The seeds are random, so that no input can count on a collision.
    seeds: [u64; WORDS],
}

impl<const WORDS: usize> Table<WORDS> {
    fn new(columns: &[(&[u8], usize)], unread: usize) -> Self {
        let shortcut = |&(key, column): &(&[u8], usize)| {
            let mut bytes = [&[FIRST, key.len() as u8], key, &[SECOND]].concat();
            bytes.resize(8 * WORDS, 0);
            let (is_read, key_len) = (u8::from(column != unread), key.len() as u8);
            Shortcut { words: load(&bytes), column: column as u32, is_read, key_len }
        };
        let (shortcuts, random) = (Vec::from_iter(columns.iter().map(shortcut)), RandomState::new());
        let filled = |seeds: &[u64; WORDS]| {
            let mut taken = [false; SLOTS];
            shortcuts.iter().filter(|each| !std::mem::replace(&mut taken[slot(&each.words, seeds)], true)).count()
        };
        let tried = (0..SEEDS_TRIED).map(|number| std::array::from_fn(|word| random.hash_one((number, word)) | 1));
        let (seeds, mut slots) = (tried.max_by_key(filled).unwrap_or([1; WORDS]), Box::new([EMPTY; SLOTS]));
        for (number, each) in shortcuts.iter().enumerate() {
            slots[slot(&each.words, &seeds)] = number as u16;
        }
        Self { slots, shortcuts, seeds }
    }

    /// Returns the shortcut with a number that [`find`](Self::find) gave.
    #[inline(always)]
    pub fn get(&self, number: u16) -> Option<&Shortcut<WORDS>> {
        self.shortcuts.get(usize::from(number))
    }

    /// Looks up bytes that start with the tag of a key, and fill the words.
    #[inline(always)]
    pub fn find(&self, bytes: &[u8]) -> Option<(u16, &Shortcut<WORDS>)> {
        let (raw, mask) = (load::<WORDS>(bytes), mask::<WORDS>(bytes[1]));
        let words = std::array::from_fn(|word| raw[word] & mask[word]);
        let number = self.slots[slot(&words, &self.seeds)];
        let is_same = |found: &&Shortcut<WORDS>| (0..WORDS).all(|word| found.words[word] == words[word]);
        Some((number, self.get(number).filter(is_same)?))
    }
}

#[inline(always)]
fn slot<const WORDS: usize>(words: &[u64; WORDS], seeds: &[u64; WORDS]) -> usize {
    let sum = (0..WORDS).fold(0_u64, |sum, word| sum.wrapping_add(words[word].wrapping_mul(seeds[word])));
    (sum >> (u64::BITS - SLOTS.ilog2())) as usize
}

#[inline(always)]
fn load<const WORDS: usize>(bytes: &[u8]) -> [u64; WORDS] {
    let words = bytes[..8 * WORDS].as_chunks().0;
    std::array::from_fn(|word| u64::from_le_bytes(words[word]))
}

/// The length is among the bytes that are compared, so one that wraps around here matches nothing.
#[inline(always)]
fn mask<const WORDS: usize>(key_len: u8) -> [u64; WORDS] {
    load(&MASKS[256 - FRAMING - usize::from(key_len & 0x7f)..])
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn takes_no_key_for_another(
            names in prop::collection::hash_set(prop::collection::vec(prop::sample::select(vec![0, SECOND]), 0..40), 0..200),
            after: u8,
        ) {
            let names: Vec<Vec<u8>> = names.into_iter().collect();
            let is_present = |number: usize| number.is_multiple_of(2) && names[number].len() + FRAMING <= 32;
            let present = (0..names.len()).filter(|&number| is_present(number));
            let table = Table::<4>::new(&Vec::from_iter(present.map(|number| (&names[number][..], number))), 0);
            for (number, name) in names.iter().enumerate() {
                let entry = [&[FIRST, name.len() as u8], &name[..], &[SECOND], &[after; 32]].concat();
                prop_assert!(table.find(&entry).is_none_or(|(_, found)| found.column as usize == number));
                prop_assert_eq!(table.shortcuts.iter().filter(|it| it.is_start_of(&entry)).count(), usize::from(is_present(number)));
            }
        }
    }
}
