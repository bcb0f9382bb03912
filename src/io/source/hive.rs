//! Reads and spells the columns that are spelled in folder names, as in `day=2026-01-31/`.

use std::collections::HashSet;
use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, StringViewArray};
use arrow_cast::display::FormatOptions;
use arrow_cast::{CastOptions, cast, cast_with_options};
use arrow_schema::{DataType, Field, Schema, TimeUnit};
use percent_encoding::{percent_decode_str, percent_encode_byte};
use serde::{Deserialize, Serialize};

use crate::base::context::Context;
use crate::base::error::{Error, Result};
use crate::base::hint::option;
use crate::columns::arrays::STRICT;
use crate::columns::dtype;
use crate::io::input::Input;
use crate::io::storage;

const NULL: &str = "__HIVE_DEFAULT_PARTITION__";
const TYPE_FILE_END: &str = ".keytype";
/// Hive puts a space between the date and the time, and DuckDB takes no other spelling for a time.
const AS_HIVE: CastOptions = CastOptions {
    safe: false,
    format_options: FormatOptions::new().with_timestamp_format(Some("%Y-%m-%d %H:%M:%S%.f")),
};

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
        let any = |test: fn(&str) -> bool| self.values.iter().flatten().any(|value| test(value));
        let unit = if any(has_nanoseconds) { TimeUnit::Nanosecond } else { TimeUnit::Microsecond };
        let guess = if self.values.iter().all(Option::is_none) {
            return;
        } else if all(|value| value.eq_ignore_ascii_case("true") || value.eq_ignore_ascii_case("false")) {
            DataType::Boolean
        } else if all(is_integer) {
            if all(|value| value.parse::<i64>().is_ok()) { DataType::Int64 } else { DataType::UInt64 }
        } else if all(|value| is_decimal(value) || ["NaN", "inf", "-inf"].contains(&value)) && any(is_decimal) {
            DataType::Float64
        } else if all(|value| has_shape(value, "0000-00-00")) {
            DataType::Date32
        } else if all(is_time) {
            DataType::Time64(TimeUnit::Nanosecond)
        } else if all(is_datetime) {
            DataType::Timestamp(unit, None)
        } else if all(|value| without_offset(value).is_some_and(is_datetime)) {
            DataType::Timestamp(unit, Some("+00:00".into()))
        } else {
            return;
        };
        if self.take_type(guess).is_none() {
            self.field.set_data_type(DataType::Utf8View);
        }
    }

    /// Takes a type. Returns the values as a write would spell them, if it holds them all and merges no two.
    fn take_type(&mut self, data_type: DataType) -> Option<StringViewArray> {
        self.field.set_data_type(data_type);
        let spelled = spell(&self.to_array().ok()?).ok()?;
        (HashSet::<_>::from_iter(&spelled).len() == HashSet::<_>::from_iter(&self.values).len()).then_some(spelled)
    }

    fn of_text(name: &str, values: Vec<Option<String>>) -> Self {
        Self { field: Field::new(name, DataType::Utf8View, true), values }
    }

    /// Takes the type that a write has stated, or else infers one.
    fn settle_type(&mut self, stated: Option<&DataType>) {
        // Other writers spell a null so, and only a key that is stated to be text can be empty.
        if !stated.is_some_and(DataType::is_string) {
            self.values.iter_mut().for_each(|value| drop(value.take_if(|value| value.is_empty())));
        }
        if stated.and_then(|stated| self.take_type(stated.clone())).is_none() {
            self.field.set_data_type(DataType::Utf8View);
            self.infer_type();
        }
    }
}

/// Returns the text of the values of a key.
pub(crate) fn spell(values: &dyn Array) -> Result<StringViewArray> {
    Ok(cast_with_options(values, &DataType::Utf8View, &AS_HIVE)?.as_string_view().clone())
}

/// Returns the values as a write of this type would spell them, if the type holds them all and merges no two.
pub(crate) fn respell(values: &[Option<String>], data_type: &DataType) -> Option<Vec<Option<String>>> {
    let spelled = HiveColumn::of_text("", values.to_vec()).take_type(data_type.clone())?;
    Some(spelled.iter().map(|value| value.map(String::from)).collect())
}

/// Returns the type that a scan gives a key with these values.
pub(crate) fn type_of(values: &[Option<String>], stated: Option<&DataType>) -> DataType {
    let mut column = HiveColumn::of_text("", values.to_vec());
    column.settle_type(stated);
    column.field.data_type().clone()
}

fn is_integer(value: &str) -> bool {
    let digits = value.strip_prefix('-').unwrap_or(value);
    !digits.is_empty() && digits.bytes().all(|byte| byte.is_ascii_digit())
}

/// An exponent with no point and no sign, as in `12e45`, is more often part of a hash.
fn is_decimal(value: &str) -> bool {
    let has_mark = [".", "e-", "e+"].iter().any(|mark| value.contains(mark));
    (has_mark && value.parse().is_ok_and(f64::is_finite)) || (is_integer(value) && value.len() <= 15)
}

fn is_time(value: &str) -> bool {
    let (seconds, fraction) = value.split_once('.').unwrap_or((value, "0"));
    has_shape(seconds, "00:00:00") && is_integer(fraction) && fraction.len() <= 9
}

fn is_datetime(value: &str) -> bool {
    value.split_once(['T', ' ']).is_some_and(|(date, time)| has_shape(date, "0000-00-00") && is_time(time))
}

fn has_nanoseconds(value: &str) -> bool {
    value.split_once('.').is_some_and(|(_, rest)| rest.bytes().take_while(u8::is_ascii_digit).count() > 6)
}

fn without_offset(value: &str) -> Option<&str> {
    let numeric = || value.rsplit_once(['+', '-']).filter(|(_, offset)| has_shape(offset, "00:00"));
    value.strip_suffix('Z').or_else(|| Some(numeric()?.0))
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

/// Says whether the names of folders give other tools these values of a column, under its name and with a type of the same kind.
pub(crate) fn gives_back(field: &Field, values: Vec<Option<String>>) -> bool {
    let is_lost =
        values.iter().flatten().any(|value| value.is_empty() || value == NULL) || values.iter().all(Option::is_none);
    let own = dtype::without_dictionary(field.data_type());
    // Polars and DuckDB do not decode the name of a key.
    let is_renamed = !folder_name(field.name(), None).starts_with(&format!("{}=", field.name()));
    !(is_lost || is_renamed)
        && match &type_of(&values, None) {
            // One of the two reads each of these as another type.
            DataType::UInt64 | DataType::Time64(_) | DataType::Timestamp(TimeUnit::Nanosecond, _) => false,
            DataType::Timestamp(_, Some(_)) => false,
            DataType::Utf8View => own.is_string(),
            DataType::Int64 => own.is_integer(),
            inferred => inferred == own,
        }
}

fn decode(text: &str) -> String {
    percent_decode_str(text).decode_utf8().map_or_else(|_| text.to_owned(), String::from)
}

/// Returns the key and the value in the name of a hive folder.
pub(crate) fn pair(folder: &Path) -> Option<(String, Option<String>)> {
    let (key, value) = folder.file_name()?.to_str()?.split_once('=').filter(|(key, _)| !key.is_empty())?;
    Some((decode(key), (value != NULL).then(|| decode(value))))
}

/// Returns the keys and values of the hive folders in a path, from the outermost on.
pub(crate) fn pairs(folder: &Path) -> Vec<(String, Option<String>)> {
    folder.iter().filter_map(|step| pair(step.as_ref())).collect()
}

/// Returns the folders that hold the hive folders above a file, from the innermost on.
pub(crate) fn partitioned_folders(path: &Path) -> impl Iterator<Item = &Path> {
    path.ancestors().skip(1).filter(|folder| pair(folder).is_some()).filter_map(Path::parent)
}

/// Returns the folder above the hive folders that a file lies directly in, if it does.
pub(crate) fn root_of(path: &Path) -> Option<&Path> {
    path.ancestors().skip(1).take_while(|folder| pair(folder).is_some()).last()?.parent()
}

/// Returns the empty file in `root` whose name states the type of a key, as `_zip.String.keytype` does. Polars refuses
/// a folder of Parquet files that has any other file with content, and Spark takes a name with `=` for data.
pub(crate) fn type_file(root: &Path, key: &Field) -> PathBuf {
    let [name, data_type] = [key.name(), &dtype::name(key.data_type())].map(|text| escape(text, false, ". "));
    root.join(format!("_{name}.{data_type}{TYPE_FILE_END}"))
}

/// Returns the key whose type a [`type_file`] states.
pub(crate) fn stated_type(path: &Path) -> Option<Field> {
    let name = path.file_name()?.to_str()?.strip_prefix('_')?.strip_suffix(TYPE_FILE_END)?;
    let (key, data_type) = name.split_once('.')?;
    Some(Field::new(decode(key), dtype::parse(&decode(data_type)).filter(|it| !it.is_nested())?, true))
}

/// Returns the types that are stated for the keys above a file.
pub(crate) fn stated_types(path: &Path, context: &Context) -> Result<Vec<Field>> {
    let mut fields = Vec::new();
    for folder in partitioned_folders(path).filter(|_| !storage::is_web(path)) {
        match storage::list(folder, false, context) {
            Err(error) if error.is_denied() => {}
            children => fields.extend(children?.iter().filter_map(|child| stated_type(&child.path))),
        }
    }
    Ok(fields)
}

/// Returns the hive columns of `inputs`, from the folders below `root`, or from all folders if there is no root.
pub(crate) fn columns(
    inputs: &[Input],
    root: Option<&Path>,
    types: Option<&Schema>,
    context: &Context,
) -> Result<Vec<HiveColumn>> {
    let mut columns: Vec<HiveColumn> = Vec::new();
    for (index, input) in inputs.iter().enumerate() {
        let below_root = input.path().zip(root).and_then(|(path, root)| path.strip_prefix(root).ok());
        let pairs = below_root.unwrap_or(Path::new(&**input.name())).parent().map(pairs).unwrap_or_default();
        if index == 0 {
            columns.extend(pairs.iter().map(|(key, _)| HiveColumn::of_text(key, Vec::new())));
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
    let first = inputs.first().and_then(Input::path).filter(|_| !columns.is_empty());
    let stated = first.map(|path| stated_types(path, context)).transpose()?.unwrap_or_default();
    for column in &mut columns {
        column.settle_type(stated.iter().find(|key| key.name() == column.field.name()).map(Field::data_type));
        if let Some(field) = types.and_then(|types| types.field_with_name(column.field.name()).ok()) {
            column.field = field.clone().with_nullable(true);
        }
    }
    Ok(columns)
}
