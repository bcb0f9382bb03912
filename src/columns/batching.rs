//! Provides what readers of every format do to batches: they choose columns, stop at a limit, and resize.

use std::collections::{HashMap, HashSet};
use std::num::NonZeroUsize;

use arrow_array::RecordBatch;
use arrow_schema::Schema;

use super::arrays::logical_bytes;
use super::joining::concat_batches;
use crate::base::error::{Error, Result, list_some, with_closest};
use crate::base::options::options;

/// Batches of one row are joined until they reach this many rows or bytes.
const JOINED_ROWS: usize = 256;
const JOINED_BYTES: usize = 4 << 20;
/// A block should have this many bytes for each column, if a record has no more than `ENTRY_BYTES` for each.
const BYTES_PER_COLUMN: usize = 16 << 10;
const ENTRY_BYTES: usize = 64;

options! {
    #[derive(Copy)]
    pub(crate) struct BatchSize {
        /// The rows in each batch, save the last and any that would exceed `batch_bytes`. Default: batches come as they
        /// are decoded, which saves a copy.
        #[option(name = "batch_size")]
        #[serde(rename = "batch_size")]
        pub rows: Option<NonZeroUsize>, with_batch_size(rows: usize) => std::num::NonZeroUsize::new(rows);

        /// About the most memory that a batch takes, unless it is one row. Once a loader has counted the rows,
        /// `batch_size` holds whatever the bytes. Default: 64 MiB.
        #[option(name = "batch_bytes")]
        #[serde(rename = "batch_bytes")]
        pub bytes: usize = 64 << 20, with_batch_bytes(bytes: usize);
    }
    setters: batch_setters
}

impl BatchSize {
    /// Returns how many bytes to decode at a time. A byte of varints can grow eightfold, and so can an empty
    /// string.
    pub fn block_bytes(&self) -> usize {
        (self.bytes / 16).clamp(1, 4 << 20)
    }

    /// Does the same for records of this size that give so many columns. Each batch costs a little for each column,
    /// so wide rows get larger blocks, if they are mostly keys and cannot grow much.
    pub fn block_bytes_for(&self, columns: usize, record_bytes: usize) -> usize {
        let wide = if record_bytes <= ENTRY_BYTES * columns { BYTES_PER_COLUMN * columns } else { 0 };
        wide.min(self.bytes / 2).max(self.block_bytes())
    }

    /// Makes the batches small, save for a wide table, where that would be slow.
    pub fn shrink(&mut self, columns: usize) {
        self.bytes = self.bytes.min((2 * BYTES_PER_COLUMN * columns).max(16 << 20));
    }
}

options! {
    /// These options choose the rows and columns to read, and the size of their batches.
    pub(crate) struct RowOptions {
        /// Read only these columns, in this order. With `message` and in a TFDS folder, a dotted path such as
        /// `steps.action` chooses a field within a column, which a query cannot push down.
        pub columns: Option<Vec<String>>,
            with_columns(names: impl IntoIterator<Item = impl Into<String>>) => Some(crate::base::options::collect(names));

        /// Stop after this many rows.
        pub n_rows: Option<usize>, with_n_rows(n_rows: usize);
    }
    flatten {
        pub size: BatchSize,
    }
    setters: row_setters
}

impl RowOptions {
    /// Returns the positions in `schema` of the chosen columns.
    pub fn projection(&self, schema: &Schema) -> Result<Vec<usize>> {
        self.columns
            .as_ref()
            .map_or_else(|| Ok((0..schema.fields().len()).collect()), |names| projection(schema, names))
    }
}

/// Defines the setters that all readers' builders share. The builder needs the fields `rows` and `settings`.
macro_rules! reader_setters {
    () => {
        crate::columns::batching::row_setters!(self, self.rows);
        crate::columns::batching::batch_setters!(self, self.rows.size);

        /// Sets the bounds on what the input may ask for.
        pub fn with_limits(mut self, limits: crate::base::limits::Limits) -> Self {
            self.settings.limits = limits;
            self
        }

        crate::base::settings::warning_setter!();
    };
}
pub(crate) use reader_setters;

/// Defines a format's `ReaderBuilder`, except for its `build` method.
macro_rules! reader_builder {
    () => {
        /// This builder configures and creates a [`Reader`].
        #[derive(Debug, Clone, Default)]
        pub struct ReaderBuilder {
            pub(super) options: super::ReadOptions,
            pub(super) rows: crate::columns::batching::RowOptions,
            pub(super) settings: crate::base::settings::Settings,
        }

        impl ReaderBuilder {
            /// Creates a builder that reads every row and column, with the default
            /// [`ReadOptions`](super::ReadOptions).
            pub fn new() -> Self {
                Self::default()
            }

            /// Sets the options that decide how the data becomes columns.
            pub fn with_options(mut self, options: super::ReadOptions) -> Self {
                self.options = options;
                self
            }

            crate::columns::batching::reader_setters!();
        }
    };
}
pub(crate) use reader_builder;

/// Makes a `RecordBatchReader` of a struct with the fields `schema` and `batches`.
macro_rules! batch_reader {
    ($name:ident $(<$stream:ident>)?) => {
        impl$(<$stream: std::io::Read>)? Iterator for $name$(<$stream>)? {
            type Item = Result<arrow_array::RecordBatch, arrow_schema::ArrowError>;

            fn next(&mut self) -> Option<Self::Item> {
                self.batches.next().map(|batch| Ok(batch?))
            }
        }

        impl$(<$stream: std::io::Read>)? arrow_array::RecordBatchReader for $name$(<$stream>)? {
            fn schema(&self) -> arrow_schema::SchemaRef {
                self.schema.clone()
            }
        }

        impl$(<$stream: std::io::Read>)? std::fmt::Debug for $name$(<$stream>)? {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.debug_struct(stringify!($name)).field("schema", &self.schema).finish_non_exhaustive()
            }
        }
    };
}
pub(crate) use batch_reader;

/// Makes a `RecordBatchWriter` of a format's `Writer`, whose schema is in the field given.
macro_rules! batch_writer {
    ($($field:ident).+ $(, $bound:ident)?) => {
        impl<W: std::io::Write $(+ $bound)?> arrow_array::RecordBatchWriter for Writer<W> {
            fn write(&mut self, batch: &arrow_array::RecordBatch) -> Result<(), arrow_schema::ArrowError> {
                Ok(Writer::write(self, batch)?)
            }

            fn close(self) -> Result<(), arrow_schema::ArrowError> {
                Ok(self.finish().map(drop)?)
            }
        }

        impl<W: std::io::Write> std::fmt::Debug for Writer<W> {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.debug_struct("Writer").field("schema", &self.$($field).+).finish_non_exhaustive()
            }
        }
    };
}
pub(crate) use batch_writer;

/// Returns the positions of `names` in `schema`.
pub(crate) fn projection(schema: &Schema, names: &[String]) -> Result<Vec<usize>> {
    let fields = schema.fields();
    let positions: HashMap<_, _> = fields.iter().enumerate().map(|(index, field)| (field.name(), index)).collect();
    let mut seen = HashSet::new();
    let find = |name: &String| match positions.get(name) {
        Some(&index) if seen.insert(index) => Ok(index),
        Some(_) => Err(Error::invalid(format!("column {name:?} is asked for twice"))),
        None => {
            let known = list_some(fields.iter().map(|field| format!("{:?}", field.name())), fields.len());
            // Inference over more records may yet find the column.
            let name = with_closest(name, fields.iter().map(|field| field.name().as_str()));
            Err(Error::drift(format!("there is no column {name}; the columns are {known}")))
        }
    };
    names.iter().map(find).collect()
}

/// Says whether a dotted path means the column `name`, or a field within it.
pub(crate) fn is_within(path: &str, name: &str) -> bool {
    path.strip_prefix(name).is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
}

/// Replaces each dotted path with the column of `schema` that it lies in. A column stands where it is first mentioned.
pub(crate) fn outer_names(paths: &[String], schema: &Schema) -> Vec<String> {
    let outer = |path: &String| {
        let names = schema.fields().iter().map(|field| field.name());
        names.into_iter().find(|name| is_within(path, name)).unwrap_or(path).clone()
    };
    let mut seen = HashSet::new();
    paths.iter().map(outer).filter(|name| seen.insert(name.clone())).collect()
}

/// This iterator cuts and joins batches to size, and ends at a row limit or after an error.
pub(crate) struct Rebatch<I> {
    /// The source is dropped at the end, which stops whatever reads ahead.
    source: Option<I>,
    pub size: BatchSize,
    rows_left: usize,
    /// This holds the rest of the last batch, and the bytes in one of its rows.
    rest: Option<(RecordBatch, usize)>,
    error: Option<Error>,
    /// If this is set, batches of one row are joined even when no size was asked for. Per-sample files give those.
    pub joins_single_rows: bool,
}

impl<I: Iterator<Item = Result<RecordBatch>>> Rebatch<I> {
    pub fn new(source: I, size: BatchSize, n_rows: Option<usize>) -> Self {
        Self {
            source: Some(source),
            size,
            rows_left: n_rows.unwrap_or(usize::MAX),
            rest: None,
            error: None,
            joins_single_rows: false,
        }
    }

    /// Returns what was taken from the source and not yet yielded.
    #[cfg(feature = "async")]
    pub fn into_rest(self) -> Option<Result<RecordBatch>> {
        self.rest.map(|(batch, _)| Ok(batch)).or(self.error.map(Err))
    }

    /// Takes up to `rows` rows that fit in `room`, and returns them with their size in bytes.
    fn take(&mut self, rows: usize, room: usize) -> Option<(RecordBatch, usize)> {
        while self.rest.is_none() && self.rows_left > 0 {
            match self.source.as_mut()?.next() {
                Some(Ok(batch)) if batch.num_rows() == 0 => {}
                Some(Ok(batch)) => {
                    let may_join = self.size.rows.is_some() || batch.num_rows() == 1 || room < usize::MAX;
                    let row_bytes = if may_join { logical_bytes(&batch) / batch.num_rows() } else { 0 };
                    self.rest = Some((batch, row_bytes));
                }
                end => {
                    self.error = end.and_then(Result::err);
                    self.source = None;
                }
            }
        }
        let (mut batch, row_bytes) = self.rest.take_if(|(_, row_bytes)| *row_bytes <= room)?;
        let rows = rows.min(room / row_bytes.max(1)).max(1).min(self.rows_left).min(batch.num_rows());
        self.rows_left -= rows;
        if rows < batch.num_rows() {
            self.rest = Some((batch.slice(rows, batch.num_rows() - rows), row_bytes));
            batch = batch.slice(0, rows);
        }
        if self.rows_left == 0 {
            (self.source, self.rest) = (None, None);
        }
        Some((batch, rows * row_bytes))
    }
}

impl<I: Iterator<Item = Result<RecordBatch>>> Iterator for Rebatch<I> {
    type Item = Result<RecordBatch>;

    fn next(&mut self) -> Option<Self::Item> {
        let mut wanted = self.size.rows.map_or(usize::MAX, NonZeroUsize::get);
        let (mut slices, mut bytes) = (Vec::new(), 0);
        let room =
            |size: BatchSize, bytes: usize| if bytes == 0 { usize::MAX } else { size.bytes.saturating_sub(bytes) };
        while let Some((slice, slice_bytes)) = self.take(wanted, room(self.size, bytes)) {
            wanted -= slice.num_rows();
            bytes += slice_bytes;
            let joins =
                self.joins_single_rows && slice.num_rows() == 1 && slices.len() < JOINED_ROWS && bytes < JOINED_BYTES;
            slices.push(slice);
            if (self.size.rows.is_none() && !joins) || wanted == 0 {
                break;
            }
        }
        match slices.as_slice() {
            [] => self.error.take().map(Err),
            [_] => slices.pop().map(Ok),
            [first, ..] => Some(concat_batches(first.schema_ref(), &slices)),
        }
    }
}
