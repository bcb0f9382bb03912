//! Describes one column as a feature of the datasets library, and converts its values.
//!
//! The library ignores a feature in silence unless the column has exactly its type, so no type here is a view or large.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, Int64Array, StructArray, new_null_array};
use arrow_cast::{cast, cast_with_options};
use arrow_schema::{DataType, Field, Fields};
use foldhash::HashMap;
use serde_json::{Map, Value, json};

use super::wav;
use crate::base::context::Context;
use crate::base::error::{Error, Result};
use crate::base::limits::Limits;
use crate::columns::arrays::{STRICT, as_bytes, list_parts, with_items};
use crate::columns::dtype::{self, list_item};
use crate::columns::media::{SemanticType, SemanticTypes};
use crate::columns::retype;

/// Classes that have no names are given numbers for names, up to this many.
const MOST_NUMBERED_CLASSES: u32 = 1 << 20;

pub(super) enum Feature {
    Value(DataType),
    Image,
    /// With a rate, the values are samples, which become WAV files.
    Audio(Option<u32>),
    /// The numbers are those of labels that the column spells out, if it does.
    ClassLabel(Vec<String>, Option<HashMap<Box<[u8]>, i64>>),
    /// An Array has its length here.
    List(Box<Feature>, Option<i32>),
    Struct(Vec<(String, Feature)>),
}

fn file_fields() -> Fields {
    vec![Field::new("bytes", DataType::Binary, true), Field::new("path", DataType::Utf8, true)].into()
}

impl Feature {
    /// `name` is that of the flat column.
    pub fn new(name: &str, field: &Field, semantic_types: &SemanticTypes, context: &Context) -> Self {
        let (data_type, meaning) = (field.data_type(), semantic_types.get(name).copied());
        match meaning {
            Some(SemanticType::Samples(Some(rate))) if wav::holds_samples(data_type) => return Self::Audio(Some(rate)),
            Some(SemanticType::Samples(None)) => {
                context.warn(format!("the sound {name:?} has no sample rate, so it stays a list of samples"))
            }
            _ => {}
        }
        if let Some(item) = list_item(data_type) {
            let len = if let DataType::FixedSizeList(_, len) = data_type { Some(*len) } else { None };
            // The library's oldest spelling of an Array would turn an Array of Structs inside out.
            let len = len.filter(|_| !matches!(item.data_type(), DataType::Struct(_)));
            return Self::List(Box::new(Self::new(name, item, semantic_types, context)), len);
        }
        match (data_type, meaning, dtype::enum_labels(field)) {
            (DataType::Struct(fields), ..) => {
                let member = |field: &Arc<Field>| {
                    (
                        field.name().clone(),
                        Self::new(&format!("{name}/{}", field.name()), field, semantic_types, context),
                    )
                };
                Self::Struct(fields.iter().map(member).collect())
            }
            (_, _, Some(labels)) => {
                let numbers = labels.iter().map(|label| label.as_bytes().into()).zip(0..).collect();
                Self::ClassLabel(labels.into_iter().map(String::from).collect(), Some(numbers))
            }
            (DataType::Int64, Some(SemanticType::Classes(count @ 1..=MOST_NUMBERED_CLASSES)), _) => {
                Self::ClassLabel((0..count).map(|class| class.to_string()).collect(), None)
            }
            (bytes, Some(SemanticType::Image), _) if bytes.is_binary() => Self::Image,
            (bytes, Some(SemanticType::Audio), _) if bytes.is_binary() => Self::Audio(None),
            (DataType::Dictionary(_, values), ..) => {
                Self::new(name, &Field::new("", DataType::clone(values), true), semantic_types, context)
            }
            (bytes, ..) if bytes.is_binary() => Self::Value(DataType::Binary),
            (text, ..) if text.is_string() => Self::Value(DataType::Utf8),
            (other, ..) => Self::Value(other.clone()),
        }
    }

    pub fn data_type(&self) -> DataType {
        match self {
            Self::Value(data_type) => data_type.clone(),
            Self::Image | Self::Audio(_) => DataType::Struct(file_fields()),
            Self::ClassLabel(..) => DataType::Int64,
            Self::List(item, None) => DataType::List(dtype::item(item.data_type())),
            Self::List(item, Some(len)) => DataType::FixedSizeList(dtype::item(item.data_type()), *len),
            Self::Struct(members) => DataType::Struct(
                members.iter().map(|(name, member)| Field::new(name, member.data_type(), true)).collect(),
            ),
        }
    }

    /// Spells the feature as versions 2 to 4 of the library all read it, if it has a spelling.
    pub fn to_json(&self) -> Option<Value> {
        Some(match self {
            Self::Value(data_type) => json!({"dtype": value_name(data_type)?, "_type": "Value"}),
            Self::Image => json!({"_type": "Image"}),
            Self::Audio(None) => json!({"_type": "Audio"}),
            Self::Audio(Some(rate)) => json!({"sampling_rate": rate, "_type": "Audio"}),
            Self::ClassLabel(names, _) => json!({"names": names, "_type": "ClassLabel"}),
            Self::List(item, None) if matches!(**item, Self::Struct(_)) => json!([item.to_json()?]),
            Self::List(item, len) => {
                json!({"feature": item.to_json()?, "length": len.unwrap_or(-1), "_type": "Sequence"})
            }
            Self::Struct(members) => Value::Object(
                members
                    .iter()
                    .map(|(name, member)| Some((name.clone(), member.to_json()?)))
                    .collect::<Option<Map<_, _>>>()?,
            ),
        })
    }

    pub fn convert(&self, array: &ArrayRef, limits: &Limits) -> Result<ArrayRef> {
        let mismatch = || Error::schema("a batch does not have the type of its column");
        Ok(match self {
            Self::Value(DataType::Binary) => cast_with_options(&as_bytes(array)?, &DataType::Binary, &STRICT)?,
            Self::Value(data_type) => retype::array(array, data_type, limits)?,
            Self::Image | Self::Audio(None) => files(&Self::Value(DataType::Binary).convert(array, limits)?)?,
            Self::Audio(Some(rate)) => files(&wav::encode(array, *rate)?)?,
            Self::ClassLabel(_, None) => array.clone(),
            Self::ClassLabel(_, Some(numbers)) => {
                let number = |label: Option<&[u8]>| {
                    label.map(|label| numbers.get(label).copied().ok_or_else(mismatch)).transpose()
                };
                Arc::new(as_bytes(array)?.iter().map(number).collect::<Result<Int64Array>>()?)
            }
            Self::List(item, _) => {
                let items = item.convert(&list_parts(array).ok_or_else(mismatch)?.0, limits)?;
                cast(&with_items(array, dtype::item(item.data_type()), items)?, &self.data_type())?
            }
            Self::Struct(members) => {
                let (records, DataType::Struct(fields)) = (array.as_struct(), self.data_type()) else {
                    return Err(mismatch());
                };
                let columns =
                    members.iter().zip(records.columns()).map(|((_, member), column)| member.convert(column, limits));
                Arc::new(StructArray::try_new_with_length(
                    fields,
                    columns.collect::<Result<_>>()?,
                    records.nulls().cloned(),
                    array.len(),
                )?)
            }
        })
    }
}

fn files(contents: &ArrayRef) -> Result<ArrayRef> {
    let columns = vec![contents.clone(), new_null_array(&DataType::Utf8, contents.len())];
    Ok(Arc::new(StructArray::try_new(file_fields(), columns, contents.nulls().cloned())?))
}

fn value_name(data_type: &DataType) -> Option<String> {
    Some(match data_type {
        DataType::Boolean => "bool".into(),
        DataType::Utf8 => "string".into(),
        DataType::Timestamp(unit, None) => format!("timestamp[{}]", dtype::unit_name(unit)),
        DataType::Timestamp(unit, Some(zone)) => format!("timestamp[{}, tz={zone}]", dtype::unit_name(unit)),
        DataType::Duration(unit) => format!("duration[{}]", dtype::unit_name(unit)),
        DataType::Time64(unit) => format!("time64[{}]", dtype::unit_name(unit)),
        DataType::Null | DataType::Binary | DataType::Date32 | DataType::Decimal128(..) => {
            data_type.to_string().to_lowercase()
        }
        number if number.is_integer() || number.is_floating() => number.to_string().to_lowercase(),
        _ => return None,
    })
}
