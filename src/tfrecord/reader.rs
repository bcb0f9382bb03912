//! Reads one stream as Arrow batches.

use std::collections::VecDeque;
use std::fmt;
use std::io::Read;
use std::sync::Arc;

use arrow_array::{RecordBatch, RecordBatchReader};
use arrow_schema::{ArrowError, SchemaRef};

use super::ReadOptions;
use super::batches::ChunkBatches;
use super::chunk::{Chunk, Pace, StreamChunks};
use super::frame::FrameDecoder;
use super::salvage::Records;
use super::sampler::Sampler;
use crate::batching::{Rebatch, RowOptions};
use crate::context::Context;
use crate::error::Result;
use crate::example::Selection;

/// Makes a [`Reader`].
#[derive(Debug, Clone, Default)]
pub struct ReaderBuilder {
    pub(super) options: ReadOptions,
    pub(super) rows: RowOptions,
    pub(super) context: Context,
}

impl ReaderBuilder {
    /// Reads every row and column, with the default [`ReadOptions`].
    pub fn new() -> Self {
        Self::default()
    }

    /// How records become columns.
    pub fn with_options(mut self, options: ReadOptions) -> Self {
        self.options = options;
        self
    }

    crate::batching::reader_setters!();

    /// Infers the schema from the first records, which stay in memory until they are read.
    pub fn build<R: Read>(self, reader: R) -> Result<Reader<R>> {
        let Self { options, rows, context } = self;
        let frames = FrameDecoder::new(options.verify_crc, &context.limits, None);
        let stream = Records::open(reader, &options, &frames, Some(&context))?;
        let mut chunks = StreamChunks::new(stream, frames, Pace::new(rows.size.block_bytes(), None));
        let mut sampler = Sampler::new(options, &context)?;
        while sampler.wants_more() {
            sampler.add(chunks.next())?;
        }
        let (selection, sampled) = sampler.finish(&rows, &context)?;
        let schema = selection.schema().clone();
        let decoded = Decoded { sampled, chunks, selection, max_bytes: rows.size.bytes, current: None };
        let batches = Rebatch::new(decoded, rows.size, rows.n_rows);
        Ok(Reader { schema, batches })
    }
}

/// The batches of one TFRecord stream. [`Error::from`](crate::Error) unwraps its errors.
///
/// A record that does not fit the inferred schema is an error, since a stream cannot be read again.
pub struct Reader<R> {
    schema: SchemaRef,
    batches: Rebatch<Decoded<R>>,
}

struct Decoded<R> {
    sampled: VecDeque<Chunk>,
    chunks: StreamChunks<Records<R>>,
    selection: Arc<Selection>,
    max_bytes: usize,
    current: Option<ChunkBatches>,
}

impl<R: Read> Iterator for Decoded<R> {
    type Item = Result<RecordBatch>;

    fn next(&mut self) -> Option<Self::Item> {
        loop {
            if let Some(batch) = self.current.as_mut().and_then(Iterator::next) {
                return Some(batch);
            }
            let chunk = self.sampled.pop_front().or_else(|| self.chunks.next())?;
            self.current = Some(ChunkBatches::new(chunk, Arc::clone(&self.selection), self.max_bytes));
        }
    }
}

impl<R: Read> Iterator for Reader<R> {
    type Item = Result<RecordBatch, ArrowError>;

    fn next(&mut self) -> Option<Self::Item> {
        self.batches.next().map(|batch| Ok(batch?))
    }
}

impl<R: Read> RecordBatchReader for Reader<R> {
    fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }
}

impl<R> fmt::Debug for Reader<R> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Reader").field("schema", &self.schema).finish_non_exhaustive()
    }
}
