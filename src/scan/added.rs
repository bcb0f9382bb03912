//! The columns that a scan adds to those of any format: row index, hive keys and file path.

use std::collections::HashSet;
use std::ops::Range;
use std::sync::Arc;

use arrow_array::{ArrayRef, StringViewArray, UInt32Array};
use arrow_schema::{DataType, Field, FieldRef, Schema};
use arrow_select::take::take;
use serde::{Deserialize, Serialize};

use super::ScanOptions;
use crate::error::{Error, Result};
use crate::source::hive::{self, HiveColumn};
use crate::source::{Input, Listing};

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(super) struct Added {
    pub row_index: Option<(String, u32)>,
    hive: Vec<HiveColumn>,
    file_paths: Option<String>,
}

/// Where the values of a column come from.
#[derive(Clone)]
pub(crate) enum Origin {
    RowIndex {
        offset: u32,
    },
    /// A position in the format's batches.
    Data(usize),
    /// One value for each part.
    PerPart(ArrayRef),
}

impl Added {
    pub fn new(options: &ScanOptions, listing: &Listing) -> Result<Self> {
        let (inputs, types) = (&listing.inputs, options.hive_schema.as_deref());
        // Folders above a source count only on request, as they may be named so by chance.
        let hive = match options.hive_partitioning.or(types.map(|_| true)) {
            Some(true) => hive::columns(inputs, None, types)?,
            None if listing.is_one_folder => hive::columns(inputs, listing.root.as_deref(), types)?,
            Some(false) if types.is_some() => {
                return Err(Error::invalid("hive columns are turned off").with_hint("remove `hive_schema`"));
            }
            _ => Vec::new(),
        };
        Ok(Self {
            row_index: options.row_index_name.clone().map(|name| (name, options.row_index_offset)),
            hive,
            file_paths: options.include_file_paths.clone(),
        })
    }

    /// Each name, with the advice for when it is taken.
    fn names(&self) -> impl Iterator<Item = (&String, &'static str)> {
        let row_index = self.row_index.iter().map(|(name, _)| (name, "choose another `row_index_name`"));
        let hive = self.hive.iter().map(|column| {
            (column.field.name(), "`hive_partitioning=False` ignores folder names, and `hive_schema` sets their types")
        });
        row_index
            .chain(hive)
            .chain(self.file_paths.iter().map(|name| (name, "choose another name in `include_file_paths`")))
    }

    /// For a run of the inputs.
    pub fn slice(&self, parts: &Range<usize>) -> Self {
        let hive = self.hive.iter().map(|column| column.slice(parts.clone())).collect();
        Self { row_index: self.row_index.clone(), hive, file_paths: self.file_paths.clone() }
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

    pub fn check_names(&self, data: &Schema) -> Result<()> {
        let mut taken: HashSet<_> = data.fields().iter().map(|field| field.name()).collect();
        match self.names().find(|(name, _)| !taken.insert(name)) {
            Some((name, hint)) => {
                Err(Error::schema(format!("there would be two columns named {name:?}")).with_hint(hint))
            }
            None => Ok(()),
        }
    }

    /// All columns of the scan, in order.
    pub fn around(&self, data: &Schema, inputs: &[Input]) -> Result<Vec<(FieldRef, Origin)>> {
        let mut columns = Vec::new();
        if let Some((name, offset)) = &self.row_index {
            columns.push((Arc::new(Field::new(name, DataType::UInt32, true)), Origin::RowIndex { offset: *offset }));
        }
        columns.extend(data.fields().iter().enumerate().map(|(index, field)| (field.clone(), Origin::Data(index))));
        for column in &self.hive {
            columns.push((Arc::new(column.field.clone()), Origin::PerPart(column.to_array()?)));
        }
        if let Some(name) = &self.file_paths {
            let paths = StringViewArray::from_iter_values(inputs.iter().map(|input| input.name()));
            columns.push((Arc::new(Field::new(name, DataType::Utf8View, true)), Origin::PerPart(Arc::new(paths))));
        }
        Ok(columns)
    }
}

impl Origin {
    /// The values for these rows of the scan. `parts` gives the number of the part of each.
    pub fn values(
        &self,
        data: &[ArrayRef],
        parts: impl Fn() -> UInt32Array,
        rows: impl Iterator<Item = u64>,
    ) -> Result<ArrayRef> {
        Ok(match self {
            Self::Data(index) => data[*index].clone(),
            Self::PerPart(values) => take(values, &parts(), None)?,
            Self::RowIndex { offset } => {
                let indices = rows.map(|row| u32::try_from(row).ok()?.checked_add(*offset)).collect::<Option<Vec<_>>>();
                Arc::new(UInt32Array::from(
                    indices.ok_or_else(|| Error::unsupported("the row index does not fit UInt32"))?,
                ))
            }
        })
    }
}
