//! Writes records and batches. Each call first passes on what earlier ones left, and only then takes
//! its own data in one step, which is what makes cancelling safe.

use std::fmt;
use std::io;

use arrow_array::RecordBatch;
use arrow_schema::SchemaRef;
use futures_util::io::{AsyncWrite, AsyncWriteExt};

use crate::base::error::{Error, Result};
use crate::formats::tfrecord::frame::put_frame;
use crate::formats::tfrecord::{self, WriterBuilder};

const BUFFER_BYTES: usize = 64 << 10;

/// Frames records as TensorFlow does. Writes are buffered, and dropping the writer loses the buffered records.
///
/// For a compressed file, give it a compressing writer.
pub struct RecordWriter<W> {
    writer: W,
    buffer: Vec<u8>,
    /// The writer has taken this many bytes of `buffer`.
    written: usize,
}

impl<W: AsyncWrite + Unpin> RecordWriter<W> {
    /// Creates a writer that writes uncompressed records to `writer`.
    pub fn new(writer: W) -> Self {
        Self { writer, buffer: Vec::new(), written: 0 }
    }

    /// Appends one record.
    ///
    /// # Errors
    ///
    /// Fails if earlier records cannot be written to the underlying writer.
    pub async fn write(&mut self, record: &[u8]) -> Result<()> {
        if self.buffer.len() >= BUFFER_BYTES {
            self.drain().await?;
        }
        put_frame(&mut self.buffer, record.len(), &mut |out| out.extend_from_slice(record));
        Ok(())
    }

    /// Writes the buffered records, and flushes the underlying writer.
    ///
    /// # Errors
    ///
    /// Fails if the underlying writer does.
    pub async fn flush(&mut self) -> Result<()> {
        self.drain().await?;
        Ok(self.writer.flush().await?)
    }

    /// Flushes, and returns the underlying writer without closing it.
    ///
    /// # Errors
    ///
    /// Fails if the underlying writer does.
    pub async fn into_inner(mut self) -> Result<W> {
        self.flush().await.map(|()| self.writer)
    }

    async fn drain(&mut self) -> Result<()> {
        while self.written < self.buffer.len() {
            match self.writer.write(&self.buffer[self.written..]).await {
                Ok(0) => return Err(io::Error::from(io::ErrorKind::WriteZero).into()),
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                result => self.written += result?,
            }
        }
        self.buffer.clear();
        self.written = 0;
        Ok(())
    }
}

impl WriterBuilder {
    /// Builds a writer to an `AsyncWrite`, for batches of `schema`.
    ///
    /// # Errors
    ///
    /// Fails where [`build`](Self::build) does.
    pub fn build_async<W: AsyncWrite + Unpin>(self, writer: W, schema: SchemaRef) -> Result<Writer<W>> {
        Ok(Writer { encoder: self.build(Vec::new(), schema)?, output: RecordWriter::new(writer) })
    }
}

/// Writes each row as a record. The stream is complete only after [`finish`](Self::finish).
pub struct Writer<W> {
    encoder: tfrecord::Writer<Vec<u8>>,
    output: RecordWriter<W>,
}

impl<W: AsyncWrite + Unpin> Writer<W> {
    /// Adds the rows of a batch, which stay in memory as records until the next call.
    ///
    /// # Errors
    ///
    /// Fails where the blocking [`Writer::write`](tfrecord::Writer::write) does, and if earlier rows cannot be written.
    pub async fn write(&mut self, batch: &RecordBatch) -> Result<()> {
        self.output.drain().await?;
        self.encoder.write(batch)?;
        let encoded = self.encoder.output.as_mut().ok_or_else(Error::failed_earlier)?.get_mut();
        std::mem::swap(encoded, &mut self.output.buffer);
        Ok(())
    }

    /// Writes the encoded rows, and flushes the underlying writer. A codec may hold some rows back until the end.
    ///
    /// # Errors
    ///
    /// Fails if the underlying writer does.
    pub async fn flush(&mut self) -> Result<()> {
        self.output.flush().await
    }

    /// Ends the stream, and returns the underlying writer without closing it.
    ///
    /// # Errors
    ///
    /// Fails if the underlying writer does, or if an earlier batch could not be encoded.
    pub async fn finish(mut self) -> Result<W> {
        self.output.buffer.extend(self.encoder.finish()?);
        self.output.into_inner().await
    }
}

impl<W> fmt::Debug for RecordWriter<W> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("RecordWriter").finish_non_exhaustive()
    }
}

impl<W> fmt::Debug for Writer<W> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.encoder.fmt(f)
    }
}
