//! Reads many files as one table.

mod added;
mod batches;
mod finding;
pub(crate) mod folder;
mod plan;
mod splitting;
mod verify;

use std::num::NonZeroUsize;
use std::sync::Arc;

use arrow_array::RecordBatch;
use arrow_schema::SchemaRef;
use serde::{Deserialize, Serialize};

use crate::base::context::Context;
use crate::base::error::{Error, Result};
use crate::base::options::{MeantFor, Options};
use crate::columns::batching::RowOptions;
use crate::formats::registry;
use crate::formats::{npy, npz, tfrecord};
use crate::interface::report::Report;
use crate::interface::{Format, Planning};
use crate::io::input::Input;
use crate::io::output::WriteSummary;
use crate::io::source::{Listing, ListingOptions, Source};

pub(crate) use batches::Batches;
pub use batches::ScanReader;
pub(crate) use plan::{Plan, Query};

/// Reads many files as one table, on many threads and in order.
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
    pub(crate) format_options: Options,
    meant_for: MeantFor,
    pub(crate) context: Context,
    /// Only the unsafe setter decides this, whatever a deserialized option says.
    memory_map: bool,
    /// The job treats each file on its own, so it may take all splits without being asked to.
    pub(crate) keeps_splits_apart: bool,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct ScanOptions {
    format: Option<String>,
    split: Option<String>,
    include_file_paths: Option<String>,
    row_index_name: Option<String>,
    row_index_offset: u32,
    pub shard: Option<(usize, usize)>,
    pub hive_partitioning: Option<bool>,
    pub hive_schema: Option<SchemaRef>,
}

/// The files of a scan, and their format.
pub(crate) struct Found {
    pub listing: Listing,
    pub format: Arc<dyn Format>,
    /// If a split was chosen, the files of all splits.
    pub every_split: Vec<Input>,
}

fn whole_files_only() -> Error {
    Error::invalid("a slice of a split applies only to calls that give rows").with_hint("check `split`")
}

impl Found {
    fn of_whole_files(self) -> Result<Self> {
        if self.listing.inputs.iter().any(|input| input.span.is_some()) { Err(whole_files_only()) } else { Ok(self) }
    }

    fn checked(&self, report: Report) -> Result<Report> {
        self.listing.inputs.iter().zip(&report.files).try_for_each(|(input, file)| input.check_rows(file.records))?;
        Ok(report)
    }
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
            format_options: Options::default(),
            meant_for: MeantFor::default(),
            context: Context::default(),
            memory_map: false,
            keeps_splits_apart: false,
        }
        .concealed()
    }

    fn concealed(mut self) -> Self {
        let plain = self.patterns().filter(|path| crate::io::storage::is_url(path)).collect();
        let options = Arc::make_mut(&mut self.context.storage_options);
        self.sources.iter_mut().for_each(|source| source.conceal(options, &plain));
        self
    }

    /// Takes all options by name, as Python and the CLI give them.
    #[cfg(feature = "cli")]
    pub(crate) fn from_options(sources: Vec<Source>, mut options: Options, mut context: Context) -> Result<Self> {
        context.configure(&mut options)?;
        Ok(Self {
            sources,
            listing: options.take()?,
            options: options.take()?,
            rows: options.take()?,
            format_options: options,
            meant_for: MeantFor::default(),
            memory_map: false,
            keeps_splits_apart: false,
            context,
        }
        .concealed())
    }

    /// Names the format, which is otherwise detected from the content of the first file.
    pub fn with_format(mut self, name: impl Into<String>) -> Self {
        self.options.format = Some(name.into());
        self
    }

    /// How TFRecord records become columns. Options for any format but that of the files are an error.
    pub fn with_tfrecord_options(mut self, options: tfrecord::ReadOptions) -> Self {
        self.meant_for.add("tfrecord");
        self.format_options.set(&options);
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

    /// What is read from TensorBoard's event files.
    pub fn with_events_options(mut self, options: crate::formats::events::ReadOptions) -> Self {
        self.meant_for.add("events");
        self.format_options.set(&options);
        self
    }

    /// How npy files become columns.
    pub fn with_npy_options(mut self, mut options: npy::ReadOptions) -> Self {
        options.arrays.memory_map = self.memory_map;
        self.meant_for.add("npy");
        self.format_options.set(&options);
        self
    }

    /// How npz archives become columns.
    pub fn with_npz_options(mut self, mut options: npz::ReadOptions) -> Self {
        options.arrays.memory_map = self.memory_map;
        self.meant_for.add("npz");
        self.format_options.set(&options);
        self
    }

    /// Maps npy and npz files, and does not copy numbers that are aligned, in C order and in the
    /// machine's byte order. The checksums of mapped npz members are not checked.
    ///
    /// # Safety
    ///
    /// Nothing may change or cut a file while it is read, or while batches from it are alive.
    pub unsafe fn with_memory_map(mut self, memory_map: bool) -> Self {
        #[derive(Default, Serialize)]
        struct Mapping {
            memory_map: bool,
        }
        self.memory_map = memory_map;
        self.format_options.set(&Mapping { memory_map });
        self
    }

    crate::columns::batching::reader_setters!();

    crate::base::context::storage_setter!();

    /// Gives only run number `index` of `count` runs of rows, which are disjoint, complete, and about equal
    /// in stored bytes. All have the schema of the whole scan.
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

    /// Whether folders such as `day=2026-01-31` add columns. By default they do if the source is one folder.
    pub fn with_hive_partitioning(mut self, enabled: bool) -> Self {
        self.options.hive_partitioning = Some(enabled);
        self
    }

    /// Sets the types of hive columns, which are otherwise inferred.
    pub fn with_hive_schema(mut self, schema: impl Into<SchemaRef>) -> Self {
        self.options.hive_schema = Some(schema.into());
        self
    }

    /// Folders and globs skip names with these prefixes. The default is `.` and `_`.
    pub fn with_hidden_file_prefix(mut self, prefixes: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.listing.hidden_file_prefix = prefixes.into_iter().map(Into::into).collect();
        self
    }

    /// Whether to read a set of shards that has gaps.
    pub fn with_allow_missing_shards(mut self, allow: bool) -> Self {
        self.listing.allow_missing_shards = allow;
        self
    }

    /// How many threads decode. By default, and with zero, `POLARS_MAX_THREADS` or one for each core.
    pub fn with_n_threads(mut self, threads: usize) -> Self {
        self.context.n_threads = NonZeroUsize::new(threads);
        self
    }

    /// Ends the work with [`Interrupted`](crate::ErrorKind::Interrupted) once `should_stop` is true.
    ///
    /// It is asked many times a second, on the thread that waits for results.
    pub fn with_interrupt(mut self, should_stop: impl Fn() -> bool + Send + Sync + 'static) -> Self {
        self.context.should_stop = Some(Arc::new(should_stop));
        self
    }

    /// Infers the schema, and streams the rows in bounded memory.
    ///
    /// A row that does not fit a schema inferred from a sample is an error.
    pub fn reader(&self) -> Result<ScanReader> {
        let scan = self.new_run();
        scan.plan(&scan.find()?, false)?.reader(&Query::default(), &scan.context)
    }

    /// Reads all rows into memory. If the sample proves too small, it infers from all rows and starts again.
    pub fn collect(&self) -> Result<(SchemaRef, Vec<RecordBatch>)> {
        self.collect_as(Query::default())
    }

    pub(crate) fn collect_as(&self, query: Query) -> Result<(SchemaRef, Vec<RecordBatch>)> {
        let (scan, query) = (self.new_run(), Query { is_collected: true, ..query });
        scan.widening(&scan.find()?, |plan| {
            let reader = plan.reader(&query, &scan.context)?;
            Ok((reader.schema.clone(), reader.batches.collect::<Result<_>>()?))
        })
    }

    /// Describes the files and their columns, from every record of a TFRecord file or the headers of arrays.
    pub fn inspect(&self) -> Result<Report> {
        let scan = self.new_run();
        let found = scan.find()?.of_whole_files()?;
        let report = found.checked(found.format.inspect(&scan.planning(&found, None, true))?)?;
        Ok(Report { storage_options: Arc::clone(&self.context.storage_options), ..report })
    }

    /// As [`inspect`](Self::inspect), with no features. Of a plain TFRecord file it reads only the lengths.
    pub fn count(&self) -> Result<Report> {
        let scan = self.new_run();
        let found = scan.find()?;
        let mut report = found.checked(found.format.count(&scan.planning(&found, None, true))?)?;
        for (file, input) in report.files.iter_mut().zip(&found.listing.inputs) {
            if let Some(span) = &input.span {
                file.records = span.rows.end - span.rows.start;
            }
        }
        Ok(Report { records: report.files.iter().map(|file| file.records).sum(), ..report })
    }

    /// Writes `<shard>.idx` beside each plain TFRecord file, in the form that DALI reads.
    pub fn index(&self) -> Result<WriteSummary> {
        if let Some(other) = self.options.format.as_deref().filter(|&name| name != "tfrecord") {
            return Err(
                crate::Error::invalid(format!("only tfrecord is indexed, not {other}")).with_hint("remove `format`")
            );
        }
        let scan = Self { keeps_splits_apart: true, ..self.new_run() }.with_format("tfrecord");
        let found = scan.find()?.of_whole_files()?;
        tfrecord::random::index(&found.listing.inputs, &scan.format_options.parse("indexing")?, &scan.context)
    }

    /// The TFRecord records with these numbers, counted over all files, in this order.
    ///
    /// It uses an index that is not stale, and otherwise hops over the headers of records. A compressed
    /// file is read from its start.
    pub fn take(&self, rows: &[u64]) -> Result<RecordBatch> {
        if self.rows.n_rows.is_some() {
            return Err(crate::Error::invalid("a row limit does not apply to taking rows").with_hint("remove `n_rows`"));
        }
        if self.options.shard.is_some() {
            return Err(crate::Error::invalid("rows are taken from the whole scan").with_hint("remove `shard`"));
        }
        let scan = self.new_run();
        scan.widening(&scan.find()?, |plan| plan.take(rows, &scan.context))
    }

    /// The format of the files: the one that was named, or the one that their content shows.
    pub fn format(&self) -> Result<registry::FormatInfo> {
        // No file is read, so none is left out.
        let scan = Self { keeps_splits_apart: true, ..self.new_run() }.with_warning_handler(|_| {});
        Ok(registry::FormatInfo::of(&*scan.find()?.format))
    }

    /// The same scan, with nothing yet listed or warned of.
    pub(crate) fn new_run(&self) -> Self {
        Self { context: self.context.new_run(), ..self.clone() }
    }

    pub(crate) fn patterns(&self) -> impl Iterator<Item = std::path::PathBuf> {
        self.sources.iter().filter_map(Source::pattern)
    }

    /// Those that decide what the rows are.
    pub(crate) fn given_options(&self) -> Options {
        let mut options = self.format_options.clone();
        options.set(&self.options);
        options.set(&self.rows);
        options
    }

    /// Whether no column is left out or added.
    pub(crate) fn gives_all_and_only_data(&self, found: &Found) -> Result<bool> {
        Ok(self.rows.columns.is_none() && added::Added::new(&self.options, &found.listing)?.is_empty())
    }

    fn planning<'a>(&'a self, found: &'a Found, columns: Option<&'a [String]>, is_thorough: bool) -> Planning<'a> {
        Planning {
            inputs: &found.listing.inputs,
            every_split: if found.every_split.is_empty() { &found.listing.inputs } else { &found.every_split },
            root: found.listing.root.as_deref(),
            may_prune: false,
            options: &self.format_options,
            columns,
            n_rows: self.rows.n_rows,
            is_thorough,
            context: &self.context,
        }
    }

    /// Runs `job`, and once more on a schema from all rows if that of the sample does not hold.
    pub(crate) fn widening<T>(&self, found: &Found, job: impl Fn(&Plan) -> Result<T>) -> Result<T> {
        let plan = self.plan(found, false)?;
        let can_reread = found.listing.inputs.iter().all(|input| input.size().is_some());
        match job(&plan) {
            Err(error) if error.is_drift() && plan.is_guess() && can_reread => {
                plan.warn_of_mistyped(&self.context);
                self.context.check_interrupt()?;
                job(&self.plan(found, true)?)
            }
            result => result,
        }
    }
}

impl<P: AsRef<std::path::Path>> From<P> for Scan {
    fn from(path: P) -> Self {
        Self::new(path)
    }
}
