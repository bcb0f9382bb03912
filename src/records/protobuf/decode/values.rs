//! Builds the values of a column: those of a single field, or the items of a repeated one.

use std::borrow::Cow;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::{ArrowDictionaryKeyType, Int32Type, Int64Type, UInt8Type, UInt16Type, UInt32Type};
use arrow_array::{ArrayRef, BooleanArray, DictionaryArray, Int64Array, PrimitiveArray, StructArray};
use arrow_buffer::{ArrowNativeType, BooleanBuffer, NullBuffer};
use arrow_schema::DataType;

use super::{Level, Pass};
use crate::base::error::{Error, Result};
use crate::base::hint::option;
use crate::columns::dtype;
use crate::records::example::{Backing, Decoder, Selection, ViewError, collect_views};
use crate::records::protobuf::scalars::Bits;
use crate::records::protobuf::shape::{Column, Content, Example, Labels, Message};
use crate::records::protobuf::slot::Part;
use crate::records::protobuf::time::{self, TimeError};

impl Pass<'_> {
    /// `row_of` gives the row of the level's parts that a value came from.
    pub(super) fn numbers(
        &self,
        column: &Column,
        bits: Bits,
        level: Level,
        row_of: impl Fn(usize) -> usize,
    ) -> Result<ArrayRef> {
        let nulls = level.nulls.cloned();
        let labels = match &column.content {
            Content::Enum(labels) => labels,
            Content::Scalar(scalar) => return Ok(scalar.numbers(bits, nulls)),
            _ => unreachable!("only scalars and enums are numbers"),
        };
        let array = match labels.field.data_type() {
            DataType::Dictionary(keys, _) if **keys == DataType::UInt8 => {
                names::<UInt8Type>(labels, &bits.narrow, nulls)
            }
            DataType::Dictionary(keys, _) if **keys == DataType::UInt16 => {
                names::<UInt16Type>(labels, &bits.narrow, nulls)
            }
            _ => names::<UInt32Type>(labels, &bits.narrow, nulls),
        };
        array.map_err(|index| {
            let error =
                Error::schema(format!("the enum {} has no name for {}", labels.name, bits.narrow[index] as i32))
                    .with_hint(format!("{} reads the numbers", option("enums").variant("numbers")));
            self.locate(error, column, level.parts, row_of(index))
        })
    }

    pub(super) fn views(
        &self,
        column: &Column,
        values: impl Iterator<Item = impl AsRef<[u8]>>,
        level: Level,
    ) -> Result<ArrayRef> {
        let (is_text, backing) = (column.value.data_type().is_string(), Backing::shared(self.block.data()));
        collect_views(values, is_text, &backing, level.nulls.cloned()).map_err(|(row, reason)| {
            let error = match reason {
                ViewError::NotText => Error::schema("the string is not UTF-8")
                    .with_hint(format!("{} reads strings as Binary", option("strings").variant("never"))),
                ViewError::TooLarge => Error::unsupported("its values take 2 GiB or more"),
            };
            self.locate(error, column, level.parts, row)
        })
    }

    pub(super) fn messages(&mut self, column: &Column, level: Level) -> Result<ArrayRef> {
        match &column.content {
            Content::Struct(message) => structs(column, self.columns(message, level)?, level),
            Content::Wrapper(message) => Ok(self.columns(message, level)?.swap_remove(0)),
            Content::Time(message) => self.times(column, message, level),
            Content::Example(Example { selection: Some(selection), .. }) => self.examples(column, selection, level),
            _ => self.views(column, merged(self.data(), level).map(|(bytes, _)| bytes), level),
        }
    }

    fn times(&mut self, column: &Column, message: &Message, level: Level) -> Result<ArrayRef> {
        let (DataType::Timestamp(unit, _) | DataType::Duration(unit)) = *column.value.data_type() else {
            unreachable!("a time has a unit")
        };
        let columns = self.columns(message, level)?;
        let (seconds, nanos) = (columns[0].as_primitive::<Int64Type>(), columns[1].as_primitive::<Int32Type>());
        let is_duration = matches!(column.value.data_type(), DataType::Duration(_));
        let mut counts = Vec::with_capacity(level.rows);
        for (&seconds, &nanos) in seconds.values().iter().zip(nanos.values()) {
            let count = time::join(seconds, nanos, unit, is_duration).map_err(|reason| {
                let (reason, other) = match reason {
                    TimeError::Invalid => ("is not valid", dtype::unit_name(&unit)),
                    TimeError::TooFine => ("is too fine", "ns"),
                    TimeError::TooLarge => ("is out of range", "us"),
                };
                let target = dtype::name(column.value.data_type());
                let mut error = Error::schema(format!("the time of {seconds} s and {nanos} ns {reason} for {target}"));
                if other != dtype::unit_name(&unit) {
                    error = error.with_hint(format!("try {}", option("time_unit").variant(other)));
                }
                self.locate(error, column, level.parts, counts.len())
            });
            counts.push(count?);
        }
        Ok(arrow_cast::cast(&Int64Array::new(counts.into(), level.nulls.cloned()), column.value.data_type())?)
    }

    fn examples(&self, column: &Column, selection: &Selection, level: Level) -> Result<ArrayRef> {
        let input_bytes = level.parts.iter().map(|part| part.range().len()).sum();
        let (mut decoder, shared) =
            (Decoder::new(selection, level.rows, input_bytes), Backing::shared(self.block.data()));
        for (example, part) in merged(self.data(), level) {
            let backing = if let Cow::Owned(joined) = &example { Backing::transient(joined) } else { shared };
            let pushed = decoder.push(&example, &backing, || part.map(|part| self.place(part)).unwrap_or_default());
            pushed.map_err(|error| error.about(format!("field {:?}", column.path)))?;
        }
        structs(column, decoder.finish()?.into_parts().1, level)
    }
}

/// Returns the bytes of each row with its first part. Joining the parts of a message merges them.
pub(in crate::records::protobuf) fn merged<'a>(
    data: &'a [u8],
    level: Level<'a>,
) -> impl Iterator<Item = (Cow<'a, [u8]>, Option<Part>)> {
    let mut groups = level.parts.chunk_by(|a, b| a.row == b.row).peekable();
    (0..level.rows).map(move |row| {
        let parts = groups.next_if(|parts| parts[0].row as usize == row).unwrap_or_default();
        let bytes = match parts {
            [only] => Cow::Borrowed(&data[only.range()]),
            _ => Cow::Owned(parts.iter().flat_map(|part| &data[part.range()]).copied().collect()),
        };
        (bytes, parts.first().copied())
    })
}

fn structs(column: &Column, columns: Vec<ArrayRef>, level: Level) -> Result<ArrayRef> {
    Ok(match column.value.data_type() {
        DataType::Struct(fields) => Arc::new(StructArray::try_new(fields.clone(), columns, level.nulls.cloned())?),
        _ => Arc::new(BooleanArray::new(BooleanBuffer::new_set(level.rows), level.nulls.cloned())),
    })
}

/// Looks up the names of numbers. The error is the index of one that has none.
fn names<K: ArrowDictionaryKeyType>(
    labels: &Labels,
    numbers: &[u32],
    nulls: Option<NullBuffer>,
) -> Result<ArrayRef, usize> {
    let mut keys = Vec::with_capacity(numbers.len());
    for &number in numbers {
        keys.push(K::Native::usize_as(labels.position(number as i32).ok_or(keys.len())?));
    }
    Ok(Arc::new(DictionaryArray::new(PrimitiveArray::<K>::new(keys.into(), nulls), labels.names.clone())))
}
