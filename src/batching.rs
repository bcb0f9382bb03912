//! What readers of every format do to batches: choose columns, stop at a limit, and resize.

use std::collections::{HashMap, HashSet};
use std::num::NonZeroUsize;

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, GenericListArray, OffsetSizeTrait, RecordBatch};
use arrow_schema::{DataType, Schema};
use arrow_select::concat::concat_batches;
use serde::{Deserialize, Serialize};

use crate::error::{Error, Result, list_some};

#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct BatchSize {
    /// Without it, batches keep the size in which they were decoded.
    #[serde(rename = "batch_size")]
    pub rows: Option<NonZeroUsize>,
    #[serde(rename = "batch_bytes")]
    pub bytes: usize,
}

impl Default for BatchSize {
    fn default() -> Self {
        Self { rows: None, bytes: 64 << 20 }
    }
}

impl BatchSize {
    /// How much input to decode at a time. A byte of varints can grow eightfold, an empty string as much.
    pub fn block_bytes(&self) -> usize {
        (self.bytes / 16).clamp(1, 4 << 20)
    }
}

/// Which rows and columns to give, in what batches.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct RowOptions {
    pub columns: Option<Vec<String>>,
    pub n_rows: Option<usize>,
    #[serde(flatten)]
    pub size: BatchSize,
}

/// The setters that all readers' builders share, over their fields `rows` and `context`.
macro_rules! reader_setters {
    () => {
        /// Gives only these columns, in this order. The others are skipped, not decoded.
        pub fn with_columns(mut self, names: impl IntoIterator<Item = impl Into<String>>) -> Self {
            self.rows.columns = Some(names.into_iter().map(Into::into).collect());
            self
        }

        /// Stops after this many rows.
        pub fn with_n_rows(mut self, n_rows: usize) -> Self {
            self.rows.n_rows = Some(n_rows);
            self
        }

        /// Gives batches of this many rows, save the last and any that would pass the byte bound.
        ///
        /// By default, and with zero, batches come as they are decoded, which saves a copy.
        pub fn with_batch_size(mut self, rows: usize) -> Self {
            self.rows.size.rows = std::num::NonZeroUsize::new(rows);
            self
        }

        /// Keeps a batch to about this much memory, or one row. The default is 64 MiB.
        pub fn with_batch_bytes(mut self, bytes: usize) -> Self {
            self.rows.size.bytes = bytes;
            self
        }

        /// Bounds on what the input may ask for.
        pub fn with_limits(mut self, limits: crate::Limits) -> Self {
            self.context.limits = limits;
            self
        }

        /// Takes the warnings, on any thread. By default they go to standard error.
        pub fn with_warning_handler(mut self, handler: impl Fn(&crate::Warning) + Send + Sync + 'static) -> Self {
            self.context.on_warning = Some(std::sync::Arc::new(handler));
            self
        }
    };
}
pub(crate) use reader_setters;

/// The positions of `names` in `schema`.
pub(crate) fn projection(schema: &Schema, names: &[String]) -> Result<Vec<usize>> {
    let fields = schema.fields();
    let positions: HashMap<_, _> = fields.iter().enumerate().map(|(index, field)| (field.name(), index)).collect();
    let mut seen = HashSet::new();
    let find = |name: &String| match positions.get(name) {
        Some(&index) if seen.insert(index) => Ok(index),
        Some(_) => Err(Error::invalid(format!("column {name:?} is asked for twice"))),
        None => {
            let known = list_some(fields.iter().map(|field| format!("{:?}", field.name())), fields.len());
            // More inference may yet find it.
            Err(Error::drift(format!("there is no column {name:?}; the columns are {known}")))
        }
    };
    names.iter().map(find).collect()
}

/// The bytes that the rows of a batch take, however much more their buffers hold.
pub(crate) fn logical_bytes(batch: &RecordBatch) -> usize {
    fn list<O: OffsetSizeTrait>(array: &GenericListArray<O>) -> usize {
        let (start, end) = (array.offsets()[0].as_usize(), array.offsets()[array.len()].as_usize());
        array.len() * size_of::<O>() + bytes(&array.values().slice(start, end - start))
    }
    fn bytes(array: &ArrayRef) -> usize {
        let views = array.len() * size_of::<u128>();
        match array.data_type() {
            DataType::Utf8View => views + array.as_string_view().total_buffer_bytes_used(),
            DataType::BinaryView => views + array.as_binary_view().total_buffer_bytes_used(),
            DataType::List(_) => list(array.as_list::<i32>()),
            DataType::LargeList(_) => list(array.as_list::<i64>()),
            DataType::FixedSizeList(..) => bytes(array.as_fixed_size_list().values()),
            DataType::Struct(_) => array.as_struct().columns().iter().map(bytes).sum(),
            DataType::Dictionary(..) => views,
            _ => array.to_data().get_slice_memory_size().unwrap_or_else(|_| array.get_array_memory_size()),
        }
    }
    batch.columns().iter().map(bytes).sum()
}

/// Cuts and joins batches to size, and ends them at a row limit or after an error.
pub(crate) struct Rebatch<I> {
    /// Dropped at the end, which stops whatever reads ahead.
    source: Option<I>,
    size: BatchSize,
    rows_left: usize,
    /// What is left of the last batch, and the bytes in one of its rows.
    rest: Option<(RecordBatch, usize)>,
    error: Option<Error>,
}

impl<I: Iterator<Item = Result<RecordBatch>>> Rebatch<I> {
    pub fn new(source: I, size: BatchSize, n_rows: Option<usize>) -> Self {
        Self { source: Some(source), size, rows_left: n_rows.unwrap_or(usize::MAX), rest: None, error: None }
    }

    /// Takes up to `rows` rows, and returns them with their size in bytes.
    fn take(&mut self, rows: usize) -> Option<(RecordBatch, usize)> {
        while self.rest.is_none() && self.rows_left > 0 {
            match self.source.as_mut()?.next() {
                Some(Ok(batch)) if batch.num_rows() == 0 => {}
                Some(Ok(batch)) => {
                    let row_bytes = self.size.rows.map_or(0, |_| logical_bytes(&batch) / batch.num_rows());
                    self.rest = Some((batch, row_bytes));
                }
                end => {
                    self.error = end.and_then(Result::err);
                    self.source = None;
                }
            }
        }
        let (mut batch, row_bytes) = self.rest.take()?;
        let rows = rows.min(self.rows_left).min(batch.num_rows());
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
        let (mut pieces, mut bytes) = (Vec::new(), 0);
        while let Some((piece, piece_bytes)) = self.take(wanted) {
            wanted -= piece.num_rows();
            bytes += piece_bytes;
            pieces.push(piece);
            if self.size.rows.is_none() || wanted == 0 || bytes + piece_bytes > self.size.bytes {
                break;
            }
        }
        match pieces.as_slice() {
            [] => self.error.take().map(Err),
            [_] => pieces.pop().map(Ok),
            [first, ..] => Some(concat_batches(first.schema_ref(), &pieces).map_err(Error::from)),
        }
    }
}
