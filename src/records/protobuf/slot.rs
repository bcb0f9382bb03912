//! Holds the values of one field in all rows, as the wire has them.

use std::ops::Range;

use super::scalars::Bits;
use super::types::FieldType;

/// Some bytes of a block, and the row that they belong to. A message may come in several parts, which merge.
#[derive(Clone, Copy)]
pub(super) struct Part {
    pub row: u32,
    pub start: u32,
    pub end: u32,
}

impl Part {
    pub fn range(&self) -> Range<usize> {
        self.start as usize..self.end as usize
    }
}

/// The values of one field in all rows.
#[derive(Default)]
pub(super) struct Slot {
    /// A single scalar has a value for each row. That of a string is its start, with its end in the upper half.
    pub bits: Bits,
    /// This says which rows have a single scalar. It is empty if nobody asks.
    pub present: Vec<bool>,
    /// Any other field has its occurrences here, in order. Those of repeated numbers are runs of values.
    pub parts: Vec<Part>,
    default_bits: u64,
}

impl Slot {
    pub fn new(field: &FieldType, rows: usize, tracks_presence: bool) -> Self {
        let mut slot = Self { default_bits: field.default_bits, ..Self::default() };
        if let Some(scalar) = field.kind.scalar().filter(|_| !field.label.is_repeated()) {
            if scalar.is_narrow() {
                slot.bits.narrow = vec![field.default_bits as u32; rows];
            } else {
                slot.bits.wide = vec![field.default_bits; rows];
            }
            slot.present = vec![false; if tracks_presence { rows } else { 0 }];
        }
        slot
    }

    #[inline(always)]
    fn mark(&mut self, row: usize) {
        if let Some(present) = self.present.get_mut(row) {
            *present = true;
        }
    }

    #[inline(always)]
    pub fn set_narrow(&mut self, row: usize, bits: u32) {
        self.bits.narrow[row] = bits;
        self.mark(row);
    }

    #[inline(always)]
    pub fn set_wide(&mut self, row: usize, bits: u64) {
        self.bits.wide[row] = bits;
        self.mark(row);
    }

    /// Forgets the value of the current row, because another member of its oneof follows.
    pub fn clear(&mut self, row: usize) {
        while self.parts.pop_if(|part| part.row as usize == row).is_some() {}
        if let Some(bits) = self.bits.narrow.get_mut(row) {
            *bits = self.default_bits as u32;
        }
        if let Some(bits) = self.bits.wide.get_mut(row) {
            *bits = self.default_bits;
        }
        if let Some(present) = self.present.get_mut(row) {
            *present = false;
        }
    }
}
