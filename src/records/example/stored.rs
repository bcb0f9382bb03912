//! Defines a schema as a file holds it, which is a sidecar or what `inspect` saves.

use std::path::Path;

use arrow_schema::{Field, FieldRef, SchemaRef};
use serde::{Deserialize, Serialize};

use super::{RecordType, StoredForm};
use crate::base::context::Context;
use crate::base::error::{Error, Result};
use crate::columns::schema_json::Column;
use crate::io::input::{Input, Pass, read_up_to};
use crate::io::storage;

const FIRST_VERSION: u64 = 1;
/// This version adds `encodings`. A file that has none is written in the first, which older releases read.
const VERSION: u64 = 2;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct StoredSchema {
    version: u64,
    #[serde(default)]
    pub(super) record_type: RecordType,
    columns: Vec<Column>,
    #[serde(flatten)]
    pub form: StoredForm,
}

impl StoredSchema {
    pub fn new(record_type: RecordType, fields: &[FieldRef], form: StoredForm) -> Self {
        let mut stored = Self { record_type, ..Self::default() };
        stored.set(fields.iter().map(AsRef::as_ref), form);
        stored
    }

    pub(super) fn set<'a>(&mut self, fields: impl Iterator<Item = &'a Field>, form: StoredForm) {
        self.version = if form.has_serialized_arrays() { VERSION } else { FIRST_VERSION };
        (self.columns, self.form) = (fields.map(Column::new).collect(), form);
    }

    /// Reads a schema file, and returns its columns with their stored form.
    pub fn load_columns(path: &Path, context: &Context) -> Result<SchemaRef> {
        let stored: Self = Self::load(path, context)?;
        let fields = stored.check_names().and_then(|()| stored.fields()).map_err(|it| it.in_file(path.display()))?;
        Ok(stored.form.attach(&Vec::from_iter(fields.into_iter().map(FieldRef::new))))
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
}
