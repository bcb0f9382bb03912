//! What all collectors of values share: how they take values that change type, and why they refuse one.

use arrow_array::ArrayRef;
use arrow_buffer::NullBuffer;

use super::Kind;
use super::canonical::List;
use crate::base::error::Result;

/// The reason why a feature did not go into its column. `Decoder` adds the name and the place.
#[derive(Debug)]
pub(super) enum Fault {
    /// The feature is not in the canonical encoding, or its key is a duplicate.
    Irregular,
    Kind(Kind),
    Values(usize),
    Steps(usize),
    NotText,
    Expansion,
    /// Describes a value that the type cannot hold.
    Value(Box<str>),
}

impl Fault {
    #[cold]
    pub fn value(description: impl Into<Box<str>>) -> Self {
        Self::Value(description.into())
    }
}

/// Values that change type on the way in.
pub(super) trait Convert {
    fn push_ints(&mut self, ints: &[i64]) -> Result<(), Fault>;
    fn push_floats(&mut self, list: List) -> Result<(), Fault>;
    fn push_bytes(&mut self, bytes: &[u8]) -> Result<(), Fault>;
    fn len(&self) -> usize;
    fn resize(&mut self, len: usize);
    /// Returns whether a float lost precision.
    fn rounded(&self) -> bool {
        false
    }
    fn finish(self: Box<Self>, nulls: Option<NullBuffer>) -> Result<ArrayRef>;
}

/// Gives back spare room where it is worth a copy: arrays may live as long as the program.
pub(super) fn trimmed<T>(mut values: Vec<T>) -> Vec<T> {
    if values.capacity() / 3 > values.len() / 2 {
        values.shrink_to_fit();
    }
    values
}
