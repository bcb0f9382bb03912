//! Maps Arrow's types to those that Polars is given.
//!
//! Polars panics on a type that it lacks and on metadata that it cannot parse, and lets a value wrap around
//! when it changes its unit. Files from other tools have all of these.

use std::collections::HashSet;

use arrow_array::cast::AsArray;
use arrow_array::timezone::Tz;
use arrow_array::{Array, ArrayRef, RecordBatch};
use arrow_schema::{DECIMAL128_MAX_PRECISION, DataType, Field, Schema, SchemaRef, TimeUnit};

use super::arrays::map_children;
use super::show::show_text;
use super::{dtype, retype};
use crate::base::context::Context;
use crate::base::error::{Error, Result};
use crate::base::hint::option;
use crate::base::limits::Limits;

/// Polars would take the values of a column with this extension for the addresses of Python objects.
const OBJECT_EXTENSIONS: [&str; 2] = ["POLARS_EXTENSION_TYPE", "_POLARS_PYTHON_OBJECT"];
const CATEGORICAL_KEY: &str = "_PL_CATEGORICAL2";
const OLD_ENUM_KEY: &str = "_PL_ENUM_VALUES";

pub(crate) fn schema(stored: &Schema) -> Result<SchemaRef> {
    retype::schema(stored, &polars_field).map_err(|error| {
        error.with_hint(format!(
            "{} reads the other columns, and pyarrow takes all from open_batches",
            option("columns")
        ))
    })
}

fn polars_field(mut field: Field) -> Result<Field> {
    use DataType::*;

    let refuse = |what: &str| Err(Error::unsupported(format!("Polars cannot take {what}")));
    if field.name().contains('\0') {
        return refuse("a name with a NUL");
    }
    if field.extension_type_name().is_some_and(|name| OBJECT_EXTENSIONS.contains(&name)) {
        return refuse("Python objects from a file");
    }
    let has_labels = matches!(field.data_type(), Dictionary(_, values) if values.is_string());
    for key in [dtype::ENUM_KEY, OLD_ENUM_KEY] {
        if field.metadata().get(key).is_some_and(|spelled| !are_labels(spelled)) {
            return Err(Error::corrupt("the labels of its Enum are damaged"));
        }
        if !has_labels {
            field.metadata_mut().remove(key);
        }
    }
    // With this, Polars would take Binary for a type of its own that no query can use.
    field.metadata_mut().remove("pl");
    // Polars 1.44 cannot import a dictionary that has an extension, and one with no name means nothing.
    if field.extension_type_name() == Some("") {
        field.metadata_mut().remove(dtype::EXTENSION_NAME);
    }
    // This key names only the pool of the categories, and no value depends on it.
    if field.metadata().get(CATEGORICAL_KEY).is_some_and(|spelled| !has_labels || !is_pool(spelled)) {
        field.metadata_mut().remove(CATEGORICAL_KEY);
    }
    let data_type = match field.data_type() {
        Union(..) => return refuse("a union"),
        Interval(_) => return refuse("an interval"),
        Struct(fields) if fields.iter().map(|field| field.name()).collect::<HashSet<_>>().len() < fields.len() => {
            return refuse("a Struct with two fields of one name");
        }
        Timestamp(_, Some(zone)) if !zone.is_empty() && zone.parse::<Tz>().is_err() => {
            return refuse(&format!("the unknown time zone {}", show_text(zone)));
        }
        Timestamp(_, Some(zone)) if is_odd_offset(zone) => {
            return refuse(&format!("the time zone {zone}, as it has offsets only of whole hours"));
        }
        Timestamp(TimeUnit::Second, zone) => Timestamp(TimeUnit::Millisecond, zone.clone()),
        Duration(TimeUnit::Second) => Duration(TimeUnit::Millisecond),
        Time32(_) | Time64(_) => Time64(TimeUnit::Nanosecond),
        &Decimal32(precision, scale)
        | &Decimal64(precision, scale)
        | &Decimal128(precision, scale)
        | &Decimal256(precision, scale) => {
            let precision = precision.max(scale.unsigned_abs()).saturating_add(scale.min(0).unsigned_abs());
            if scale > DECIMAL128_MAX_PRECISION as i8 {
                return refuse(&format!("a Decimal with {scale} places"));
            }
            Decimal128(precision.clamp(1, DECIMAL128_MAX_PRECISION), scale.max(0))
        }
        ListView(item) | LargeListView(item) => LargeList(item.clone()),
        RunEndEncoded(_, values) => return Ok(Field::clone(values).with_name(field.name()).with_nullable(true)),
        Dictionary(_, values) if !has_labels => (**values).clone(),
        _ => return Ok(field),
    };
    Ok(field.with_data_type(data_type))
}

fn is_odd_offset(zone: &str) -> bool {
    let hours = zone.strip_suffix("00").and_then(|hours| hours.trim_end_matches(':').parse::<i8>().ok());
    zone.starts_with(['+', '-']) && !hours.is_some_and(|hours| (-12..=14).contains(&hours))
}

fn are_labels(spelled: &str) -> bool {
    dtype::parse_labels(spelled).is_some_and(|labels| labels.iter().collect::<HashSet<_>>().len() == labels.len())
}

/// Checks for a name and a namespace, each after its length, followed by the type of the keys.
fn is_pool(spelled: &str) -> bool {
    let names = ["u8;", "u16;", "u32;"].into_iter().find_map(|keys| spelled.strip_suffix(keys));
    names.and_then(dtype::parse_labels).is_some_and(|names| names.len() == 2)
}

/// An adapter turns batches as they are stored into those that Polars is given.
pub(crate) struct Adapter {
    target: SchemaRef,
    limits: Limits,
}

impl Adapter {
    /// Returns `None` if batches of this schema need neither a change nor a check.
    pub fn new(stored: &Schema, context: &Context) -> Result<Option<Self>> {
        let target = schema(stored)?;
        let has_enums = stored.flattened_fields().iter().any(|field| field.metadata().contains_key(dtype::ENUM_KEY));
        Ok((has_enums || target.fields() != stored.fields()).then_some(Self { target, limits: context.limits }))
    }

    pub fn adapt(&self, batch: &RecordBatch) -> Result<RecordBatch> {
        let batch = retype::batch(batch, &self.target, &self.limits)?;
        for (field, column) in self.target.fields().iter().zip(batch.columns()) {
            check_labels(field, column).map_err(|error| error.about(format!("column {:?}", field.name())))?;
        }
        Ok(batch)
    }
}

fn check_labels(field: &Field, array: &ArrayRef) -> Result<ArrayRef> {
    let (Some(labels), Some(dictionary)) = (dtype::enum_labels(field), array.as_any_dictionary_opt()) else {
        return map_children(array, |field, child| check_labels(field, child));
    };
    let values = arrow_cast::cast(dictionary.values(), &DataType::Utf8View)?;
    let labels: HashSet<_> = labels.into_iter().collect();
    match values.as_string_view().iter().flatten().find(|value| !labels.contains(value)) {
        Some(value) if array.null_count() < array.len() => {
            Err(Error::schema(format!("its Enum has no label {}", show_text(value))))
        }
        _ => Ok(array.clone()),
    }
}
