//! Encodes Arrow arrays as buffers of items of a given dtype.

use arrow_array::cast::AsArray;
use arrow_array::types::{Float64Type, Int64Type};
use arrow_array::{Array, ArrayRef, BooleanArray, LargeStringArray, Scalar, UInt64Array};
use arrow_buffer::Buffer;
use arrow_cast::{cast, cast_with_options};
use arrow_schema::DataType;
use arrow_select::{take::take, zip::zip};

use super::Dtype;
use super::dtype::{Class, Form};
use super::rearrange::{scatter, swap_bytes};
use super::time::NOT_A_TIME;
use crate::base::error::Result;
use crate::base::hint::{self, option};
use crate::columns::arrays::STRICT;
use crate::columns::bad_value::BadValue;
use crate::columns::dtype;
use crate::columns::structs::fields;

/// Casts an array so that it has one kind each of text, bytes and list, and no dictionaries.
pub(crate) fn plain(array: &ArrayRef) -> Result<ArrayRef> {
    fn plain_type(data_type: &DataType) -> DataType {
        match data_type {
            DataType::Utf8 | DataType::Utf8View => DataType::LargeUtf8,
            DataType::Binary | DataType::BinaryView | DataType::FixedSizeBinary(_) => DataType::LargeBinary,
            DataType::Dictionary(_, values) => plain_type(values),
            DataType::List(inner) => plain_type(&DataType::LargeList(inner.clone())),
            other => dtype::map_children(other, |field| field.clone().with_data_type(plain_type(field.data_type()))),
        }
    }
    let target = plain_type(array.data_type());
    Ok(cast(&crate::columns::arrays::compact(array)?, &target)?)
}

/// Encodes `array`, which has been through [`plain`]. `fill` replaces nulls.
pub(crate) fn encode(array: &ArrayRef, dtype: &Dtype, fill: Option<&str>) -> Result<Buffer, BadValue> {
    let class = match &dtype.form {
        Form::Scalar { class, .. } => *class,
        Form::SubArray(base, shape) => return nested(array, base, shape, fill),
        Form::Record(members) => {
            let buffers = members
                .iter()
                .zip(fields(array.as_struct())?)
                .map(|(member, field)| encode(&field, &member.dtype, fill));
            return Ok(records(dtype, &buffers.collect::<Result<Vec<_>, _>>()?, array.len()));
        }
    };
    let size = dtype.item_size();
    let bytes = match class {
        Class::Datetime(_) | Class::Timedelta(_) => ticks(array)?,
        Class::Complex => {
            let part = Dtype::scalar(Class::Float, size / 2);
            let parts = fields(array.as_struct())?
                .iter()
                .map(|field| encode(field, &part, fill))
                .collect::<Result<Vec<_>, _>>()?;
            scatter(&[(0..size / 2, &parts[0]), (size / 2..size, &parts[1])], size, array.len()).into()
        }
        Class::Bool => filled(array, fill)?.as_boolean().values().iter().map(u8::from).collect(),
        Class::Bytes => {
            padded(filled(array, fill)?.as_binary::<i64>().iter().flatten().map(|bytes| bytes.iter().copied()), size)?
        }
        Class::Unicode => padded(
            filled(array, fill)?.as_string::<i64>().iter().flatten().map(|text| text.chars().map(u32::from)),
            size / 4,
        )?,
        _ => {
            let data = filled(array, fill)?.to_data();
            data.buffers()[0].slice_with_length(data.offset() * size, data.len() * size)
        }
    };
    Ok(if dtype.is_swapped() { swap_bytes(&bytes, dtype.word_size()).into() } else { bytes })
}

/// Builds `count` records of `dtype` from one buffer for each member.
pub(crate) fn records(dtype: &Dtype, buffers: &[Buffer], count: usize) -> Buffer {
    let Form::Record(members) = &dtype.form else { return Buffer::default() };
    let ranges = members.iter().map(|member| member.offset..member.offset + member.dtype.item_size());
    match buffers {
        [whole] if whole.len() == count * dtype.item_size() => whole.clone(),
        _ => scatter(&ranges.zip(buffers.iter().map(Buffer::as_slice)).collect::<Vec<_>>(), dtype.item_size(), count)
            .into(),
    }
}

fn nested(array: &ArrayRef, base: &Dtype, shape: &[usize], fill: Option<&str>) -> Result<Buffer, BadValue> {
    let (values, len, axes, start): (_, _, _, &dyn Fn(usize) -> usize) = match array.as_fixed_size_list_opt() {
        Some(lists) => {
            // A tensor is one list for several axes.
            let (len, is_leaf) = (
                lists.value_length() as usize,
                !matches!(lists.value_type(), DataType::LargeList(_) | DataType::FixedSizeList(..)),
            );
            (lists.values(), len, if is_leaf { shape.len() } else { 1 }, &move |row| row * len)
        }
        None => {
            let lists = array.as_list::<i64>();
            if let Some(row) =
                (0..lists.len()).find(|&row| lists.value_length(row) as usize != shape[0] && lists.is_valid(row))
            {
                return Err(BadValue::new(
                    row,
                    format!("the list has {} values where the others have {}", lists.value_length(row), shape[0]),
                ));
            }
            (lists.values(), shape[0], 1, &|row| lists.offsets()[row] as usize)
        }
    };
    let items = if array.null_count() == 0 {
        values.slice(start(0), array.len() * len)
    } else {
        if len == 0
            && fill.is_none()
            && let Some(null) = first_null(array)
        {
            return Err(null);
        }
        let positions = (0..array.len())
            .flat_map(|row| (0..len).map(move |item| array.is_valid(row).then(|| (start(row) + item) as u64)));
        take(values, &positions.collect::<UInt64Array>(), None)?
    };
    encode(&items, &base.repeated(&shape[axes..])?, fill).map_err(|bad| bad.per(len))
}

fn first_null(array: &ArrayRef) -> Option<BadValue> {
    let row = array.nulls()?.iter().position(|is_valid| !is_valid)?;
    Some(BadValue {
        hint: Some(format!("{} gives a value in its place", option("fill_null"))),
        ..BadValue::new(row, "NumPy has no null")
    })
}

fn filled(array: &ArrayRef, fill: Option<&str>) -> Result<ArrayRef, BadValue> {
    let Some(nulls) = array.nulls().filter(|nulls| nulls.null_count() > 0) else { return Ok(array.clone()) };
    let null = first_null(array).unwrap_or_else(|| BadValue::new(0, ""));
    let Some(fill) = fill else { return Err(null) };
    let value = parse_value(fill, array.data_type()).ok_or_else(|| {
        let reason = format!("the value {fill:?} for nulls is no {}", dtype::name(array.data_type()));
        BadValue { hint: Some(hint::check("fill_null")), ..BadValue::new(null.index, reason) }
    })?;
    Ok(zip(&BooleanArray::new(nulls.inner().clone(), None), array, &Scalar::new(value))?)
}

/// Reads a value that a user gave as text, as one item of `data_type`. It returns `None` if that would change it.
pub(super) fn parse_value(given: &str, data_type: &DataType) -> Option<ArrayRef> {
    let text = match given {
        "true" if data_type.is_numeric() => "1",
        "false" if data_type.is_numeric() => "0",
        _ if data_type.is_integer() => given.strip_suffix(".0").unwrap_or(given),
        _ => given,
    };
    // A fraction may be rounded, as any float is. A whole number is a marker, and must stay itself.
    let is_kept = |value: &ArrayRef| match given.parse::<f64>() {
        Ok(whole) if data_type.is_floating() && whole.fract() == 0.0 => {
            cast(value, &DataType::Float64).is_ok_and(|kept| kept.as_primitive::<Float64Type>().value(0) == whole)
        }
        _ => true,
    };
    cast_with_options(&LargeStringArray::from(vec![text]), data_type, &STRICT).ok().filter(is_kept)
}

fn ticks(array: &ArrayRef) -> Result<Buffer, BadValue> {
    let ticks = match array.data_type() {
        DataType::Date32 => cast(&cast(array, &DataType::Int32)?, &DataType::Int64)?,
        _ => cast(array, &DataType::Int64)?,
    };
    let mut ticks = ticks.as_primitive::<Int64Type>().clone();
    if let Some(row) = ticks.iter().position(|tick| tick == Some(NOT_A_TIME)) {
        return Err(BadValue::new(row, "the time is the least 64-bit integer, which NumPy would take for NaT"));
    }
    if ticks.null_count() > 0 {
        ticks = ticks.iter().map(|tick| tick.unwrap_or(NOT_A_TIME)).collect();
    }
    Ok(ticks.values().inner().clone())
}

/// Pads each value with zeros to `width` units.
fn padded<T: arrow_buffer::ArrowNativeType>(
    values: impl Iterator<Item = impl Iterator<Item = T>>,
    width: usize,
) -> Result<Buffer, BadValue> {
    let mut units = Vec::new();
    for (index, value) in values.enumerate() {
        let start = units.len();
        units.extend(value);
        if units.len() > start + width {
            return Err(BadValue::new(
                index,
                format!("the value is {} long, but the array is {width} wide", units.len() - start),
            ));
        }
        if units[start..].last() == Some(&T::default()) {
            return Err(BadValue::new(index, "the value ends in NUL, which NumPy would drop"));
        }
        units.resize(start + width, T::default());
    }
    Ok(Buffer::from_vec(units))
}
