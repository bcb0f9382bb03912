//! Writes batches to files, in any format.

use std::num::NonZeroUsize;
use std::path::{Path, PathBuf, is_separator};
use std::sync::Arc;

use arrow_array::RecordBatchReader;
use arrow_schema::SchemaRef;
use serde::{Deserialize, Serialize};

use crate::context::Context;
use crate::error::{Error, Result};
use crate::format::{self, Format};
use crate::options::Options;
use crate::sink::{Numbered, SpoolOptions, Targets, WriteSummary, Writing};
use crate::source::expand_home;
use crate::{npy, npz};

/// Where and how batches are written. No file appears before all are complete.
///
/// ```
/// use shardframe::{Scan, Sink};
///
/// # let folder = tempfile::tempdir()?;
/// # let path = folder.path().join("labels.npy");
/// let labels = Scan::new("examples/data/clicks@2").with_columns(["label"]).reader()?;
/// assert_eq!(Sink::new(path).write(labels)?.rows, 200);
/// # Ok::<(), shardframe::Error>(())
/// ```
#[derive(Debug, Clone)]
pub struct Sink {
    pub(crate) dest: PathBuf,
    options: SinkOptions,
    format_options: Options,
    pub(crate) context: Context,
    /// The caller holds all rows anyway, so spooling them would save nothing.
    pub(crate) is_in_memory: bool,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
struct SinkOptions {
    to: Option<String>,
    overwrite: bool,
    append: bool,
}

impl Sink {
    /// Writes to `dest`, in the format that its extension names. Missing folders are made.
    pub fn new(dest: impl AsRef<Path>) -> Self {
        Self {
            dest: expand_home(dest.as_ref()),
            options: SinkOptions::default(),
            format_options: Options::default(),
            context: Context::default(),
            is_in_memory: false,
        }
    }

    /// Takes all options by name, as Python and the CLI give them.
    #[cfg(feature = "cli")]
    pub(crate) fn from_options(dest: &Path, mut options: Options, mut context: Context) -> Result<Self> {
        context.configure(&mut options)?;
        Ok(Self { options: options.take()?, format_options: options, context, ..Self::new(dest) })
    }

    /// Names the format. By default a file's extension does, and a folder gets Parquet.
    pub fn with_format(mut self, name: impl Into<String>) -> Self {
        self.options.to = Some(name.into());
        self
    }

    /// Whether existing outputs may be replaced.
    pub fn with_overwrite(mut self, overwrite: bool) -> Self {
        self.options.overwrite = overwrite;
        self
    }

    /// Adds the rows to an npy file, if it exists. A failure leaves the old rows as they were.
    pub fn with_append(mut self, append: bool) -> Self {
        self.options.append = append;
        self
    }

    /// How npy is written.
    pub fn with_npy_options(mut self, options: npy::WriteOptions) -> Self {
        self.format_options.set(&options);
        self
    }

    /// How npz is written.
    pub fn with_npz_options(mut self, options: npz::WriteOptions) -> Self {
        self.format_options.set(&options);
        self
    }

    /// How Parquet is written.
    #[cfg(feature = "parquet")]
    pub fn with_parquet_options(mut self, options: crate::parquet::WriteOptions) -> Self {
        self.format_options.set(&options);
        self
    }

    /// How many threads encode. By default, and with zero, `POLARS_MAX_THREADS` or one for each core.
    pub fn with_n_threads(mut self, threads: usize) -> Self {
        self.context.n_threads = NonZeroUsize::new(threads);
        self
    }

    crate::context::warning_setter!();

    /// Writes all batches of `reader`, in bounded memory.
    pub fn write(&self, reader: impl RecordBatchReader + Send + 'static) -> Result<WriteSummary> {
        if self.is_folder() {
            return Err(Error::invalid("the destination is a folder; name a file in it").in_file(self.dest.display()));
        }
        let schema = reader.schema();
        let expected = schema.clone();
        let batches = reader.map(move |batch| {
            let batch = batch?;
            crate::arrays::check_schema(&expected, &batch).map(|()| (0, batch))
        });
        let targets = self.targets(vec![self.dest.clone()], std::iter::empty())?;
        self.run(schema, Box::new(batches), &targets, &|| {})
    }

    pub(crate) fn is_folder(&self) -> bool {
        let last = self.dest.as_os_str().as_encoded_bytes().last();
        last.is_some_and(|&last| is_separator(last.into())) || self.dest.is_dir()
    }

    pub(crate) fn format(&self) -> Result<Arc<dyn Format>> {
        match &self.options.to {
            Some(name) => format::by_name(name),
            None if self.is_folder() => format::by_name("parquet"),
            None => format::by_extension(&self.dest).ok_or_else(|| {
                Error::invalid("its extension names no format")
                    .in_file(self.dest.display())
                    .with_hint("end it in / for one file per input, or name the format as in `to=\"parquet\"`")
            }),
        }
    }

    pub(crate) fn targets<'a>(&self, paths: Vec<PathBuf>, inputs: impl Iterator<Item = &'a Path>) -> Result<Targets> {
        Targets::new(paths, self.options.overwrite || self.options.append, inputs)
    }

    pub(crate) fn run(
        &self,
        schema: SchemaRef,
        batches: Numbered,
        targets: &Targets,
        on_progress: &dyn Fn(),
    ) -> Result<WriteSummary> {
        if schema.fields().is_empty() {
            return Err(Error::schema("there are no columns to write"));
        }
        // Beside the output there is room for it, and the system's folder may be in memory.
        let folder = std::path::absolute(&self.dest)?.ancestors().find(|folder| folder.is_dir()).map(Path::to_owned);
        let spool = SpoolOptions { folder, is_in_memory: self.is_in_memory };
        let writing = Writing {
            schema,
            batches,
            targets,
            options: &self.format_options,
            context: &self.context,
            spool,
            on_progress,
        };
        if self.options.append { self.format()?.append(writing) } else { self.format()?.write(writing) }
    }
}

impl<P: AsRef<Path>> From<P> for Sink {
    fn from(dest: P) -> Self {
        Self::new(dest)
    }
}
