//! The protobufs of an event file, taken apart no further than a reader asks.

use crate::base::error::{Error, Result};
use crate::base::wire::{self, Value};

/// These messages have no groups, so any depth will do for one in an unknown field.
const MAX_GROUP_NESTING: usize = 8;

pub(super) fn malformed() -> Error {
    Error::corrupt("the record is not a valid Event")
}

pub(super) fn fields(message: &[u8]) -> impl Iterator<Item = Result<(u32, Value<'_>)>> {
    wire::fields(message, MAX_GROUP_NESTING).map(|field| field.ok_or_else(malformed))
}

/// Returns each length-delimited field with this number.
pub(super) fn each(message: &[u8], number: u32) -> impl Iterator<Item = Result<&[u8]>> {
    fields(message).filter_map(move |field| match field {
        Ok((found, Value::Delimited(body))) if found == number => Some(Ok(body)),
        other => other.err().map(Err),
    })
}

/// Returns the last length-delimited field with this number, which wins in protobuf, or no bytes if there is none.
pub(super) fn last(message: &[u8], number: u32) -> Result<&[u8]> {
    each(message, number).try_fold(&[][..], |_, body| body)
}

/// Returns the last varint field with this number, or zero if there is none.
pub(super) fn varint(message: &[u8], number: u32) -> Result<i64> {
    let mut last = 0;
    for field in fields(message) {
        if let (found, Value::Varint(value)) = field?
            && found == number
        {
            last = value as i64;
        }
    }
    Ok(last)
}

/// Returns the values of a field of doubles, whether they are packed or not.
pub(super) fn doubles(message: &[u8], number: u32) -> Result<Vec<f64>> {
    let mut values = Vec::new();
    for field in fields(message) {
        match field? {
            (found, _) if found != number => {}
            (_, Value::Fixed64(bytes)) => values.push(f64::from_le_bytes(bytes)),
            (_, Value::Delimited(packed)) if packed.len().is_multiple_of(8) => {
                values.extend(packed.as_chunks().0.iter().copied().map(f64::from_le_bytes))
            }
            _ => return Err(malformed()),
        }
    }
    Ok(values)
}

pub(super) fn text(bytes: &[u8]) -> Result<&str> {
    str::from_utf8(bytes)
        .map_err(|_| Error::schema(format!("the text {} is not UTF-8", crate::columns::show::show_bytes(bytes))))
}

/// Says whether `start` begins the `file_version` event, which writers put first.
pub(crate) fn is_first_event(start: &[u8]) -> bool {
    each(start, 3).next().is_some_and(|version| version.is_ok_and(|version| version.starts_with(b"brain.Event:")))
}

/// A `Summary.Value`.
pub(super) struct Summary<'a> {
    pub tag: &'a [u8],
    pub metadata: Option<&'a [u8]>,
    pub payload: Payload<'a>,
}

pub(super) enum Payload<'a> {
    None,
    Simple(f32),
    Image(&'a [u8]),
    Histogram(&'a [u8]),
    Audio(&'a [u8]),
    Tensor(&'a [u8]),
}

impl<'a> Summary<'a> {
    #[inline]
    pub fn parse(message: &'a [u8]) -> Result<Self> {
        let mut summary = Self { tag: &[], metadata: None, payload: Payload::None };
        for field in fields(message) {
            match field? {
                (1, Value::Delimited(tag)) => summary.tag = tag,
                // The oldest tensor summaries have only a node's name.
                (7, Value::Delimited(name)) if summary.tag.is_empty() => summary.tag = name,
                (2, Value::Fixed32(bytes)) => summary.payload = Payload::Simple(f32::from_le_bytes(bytes)),
                (4, Value::Delimited(body)) => summary.payload = Payload::Image(body),
                (5, Value::Delimited(body)) => summary.payload = Payload::Histogram(body),
                (6, Value::Delimited(body)) => summary.payload = Payload::Audio(body),
                (8, Value::Delimited(body)) => summary.payload = Payload::Tensor(body),
                (9, Value::Delimited(body)) => summary.metadata = Some(body),
                _ => {}
            }
        }
        Ok(summary)
    }
}
