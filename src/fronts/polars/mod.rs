//! Lazy scans, readers and writers for Rust Polars. Arrays cross without a copy.
//!
//! ```
//! use polars::prelude::*;
//! use shardframe::Scan;
//!
//! let clicks = shardframe::polars::scan_tfrecord(Scan::new("examples/data/clicks@2").with_columns(["user", "label"]))?;
//! let clicked = clicks.filter(col("label").eq(lit(1))).collect()?;
//! assert_eq!(clicked.shape(), (50, 2));
//! # Ok::<(), PolarsError>(())
//! ```
//!
//! Each call takes a path, or a [`Scan`] or a [`Sink`] with options.
//!
//! # What is pushed down
//!
//! Rust Polars has no source that both streams and learns what a query needs. These scans stream, and
//! are safe under every engine and sink, but a query pushes nothing into them by itself. What to skip is therefore said on the `Scan`:
//!
//! | To | Use | If left to the query |
//! |-|-|-|
//! | Skip columns | [`Scan::with_columns`] | All are decoded |
//! | Stop early | [`Scan::with_n_rows`] | The streaming engine stops early, and the in-memory one reads all |
//! | Slice, or take the last rows | [`Scan::with_slice`] | All rows before are decoded |
//! | Filter | [`Scan::with_filter`] | All columns of all rows are decoded |
//! | Count | [`Scan::num_rows`] | All are decoded |
//!
//! The streaming engine gets frames of about 16 MiB, or of about 1% of the input if that is more. Past
//! eight times the size of the input, they grow to a tenth of the rows so far. A query that stops early
//! leaves up to 32 MiB read ahead, until the `LazyFrame` is dropped.

mod lazy;
mod slots;

use std::collections::BTreeSet;

use arrow_array::cast::AsArray;
use arrow_array::{BooleanArray, RecordBatch, RecordBatchIterator};
use arrow_schema::{ArrowError, Schema};
use polars::prelude::{DataFrame, Expr, IntoLazy, LazyFrame, PolarsResult};

use crate::columns::arrays::new_batch;
use crate::columns::polars_arrays::{to_arrays, to_arrow_field, to_polars_error};
use crate::io::output::WriteSummary;
use crate::jobs::scan::Scan;
use crate::jobs::write::Sink;
use lazy::to_frame;

impl Scan {
    /// Keeps only the rows for which a Polars expression is true, as [`with_predicate`](Self::with_predicate) does.
    ///
    /// The expression must name its columns, and judge each row on its own: it sees one batch at a time, so a mean
    /// or a rank would be that of the batch.
    ///
    /// ```
    /// use polars::prelude::*;
    ///
    /// let clicked = shardframe::Scan::new("examples/data/clicks@2").with_filter(col("label").eq(lit(1)));
    /// assert_eq!(shardframe::polars::scan(clicked)?.collect()?.height(), 50);
    /// # Ok::<(), PolarsError>(())
    /// ```
    pub fn with_filter(self, filter: Expr) -> Self {
        let name = |node: &Expr| if let Expr::Column(name) = node { Some(name.to_string()) } else { None };
        let columns: BTreeSet<_> = filter.into_iter().filter_map(name).collect();
        self.with_predicate(columns, move |batch| {
            evaluate(&filter, batch).map_err(|error| ArrowError::ComputeError(error.to_string()))
        })
    }
}

fn evaluate(filter: &Expr, batch: &RecordBatch) -> PolarsResult<BooleanArray> {
    const MASK: &str = "shardframe mask";
    let frame = to_frame(batch.schema_ref(), std::slice::from_ref(batch))?;
    let frame = frame.lazy().with_column(filter.clone().alias(MASK)).collect()?;
    let mask = frame.column(MASK)?.as_materialized_series().rechunk();
    mask.bool()?;
    Ok(to_arrays(&mask)?.1[0].as_boolean().clone())
}

/// Scans files of any format. This call lists the files and infers the schema, and the query reads the rows.
///
/// # Errors
///
/// Fails as [`Scan::reader`] does before its first batch, or if Polars cannot hold the type of a column.
pub fn scan(source: impl Into<Scan>) -> PolarsResult<LazyFrame> {
    lazy::scan(source.into())
}

/// Reads files of any format into memory.
///
/// # Errors
///
/// Fails as [`Scan::collect`] does, or if Polars cannot hold a column.
pub fn read(source: impl Into<Scan>) -> PolarsResult<DataFrame> {
    let (schema, batches) = source.into().for_polars().collect().map_err(to_polars_error)?;
    to_frame(&schema, &batches)
}

/// Writes a frame in any format. A file is replaced only with [`Sink::with_overwrite`].
///
/// # Errors
///
/// Fails as [`Sink::write`] does, or if a column cannot be converted to Arrow.
pub fn write(frame: &DataFrame, dest: impl Into<Sink>) -> PolarsResult<WriteSummary> {
    let fields = frame.columns().iter().map(|column| to_arrow_field(&column.field()));
    let schema = std::sync::Arc::new(Schema::new(fields.collect::<PolarsResult<Vec<_>>>()?));
    let columns = frame.columns().iter().map(|column| Ok(to_arrays(column.as_materialized_series())?.1));
    let mut columns = columns.collect::<PolarsResult<Vec<_>>>()?;
    // Columns may be chunked differently, so a batch ends where any chunk does.
    let mut batches = Vec::new();
    columns.iter_mut().for_each(|chunks| chunks.reverse());
    while let Some(rows) = columns.iter().map(|chunks| chunks.last().map(|chunk| chunk.len())).min().flatten() {
        let front = |chunks: &mut Vec<arrow_array::ArrayRef>| {
            let chunk = chunks.pop()?;
            if rows < chunk.len() {
                chunks.push(chunk.slice(rows, chunk.len() - rows));
            }
            Some(chunk.slice(0, rows))
        };
        batches.push(new_batch(schema.clone(), columns.iter_mut().filter_map(front).collect(), rows));
    }
    let mut sink = dest.into();
    sink.is_in_memory = true;
    sink.write(RecordBatchIterator::new(batches, schema)).map_err(to_polars_error)
}

macro_rules! for_format {
    ($name:literal, $scan:ident, $read:ident, $write:ident) => {
        #[doc = concat!("Scans ", $name, " files. It works and fails as [`scan`] does.")]
        pub fn $scan(source: impl Into<Scan>) -> PolarsResult<LazyFrame> {
            scan(source.into().with_format($name))
        }

        #[doc = concat!("Reads ", $name, " files. It works and fails as [`read`] does.")]
        pub fn $read(source: impl Into<Scan>) -> PolarsResult<DataFrame> {
            read(source.into().with_format($name))
        }

        #[doc = concat!("Writes ", $name, " files. It works and fails as [`write()`] does.")]
        pub fn $write(frame: &DataFrame, dest: impl Into<Sink>) -> PolarsResult<WriteSummary> {
            write(frame, dest.into().with_format($name))
        }
    };
}
for_format!("tfrecord", scan_tfrecord, read_tfrecord, write_tfrecord);
for_format!("array_record", scan_array_record, read_array_record, write_array_record);
for_format!("npy", scan_npy, read_npy, write_npy);
for_format!("npz", scan_npz, read_npz, write_npz);
