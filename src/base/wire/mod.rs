//! Reads and writes the protobuf wire format. Readers advance a slice, and return `None` for malformed bytes.

mod packed;

pub(crate) use packed::{count_varints, extend_varints, join_sevens, put_varints};

const MAX_VARINT_BYTES: usize = 10;

/// The low three bits of a tag, which say how its value is laid out.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum WireType {
    Varint = 0,
    Fixed64 = 1,
    Delimited = 2,
    StartGroup = 3,
    EndGroup = 4,
    Fixed32 = 5,
}

impl WireType {
    #[inline(always)]
    pub fn of(tag: u32) -> Option<Self> {
        let all = [Self::Varint, Self::Fixed64, Self::Delimited, Self::StartGroup, Self::EndGroup, Self::Fixed32];
        all.get(tag as usize & 7).copied()
    }

    pub fn tag(self, number: u32) -> u32 {
        number << 3 | self as u32
    }
}

/// Returns the one-byte tag of a length-delimited field.
pub(crate) const fn delimited_tag(number: u8) -> u8 {
    number << 3 | 2
}

#[inline(always)]
pub(crate) fn put_varint(out: &mut Vec<u8>, mut value: u64) {
    while value >= 0x80 {
        out.push(value as u8 | 0x80);
        value >>= 7;
    }
    out.push(value as u8);
}

/// Starts a length-delimited field.
#[inline(always)]
pub(crate) fn put_header(out: &mut Vec<u8>, tag: u8, len: usize) {
    if len < 0x80 {
        return out.extend_from_slice(&[tag, len as u8]);
    }
    out.push(tag);
    put_varint(out, len as u64);
}

/// Returns the size of a length-delimited field with a body of `len` bytes.
#[inline(always)]
pub(crate) fn delimited_len(len: usize) -> usize {
    len + if len < 0x80 { 2 } else { 2 + len.ilog2() as usize / 7 }
}

/// Takes a varint. Bits past the 64th are ignored, as in Google's parsers.
#[inline]
pub(crate) fn take_varint(bytes: &mut &[u8]) -> Option<u64> {
    let mut value = 0;
    for (index, &byte) in bytes.iter().take(MAX_VARINT_BYTES).enumerate() {
        value |= u64::from(byte & 0x7f) << (7 * index);
        if byte < 0x80 {
            *bytes = &bytes[index + 1..];
            return Some(value);
        }
    }
    None
}

/// Takes the body of a length-delimited field, if the next one has this tag.
#[inline(always)]
pub(crate) fn take_delimited<'a>(bytes: &mut &'a [u8], tag: u8) -> Option<&'a [u8]> {
    let &[found, first, ref after @ ..] = *bytes else {
        return None;
    };
    if found != tag {
        return None;
    }
    let (body, rest) = if first < 0x80 { after.split_at_checked(first.into())? } else { split_sized(&bytes[1..])? };
    *bytes = rest;
    Some(body)
}

/// Returns the body of a message that consists of one length-delimited field.
#[inline(always)]
pub(crate) fn only_delimited(mut bytes: &[u8], tag: u8) -> Option<&[u8]> {
    let body = take_delimited(&mut bytes, tag)?;
    bytes.is_empty().then_some(body)
}

#[inline]
fn split_sized(mut bytes: &[u8]) -> Option<(&[u8], &[u8])> {
    let length = take_varint(&mut bytes)?;
    bytes.split_at_checked(length.try_into().ok()?)
}

/// The value of a field, by wire type.
pub(crate) enum Value<'a> {
    Varint(u64),
    Fixed64([u8; 8]),
    Delimited(&'a [u8]),
    Group,
    Fixed32([u8; 4]),
}

/// Returns the fields of a message. A malformed field is `None`, and ends the iteration.
pub(crate) fn fields(mut message: &[u8], max_nesting: usize) -> impl Iterator<Item = Option<(u32, Value<'_>)>> {
    std::iter::from_fn(move || {
        if message.is_empty() {
            return None;
        }
        let field = take_field(&mut message, max_nesting);
        message = if field.is_some() { message } else { &[] };
        Some(field)
    })
}

/// Takes any field with its number. Groups are skipped, up to `max_nesting` deep.
pub(crate) fn take_field<'a>(bytes: &mut &'a [u8], max_nesting: usize) -> Option<(u32, Value<'a>)> {
    let mut open_groups = Vec::new();
    loop {
        let tag = u32::try_from(take_varint(bytes)?).ok()?;
        let number = tag >> 3;
        let value = match tag & 7 {
            _ if number == 0 => return None,
            0 => Value::Varint(take_varint(bytes)?),
            1 => Value::Fixed64(bytes.split_off(..8)?.try_into().ok()?),
            2 => {
                let (body, rest) = split_sized(bytes)?;
                *bytes = rest;
                Value::Delimited(body)
            }
            3 if open_groups.len() < max_nesting => {
                open_groups.push(number);
                continue;
            }
            4 if open_groups.pop() == Some(number) => Value::Group,
            5 => Value::Fixed32(bytes.split_off(..4)?.try_into().ok()?),
            _ => return None,
        };
        if open_groups.is_empty() {
            return Some((number, value));
        }
    }
}

/// Takes the body and the end tag of a group, whose start tag is taken already.
pub(crate) fn take_group<'a>(bytes: &mut &'a [u8], number: u32, max_nesting: usize) -> Option<&'a [u8]> {
    let start = *bytes;
    loop {
        let mut after_tag = *bytes;
        if take_varint(&mut after_tag)? == u64::from(WireType::EndGroup.tag(number)) {
            let body = &start[..start.len() - bytes.len()];
            *bytes = after_tag;
            return Some(body);
        }
        take_field(bytes, max_nesting)?;
    }
}

pub(crate) fn put_delimited(out: &mut Vec<u8>, tag: u8, body: &[u8]) {
    put_header(out, tag, body.len());
    out.extend_from_slice(body);
}
