//! Parses and writes TensorFlow's `TensorProto`, as `tf.io.parse_tensor` and `serialize_tensor` do.

use std::sync::Arc;

use arrow_array::{ArrayRef, BinaryViewArray};
use arrow_buffer::Buffer;
use arrow_schema::DataType;

use crate::base::error::{Error, Result};
use crate::base::limits::Limits;
use crate::base::wire::{self, Value, delimited_tag, put_delimited, put_varint, take_varint};
use crate::numpy::Dtype;
use crate::numpy::decode::Decoder;
use crate::numpy::dtype::{Class, checked_product};

pub(crate) const STRING: u64 = 7;
const LAST_FIELD: u32 = 18;
/// This is the tag of a varint in the first field: the dtype of a tensor, or the length of an axis.
const FIRST_VARINT: u8 = 0x08;
const STRING_FIELD: u32 = 8;

/// Each `DataType` by its number: its class, its size, and the field that lists its values.
const TYPES: [(u64, Class, usize, u32); 15] = [
    (1, Class::Float, 4, 5),
    (2, Class::Float, 8, 6),
    (3, Class::Int, 4, 7),
    (4, Class::UInt, 1, 7),
    (5, Class::Int, 2, 7),
    (6, Class::Int, 1, 7),
    (8, Class::Complex, 8, 9),
    (9, Class::Int, 8, 10),
    (10, Class::Bool, 1, 11),
    // This is bfloat16.
    (14, Class::Void, 2, 13),
    (17, Class::UInt, 2, 7),
    (18, Class::Complex, 16, 12),
    (19, Class::Float, 2, 13),
    (22, Class::UInt, 4, 16),
    (23, Class::UInt, 8, 17),
];

pub(crate) struct Tensor {
    pub shape: Vec<usize>,
    /// The items are in C order. Strings are Binary, and bfloat16 is Float32.
    pub items: ArrayRef,
}

fn malformed(what: &str) -> Error {
    Error::corrupt(format!("not a TensorProto, or a damaged one: {what}"))
}

fn fields<'a>(message: &'a [u8], limits: &Limits) -> impl Iterator<Item = Result<(u32, Value<'a>)>> {
    wire::fields(message, limits.max_nesting).map(|field| field.ok_or_else(|| malformed("a field is cut short")))
}

pub(crate) fn parse(message: &[u8], limits: &Limits) -> Result<Tensor> {
    let (mut number, mut shape, mut content) = (0, Vec::new(), &[][..]);
    for field in fields(message, limits) {
        match field? {
            (1, Value::Varint(value)) => number = value,
            (2, Value::Delimited(axes)) => read_shape(axes, &mut shape, limits)?,
            (4, Value::Delimited(bytes)) => content = bytes,
            _ => {}
        }
    }
    let count = checked_product(&shape).ok_or_else(|| malformed("its shape is too large"))?;
    let cells = checked_product(&shape.iter().map(|&len| len.max(1)).collect::<Vec<_>>()).unwrap_or(usize::MAX);
    if number == STRING {
        limits.check_expansion(cells.saturating_mul(size_of::<u128>()), message.len(), "the tensor")?;
        return Ok(Tensor { items: strings(message, content, count, limits)?, shape });
    }
    let known = TYPES.iter().find(|known| known.0 == number);
    let &(_, class, size, list) = known.ok_or_else(|| {
        Error::unsupported(format!("the tensor has TensorFlow's dtype {number}, which no column holds"))
    })?;
    limits.check_expansion(cells.saturating_mul(size), message.len(), "the tensor")?;
    let mut bytes = if content.is_empty() { listed(message, list, class, size, limits)? } else { content.to_vec() };
    if !bytes.len().is_multiple_of(size)
        || bytes.len() > count * size
        || (!content.is_empty() && bytes.len() < count * size)
    {
        return Err(malformed(&format!("{} bytes of values do not fit the shape {shape:?}", bytes.len())));
    }
    // A short list repeats its last value, and an empty one is zeros.
    let last = bytes.rchunks(size).next().map_or_else(|| vec![0; size], <[u8]>::to_vec);
    bytes.extend(last.iter().cycle().take(count * size - bytes.len()));
    let items =
        Decoder { bfloat16: true }.items(&Dtype::scalar(class, size).with_big_endian(false), bytes.into(), count);
    Ok(Tensor { shape, items: items.map_err(|bad| malformed(&bad.reason))? })
}

/// Returns the type of the items and the shape, if the message is spelled as writers spell a tensor.
pub(super) fn describe(message: &[u8]) -> Option<(DataType, Vec<usize>)> {
    let &[FIRST_VARINT, number @ 1..=23, 0x12, ..] = message else { return None };
    let (limits, mut shape) = (Limits::default(), Vec::new());
    for field in fields(message, &limits) {
        match field.ok()? {
            (2, Value::Delimited(axes)) => read_shape(axes, &mut shape, &limits).ok()?,
            (..=LAST_FIELD, _) => {}
            _ => return None,
        }
    }
    if u64::from(number) == STRING {
        return Some((DataType::BinaryView, shape));
    }
    let &(_, class, size, _) = TYPES.iter().find(|known| known.0 == u64::from(number))?;
    let no_items = Decoder { bfloat16: true }.items(&Dtype::scalar(class, size), Buffer::default(), 0).ok()?;
    Some((no_items.data_type().clone(), shape))
}

/// Returns TensorFlow's number for a dtype, if it has one.
pub(super) fn type_number(dtype: &Dtype) -> Option<u64> {
    TYPES.iter().find(|known| Some(known.1) == dtype.class() && known.2 == dtype.item_size()).map(|known| known.0)
}

/// Appends the dtype and the shape, with which a tensor starts.
pub(crate) fn put_start(out: &mut Vec<u8>, number: u64, shape: &[usize]) {
    let mut axes = Vec::new();
    for &len in shape {
        let mut axis = Vec::new();
        if len > 0 {
            axis.push(FIRST_VARINT);
            put_varint(&mut axis, len as u64);
        }
        put_delimited(&mut axes, delimited_tag(2), &axis);
    }
    out.extend([FIRST_VARINT, number as u8]);
    put_delimited(out, delimited_tag(2), &axes);
}

pub(crate) fn put_content(out: &mut Vec<u8>, content: &[u8]) {
    if !content.is_empty() {
        put_delimited(out, delimited_tag(4), content);
    }
}

pub(crate) fn put_string(out: &mut Vec<u8>, value: &[u8]) {
    put_delimited(out, delimited_tag(STRING_FIELD as u8), value);
}

fn read_shape(message: &[u8], shape: &mut Vec<usize>, limits: &Limits) -> Result<()> {
    for field in fields(message, limits) {
        match field? {
            (2, Value::Delimited(axis)) if shape.len() < limits.max_nesting => {
                let mut len = 0;
                for field in fields(axis, limits) {
                    if let (1, Value::Varint(value)) = field? {
                        len = value as i64;
                    }
                }
                shape.push(len.try_into().map_err(|_| malformed("an axis has an unknown length"))?);
            }
            (2, _) | (3, Value::Varint(1..)) => return Err(malformed("its rank is unknown, or beyond max_nesting")),
            _ => {}
        }
    }
    Ok(())
}

/// Returns the values of a repeated field, as little-endian items of `size` bytes.
fn listed(message: &[u8], list: u32, class: Class, size: usize, limits: &Limits) -> Result<Vec<u8>> {
    let narrow = |value: u64| {
        let (value, spare) = (if class == Class::Bool { value.min(1) } else { value }, 64 - 8 * size as u32);
        let fits = if class == Class::Int {
            (value as i64) << spare >> spare == value as i64
        } else {
            value << spare >> spare == value
        };
        if !fits {
            return Err(malformed("a value is too large for its dtype"));
        }
        Ok(value.to_le_bytes().into_iter().take(size))
    };
    let (mut bytes, is_fixed) = (Vec::new(), matches!(list, 5 | 6 | 9 | 12));
    for field in fields(message, limits) {
        match field? {
            (number @ (5..=13 | 16 | 17), _) if number != list => {
                return Err(malformed("it has values of another dtype"));
            }
            (number, _) if number != list => {}
            (_, Value::Fixed32(value)) if matches!(list, 5 | 9) => bytes.extend(value),
            (_, Value::Fixed64(value)) if matches!(list, 6 | 12) => bytes.extend(value),
            (_, Value::Delimited(run)) if is_fixed => bytes.extend(run),
            (_, Value::Varint(value)) if !is_fixed => bytes.extend(narrow(value)?),
            (_, Value::Delimited(mut run)) => {
                while !run.is_empty() {
                    bytes.extend(narrow(take_varint(&mut run).ok_or_else(|| malformed("a value is cut short"))?)?);
                }
            }
            _ => return Err(malformed("a value has the wrong wire type")),
        }
    }
    Ok(bytes)
}

fn strings(message: &[u8], mut content: &[u8], count: usize, limits: &Limits) -> Result<ArrayRef> {
    let mut values = Vec::new();
    if content.is_empty() {
        for field in fields(message, limits) {
            if let (STRING_FIELD, Value::Delimited(value)) = field? {
                values.push(value);
            }
        }
    } else {
        // The content has all the lengths, and then all the bytes.
        let lengths: Option<Vec<_>> = (0..count).map(|_| take_varint(&mut content)?.try_into().ok()).collect();
        let cut = lengths.and_then(|lengths| lengths.into_iter().map(|len: usize| content.split_off(..len)).collect());
        values = match cut {
            Some(cut) if content.is_empty() => cut,
            _ => return Err(malformed("its strings do not fit its content")),
        };
    }
    let repeats =
        count.checked_sub(values.len()).ok_or_else(|| malformed("it has more strings than its shape holds"))?;
    let last = values.last().copied().unwrap_or_default();
    limits.check_expansion(repeats.saturating_mul(last.len()), message.len(), "the tensor")?;
    Ok(Arc::new(BinaryViewArray::from_iter_values(values.into_iter().chain(std::iter::repeat_n(last, repeats)))))
}
