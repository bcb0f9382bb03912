//! Builds the lists of repeated fields and of maps.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, BooleanArray, LargeListArray};
use arrow_buffer::OffsetBuffer;
use arrow_select::filter::filter;

use super::{Level, Pass};
use crate::base::error::{Error, Result};
use crate::base::hint;
use crate::base::wire::{WireType, extend_varints};
use crate::columns::map_keys::find_repeated_keys;
use crate::records::protobuf::scalars::{Bits, Scalar};
use crate::records::protobuf::shape::{Arity, Column, Content};
use crate::records::protobuf::slot::Part;

impl Pass<'_> {
    pub(super) fn list(&mut self, column: &Column, mut parts: Vec<Part>, parent: Level) -> Result<ArrayRef> {
        // Each row first gets the end of its items. Rows without any then take the end of the row before.
        let mut offsets = vec![0; parent.rows + 1];
        let number = column.declared.kind.scalar().filter(|scalar| scalar.is_number());
        let bits = number.map(|scalar| self.runs(column, scalar, &parts, &mut offsets)).transpose()?;
        if bits.is_none() {
            for (part, item) in parts.iter_mut().zip(0..) {
                offsets[std::mem::replace(&mut part.row, item) as usize + 1] = i64::from(item) + 1;
            }
        }
        for row in 0..parent.rows {
            offsets[row + 1] = offsets[row + 1].max(offsets[row]);
        }

        let (level, data) = (Level { parts: &parts, rows: offsets[parent.rows] as usize, nulls: None }, self.data());
        let mut items = match (bits, &column.content) {
            (Some(bits), _) => {
                self.numbers(column, bits, level, |item| offsets.partition_point(|&start| start <= item as i64) - 1)?
            }
            (None, Content::Scalar(_)) => self.views(column, parts.iter().map(|part| &data[part.range()]), level)?,
            (None, _) => {
                self.reserve(level.rows, column.value_bytes())?;
                self.messages(column, level)?
            }
        };
        if column.arity == Arity::Map {
            items = keep_last_of_each_key(items, &mut offsets)?;
        }
        let offsets = OffsetBuffer::new(offsets.into());
        Ok(Arc::new(LargeListArray::try_new(column.value.clone(), offsets, items, parent.nulls.cloned())?))
    }

    /// Joins runs of numbers, and notes in `ends` where the numbers of each row end.
    fn runs(&self, column: &Column, scalar: Scalar, runs: &[Part], ends: &mut [i64]) -> Result<Bits> {
        let (mut bits, mut varints) = (Bits::default(), Vec::new());
        let bytes: usize = runs.iter().map(|run| run.range().len()).sum();
        match scalar.wire_type() {
            WireType::Fixed32 => bits.narrow.reserve_exact(bytes / 4),
            WireType::Fixed64 => bits.wide.reserve_exact(bytes / 8),
            _ => {}
        }
        for run in runs {
            let bytes = &self.data()[run.range()];
            let is_whole = match scalar.wire_type() {
                WireType::Fixed32 => extend_fixed(bytes, &mut bits.narrow, u32::from_le_bytes),
                WireType::Fixed64 => extend_fixed(bytes, &mut bits.wide, u64::from_le_bytes),
                _ => extend_varints(bytes, &mut varints).is_some(),
            };
            if !is_whole {
                let error = Error::corrupt(format!("field {:?} is not a run of {} values", column.path, scalar.name()));
                return Err(error.with_hint(hint::check("message")).at(self.place(*run)));
            }
            ends[run.row as usize + 1] = (bits.narrow.len() + bits.wide.len() + varints.len()) as i64;
        }
        match scalar.wire_type() {
            WireType::Varint if scalar.is_narrow() => bits.narrow = varints.iter().map(|&value| value as u32).collect(),
            WireType::Varint => bits.wide = varints.into_iter().map(|value| value as u64).collect(),
            _ => {}
        }
        Ok(bits)
    }
}

/// Appends the numbers of a run, and says whether no bytes are left over.
fn extend_fixed<const N: usize, T>(run: &[u8], out: &mut Vec<T>, parse: impl Fn([u8; N]) -> T) -> bool {
    let (values, rest) = run.as_chunks();
    out.extend(values.iter().copied().map(parse));
    rest.is_empty()
}

fn keep_last_of_each_key(entries: ArrayRef, offsets: &mut [i64]) -> Result<ArrayRef> {
    let repeated = find_repeated_keys(entries.as_struct().column(0), offsets.iter().map(|&offset| offset as usize))?;
    if repeated.is_empty() {
        return Ok(entries);
    }
    let mut is_kept = vec![true; entries.len()];
    repeated.iter().for_each(|&entry| is_kept[entry] = false);
    for offset in offsets {
        *offset -= repeated.partition_point(|&entry| (entry as i64) < *offset) as i64;
    }
    Ok(filter(&entries, &BooleanArray::from(is_kept))?)
}
