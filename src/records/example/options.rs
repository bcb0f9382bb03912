//! Defines the options for reading and writing Examples, in any container.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::{EncodeOptions, Float64, ListChoice, Lists, RecordType, SchemaOptions, StoredSchema, Strings, sidecar};
use crate::base::context::Context;
use crate::base::error::Result;
use crate::base::options::options;
use crate::interface::format::CopyRequest;
use crate::io::source::expand_home;

const DEFAULT_SAMPLE: SampleSize =
    SampleSize { records: 10_000, bytes: 32_000_000, least_records: 1_000, files: 1_024 };
/// Raw records have no schema to infer. A few tell how large they are.
const RAW_SAMPLE: SampleSize = SampleSize { records: 256, bytes: 1_000_000, least_records: 1, files: 0 };

/// A sample ends with either bound, and a scan then goes on as cheaply as it can until it has `least_records`.
#[derive(Debug, Clone, Copy)]
pub(crate) struct SampleSize {
    pub records: u64,
    pub bytes: u64,
    pub least_records: u64,
    /// A few records are taken from up to this many further local files.
    pub files: usize,
}

/// The option `infer_schema_length`.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
#[serde(untagged, expecting = "expected a number of records, or none for all")]
pub(crate) enum InferLength {
    Given(Option<usize>),
    NotGiven(NotGiven),
}

#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub(crate) enum NotGiven {
    #[serde(rename = "default")]
    Default,
}

impl Default for InferLength {
    fn default() -> Self {
        Self::NotGiven(NotGiven::Default)
    }
}

options! {
    pub(crate) struct ExampleOptions {
        /// How many records the schema is inferred from, spread over the shards. `None` is all. Unless it is given,
        /// the sample also ends after 32 MB, and then goes on to 1,000 records of local plain files without their long
        /// values. Default: 10000.
        pub infer_schema_length: InferLength,
            with_infer_schema_length(records: Option<usize>) => InferLength::Given(records);

        /// Take the schema from a file: a sidecar, or one that `inspect` has saved.
        #[option(keyword = "", flag = "schema", value_name = "FILE")]
        pub schema_file: Option<PathBuf>, with_schema_file(path: impl Into<PathBuf>) => Some(path.into());
    }
    flatten {
        pub columns: SchemaOptions,
    }
    setters: sample_setters
}

options! {
    pub(crate) struct ExampleWriteOptions {
        /// Leave `_name.schema.json` beside Examples, from which scans restore the types and the order of the columns.
        /// A hive folder gets one unless the other partitions have none. Default: if it is sharded.
        pub write_schema: Option<bool>, with_write_schema(enabled: bool);
    }
    flatten {
        pub records: EncodeOptions,
    }
    internal {
        /// For records that are copied, this is what their sidecar said.
        pub copied_schema: Option<StoredSchema>,
    }
    setters: sidecar_setters
}

impl ExampleOptions {
    pub fn load_schema_file(&mut self, context: &Context) -> Result<()> {
        let Some(mut path) = self.schema_file.take().map(|path| expand_home(&path)) else { return Ok(()) };
        let context = context.with_settings(|settings| settings.redact(&mut path));
        let stored: StoredSchema = StoredSchema::load(&path, &context)?;
        stored
            .check_names()
            .and_then(|()| stored.apply(&mut self.columns))
            .map_err(|error| error.in_file(path.display()))
    }

    /// Returns whether the user has given types, which describe the features as they are stored.
    pub fn names_types(&self) -> bool {
        self.columns.schema.is_some()
            || self.columns.schema_overrides.is_some()
            || self.schema_file.is_some()
            || !self.columns.encodings.is_empty()
    }

    /// Says whether the user has asked for a form of the columns that a sidecar must not change.
    pub fn overrules_sidecar(&self) -> bool {
        let SchemaOptions { record_type, lists, strings, schema, .. } = &self.columns;
        *record_type == RecordType::Raw
            || *lists == ListChoice::Rule(Lists::Always)
            || *strings != Strings::Auto
            || schema.is_some()
            || self.schema_file.is_some()
    }

    /// Returns `None` if the sample is every record.
    pub fn sample_size(&self) -> Option<SampleSize> {
        match self.infer_schema_length {
            _ if self.columns.record_type == RecordType::Raw => Some(RAW_SAMPLE),
            // With a schema, the sample only checks names and kinds.
            InferLength::NotGiven(_) if self.columns.schema.is_some() => {
                Some(SampleSize { least_records: 1, files: 0, ..DEFAULT_SAMPLE })
            }
            InferLength::NotGiven(_) => Some(DEFAULT_SAMPLE),
            InferLength::Given(None | Some(usize::MAX)) => None,
            InferLength::Given(Some(records)) => {
                let records = records.max(1) as u64;
                Some(SampleSize { records, bytes: u64::MAX, least_records: records, files: 0 })
            }
        }
    }

    /// Says whether a conversion from records to records copies them, which it does unless the user has asked for columns
    /// or types.
    pub fn prepare_copy(&mut self, output: &mut ExampleWriteOptions, request: &CopyRequest) -> Result<bool> {
        let is_plain_read = !self.overrules_sidecar()
            && !self.names_types()
            && self.columns.lists == ListChoice::default()
            && self.columns.record_type == RecordType::Auto;
        let EncodeOptions { record_type, feature_lists, doubles, encodings, .. } = &output.records;
        let is_plain_write = matches!(record_type, RecordType::Auto | RecordType::Raw)
            && feature_lists.is_empty()
            && encodings.is_empty()
            && doubles.float64 != Float64::Bytes;
        let is_plain = request.is_whole
            && is_plain_write
            && (is_plain_read || self.columns.record_type == RecordType::Raw && !self.names_types());
        if is_plain && request.copies_sidecars {
            return Ok(true);
        }
        let wanted = if request.is_whole { None } else { Some(&[][..]) };
        let found =
            if self.overrules_sidecar() { None } else { sidecar::find(request.inputs, wanted, request.context)? };
        if found.is_some() {
            // The types stay with the records, even in a single file.
            output.write_schema.get_or_insert(true);
        }
        // A schema of only some of the records cannot go with a copy of all.
        let loses_types = found.as_ref().is_some_and(|found| !found.others.is_empty() && !found.schema.is_inferable());
        let is_copy = is_plain && !loses_types;
        output.copied_schema = found.filter(|found| is_copy && found.others.is_empty()).map(|found| found.schema);
        self.columns.is_written_back = !is_copy;
        Ok(is_copy)
    }
}
