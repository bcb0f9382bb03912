//! How TFRecord data is read, whether from one stream or in a scan.

use std::path::PathBuf;

use arrow_schema::SchemaRef;
use serde::{Deserialize, Serialize};

use super::{Compression, ExtraColumns, Lists, RecordType, Strings};
use crate::base::context::Context;
use crate::base::error::Result;
use crate::io::source::expand_home;
use crate::records::example::{ListChoice, SchemaOptions, StoredSchema};

const DEFAULT_SAMPLE: SampleSize = SampleSize { records: 10_000, bytes: 32_000_000, least_records: 1_000 };
/// Raw records have no schema to infer. A few tell how large they are.
const RAW_SAMPLE: SampleSize = SampleSize { records: 256, bytes: 1_000_000, least_records: 1 };

/// A sample ends with either bound, and a scan then goes on as cheaply as it can until it has `least_records`.
#[derive(Debug, Clone, Copy)]
pub(crate) struct SampleSize {
    pub records: u64,
    pub bytes: u64,
    pub least_records: u64,
}

/// The option `infer_schema_length`.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
#[serde(untagged, expecting = "expected a number of records, or none for all")]
enum InferLength {
    Given(Option<usize>),
    NotGiven(NotGiven),
}

#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
enum NotGiven {
    #[serde(rename = "default")]
    Default,
}

/// What to do with damaged records.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum OnCorrupt {
    /// Fail.
    #[default]
    Raise,
    /// Go on with the next intact record, with a warning.
    Skip,
}

/// How records become columns.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(default)]
pub struct ReadOptions {
    pub(crate) compression: Compression,
    pub(crate) verify_crc: bool,
    pub(crate) on_corrupt: OnCorrupt,
    infer_schema_length: InferLength,
    schema_file: Option<PathBuf>,
    #[serde(flatten)]
    pub(crate) columns: SchemaOptions,
}

impl Default for ReadOptions {
    fn default() -> Self {
        Self {
            compression: Compression::Auto,
            verify_crc: true,
            on_corrupt: OnCorrupt::Raise,
            infer_schema_length: InferLength::NotGiven(NotGiven::Default),
            schema_file: None,
            columns: SchemaOptions::default(),
        }
    }
}

impl ReadOptions {
    /// Detects the compression, the record type and the schema, and checks all checksums.
    pub fn new() -> Self {
        Self::default()
    }

    /// What each record holds.
    pub fn with_record_type(mut self, record_type: RecordType) -> Self {
        self.columns.record_type = record_type;
        self
    }

    /// How the input is compressed.
    pub fn with_compression(mut self, compression: Compression) -> Self {
        self.compression = compression;
        self
    }

    /// Whether to check both checksums of each record.
    pub fn with_verify_crc(mut self, verify_crc: bool) -> Self {
        self.verify_crc = verify_crc;
        self
    }

    /// What to do with damaged records. Skipping checks every checksum, and is not for async reads.
    pub fn with_on_corrupt(mut self, on_corrupt: OnCorrupt) -> Self {
        self.on_corrupt = on_corrupt;
        self
    }

    /// How many records to infer the schema from, or `None` for all.
    ///
    /// By default the sample ends after 10,000 records or 32 MB. A [`Scan`](crate::Scan) of local plain files
    /// then goes on to 1,000 records, and passes over their long values. A number that is given has no bound
    /// in bytes.
    pub fn with_infer_schema_length(mut self, records: Option<usize>) -> Self {
        self.infer_schema_length = InferLength::Given(records);
        self
    }

    /// Reads just these features, as these types and in this order.
    pub fn with_schema(mut self, schema: impl Into<SchemaRef>) -> Self {
        self.columns.schema = Some(schema.into());
        self
    }

    /// Takes the schema from a file: a sidecar, or one that [`Report::save_schema`](crate::report::Report::save_schema) wrote.
    pub fn with_schema_file(mut self, path: impl Into<PathBuf>) -> Self {
        self.schema_file = Some(path.into());
        self
    }

    /// Sets the types of some features, and infers the rest.
    pub fn with_schema_overrides(mut self, overrides: impl Into<SchemaRef>) -> Self {
        self.columns.schema_overrides = Some(overrides.into());
        self
    }

    /// When a feature becomes a list column.
    pub fn with_lists(mut self, lists: Lists) -> Self {
        self.columns.lists = ListChoice::Rule(lists);
        self
    }

    /// Makes list columns of the features with these names or globs, which keeps their empty lists. It takes
    /// the place of [`with_lists`](Self::with_lists).
    pub fn with_list_names(mut self, names: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.columns.lists = ListChoice::Names(names.into_iter().map(Into::into).collect());
        self
    }

    /// When a bytes feature becomes a string column.
    pub fn with_strings(mut self, strings: Strings) -> Self {
        self.columns.strings = strings;
        self
    }

    /// What to do with a feature that the sample did not show.
    pub fn with_extra_columns(mut self, extra_columns: ExtraColumns) -> Self {
        self.columns.extra_columns = extra_columns;
        self
    }

    pub(crate) fn load_schema_file(&mut self, context: &Context) -> Result<()> {
        let Some(mut path) = self.schema_file.take().map(|path| expand_home(&path)) else { return Ok(()) };
        let mut context = context.clone();
        context.conceal(&mut path);
        StoredSchema::load::<StoredSchema>(&path, &context)?
            .apply(&mut self.columns)
            .map_err(|error| error.in_file(path.display()))
    }

    /// Whether the user has given types, which speak of the features as they are stored.
    pub(crate) fn names_types(&self) -> bool {
        self.columns.schema.is_some() || self.columns.schema_overrides.is_some() || self.schema_file.is_some()
    }

    /// Whether the user has asked for a form of the columns that a sidecar must not change.
    pub(crate) fn overrules_sidecar(&self) -> bool {
        let SchemaOptions { record_type, lists, strings, schema, .. } = &self.columns;
        *record_type == RecordType::Raw
            || *lists == ListChoice::Rule(Lists::Always)
            || *strings != Strings::Auto
            || schema.is_some()
            || self.schema_file.is_some()
    }

    /// `None` for everything.
    pub(crate) fn sample_size(&self) -> Option<SampleSize> {
        match self.infer_schema_length {
            _ if self.columns.record_type == RecordType::Raw => Some(RAW_SAMPLE),
            // With a schema, the sample only checks names and kinds.
            InferLength::NotGiven(_) if self.columns.schema.is_some() => {
                Some(SampleSize { least_records: 1, ..DEFAULT_SAMPLE })
            }
            InferLength::NotGiven(_) => Some(DEFAULT_SAMPLE),
            InferLength::Given(None | Some(usize::MAX)) => None,
            InferLength::Given(Some(records)) => {
                let records = records.max(1) as u64;
                Some(SampleSize { records, bytes: u64::MAX, least_records: records })
            }
        }
    }
}
