//! What [`Scan::inspect`](crate::Scan::inspect) finds.
//!
//! ```
//! let report = shardframe::Scan::new("examples/data/clicks@2").inspect()?;
//! assert_eq!((report.records, report.features[0].dtype.as_str()), (200, "List(Int64)"));
//! # Ok::<(), shardframe::Error>(())
//! ```

use std::path::Path;
use std::sync::Arc;

use serde::Serialize;

use crate::base::context::Context;
use crate::base::error::{Error, Result};
use crate::base::hint;
use crate::base::settings::Settings;
use crate::base::storage_options::StorageOptions;
use crate::io::input::Input;
use crate::io::output::{Targets, write_whole};
use crate::io::source::expand_home;

/// A description of some files.
#[derive(Debug, Clone, Default, Serialize)]
#[non_exhaustive]
pub struct Report {
    /// The name of the format.
    pub format: String,
    /// For TFRecord: `raw`, `example` or `sequence_example`.
    pub record_type: Option<String>,
    /// The rows in all files.
    pub records: u64,
    /// In reading order.
    pub files: Vec<FileReport>,
    /// In the order of a scan's columns.
    pub features: Vec<FeatureReport>,
    #[serde(skip)]
    pub(crate) schema_file: SchemaFile,
    #[serde(skip)]
    pub(crate) storage_options: Arc<StorageOptions>,
}

/// What [`Report::save_schema`] can save.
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
                return Err(Error::invalid("counting infers no schema").with_hint(hint::remove("count")));
            }
            SchemaFile::NotNeeded => {
                return Err(Error::invalid(format!("{} files carry their own schema", self.format)));
            }
        };
        let mut path = expand_home(path.as_ref());
        let mut settings = Settings { storage_options: Arc::clone(&self.storage_options), ..Settings::default() };
        settings.redact(&mut path);
        let (context, inputs) = (Context::new(&settings), self.files.iter().map(|file| Path::new(&file.path)));
        Targets::given(vec![path.clone()], &context)?.check(true, inputs, &context)?;
        write_whole(&path, json.as_slice(), &context).map(drop)
    }
}

impl FileReport {
    /// Describes a file whose records are not yet counted.
    pub(crate) fn new(input: &Input, compression: String) -> Self {
        Self { path: input.name().to_string(), compression, bytes: input.size(), records: 0 }
    }
}

/// One file of a [`Report`].
#[derive(Debug, Clone, Default, Serialize)]
#[non_exhaustive]
pub struct FileReport {
    /// As the source names it.
    pub path: String,
    /// The codec, or `none`.
    pub compression: String,
    /// The size as stored; `None` for a stream.
    pub bytes: Option<u64>,
    /// The rows in it.
    pub records: u64,
}

/// One column of a [`Report`].
#[derive(Debug, Clone, Default, Serialize)]
#[non_exhaustive]
pub struct FeatureReport {
    /// The name of the column.
    pub name: String,
    /// The type of the column, as Polars calls it.
    pub dtype: String,
    /// How the values are stored. More than one kind is a conflict that a scan refuses.
    pub kinds: Vec<String>,
    /// The records that have it.
    pub present: u64,
    /// The fewest values in a record; for a feature list steps, and for raw records bytes.
    pub min_length: Option<usize>,
    /// The most values in a record, counted the same way.
    pub max_length: Option<usize>,
    /// For an array, its shape in the first file that has it.
    pub shape: Option<Vec<usize>>,
    /// The start of the first value, with control characters escaped.
    pub sample: Option<String>,
}

/// What [`Scan::verify`](crate::Scan::verify) finds.
#[derive(Debug, Clone, Default, Serialize)]
#[non_exhaustive]
pub struct Verification {
    /// How many were checked.
    pub files: u64,
    /// The intact records or rows in them.
    pub records: u64,
    /// In reading order; none if all is well.
    pub faults: Vec<Fault>,
}

/// Damage, or something missing.
#[derive(Debug, Clone, Default, Serialize)]
#[non_exhaustive]
pub struct Fault {
    /// As the source names it.
    pub file: Option<String>,
    /// Counted from zero, with each earlier damaged place as one record.
    pub record: Option<u64>,
    /// In bytes, after decompression.
    pub offset: Option<u64>,
    /// What is wrong, and where.
    pub message: String,
}

impl Fault {
    pub(crate) fn of(error: &Error) -> Self {
        Self {
            file: error.file().map(Into::into),
            record: error.record(),
            offset: error.offset(),
            message: error.to_string(),
        }
    }
}
