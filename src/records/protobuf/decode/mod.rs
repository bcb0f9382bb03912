//! Builds the arrays of a tree of columns from a block of records, one level after another.

mod lists;
mod values;

use std::collections::BTreeMap;
use std::ops::Range;

use arrow_array::ArrayRef;
use arrow_buffer::{BooleanBuffer, BooleanBufferBuilder, NullBuffer};

use super::shape::{Arity, Column, Content, Message, join};
use super::slot::{Part, Slot};
use super::types::{Kind, Label};
use crate::base::error::{Error, Place, Result};
use crate::base::hint;
use crate::base::limits::Limits;
use crate::records::block::RecordBlock;
pub(super) use values::merged;

/// This follows the path of a declared field that a record stores as another type.
pub(super) const OTHER_WIRE_TYPE: &str = " with another wire type";
/// At most this many paths of unknown fields are kept.
const UNKNOWN_PATHS: usize = 100;

/// The messages of one column. Rows that are absent have no part, and rows that are null have none either.
#[derive(Clone, Copy)]
pub(super) struct Level<'a> {
    pub parts: &'a [Part],
    pub rows: usize,
    pub nulls: Option<&'a NullBuffer>,
}

/// The occurrences of unknown fields, by dotted paths that end in their numbers.
#[derive(Default)]
pub(super) struct UnknownFields(pub BTreeMap<String, u64>);

impl UnknownFields {
    pub fn add(&mut self, path: String, count: u64) {
        if self.0.len() < UNKNOWN_PATHS || self.0.contains_key(&path) {
            *self.0.entry(path).or_default() += count;
        }
    }
}

/// The decoding of some records of a block.
pub(super) struct Pass<'a> {
    block: &'a RecordBlock,
    limits: &'a Limits,
    input_bytes: usize,
    /// This counts the memory that rows take even if they are null or empty.
    pub reserved_bytes: usize,
    pub unknown: UnknownFields,
}

impl<'a> Pass<'a> {
    /// Starts a pass, and returns the parts of its first level.
    pub fn new(block: &'a RecordBlock, records: Range<usize>, limits: &'a Limits) -> Result<(Self, Vec<Part>)> {
        if u32::try_from(block.data().len().max(records.len())).is_err() {
            return Err(Error::unsupported("messages of 4 GiB or more cannot be decoded at once"));
        }
        let part = |(record, row)| {
            let Range { start, end } = block.range(record);
            Part { row, start: start as u32, end: end as u32 }
        };
        let input_bytes = block.bytes(records.clone()) + records.len();
        let pass = Self { block, limits, input_bytes, reserved_bytes: 0, unknown: UnknownFields::default() };
        Ok((pass, records.zip(0..).map(part).collect()))
    }

    pub fn data(&self) -> &'a [u8] {
        self.block.data()
    }

    /// Returns the place of the record that a part lies in.
    pub fn place(&self, part: Part) -> Place {
        self.block.place(self.block.record_at(part.start as usize))
    }

    /// Names the field and the record that an error is about. `row` is a row of `parts`.
    fn locate(&self, error: Error, column: &Column, parts: &[Part], row: usize) -> Error {
        let error = error.about(format!("field {:?}", column.path));
        match parts.iter().find(|part| part.row as usize == row && part.start < part.end) {
            Some(&part) => error.at(self.place(part)),
            None => error,
        }
    }

    /// Checks that memory may be taken which no bytes of input stand behind.
    pub fn reserve(&mut self, rows: usize, row_bytes: usize) -> Result<()> {
        self.reserved_bytes = self.reserved_bytes.saturating_add(rows.saturating_mul(row_bytes));
        self.limits.check_expansion(self.reserved_bytes, self.input_bytes, "the absent fields of the messages")
    }

    /// Returns a slot for each column of `message`, and the count of its unknown fields.
    pub fn scatter(&mut self, message: &Message, parts: &[Part], rows: usize) -> Result<(Vec<Slot>, u64)> {
        let slot = |column: &Column| {
            let tracks_presence = column.arity == Arity::Nullable
                || !column.declared.default_bytes.is_empty()
                || (matches!(column.declared.kind, Kind::Enum(_)) && column.declared.label != Label::Implicit);
            Slot::new(&column.declared, rows, tracks_presence)
        };
        let mut slots: Vec<_> = message.columns.iter().map(slot).collect();
        let unknown =
            message.routes.scatter(self.data(), parts, &mut slots, self.limits.max_nesting).map_err(|part| {
                let subject =
                    if message.path.is_empty() { "the record".into() } else { format!("field {:?}", message.path) };
                let error = Error::corrupt(format!("{subject} is not a well-formed {}", message.name));
                error.with_hint(hint::check("message")).at(self.place(part))
            })?;
        for (number, count) in unknown.counts {
            match message.columns.iter().find(|column| column.declared.number == number) {
                Some(column) => self.unknown.add(format!("{}{OTHER_WIRE_TYPE}", column.path), count),
                None if message.is_whole && !message.numbers.contains(&number) => {
                    self.unknown.add(join(&message.path, number), count)
                }
                None => {}
            }
        }
        Ok((slots, unknown.total))
    }

    /// Returns an array for each column of `message`. They are null wherever the level is.
    pub fn columns(&mut self, message: &Message, level: Level) -> Result<Vec<ArrayRef>> {
        let (slots, _) = self.scatter(message, level.parts, level.rows)?;
        let column = |(column, slot): (&Column, Slot)| match &column.content {
            _ if column.is_list() => self.list(column, slot.parts, level),
            Content::Scalar(_) | Content::Enum(_) => self.single_scalar(column, slot, level),
            _ => self.single_message(column, &slot.parts, level),
        };
        message.columns.iter().zip(slots).map(column).collect()
    }

    fn single_scalar(&mut self, column: &Column, slot: Slot, level: Level) -> Result<ArrayRef> {
        let nulls = match column.arity {
            Arity::Nullable => as_nulls(BooleanBuffer::collect_bool(level.rows, |row| slot.present[row])),
            _ => level.nulls.cloned(),
        };
        let level = Level { nulls: nulls.as_ref(), ..level };
        if column.declared.kind.scalar().is_some_and(|scalar| scalar.is_number()) {
            return self.numbers(column, slot.bits, level, |row| row);
        }
        let (data, mut default) = (self.data(), column.declared.default_bytes.as_slice());
        if column.arity == Arity::Nullable {
            default = &[];
        }
        self.reserve(level.rows, default.len())?;
        let value = |(row, &bits): (usize, &u64)| match slot.present.get(row) {
            Some(false) => default,
            _ => &data[bits as u32 as usize..(bits >> 32) as usize],
        };
        self.views(column, slot.bits.wide.iter().enumerate().map(value), level)
    }

    fn single_message(&mut self, column: &Column, parts: &[Part], parent: Level) -> Result<ArrayRef> {
        if column.arity == Arity::Defaulted {
            return self.messages(column, Level { parts, ..parent });
        }
        let mut present = BooleanBufferBuilder::new(parent.rows);
        present.append_n(parent.rows, false);
        parts.iter().for_each(|part| present.set_bit(part.row as usize, true));
        let present = present.finish();
        let array =
            self.messages(column, Level { parts, rows: parent.rows, nulls: as_nulls(present.clone()).as_ref() })?;
        let is_presence = column.value.data_type() == &arrow_schema::DataType::Boolean
            && !matches!(column.content, Content::Wrapper(_))
            && column.declared.oneof.is_none();
        if is_presence {
            return Ok(std::sync::Arc::new(arrow_array::BooleanArray::new(present, parent.nulls.cloned())));
        }
        Ok(array)
    }
}

fn as_nulls(present: BooleanBuffer) -> Option<NullBuffer> {
    Some(NullBuffer::new(present)).filter(|nulls| nulls.null_count() > 0)
}
