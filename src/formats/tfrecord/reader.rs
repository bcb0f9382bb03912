//! Reads one stream as Arrow batches.

use std::collections::VecDeque;
use std::io::Read;
use std::sync::Arc;

use arrow_array::RecordBatch;
use arrow_schema::SchemaRef;

use super::frame::FrameDecoder;
use super::salvage::FrameStream;
use super::stream::{StreamBlocks, UncheckedBlock};
use crate::base::context::Context;
use crate::base::error::Result;
use crate::columns::batching::Rebatch;
use crate::records::block::{BlockLimits, RecordBlock};
use crate::records::payload::{BlockBatches, BlockDecoder, Sampled};

crate::columns::batching::reader_builder!();

impl ReaderBuilder {
    /// Infers the schema from the first records, which stay in memory until they are read.
    ///
    /// # Errors
    ///
    /// Fails if the stream is not TFRecord, if its first record is damaged, or if no schema fits the sample and
    /// the options. Later damage is an error of the batch that reaches it.
    pub fn build<R: Read>(self, reader: R) -> Result<Reader<R>> {
        let (options, rows, context) = (self.options, self.rows, Context::new(&self.settings));
        let frames = FrameDecoder::new(options.framing.damage.verify_crc, &context.limits, None);
        let stream = FrameStream::open(reader, &options.framing, &frames, Some(&context))?;
        let mut blocks = StreamBlocks::new(stream, frames, BlockLimits::new(rows.size.block_bytes(), None));
        let mut sampler = options.payload.into_sampler(&rows, &context)?;
        while sampler.wants_more() {
            sampler.add(blocks.next().map(UncheckedBlock::check))?;
        }
        let Sampled { schema, decoder, blocks: sampled } = sampler.finish()?;
        let decoded = StreamBatches { sampled, blocks, decoder, max_bytes: rows.size.bytes, current: None };
        let batches = Rebatch::new(decoded, rows.size, rows.n_rows);
        Ok(Reader { schema, batches })
    }
}

/// An iterator over the batches of one TFRecord stream. [`Error::from`](crate::Error) unwraps its errors.
///
/// A record that does not fit the inferred schema is an error, since a stream cannot be read again.
pub struct Reader<R> {
    schema: SchemaRef,
    batches: Rebatch<StreamBatches<R>>,
}

struct StreamBatches<R> {
    sampled: VecDeque<RecordBlock>,
    blocks: StreamBlocks<FrameStream<R>>,
    decoder: Arc<dyn BlockDecoder>,
    max_bytes: usize,
    current: Option<BlockBatches>,
}

impl<R: Read> Iterator for StreamBatches<R> {
    type Item = Result<RecordBatch>;

    fn next(&mut self) -> Option<Self::Item> {
        loop {
            if let Some(decoded) = self.current.as_mut().and_then(Iterator::next) {
                return Some(decoded.map(|decoded| decoded.batch));
            }
            let block = self.sampled.pop_front().or_else(|| self.blocks.next().map(UncheckedBlock::check))?;
            self.current = Some(BlockBatches::new(block, Arc::clone(&self.decoder), self.max_bytes));
        }
    }
}

crate::columns::batching::batch_reader!(Reader<R>);
