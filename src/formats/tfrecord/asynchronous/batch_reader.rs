//! Reads one stream as Arrow batches.

use std::collections::VecDeque;
use std::fmt;
use std::future::poll_fn;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};

use arrow_array::RecordBatch;
use arrow_schema::SchemaRef;
use futures_util::Stream;
use futures_util::io::AsyncRead;

use super::RecordReader;
use crate::base::error::{Error, Result};
use crate::base::hint;
use crate::columns::arrays::logical_bytes;
use crate::columns::batching::{BatchSize, Rebatch};
use crate::formats::tfrecord::ReaderBuilder;
use crate::formats::tfrecord::frame::FrameDecoder;
use crate::formats::tfrecord::stream::UncheckedBlock;
use crate::records::block::RecordBlock;
use crate::records::payload::{BlockBatches, BlockDecoder, Sampled};

impl ReaderBuilder {
    /// Builds a reader of an `AsyncRead`. It infers the schema as [`build`](Self::build) does.
    ///
    /// # Errors
    ///
    /// Fails where `build` does, and if the options ask to skip damaged records.
    pub async fn build_async<R: AsyncRead + Unpin>(self, reader: R) -> Result<Reader<R>> {
        let (options, rows, context) = (self.options, self.rows, crate::base::context::Context::new(&self.settings));
        if options.framing.damage.on_corrupt != crate::formats::tfrecord::OnCorrupt::Raise {
            return Err(Error::unsupported("an async read cannot skip damage").with_hint(hint::remove("on_corrupt")));
        }
        let records = RecordReader::new(reader)
            .with_compression(options.framing.compression)
            .with_verify_crc(options.framing.damage.verify_crc)
            .with_limits(context.limits);
        let mut blocks = Blocks {
            start: records.frames.clone(),
            records,
            block_bytes: rows.size.block_bytes(),
            data: Vec::new(),
            bounds: vec![0],
        };
        let mut sampler = options.payload.into_sampler(&rows, &context)?;
        while sampler.wants_more() {
            sampler.add(poll_fn(|cx| blocks.poll_next(cx)).await)?;
        }
        let Sampled { schema, decoder, blocks: sampled } = sampler.finish()?;
        let rows_left = rows.n_rows.unwrap_or(usize::MAX);
        Ok(Reader {
            blocks,
            sampled,
            schema,
            decoder,
            current: None,
            decoded: VecDeque::new(),
            size: rows.size,
            rows_left,
            has_ended: false,
        })
    }
}

struct Blocks<R> {
    records: RecordReader<R>,
    block_bytes: usize,
    /// The decoder as it stood at the start of the current block, which `data` and `bounds` hold so far.
    start: FrameDecoder,
    data: Vec<u8>,
    bounds: Vec<usize>,
}

impl<R: AsyncRead + Unpin> Blocks<R> {
    fn poll_next(&mut self, cx: &mut Context) -> Poll<Option<RecordBlock>> {
        let error = loop {
            match ready!(self.records.poll_frame(cx)) {
                Ok(Some(len)) if self.data.is_empty() || self.data.len() + len <= self.block_bytes => {
                    self.data.extend_from_slice(self.records.take_frame(len));
                    self.bounds.push(self.data.len());
                }
                Ok(None) if self.data.is_empty() => return Poll::Ready(None),
                end => break end.err(),
            }
        };
        let start = std::mem::replace(&mut self.start, self.records.frames.clone());
        let (data, bounds) = (std::mem::take(&mut self.data), std::mem::replace(&mut self.bounds, vec![0]));
        Poll::Ready(Some(UncheckedBlock::new(data.into(), bounds, start, error).check()))
    }
}

/// A stream of the batches of one TFRecord input. It ends after the first error.
pub struct Reader<R> {
    blocks: Blocks<R>,
    sampled: VecDeque<RecordBlock>,
    schema: SchemaRef,
    decoder: Arc<dyn BlockDecoder>,
    current: Option<BlockBatches>,
    /// These batches wait until there are enough rows for a batch of the requested size.
    decoded: VecDeque<Result<RecordBatch>>,
    size: BatchSize,
    rows_left: usize,
    has_ended: bool,
}

impl<R> Reader<R> {
    /// Returns the schema that every batch has.
    pub fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }

    fn can_fill_a_batch(&self) -> bool {
        let batches = || self.decoded.iter().flatten();
        let wanted = self.size.rows.map_or(1, usize::from).min(self.rows_left);
        self.has_ended
            || batches().map(RecordBatch::num_rows).sum::<usize>() >= wanted
            || batches().map(logical_bytes).sum::<usize>() >= self.size.bytes.max(1)
    }
}

impl<R: AsyncRead + Unpin> Stream for Reader<R> {
    type Item = Result<RecordBatch>;

    fn poll_next(self: Pin<&mut Self>, cx: &mut Context) -> Poll<Option<Self::Item>> {
        let this = self.get_mut();
        while !this.can_fill_a_batch() {
            if let Some(batch) = this.current.as_mut().and_then(Iterator::next) {
                this.has_ended = batch.is_err();
                this.decoded.push_back(batch.map(|decoded| decoded.batch));
                continue;
            }
            let block = match this.sampled.pop_front() {
                None => ready!(this.blocks.poll_next(cx)),
                sampled => sampled,
            };
            this.has_ended = block.is_none();
            this.current = block.map(|block| BlockBatches::new(block, Arc::clone(&this.decoder), this.size.bytes));
        }
        let mut sized = Rebatch::new(std::iter::from_fn(|| this.decoded.pop_front()), this.size, Some(this.rows_left));
        let batch = sized.next();
        if let Some(rest) = sized.into_rest() {
            this.decoded.push_front(rest);
        }
        if let Some(Ok(batch)) = &batch {
            this.rows_left -= batch.num_rows();
        }
        Poll::Ready(batch)
    }
}

impl<R> fmt::Debug for Reader<R> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Reader").field("schema", &self.schema()).finish_non_exhaustive()
    }
}
