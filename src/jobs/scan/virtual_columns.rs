//! The columns that a scan adds to those of any format: row index, hive keys and file path.

use std::collections::HashSet;
use std::ops::Range;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{ArrayRef, StringViewArray, UInt32Array};
use arrow_schema::{DataType, Field, FieldRef, Schema};
use arrow_select::take::take;
use serde::{Deserialize, Serialize};

use super::options::ScanOptions;
use crate::base::context::Context;
use crate::base::error::{Error, Result};
use crate::base::hint::{self, option};
use crate::columns::dtype;
use crate::columns::joining::interleave;
use crate::columns::show::show_cell;
use crate::io::input::Input;
use crate::io::source::Listing;
use crate::io::source::hive::{self, HiveColumn};

fn ignore_keys() -> String {
    format!("{} ignores folder names", option("hive_partitioning").flag(false))
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct VirtualColumns {
    pub row_index: Option<(String, u32)>,
    /// A Polars query may add a row index of its own, which comes last.
    #[serde(skip)]
    pub query_row_index: Option<(String, u32)>,
    hive: Vec<HiveColumn>,
    /// The files hold these hive keys as columns too. The keys have the types of those columns.
    stored_keys: Vec<HiveColumn>,
    file_paths: Option<String>,
}

/// The source of a column's values.
#[derive(Clone)]
pub(crate) enum Origin {
    RowIndex {
        offset: u32,
    },
    /// The column is at this position in the format's batches.
    Data(usize),
    /// The column has one value for each input.
    PerInput(ArrayRef),
    /// The column is at this position in the format's batches, and each input must hold only its own value of the hive
    /// key.
    StoredKey(usize, ArrayRef),
}

impl VirtualColumns {
    pub fn new(options: &ScanOptions, listing: &Listing, context: &Context) -> Result<Self> {
        let (inputs, types) = (&listing.inputs, options.hive_schema.as_deref());
        // Folders above a source count only on request, as they may be named so by chance.
        let hive = match options.hive_partitioning.or(types.map(|_| true)) {
            Some(true) => hive::columns(inputs, None, types, context)?,
            None if listing.is_one_folder => hive::columns(inputs, listing.root.as_deref(), types, context)?,
            Some(false) if types.is_some() => {
                return Err(Error::invalid("hive columns are turned off").with_hint(hint::remove("hive_schema")));
            }
            _ => Vec::new(),
        };
        Ok(Self {
            row_index: options.row_index_name.clone().map(|name| (name, options.row_index_offset)),
            query_row_index: None,
            hive,
            stored_keys: Vec::new(),
            file_paths: options.include_file_paths.clone(),
        })
    }

    /// Returns the name of each added column, with the hint to give if the name is taken.
    fn names(&self) -> impl Iterator<Item = (&String, String)> {
        let row_index =
            self.row_index.iter().map(|(name, _)| (name, format!("choose another {}", option("row_index_name"))));
        let hive = self.hive.iter().map(|column| (column.field.name(), ignore_keys()));
        row_index.chain(hive).chain(
            self.file_paths
                .iter()
                .map(|name| (name, format!("choose another name in {}", option("include_file_paths")))),
        )
    }

    /// Returns the added columns for a range of the inputs.
    pub fn slice(&self, inputs: &Range<usize>) -> Self {
        let slice = |columns: &[HiveColumn]| columns.iter().map(|column| column.slice(inputs.clone())).collect();
        Self {
            row_index: self.row_index.clone(),
            query_row_index: self.query_row_index.clone(),
            hive: slice(&self.hive),
            stored_keys: slice(&self.stored_keys),
            file_paths: self.file_paths.clone(),
        }
    }

    /// Returns the names of all columns of the scan in order, save the hive keys that `data` lacks.
    pub fn names_without_keys(&self, data: &Schema) -> Vec<String> {
        let row_index = self.row_index.iter().map(|(name, _)| name);
        row_index.chain(data.fields().iter().map(|field| field.name())).chain(&self.file_paths).cloned().collect()
    }

    pub fn has_hive_keys(&self) -> bool {
        !self.hive.is_empty()
    }

    pub fn is_empty(&self) -> bool {
        self.names().next().is_none()
    }

    pub fn contains(&self, name: &str) -> bool {
        self.names().any(|(added, _)| added == name)
    }

    /// Makes one column of each hive key that `data` has too, and refuses any other name that is taken.
    pub fn settle_names(&mut self, data: &Schema, hive_schema: Option<&Schema>) -> Result<()> {
        for key in std::mem::take(&mut self.hive) {
            let Ok(column) = data.field_with_name(key.field.name()) else {
                self.hive.push(key);
                continue;
            };
            let [asked, stored] = [&key.field, column].map(|field| dtype::name(field.data_type()));
            if asked != stored && hive_schema.is_some_and(|types| types.index_of(column.name()).is_ok()) {
                let message = format!("the files hold the hive key {:?} as {stored}, and not {asked}", column.name());
                return Err(Error::schema(message).with_hint(format!("leave it out of {}", option("hive_schema"))));
            }
            let key = key.as_type_of(column);
            key.to_array().map_err(|error| error.with_hint(ignore_keys()))?;
            self.stored_keys.push(key);
        }
        let mut taken: HashSet<_> = data.fields().iter().map(|field| field.name()).collect();
        match self.names().find(|(name, _)| !taken.insert(name)) {
            Some((name, hint)) => {
                Err(Error::schema(format!("there would be two columns named {name:?}")).with_hint(hint))
            }
            None => Ok(()),
        }
    }

    /// Returns all columns of the scan in order, with the added ones around those of `data`.
    pub fn around(&self, data: &Schema, inputs: &[Input]) -> Result<Vec<(FieldRef, Origin)>> {
        let row_index = |(name, offset): &(String, u32)| {
            (Arc::new(Field::new(name, DataType::UInt32, true)), Origin::RowIndex { offset: *offset })
        };
        let mut columns = Vec::from_iter(self.row_index.iter().map(row_index));
        for (index, field) in data.fields().iter().enumerate() {
            let origin = match self.stored_keys.iter().find(|key| key.field.name() == field.name()) {
                Some(key) => Origin::StoredKey(index, key.to_array()?),
                None => Origin::Data(index),
            };
            columns.push((field.clone(), origin));
        }
        for column in &self.hive {
            columns.push((Arc::new(column.field.clone()), Origin::PerInput(column.to_array()?)));
        }
        if let Some(name) = &self.file_paths {
            let paths = StringViewArray::from_iter_values(inputs.iter().map(|input| input.name()));
            columns.push((Arc::new(Field::new(name, DataType::Utf8View, true)), Origin::PerInput(Arc::new(paths))));
        }
        columns.extend(self.query_row_index.iter().map(row_index));
        Ok(columns)
    }
}

impl Origin {
    /// Returns the values of `field` for these rows of the scan. `inputs` gives the number of the input of each row.
    pub fn values(
        &self,
        field: &Field,
        data: &[ArrayRef],
        inputs: impl Fn() -> UInt32Array,
        rows: impl Iterator<Item = u64>,
    ) -> Result<ArrayRef> {
        Ok(match self {
            Self::Data(index) => data[*index].clone(),
            Self::PerInput(values) => take(values, &inputs(), None)?,
            Self::StoredKey(index, values) => stored_key(field, &data[*index], &take(values, &inputs(), None)?)?,
            Self::RowIndex { offset } => {
                let indices = rows.map(|row| u32::try_from(row).ok()?.checked_add(*offset)).collect::<Option<Vec<_>>>();
                Arc::new(UInt32Array::from(
                    indices.ok_or_else(|| Error::unsupported("the row index does not fit UInt32"))?,
                ))
            }
        })
    }
}

/// Returns the values of a key that the files may hold too. Those of some partitions may not, and give nulls.
fn stored_key(field: &Field, stored: &ArrayRef, named: &ArrayRef) -> Result<ArrayRef> {
    let named = &arrow_cast::cast(named, stored.data_type())?;
    if stored == named {
        return Ok(stored.clone());
    }
    if stored.logical_null_count() == stored.len() {
        return Ok(named.clone());
    }
    // A folder's name spells an empty string as it spells a null.
    let is_blank = |array: &ArrayRef, row: usize| {
        let text = arrow_cast::cast(&array.slice(row, 1), &DataType::Utf8View);
        text.is_ok_and(|text| text.as_string_view().iter().flatten().all(str::is_empty))
    };
    let is_stored = |row: usize| stored.is_valid(row) && *stored.slice(row, 1) != *named.slice(row, 1);
    let differs = |&row: &usize| is_stored(row) && !(is_blank(named, row) && is_blank(stored, row));
    let Some(row) = (0..stored.len()).find(differs) else {
        let places = Vec::from_iter((0..stored.len()).map(|row| (usize::from(is_stored(row)), row)));
        return interleave(&[named, stored], &places);
    };
    let (stored, named) = (show_cell(stored, row), show_cell(named, row));
    let message = format!("column {:?} has the value {stored}, but the name of its folder says {named}", field.name());
    Err(Error::schema(message).with_hint(ignore_keys()))
}
