//! The options that say how lists are padded and nulls are filled, for NumPy.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use arrow_array::{ArrayRef, BinaryViewArray, new_null_array};
use arrow_schema::{DataType, Schema};
use serde::{Deserialize, Serialize};

use super::encode::parse_value;
use crate::base::error::{Error, Result, with_closest};
use crate::base::hint;
use crate::columns::dtype;

/// Pickled datasets store this, so its serde names must stay.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Padding {
    pub(super) pad_value: ByName<Filler>,
    pub(super) fill_null: ByName<Filler>,
    /// This has the length of the outermost list, and then of those within.
    pub(super) pad_to: ByName<Vec<usize>>,
    pub(super) truncate: bool,
}

impl Padding {
    /// Checks that the options name columns, or `arrays` that are made of them.
    pub(super) fn check_names(&self, schema: &Schema, arrays: &[&str]) -> Result<()> {
        let columns = schema.fields().iter().map(|field| field.name().as_str());
        let within = |column: &'_ str| Vec::from_iter(arrays.iter().flat_map(|array| parents(array, column)));
        let names = BTreeSet::from_iter(columns.flat_map(|column| [within(column), vec![column]].concat()));
        let given = [
            ("pad_value", self.pad_value.names()),
            ("fill_null", self.fill_null.names()),
            ("pad_to", self.pad_to.names()),
        ];
        for (option, given) in given {
            if let Some(unknown) = given.into_iter().find(|name| !names.contains(name) && !arrays.contains(name)) {
                let unknown = with_closest(unknown, names.iter().copied());
                return Err(Error::invalid(format!("there is no column {unknown}")).with_hint(hint::check(option)));
            }
        }
        if self.truncate && self.pad_to.all.is_none() && self.pad_to.named.is_empty() {
            return Err(Error::invalid("there is no length to cut lists to")
                .with_hint(format!("give {}", hint::option("pad_to"))));
        }
        Ok(())
    }

    /// Checks that each name in `pad_to` has a list to pad, or that length already. It takes the shapes of a batch.
    pub(super) fn check_lengths(&self, arrays: &[(&str, &[usize])]) -> Result<()> {
        let lists = || arrays.iter().filter_map(|(array, _)| array.strip_suffix("_length"));
        for (name, lengths) in &self.pad_to.named {
            let has_them = |(array, shape): &(&str, &[usize])| array == name && shape[1..].starts_with(lengths);
            if lists().any(|list| parents(list, name).next().is_some()) || arrays.iter().any(has_them) {
                continue;
            }
            let hint = match lists().find(|list| parents(name, list).next().is_some()) {
                Some(outer) => format!("give the length for {outer:?}, the list that holds it"),
                None => format!("if it may have several values, name it in {}", hint::option("lists")),
            };
            let message = format!("{} names {name:?}, which is no list of varying length", hint::option("pad_to"));
            return Err(Error::invalid(message).with_hint(hint));
        }
        Ok(())
    }
}

/// Values by the names of arrays, or of the fields and columns that hold them. The one for all others has no name.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct ByName<T> {
    all: Option<T>,
    named: BTreeMap<String, T>,
}

impl<T> Default for ByName<T> {
    fn default() -> Self {
        Self { all: None, named: BTreeMap::new() }
    }
}

impl<T> ByName<T> {
    /// Returns the value for an array of a column, and says whether it was given by a name.
    pub fn of(&self, array: &str, column: &str) -> Option<(&T, bool)> {
        let named = parents(array, column).find_map(|name| self.named.get(name));
        named.map(|value| (value, true)).or(self.all.as_ref().map(|value| (value, false)))
    }

    fn names(&self) -> Vec<&str> {
        self.named.keys().map(String::as_str).collect()
    }
}

/// Yields the name of an array of this column, and then those of the structs around it.
fn parents<'a>(array: &'a str, column: &str) -> impl Iterator<Item = &'a str> + use<'a> {
    let is_inside = array.strip_prefix(column).is_some_and(|rest| rest.is_empty() || rest.starts_with('.'));
    let (first, least) = (is_inside.then_some(array), column.len());
    std::iter::successors(first, move |name| Some(name.rsplit_once('.')?.0).filter(|outer| outer.len() >= least))
}

/// A value that a user gives for cells that have none.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Filler {
    /// A number or a bool is spelled as text, so that each column can read it as its own type.
    Number(String),
    Text(String),
    Bytes(Vec<u8>),
    /// Zero, empty text, or no time.
    Zero,
}

impl Filler {
    /// Returns one item of this type. A filler for all columns gives none to a type that it does not suit, save that a
    /// number stands for empty text too.
    pub fn as_value(&self, data_type: &DataType, is_named: bool, option: &str) -> Result<Option<ArrayRef>> {
        let is_text = matches!(data_type, DataType::Utf8View | DataType::BinaryView);
        let unfit = |value: &dyn std::fmt::Debug| {
            Error::invalid(format!("{value:?} is no {}", dtype::name(data_type))).with_hint(hint::check(option))
        };
        let text = match self {
            Self::Bytes(bytes) if *data_type == DataType::BinaryView => {
                return Ok(Some(Arc::new(BinaryViewArray::from_iter_values([bytes]))));
            }
            Self::Bytes(bytes) if is_text => str::from_utf8(bytes).map_err(|_| unfit(bytes))?,
            Self::Bytes(bytes) if is_named => return Err(unfit(bytes)),
            Self::Text(text) | Self::Number(text) if is_named => text,
            _ if data_type.is_temporal() => return Ok(Some(new_null_array(data_type, 1))),
            Self::Text(text) if is_text => text,
            Self::Number(_) | Self::Zero if is_text => "",
            Self::Number(text) => text,
            Self::Zero => "0",
            Self::Text(_) | Self::Bytes(_) => return Ok(None),
        };
        parse_value(text, data_type).map(Some).ok_or_else(|| unfit(&text))
    }
}
