//! Builds string and binary view arrays, sharing large values with the input.

use std::sync::Arc;

use arrow_array::types::{BinaryViewType, ByteViewType, StringViewType};
use arrow_array::{ArrayRef, GenericByteViewArray};
use arrow_buffer::{Buffer, NullBuffer};

use super::convert::Fault;
use super::keys::short_word;

use crate::base::checks::is_utf8;

pub(super) const MAX_INLINE: usize = 12;
/// Below this a copy is cheaper than the bookkeeping.
const LEAST_SHARED: usize = 512;
pub(super) const NOT_ASCII: u128 = u128::from_le_bytes([0x80; 16]);
/// The buffer index, as it stands in a view.
const SHARED: u128 = 1 << 64;

/// The memory that a record lies in.
#[derive(Clone, Copy)]
pub(crate) struct Backing<'a> {
    pub(super) bytes: &'a [u8],
    buffer: Option<&'a Buffer>,
}

impl<'a> Backing<'a> {
    /// Wraps memory that columns may keep.
    pub fn shared(buffer: &'a Buffer) -> Self {
        Self { bytes: buffer, buffer: Some(buffer) }
    }

    /// Wraps memory that columns must copy from.
    pub fn transient(bytes: &'a [u8]) -> Self {
        Self { bytes, buffer: None }
    }
}

/// The reason why a value cannot be a view.
pub(crate) enum ViewError {
    NotText,
    TooLarge,
}

/// Makes an array of strings or of bytes. An error comes with the index of its value.
pub(crate) fn collect_views(
    values: impl Iterator<Item = impl AsRef<[u8]>>,
    is_text: bool,
    backing: &Backing,
    nulls: Option<NullBuffer>,
) -> Result<ArrayRef, (usize, ViewError)> {
    let mut views = Views::new(is_text);
    views.views.reserve_exact(values.size_hint().0);
    for value in values {
        views.push(value.as_ref(), backing).map_err(|fault| {
            (views.views.len(), if matches!(fault, Fault::NotText) { ViewError::NotText } else { ViewError::TooLarge })
        })?;
    }
    assert!(nulls.as_ref().is_none_or(|nulls| nulls.len() == views.views.len()), "each value has a validity bit");
    Ok(views.finish(nulls))
}

pub(super) struct Views {
    pub views: Vec<u128>,
    pub is_text: bool,
    /// This becomes buffer 0 of the array.
    copied: Vec<u8>,
    /// This becomes buffer 1 of the array.
    shared: Option<Buffer>,
    shared_bytes: usize,
}

impl Views {
    pub fn new(is_text: bool) -> Self {
        Self { views: Vec::new(), is_text, copied: Vec::new(), shared: None, shared_bytes: 0 }
    }

    #[inline(always)]
    pub fn push(&mut self, value: &[u8], backing: &Backing) -> Result<(), Fault> {
        if value.len() <= MAX_INLINE {
            let word = short_word(value, backing.bytes);
            if word & NOT_ASCII == 0 || !self.is_text || str::from_utf8(value).is_ok() {
                self.views.push(word << 32 | value.len() as u128);
                return Ok(());
            }
        }
        self.push_long(value, backing)
    }

    #[inline(never)]
    fn push_long(&mut self, value: &[u8], backing: &Backing) -> Result<(), Fault> {
        // The library is slow on less than a vector of bytes.
        let is_short_ascii = || value.len() < 64 && value.is_ascii();
        if self.is_text && !is_short_ascii() && !is_utf8(value) {
            return Err(Fault::NotText);
        }
        // Views address 2 GiB, and what is shared now may be copied later.
        if self.copied.len() + self.shared_bytes + value.len() > i32::MAX as usize {
            return Err(Fault::value("a value of 2 GiB or more"));
        }
        let start = value.as_ptr().addr().wrapping_sub(backing.bytes.as_ptr().addr());
        let position = if value.len() >= LEAST_SHARED && self.can_share(backing, start, value.len()) {
            self.shared_bytes += value.len();
            SHARED | (start as u128) << 96
        } else {
            self.copy(value)
        };
        self.views.push(position | short_word(&value[..4], backing.bytes) << 32 | value.len() as u128);
        Ok(())
    }

    fn can_share(&mut self, backing: &Backing, start: usize, len: usize) -> bool {
        backing.buffer.is_some_and(|buffer| {
            start.saturating_add(len) <= buffer.len().min(i32::MAX as usize)
                && self.shared.get_or_insert_with(|| buffer.clone()).ptr_eq(buffer)
        })
    }

    fn copy(&mut self, value: &[u8]) -> u128 {
        self.copied.extend_from_slice(value);
        ((self.copied.len() - value.len()) as u128) << 96
    }

    pub fn finish(mut self, nulls: Option<NullBuffer>) -> ArrayRef {
        // A column keeps the input alive only if it uses most of it.
        if let Some(shared) = self.shared.take_if(|shared| self.shared_bytes < shared.capacity() / 2) {
            self.copied.reserve_exact(self.shared_bytes);
            for row in 0..self.views.len() {
                let view = self.views[row];
                let len = view as u32 as usize;
                if len > MAX_INLINE && view & SHARED != 0 {
                    self.views[row] = u128::from(view as u64) | self.copy(&shared[(view >> 96) as usize..][..len]);
                }
            }
        }
        if self.is_text { self.build::<StringViewType>(nulls) } else { self.build::<BinaryViewType>(nulls) }
    }

    fn build<T: ByteViewType>(self, nulls: Option<NullBuffer>) -> ArrayRef {
        let buffers: Vec<Buffer> = match (self.copied.is_empty(), self.shared) {
            (true, None) => Vec::new(),
            (_, shared) => [super::convert::trimmed(self.copied).into()].into_iter().chain(shared).collect(),
        };
        let views = super::convert::trimmed(self.views).into();
        if cfg!(debug_assertions) {
            return Arc::new(GenericByteViewArray::<T>::new(views, buffers, nulls));
        }
        // SAFETY: every view is valid for these buffers, and is UTF-8 if `is_text`. There are four sources of views:
        // - `push` and `push_long` check the text, and point into `copied`, which only grows, or within `shared`.
        // - `grid::views` makes only inline views, with zeros past their length, and only of ASCII if `is_text`.
        // - `Values::resize` adds zeros, which are empty inline values.
        // - `finish` drops `shared` only after it has pointed each view of it at a copy of the same bytes.
        // `nulls` has a bit for each view. Debug builds, and so the tests, validate all this above.
        Arc::new(unsafe { GenericByteViewArray::<T>::new_unchecked(views, buffers.into(), nulls) })
    }
}
