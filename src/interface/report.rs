//! The results of [`Scan::inspect`](crate::Scan::inspect) and [`Scan::verify`](crate::Scan::verify).
//!
//! ```
//! let report = shardframe::Scan::new("examples/data/clicks@2").inspect()?;
//! assert_eq!((report.records, report.features[0].dtype.as_str()), (200, "List(Int64)"));
//! # Ok::<(), shardframe::Error>(())
//! ```

use std::path::Path;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::base::context::Context;
use crate::base::error::{Error, Result};
use crate::base::settings::Settings;
use crate::base::storage_options::StorageOptions;
use crate::io::input::Input;
use crate::io::output::write_whole;
use crate::io::source::expand_home;
use crate::io::storage::{self, Mode};

/// A description of some files.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Report {
    /// The name of the format.
    pub format: String,
    /// The type of the records: `raw`, `example`, `sequence_example`, or the full name of a protobuf message.
    pub record_type: Option<String>,
    /// The number of rows in all files.
    pub records: u64,
    /// The files, in reading order.
    pub files: Vec<FileReport>,
    /// The columns, in the order that a scan gives them.
    pub features: Vec<FeatureReport>,
    /// If raw records are protobuf messages, these are the fields that the first few have, depth first.
    /// [`with_message`](crate::tfrecord::ReadOptions::with_message) reads them as columns.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub outline: Vec<FieldOutline>,
    /// A row limit has ended the inspection, so the counts are only those of the rows that were read.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub is_partial: bool,
    /// The splits of a dataset, such as `train` and `test`.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub splits: Vec<SplitReport>,
    /// The keys of hive folders, such as `day` in `day=2026-01-31`.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub partitions: Vec<PartitionReport>,
    /// What a logdir holds, in the order of runs, kinds and tags.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub logs: Vec<LogReport>,
    #[serde(skip)]
    pub(crate) schema_file: SchemaFile,
    #[serde(skip)]
    pub(crate) storage_options: Arc<StorageOptions>,
}

/// The schema that [`Report::save_schema`] saves, or the reason why there is none.
#[derive(Debug, Clone, Default)]
pub(crate) enum SchemaFile {
    /// The files carry their own schema.
    #[default]
    NotNeeded,
    NotInferred,
    Json(Vec<u8>),
}

impl Report {
    /// Saves the inferred schema of Example records, for
    /// [`with_schema_file`](crate::tfrecord::ReadOptions::with_schema_file). It replaces `path`.
    ///
    /// # Errors
    ///
    /// Fails if the report only counted rows, if the files carry their own schema, or if `path` is one of them.
    pub fn save_schema(&self, path: impl AsRef<Path>) -> Result<()> {
        let json = match &self.schema_file {
            SchemaFile::Json(json) => json,
            SchemaFile::NotInferred => {
                return Err(Error::invalid("counting infers no schema").with_hint("inspect the files in full"));
            }
            SchemaFile::NotNeeded => {
                return Err(Error::invalid(format!("{} files carry their own schema", self.format)));
            }
        };
        self.save_beside(path.as_ref(), json)
    }

    /// Replaces a file, unless it is one of those that the report describes.
    pub(crate) fn save_beside(&self, path: &Path, content: &[u8]) -> Result<()> {
        let mut path = expand_home(path);
        let mut settings = Settings { storage_options: Arc::clone(&self.storage_options), ..Settings::default() };
        settings.redact(&mut path);
        let (context, inputs) = (Context::new(&settings), self.files.iter().map(|file| Path::new(&file.path)));
        storage::check_writable(&path)?;
        storage::check_replaceable(std::slice::from_ref(&path), inputs, Mode::Replace, &context)?;
        write_whole(&path, content, Mode::Replace, &context).map(drop)
    }
}

impl FileReport {
    /// Describes a file whose records are not yet counted.
    pub(crate) fn new(input: &Input, compression: String) -> Self {
        Self { path: input.name().to_string(), compression, bytes: input.size(), records: 0 }
    }
}

/// One file of a [`Report`].
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[non_exhaustive]
pub struct FileReport {
    /// The path, as the source names it.
    pub path: String,
    /// The codec, or `none`.
    pub compression: String,
    /// The stored size in bytes. A stream has none.
    pub bytes: Option<u64>,
    /// The number of rows in the file.
    pub records: u64,
}

/// One column of a [`Report`].
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[non_exhaustive]
pub struct FeatureReport {
    /// The name of the column.
    pub name: String,
    /// The type of the column, as Polars calls it.
    pub dtype: String,
    /// The kinds in which the values are stored. More than one kind is a conflict that a scan refuses.
    pub kinds: Vec<String>,
    /// The number of records that have this feature.
    pub present: u64,
    /// The fewest values in a record. It counts steps for a feature list, and bytes for raw records.
    pub min_length: Option<usize>,
    /// The most values in a record, counted the same way.
    pub max_length: Option<usize>,
    /// The shape of an array, in the first file that has it.
    pub shape: Option<Vec<usize>>,
    /// The start of the first value, with control characters escaped.
    pub sample: Option<String>,
    /// The size of the smallest value of bytes or text.
    pub min_bytes: Option<usize>,
    /// The size of the largest value of bytes or text.
    pub max_bytes: Option<usize>,
    /// What values of bytes hold, if that is recognized: `JPEG, PNG`, for example, or `TensorProto Float32 (?, 3)`.
    pub content: Option<String>,
}

/// One split of a dataset.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[non_exhaustive]
pub struct SplitReport {
    /// The name that [`with_split`](crate::Scan::with_split) takes.
    pub name: String,
    /// The number of its files.
    pub files: u64,
    /// The number of rows in those files.
    pub records: u64,
}

/// One key of hive folders.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[non_exhaustive]
pub struct PartitionReport {
    /// The name of the key, and of its column.
    pub name: String,
    /// The type of that column.
    pub dtype: String,
    /// The number of distinct values.
    pub values: u64,
    /// The first few of them.
    pub sample: String,
}

/// The summaries that one run has logged under one tag.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[non_exhaustive]
pub struct LogReport {
    /// The folder of the run, below the logdir.
    pub run: String,
    /// The [kind](crate::events::Kind) that reads them.
    pub kind: String,
    /// The tag.
    pub tag: String,
    /// The number of summaries.
    pub count: u64,
}

/// One field of a protobuf message whose descriptor is not known.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[non_exhaustive]
pub struct FieldOutline {
    /// The numbers of the fields from the record down to this one, as in `3.1`.
    pub path: String,
    /// One of `varint`, `fixed32`, `fixed64`, `delimited` and `group`.
    pub wire_type: String,
    /// Some message has the field more than once.
    pub is_repeated: bool,
    /// A value, or a guess at what the values are.
    pub sample: String,
}

/// The result of [`Scan::verify`](crate::Scan::verify).
#[derive(Debug, Clone, Default, Serialize)]
#[non_exhaustive]
pub struct Verification {
    /// The number of files that were checked.
    pub files: u64,
    /// The number of intact records or rows in those files.
    pub records: u64,
    /// The faults, in reading order. The list is empty if all is well.
    pub faults: Vec<Fault>,
    /// After a comparison, the number of rows in the other dataset.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub against_records: Option<u64>,
    /// After a comparison, the number of rows that both have and that differ. Only the first of them are faults.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub differing_records: Option<u64>,
}

/// A damaged place, a file that is missing, or a difference from another dataset.
#[derive(Debug, Clone, Default, Serialize)]
#[non_exhaustive]
pub struct Fault {
    /// The path of the file, as the source names it.
    pub file: Option<String>,
    /// The number of the record, counted from zero. Each earlier damaged place counts as one record.
    pub record: Option<u64>,
    /// The offset in bytes, after decompression.
    pub offset: Option<u64>,
    /// The flat column that differs from the other dataset. `record` then counts over all files.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub column: Option<String>,
    /// A message that says what is wrong, and where.
    pub message: String,
}

impl Fault {
    pub(crate) fn of(error: &Error) -> Self {
        Self {
            file: error.file().map(Into::into),
            record: error.record(),
            offset: error.offset(),
            column: None,
            message: error.to_string(),
        }
    }
}
