//! Spells rows as JSON, as protobuf's JSON does: bytes are base64, and floats that JSON lacks are the text `NaN`,
//! `Infinity` and `-Infinity`. arrow-json would write those as null.

use std::io::Write;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::{Float32Type, Float64Type};
use arrow_array::{Array, ArrayRef, RecordBatch, StructArray};
use arrow_cast::cast;
use arrow_cast::display::{ArrayFormatter, FormatOptions};
use arrow_schema::DataType;
use base64::prelude::{BASE64_STANDARD, Engine};

use crate::base::error::{Error, Result};
use crate::base::limits::Limits;
use crate::columns::arrays::{as_bytes, list_parts};
use crate::columns::text::is_hazard;
use crate::columns::{dtype, retype};

/// Appends the value in one row of an array.
type Put = Box<dyn Fn(&mut Vec<u8>, usize) -> Result<()>>;

/// Appends a line for each row.
pub(crate) fn put_rows(out: &mut Vec<u8>, batch: &RecordBatch, limits: &Limits) -> Result<()> {
    let put = speller(&(Arc::new(StructArray::from(batch.clone())) as _), limits)?;
    (0..batch.num_rows()).try_for_each(|row| put(out, row).map(|()| out.push(b'\n')))
}

fn speller(array: &ArrayRef, limits: &Limits) -> Result<Put> {
    let put = value_speller(array, limits)?;
    let Some(nulls) = array.logical_nulls() else { return Ok(put) };
    Ok(Box::new(move |out, row| if nulls.is_null(row) { Ok(out.write_all(b"null")?) } else { put(out, row) }))
}

fn value_speller(array: &ArrayRef, limits: &Limits) -> Result<Put> {
    use DataType::*;
    if let Some((items, bounds)) = list_parts(array) {
        let put = speller(&items, limits)?;
        return Ok(Box::new(move |out, row| enclose(out, *b"[]", bounds[row]..bounds[row + 1], &put)));
    }
    let retyped = |target: &DataType| speller(&retype::array(array, target, limits)?, limits);
    Ok(match array.data_type() {
        Struct(fields) => {
            let member = |(field, column): (&arrow_schema::FieldRef, _)| {
                let put = speller(column, limits).map_err(|error| error.about(format!("column {:?}", field.name())))?;
                let mut key = Vec::new();
                put_text(&mut key, field.name())?;
                key.push(b':');
                Ok((key, put))
            };
            let members: Vec<_> = fields.iter().zip(array.as_struct().columns()).map(member).collect::<Result<_>>()?;
            Box::new(move |out, row| {
                enclose(out, *b"{}", 0..members.len(), |out, member| {
                    out.extend(&members[member].0);
                    members[member].1(out, row)
                })
            })
        }
        Map(..) => {
            let (offsets, put) = (
                array.as_map().offsets().clone(),
                speller(&(Arc::new(array.as_map().entries().clone()) as _), limits)?,
            );
            Box::new(move |out, row| enclose(out, *b"[]", offsets[row] as usize..offsets[row + 1] as usize, &put))
        }
        Dictionary(_, values) => retyped(values)?,
        RunEndEncoded(_, values) => retyped(values.data_type())?,
        ListView(item) | LargeListView(item) => retyped(&LargeList(item.clone()))?,
        Union(..) => return Err(Error::schema(format!("JSON cannot hold {}", dtype::name(array.data_type())))),
        Float16 | Float32 => {
            let floats = cast(array, &Float32)?.as_primitive::<Float32Type>().clone();
            Box::new(move |out, row| put_float(out, floats.value(row)))
        }
        Float64 => {
            let floats = array.as_primitive::<Float64Type>().clone();
            Box::new(move |out, row| put_float(out, floats.value(row)))
        }
        bytes if bytes.is_binary() => {
            let values = as_bytes(array)?;
            Box::new(move |out, row| Ok(write!(out, "\"{}\"", BASE64_STANDARD.encode(values.value(row)))?))
        }
        other => {
            // Decimals are text, since most parsers would round them to a float.
            let (is_bare, text) = (other.is_integer() || *other == Boolean, as_text(array)?);
            Box::new(move |out, row| {
                if is_bare { Ok(out.write_all(text.value(row).as_bytes())?) } else { put_text(out, text.value(row)) }
            })
        }
    })
}

fn as_text(array: &ArrayRef) -> Result<arrow_array::StringViewArray> {
    if array.data_type().is_string() {
        return Ok(cast(array, &DataType::Utf8View)?.as_string_view().clone());
    }
    let (formatter, mut text) = (ArrayFormatter::try_new(array, &FormatOptions::new())?, String::new());
    let mut spelled = arrow_array::builder::StringViewBuilder::with_capacity(array.len());
    for row in 0..array.len() {
        text.clear();
        formatter.value(row).write(&mut text)?;
        spelled.append_value(&text);
    }
    Ok(spelled.finish())
}

fn enclose(
    out: &mut Vec<u8>,
    [open, close]: [u8; 2],
    items: std::ops::Range<usize>,
    put: impl Fn(&mut Vec<u8>, usize) -> Result<()>,
) -> Result<()> {
    out.push(open);
    for item in items.clone() {
        if item > items.start {
            out.push(b',');
        }
        put(out, item)?;
    }
    out.push(close);
    Ok(())
}

fn put_float<T: Copy + Into<f64> + serde::Serialize>(out: &mut Vec<u8>, value: T) -> Result<()> {
    match value.into() {
        f64::INFINITY => put_text(out, "Infinity"),
        f64::NEG_INFINITY => put_text(out, "-Infinity"),
        float if float.is_nan() => put_text(out, "NaN"),
        _ => Ok(serde_json::to_writer(out, &value).map_err(std::io::Error::from)?),
    }
}

/// The lines may go to a terminal, so more is escaped than JSON asks for.
struct Cautious;

impl serde_json::ser::Formatter for Cautious {
    fn write_string_fragment<W: ?Sized + Write>(&mut self, out: &mut W, mut text: &str) -> std::io::Result<()> {
        while let Some((at, hazard)) = text.char_indices().find(|(_, letter)| is_hazard(*letter)) {
            write!(out, "{}\\u{:04x}", &text[..at], u32::from(hazard))?;
            text = &text[at + hazard.len_utf8()..];
        }
        out.write_all(text.as_bytes())
    }
}

fn put_text(out: &mut Vec<u8>, text: &str) -> Result<()> {
    let mut serializer = serde_json::Serializer::with_formatter(out, Cautious);
    Ok(serde::Serialize::serialize(text, &mut serializer).map_err(std::io::Error::from)?)
}
