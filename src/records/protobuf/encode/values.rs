//! Encodes values that are not null, without their tags and lengths. A value that would change is refused.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::{Float32Type, Float64Type, Int32Type, Int64Type, UInt32Type, UInt64Type};
use arrow_array::{Array, ArrayRef, Int32Array, Int64Array, RecordBatch, StructArray};
use arrow_cast::cast;
use arrow_schema::{DataType, Field, Schema, TimeUnit};

use super::{Encoded, MessageEncoder, Refusal};
use crate::base::checks::is_utf8;
use crate::base::error::{Error, with_closest};
use crate::base::wire::{self, WireType, put_varint};
use crate::columns::arrays::as_bytes;
use crate::columns::dtype;
use crate::columns::show::show_cell;
use crate::records::example::DoubleOptions;
use crate::records::example::{EncodeOptions, RecordEncoder, RecordType};
use crate::records::protobuf::scalars::{Scalar, to_zigzag};
use crate::records::protobuf::time;
use crate::records::protobuf::types::{EnumType, FieldType, Kind, MessageType, WellKnown};

impl MessageEncoder {
    pub(super) fn values(&self, field: &FieldType, path: &str, values: &ArrayRef) -> Result<Encoded, Refusal> {
        let mut values = values.clone();
        if let DataType::Dictionary(_, inner) = values.data_type() {
            values = cast(&values, inner).map_err(|error| Refusal::of_column(path, error.into()))?;
        }
        match field.kind {
            Kind::Scalar(scalar) if scalar.is_number() => numbers(scalar, path, &values),
            Kind::Scalar(scalar) => {
                let is_valid = |bytes: &[u8]| scalar != Scalar::String || !field.requires_utf8 || is_utf8(bytes);
                bytes(&scalar.name(), path, &values, is_valid)
            }
            Kind::Enum(position) if values.data_type().is_string() => names(&self.types.enums[position], path, &values),
            Kind::Enum(position) => enum_numbers(&self.types.enums[position], path, &values),
            Kind::Message(position) | Kind::Group(position) => self.submessages(position, path, &values),
        }
    }

    /// Says whether a Boolean stands for this message, as it does where a read finds no columns in it.
    pub(super) fn takes_flags(&self, position: usize) -> bool {
        let message = &self.types.messages[position];
        message.fields.is_empty() || matches!(message.well_known(), Some(WellKnown::Example(_)))
    }

    fn submessages(&self, position: usize, path: &str, values: &ArrayRef) -> Result<Encoded, Refusal> {
        let (message, rows) = (&self.types.messages[position], values.len());
        match (message.well_known(), values.data_type()) {
            (Some(WellKnown::Example(record_type)), DataType::Struct(_)) => self
                .examples(record_type, values.as_struct())
                .map_err(|error| Refusal::of_column(path, error.about("with each of its Examples counted as a row"))),
            (_, DataType::Struct(fields)) => self.messages(message, path, (fields, values.as_struct().columns()), rows),
            (Some(WellKnown::Wrapper), _) => self.messages_of(message, path, vec![values.clone()]),
            (Some(kind @ WellKnown::Timestamp), DataType::Timestamp(unit, _))
            | (Some(kind @ WellKnown::Duration), DataType::Duration(unit)) => {
                self.messages_of(message, path, seconds_and_nanos(kind, *unit, path, values)?)
            }
            (_, DataType::Boolean) if self.takes_flags(position) => {
                Ok(Encoded { bytes: Vec::new(), ends: vec![0; rows] })
            }
            (_, data_type) if data_type.is_binary() => {
                let max_nesting = self.context.limits.max_nesting;
                bytes(&message.name, path, values, |bytes| {
                    wire::fields(bytes, max_nesting).all(|field| field.is_some())
                })
            }
            _ => Err(wrong_type(&message.name, path, values)),
        }
    }

    /// Encodes a well-known message from a column for each of its fields. Users know only the path of the message.
    fn messages_of(&self, message: &MessageType, path: &str, columns: Vec<ArrayRef>) -> Result<Encoded, Refusal> {
        let name = |(field, column): (&FieldType, &ArrayRef)| Field::new(&field.name, column.data_type().clone(), true);
        let names = message.fields.iter().zip(&columns).map(name).collect();
        let encoded = self.messages(message, path, (&names, &columns), columns[0].len());
        encoded.map_err(|refusal| Refusal { path: path.into(), ..refusal })
    }

    fn examples(&self, record_type: RecordType, structs: &StructArray) -> Result<Encoded, Error> {
        let batch = RecordBatch::try_new(Arc::new(Schema::new(structs.fields().clone())), structs.columns().to_vec())?;
        let options =
            EncodeOptions { record_type, doubles: DoubleOptions { float64: self.float64 }, ..EncodeOptions::default() };
        let (encoder, mut out) = (RecordEncoder::new(batch.schema_ref(), &options, &self.context)?, Encoded::default());
        encoder.encode(&batch, 0, |_, append| {
            append(&mut out.bytes);
            out.end_row();
        })?;
        encoder.finish();
        Ok(out)
    }
}

fn wrong_type(target: &str, path: &str, values: &ArrayRef) -> Refusal {
    let reason = format!("it holds {}, but the field is of the type {target}", dtype::name(values.data_type()));
    Refusal::of_column(path, Error::schema(reason))
}

fn bytes(target: &str, path: &str, values: &ArrayRef, is_valid: impl Fn(&[u8]) -> bool) -> Result<Encoded, Refusal> {
    if !(values.data_type().is_string() || values.data_type().is_binary()) {
        return Err(wrong_type(target, path, values));
    }
    let mut out = Encoded::default();
    for value in as_bytes(values).map_err(|error| Refusal::of_column(path, error))?.iter().flatten() {
        if !is_valid(value) {
            return Err(Refusal::of_value(path, out.ends.len(), format!("the bytes are not a valid {target}")));
        }
        out.bytes.extend_from_slice(value);
        out.end_row();
    }
    Ok(out)
}

fn names(definition: &EnumType, path: &str, values: &ArrayRef) -> Result<Encoded, Refusal> {
    let numbers: foldhash::HashMap<_, _> =
        definition.values.iter().map(|(name, number)| (name.as_bytes(), *number)).collect();
    let mut out = Encoded::default();
    for name in as_bytes(values).map_err(|error| Refusal::of_column(path, error))?.iter().flatten() {
        let Some(&number) = numbers.get(name) else {
            let known = definition.values.iter().map(|(name, _)| name.as_str());
            let name = with_closest(&String::from_utf8_lossy(name), known);
            let reason = format!("the enum {} has no value {name}", definition.name);
            return Err(Refusal::of_value(path, out.ends.len(), reason));
        };
        put_varint(&mut out.bytes, i64::from(number) as u64);
        out.end_row();
    }
    Ok(out)
}

fn enum_numbers(definition: &EnumType, path: &str, values: &ArrayRef) -> Result<Encoded, Refusal> {
    let values = exactly(Scalar::Int32, path, values)?;
    if definition.is_closed {
        let known: foldhash::HashSet<_> = definition.values.iter().map(|(_, number)| number).collect();
        let given = values.as_primitive::<Int32Type>().values();
        if let Some(index) = given.iter().position(|number| !known.contains(number)) {
            let reason = format!("the enum {} has no value {}", definition.name, given[index]);
            return Err(Refusal::of_value(path, index, reason));
        }
    }
    numbers(Scalar::Int32, path, &values)
}

fn numbers(scalar: Scalar, path: &str, values: &ArrayRef) -> Result<Encoded, Refusal> {
    let values = exactly(scalar, path, values)?;
    let mut out = Encoded { bytes: Vec::new(), ends: Vec::with_capacity(values.len()) };
    let (wire_type, is_zigzag) = (scalar.wire_type(), matches!(scalar, Scalar::SInt32 | Scalar::SInt64));
    let mut put = |bits: u64| {
        match wire_type {
            WireType::Fixed32 => out.bytes.extend((bits as u32).to_le_bytes()),
            WireType::Fixed64 => out.bytes.extend(bits.to_le_bytes()),
            _ => put_varint(&mut out.bytes, if is_zigzag { to_zigzag(bits as i64) } else { bits }),
        }
        out.end_row();
    };
    match values.data_type() {
        DataType::Float32 => values.as_primitive::<Float32Type>().values().iter().for_each(|v| put(v.to_bits().into())),
        DataType::Float64 => values.as_primitive::<Float64Type>().values().iter().for_each(|v| put(v.to_bits())),
        DataType::Int32 => values.as_primitive::<Int32Type>().values().iter().for_each(|&v| put(i64::from(v) as u64)),
        DataType::Int64 => values.as_primitive::<Int64Type>().values().iter().for_each(|&v| put(v as u64)),
        DataType::UInt32 => values.as_primitive::<UInt32Type>().values().iter().for_each(|&v| put(v.into())),
        DataType::UInt64 => values.as_primitive::<UInt64Type>().values().iter().for_each(|&v| put(v)),
        _ => values.as_boolean().values().iter().for_each(|flag| put(flag.into())),
    }
    Ok(out)
}

/// Casts numbers to the type of a field, if casting back gives each of them again.
fn exactly(scalar: Scalar, path: &str, values: &ArrayRef) -> Result<ArrayRef, Refusal> {
    let (own, target) = (values.data_type(), scalar.data_type());
    if *own == target {
        return Ok(values.clone());
    }
    let refuse = || wrong_type(&scalar.name(), path, values);
    if !(own.is_numeric() || *own == DataType::Boolean) {
        return Err(refuse());
    }
    let changed = cast(values, &target).map_err(|_| refuse())?;
    let back = cast(&changed, own).map_err(|_| refuse())?;
    if &back == values {
        return Ok(changed);
    }
    let index = (0..values.len()).find(|&index| *back.slice(index, 1) != *values.slice(index, 1)).unwrap_or(0);
    let reason = format!("a field of the type {} cannot hold {} exactly", scalar.name(), show_cell(values, index));
    let mut refusal = Refusal::of_value(path, index, reason);
    if target.is_floating() {
        refusal.error = refusal.error.with_hint(format!("to round it, cast the column to {}", dtype::name(&target)));
    }
    Err(refusal)
}

fn seconds_and_nanos(kind: WellKnown, unit: TimeUnit, path: &str, times: &ArrayRef) -> Result<Vec<ArrayRef>, Refusal> {
    let counts = cast(times, &DataType::Int64).map_err(|error| Refusal::of_column(path, error.into()))?;
    let split = |(index, &count): (usize, &i64)| {
        time::split(count, unit, kind)
            .ok_or_else(|| Refusal::of_value(path, index, "the time is outside protobuf's range"))
    };
    let (seconds, nanos): (Vec<_>, Vec<_>) =
        counts.as_primitive::<Int64Type>().values().iter().enumerate().map(split).collect::<Result<_, _>>()?;
    Ok(vec![Arc::new(Int64Array::from(seconds)), Arc::new(Int32Array::from(nanos))])
}
