//! The batches of a running scan.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use arrow_array::{BooleanArray, RecordBatch, UInt32Array};
use arrow_schema::SchemaRef;
use arrow_select::filter::filter_record_batch;

use super::filter::{RowFilter, Selected};
use crate::base::error::Result;
use crate::columns::batching::{BatchSize, Rebatch};
use crate::interface::request::Decoded;
use crate::io::input::Input;

/// The batches of all inputs in order, each with the number of its input. Dropping this ends the work on them.
pub(super) type DecodedBatches = Box<dyn Iterator<Item = Result<(usize, Decoded)>> + Send>;

/// Completes decoded batches with the added columns, within the row limit and for the rows that pass the filter.
pub(crate) struct Batches {
    pub schema: SchemaRef,
    selected: Selected,
    filter: Option<RowFilter>,
    /// An input that the query leaves out is `None`.
    inputs: Arc<[Option<Input>]>,
    /// This is `None` once the run has ended.
    decoded: Option<DecodedBatches>,
    /// The number of the input that is being read.
    current_input: usize,
    /// The row of that input at which its last batch ended.
    current_row: u64,
    window: Window,
    /// The filter has left out this many of the rows that were read.
    pub left_out: Arc<AtomicU64>,
}

/// The rows that are still to come, counted before the filter.
pub(super) struct Window {
    /// This many are dropped first.
    pub dropped: u64,
    /// The next row that is not dropped has this number in the scan.
    pub next: u64,
    pub left: u64,
}

impl Batches {
    pub(super) fn new(
        selected: Selected,
        filter: Option<RowFilter>,
        inputs: Arc<[Option<Input>]>,
        decoded: DecodedBatches,
        window: Window,
    ) -> Self {
        let (schema, decoded) = (selected.schema.clone(), (window.left > 0).then_some(decoded));
        Self {
            schema,
            selected,
            filter,
            inputs,
            decoded,
            current_input: 0,
            current_row: 0,
            window,
            left_out: Arc::default(),
        }
    }

    /// Returns the numbers of the inputs that the filter leaves out unread.
    pub fn pruned(&self) -> impl Iterator<Item = usize> {
        (0..self.inputs.len()).filter(|&number| self.inputs[number].is_none())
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
        let (window, rows) = (&mut self.window, decoded.batch.num_rows() as u64);
        self.current_row = decoded.first_row + rows;
        let dropped = window.dropped.min(rows);
        let (start, taken, first) = (decoded.first_row + dropped, window.left.min(rows - dropped), window.next);
        *window = Window { dropped: window.dropped - dropped, next: first + taken, left: window.left - taken };
        if window.left == 0 {
            self.decoded = None;
        }

        let Decoded { batch: data, rest, .. } = decoded.within(&(start..start + taken));
        let build_all = |selected: &Selected| build(selected, &data, number, first..first + taken);
        let kept = match &mut self.filter {
            Some(filter) => filter.keep(data.num_rows(), rest.is_none(), build_all)?,
            None => None,
        };
        let Some(kept) = kept else {
            return if taken == 0 {
                Ok(RecordBatch::new_empty(self.schema.clone()))
            } else {
                build_all(&self.selected)
            };
        };
        self.left_out.fetch_add((kept.len() - kept.count_set_bits()) as u64, Ordering::Relaxed);
        let numbered_from = |first: u64| kept.set_indices().map(move |position| first + position as u64);
        let data = match rest {
            _ if kept.count_set_bits() == 0 => return Ok(RecordBatch::new_empty(self.schema.clone())),
            Some(rest) => (rest.decode)(&Vec::from_iter(numbered_from(start)))?,
            None => filter_record_batch(&data, &BooleanArray::new(kept.clone(), None))?,
        };
        build(&self.selected, &data, number, Vec::from_iter(numbered_from(first)).into_iter())
    }

    fn advance(&mut self) -> Result<Option<(usize, RecordBatch)>> {
        let Some(decoded) = &mut self.decoded else { return Ok(None) };
        match decoded.next().transpose()? {
            Some((number, decoded)) => {
                self.move_to(number)?;
                let batch = self.complete(number, decoded).map_err(|error| match &self.inputs[number] {
                    Some(input) => error.in_file(input.name()),
                    None => error,
                });
                Ok(Some((number, batch?)))
            }
            None => self.move_to(self.inputs.len()).map(|()| None),
        }
    }
}

/// Makes the `selected` columns for some rows of one input. `rows` has their numbers in the scan.
fn build(
    selected: &Selected,
    data: &RecordBatch,
    input: usize,
    rows: impl Iterator<Item = u64> + Clone,
) -> Result<RecordBatch> {
    selected.build(data, || UInt32Array::from_value(input as u32, data.num_rows()), rows)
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
    pub(super) fn new(batches: Batches, size: BatchSize, limit: Option<usize>) -> Self {
        let schema = batches.schema.clone();
        let unnumbered: Unnumbered = Box::new(batches.map(|numbered| numbered.map(|(_, batch)| batch)));
        Self { schema, batches: Rebatch::new(unnumbered, size, limit) }
    }

    /// Gives `batches` in the sizes that they have.
    pub(crate) fn as_given(schema: SchemaRef, batches: Unnumbered) -> Self {
        Self { schema, batches: Rebatch::new(batches, BatchSize { rows: None, bytes: usize::MAX }, None) }
    }
}

crate::columns::batching::batch_reader!(ScanReader);
