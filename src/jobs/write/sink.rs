//! The settings of a write.

use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::base::limits::Limits;
use crate::base::options::{FormatOptions, collect, options};
use crate::base::settings::Settings;
use crate::io::source::expand_home;
use crate::io::storage;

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
    pub(crate) options: SinkOptions,
    pub(crate) format_options: FormatOptions,
    pub(crate) settings: Settings,
    /// The caller holds all rows anyway, so spooling them would save nothing.
    pub(crate) is_in_memory: bool,
    /// The rows go to standard output, and `dest` means nothing. Only the command sets this.
    pub(crate) is_standard_output: bool,
}

options! {
    pub(crate) struct SinkOptions {
        /// The format to write. In a conversion, `same` mirrors the source into a folder, with its formats, codecs, names and
        /// descriptions. Default: by the extension; parquet for a folder.
        #[option(value_name = "FORMAT")]
        pub to: Option<String>, with_format(name: impl Into<String>) => Some(name.into());

        /// Store the columns as this source or schema file stores those of their names: under the same keys, with the same
        /// kinds and encodings, and as feature lists or not. One that would change its kind is an error.
        #[option(python = "Paths | None", value_name = "SOURCE")]
        pub like: Vec<PathBuf>, with_like(source: impl Into<PathBuf>) => vec![source.into()];

        /// Replace outputs that exist. Otherwise one is an error, even if it appears during the write. Inputs are never
        /// replaced.
        pub overwrite: bool, with_overwrite(overwrite: bool);

        /// Add the rows to an npy file or to the runs of an event log, if those exist. A failure leaves the old rows.
        pub append: bool, with_append(append: bool);

        /// Make as many shards as it takes to have at most this many rows in each.
        pub max_rows_per_file: Option<usize>, with_max_rows_per_file(rows: usize);

        /// End each shard once it has this size. TFRecord counts before compression, and ArrayRecord after.
        pub approximate_bytes_per_file: Option<usize>, with_approximate_bytes_per_file(bytes: usize);

        /// Make a hive folder for each value of these columns. The destination is then a folder, with folders such as
        /// `day=2026-01-31`, and the write replaces those that it has rows for. The rows are grouped first, beyond
        /// 128 MiB in a temporary file.
        pub partition_by: Vec<String>,
            with_partition_by(columns: impl IntoIterator<Item = impl Into<String>>) => collect(columns);

        /// What becomes of the partitions that the write has no rows for.
        pub other_partitions: OtherPartitions, with_other_partitions(others: OtherPartitions);

        /// Keep the keys of a partition in its files too. Tables need that if other tools would get other values from
        /// the names of the folders, as for the text `007`. Default: if folder names would change their values.
        pub include_key: Option<bool>, with_include_key(include: bool);

        /// Write the rows in a uniformly random order, which depends only on their count and the seed. All are read
        /// first, beyond 128 MiB into a temporary file beside the output.
        pub shuffle: bool, with_shuffle(shuffle: bool);

        /// The seed of the shuffle. Default: 0.
        #[option(python = "int = 0")]
        pub seed: Option<u64>, with_seed(seed: u64);
    }
    setters: sink_setters
}

impl Sink {
    /// Writes to `dest`, in the format that its extension names. Missing folders are made.
    ///
    /// A name like `train@16` makes that many shards, `train-00000-of-00016` and so on.
    pub fn new(dest: impl AsRef<Path>) -> Self {
        Self::with_settings(dest.as_ref(), Settings::default())
    }

    pub(super) fn with_settings(dest: &Path, mut settings: Settings) -> Self {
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
    ) -> crate::base::error::Result<Self> {
        let sink = Self::with_settings(dest, handlers.take_from(&mut options)?);
        Ok(Self { options: options.take()?, format_options: options.into(), ..sink })
    }

    sink_setters!(self, self.options);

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

    pub(crate) fn overwrites(&self) -> bool {
        self.options.overwrite
    }

    /// Says whether the outputs take the format and the names of the inputs.
    pub(crate) fn mirrors(&self) -> bool {
        self.options.to.as_deref() == Some("same")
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
