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
    /// Writes to `writer`.
    pub fn new(writer: W) -> Self {
        Self { writer: BufWriter::with_capacity(64 << 10, writer) }
    }

    /// Appends one record.
    pub fn write(&mut self, record: &[u8]) -> Result<()> {
        let length = (record.len() as u64).to_le_bytes();
        for part in [&length[..], &length_checksum(length), record, &checksum(record)] {
            self.writer.write_all(part)?;
        }
        Ok(())
    }

    /// Passes on what is buffered. Dropping the writer does so too, but hides any error.
    pub fn flush(&mut self) -> Result<()> {
        Ok(self.writer.flush()?)
    }

    /// Flushes, and gives the underlying writer back.
    pub fn into_inner(mut self) -> Result<W> {
        self.flush()?;
        Ok(self.writer.into_inner().map_err(|error| error.into_error())?)
    }
}
