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
use super::detect::{self, Frames};
use super::frame::FrameDecoder;
use crate::batching::{Rebatch, RowOptions, projection};
use crate::context::Context;
use crate::error::{ErrorKind, Result};
use crate::example::{Selection, Survey, agree};

/// Makes a [`Reader`].
#[derive(Debug, Clone, Default)]
pub struct ReaderBuilder {
    options: ReadOptions,
    rows: RowOptions,
    context: Context,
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
        let Self { mut options, rows: RowOptions { columns, n_rows, size }, context } = self;
        options.load_schema_file()?;
        let (stream, _) = detect::open(reader, options.compression, options.verify_crc)?;
        let frames = FrameDecoder::new(options.verify_crc, &context.limits, None);
        let mut chunks = StreamChunks::new(stream, frames, Pace::new(size.block_bytes(), None));

        let (max_records, max_bytes) = options.sample_size().unwrap_or((u64::MAX, u64::MAX));
        let mut survey = Survey::new(options.columns.record_type, context.limits);
        let (mut sampled, mut bytes, mut is_complete) = (VecDeque::new(), 0, false);
        while survey.records < max_records && bytes < max_bytes {
            let Some(mut chunk) = chunks.next() else {
                is_complete = true;
                break;
            };
            bytes += chunk.data.len() as u64;
            let wanted = usize::try_from(max_records - survey.records).unwrap_or(usize::MAX);
            let is_damaged = match chunk.survey(&mut survey, wanted) {
                Err(error) if survey.records == 0 || error.kind() != ErrorKind::CorruptData => return Err(error),
                surveyed => surveyed.is_err(),
            };
            if let Some(error) = chunk.error.take_if(|_| survey.records == 0) {
                return Err(error);
            }
            let is_damaged = is_damaged || chunk.error.is_some();
            sampled.push_back(chunk);
            if is_damaged {
                // The read reports it, after the rows that come before.
                break;
            }
        }

        let layout = agree(&survey, &options.columns, columns.as_deref(), is_complete)?;
        layout.warn_of_unseen(&options.columns, &context);
        let projection = match &columns {
            Some(names) => projection(&layout.schema(), names)?,
            None => (0..layout.fields.len()).collect(),
        };
        let selection = Selection::new(&layout, &projection, &context)?;
        let schema = selection.schema().clone();
        let decoded = Decoded { sampled, chunks, selection, max_bytes: size.bytes, current: None };
        let batches = Rebatch::new(decoded, size, n_rows);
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
    chunks: StreamChunks<Frames<R>>,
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
