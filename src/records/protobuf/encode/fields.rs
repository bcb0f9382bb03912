//! Puts the tags and lengths around the values of a column, and decides what its nulls mean.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, BooleanArray, StructArray};
use arrow_schema::Field;
use arrow_select::filter::filter;

use super::{Encoded, MessageEncoder, Refusal};
use crate::base::error::Error;
use crate::base::wire::{WireType, put_varint};
use crate::columns::arrays::list_parts;
use crate::columns::dtype;
use crate::columns::map_keys::find_repeated_keys;
use crate::records::protobuf::types::{FieldType, Kind, Label};

impl MessageEncoder {
    /// Encodes the occurrences of a field in each row. A null has none.
    pub(super) fn field(
        &self,
        field: &FieldType,
        is_in_map: bool,
        path: &str,
        column: &ArrayRef,
    ) -> Result<Encoded, Refusal> {
        let column = &self.without_false(field, column);
        let Some(nulls) = column.logical_nulls().filter(|nulls| nulls.null_count() > 0) else {
            return self.present(field, is_in_map, path, column);
        };
        if field.label != Label::Optional || is_in_map {
            let reason = match field.label {
                _ if is_in_map => "an entry of a map cannot hold a null",
                Label::Required => "a required field cannot hold a null",
                label if label.is_repeated() => "a repeated field would read a null as an empty list",
                _ => "the field has no presence, and would read a null as its zero value",
            };
            let mut refusal = Refusal::of_value(path, nulls.iter().position(|is_valid| !is_valid).unwrap_or(0), reason);
            refusal.error = refusal.error.with_hint("fill the nulls");
            return Err(refusal);
        }
        let values = filter(column, &BooleanArray::new(nulls.inner().clone(), None));
        let values = values.map_err(|error| Refusal::of_column(path, error.into()))?;
        let Encoded { bytes, ends } = (self.present(field, is_in_map, path, &values))
            .map_err(|refusal| refusal.map_index(|index| nulls.valid_indices().nth(index).unwrap_or(0)))?;
        let (mut ends, mut end) = (ends.into_iter(), 0);
        let spread = nulls.iter().map(|is_valid| {
            if is_valid {
                end = ends.next().unwrap_or(end);
            }
            end
        });
        Ok(Encoded { bytes, ends: spread.collect() })
    }

    /// Makes a null of each false, in a column that says whether a message is there.
    fn without_false(&self, field: &FieldType, column: &ArrayRef) -> ArrayRef {
        match (field.kind, column.as_boolean_opt()) {
            (Kind::Message(message) | Kind::Group(message), Some(flags)) if self.takes_flags(message) => {
                Arc::new(BooleanArray::from_iter(flags.iter().map(|flag| flag.filter(|&is_there| is_there))))
            }
            _ => column.clone(),
        }
    }

    /// Encodes a column that has no nulls.
    fn present(&self, field: &FieldType, is_in_map: bool, path: &str, column: &ArrayRef) -> Result<Encoded, Refusal> {
        if column.data_type().is_null() {
            return Ok(Encoded::default());
        }
        if field.label.is_repeated() {
            return self.repeated(field, path, column);
        }
        let (values, mut out) = (self.values(field, path, column)?, Encoded::default());
        let is_number = field.kind.scalar().is_some_and(|scalar| scalar.is_number());
        for row in 0..column.len() {
            let value = values.row(row);
            let is_zero = if is_number { value.iter().all(|&byte| byte == 0) } else { value.is_empty() };
            if !is_zero || field.label != Label::Implicit || is_in_map {
                put_field(&mut out.bytes, field, value);
            }
            out.end_row();
        }
        Ok(out)
    }

    fn repeated(&self, field: &FieldType, path: &str, column: &ArrayRef) -> Result<Encoded, Refusal> {
        let (items, offsets) = items_of(column).ok_or_else(|| {
            let reason =
                format!("it is {}, but the field is repeated and needs a List", dtype::name(column.data_type()));
            Refusal::of_column(path, Error::schema(reason))
        })?;
        let in_row = |refusal: Refusal| refusal.map_index(|item| offsets.partition_point(|&start| start <= item) - 1);
        let items = self.without_false(field, &items);
        if let Some(item) = items.logical_nulls().and_then(|nulls| nulls.iter().position(|is_valid| !is_valid)) {
            return Err(in_row(Refusal::of_value(path, item, "a repeated field cannot hold an absent item")));
        }
        let values = if items.data_type().is_null() {
            Encoded::default()
        } else {
            self.values(field, path, &items).map_err(in_row)?
        };
        if let Kind::Message(entry) = field.kind
            && self.types.messages[entry].is_map_entry
            && let Some(keys) = items.as_struct_opt().and_then(|entries| entries.column_by_name("key"))
            && !keys.is_empty()
        {
            let repeated = find_repeated_keys(keys, offsets.iter().copied());
            if let Some(&item) = repeated.map_err(|error| Refusal::of_column(path, error))?.first() {
                return Err(in_row(Refusal::of_value(path, item, "a map cannot hold one key twice")));
            }
        }
        let mut out = Encoded::default();
        for &[first, end] in offsets.array_windows() {
            if field.label != Label::Packed {
                (first..end).for_each(|item| put_field(&mut out.bytes, field, values.row(item)));
            } else if first < end {
                let run = &values.bytes[values.ends[first] - values.row(first).len()..values.ends[end - 1]];
                put_delimited(&mut out.bytes, field.number, run);
            }
            out.end_row();
        }
        Ok(out)
    }
}

/// Returns the items and offsets of any kind of list. The entries of an Arrow map get protobuf's names.
fn items_of(column: &ArrayRef) -> Option<(ArrayRef, Vec<usize>)> {
    let Some(maps) = column.as_map_opt() else { return list_parts(column) };
    let (first, last) = (maps.offsets()[0] as usize, maps.offsets()[maps.len()] as usize);
    let named = [("key", maps.keys()), ("value", maps.values())].map(|(name, half)| {
        (Arc::new(Field::new(name, half.data_type().clone(), true)), half.slice(first, last - first))
    });
    let offsets = maps.offsets().iter().map(|&offset| offset as usize - first).collect();
    Some((Arc::new(StructArray::from(named.to_vec())), offsets))
}

fn put_field(out: &mut Vec<u8>, field: &FieldType, value: &[u8]) {
    match (field.kind, field.kind.scalar()) {
        (Kind::Group(_), _) => {
            put_varint(out, WireType::StartGroup.tag(field.number).into());
            out.extend_from_slice(value);
            put_varint(out, WireType::EndGroup.tag(field.number).into());
        }
        (_, Some(scalar)) if scalar.is_number() => {
            put_varint(out, scalar.wire_type().tag(field.number).into());
            out.extend_from_slice(value);
        }
        _ => put_delimited(out, field.number, value),
    }
}

fn put_delimited(out: &mut Vec<u8>, number: u32, body: &[u8]) {
    put_varint(out, WireType::Delimited.tag(number).into());
    put_varint(out, body.len() as u64);
    out.extend_from_slice(body);
}
