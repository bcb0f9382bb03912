//! Defines the options for reading TFRecord, whether from one stream or in a scan.

use std::path::PathBuf;

use arrow_schema::SchemaRef;
use serde::{Deserialize, Serialize};

use super::container::Framing;
use super::{Compression, Enums, ExtraColumns, Lists, OnCorrupt, RecordType, Strings, TimeUnit};
use crate::records::example::ListChoice;
use crate::records::example::options::InferLength;
use crate::records::options::PayloadOptions;

/// The options that say how records become columns.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct ReadOptions {
    #[serde(flatten)]
    pub(crate) framing: Framing,
    #[serde(flatten)]
    pub(crate) payload: PayloadOptions,
}

impl ReadOptions {
    /// Creates options that detect the compression, the record type and the schema, and check all checksums.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets what each record holds. By default the sample decides.
    pub fn with_record_type(mut self, record_type: RecordType) -> Self {
        self.payload.examples.columns.record_type = record_type;
        self
    }

    crate::records::protobuf::options::message_setters!();

    /// Sets what the enum fields of a message become.
    pub fn with_enums(mut self, enums: Enums) -> Self {
        self.payload.mapping.enums = enums;
        self
    }

    /// Sets whether an absent number, string or enum of a message gets its declared default. Otherwise it is null, if
    /// the field has presence.
    pub fn with_defaults(mut self, enabled: bool) -> Self {
        self.payload.mapping.defaults = enabled;
        self
    }

    /// Sets the unit of a message's Timestamps and Durations. A time that it cannot hold exactly is an error.
    pub fn with_time_unit(mut self, unit: TimeUnit) -> Self {
        self.payload.mapping.time_unit = unit;
        self
    }

    /// Sets how the input is compressed. By default its first bytes decide.
    pub fn with_compression(mut self, compression: Compression) -> Self {
        self.framing.compression = compression;
        self
    }

    /// Sets whether both checksums of each record are checked. By default they are.
    pub fn with_verify_crc(mut self, verify_crc: bool) -> Self {
        self.framing.verify_crc = verify_crc;
        self
    }

    /// Sets what happens at a damaged record. Skipping checks every checksum, and async readers refuse it.
    pub fn with_on_corrupt(mut self, on_corrupt: OnCorrupt) -> Self {
        self.framing.on_corrupt = on_corrupt;
        self
    }

    /// Sets how many records the schema is inferred from. `None` means all of them.
    ///
    /// By default the sample ends after 10,000 records or 32 MB. A [`Scan`](crate::Scan) of local plain files
    /// then goes on to 1,000 records, and passes over their long values. A number that is given has no bound
    /// in bytes.
    pub fn with_infer_schema_length(mut self, records: Option<usize>) -> Self {
        self.payload.examples.infer_schema_length = InferLength::Given(records);
        self
    }

    /// Reads just these features, as these types and in this order.
    pub fn with_schema(mut self, schema: impl Into<SchemaRef>) -> Self {
        self.payload.examples.columns.schema = Some(schema.into());
        self
    }

    /// Takes the schema from a file: a sidecar, or one that [`Report::save_schema`](crate::report::Report::save_schema) wrote.
    pub fn with_schema_file(mut self, path: impl Into<PathBuf>) -> Self {
        self.payload.examples.schema_file = Some(path.into());
        self
    }

    /// Sets the types of some features, and infers the rest.
    pub fn with_schema_overrides(mut self, overrides: impl Into<SchemaRef>) -> Self {
        self.payload.examples.columns.schema_overrides = Some(overrides.into());
        self
    }

    /// Reads the bytes of these features as arrays. The sample gives the dtype and the shape of tensors and npy files.
    /// Raw bytes are a List of UInt8, unless [an override](Self::with_schema_overrides) gives their type.
    pub fn with_encodings(mut self, encodings: impl IntoIterator<Item = (impl Into<String>, super::Encoding)>) -> Self {
        self.payload.examples.columns.encodings = encodings.into_iter().map(|(name, how)| (name.into(), how)).collect();
        self
    }

    /// Sets when a feature becomes a list column.
    pub fn with_lists(mut self, lists: Lists) -> Self {
        self.payload.examples.columns.lists = ListChoice::Rule(lists);
        self
    }

    /// Makes list columns of the features with these names or globs, which keeps their empty lists. It takes
    /// the place of [`with_lists`](Self::with_lists).
    pub fn with_list_names(mut self, names: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.payload.examples.columns.lists = ListChoice::Names(names.into_iter().map(Into::into).collect());
        self
    }

    /// Sets when a bytes feature becomes a string column.
    pub fn with_strings(mut self, strings: Strings) -> Self {
        self.payload.examples.columns.strings = strings;
        self
    }

    /// Sets what happens to a feature that the sample did not show.
    pub fn with_extra_columns(mut self, extra_columns: ExtraColumns) -> Self {
        self.payload.examples.columns.extra_columns = extra_columns;
        self
    }
}
