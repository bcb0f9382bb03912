//! Writes single records.

use std::io::{BufWriter, Write};

use super::frame::{checksum, length_checksum};
use crate::base::error::Result;

/// Frames records as TensorFlow does. Writes are buffered.
///
/// For a compressed file, give it a compressing writer such as `flate2::write::GzEncoder`.
#[derive(Debug)]
pub struct RecordWriter<W: Write> {
    writer: BufWriter<W>,
}

impl<W: Write> RecordWriter<W> {
    /// Creates a writer that writes uncompressed records to `writer`.
    pub fn new(writer: W) -> Self {
        Self { writer: BufWriter::with_capacity(64 << 10, writer) }
    }

    /// Appends one record.
    ///
    /// # Errors
    ///
    /// Fails if the underlying writer does.
    pub fn write(&mut self, record: &[u8]) -> Result<()> {
        let length = (record.len() as u64).to_le_bytes();
        for part in [&length[..], &length_checksum(length), record, &checksum(record)] {
            self.writer.write_all(part)?;
        }
        Ok(())
    }

    /// Writes the buffered records. Dropping the writer does so too, but hides any error.
    ///
    /// # Errors
    ///
    /// Fails if the underlying writer does.
    pub fn flush(&mut self) -> Result<()> {
        Ok(self.writer.flush()?)
    }

    /// Flushes, and returns the underlying writer.
    ///
    /// # Errors
    ///
    /// Fails if the underlying writer does.
    pub fn into_inner(mut self) -> Result<W> {
        self.flush()?;
        Ok(self.writer.into_inner().map_err(|error| error.into_error())?)
    }
}
