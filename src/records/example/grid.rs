//! Sorts the features of some records by column, so that each column can then be filled in one loop.
//!
//! Record by record, the processor cannot predict the type of the next feature, or whether it is there.

use std::ops::Range;

use super::canonical::{self, FIRST, SECOND, THIRD};
use super::keys::low_bytes;
use super::shortcuts::{EMPTY, Shortcuts, Table};
use super::views::{MAX_INLINE, NOT_ASCII};
use crate::base::wire::join_sevens;

/// This many records of a kilobyte stay in the L1 cache.
pub(crate) const ROWS: usize = 32;
/// This many bytes from the start of a feature are read after a single bounds check.
const WINDOW: usize = 24;

/// The start and the length of each row's feature, for one column.
#[derive(Clone, Default)]
pub(super) struct FeatureRanges {
    places: [[u32; 2]; ROWS],
    /// This has a bit set for each row that has the feature. The places of the other rows mean nothing.
    pub present: u32,
}

pub(super) struct Grid {
    /// There is one entry for each column, and a last one for all the features that are not read.
    pub columns: Vec<FeatureRanges>,
    /// This many features went to real columns. If a record repeats a key, the columns hold fewer than this.
    pub placed: usize,
    /// Most writers keep to one order, and a comparison is quicker than a lookup. For each shortcut, this has the one
    /// that first followed it. It is empty once the order has proved to vary.
    successors: Vec<u16>,
    /// In this group, the successor was wrong for so many features, and right for so many.
    guesses: [usize; 2],
    /// A wrong guess costs what so many right ones save. Short keys are quick to look up, so they save little.
    wrong_cost: usize,
}

impl Grid {
    pub fn new(columns: usize, shortcuts: &Shortcuts) -> Self {
        let successors = vec![EMPTY; shortcuts.len() + 1];
        let wrong_cost = if matches!(shortcuts, Shortcuts::Words2(_)) { 32 } else { 2 };
        Self {
            columns: vec![FeatureRanges::default(); columns + 1],
            placed: 0,
            successors,
            guesses: [0; 2],
            wrong_cost,
        }
    }

    pub fn clear(&mut self) {
        for ranges in &mut self.columns {
            ranges.present = 0;
        }
        let [wrong, right] = std::mem::take(&mut self.guesses);
        if self.wrong_cost * wrong > right {
            self.successors.clear();
        }
        self.placed = 0;
    }

    /// Sorts the features of one record into columns. `entries` lie in `whole`, which is under 4 GiB, and `route` gives
    /// the column for any key.
    #[inline]
    pub fn place(
        &mut self,
        row: usize,
        entries: &[u8],
        whole: &[u8],
        shortcuts: &Shortcuts,
        route: &dyn Fn(&[u8]) -> Option<usize>,
    ) -> Option<()> {
        let mut at = entries.as_ptr().addr().wrapping_sub(whole.as_ptr().addr());
        let end = at + entries.len();
        loop {
            at = match shortcuts {
                Shortcuts::Words2(table) => self.place_short(row, at..end, whole, table),
                Shortcuts::Words3(table) => self.place_short(row, at..end, whole, table),
                Shortcuts::Words4(table) => self.place_short(row, at..end, whole, table),
                Shortcuts::Words6(table) => self.place_short(row, at..end, whole, table),
                Shortcuts::Words10(table) => self.place_short(row, at..end, whole, table),
            };
            if at >= end {
                return (at == end).then_some(());
            }
            let mut rest = whole.get(at..end)?;
            let (key, feature) = canonical::take_entry(&mut rest)?;
            let column = route(key)?;
            at = end - rest.len();
            self.placed += usize::from(column + 1 < self.columns.len());
            self.columns[column].set(row, at - feature.len(), feature.len());
        }
    }

    /// Places entries while their keys have a shortcut and all lengths have one byte. Returns where it stopped.
    #[inline(always)]
    fn place_short<const WORDS: usize>(
        &mut self,
        row: usize,
        entries: Range<usize>,
        whole: &[u8],
        shortcuts: &Table<WORDS>,
    ) -> usize {
        match self.successors.is_empty() {
            true => self.place_run::<WORDS, false>(row, entries, whole, shortcuts),
            false => self.place_run::<WORDS, true>(row, entries, whole, shortcuts),
        }
    }

    #[inline(never)]
    fn place_run<const WORDS: usize, const GUESSES: bool>(
        &mut self,
        row: usize,
        Range { start: mut at, end }: Range<usize>,
        whole: &[u8],
        shortcuts: &Table<WORDS>,
    ) -> usize {
        // The words of the key lie between the header of the entry and the length of the value.
        let window_len = 2 + 8 * WORDS + 1;
        let (columns, successors) = (self.columns.as_mut_slice(), self.successors.as_mut_slice());
        // The last successor is that of the start of a run.
        let (mut previous, mut placed, mut count, mut wrong) = (successors.len().wrapping_sub(1), 0, 0, 0);
        // The bytes are cut so that one check says both that there is a window, and that an entry starts in it.
        let bytes = &whole[..whole.len().min(end + window_len - 1)];
        while let Some(window) = bytes.get(at..).and_then(|rest| rest.get(..window_len)) {
            let guess = if GUESSES { successors[previous] } else { EMPTY };
            let (number, found) = match shortcuts.get(guess).filter(|guess| GUESSES && guess.is_start_of(&window[2..]))
            {
                Some(found) => (guess, found),
                None => {
                    let Some((number, found)) = shortcuts.find(&window[2..]) else { break };
                    if GUESSES && guess == EMPTY {
                        successors[previous] = number;
                    }
                    wrong += usize::from(guess != EMPTY);
                    (number, found)
                }
            };
            let (entry_len, key_len) = (usize::from(window[1]), usize::from(window[3] & 0x7f));
            let Some(len) = window.get(5 + key_len).copied().map(usize::from) else { break };
            if window[0] != FIRST || entry_len >= 0x80 || entry_len != 4 + key_len + len {
                break;
            }
            let Some(column) = columns.get_mut(found.column as usize) else { break };
            column.set(row, at + 6 + key_len, len);
            (previous, placed, count) = (number.into(), placed + usize::from(found.is_read), count + 1);
            at += 2 + entry_len;
        }
        self.placed += placed;
        if GUESSES {
            self.guesses = [self.guesses[0] + wrong, self.guesses[1] + usize::saturating_sub(count, wrong)];
        }
        at
    }
}

impl FeatureRanges {
    #[inline(always)]
    fn set(&mut self, row: usize, start: usize, len: usize) {
        self.places[row % ROWS] = [start as u32, len as u32];
        self.present |= 1 << (row % ROWS);
    }

    /// Returns each feature with its row.
    pub fn features<'a>(&self, whole: &'a [u8]) -> impl Iterator<Item = (usize, &'a [u8])> {
        ones(self.present).map(|row| (row, &whole[self.places[row][0] as usize..][..self.places[row][1] as usize]))
    }
}

/// Returns the positions of the bits that are set.
#[inline(always)]
pub(super) fn ones(mut bits: u32) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let position = (bits != 0).then(|| bits.trailing_zeros() as usize % ROWS)?;
        bits &= bits - 1;
        Some(position)
    })
}

/// Appends a value for each of `rows` rows. Unless each feature is a single value of the kind `tag` that `read`
/// accepts, it returns `None` and may leave values appended.
///
/// `read` gets the bytes from the start of the feature, and the length of the value, which follows four of them.
#[inline(always)]
fn scalars<T: Copy + Default>(
    Group { ranges, rows, whole }: Group,
    tag: u8,
    out: &mut Vec<T>,
    read: impl Fn(&[u8; WINDOW], usize) -> Option<T>,
) -> Option<()> {
    let (first, last_start) = (out.len(), whole.len().checked_sub(WINDOW)?);
    out.resize(first + rows, T::default());
    let values = &mut out[first..];
    for row in ones(ranges.present) {
        let [start, len] = ranges.places[row];
        let (start, len) = (Some(start as usize).filter(|&start| start <= last_start)?, len.wrapping_sub(4));
        let window = whole[start..].first_chunk()?;
        *values.get_mut(row)? = read(window, len as usize)?;
        (word(window, 0) as u32 == u32::from_le_bytes([tag, 2, FIRST, 0]) + len * 0x0100_0100).then_some(())?;
    }
    Some(())
}

/// One column of a grid that has `rows` records, which lie in `whole`.
#[derive(Clone, Copy)]
pub(super) struct Group<'a> {
    pub ranges: &'a FeatureRanges,
    pub rows: usize,
    pub whole: &'a [u8],
}

#[inline(always)]
fn word(window: &[u8; WINDOW], start: usize) -> u128 {
    window[start..].first_chunk().map_or(0, |&bytes| u128::from_le_bytes(bytes))
}

#[inline(never)]
pub(super) fn floats(group: Group, out: &mut Vec<f32>) -> Option<()> {
    scalars(group, SECOND, out, |window, len| (len == 4).then(|| f32::from_bits(word(window, 4) as u32)))
}

#[inline(never)]
pub(super) fn ints(group: Group, out: &mut Vec<i64>) -> Option<()> {
    const CONTINUES: u128 = u128::from_le_bytes([0x80; 16]);
    scalars(group, THIRD, out, |window, len| {
        let bytes = word(window, 4) & low_bytes(len);
        let fits = (1..=10).contains(&len) & (bytes & CONTINUES == low_bytes(len) >> 8 & CONTINUES);
        let (low, high) = (join_sevens(bytes as u64), (bytes >> 64) as u64);
        fits.then_some((low | (high & 0x7f) << 56 | (high >> 8) << 63) as i64)
    })
}

/// Appends views of values that fit inline, and that are ASCII if `is_text`. The length takes the header's place.
#[inline(never)]
pub(super) fn views(group: Group, is_text: bool, out: &mut Vec<u128>) -> Option<()> {
    static VALUE_BYTES: [u128; MAX_INLINE + 1] = {
        let (mut masks, mut len) = ([0; MAX_INLINE + 1], 1);
        while len <= MAX_INLINE {
            masks[len] = ((1 << (8 * len)) - 1) << 32;
            len += 1;
        }
        masks
    };
    let start = out.len();
    let pushed = scalars(group, FIRST, out, |window, len| Some(word(window, 0) & VALUE_BYTES.get(len)? | len as u128));
    pushed.filter(|()| !is_text || out[start..].iter().fold(0, |all, view| all | view) & NOT_ASCII == 0)
}
