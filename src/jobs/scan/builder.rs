//! The settings of a scan.

use std::num::NonZeroUsize;
use std::sync::Arc;

use arrow_array::{BooleanArray, RecordBatch};
use arrow_schema::{ArrowError, SchemaRef};

use super::filter::Predicate;
use super::options::{ScanOptions, scan_setters};
use crate::base::error::Result;
use crate::base::options::{FormatOptions, NamedOptions, collect};
use crate::base::settings::Settings;
use crate::columns::batching::RowOptions;
use crate::io::source::{ListingOptions, Source, listing_setters};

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
    pub(crate) sources: Vec<Source>,
    pub(crate) listing: ListingOptions,
    pub(crate) options: ScanOptions,
    pub(crate) rows: RowOptions,
    pub(crate) predicates: Vec<Predicate>,
    pub(crate) format_options: FormatOptions,
    pub(crate) settings: Settings,
    /// The columns get types that Polars can take.
    pub(crate) is_for_polars: bool,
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
            is_for_polars: false,
        }
        .redacted()
    }

    /// Returns a scan of other sources with the same settings.
    pub(crate) fn with_sources(&self, sources: impl IntoIterator<Item = impl Into<Source>>) -> Self {
        Self { sources: sources.into_iter().map(Into::into).collect(), ..self.clone() }.redacted()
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
            is_for_polars: false,
        }
        .redacted())
    }

    scan_setters!(self, self.options);
    listing_setters!(self, self.listing);

    /// Maps local files, so that values are views of them. That holds for long bytes and text in plain TFRecord, and for
    /// NumPy's numbers if they are aligned, in C order and in the machine's byte order. The checksums of mapped npz
    /// members are not checked.
    ///
    /// # Safety
    ///
    /// Nothing may change or cut a file while it is read, or while batches from it are alive.
    #[cfg(feature = "mmap")]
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
        self.predicates.push(Predicate::new(columns, predicate));
        self
    }

    /// Divides the rows into `count` consecutive ranges, and reads only range number `index`. The ranges are disjoint,
    /// complete, and about equal in stored bytes. All have the schema of the whole scan.
    pub fn with_shard(mut self, index: usize, count: usize) -> Self {
        self.options.shard = Some((index, count));
        self
    }

    /// Adds a first column that counts rows from `offset`.
    pub fn with_row_index(mut self, column: impl Into<String>, offset: u32) -> Self {
        (self.options.row_index_name, self.options.row_index_offset) = (Some(column.into()), offset);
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

    #[cfg(any(feature = "python", feature = "polars"))]
    pub(crate) fn for_polars(self) -> Self {
        Self { is_for_polars: true, ..self }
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
