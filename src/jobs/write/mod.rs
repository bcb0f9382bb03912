//! Writes batches to files, in any format.

mod append;
mod key_types;
mod neighbours;
mod partitions;
mod replacing;
mod run;
mod runs;
mod targets;
#[cfg(test)]
mod tests;
mod tree;

use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};

use arrow_array::RecordBatchReader;
use serde::{Deserialize, Serialize};

use crate::base::context::Context;
use crate::base::error::{Error, Result};
use crate::base::limits::Limits;
use crate::base::options::FormatOptions;
use crate::base::settings::Settings;
use crate::io::output::WriteSummary;
use crate::io::source::expand_home;
use crate::io::storage;
pub(crate) use run::{Rows, SinkRun};
pub(crate) use targets::{Mirror, Targets};

/// What a partitioned write does with the partitions that it has no rows for.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum OtherPartitions {
    /// They stay as they are.
    #[default]
    Keep,
    /// They are removed, so that the folder holds only the new rows.
    Delete,
}

/// Writes batches to one file or to a set of shards. No file appears before all are complete.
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
    pub(crate) format_options: FormatOptions,
    pub(crate) settings: Settings,
    /// The caller holds all rows anyway, so spooling them would save nothing.
    pub(crate) is_in_memory: bool,
    /// The rows go to standard output, and `dest` means nothing. Only the command sets this.
    pub(crate) is_standard_output: bool,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
struct SinkOptions {
    to: Option<String>,
    overwrite: bool,
    append: bool,
    max_rows_per_file: Option<usize>,
    approximate_bytes_per_file: Option<usize>,
    partition_by: Vec<String>,
    other_partitions: OtherPartitions,
    include_key: Option<bool>,
    shuffle: bool,
    seed: Option<u64>,
}

impl Sink {
    /// Writes to `dest`, in the format that its extension names. Missing folders are made.
    ///
    /// A name like `train@16` makes that many shards, `train-00000-of-00016` and so on.
    pub fn new(dest: impl AsRef<Path>) -> Self {
        Self::with_settings(dest.as_ref(), Settings::default())
    }

    fn with_settings(dest: &Path, mut settings: Settings) -> Self {
        let mut dest = storage::without_dead_ends(&expand_home(dest));
        settings.redact(&mut dest);
        Self {
            dest,
            options: SinkOptions::default(),
            format_options: FormatOptions::default(),
            settings,
            is_in_memory: false,
            is_standard_output: false,
        }
    }

    /// Takes all options by name, as Python and the CLI give them.
    #[cfg(feature = "cli")]
    pub(crate) fn from_options(
        dest: &Path,
        mut options: crate::base::options::NamedOptions,
        handlers: Settings,
    ) -> Result<Self> {
        let sink = Self::with_settings(dest, handlers.take_from(&mut options)?);
        Ok(Self { options: options.take()?, format_options: options.into(), ..sink })
    }

    /// Names the format. By default a file's extension does, and a folder gets Parquet.
    pub fn with_format(mut self, name: impl Into<String>) -> Self {
        self.options.to = Some(name.into());
        self
    }

    /// Sets whether existing outputs may be replaced. If they may not, neither may one that appears during the write.
    pub fn with_overwrite(mut self, overwrite: bool) -> Self {
        self.options.overwrite = overwrite;
        self
    }

    /// Adds the rows to an npy file or to the runs of an event log, if those exist. A failure leaves the old rows as they were.
    pub fn with_append(mut self, append: bool) -> Self {
        self.options.append = append;
        self
    }

    /// Makes as many shards as it takes to have at most this many rows in each.
    pub fn with_max_rows_per_file(mut self, rows: usize) -> Self {
        self.options.max_rows_per_file = Some(rows);
        self
    }

    /// Ends each shard once it has this many bytes; for TFRecord, before compression.
    pub fn with_approximate_bytes_per_file(mut self, bytes: usize) -> Self {
        self.options.approximate_bytes_per_file = Some(bytes);
        self
    }

    /// Makes the destination a folder, with a hive folder such as `day=2026-01-31` for each value of these columns.
    ///
    /// The rows are grouped before any is written, beyond 128 MiB in a temporary file. With
    /// [`with_overwrite`](Self::with_overwrite), the write replaces the partitions that it has rows for.
    pub fn with_partition_by(mut self, columns: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.options.partition_by = columns.into_iter().map(Into::into).collect();
        self
    }

    /// Sets what becomes of the partitions that the write has no rows for. By default they stay.
    pub fn with_other_partitions(mut self, others: OtherPartitions) -> Self {
        self.options.other_partitions = others;
        self
    }

    /// Sets whether the files of a partition hold its keys too. By default they do not, unless they are tables and other
    /// tools would get other values from the names of the folders, as for the text `007`.
    pub fn with_include_key(mut self, include: bool) -> Self {
        self.options.include_key = Some(include);
        self
    }

    /// Writes the rows in a uniformly random order, which depends only on their count and the seed.
    ///
    /// All rows are read before any is written, beyond 128 MiB into a temporary file beside the output.
    pub fn with_shuffle(mut self, shuffle: bool) -> Self {
        self.options.shuffle = shuffle;
        self
    }

    /// Sets the seed of the shuffle. The default is 0.
    pub fn with_seed(mut self, seed: u64) -> Self {
        self.options.seed = Some(seed);
        self
    }

    /// Sets how many threads encode and compress. The default, which zero also selects, is `POLARS_MAX_THREADS` or one
    /// for each core.
    pub fn with_n_threads(mut self, threads: usize) -> Self {
        self.settings.n_threads = NonZeroUsize::new(threads);
        self
    }

    /// Bounds the size of a record, and the header of an npy file to append to, as for a scan.
    pub fn with_limits(mut self, limits: Limits) -> Self {
        self.settings.limits = limits;
        self
    }

    crate::base::settings::storage_setter!();
    crate::base::settings::warning_setter!();

    /// Writes all batches of `reader`, in bounded memory.
    ///
    /// # Errors
    ///
    /// Fails if an output exists and may not be replaced, if the format cannot hold a column or a value, or if
    /// `reader` fails. No output appears then, and an old one stays as it was.
    pub fn write(&self, reader: impl RecordBatchReader + Send + 'static) -> Result<WriteSummary> {
        let run = self.start();
        if run.is_per_input()? {
            return Err(Error::invalid(
                "the destination is a folder; name a file in it, or a set of shards such as part@1",
            )
            .in_file(self.dest.display()));
        }
        let schema = reader.schema();
        let expected = schema.clone();
        let batches = reader.map(move |batch| {
            let batch = batch?;
            crate::columns::arrays::check_schema(&expected, &batch).map(|()| (0, batch))
        });
        run.write(Rows::new(schema, Box::new(batches)), &run.targets(None, std::iter::empty())?, &|| {})
    }

    pub(crate) fn start(&self) -> SinkRun {
        let context = Context::new(&self.settings).with_thread_budget();
        SinkRun { sink: self.clone(), context, adopted_format: Default::default() }
    }

    pub(crate) fn overwrites(&self) -> bool {
        self.options.overwrite
    }

    pub(crate) fn is_partitioned(&self) -> bool {
        !self.options.partition_by.is_empty()
    }

    /// Says whether the write reads all rows before it writes any.
    pub(crate) fn reorders(&self) -> bool {
        self.is_partitioned() || self.options.shuffle
    }

    #[cfg(feature = "python")]
    pub(crate) fn names_log(&self) -> bool {
        let format = self.options.to.as_deref().map(crate::formats::registry::output_by_name);
        format.is_some_and(|format| format.is_ok_and(|format| format.conventions().is_log))
    }

    pub(crate) fn appends(&self) -> bool {
        self.options.append
    }
}

impl<P: AsRef<Path>> From<P> for Sink {
    fn from(dest: P) -> Self {
        Self::new(dest)
    }
}
