//! The batches of a running scan.

use std::sync::Arc;

use arrow_array::{RecordBatch, RecordBatchOptions, UInt32Array};
use arrow_schema::SchemaRef;

use super::added::Origin;
use crate::base::error::Result;
use crate::base::parallel::Ordered;
use crate::columns::batching::{BatchSize, Rebatch};
use crate::io::input::Input;

/// Completes decoded batches with the added columns, up to the row limit.
pub(crate) struct Batches {
    pub schema: SchemaRef,
    origins: Vec<Origin>,
    /// `None` for one that is not read.
    parts: Arc<[Option<Input>]>,
    decoded: Ordered<RecordBatch>,
    /// The part that is being read, and its rows so far.
    current: (usize, u64),
    rows_done: u64,
    n_rows: u64,
    /// The format gives all rows of an input, whatever its span.
    pub(super) cuts_spans: bool,
}

impl Batches {
    pub(super) fn new(
        schema: SchemaRef,
        origins: Vec<Origin>,
        parts: Arc<[Option<Input>]>,
        decoded: Ordered<RecordBatch>,
        n_rows: Option<usize>,
    ) -> Self {
        Self {
            schema,
            origins,
            parts,
            current: (0, 0),
            decoded,
            rows_done: 0,
            cuts_spans: false,
            n_rows: n_rows.map_or(u64::MAX, |rows| rows as u64),
        }
    }

    /// Checks the rows of the parts that end before `part`.
    fn move_to(&mut self, part: usize) -> Result<()> {
        while self.current.0 < part {
            let (ended, rows) = self.current;
            self.current = (ended + 1, 0);
            self.parts[ended]
                .iter()
                .try_for_each(|input| input.check_rows(rows))
                .inspect_err(|_| self.n_rows = self.rows_done)?;
        }
        Ok(())
    }

    fn complete(&mut self, part: usize, mut data: RecordBatch) -> Result<RecordBatch> {
        self.move_to(part)?;
        let (first, end) = (self.current.1, self.current.1 + data.num_rows() as u64);
        self.current.1 = end;
        if let Some(span) = self.parts[part].as_ref().and_then(|input| input.span.as_ref()).filter(|_| self.cuts_spans)
        {
            let [from, to] = [span.rows.start, span.rows.end].map(|row| (row.clamp(first, end) - first) as usize);
            data = data.slice(from, to - from);
            if end >= span.rows.end && part + 1 == self.parts.len() {
                self.decoded.stop();
            }
        }
        if data.num_rows() as u64 >= self.n_rows - self.rows_done {
            data = data.slice(0, (self.n_rows - self.rows_done) as usize);
            self.decoded.stop();
        }
        let rows = data.num_rows();
        let columns = self.origins.iter().zip(self.schema.fields()).map(|(origin, field)| {
            let parts = || UInt32Array::from_value(part as u32, rows);
            origin.values(field, data.columns(), parts, (self.rows_done..).take(rows))
        });
        let columns = columns.collect::<Result<_>>().map_err(|error| match &self.parts[part] {
            Some(input) => error.in_file(input.name()),
            None => error,
        })?;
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
        match self.decoded.next() {
            Some(Ok((part, data))) => Some(self.complete(part, data).map(|batch| (part, batch))),
            Some(Err(error)) => {
                self.n_rows = self.rows_done;
                Some(Err(error))
            }
            None => self.move_to(self.parts.len()).err().map(Err),
        }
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

crate::columns::batching::batch_reader!(ScanReader);
