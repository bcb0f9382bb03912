//! Lazy scans, readers and writers for Rust Polars. Arrays cross without a copy.
//!
//! ```
//! use polars::prelude::*;
//!
//! let clicks = shardframe::polars::scan_tfrecord("examples/data/clicks@2")?;
//! let clicked = clicks.filter(col("label").eq(lit(1))).select([col("user"), col("price")]).collect()?;
//! assert_eq!(clicked.shape(), (50, 2));
//! # Ok::<(), PolarsError>(())
//! ```
//!
//! Each call takes a path, or a [`Scan`] or a [`Sink`] with options.
//!
//! # What is pushed down
//!
//! These scans stream, are safe under every engine and sink, and decode only the columns that a query needs. Rust Polars
//! passes no filter or slice to such a source, so which rows to skip is said on the `Scan`:
//!
//! | To | Use | If left to the query |
//! |-|-|-|
//! | Stop early | [`Scan::with_n_rows`] | The streaming engine stops early, and the in-memory one reads all |
//! | Slice, or take the last rows | [`Scan::with_slice`] | All rows before are decoded |
//! | Filter | [`Scan::with_filter`] | The query's columns are decoded for all rows |
//!
//! The streaming engine gets frames of up to about 16 MiB, or of about 1% of the input if that is more. Past
//! eight times the size of the input, they grow to a tenth of the rows so far. A query that stops early
//! leaves up to 32 MiB read ahead, until the `LazyFrame` is dropped.

mod filter;
mod lazy;
mod slots;

use arrow_array::RecordBatchIterator;
use arrow_schema::Schema;
use polars::prelude::{DataFrame, LazyFrame, PolarsResult};

use crate::columns::arrays::new_batch;
use crate::columns::polars_arrays::{to_arrays, to_arrow_field, to_polars_error};
use crate::io::output::WriteSummary;
use crate::jobs::scan::Scan;
use crate::jobs::write::Sink;
use lazy::to_frame;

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
