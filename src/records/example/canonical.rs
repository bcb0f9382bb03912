//! Reads the usual encoding of an Example, where fields come once and in order, and numbers are in one packed run.
//!
//! The functions return `None` for any other bytes, whether or not those are valid.

use super::Kind;
use crate::base::wire::{count_varints, delimited_tag, only_delimited, take_delimited};

pub(super) const FIRST: u8 = delimited_tag(1);
pub(super) const SECOND: u8 = delimited_tag(2);
pub(super) const THIRD: u8 = delimited_tag(3);

/// Returns the entries of the context and of the feature lists.
#[inline]
pub(crate) fn sections(mut record: &[u8]) -> Option<[&[u8]; 2]> {
    let context = take_delimited(&mut record, FIRST).unwrap_or_default();
    let feature_lists = take_delimited(&mut record, SECOND).unwrap_or_default();
    record.is_empty().then_some([context, feature_lists])
}

/// Takes the key and the value of a map entry.
#[inline(always)]
pub(super) fn take_entry<'a>(entries: &mut &'a [u8]) -> Option<(&'a [u8], &'a [u8])> {
    let mut entry = take_delimited(entries, FIRST)?;
    let key = take_delimited(&mut entry, FIRST)?;
    Some((key, only_delimited(entry, SECOND)?))
}

/// Takes a step of a feature list, or a value of a bytes list.
#[inline(always)]
pub(super) fn take_item<'a>(items: &mut &'a [u8]) -> Option<&'a [u8]> {
    take_delimited(items, FIRST)
}

/// Returns the packed numbers of the first step and the steps after it, if it has the kind `tag` and one-byte lengths.
#[inline(always)]
pub(super) fn short_step(steps: &[u8], tag: u8) -> Option<(&[u8], &[u8])> {
    let (&header, rest) = steps.split_first_chunk::<6>()?;
    let len = Some(header[5]).filter(|len| (1..0x7c).contains(len))?;
    (header == [FIRST, len + 4, tag, len + 2, FIRST, len]).then(|| rest.split_at_checked(len.into()))?
}

/// The list in a `Feature` that has a kind.
#[derive(Clone, Copy)]
pub(super) struct List<'a> {
    pub kind: Kind,
    /// These are packed numbers, or items of bytes.
    pub values: &'a [u8],
}

impl<'a> List<'a> {
    /// Parses a `Feature`, which must not be empty, because an empty one has no kind.
    #[inline(always)]
    pub fn of(feature: &'a [u8]) -> Option<Self> {
        let tag = *feature.first()?;
        let kind = match tag {
            FIRST => Kind::Bytes,
            SECOND => Kind::Float,
            THIRD => Kind::Int64,
            _ => return None,
        };
        let mut values = only_delimited(feature, tag)?;
        if kind != Kind::Bytes && !values.is_empty() {
            values = only_delimited(values, FIRST)?;
        }
        (kind != Kind::Float || values.len() % 4 == 0).then_some(Self { kind, values })
    }

    pub fn count(self) -> Option<usize> {
        match self.kind {
            Kind::Float => Some(self.values.len() / 4),
            Kind::Int64 => count_varints(self.values),
            Kind::Bytes => {
                let (mut items, mut count) = (self.values, 0);
                while take_item(&mut items).is_some() {
                    count += 1;
                }
                items.is_empty().then_some(count)
            }
        }
    }

    /// Returns the values of a bytes list, up to the first malformed one.
    pub fn items(mut self) -> impl Iterator<Item = &'a [u8]> {
        std::iter::from_fn(move || take_item(&mut self.values))
    }

    #[inline(always)]
    pub fn floats(self) -> impl Iterator<Item = f32> {
        self.values.as_chunks().0.iter().map(|&bytes| f32::from_le_bytes(bytes))
    }
}

/// Returns whether a whole record is in this encoding, with names in printable ASCII.
pub(crate) fn is_canonical(record: &[u8]) -> bool {
    let check_feature = |feature: &[u8]| if feature.is_empty() { Some(0) } else { List::of(feature)?.count() };
    let check = || {
        for (has_steps, mut entries) in [false, true].into_iter().zip(sections(record)?) {
            while !entries.is_empty() {
                let (key, mut value) = take_entry(&mut entries)?;
                if !key.iter().all(|byte| matches!(byte, b' '..=b'~')) {
                    return None;
                }
                while has_steps && !value.is_empty() {
                    check_feature(take_item(&mut value)?)?;
                }
                check_feature(value)?;
            }
        }
        Some(())
    };
    check().is_some()
}
