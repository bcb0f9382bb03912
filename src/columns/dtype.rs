//! Builds and inspects Arrow types, and gives them Polars' names, which messages and reports use.

use std::sync::Arc;

use arrow_schema::{DataType, Field, FieldRef, TimeUnit};

use crate::base::error::{Error, Result};

const MAX_PARSED_DEPTH: usize = 64;

pub(crate) const EXTENSION_NAME: &str = "ARROW:extension:name";
pub(crate) const EXTENSION_METADATA: &str = "ARROW:extension:metadata";
pub(crate) const TENSOR: &str = "arrow.fixed_shape_tensor";

/// Polars keeps an Enum's labels under this key of the field metadata, each as `length;label`.
pub(crate) const ENUM_KEY: &str = "_PL_ENUM_VALUES2";

pub(crate) fn item(data_type: DataType) -> FieldRef {
    Arc::new(Field::new_list_field(data_type, true))
}

/// Returns a list type with 64-bit offsets, which Polars takes without a copy.
pub(crate) fn list_of(data_type: DataType) -> DataType {
    DataType::LargeList(item(data_type))
}

/// Returns the item field of any kind of list.
pub(crate) fn list_item(data_type: &DataType) -> Option<&FieldRef> {
    match data_type {
        DataType::List(item) | DataType::LargeList(item) | DataType::FixedSizeList(item, _) => Some(item),
        _ => None,
    }
}

/// Returns the type of a dictionary's values, and any other type as it is.
pub(crate) fn without_dictionary(data_type: &DataType) -> &DataType {
    if let DataType::Dictionary(_, values) = data_type { values } else { data_type }
}

/// Applies `change` to the fields of a list or struct type. Any other type stays as it is.
pub(crate) fn map_children(data_type: &DataType, change: impl Fn(&Field) -> Field) -> DataType {
    match data_type {
        DataType::List(inner) => DataType::List(Arc::new(change(inner))),
        DataType::LargeList(inner) => DataType::LargeList(Arc::new(change(inner))),
        DataType::FixedSizeList(inner, size) => DataType::FixedSizeList(Arc::new(change(inner)), *size),
        DataType::Struct(fields) => DataType::Struct(fields.iter().map(|field| change(field)).collect()),
        other => other.clone(),
    }
}

/// Returns the length of each Array around a column's values, with `None` for a List, and the type of the values.
pub(crate) fn axes(mut data_type: &DataType) -> (Vec<Option<usize>>, &DataType) {
    let mut axes = Vec::new();
    while let Some(item) = list_item(data_type) {
        axes.push(if let DataType::FixedSizeList(_, len) = data_type { Some(*len as usize) } else { None });
        data_type = item.data_type();
    }
    (axes, without_dictionary(data_type))
}

/// Returns the field of the values within the Lists and Arrays of a column.
pub(crate) fn innermost(field: &Field) -> &Field {
    list_item(field.data_type()).map_or(field, |item| innermost(item))
}

/// Returns a nameless field that Polars takes for an Enum.
pub(crate) fn enum_field(labels: &[&str]) -> Field {
    let keys = match labels.len() {
        0..0x100 => DataType::UInt8,
        0x100..0x1_0000 => DataType::UInt16,
        _ => DataType::UInt32,
    };
    let spelled: String = labels.iter().map(|label| format!("{};{label}", label.len())).collect();
    let metadata = std::collections::HashMap::from([(ENUM_KEY.to_owned(), spelled)]);
    Field::new_dictionary("", keys, DataType::Utf8View, true).with_metadata(metadata)
}

/// Returns the labels of a field that Polars describes as an Enum.
pub(crate) fn enum_labels(field: &Field) -> Option<Vec<&str>> {
    parse_labels(field.metadata().get(ENUM_KEY)?)
}

/// Parses a sequence of `length;label`.
pub(crate) fn parse_labels(mut rest: &str) -> Option<Vec<&str>> {
    let mut labels = Vec::new();
    while let Some((length, after)) = rest.split_once(';') {
        let (label, next) = after.split_at_checked(length.parse().ok()?)?;
        labels.push(label);
        rest = next;
    }
    rest.is_empty().then_some(labels)
}

/// Returns the shape of a field that is an `arrow.fixed_shape_tensor`.
pub(crate) fn tensor_shape(field: &Field) -> Result<Option<Vec<usize>>> {
    #[derive(serde::Deserialize)]
    struct Tensor {
        shape: Vec<usize>,
        permutation: Option<Vec<usize>>,
    }
    let (Some(TENSOR), DataType::FixedSizeList(_, len)) = (field.extension_type_name(), field.data_type()) else {
        return Ok(None);
    };
    let fills = |tensor: &Tensor| {
        tensor.shape.iter().try_fold(1_usize, |all, &axis| all.checked_mul(axis)) == Some(*len as usize)
    };
    match serde_json::from_str(field.extension_type_metadata().unwrap_or_default()).ok().filter(fills) {
        Some(Tensor { permutation: Some(axes), .. }) if !axes.is_sorted() => {
            Err(Error::schema("a tensor with permuted axes cannot be written"))
        }
        Some(Tensor { shape, .. }) if shape.is_empty() => Ok(None),
        Some(Tensor { shape, .. }) => Ok(Some(shape)),
        None => Err(Error::schema("the shape of the tensor does not fit its values")),
    }
}

/// Estimates the bytes that a null of this type takes.
pub(crate) fn null_bytes(data_type: &DataType) -> usize {
    match data_type {
        DataType::FixedSizeList(inner, len) => null_bytes(inner.data_type()).saturating_mul(*len as usize),
        DataType::Struct(fields) => {
            fields.iter().fold(1, |sum, field| null_bytes(field.data_type()).saturating_add(sum))
        }
        other => other.primitive_width().unwrap_or(size_of::<u128>()),
    }
}

/// Returns how many lists and structs lie around the innermost values of a type.
pub(crate) fn depth(data_type: &DataType) -> usize {
    match data_type {
        DataType::Struct(fields) => 1 + fields.iter().map(|field| depth(field.data_type())).max().unwrap_or(0),
        DataType::Map(entries, _) => depth(entries.data_type()),
        other => list_item(other).map_or(0, |item| 1 + depth(item.data_type())),
    }
}

/// Names the type of a field, whose metadata tells an Enum from a Categorical.
pub(crate) fn name_of(field: &Field) -> String {
    if field.metadata().contains_key(ENUM_KEY) { "Enum".into() } else { name(field.data_type()) }
}

pub(crate) fn unit_nanos(unit: TimeUnit) -> i64 {
    match unit {
        TimeUnit::Second => 1_000_000_000,
        TimeUnit::Millisecond => 1_000_000,
        TimeUnit::Microsecond => 1_000,
        TimeUnit::Nanosecond => 1,
    }
}

pub(crate) fn unit_name(unit: &TimeUnit) -> &'static str {
    match unit {
        TimeUnit::Second => "s",
        TimeUnit::Millisecond => "ms",
        TimeUnit::Microsecond => "us",
        TimeUnit::Nanosecond => "ns",
    }
}

pub(crate) fn name(data_type: &DataType) -> String {
    match data_type {
        DataType::Utf8 | DataType::LargeUtf8 | DataType::Utf8View => "String".into(),
        DataType::Binary | DataType::LargeBinary | DataType::BinaryView => "Binary".into(),
        DataType::Date32 => "Date".into(),
        DataType::Decimal128(precision, scale) => format!("Decimal({precision}, {scale})"),
        DataType::Time64(TimeUnit::Nanosecond) => "Time".into(),
        DataType::Timestamp(time_unit, None) => format!("Datetime({})", unit_name(time_unit)),
        DataType::Timestamp(time_unit, Some(zone)) => format!("Datetime({}, {zone})", unit_name(time_unit)),
        DataType::Duration(time_unit) => format!("Duration({})", unit_name(time_unit)),
        DataType::Dictionary(..) => "Categorical".into(),
        DataType::List(inner) | DataType::LargeList(inner) => format!("List({})", name_of(inner)),
        DataType::FixedSizeList(inner, size) => format!("Array({}, {size})", name(inner.data_type())),
        DataType::Struct(fields) => {
            let fields: Vec<_> = fields.iter().map(|field| format!("{}: {}", field.name(), name_of(field))).collect();
            format!("Struct({})", fields.join(", "))
        }
        other => other.to_string(),
    }
}

/// Reads a type as [`name`] writes it, in any case. `Array(Int8, 2, 3)` is short for two Arrays.
pub(crate) fn parse(text: &str) -> Option<DataType> {
    use DataType::*;

    if text.matches('(').count() > MAX_PARSED_DEPTH {
        return None;
    }
    let (head, arguments) = match text.trim().split_once('(') {
        Some((head, rest)) => (head, rest.strip_suffix(')')?),
        None => (text, ""),
    };
    let unit = |text: &str| match text.trim() {
        "s" => Some(TimeUnit::Second),
        "ms" => Some(TimeUnit::Millisecond),
        "us" | "" => Some(TimeUnit::Microsecond),
        "ns" => Some(TimeUnit::Nanosecond),
        _ => None,
    };
    match head.trim().to_ascii_lowercase().as_str() {
        "list" => Some(list_of(parse(arguments)?)),
        "array" => {
            let inner_end = arguments.rfind(')').map_or_else(|| arguments.find(','), |close| Some(close + 1))?;
            let (inner, sizes) = arguments.split_at(inner_end);
            let mut sizes = sizes.trim_start().strip_prefix(',')?.rsplit(',');
            sizes.try_fold(parse(inner)?, |inner, size| Some(FixedSizeList(item(inner), size.trim().parse().ok()?)))
        }
        "datetime" => Some(match arguments.split_once(',') {
            Some((time_unit, zone)) => Timestamp(unit(time_unit)?, Some(zone.trim().into())),
            None => Timestamp(unit(arguments)?, None),
        }),
        "decimal" => arguments.split_once(',').and_then(|(precision, scale)| {
            Some(Decimal128(precision.trim().parse().ok()?, scale.trim().parse().ok()?))
        }),
        "duration" => Some(Duration(unit(arguments)?)),
        _ if !arguments.is_empty() => None,
        plain => [
            Null,
            Boolean,
            Int8,
            Int16,
            Int32,
            Int64,
            UInt8,
            UInt16,
            UInt32,
            UInt64,
            Float16,
            Float32,
            Float64,
            Date32,
            Time64(TimeUnit::Nanosecond),
            Utf8View,
            BinaryView,
            Dictionary(Box::new(UInt32), Box::new(Utf8View)),
        ]
        .into_iter()
        .find(|candidate| name(candidate).eq_ignore_ascii_case(plain)),
    }
}
