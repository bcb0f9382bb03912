//! Stores columns as JSON, in a spelling of our own that does not change with arrow-rs.

use std::collections::BTreeMap;
use std::sync::Arc;

use arrow_schema::{DataType, Field, TimeUnit};
use serde::{Deserialize, Serialize};

use super::dtype;
use crate::base::error::{Error, Result};

/// Polars has no name of its own for these Arrow types.
const VARIANTS: [(&str, DataType); 8] = [
    ("String32", DataType::Utf8),
    ("String64", DataType::LargeUtf8),
    ("Binary32", DataType::Binary),
    ("Binary64", DataType::LargeBinary),
    ("Date64", DataType::Date64),
    ("Time(s)", DataType::Time32(TimeUnit::Second)),
    ("Time(ms)", DataType::Time32(TimeUnit::Millisecond)),
    ("Time(us)", DataType::Time64(TimeUnit::Microsecond)),
];

type Decimal = fn(u8, i8) -> DataType;
const DECIMALS: [(&str, Decimal); 3] =
    [("Decimal32", DataType::Decimal32), ("Decimal64", DataType::Decimal64), ("Decimal256", DataType::Decimal256)];

/// `type` is a name such as `List(Int64)`. Where no name says all, it is `List`, `List32`, `Array(3)`,
/// `Struct` or `Dictionary`, with `children`.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Column {
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    #[serde(rename = "type")]
    data_type: String,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    children: Vec<Column>,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    metadata: BTreeMap<String, String>,
}

impl Column {
    pub fn new(field: &Field) -> Self {
        let nameless = |field: &Field| Self { name: None, ..Self::new(field) };
        let bare = |data_type: &DataType| nameless(&Field::new("", data_type.clone(), true));
        let (own, name) = (field.data_type(), dtype::name(field.data_type()));
        let (data_type, children) = match own {
            _ if dtype::parse(&name).as_ref() == Some(own) => (name, Vec::new()),
            DataType::LargeList(item) => ("List".into(), vec![nameless(item)]),
            DataType::List(item) => ("List32".into(), vec![nameless(item)]),
            DataType::FixedSizeList(item, len) => (format!("Array({len})"), vec![nameless(item)]),
            DataType::Struct(fields) => ("Struct".into(), fields.iter().map(|field| Self::new(field)).collect()),
            DataType::Dictionary(keys, values) => ("Dictionary".into(), vec![bare(keys), bare(values)]),
            DataType::Decimal32(precision, scale) => (format!("Decimal32({precision}, {scale})"), Vec::new()),
            DataType::Decimal64(precision, scale) => (format!("Decimal64({precision}, {scale})"), Vec::new()),
            DataType::Decimal256(precision, scale) => (format!("Decimal256({precision}, {scale})"), Vec::new()),
            _ => (
                VARIANTS.iter().find(|(_, variant)| variant == own).map_or(name, |(name, _)| (*name).into()),
                Vec::new(),
            ),
        };
        let metadata = field.metadata().iter().map(|(key, value)| (key.clone(), value.clone())).collect();
        Self { name: Some(field.name().clone()), data_type, children, metadata }
    }

    pub fn to_field(&self) -> Result<Field> {
        let children = self.children.iter().map(Self::to_field).collect::<Result<Vec<_>>>()?;
        let as_item = |item: &Field| Arc::new(item.clone().with_name("item"));
        let (head, arguments) = self.data_type.split_once('(').unwrap_or((&self.data_type, ""));
        let data_type = match (head, children.as_slice()) {
            ("Struct", _) => Some(DataType::Struct(children.into())),
            ("List", [item]) => Some(DataType::LargeList(as_item(item))),
            ("List32", [item]) => Some(DataType::List(as_item(item))),
            ("Array", [item]) => {
                arguments.trim_end_matches(')').parse().ok().map(|len| DataType::FixedSizeList(as_item(item), len))
            }
            ("Dictionary", [keys, values]) if keys.data_type().is_dictionary_key_type() => {
                Some(DataType::Dictionary(Box::new(keys.data_type().clone()), Box::new(values.data_type().clone())))
            }
            (_, []) => {
                match (DECIMALS.iter().find(|(name, _)| *name == head), dtype::parse(&format!("Decimal({arguments}"))) {
                    (Some((_, decimal)), Some(DataType::Decimal128(precision, scale))) => {
                        Some(decimal(precision, scale))
                    }
                    _ => VARIANTS
                        .into_iter()
                        .find(|(name, _)| *name == self.data_type)
                        .map(|(_, variant)| variant)
                        .or_else(|| dtype::parse(&self.data_type)),
                }
            }
            _ => None,
        };
        let data_type = data_type.ok_or_else(|| {
            Error::schema(format!("there is no type {}", crate::columns::show::show_text(&self.data_type)))
        })?;
        Ok(Field::new(self.name.as_deref().unwrap_or_default(), data_type, true)
            .with_metadata(self.metadata.clone().into_iter().collect::<std::collections::HashMap<_, _>>()))
    }
}
