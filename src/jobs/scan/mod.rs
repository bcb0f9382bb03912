//! Reads many files as one table.

mod added;
mod batches;
mod detached;
mod filter;
mod finding;
mod folder;
mod inspecting;
mod plan;
mod reading;
mod run;
#[cfg(feature = "cli")]
mod sampling;
pub(crate) mod saved;
mod slicing;
mod splitting;
pub(crate) mod training;
mod verify;

use std::num::NonZeroUsize;
use std::sync::Arc;

use arrow_array::{BooleanArray, RecordBatch};
use arrow_schema::{ArrowError, SchemaRef};
use serde::{Deserialize, Serialize};

use crate::base::error::{Error, Result};
use crate::base::hint;
use crate::base::options::{FormatOptions, NamedOptions};
use crate::base::settings::Settings;
use crate::columns::batching::RowOptions;
use crate::formats::registry::{self, FormatInfo};
use crate::interface::report::Report;
use crate::io::output::WriteSummary;
use crate::io::source::{ListingOptions, Source};

pub(crate) use batches::Batches;
pub use batches::ScanReader;
pub use detached::Plan;
pub(crate) use filter::Predicate;
pub(crate) use finding::FoundFiles;
pub(crate) use plan::{Query, ScanPlan};
pub(crate) use run::ScanRun;
pub use splitting::Split;

/// Reads many files as one table, on many threads and in order.
///
/// A scan holds only settings. Each call that reads lists the files anew, and gives its own warnings.
///
/// ```
/// use shardframe::Scan;
/// use shardframe::tfrecord::{Lists, ReadOptions};
///
/// let (schema, batches) = Scan::new("examples/data/clicks-*")
///     .with_tfrecord_options(ReadOptions::new().with_lists(Lists::Always))
///     .with_include_file_paths("shard")
///     .with_n_rows(10)
///     .collect()?;
/// assert!(schema.field_with_name("shard").is_ok());
/// assert_eq!(batches.iter().map(|batch| batch.num_rows()).sum::<usize>(), 10);
/// # Ok::<(), shardframe::Error>(())
/// ```
#[derive(Debug, Clone)]
pub struct Scan {
    sources: Vec<Source>,
    pub(crate) listing: ListingOptions,
    pub(crate) options: ScanOptions,
    pub(crate) rows: RowOptions,
    pub(crate) predicates: Vec<Predicate>,
    pub(crate) format_options: FormatOptions,
    pub(crate) settings: Settings,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct ScanOptions {
    format: Option<String>,
    split: Option<String>,
    include_file_paths: Option<String>,
    row_index_name: Option<String>,
    row_index_offset: u32,
    pub offset: i64,
    pub shard: Option<(usize, usize)>,
    pub hive_partitioning: Option<bool>,
    pub hive_schema: Option<SchemaRef>,
}

impl Scan {
    /// Scans a file, a folder, a glob, a shard set such as `train@128`, or any other [`Source`].
    pub fn new(source: impl Into<Source>) -> Self {
        Self::from_sources([source])
    }

    /// Scans several sources, in the order given.
    pub fn from_sources(sources: impl IntoIterator<Item = impl Into<Source>>) -> Self {
        Self {
            sources: sources.into_iter().map(Into::into).collect(),
            listing: ListingOptions::default(),
            options: ScanOptions::default(),
            rows: RowOptions::default(),
            predicates: Vec::new(),
            format_options: FormatOptions::default(),
            settings: Settings::default(),
        }
        .redacted()
    }

    fn redacted(mut self) -> Self {
        let plain = self.patterns().filter(|path| crate::io::storage::is_url(path)).collect();
        let options = Arc::make_mut(&mut self.settings.storage_options);
        options.share_between(self.sources.iter().filter_map(Source::pattern));
        self.sources.iter_mut().for_each(|source| source.redact(options, &plain));
        self
    }

    /// Takes all options by name, as Python and the CLI give them.
    #[cfg(feature = "cli")]
    pub(crate) fn from_options(sources: Vec<Source>, mut options: NamedOptions, handlers: Settings) -> Result<Self> {
        Ok(Self {
            sources,
            settings: handlers.take_from(&mut options)?,
            listing: options.take()?,
            options: options.take()?,
            rows: options.take()?,
            predicates: Vec::new(),
            format_options: options.into(),
        }
        .redacted())
    }

    /// Names the format, which is otherwise detected from the content of the first file.
    pub fn with_format(mut self, name: impl Into<String>) -> Self {
        self.options.format = Some(name.into());
        self
    }

    /// Chooses a split of a folder: a folder of the first level, a set of shards or a file, by its name. A TFDS
    /// folder needs it if it has several. The schema is inferred across all splits.
    ///
    /// It also takes TFDS's spellings: `all`, `train+test`, `train[:80%]` and `train[100:200]`.
    pub fn with_split(mut self, name: impl Into<String>) -> Self {
        self.options.split = Some(name.into());
        self
    }

    /// Maps npy and npz files, and does not copy numbers that are aligned, in C order and in the
    /// machine's byte order. The checksums of mapped npz members are not checked.
    ///
    /// # Safety
    ///
    /// Nothing may change or cut a file while it is read, or while batches from it are alive.
    pub unsafe fn with_memory_map(mut self, memory_map: bool) -> Self {
        self.settings.memory_map = memory_map;
        self
    }

    crate::columns::batching::reader_setters!();

    crate::base::settings::storage_setter!();

    /// Reads up to `len` rows from `offset`, which counts from the end if it is negative. It takes the place of
    /// [`with_n_rows`](Self::with_n_rows).
    ///
    /// The rows before it are counted as [`num_rows`](Self::num_rows) does, and not checked for damage. A row index
    /// still counts them. The read fails if the scan has a shard too, or if a stream is sliced from its end.
    pub fn with_slice(mut self, offset: i64, len: usize) -> Self {
        (self.options.offset, self.rows.n_rows) = (offset, Some(len));
        self
    }

    /// Keeps only the rows for which `predicate` is true. It gets batches of `columns`, which need not be among
    /// those that are read. Each call of this adds a further predicate.
    ///
    /// Records decode these columns first, and the others only for rows that pass. If all are hive keys or the file
    /// path, whole files are left out. A slice, a row limit and a row index count rows before any predicate.
    ///
    /// `predicate` runs on the thread that takes the batches, and must judge each row on its own.
    ///
    /// ```
    /// use arrow_array::cast::AsArray;
    /// use arrow_array::types::Int64Type;
    /// use arrow_array::BooleanArray;
    ///
    /// let clicked = shardframe::Scan::new("examples/data/clicks@2").with_predicate(["label"], |batch| {
    ///     Ok(BooleanArray::from_unary(batch.column(0).as_primitive::<Int64Type>(), |label| label == 1))
    /// });
    /// assert_eq!(clicked.num_rows()?, 50);
    /// # Ok::<(), shardframe::Error>(())
    /// ```
    pub fn with_predicate(
        mut self,
        columns: impl IntoIterator<Item = impl Into<String>>,
        predicate: impl Fn(&RecordBatch) -> Result<BooleanArray, ArrowError> + Send + Sync + 'static,
    ) -> Self {
        let columns = columns.into_iter().map(Into::into).collect();
        self.predicates.push(Predicate { columns, test: Arc::new(move |batch| Ok(predicate(batch)?)), is_hint: false });
        self
    }

    /// Divides the rows into `count` consecutive ranges, and reads only range number `index`. The ranges are disjoint,
    /// complete, and about equal in stored bytes. All have the schema of the whole scan.
    pub fn with_shard(mut self, index: usize, count: usize) -> Self {
        self.options.shard = Some((index, count));
        self
    }

    /// Adds a last column with the path of each row's file.
    pub fn with_include_file_paths(mut self, column: impl Into<String>) -> Self {
        self.options.include_file_paths = Some(column.into());
        self
    }

    /// Adds a first column that counts rows from `offset`.
    pub fn with_row_index(mut self, column: impl Into<String>, offset: u32) -> Self {
        (self.options.row_index_name, self.options.row_index_offset) = (Some(column.into()), offset);
        self
    }

    /// Sets whether folders such as `day=2026-01-31` add columns. By default they do if the source is one folder.
    pub fn with_hive_partitioning(mut self, enabled: bool) -> Self {
        self.options.hive_partitioning = Some(enabled);
        self
    }

    /// Sets the types of hive columns, which are otherwise inferred.
    pub fn with_hive_schema(mut self, schema: impl Into<SchemaRef>) -> Self {
        self.options.hive_schema = Some(schema.into());
        self
    }

    /// Sets the prefixes of the names that folders and globs skip. The default is `.` and `_`.
    pub fn with_hidden_file_prefix(mut self, prefixes: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.listing.hidden_file_prefix = prefixes.into_iter().map(Into::into).collect();
        self
    }

    /// Sets whether a set of shards that has gaps is read. By default a gap is an error.
    pub fn with_allow_missing_shards(mut self, allow: bool) -> Self {
        self.listing.allow_missing_shards = allow;
        self
    }

    /// Sets how many threads decode. The default, which zero also selects, is `POLARS_MAX_THREADS` or one for each
    /// core.
    pub fn with_n_threads(mut self, threads: usize) -> Self {
        self.settings.n_threads = NonZeroUsize::new(threads);
        self
    }

    /// Ends the work with [`Interrupted`](crate::ErrorKind::Interrupted) once `should_stop` is true.
    ///
    /// It is asked many times a second, on the thread that waits for results.
    pub fn with_interrupt(mut self, should_stop: impl Fn() -> bool + Send + Sync + 'static) -> Self {
        self.settings.should_stop = Some(Arc::new(should_stop));
        self
    }

    /// Infers the schema, and streams the rows in bounded memory.
    ///
    /// # Errors
    ///
    /// Fails if the sources match nothing, if an option does not apply to their format, or if no schema fits the
    /// sample. Later damage, and a row that does not fit the inferred schema, are errors of the batch that reaches them.
    pub fn reader(&self) -> Result<ScanReader> {
        let run = self.start();
        run.plan(&run.find()?, false)?.reader(&Query::default(), &run.context)
    }

    /// Reads all rows into memory. If the sample proves too small, it infers from all rows and starts again.
    ///
    /// # Errors
    ///
    /// Fails as [`reader`](Self::reader) does, at the first fault in reading order.
    pub fn collect(&self) -> Result<(SchemaRef, Vec<RecordBatch>)> {
        self.collect_as(Query::default())
    }

    pub(crate) fn collect_as(&self, query: Query) -> Result<(SchemaRef, Vec<RecordBatch>)> {
        let (run, query) = (self.start(), Query { is_collected: true, ..query });
        run.widening(&run.find()?, |plan| {
            let reader = plan.reader(&query, &run.context)?;
            Ok((reader.schema.clone(), reader.batches.collect::<Result<_>>()?))
        })
    }

    /// Returns how many rows a read would give, and decodes no column but those of a predicate.
    ///
    /// The count comes from a header, a footer, an index or TFDS's lengths, and otherwise from the lengths of records.
    ///
    /// # Errors
    ///
    /// Fails as [`reader`](Self::reader) does, but damage to what it does not read goes unseen.
    pub fn num_rows(&self) -> Result<u64> {
        let run = self.start();
        run.widening(&run.find()?, |plan| plan.num_rows(&run.context))
    }

    /// Counts the rows of each file, and describes no columns. Of a plain TFRecord file it reads only the lengths.
    ///
    /// # Errors
    ///
    /// Fails if what it reads is damaged, or if a file has other rows than its dataset states.
    pub fn count(&self) -> Result<Report> {
        let run = self.start();
        let found = run.find()?;
        let mut report = found.complete(found.reader.count(&run.request(&found))?)?;
        for (file, input) in report.files.iter_mut().zip(&found.listing.inputs) {
            if let Some(span) = &input.span {
                file.records = span.rows.end - span.rows.start;
            }
        }
        Ok(Report { records: report.files.iter().map(|file| file.records).sum(), ..report })
    }

    /// Writes `<shard>.idx` beside each plain TFRecord file, in the form that DALI reads. It replaces an old index.
    ///
    /// # Errors
    ///
    /// Fails for a file that is compressed, damaged or of another format. The indexes before it stay.
    pub fn index(&self) -> Result<WriteSummary> {
        let (mut run, indexed) = (ScanRun { keeps_splits_apart: true, ..self.start() }, registry::default_for_shards());
        let named = run.scan.options.format.get_or_insert_with(|| indexed.name().into());
        if named != indexed.name() {
            let error = Error::invalid(format!("only {} is indexed, not {named}", indexed.name()));
            return Err(error.with_hint(hint::remove("format")));
        }
        let found = run.find()?.of_whole_files()?;
        found.reader.index(&found.listing.inputs, &run.context)
    }

    /// Reads the rows with these numbers, counted over all files, in this order. It plans anew at each call, which a
    /// [`dataset`](Self::dataset) does once.
    ///
    /// It reads what a dataset does, and compressed records too, from the start of their file.
    ///
    /// # Errors
    ///
    /// Fails if a number is past the last row, if the format is columnar, or if the scan leaves out any rows.
    pub fn take(&self, rows: &[u64]) -> Result<RecordBatch> {
        if self.rows.n_rows.is_some() {
            return Err(Error::invalid("a row limit does not apply to taking rows").with_hint(hint::remove("n_rows")));
        }
        if self.options.offset != 0 || !self.predicates.is_empty() {
            return Err(Error::invalid("rows are taken from the whole scan, with no slice or predicate"));
        }
        if self.options.shard.is_some() {
            return Err(Error::invalid("rows are taken from the whole scan").with_hint(hint::remove("shard")));
        }
        let run = self.start();
        run.widening(&run.find()?, |plan| plan.take(rows, &run.context))
    }

    /// Returns the format of the files: the one that was named, or the one that their content shows.
    ///
    /// # Errors
    ///
    /// Fails if the sources match nothing, or if their content is of no known format.
    pub fn format(&self) -> Result<FormatInfo> {
        // No file is read, so there is no need to warn of any that is left out.
        let run = self.clone().with_warning_handler(|_| {}).start();
        Ok(FormatInfo::of(&*run.list_one_format()?.1))
    }

    pub(crate) fn patterns(&self) -> impl Iterator<Item = std::path::PathBuf> {
        self.sources.iter().filter_map(Source::pattern)
    }

    /// Returns the options that decide what the rows are.
    pub(crate) fn given_options(&self) -> NamedOptions {
        let mut options = self.format_options.named().clone();
        options.set(&self.options);
        options.set(&self.rows);
        options
    }
}

impl<P: AsRef<std::path::Path>> From<P> for Scan {
    fn from(path: P) -> Self {
        Self::new(path)
    }
}
