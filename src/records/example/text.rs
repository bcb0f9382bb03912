//! Judges what the bytes of a feature are, from the values that a sample shows.

use crate::columns::text::count_controls;
use crate::interface::contents::Contents;
use crate::numpy::serialized::Encoding;

/// Control characters are common if they are more than one in so many bytes.
const BYTES_PER_CONTROL: u64 = 20;

#[derive(Debug, Clone, Default)]
pub(crate) struct ByteStats {
    pub has_invalid_utf8: bool,
    pub has_nul: bool,
    /// These four count values that are not empty, and only while all are UTF-8.
    values: u64,
    bytes: u64,
    values_with_controls: u64,
    controls: u64,
    pub contents: Contents,
}

/// The kinds of content that would be nonsense if read as raw numbers.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Content {
    Text,
    Arrays(Encoding),
}

impl ByteStats {
    pub fn add(&mut self, value: &[u8]) {
        self.contents.add(value);
        if self.has_invalid_utf8 || value.is_empty() {
            return;
        }
        let Some(controls) = count_controls(value) else {
            self.has_invalid_utf8 = true;
            return;
        };
        self.values += 1;
        self.bytes += value.len() as u64;
        if controls > 0 {
            self.values_with_controls += 1;
            self.controls += controls as u64;
            self.has_nul |= value.contains(&0);
        }
    }

    pub fn merge(&mut self, later: &Self) {
        self.has_invalid_utf8 |= later.has_invalid_utf8;
        self.has_nul |= later.has_nul;
        self.values += later.values;
        self.bytes += later.bytes;
        self.values_with_controls += later.values_with_controls;
        self.controls += later.controls;
        self.contents.merge(&later.contents);
    }

    /// Returns whether the values are text. Web pages have a stray control character now and then, while a serialized
    /// message has a few in every value.
    pub fn is_text(&self) -> bool {
        let are_common = self.controls * BYTES_PER_CONTROL > self.bytes
            || (self.values_with_controls > 1 && 2 * self.values_with_controls > self.values);
        !(self.has_invalid_utf8 || self.has_nul || are_common)
    }

    pub(super) fn content(&self) -> Option<Content> {
        // A few bytes pass for text by chance.
        let is_text = self.is_text() && self.bytes >= 4 * self.values.max(1);
        self.contents
            .arrays
            .as_ref()
            .map(|arrays| Content::Arrays(arrays.encoding))
            .or(is_text.then_some(Content::Text))
    }
}
