//! Defines the traits for the messages that records hold.

use std::collections::VecDeque;
use std::ops::Range;
use std::path::PathBuf;
use std::sync::Arc;

use arrow_array::RecordBatch;
use arrow_schema::SchemaRef;

use super::block::{Abridge, RecordBlock};
use super::container::Container;
use crate::base::context::Context;
use crate::base::error::{Error, Result};
use crate::interface::report::{LogReport, Report};
use crate::interface::request::{Decoded, Layout, PlanRequest, ReadRequest};
use crate::io::input::Input;
use crate::io::output::{Companion, Piece, PieceSize, Written};

/// About this many bytes of records are encoded at a time.
pub(crate) const PIECE_BYTES: usize = 2 << 20;

/// A kind of message, with its options for reading.
pub(crate) trait Payload: Send + Sync {
    /// Settles the columns. It may sample records through `container`.
    fn layout(&self, container: &Arc<dyn Container>, request: &PlanRequest) -> Result<Layout>;

    /// Prepares to decode the projected columns.
    fn decoding(&self, container: &Arc<dyn Container>, request: &ReadRequest) -> Result<Decoding>;

    /// Says whether each record is one row. Then it decodes [by block](Decoding::ByBlock).
    fn has_row_per_record(&self) -> bool {
        true
    }

    /// Says whether the schema is inferred, so that a user may want to save it.
    fn infers_schema(&self) -> bool {
        false
    }

    /// Names the type of the records for a report, if the options settle it.
    fn record_type(&self, _: &Context) -> Result<Option<String>> {
        Ok(None)
    }

    /// Describes the records, and counts those of each input. Without this, the decoded columns are described.
    fn inspect(&self, _: &Arc<dyn Container>, _: &PlanRequest) -> Result<Option<(Report, Vec<u64>)>> {
        Ok(None)
    }

    /// Counts the entries of a log by their run, kind and tag, if the records are one.
    fn logs(&self, _: &Arc<dyn Container>, _: &PlanRequest) -> Result<Vec<LogReport>> {
        Ok(Vec::new())
    }

    /// Reports all damage in the one input of `request`, and counts its intact records. By default it decodes each.
    fn verify(
        &self,
        container: &Arc<dyn Container>,
        request: &PlanRequest,
        fault: &mut dyn FnMut(Error),
    ) -> Result<u64> {
        let decoding = self.layout(container, request).and_then(|layout| {
            let projection = Vec::from_iter(0..layout.schema.fields().len());
            self.decoding(container, &ReadRequest::new(&layout, &projection, request.context))
        });
        let (mut count, mut refused, mut is_intact) = (0, Vec::new(), true);
        let mut check = |record: &[u8], place| {
            if let Ok(Decoding::ByBlock(decoder)) = &decoding
                && let Err(error) = decoder.decode(&RecordBlock::gather([(record, place)].into_iter()), 0..1)
            {
                refused.push(error);
            } else {
                count += 1;
            }
            Ok(())
        };
        container.walk(&request.inputs[0], request.context, &mut check, &mut |error| {
            is_intact = false;
            fault(error);
        })?;
        refused.into_iter().for_each(&mut *fault);
        // Damage to the container is the likely reason why there is no layout, and is reported already.
        match decoding {
            Err(error) if is_intact => Err(error),
            _ => Ok(count),
        }
    }
}

pub(crate) enum Decoding {
    /// Each record is a row, so threads can decode any blocks side by side.
    ByBlock(Arc<dyn BlockDecoder>),
    /// A record may depend on earlier ones, and give any number of rows. The function begins a file.
    ByFile(Box<dyn Fn(&Input) -> FileDecoder + Send + Sync>),
}

/// Decodes the blocks of one file, in order. It must report the error of a block.
pub(crate) type FileDecoder = Box<dyn FnMut(RecordBlock) -> Result<RecordBatch> + Send>;

/// Decodes records to the projected columns. All threads of a read share it.
pub(crate) trait BlockDecoder: Send + Sync {
    /// Makes a row of each of these records. An error about a record should have [its place](RecordBlock::place).
    fn decode(&self, block: &RecordBlock, records: Range<usize>) -> Result<RecordBatch>;

    /// Returns the memory that a row takes even if its record is empty.
    fn least_row_bytes(&self) -> usize {
        0
    }

    /// Returns the size of the largest sampled record, if there was a sample.
    fn largest_record(&self) -> usize {
        0
    }

    /// Returns a way to read only the parts of a record that are decoded, if there is one.
    fn abridge(&self) -> Option<Arc<dyn Abridge>> {
        None
    }
}

/// Settles the columns of one stream from its first blocks, with no I/O.
pub(crate) trait Sampler: Send {
    fn wants_more(&self) -> bool;

    /// Adds a block, or takes `None` as the end. Damage after the first record is left for the read to report, after
    /// the rows before it.
    fn add(&mut self, block: Option<RecordBlock>) -> Result<()>;

    fn finish(self: Box<Self>) -> Result<Sampled>;
}

/// The decoder of a stream, and the blocks that were taken from the stream to infer it.
pub(crate) struct Sampled {
    pub schema: SchemaRef,
    pub decoder: Arc<dyn BlockDecoder>,
    pub blocks: VecDeque<RecordBlock>,
}

/// The batches of one block. The rows before a fault come first, so that a row limit can stop short of it.
pub(crate) struct BlockBatches {
    pub block: Arc<RecordBlock>,
    error: Option<Error>,
    decoder: Arc<dyn BlockDecoder>,
    max_rows: usize,
    left: Range<usize>,
}

impl BlockBatches {
    /// The block bounds the values in a batch. `max_bytes` bounds the room that nulls take besides.
    pub fn new(mut block: RecordBlock, decoder: Arc<dyn BlockDecoder>, max_bytes: usize) -> Self {
        let (max_rows, error) = ((max_bytes / decoder.least_row_bytes().max(1)).max(1), block.error.take());
        Self { max_rows, left: 0..block.len(), block: Arc::new(block), error, decoder }
    }
}

impl Iterator for BlockBatches {
    type Item = Result<Decoded>;

    fn next(&mut self) -> Option<Self::Item> {
        while !self.left.is_empty() {
            let records = self.left.start..self.left.end.min(self.left.start.saturating_add(self.max_rows));
            match self.decoder.decode(&self.block, records.clone()) {
                Ok(batch) => {
                    self.left.start = records.end;
                    return Some(Ok(Decoded::new(batch, self.block.number(records.start))));
                }
                Err(error) => {
                    // The records before the faulty one are decoded again, without it.
                    let faulty = records.clone().find(|&index| Some(self.block.number(index)) == error.record());
                    (self.left.end, self.error) = (faulty.unwrap_or(records.start), Some(error));
                }
            }
        }
        self.error.take().map(Err)
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        (0, Some(self.left.len() + usize::from(self.error.is_some())))
    }
}

/// Takes a record: its length, and a function that appends its bytes to a buffer. This saves a copy of each record.
pub(crate) type PutRecord<'a> = &'a mut dyn FnMut(usize, &mut dyn FnMut(&mut Vec<u8>));

/// Turns rows into records, for the encoder of any container. All threads of a write share it.
pub(crate) trait PayloadEncoder: Send + Sync {
    /// Puts a record for each row. `first_row` is the number of the batch's first row, for errors.
    fn encode(&self, batch: &RecordBatch, first_row: usize, put: PutRecord) -> Result<()>;

    /// Returns about what a record takes beyond the values of its row.
    fn row_overhead(&self) -> usize {
        0
    }

    /// See [`Encoder::warn`](crate::io::output::Encoder::warn).
    fn warn(&self) {}

    /// See [`Encoder::companions`](crate::io::output::Encoder::companions).
    fn companions(&self, _files: &[Written], _stale: &[PathBuf], _: &Context) -> Result<Vec<Companion>> {
        Ok(Vec::new())
    }
}

impl dyn PayloadEncoder {
    pub fn piece_size(&self) -> PieceSize {
        PieceSize { rows: usize::MAX, bytes: PIECE_BYTES, row_overhead: self.row_overhead() }
    }

    pub fn encode_piece(&self, piece: Piece, put: PutRecord) -> Result<()> {
        let mut first_row = piece.first_row;
        for batch in piece.batches {
            self.encode(&batch, first_row, put)?;
            first_row += batch.num_rows();
        }
        Ok(())
    }
}
