//! Defines a schema as a file holds it, which is a sidecar or what `inspect` saves.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use arrow_schema::{Field, FieldRef};
use serde::{Deserialize, Serialize};

use super::{Encodings, RecordLayout, RecordType, Section};
use crate::base::context::Context;
use crate::base::error::{Error, Result};
use crate::columns::schema_json::Column;
use crate::io::input::{Input, Pass, read_up_to};
use crate::io::storage;
use crate::numpy::serialized::Encoding;

const FIRST_VERSION: u64 = 1;
/// This version adds `encodings`. A file that has none is written in the first, which older releases read.
const VERSION: u64 = 2;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct StoredSchema {
    version: u64,
    #[serde(default)]
    pub(super) record_type: RecordType,
    columns: Vec<Column>,
    /// These three name flat columns, as in `parent/child`.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub feature_lists: BTreeSet<String>,
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub raw_features: BTreeSet<String>,
    /// The key of a feature whose column has another name.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub renamed: BTreeMap<String, String>,
    /// These flat columns are TensorProtos or npy files.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub encodings: Encodings,
}

impl StoredSchema {
    pub fn new(record_type: RecordType, fields: &[FieldRef]) -> Self {
        let columns = fields.iter().map(|field| Column::new(field)).collect();
        Self { version: FIRST_VERSION, record_type, columns, ..Self::default() }
    }

    pub fn set_encoding(&mut self, column: &str, encoding: Encoding) {
        if encoding == Encoding::Raw {
            self.raw_features.insert(column.into());
        } else {
            self.version = VERSION;
            self.encodings.insert(column.into(), encoding);
        }
    }

    pub fn of(layout: &RecordLayout) -> Self {
        let mut stored = Self::new(layout.found, &layout.fields);
        for spec in &layout.columns {
            let name = spec.field.name();
            if spec.section == Section::FeatureLists {
                stored.feature_lists.insert(name.clone());
            }
            if spec.is_raw {
                stored.raw_features.insert(name.clone());
            }
            if let Some(serialized) = spec.serialized {
                stored.set_encoding(name, serialized.encoding);
            }
            if *name != spec.feature {
                stored.renamed.insert(name.clone(), spec.feature.clone());
            }
        }
        stored
    }

    /// Reads a file that holds a schema, with whatever else `T` has.
    pub fn load<T: serde::de::DeserializeOwned>(path: &Path, context: &Context) -> Result<T> {
        #[derive(Deserialize)]
        struct Versioned {
            version: u64,
        }
        let damaged =
            |error: serde_json::Error| Error::corrupt(format!("not a schema file, or a damaged one: {error}"));
        let load = || {
            let bytes = read_up_to(
                &mut Input::file(path, storage::stat(path, context)?)?.open(Pass::Last, context)?,
                usize::MAX,
            )?;
            let json = bytes.strip_prefix(b"\xef\xbb\xbf").unwrap_or(&bytes);
            match serde_json::from_slice::<Versioned>(json).map_err(damaged)?.version {
                FIRST_VERSION | VERSION => serde_json::from_slice(json).map_err(damaged),
                version => Err(Error::unsupported(format!(
                    "the schema file has version {version}, which needs a newer shardframe"
                ))),
            }
        };
        load().map_err(|error| error.in_file(path.display()))
    }

    /// Returns the content of a file that holds a schema.
    pub fn to_json(content: &impl Serialize) -> Result<Vec<u8>> {
        let json = serde_json::to_string_pretty(content).map_err(|error| Error::unsupported(error.to_string()))?;
        Ok((json + "\n").into_bytes())
    }

    pub(super) fn fields(&self) -> Result<Vec<Field>> {
        self.columns.iter().map(Column::to_field).collect()
    }

    /// Refuses a column whose name was forgotten in a file that a user has edited.
    pub(super) fn check_names(&self) -> Result<()> {
        match self.columns.iter().position(|column| column.name.is_none()) {
            Some(number) => Err(Error::schema(format!("column {number} has no name"))),
            None => Ok(()),
        }
    }

    pub(super) fn set_fields(&mut self, fields: &[Field]) {
        self.columns = fields.iter().map(Column::new).collect();
    }

    pub(super) fn section_of(&self, column: &str) -> Section {
        if self.feature_lists.contains(column) { Section::FeatureLists } else { Section::Context }
    }
}
