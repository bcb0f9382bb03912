//! Puts payloads together as records.

use arrow_array::cast::AsArray;
use arrow_array::{Array, RecordBatch};
use arrow_buffer::NullBuffer;

use super::payloads::{Payloads, cast_to_bytes};
use crate::base::error::Result;
use crate::base::wire::{delimited_len, put_header};
use crate::columns::bad_value::BadValue;
use crate::records::example::Section;
use crate::records::example::canonical::{FIRST, SECOND};

/// Heads and payloads up to these sizes are copied as windows of a fixed size.
const HEAD_BYTES: usize = 64;
const SHORT_BYTES: usize = 48;

/// Takes a row, the length of its record, and a function that appends that to a buffer.
pub(super) trait Put: FnMut(usize, usize, &mut dyn FnMut(&mut Vec<u8>)) -> Result<()> {}

impl<F: FnMut(usize, usize, &mut dyn FnMut(&mut Vec<u8>)) -> Result<()>> Put for F {}

pub(super) fn raw(batch: &RecordBatch, first_row: usize, mut put: impl Put) -> Result<()> {
    let placed = |bad: BadValue| bad.in_column(batch.schema_ref().field(0).name(), first_row);
    for (row, record) in cast_to_bytes(batch.column(0)).map_err(placed)?.as_binary_view().iter().enumerate() {
        let record = record.ok_or_else(|| placed(BadValue::new(row, "a raw record cannot be null")))?;
        put(row, record.len(), &mut |out: &mut Vec<u8>| out.extend_from_slice(record))?;
    }
    Ok(())
}

/// Assembles a record for each row. The context must come first in `features`.
pub(super) fn examples(features: &[Payloads], rows: usize, has_lists: bool, mut put: impl Put) -> Result<()> {
    let mut cursors: Vec<_> = features.iter().map(Cursor::new).collect();
    let mut sizes = vec![[0; 2]; rows];
    for Cursor { payloads, heads, .. } in &cursors {
        let lengths =
            payloads.bounds.windows(2).map(|bounds| bounds[1] - bounds[0]).map(|len| {
                heads.get(len).map_or_else(|| delimited_len(entry_len(payloads, len)), |head| head.len + len)
            });
        let section = payloads.feature.section as usize;
        let add = |(row, len): (usize, usize)| sizes[row][section] += len;
        match &payloads.present {
            Some(present) => present.valid_indices().zip(lengths).for_each(add),
            None => lengths.enumerate().for_each(add),
        }
    }
    let (context, lists) =
        cursors.split_at_mut(features.partition_point(|payloads| payloads.feature.section == Section::Context));
    for (row, [context_len, lists_len]) in sizes.into_iter().enumerate() {
        let len = delimited_len(context_len) + if has_lists { delimited_len(lists_len) } else { 0 };
        put(row, len, &mut |out: &mut Vec<u8>| {
            put_header(out, FIRST, context_len);
            put_entries(out, context, row);
            if has_lists {
                put_header(out, SECOND, lists_len);
                put_entries(out, lists, row);
            }
        })?;
    }
    Ok(())
}

#[inline(always)]
fn entry_len(payloads: &Payloads, payload: usize) -> usize {
    payloads.feature.key_field.len() + payloads.wrapping.len(payload)
}

fn put_entry(out: &mut Vec<u8>, payloads: &Payloads, payload: &[u8]) {
    put_header(out, FIRST, entry_len(payloads, payload.len()));
    out.extend_from_slice(&payloads.feature.key_field);
    payloads.wrapping.put(out, payload);
}

/// The bytes of an entry that come before its payload.
struct Head {
    bytes: [u8; HEAD_BYTES],
    len: usize,
}

/// The payloads of one feature that are still to be written.
struct Cursor<'a> {
    payloads: &'a Payloads<'a>,
    present: Option<&'a NullBuffer>,
    bytes: &'a [u8],
    bounds: &'a [usize],
    /// The heads of short payloads that occur are prepared once, and indexed by the length of the payload.
    heads: Vec<Head>,
}

impl<'a> Cursor<'a> {
    fn new(payloads: &'a Payloads<'a>) -> Self {
        let (mut entry, mut heads) = (Vec::new(), Vec::new());
        let lengths = payloads.bounds.windows(2).map(|bounds| bounds[1] - bounds[0]);
        let seen = lengths.fold(0_u64, |seen, len| seen | u64::from(len <= SHORT_BYTES) << (len % 64));
        heads.resize_with((u64::BITS - seen.leading_zeros()) as usize, || Head { bytes: [0; HEAD_BYTES], len: 0 });
        for (payload, head) in heads.iter_mut().enumerate().filter(|(payload, _)| seen >> payload & 1 == 1) {
            entry.clear();
            put_entry(&mut entry, payloads, &[0; SHORT_BYTES][..payload]);
            head.len = entry.len() - payload;
            head.bytes.iter_mut().zip(&entry).for_each(|(kept, byte)| *kept = *byte);
        }
        if heads.iter().any(|head| head.len > HEAD_BYTES) {
            heads.clear();
        }
        Self { payloads, present: payloads.present.as_ref(), bytes: &payloads.bytes, bounds: &payloads.bounds, heads }
    }
}

/// Appends the first `len` bytes. Copies of a fixed size, cut back afterwards, need no call and no loop.
#[inline(always)]
fn put_start<const FEW: usize, const ALL: usize>(out: &mut Vec<u8>, bytes: &[u8; ALL], len: usize) {
    let end = out.len() + len;
    if len <= FEW {
        out.extend_from_slice(&bytes[..FEW])
    } else {
        out.extend_from_slice(bytes)
    }
    out.truncate(end);
}

fn put_entries(out: &mut Vec<u8>, features: &mut [Cursor], row: usize) {
    for cursor in features.iter_mut().filter(|cursor| cursor.present.is_none_or(|present| present.is_valid(row))) {
        let (start, end) = (cursor.bounds[0], cursor.bounds[1]);
        cursor.bounds = &cursor.bounds[1..];
        match cursor.heads.get(end - start).zip(cursor.bytes.get(start..).and_then(<[u8]>::first_chunk::<SHORT_BYTES>))
        {
            Some((head, window)) => {
                put_start::<32, HEAD_BYTES>(out, &head.bytes, head.len);
                put_start::<16, SHORT_BYTES>(out, window, end - start);
            }
            None => match &cursor.payloads.long_values {
                Some(values) => put_entry(out, cursor.payloads, values.value(values.len() - cursor.bounds.len())),
                None => put_entry(out, cursor.payloads, &cursor.bytes[start..end]),
            },
        }
    }
}
