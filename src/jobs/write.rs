//! Writes batches to files, in any format.

use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use arrow_array::RecordBatchReader;
use arrow_schema::SchemaRef;
use serde::{Deserialize, Serialize};

use crate::base::context::Context;
use crate::base::error::{Error, Result};
use crate::base::options::{MeantFor, Options};
use crate::formats::registry;
use crate::formats::{ipc, npy, npz, tfrecord};
use crate::interface::Format;
use crate::io::compression::Compression;
use crate::io::output::{Numbered, Progress, Split, Targets, WriteSummary, Writing};
use crate::io::source::expand_home;
use crate::io::source::shards::{MAX_SHARDS, ShardSet};
use crate::io::storage;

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
    pub(crate) format_options: Options,
    meant_for: MeantFor,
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
    max_rows_per_file: Option<usize>,
    approximate_bytes_per_file: Option<usize>,
}

impl Sink {
    /// Writes to `dest`, in the format that its extension names. Missing folders are made.
    ///
    /// A name like `train@16` makes that many shards, `train-00000-of-00016` and so on.
    pub fn new(dest: impl AsRef<Path>) -> Self {
        let (mut dest, mut context) = (expand_home(dest.as_ref()), Context::default());
        context.conceal(&mut dest);
        Self {
            dest,
            options: SinkOptions::default(),
            format_options: Options::default(),
            meant_for: MeantFor::default(),
            context,
            is_in_memory: false,
        }
    }

    /// Takes all options by name, as Python and the CLI give them.
    #[cfg(feature = "cli")]
    pub(crate) fn from_options(dest: &Path, mut options: Options, mut context: Context) -> Result<Self> {
        context.configure(&mut options)?;
        let mut dest = expand_home(dest);
        context.conceal(&mut dest);
        Ok(Self {
            dest,
            options: options.take()?,
            format_options: options,
            meant_for: MeantFor::default(),
            context,
            is_in_memory: false,
        })
    }

    /// Names the format. By default a file's extension does, and a folder gets Parquet.
    pub fn with_format(mut self, name: impl Into<String>) -> Self {
        self.options.to = Some(name.into());
        self
    }

    /// Whether existing outputs may be replaced. If not, neither is one that appears during the write.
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

    /// How TFRecord is written. Options for any format but the one that is written are an error.
    pub fn with_tfrecord_options(mut self, options: tfrecord::WriteOptions) -> Self {
        self.meant_for.add("tfrecord");
        self.format_options.set(&options);
        self
    }

    /// How npy is written.
    pub fn with_npy_options(mut self, options: npy::WriteOptions) -> Self {
        self.meant_for.add("npy");
        self.format_options.set(&options);
        self
    }

    /// How npz is written.
    pub fn with_npz_options(mut self, options: npz::WriteOptions) -> Self {
        self.meant_for.add("npz");
        self.format_options.set(&options);
        self
    }

    /// How Arrow IPC is written.
    pub fn with_ipc_options(mut self, options: ipc::WriteOptions) -> Self {
        self.meant_for.add("ipc");
        self.format_options.set(&options);
        self
    }

    /// How Parquet is written.
    #[cfg(feature = "parquet")]
    pub fn with_parquet_options(mut self, options: crate::formats::parquet::WriteOptions) -> Self {
        self.meant_for.add("parquet");
        self.format_options.set(&options);
        self
    }

    /// How many threads encode. By default, and with zero, `POLARS_MAX_THREADS` or one for each core.
    pub fn with_n_threads(mut self, threads: usize) -> Self {
        self.context.n_threads = NonZeroUsize::new(threads);
        self
    }

    /// Bounds the size of a record, and the header of an npy file to append to, as for a scan.
    pub fn with_limits(mut self, limits: crate::Limits) -> Self {
        self.context.limits = limits;
        self
    }

    crate::base::context::storage_setter!();
    crate::base::context::warning_setter!();

    /// Writes all batches of `reader`, in bounded memory.
    pub fn write(&self, reader: impl RecordBatchReader + Send + 'static) -> Result<WriteSummary> {
        Self { context: self.context.new_run(), ..self.clone() }.write_in_run(reader)
    }

    fn write_in_run(&self, reader: impl RecordBatchReader + Send + 'static) -> Result<WriteSummary> {
        if self.is_per_input()? {
            return Err(Error::invalid("the destination is a folder; name a file in it").in_file(self.dest.display()));
        }
        let schema = reader.schema();
        let expected = schema.clone();
        let batches = reader.map(move |batch| {
            let batch = batch?;
            crate::columns::arrays::check_schema(&expected, &batch).map(|()| (0, batch))
        });
        let targets = self.targets(None, std::iter::empty())?;
        self.run(schema, Box::new(batches), &targets, Arc::new(|| {}))
    }

    fn is_folder(&self) -> Result<bool> {
        storage::check_writable(&self.dest)?;
        Ok(storage::ends_in_separator(&self.dest) || storage::is_folder(&self.dest, &self.context)?)
    }

    /// Whether each input of a conversion gets a file of its own.
    pub(crate) fn is_per_input(&self) -> Result<bool> {
        Ok(self.is_folder()? && self.options.max_rows_per_file.or(self.options.approximate_bytes_per_file).is_none())
    }

    /// A file that exists is itself, even with `@` in its name.
    fn named_set(&self) -> Result<Option<ShardSet<'_>>> {
        let is_free = !self.is_folder()? && storage::find(&self.dest, &self.context)?.is_none();
        Ok(ShardSet::of(&self.dest).filter(|_| is_free))
    }

    pub(crate) fn format(&self) -> Result<Arc<dyn Format>> {
        let set = self.named_set()?;
        let name = set.as_ref().map_or_else(|| self.dest.clone(), |set| format!("{}{}", set.prefix, set.suffix).into());
        let format = match (&self.options.to, registry::by_extension(&name)) {
            (Some(name), _) => registry::by_name(name),
            _ if self.is_folder()? => registry::by_name("parquet"),
            (None, Some(format)) => Ok(format),
            _ if set.is_some_and(|set| set.suffix.is_empty() || Compression::from_extension(&name).is_some()) => {
                registry::by_name("tfrecord")
            }
            _ => Err(Error::invalid("its extension names no format")
                .in_file(self.dest.display())
                .with_hint("name the format, or in a conversion give `to` or end it in / for one file per input")),
        }?;
        self.meant_for.check(format.name()).map(|()| format)
    }

    /// `per_input` has the paths, if [`is_per_input`](Self::is_per_input).
    pub(crate) fn targets<'a>(
        &self,
        per_input: Option<Vec<PathBuf>>,
        inputs: impl Iterator<Item = &'a Path>,
    ) -> Result<Targets> {
        let refuse = |message: &str| Error::invalid(message).in_file(self.dest.display());
        let (set, folder) = (self.named_set()?, self.dest.parent().unwrap_or(Path::new("")));
        let split = match (
            set.as_ref().and_then(|set| set.total),
            self.options.max_rows_per_file,
            self.options.approximate_bytes_per_file,
        ) {
            (None, None, None) if set.is_none() => None,
            (Some(count @ 1..=MAX_SHARDS), None, None) => Some(Split::Count(count as usize)),
            (None, Some(rows @ 1..), None) => Some(Split::Rows(rows)),
            (None, None, Some(bytes @ 1..)) => Some(Split::Bytes(bytes)),
            _ => {
                return Err(refuse("shards need one size above zero")
                    .with_hint("give one of @N (up to 99999), `max_rows_per_file` and `approximate_bytes_per_file`"));
            }
        };
        let (format, context) = (self.format()?, &self.context);
        let extension = format
            .extensions()
            .first()
            .filter(|_| format.name() != "tfrecord")
            .map(|extension| format!(".{extension}"));
        let targets = match (split, set) {
            (None, _) => Targets::given(per_input.unwrap_or_else(|| vec![self.dest.clone()]), context),
            (Some(split), Some(set)) => Targets::set(folder, set.prefix, set.suffix, split, context),
            (Some(split), None) if self.is_folder()? => {
                Targets::set(&self.dest, "part", &extension.unwrap_or_default(), split, context)
            }
            (Some(split), None) => {
                let name = self
                    .dest
                    .file_name()
                    .and_then(|name| name.to_str())
                    .ok_or_else(|| refuse("shards need a name in UTF-8"))?;
                // TensorFlow puts the number after `.tfrecord`. Other extensions must stay last to be found.
                let keeps_extension = registry::by_extension(&self.dest)
                    .is_some_and(|named| named.name() != "tfrecord")
                    || Compression::from_extension(&self.dest).is_some();
                let (prefix, suffix) = name.split_at(name.rfind('.').filter(|_| keeps_extension).unwrap_or(name.len()));
                Targets::set(folder, prefix, suffix, split, context)
            }
        };
        targets?.check(self.options.overwrite || self.options.append, inputs, context)
    }

    pub(crate) fn run(
        &self,
        schema: SchemaRef,
        batches: Numbered,
        targets: &Targets,
        on_progress: Progress,
    ) -> Result<WriteSummary> {
        let mut writing =
            Writing { on_progress, ..Writing::new(schema, batches, targets, &self.format_options, &self.context) };
        writing.is_sharded |= self.is_folder()?;
        writing.spool.is_in_memory = self.is_in_memory;
        if self.options.append { self.format()?.append(writing) } else { self.format()?.write(writing) }
    }

    pub(crate) fn overwrites(&self) -> bool {
        self.options.overwrite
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
