//! Finds the column of a short key with one probe, and checks the tags around the key in the same comparison.

use std::hash::{BuildHasher, RandomState};

use super::canonical::{FIRST, SECOND};

/// With its tag, its length and the tag of the value, such a key fills a word.
const LONGEST_KEY: usize = 13;
const SLOTS: usize = 2048;
const SEEDS_TRIED: u64 = 16;

/// A word is kept as two halves, which compile to simpler loads than a `u128` does.
type Word = [u64; 2];

/// The masks are indexed by the byte that gives the length of the key.
static MASKS: [Word; 256] = {
    let (mut masks, mut len) = ([[u64::MAX; 2]; 256], 0);
    while len < LONGEST_KEY {
        masks[len] = halves((1 << (8 * (len + 3))) - 1);
        len += 1;
    }
    masks
};

const fn halves(word: u128) -> Word {
    [word as u64, (word >> 64) as u64]
}

#[derive(Clone, Copy)]
#[repr(align(32))]
pub(super) struct Shortcut {
    word: Word,
    pub column: usize,
    /// This is one if the column is read and zero if not, so that it can be added to a count.
    pub is_read: usize,
}

/// A hash table of short keys. Keys that are long, or that lost their slot to another, have no shortcut.
pub(super) struct Shortcuts {
    slots: [Shortcut; SLOTS],
    seed: u64,
}

impl Shortcuts {
    /// The column `unread` takes the features that are skipped.
    pub fn new<'a>(columns: impl Iterator<Item = (&'a [u8], usize)>, unread: usize) -> Box<Self> {
        let shortcut = |(key, column): (&[u8], usize)| {
            let bytes = [&[FIRST, key.len() as u8], key, &[SECOND]].concat();
            let word = halves(bytes.iter().rev().fold(0, |word, &byte| word << 8 | u128::from(byte)));
            Shortcut { word, column, is_read: usize::from(column != unread) }
        };
        let all: Vec<_> = columns.filter(|(key, _)| key.len() <= LONGEST_KEY).take(SLOTS).map(shortcut).collect();
        let filled = |&seed: &u64| {
            let mut taken = [false; SLOTS];
            all.iter().filter(|each| !std::mem::replace(&mut taken[slot(each.word, seed)], true)).count()
        };
        let random = RandomState::new();
        let seed = (0..SEEDS_TRIED).map(|number| random.hash_one(number) | 1).max_by_key(filled).unwrap_or(1);
        // No masked word has a second half beside a length of zero.
        let mut this = Box::new(Self { slots: [Shortcut { word: [0, 1], column: 0, is_read: 0 }; SLOTS], seed });
        for each in all {
            this.slots[slot(each.word, seed)] = each;
        }
        this
    }

    /// Looks up a word that starts with the tag of a key.
    #[inline(always)]
    pub fn get(&self, [low, high]: Word) -> Option<&Shortcut> {
        let mask = &MASKS[usize::from((low >> 8) as u8)];
        let word = [low & mask[0], high & mask[1]];
        Some(&self.slots[slot(word, self.seed)]).filter(|found| found.word[0] == word[0] && found.word[1] == word[1])
    }
}

#[inline(always)]
fn slot([low, high]: Word, seed: u64) -> usize {
    (low.wrapping_add(high.wrapping_mul(0x2545_f491)).wrapping_mul(seed) >> (u64::BITS - SLOTS.ilog2())) as usize
}
