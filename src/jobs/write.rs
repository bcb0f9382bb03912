//! Writes batches to files, in any format.

use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use arrow_array::RecordBatchReader;
use arrow_schema::SchemaRef;
use serde::{Deserialize, Serialize};

use crate::base::context::Context;
use crate::base::error::{Error, Result};
use crate::base::hint::{self, option};
use crate::base::limits::Limits;
use crate::base::options::FormatOptions;
use crate::base::settings::Settings;
use crate::columns::media::Meanings;
use crate::formats::registry;
use crate::interface::format::Format;
use crate::io::compression::Compression;
use crate::io::output::{Numbered, Partitioning, Progress, Sharding, Targets, WriteRequest, WriteSummary};
use crate::io::source::expand_home;
use crate::io::source::shards::{MAX_SHARDS, ShardSet};
use crate::io::storage;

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

    /// Adds the rows to an npy file, if it exists. A failure leaves the old rows as they were.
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
    /// [`with_overwrite`](Self::with_overwrite), the write replaces all partitions that the folder had.
    pub fn with_partition_by(mut self, columns: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.options.partition_by = columns.into_iter().map(Into::into).collect();
        self
    }

    /// Sets whether the files of a partition hold its keys too. By default they do not, unless they are tables and the
    /// names of the folders would give other values back, as for the text `007`.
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
        run.write(schema, Box::new(batches), &run.targets(None, std::iter::empty())?, Meanings::new(), Arc::new(|| {}))
    }

    pub(crate) fn start(&self) -> SinkRun {
        SinkRun { sink: self.clone(), context: Context::new(&self.settings).with_thread_budget() }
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

    pub(crate) fn appends(&self) -> bool {
        self.options.append
    }
}

/// A copy of a sink that a job may adjust, with the state of its run.
pub(crate) struct SinkRun {
    pub sink: Sink,
    pub context: Context,
}

impl SinkRun {
    fn is_folder(&self) -> Result<bool> {
        storage::check_writable(&self.sink.dest)?;
        let dest = &self.sink.dest;
        Ok(!self.sink.is_standard_output
            && (storage::ends_in_separator(dest) || storage::is_folder(dest, &self.context)?))
    }

    /// Says whether each input of a conversion gets a file of its own.
    pub fn is_per_input(&self) -> Result<bool> {
        let options = &self.sink.options;
        if options.seed.is_some() && !options.shuffle {
            let error = Error::invalid(format!("{} applies only to a shuffle", option("seed")));
            return Err(error.with_hint(format!("give {}", option("shuffle").flag(true))));
        }
        let is_per_input = self.is_folder()?
            && !self.sink.is_partitioned()
            && !self.format()?.conventions().names_its_files
            && options.max_rows_per_file.or(options.approximate_bytes_per_file).is_none();
        if is_per_input && options.shuffle {
            return Err(Error::invalid("a shuffle mixes the rows of all inputs, so they have no outputs of their own")
                .in_file(self.sink.dest.display())
                .with_hint(format!("name a file or a set such as train@16, or give {}", option("max_rows_per_file"))));
        }
        Ok(is_per_input)
    }

    /// Returns the shard set that the destination names. A file that exists is no set, even with `@` in its name.
    fn named_set(&self) -> Result<Option<ShardSet<'_>>> {
        if self.is_folder()? || storage::find(&self.sink.dest, &self.context)?.is_some() {
            return Ok(None);
        }
        Ok(ShardSet::of(&self.sink.dest))
    }

    pub fn format(&self) -> Result<Arc<dyn Format>> {
        let set = self.named_set()?;
        let name =
            set.as_ref().map_or_else(|| self.sink.dest.clone(), |set| format!("{}{}", set.prefix, set.suffix).into());
        match (&self.sink.options.to, registry::output_by_extension(&name)) {
            (Some(name), _) => registry::output_by_name(name),
            _ if self.sink.is_standard_output => Ok(registry::default_for_standard_output()),
            (None, Some(format)) if self.sink.is_partitioned() => Ok(format),
            _ if self.is_folder()? || self.sink.is_partitioned() => registry::default_for_folders(),
            (None, Some(format)) => Ok(format),
            _ if set.is_some_and(|set| set.suffix.is_empty() || Compression::from_extension(&name).is_some()) => {
                Ok(registry::default_for_shards())
            }
            _ => Err(Error::invalid(format!("its extension is none of {}", registry::output_extensions().join(", ")))
                .in_file(self.sink.dest.display())
                .with_hint(format!(
                    "name the format, or in a conversion give {} or end it in / for one file per input",
                    option("to")
                ))),
        }
    }

    /// Names and checks the outputs. `per_input` has their paths if [`is_per_input`](Self::is_per_input) is true.
    pub fn targets<'a>(
        &self,
        per_input: Option<Vec<PathBuf>>,
        inputs: impl Iterator<Item = &'a Path>,
    ) -> Result<Targets> {
        let refuse = |message: &str| Error::invalid(message).in_file(self.sink.dest.display());
        let (set, folder) = (self.named_set()?, self.sink.dest.parent().unwrap_or(Path::new("")));
        let sharding = match (
            set.as_ref().and_then(|set| set.total),
            self.sink.options.max_rows_per_file,
            self.sink.options.approximate_bytes_per_file,
        ) {
            (None, None, None) if set.is_none() => None,
            (Some(count @ 1..=MAX_SHARDS), None, None) => Some(Sharding::Count(count as usize)),
            (None, Some(rows @ 1..), None) => Some(Sharding::Rows(rows)),
            (None, None, Some(bytes @ 1..)) => Some(Sharding::Bytes(bytes)),
            _ => {
                return Err(refuse("shards need one size above zero").with_hint(format!(
                    "give one of @N (up to 99999), {} and {}",
                    option("max_rows_per_file"),
                    option("approximate_bytes_per_file")
                )));
            }
        };
        let (format, context) = (self.format()?, &self.context);
        let extension = shard_suffix(&*format);
        let (options, conventions) = (&self.sink.options, format.conventions());
        if options.include_key.is_some() && !self.sink.is_partitioned() {
            return Err(Error::invalid("there are no partitions").with_hint(hint::remove("include_key")));
        }
        if self.sink.is_standard_output {
            if !conventions.streams || sharding.is_some() || self.sink.is_partitioned() || options.append {
                return Err(Error::invalid("standard output takes one stream of ndjson, ipc or tfrecord"));
            }
            return Ok(Targets::standard_output());
        }
        if self.sink.is_partitioned() || conventions.names_its_files {
            let takes_size = self.sink.is_partitioned() && matches!(sharding, Some(Sharding::Rows(_)));
            if (sharding.is_some() && !takes_size)
                || options.append
                || (self.sink.is_partitioned() && conventions.names_its_files)
            {
                let hint = format!(
                    "name a folder, with no @N; only {} limits the size of a partition's files",
                    option("max_rows_per_file")
                );
                return Err(refuse(
                    "this write makes a file for each partition or run, so it cannot be sharded or appended to",
                )
                .with_hint(hint));
            }
            let inputs: Vec<_> = inputs.map(Path::to_owned).collect();
            let mut targets = Targets::folder(&self.sink.dest, inputs.clone());
            if self.sink.is_partitioned() {
                targets = targets.replacing_partitions(self.partitioning(&*format).old_files(context)?);
            }
            return targets.check(options.overwrite, inputs.iter().map(PathBuf::as_path), context);
        }
        let targets = match (sharding, set) {
            (None, _) => Targets::given(per_input.unwrap_or_else(|| vec![self.sink.dest.clone()]), context),
            (Some(sharding), Some(set)) => Targets::set(folder, set.prefix, set.suffix, sharding, context),
            (Some(sharding), None) if self.is_folder()? => {
                Targets::set(&self.sink.dest, "part", &extension, sharding, context)
            }
            (Some(sharding), None) => {
                let name = self
                    .sink
                    .dest
                    .file_name()
                    .and_then(|name| name.to_str())
                    .ok_or_else(|| refuse("shards need a name in UTF-8"))?;
                // Most extensions must stay last to be recognized.
                let keeps_extension = Compression::from_extension(&self.sink.dest).is_some()
                    || registry::output_by_extension(&self.sink.dest)
                        .is_some_and(|named| !named.conventions().numbers_follow_extension);
                let (prefix, suffix) = match name.rfind('.') {
                    Some(dot) if keeps_extension => name.split_at(dot),
                    _ => (name, ""),
                };
                Targets::set(folder, prefix, suffix, sharding, context)
            }
        };
        targets?.check(self.sink.options.overwrite || self.sink.options.append, inputs, context)
    }

    fn partitioning(&self, format: &dyn Format) -> Partitioning<'_> {
        let SinkOptions { partition_by, include_key, max_rows_per_file, .. } = &self.sink.options;
        Partitioning {
            folder: &self.sink.dest,
            keys: partition_by,
            include_key: *include_key,
            takes_any_columns: format.conventions().takes_any_columns,
            max_rows_per_file: *max_rows_per_file,
            suffix: shard_suffix(format),
        }
    }

    pub fn write(
        &self,
        schema: SchemaRef,
        batches: Numbered,
        targets: &Targets,
        meanings: Meanings,
        on_progress: Progress,
    ) -> Result<WriteSummary> {
        let mut writing = WriteRequest {
            on_progress,
            meanings,
            ..WriteRequest::new(schema, batches, targets, &self.sink.format_options, &self.context)
        };
        writing.is_sharded |= self.is_folder()?;
        writing.spool.is_in_memory = self.sink.is_in_memory;
        let format = self.format()?;
        if self.sink.options.shuffle {
            // The format must refuse a column now, and not after all rows have been read. Keys may be no columns there.
            if !self.sink.is_partitioned() {
                format.write(writing.to_check(writing.schema.clone()))?;
            }
            writing = writing.shuffled(self.sink.options.seed.unwrap_or(0))?;
        }
        if self.sink.is_partitioned() {
            return self.partitioning(&*format).run(writing, |request| format.write(request));
        }
        if self.sink.options.append { format.append(writing) } else { format.write(writing) }
    }
}

/// Returns the end of a shard's name, for a set that the user has not named.
fn shard_suffix(format: &dyn Format) -> String {
    match format.extensions().first() {
        Some(extension) if !format.conventions().numbers_follow_extension => format!(".{extension}"),
        _ => String::new(),
    }
}

impl<P: AsRef<Path>> From<P> for Sink {
    fn from(dest: P) -> Self {
        Self::new(dest)
    }
}
