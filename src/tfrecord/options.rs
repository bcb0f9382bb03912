//! How TFRecord data is read, whether from one stream or in a scan.

use std::path::PathBuf;

use arrow_schema::SchemaRef;
use serde::{Deserialize, Serialize};

use super::{Compression, ExtraColumns, Lists, RecordType, Strings};
use crate::context::Context;
use crate::error::Result;
use crate::example::{SchemaOptions, StoredSchema};
use crate::source::expand_home;

const SAMPLE_RECORDS: usize = 10_000;
const SAMPLE_BYTES: u64 = 32_000_000;
/// Raw records have no schema to infer. A few tell how large they are.
const RAW_SAMPLE: (u64, u64) = (256, 1_000_000);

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
    pub(crate) infer_schema_length: Option<usize>,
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
            infer_schema_length: Some(SAMPLE_RECORDS),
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
    /// The default is 10,000. The sample also ends after 32 MB, or 32 MB for each 10,000 records
    /// when more are asked for.
    pub fn with_infer_schema_length(mut self, records: Option<usize>) -> Self {
        self.infer_schema_length = records;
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
        self.columns.lists = lists;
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
            || *lists != Lists::Auto
            || *strings != Strings::Auto
            || schema.is_some()
            || self.schema_file.is_some()
    }

    /// The records and the bytes that the sample may take; `None` for everything.
    pub(crate) fn sample_size(&self) -> Option<(u64, u64)> {
        if self.columns.record_type == RecordType::Raw {
            return Some(RAW_SAMPLE);
        }
        let records = self.infer_schema_length.filter(|&records| records < usize::MAX)?.max(1) as u64;
        Some((records, records.saturating_mul(SAMPLE_BYTES / SAMPLE_RECORDS as u64).max(SAMPLE_BYTES)))
    }
}
