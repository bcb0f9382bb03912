//! The batches of a running scan.

use std::fmt;

use arrow_array::{RecordBatch, RecordBatchOptions, RecordBatchReader};
use arrow_schema::{ArrowError, SchemaRef};

use super::added::Origin;
use crate::batching::{BatchSize, Rebatch};
use crate::error::Result;
use crate::parallel::Ordered;

/// Completes decoded batches with the added columns, up to the row limit.
pub(crate) struct Batches {
    pub schema: SchemaRef,
    origins: Vec<Origin>,
    decoded: Ordered<RecordBatch>,
    rows_done: u64,
    n_rows: u64,
}

impl Batches {
    pub(super) fn new(
        schema: SchemaRef,
        origins: Vec<Origin>,
        decoded: Ordered<RecordBatch>,
        n_rows: Option<usize>,
    ) -> Self {
        Self { schema, origins, decoded, rows_done: 0, n_rows: n_rows.map_or(u64::MAX, |rows| rows as u64) }
    }

    fn complete(&mut self, part: usize, mut data: RecordBatch) -> Result<RecordBatch> {
        if data.num_rows() as u64 >= self.n_rows - self.rows_done {
            data = data.slice(0, (self.n_rows - self.rows_done) as usize);
            self.decoded.stop();
        }
        let rows = data.num_rows();
        let columns = self.origins.iter().map(|origin| origin.values(data.columns(), part, self.rows_done, rows));
        let columns = columns.collect::<Result<_>>()?;
        self.rows_done += rows as u64;
        let options = RecordBatchOptions::new().with_row_count(Some(rows));
        Ok(RecordBatch::try_new_with_options(self.schema.clone(), columns, &options)?)
    }
}

impl Iterator for Batches {
    type Item = Result<(usize, RecordBatch)>;

    fn next(&mut self) -> Option<Self::Item> {
        if self.rows_done == self.n_rows {
            return None;
        }
        Some(self.decoded.next()?.and_then(|(part, data)| Ok((part, self.complete(part, data)?))))
    }
}

type Unnumbered = Box<dyn Iterator<Item = Result<RecordBatch>> + Send>;

/// The batches of a [`Scan`](super::Scan). [`Error::from`](crate::Error) unwraps its errors.
///
/// Threads start with the first batch, read a bounded way ahead, and end when this is dropped.
pub struct ScanReader {
    pub(crate) schema: SchemaRef,
    pub(crate) batches: Rebatch<Unnumbered>,
}

impl ScanReader {
    pub(super) fn new(batches: Batches, size: BatchSize) -> Self {
        let schema = batches.schema.clone();
        let unnumbered: Unnumbered = Box::new(batches.map(|numbered| numbered.map(|(_, batch)| batch)));
        Self { schema, batches: Rebatch::new(unnumbered, size, None) }
    }
}

impl Iterator for ScanReader {
    type Item = Result<RecordBatch, ArrowError>;

    fn next(&mut self) -> Option<Self::Item> {
        self.batches.next().map(|batch| Ok(batch?))
    }
}

impl RecordBatchReader for ScanReader {
    fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }
}

impl fmt::Debug for ScanReader {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ScanReader").field("schema", &self.schema).finish_non_exhaustive()
    }
}
