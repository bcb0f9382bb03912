//! Reads single records.

use std::fmt;
use std::future::poll_fn;
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use futures_util::Stream;
use futures_util::io::AsyncRead;

use super::source::Source;
use crate::base::error::{Error, Result};
use crate::base::limits::Limits;
use crate::formats::tfrecord::frame::{self, FOOTER, FrameDecoder, HEADER};
use crate::formats::tfrecord::{Compression, detect};

const READ_BYTES: usize = 64 << 10;

/// Reads the records of one stream, plain or compressed. Reads are buffered.
///
/// [`read`](Self::read) lends each record; as a `Stream` it gives copies. An error ends both.
pub struct RecordReader<R> {
    source: Source<R>,
    pub(super) frames: FrameDecoder,
    buffer: Vec<u8>,
    /// The bytes of `buffer` from `start` to `end` have been read but not yet used.
    start: usize,
    end: usize,
    /// The length of the frame that is being skipped, and how much of it is still to come.
    skipping: Option<(usize, usize)>,
    has_failed: bool,
}

impl<R: AsyncRead + Unpin> RecordReader<R> {
    /// Creates a reader that detects the compression and checks all checksums.
    pub fn new(reader: R) -> Self {
        let frames = FrameDecoder::new(true, &Limits::default(), None);
        Self {
            source: Source::new(reader),
            frames,
            buffer: Vec::new(),
            start: 0,
            end: 0,
            skipping: None,
            has_failed: false,
        }
    }

    /// Sets how the input is compressed. It has no effect after the first read.
    pub fn with_compression(mut self, compression: Compression) -> Self {
        self.source.compression = compression;
        self
    }

    /// Sets whether both checksums of each record are checked. By default they are.
    pub fn with_verify_crc(mut self, verify_crc: bool) -> Self {
        self.frames.verify_crc = verify_crc;
        self
    }

    /// Sets the limits, of which `max_record_bytes` bounds the size of a record.
    pub fn with_limits(mut self, limits: Limits) -> Self {
        self.frames.max_record_bytes = limits.max_record_bytes;
        self
    }

    /// Returns the next record, or `None` if the input ends between records.
    ///
    /// # Errors
    ///
    /// Fails if the input cannot be read, is not TFRecord or ends inside a record, or if the record is damaged or over
    /// the size limit.
    pub async fn read(&mut self) -> Result<Option<&[u8]>> {
        let len = poll_fn(|cx| self.poll_frame(cx)).await?;
        len.map(|len| self.take_record(len)).transpose()
    }

    /// Returns the length of the next record, or `None` if the input ends between records. The record can still be read
    /// or skipped.
    ///
    /// # Errors
    ///
    /// Fails if the input cannot be read, or if the header is damaged, truncated or declares a size over the limit.
    pub async fn read_len(&mut self) -> Result<Option<u64>> {
        Ok(poll_fn(|cx| self.poll_header(cx)).await?.map(|len| (len - HEADER - FOOTER) as u64))
    }

    /// Skips the next record, and returns whether there was one. Its data is neither kept nor checked.
    ///
    /// # Errors
    ///
    /// Fails where [`read_len`](Self::read_len) does, and if the input ends inside the record.
    pub async fn skip_record(&mut self) -> Result<bool> {
        if self.skipping.is_none() || self.has_failed {
            let Some(len) = poll_fn(|cx| self.poll_header(cx)).await? else { return Ok(false) };
            self.skipping = Some((len, len));
        }
        poll_fn(|cx| self.guard(|this| this.poll_skipped(cx))).await.map(|()| true)
    }

    /// Runs `step`. If that fails, it adds the place to the error and ends the stream.
    fn guard<T>(&mut self, step: impl FnOnce(&mut Self) -> Poll<Result<T>>) -> Poll<Result<T>> {
        step(self).map_err(|error| {
            self.has_failed = true;
            error.at(self.frames.place())
        })
    }

    /// Reads until the buffer has `len` bytes. Returns false if the input ends first.
    fn poll_fill(&mut self, cx: &mut Context, len: usize) -> Poll<Result<bool>> {
        while self.end - self.start < len {
            if self.end == self.buffer.len() {
                self.buffer.copy_within(self.start..self.end, 0);
                (self.start, self.end) = (0, self.end - self.start);
                // The buffer grows with the bytes that have arrived, because a declared length may be false.
                let room = (2 * self.end).min(len).max(READ_BYTES).max(self.buffer.len());
                self.buffer.try_reserve_exact(room - self.buffer.len()).map_err(std::io::Error::from)?;
                self.buffer.resize(room, 0);
            }
            match ready!(self.source.poll_read(cx, &mut self.buffer[self.end..]))? {
                0 => return Poll::Ready(Ok(false)),
                read => self.end += read,
            }
        }
        Poll::Ready(Ok(true))
    }

    fn poll_skipped(&mut self, cx: &mut Context) -> Poll<Result<()>> {
        while let Some((len, left)) = self.skipping {
            if !ready!(self.poll_fill(cx, 1))? {
                return Poll::Ready(Err(Error::corrupt(format!(
                    "the data is truncated: it ends after {} of the {len} bytes of the record",
                    len - left
                ))));
            }
            let passed = left.min(self.end - self.start);
            self.start += passed;
            self.skipping = (passed < left).then_some((len, left - passed));
            if passed == left {
                self.frames.advance(len);
            }
        }
        Poll::Ready(Ok(()))
    }

    /// Returns the length of the next frame.
    fn poll_header(&mut self, cx: &mut Context) -> Poll<Result<Option<usize>>> {
        if self.has_failed {
            return Poll::Ready(Ok(None));
        }
        self.guard(|this| {
            ready!(this.poll_skipped(cx))?;
            let is_whole = ready!(this.poll_fill(cx, HEADER))?;
            let bytes = &this.buffer[this.start..this.end];
            if this.frames.record == 0 {
                detect::check_start(bytes, this.source.compression, this.frames.verify_crc)?;
            }
            Poll::Ready(if is_whole {
                this.frames.needs(bytes).map(Some)
            } else {
                this.frames.finish(bytes).map(|()| None)
            })
        })
    }

    /// Returns the length of the next frame once the whole frame is in the buffer.
    pub(super) fn poll_frame(&mut self, cx: &mut Context) -> Poll<Result<Option<usize>>> {
        let Some(len) = ready!(self.poll_header(cx))? else { return Poll::Ready(Ok(None)) };
        self.guard(|this| {
            if ready!(this.poll_fill(cx, len))? {
                Poll::Ready(Ok(Some(len)))
            } else {
                Poll::Ready(this.frames.finish(&this.buffer[this.start..this.end]).map(|()| None))
            }
        })
    }

    pub(super) fn take_frame(&mut self, len: usize) -> &[u8] {
        self.frames.advance(len);
        self.start += len;
        &self.buffer[self.start - len..self.start]
    }

    fn take_record(&mut self, len: usize) -> Result<&[u8]> {
        let (place, start) = (self.frames.place(), self.start);
        self.take_frame(len);
        let record = frame::payload(&self.buffer[start..start + len], self.frames.verify_crc);
        self.has_failed = record.is_err();
        record.map_err(|error| error.at(place))
    }
}

impl<R: AsyncRead + Unpin> Stream for RecordReader<R> {
    type Item = Result<Vec<u8>>;

    fn poll_next(mut self: Pin<&mut Self>, cx: &mut Context) -> Poll<Option<Self::Item>> {
        let len = ready!(self.poll_frame(cx)).transpose();
        Poll::Ready(len.map(|len| Ok(self.take_record(len?)?.to_vec())))
    }
}

impl<R> fmt::Debug for RecordReader<R> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("RecordReader").finish_non_exhaustive()
    }
}
