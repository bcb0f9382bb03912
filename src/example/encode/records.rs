//! Puts payloads together as records.

use arrow_array::RecordBatch;
use arrow_array::cast::AsArray;

use super::payloads::{Payloads, cast_to_bytes};
use crate::error::Result;
use crate::example::Section;
use crate::example::canonical::{FIRST, SECOND};
use crate::misfit::Misfit;
use crate::wire::{delimited_len, put_header};

/// Takes a row, the length of its record, and a function that appends that to a buffer.
pub(super) trait Put: FnMut(usize, usize, &mut dyn FnMut(&mut Vec<u8>)) -> Result<()> {}

impl<F: FnMut(usize, usize, &mut dyn FnMut(&mut Vec<u8>)) -> Result<()>> Put for F {}

pub(super) fn raw(batch: &RecordBatch, first_row: usize, mut put: impl Put) -> Result<()> {
    let placed = |misfit: Misfit| misfit.in_column(batch.schema_ref().field(0).name(), first_row);
    for (row, record) in cast_to_bytes(batch.column(0)).map_err(placed)?.as_binary_view().iter().enumerate() {
        let record = record.ok_or_else(|| placed(Misfit::new(row, "a raw record cannot be null")))?;
        put(row, record.len(), &mut |out: &mut Vec<u8>| out.extend_from_slice(record))?;
    }
    Ok(())
}

/// `features` has the context first.
pub(super) fn examples(features: &[Payloads], rows: usize, has_lists: bool, mut put: impl Put) -> Result<()> {
    let mut sizes = vec![[0; 2]; rows];
    for payloads in features {
        let lengths =
            payloads.bounds.windows(2).map(|bounds| delimited_len(entry_len(payloads, bounds[1] - bounds[0])));
        let add = |(row, len): (usize, usize)| sizes[row][payloads.feature.section as usize] += len;
        match &payloads.present {
            Some(present) => present.valid_indices().zip(lengths).for_each(add),
            None => lengths.enumerate().for_each(add),
        }
    }
    let mut cursors: Vec<_> = features.iter().map(|payloads| (payloads, 0)).collect();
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
    payloads.feature.key.len() + payloads.wrapping.len(payload)
}

/// Each feature comes with the number of its next payload.
fn put_entries(out: &mut Vec<u8>, features: &mut [(&Payloads, usize)], row: usize) {
    for (payloads, next) in features {
        if payloads.present.as_ref().is_none_or(|present| present.is_valid(row)) {
            let payload = &payloads.bytes[payloads.bounds[*next]..payloads.bounds[*next + 1]];
            *next += 1;
            put_header(out, FIRST, entry_len(payloads, payload.len()));
            out.extend_from_slice(&payloads.feature.key);
            payloads.wrapping.put(out, payload);
        }
    }
}
