//! Writes Arrow batches as one TFRecord stream.

use std::io::Write;

use arrow_array::RecordBatch;
use arrow_schema::{Schema, SchemaRef};

use super::frame::put_frame;
use super::{FeatureSpec, WriteOptions};
use crate::base::context::Context;
use crate::base::error::{Error, Result};
use crate::base::settings::Settings;
use crate::columns::arrays::{check_schema, logical_bytes};
use crate::io::compression::Compressor;
use crate::records::payload::{PIECE_BYTES, PayloadEncoder};

/// Returns the features that the columns of `schema` are written as, for TensorFlow's parsers.
///
/// # Errors
///
/// Fails if records cannot hold the schema with these options.
pub fn feature_spec(schema: &Schema, options: &WriteOptions) -> Result<Vec<FeatureSpec>> {
    Ok(options.payload.clone().into_example_encoder(schema, &Context::default())?.feature_specs())
}

/// Makes a [`Writer`].
#[derive(Debug, Clone, Default)]
pub struct WriterBuilder {
    options: WriteOptions,
    settings: Settings,
}

impl WriterBuilder {
    /// Creates a builder with the default [`WriteOptions`].
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets how columns become records.
    pub fn with_options(mut self, options: WriteOptions) -> Self {
        self.options = options;
        self
    }

    /// Bounds the size of a record, as for a reader.
    pub fn with_limits(mut self, limits: crate::base::limits::Limits) -> Self {
        self.settings.limits = limits;
        self
    }

    crate::base::settings::warning_setter!();

    /// Builds a writer for batches of `schema`.
    ///
    /// # Errors
    ///
    /// Fails if records cannot hold the schema, or if the codec or its level cannot be written.
    pub fn build<W: Write>(self, writer: W, schema: SchemaRef) -> Result<Writer<W>> {
        let (options, context) = (self.options, Context::new(&self.settings));
        let encoder = options.payload.into_stream_encoder(&schema, &context)?;
        let output = Compressor::new(writer, options.compression, options.compression_level, &context)?;
        Ok(Writer { schema, encoder, output: Some(output), frames: Vec::new(), rows: 0 })
    }
}

/// Writes each row as a record. The stream is complete, and warnings are given, only after
/// [`finish`](Self::finish).
pub struct Writer<W: Write> {
    schema: SchemaRef,
    encoder: Box<dyn PayloadEncoder>,
    /// This is `None` after an error.
    pub(super) output: Option<Compressor<W>>,
    frames: Vec<u8>,
    rows: usize,
}

impl<W: Write> Writer<W> {
    /// Adds the rows of a batch.
    ///
    /// # Errors
    ///
    /// Fails if the batch does not match the writer's schema. It also fails if a value cannot be written, a record is
    /// over the size limit, or the underlying writer fails. After one of those three, all later writes fail.
    pub fn write(&mut self, batch: &RecordBatch) -> Result<()> {
        check_schema(&self.schema, batch)?;
        let mut output = self.output.take().ok_or_else(Error::failed_earlier)?;
        let step =
            (PIECE_BYTES / (logical_bytes(batch) / batch.num_rows().max(1) + self.encoder.row_overhead())).max(1);
        for start in (0..batch.num_rows()).step_by(step) {
            self.frames.clear();
            let rows = batch.slice(start, step.min(batch.num_rows() - start));
            self.encoder
                .encode(&rows, self.rows + start, &mut |len, append| put_frame(&mut self.frames, len, append))?;
            output.write(&self.frames)?;
        }
        self.rows += batch.num_rows();
        self.output = Some(output);
        Ok(())
    }

    /// Ends the stream, and returns the underlying writer.
    ///
    /// # Errors
    ///
    /// Fails if the underlying writer does, or if an earlier batch could not be encoded or written.
    pub fn finish(self) -> Result<W> {
        self.encoder.warn();
        self.output.ok_or_else(Error::failed_earlier)?.finish()
    }
}

crate::columns::batching::batch_writer!(schema);
