//! Provides seeded random numbers.
//!
//! The order of an epoch is a stored format, and the rand crate does not promise the same numbers in every version.

/// The fraction of the golden ratio, in 64 bits.
pub(crate) const GOLDEN_RATIO: u64 = 0x9e37_79b9_7f4a_7c15;

/// The generator SplitMix64.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Rng(u64);

impl Rng {
    /// Starts a sequence that depends on all of `keys`, and on their order.
    pub fn new(keys: &[u64]) -> Self {
        Self(keys.iter().fold(0, |state, key| Self(state ^ key).at(0)))
    }

    /// Returns the number that comes after `position` others, without advancing.
    pub fn at(self, position: u64) -> u64 {
        let state = self.0.wrapping_add(GOLDEN_RATIO.wrapping_mul(position.wrapping_add(1)));
        let mixed = (state ^ state >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ mixed >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
        mixed ^ mixed >> 31
    }

    /// Shuffles as Fisher and Yates do.
    pub fn shuffle<T>(self, items: &mut [T]) {
        for last in 1..items.len() {
            items.swap(last, ((u128::from(self.at(last as u64)) * (last as u128 + 1)) >> 64) as usize);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_numbers_are_those_of_the_reference_implementation() {
        let expected = [6457827717110365317, 3203168211198807973, 9817491932198370423];
        assert_eq!([0, 1, 2].map(|position| Rng(1234567).at(position)), expected);
    }
}
