//! Tests rows, or whole inputs, against the predicates of a scan.

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use arrow_array::{Array, BooleanArray, RecordBatch, RecordBatchOptions, UInt32Array};
use arrow_buffer::BooleanBuffer;
use arrow_schema::{ArrowError, SchemaRef};

use super::virtual_columns::Origin;
use crate::base::error::{Error, ErrorKind, Result};
use crate::base::options::collect;
use crate::interface::request::FilterColumns;

/// While most rows pass, hints are tested on one batch in this many, to notice when that changes.
const PROBE_INTERVAL: usize = 8;

type Test = dyn Fn(&RecordBatch) -> Result<BooleanArray> + Send + Sync;

/// A test of some columns. It runs on the thread that takes the batches, so it may call Python or Polars.
#[derive(Clone)]
pub(crate) struct Predicate {
    pub columns: Vec<String>,
    pub test: Arc<Test>,
    /// The consumer tests the rows again, so others may be left among them.
    pub is_hint: bool,
}

impl fmt::Debug for Predicate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Predicate").field("columns", &self.columns).finish_non_exhaustive()
    }
}

impl Predicate {
    pub fn new(
        columns: impl IntoIterator<Item = impl Into<String>>,
        test: impl Fn(&RecordBatch) -> Result<BooleanArray, ArrowError> + Send + Sync + 'static,
    ) -> Self {
        Self { columns: collect(columns), test: Arc::new(move |batch| Ok(test(batch)?)), is_hint: false }
    }

    /// Says which rows pass. A null does not.
    pub fn evaluate(&self, batch: &RecordBatch) -> Result<BooleanBuffer> {
        let mask = (self.test)(batch)?;
        if mask.len() != batch.num_rows() {
            let message = format!("the predicate gave {} values for {} rows", mask.len(), batch.num_rows());
            return Err(Error::new(ErrorKind::Handler, message));
        }
        Ok(mask.nulls().map_or_else(|| mask.values().clone(), |nulls| mask.values() & nulls.inner()))
    }
}

/// Some columns of a scan, and where each comes from.
pub(crate) struct Selected {
    pub schema: SchemaRef,
    pub(super) origins: Vec<Origin>,
}

impl Selected {
    /// Makes these columns from decoded `data`, whose rows come from `inputs` and have the numbers `rows` in the scan.
    pub fn build(
        &self,
        data: &RecordBatch,
        inputs: impl Fn() -> UInt32Array,
        rows: impl Iterator<Item = u64> + Clone,
    ) -> Result<RecordBatch> {
        let columns = self.origins.iter().zip(self.schema.fields());
        let columns = columns.map(|(origin, field)| origin.values(field, data.columns(), &inputs, rows.clone()));
        let options = RecordBatchOptions::new().with_row_count(Some(data.num_rows()));
        Ok(RecordBatch::try_new_with_options(self.schema.clone(), columns.collect::<Result<_>>()?, &options)?)
    }
}

/// The predicates that are tested row by row in one run.
pub(super) struct RowFilter {
    predicates: Vec<(Predicate, Selected)>,
    columns: FilterColumns,
    threads: usize,
    batches: usize,
}

impl RowFilter {
    pub fn new(predicates: Vec<(Predicate, Selected)>, columns: FilterColumns, threads: usize) -> Self {
        Self { predicates, columns, threads, batches: 0 }
    }

    /// Returns the positions of the rows to keep, or `None` for all. `build` makes columns of the batch, and
    /// `is_decoded` says that all its columns exist already.
    pub fn keep(
        &mut self,
        rows: usize,
        is_decoded: bool,
        build: impl Fn(&Selected) -> Result<RecordBatch>,
    ) -> Result<Option<BooleanBuffer>> {
        let may_keep_all = is_decoded && self.predicates.iter().all(|(predicate, _)| predicate.is_hint);
        self.batches += 1;
        if rows == 0 || (may_keep_all && !self.batches.is_multiple_of(PROBE_INTERVAL)) {
            return Ok(None);
        }
        let mut mask = BooleanBuffer::new_set(rows);
        for (predicate, selected) in &self.predicates {
            mask = &mask & &predicate.evaluate(&build(selected)?)?;
        }
        // The rows that pass are decoded on this thread alone, which must take less time than all rows on all threads.
        let passed = mask.count_set_bits();
        self.columns.is_dense.store(2 * passed * self.threads.max(2) > rows, Ordering::Relaxed);
        Ok(if may_keep_all || (is_decoded && passed == rows) { None } else { Some(mask) })
    }
}
