//! The batches of a running scan.

use std::sync::Arc;

use arrow_array::{RecordBatch, RecordBatchOptions, UInt32Array};
use arrow_schema::SchemaRef;

use super::added::Origin;
use crate::base::error::Result;
use crate::columns::batching::{BatchSize, Rebatch};
use crate::interface::request::Decoded;
use crate::io::input::Input;

/// The batches of all inputs in order, each with the number of its input. Dropping this ends the work on them.
pub(super) type DecodedBatches = Box<dyn Iterator<Item = Result<(usize, Decoded)>> + Send>;

/// Completes decoded batches with the added columns, up to the row limit.
pub(crate) struct Batches {
    pub schema: SchemaRef,
    origins: Vec<Origin>,
    /// An input that the query leaves out is `None`.
    inputs: Arc<[Option<Input>]>,
    /// This is `None` once the run has ended.
    decoded: Option<DecodedBatches>,
    /// The number of the input that is being read.
    current_input: usize,
    /// The row of that input at which its last batch ended.
    current_row: u64,
    rows_done: u64,
    n_rows: u64,
}

impl Batches {
    pub(super) fn new(
        schema: SchemaRef,
        origins: Vec<Origin>,
        inputs: Arc<[Option<Input>]>,
        decoded: DecodedBatches,
        n_rows: Option<usize>,
    ) -> Self {
        let n_rows = n_rows.map_or(u64::MAX, |rows| rows as u64);
        let decoded = (n_rows > 0).then_some(decoded);
        Self { schema, origins, inputs, decoded, current_input: 0, current_row: 0, rows_done: 0, n_rows }
    }

    /// Checks that the inputs before this one had the rows that their dataset states.
    fn move_to(&mut self, number: usize) -> Result<()> {
        while self.current_input < number {
            if let Some(ended) = &self.inputs[self.current_input] {
                ended.check_rows(self.current_row)?;
            }
            self.current_input += 1;
            self.current_row = 0;
        }
        Ok(())
    }

    fn complete(&mut self, number: usize, decoded: Decoded) -> Result<RecordBatch> {
        self.move_to(number)?;
        let Decoded { batch: mut data, first_row } = decoded;
        self.current_row = first_row + data.num_rows() as u64;
        if data.num_rows() as u64 >= self.n_rows - self.rows_done {
            data = data.slice(0, (self.n_rows - self.rows_done) as usize);
            self.decoded = None;
        }
        let rows = data.num_rows();
        let columns = self.origins.iter().zip(self.schema.fields()).map(|(origin, field)| {
            let inputs = || UInt32Array::from_value(number as u32, rows);
            origin.values(field, data.columns(), inputs, (self.rows_done..).take(rows))
        });
        let columns = columns.collect::<Result<_>>().map_err(|error| match &self.inputs[number] {
            Some(input) => error.in_file(input.name()),
            None => error,
        })?;
        self.rows_done += rows as u64;
        let options = RecordBatchOptions::new().with_row_count(Some(rows));
        Ok(RecordBatch::try_new_with_options(self.schema.clone(), columns, &options)?)
    }

    fn advance(&mut self) -> Result<Option<(usize, RecordBatch)>> {
        let Some(decoded) = &mut self.decoded else { return Ok(None) };
        match decoded.next().transpose()? {
            Some((number, decoded)) => Ok(Some((number, self.complete(number, decoded)?))),
            None => self.move_to(self.inputs.len()).map(|()| None),
        }
    }
}

impl Iterator for Batches {
    type Item = Result<(usize, RecordBatch)>;

    fn next(&mut self) -> Option<Self::Item> {
        let next = self.advance().transpose();
        if !matches!(next, Some(Ok(_))) {
            self.decoded = None;
        }
        next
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
