//! Reads one stream as Arrow batches.

use std::collections::VecDeque;
use std::io::Read;
use std::sync::Arc;

use arrow_array::RecordBatch;
use arrow_schema::SchemaRef;

use super::batches::ChunkBatches;
use super::chunk::{Chunk, Pace, StreamChunks};
use super::frame::FrameDecoder;
use super::salvage::Records;
use super::sampler::Sampler;
use crate::base::error::Result;
use crate::columns::batching::Rebatch;
use crate::records::example::Selection;

crate::columns::batching::reader_builder!();

impl ReaderBuilder {
    /// Infers the schema from the first records, which stay in memory until they are read.
    pub fn build<R: Read>(self, reader: R) -> Result<Reader<R>> {
        let (options, rows, context) = (self.options, self.rows, self.context.new_run());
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

crate::columns::batching::batch_reader!(Reader<R>);
