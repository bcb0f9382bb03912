//! Reads and spells the columns that are spelled in folder names, as in `day=2026-01-31/`.

use std::collections::HashSet;
use std::fmt;
use std::path::Path;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{ArrayRef, StringViewArray};
use arrow_cast::{cast, cast_with_options};
use arrow_schema::{DataType, Field, Schema, TimeUnit};
use percent_encoding::{percent_decode_str, percent_encode_byte};
use serde::{Deserialize, Serialize};

use crate::base::error::{Error, Result};
use crate::base::hint::option;
use crate::columns::arrays::STRICT;
use crate::columns::dtype;
use crate::io::input::Input;

const NULL: &str = "__HIVE_DEFAULT_PARTITION__";

/// A hive column is one key, with its value for each input.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct HiveColumn {
    pub field: Field,
    values: Vec<Option<String>>,
}

impl HiveColumn {
    pub fn slice(&self, inputs: std::ops::Range<usize>) -> Self {
        Self { field: self.field.clone(), values: self.values[inputs].to_vec() }
    }

    /// Returns the value of one input as its folder spells it.
    pub fn spelling(&self, input: usize) -> Option<&str> {
        self.values[input].as_deref()
    }

    pub fn to_array(&self) -> Result<ArrayRef> {
        let text: ArrayRef = Arc::new(self.values.iter().map(Option::as_deref).collect::<StringViewArray>());
        let refuse = |reason: &dyn fmt::Display| {
            let (key, target) = (self.field.name(), dtype::name(self.field.data_type()));
            Error::schema(format!("hive column {key:?} cannot be read as {target}: {reason}"))
        };
        let array = cast_with_options(&text, self.field.data_type(), &STRICT).map_err(|error| refuse(&error))?;
        match self.first_changed(&text, &array)? {
            Some(value) => Err(refuse(&format!("it does not hold {value:?}"))),
            None => Ok(array),
        }
    }

    /// Returns the same values with the type of `column`, a column of the files that has this key's name.
    pub fn as_type_of(&self, column: &Field) -> Self {
        Self { field: column.clone().with_nullable(true), values: self.values.clone() }
    }

    /// Finds the first value that the cast did not keep. A cast silently cuts digits off, and ignores an Enum's
    /// labels.
    fn first_changed(&self, text: &ArrayRef, array: &ArrayRef) -> Result<Option<&String>> {
        if let Some(labels) = dtype::enum_labels(&self.field) {
            return Ok(self.values.iter().flatten().find(|value| !labels.contains(&value.as_str())));
        }
        let finest = match array.data_type() {
            DataType::Timestamp(_, zone) => DataType::Timestamp(TimeUnit::Nanosecond, zone.clone()),
            DataType::Date32 => DataType::Timestamp(TimeUnit::Microsecond, None),
            DataType::Decimal128(..) => DataType::Decimal256(76, 38),
            _ => return Ok(None),
        };
        let (given, kept) = (cast(text, &finest)?, cast(array, &finest)?);
        let is_changed = |&row: &usize| given.is_valid(row) && *given.slice(row, 1) != *kept.slice(row, 1);
        Ok((0..given.len()).find(is_changed).and_then(|row| self.values[row].as_ref()))
    }

    /// Takes the first type that holds every value, unless it would merge partitions such as `1.1` and `1.10`.
    fn infer_type(&mut self) {
        let all = |test: fn(&str) -> bool| self.values.iter().flatten().all(|value| test(value));
        let guess = if self.values.iter().all(Option::is_none) {
            return;
        } else if all(|value| value.eq_ignore_ascii_case("true") || value.eq_ignore_ascii_case("false")) {
            DataType::Boolean
        } else if all(is_integer) {
            DataType::Int64
        } else if all(is_decimal) {
            DataType::Float64
        } else if all(|value| has_shape(value, "0000-00-00")) {
            DataType::Date32
        } else if all(is_datetime) {
            DataType::Timestamp(TimeUnit::Microsecond, None)
        } else {
            return;
        };
        self.field.set_data_type(guess);
        let spelled = self.to_array().ok().and_then(|array| cast(&array, &DataType::Utf8View).ok());
        let distinct = spelled.map(|spelled| spelled.as_string_view().iter().collect::<HashSet<_>>().len());
        if distinct != Some(self.values.iter().collect::<HashSet<_>>().len()) {
            self.field.set_data_type(DataType::Utf8View);
        }
    }
}

fn is_integer(value: &str) -> bool {
    let digits = value.strip_prefix('-').unwrap_or(value);
    !digits.is_empty() && digits.bytes().all(|byte| byte.is_ascii_digit())
}

/// An exponent without a point, as in `12e45`, is more often part of a hash.
fn is_decimal(value: &str) -> bool {
    (value.contains('.') && value.parse::<f64>().is_ok()) || (is_integer(value) && value.len() <= 15)
}

fn is_datetime(value: &str) -> bool {
    let (seconds, fraction) = value.split_once('.').unwrap_or((value, "0"));
    has_shape(&seconds.replace('T', " "), "0000-00-00 00:00:00") && is_integer(fraction) && fraction.len() <= 6
}

fn has_shape(value: &str, shape: &str) -> bool {
    let blank = |byte: u8| if byte.is_ascii_digit() { b'0' } else { byte };
    value.bytes().map(blank).eq(shape.bytes())
}

/// Returns the name of the folder for one value of a key. It is one step of a path on any system.
pub(crate) fn folder_name(key: &str, value: Option<&str>) -> String {
    // Listings skip a name that starts so, and readers take these two values for nulls.
    let key = escape(key, key.starts_with(['_', '.']), "");
    let value =
        value.map_or(NULL.into(), |value| escape(value, value == NULL || value.eq_ignore_ascii_case("NULL"), " "));
    format!("{key}={value}")
}

/// Escapes what Spark does, and what Windows forbids. Spark would misread an escaped letter outside ASCII.
fn escape(text: &str, escapes_first: bool, more: &str) -> String {
    let mut escaped = String::new();
    for (at, letter) in text.char_indices() {
        let is_special = letter.is_control() || "\"#%'*/:<=>?[\\]^{|}".contains(letter) || more.contains(letter);
        if is_special || (at == 0 && escapes_first) || (letter == '.' && at + 1 == text.len()) {
            escaped.extend(letter.to_string().bytes().map(percent_encode_byte));
        } else {
            escaped.push(letter);
        }
    }
    escaped
}

/// Says whether the names of folders give back these values of a column, with a type of the same kind.
pub(crate) fn gives_back(field: &Field, values: Vec<Option<String>>) -> bool {
    let is_lost =
        values.iter().flatten().any(|value| value.is_empty() || value == NULL) || values.iter().all(Option::is_none);
    let mut column = HiveColumn { field: Field::new(field.name(), DataType::Utf8View, true), values };
    column.infer_type();
    let own = if let DataType::Dictionary(_, labels) = field.data_type() { labels } else { field.data_type() };
    !is_lost
        && match column.field.data_type() {
            DataType::Utf8View => own.is_string(),
            DataType::Int64 => own.is_integer(),
            inferred => inferred == own,
        }
}

fn pairs(input: &Input, root: Option<&Path>) -> Vec<(String, Option<String>)> {
    let below_root = input.path().zip(root).and_then(|(path, root)| path.strip_prefix(root).ok());
    let path = below_root.unwrap_or(Path::new(&**input.name()));
    let decode = |text: &str| percent_decode_str(text).decode_utf8().map_or_else(|_| text.to_owned(), String::from);
    let folders = path.parent().into_iter().flatten();
    folders
        .filter_map(|folder| folder.to_str()?.split_once('='))
        .filter(|(key, _)| !key.is_empty())
        .map(|(key, value)| (decode(key), (value != NULL && !value.is_empty()).then(|| decode(value))))
        .collect()
}

/// Returns the hive columns of `inputs`, from the folders below `root`, or from all folders if there is no root.
pub(crate) fn columns(inputs: &[Input], root: Option<&Path>, types: Option<&Schema>) -> Result<Vec<HiveColumn>> {
    let mut columns: Vec<HiveColumn> = Vec::new();
    for (index, input) in inputs.iter().enumerate() {
        let pairs = pairs(input, root);
        if index == 0 {
            columns.extend(
                pairs.iter().map(|(key, _)| HiveColumn {
                    field: Field::new(key, DataType::Utf8View, true),
                    values: Vec::new(),
                }),
            );
        }
        let keys: Vec<_> = pairs.iter().map(|(key, _)| key).collect();
        let expected: Vec<_> = columns.iter().map(|column| column.field.name()).collect();
        if keys != expected {
            let first = inputs[0].name();
            return Err(Error::disagreement(format!(
                "its hive keys are {keys:?}, but those of {first} are {expected:?}"
            ))
            .in_file(input.name())
            .with_hint(format!("{} ignores folder names", option("hive_partitioning").flag(false))));
        }
        for (column, (_, value)) in columns.iter_mut().zip(pairs) {
            column.values.push(value);
        }
    }
    let is_unknown = |name: &&String| columns.iter().all(|column| column.field.name() != *name);
    if let Some(name) = types.iter().flat_map(|types| types.fields()).map(|field| field.name()).find(is_unknown) {
        return Err(Error::schema(format!("there is no hive key {name:?}"))
            .with_hint(format!("check the names in {}", option("hive_schema"))));
    }
    for column in &mut columns {
        match types.and_then(|types| types.field_with_name(column.field.name()).ok()) {
            Some(field) => column.field = field.clone().with_nullable(true),
            None => column.infer_type(),
        }
    }
    Ok(columns)
}
