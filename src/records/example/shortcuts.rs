//! Finds the column of a key with no branch on its length, and checks the tags around the key in the same comparison.
//!
//! A key is compared as a fixed number of words, which is the least that the keys of a schema need.

use std::hash::{BuildHasher, RandomState};

use super::canonical::{FIRST, SECOND};

const MOST_WORDS: usize = 10;
/// The words also hold the tag of the key, its length, and the tag of the value.
const FRAMING: usize = 3;
/// A sparse table makes a second probe, and so a mispredicted branch, rare.
const SLOTS_PER_KEY: usize = 32;
const EMPTY: u16 = u16::MAX;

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
    pub column: usize,
    /// This is one if the column is read and zero if not, so that it can be added to a count.
    pub is_read: usize,
}

/// A hash table with open addressing.
pub(super) struct Table<const WORDS: usize> {
    /// A slot holds a position in `shortcuts`, or `EMPTY`.
    slots: Vec<u16>,
    shift: u32,
    shortcuts: Vec<Shortcut<WORDS>>,
    /// The seeds are random, so that no input can be made to collide.
    seeds: [u64; WORDS],
}

impl<const WORDS: usize> Table<WORDS> {
    fn new(columns: &[(&[u8], usize)], unread: usize) -> Self {
        let (random, slots) = (RandomState::new(), (columns.len().max(1) * SLOTS_PER_KEY).next_power_of_two());
        let mut table = Self {
            slots: vec![EMPTY; slots],
            shift: u64::BITS - slots.ilog2(),
            shortcuts: Vec::with_capacity(columns.len()),
            seeds: std::array::from_fn(|word| random.hash_one(word) | 1),
        };
        for &(key, column) in columns {
            let mut bytes = [&[FIRST, key.len() as u8], key, &[SECOND]].concat();
            bytes.resize(8 * WORDS, 0);
            let words = load(&bytes);
            let free = (table.home(&words)..).map(|slot| slot % slots).find(|&slot| table.slots[slot] == EMPTY);
            table.slots[free.unwrap_or_default()] = table.shortcuts.len() as u16;
            table.shortcuts.push(Shortcut { words, column, is_read: usize::from(column != unread) });
        }
        table
    }

    /// Looks up bytes that start with the tag of a key, and fill the words.
    #[inline(always)]
    pub fn get(&self, bytes: &[u8]) -> Option<&Shortcut<WORDS>> {
        // The length is among the bytes that are compared, so one that wraps around here finds nothing.
        let len = usize::from(bytes[1] & 0x7f) + FRAMING;
        let (raw, mask) = (load::<WORDS>(bytes), load::<WORDS>(&MASKS[256 - len..]));
        let words = std::array::from_fn(|word| raw[word] & mask[word]);
        let mut slot = self.home(&words);
        loop {
            let found = self.shortcuts.get(usize::from(*self.slots.get(slot)?))?;
            if (0..WORDS).fold(0, |all, word| all | (found.words[word] ^ words[word])) == 0 {
                return Some(found);
            }
            slot = (slot + 1) & (self.slots.len() - 1);
        }
    }

    #[inline(always)]
    fn home(&self, words: &[u64; WORDS]) -> usize {
        let sum = (0..WORDS).fold(0_u64, |sum, word| sum.wrapping_add(words[word].wrapping_mul(self.seeds[word])));
        // Names that differ only in the last byte of a word would otherwise have few slots to go to.
        ((sum ^ sum >> 32).wrapping_mul(self.seeds[0]) >> self.shift) as usize
    }
}

#[inline(always)]
fn load<const WORDS: usize>(bytes: &[u8]) -> [u64; WORDS] {
    let words = bytes[..8 * WORDS].as_chunks().0;
    std::array::from_fn(|word| u64::from_le_bytes(words[word]))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn finds_exactly_the_keys_that_fit_its_words(
            names in prop::collection::hash_set(prop::collection::vec(prop::sample::select(vec![0, SECOND]), 0..40), 0..200),
            after: u8,
        ) {
            let names: Vec<Vec<u8>> = names.into_iter().collect();
            let is_present = |number: usize| number.is_multiple_of(2) && names[number].len() + FRAMING <= 32;
            let present = (0..names.len()).filter(|&number| is_present(number));
            let table = Table::<4>::new(&Vec::from_iter(present.map(|number| (&names[number][..], number))), 0);
            for (number, name) in names.iter().enumerate() {
                let entry = [&[FIRST, name.len() as u8], &name[..], &[SECOND], &[after; 32]].concat();
                prop_assert_eq!(table.get(&entry).map(|found| found.column), is_present(number).then_some(number));
            }
        }
    }
}
