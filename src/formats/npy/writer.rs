//! Writes Arrow batches as one npy file.

use std::io::{Seek, SeekFrom, Write};
use std::path::PathBuf;

use arrow_array::RecordBatch;
use arrow_schema::SchemaRef;

use super::WriteOptions;
use super::array_writer::GrowingFile;
use super::table::RowEncoder;
use crate::base::context::Context;
use crate::base::error::{Error, Result};
use crate::base::settings::Settings;
use crate::io::output::{Spool, SpoolOptions};
use crate::numpy::rearrange::{fortran_positions, transpose};
use crate::numpy::{Dtype, Header, Order};

/// Makes a [`Writer`].
#[derive(Debug, Clone, Default)]
pub struct WriterBuilder {
    options: WriteOptions,
    spool: SpoolOptions,
    settings: Settings,
}

impl WriterBuilder {
    /// Creates a builder with the default [`WriteOptions`].
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets how the columns become an array.
    pub fn with_options(mut self, options: WriteOptions) -> Self {
        self.options = options;
        self
    }

    /// Sets the folder where rows beyond the first 128 MiB are spooled. Rows are spooled while the width of text is
    /// unknown, and for Fortran order. The default is the system's folder for temporary files.
    pub fn with_spool_folder(mut self, folder: impl Into<PathBuf>) -> Self {
        self.spool.folder = Some(folder.into());
        self
    }

    crate::base::settings::warning_setter!();

    /// Creates a writer for batches of `schema`.
    ///
    /// # Errors
    ///
    /// Fails if the schema has no columns, has a type or a name that NumPy cannot hold, or has columns of different
    /// types to stack.
    pub fn build<W: Write + Seek>(self, writer: W, schema: SchemaRef) -> Result<Writer<W>> {
        Writer::new(writer, schema, self.options, self.spool, &Context::new(&self.settings))
    }
}

/// Writes batches as the rows of one array. The file is valid only after [`finish`](Self::finish).
pub struct Writer<W: Write> {
    encoder: RowEncoder,
    /// This is `None` after an error.
    state: Option<State<W>>,
    context: Context,
}

enum State<W: Write> {
    Measuring(W, Spool),
    Writing(GrowingFile<W>, Dtype),
}

impl<W: Write + Seek> Writer<W> {
    pub(super) fn new(
        writer: W,
        schema: SchemaRef,
        options: WriteOptions,
        spool: SpoolOptions,
        context: &Context,
    ) -> Result<Self> {
        let encoder = RowEncoder::new(schema, options, context)?;
        Ok(Self { encoder, state: Some(State::Measuring(writer, Spool::new(spool))), context: context.clone() })
    }

    /// Adds the rows of a batch.
    ///
    /// # Errors
    ///
    /// Fails if the batch does not match the schema, if NumPy cannot hold one of its values, or if writing or spooling
    /// fails. A bad value in spooled rows is reported later, when they are encoded.
    pub fn write(&mut self, batch: &RecordBatch) -> Result<()> {
        let columns = self.encoder.plain_columns(batch)?;
        self.state = Some(match self.state.take().ok_or_else(Error::failed_earlier)? {
            State::Writing(mut file, record) => {
                self.encoder.encode(&record, &columns, file.rows, |bytes, rows| file.write(&bytes, rows))?;
                State::Writing(file, record)
            }
            State::Measuring(writer, mut spool) => {
                self.encoder.measure(&columns);
                spool.push(columns)?;
                if self.encoder.is_settled() && self.encoder.options.order == Order::C {
                    let (file, record) = self.start(writer, spool)?;
                    State::Writing(file, record)
                } else {
                    State::Measuring(writer, spool)
                }
            }
        });
        Ok(())
    }

    /// Writes the spooled rows and the header, and returns the underlying writer.
    ///
    /// # Errors
    ///
    /// Fails if NumPy cannot hold a spooled value, if I/O fails, or if an earlier write left the file incomplete.
    pub fn finish(mut self) -> Result<W> {
        match self.state.take().ok_or_else(Error::failed_earlier)? {
            State::Writing(file, _) => file.finish(),
            State::Measuring(writer, spool) => match self.encoder.header(spool.rows())? {
                header if header.order() == Order::Fortran => self.write_strips(writer, &header, spool),
                _ => self.start(writer, spool)?.0.finish(),
            },
        }
    }

    fn start(&self, writer: W, spool: Spool) -> Result<(GrowingFile<W>, Dtype)> {
        let header = self.encoder.header(0)?;
        let record = self.encoder.own_record(&header)?;
        let mut file = GrowingFile::new(writer, header)?;
        for columns in spool.finish()?.into_chunks() {
            self.context.check_interrupt()?;
            self.encoder.encode(&record, &columns?, file.rows, |bytes, rows| file.write(&bytes, rows))?;
        }
        Ok((file, record))
    }

    fn write_strips(&self, mut writer: W, header: &Header, spool: Spool) -> Result<W> {
        let (record, item_size) = (self.encoder.own_record(header)?, header.dtype().item_size());
        writer.write_all(&header.to_bytes())?;
        let (start, mut done) = (writer.stream_position()?, 0);
        for columns in spool.finish()?.into_chunks() {
            self.context.check_interrupt()?;
            self.encoder.encode(&record, &columns?, done, |bytes, rows| {
                let strips = transpose(&bytes, rows, item_size);
                for (strip, position) in
                    strips.chunks((rows * item_size).max(1)).zip(fortran_positions(header.row_shape()))
                {
                    writer.seek(SeekFrom::Start(start + ((position * header.rows() + done) * item_size) as u64))?;
                    writer.write_all(strip)?;
                }
                done += rows;
                Ok(())
            })?;
        }
        writer.flush()?;
        Ok(writer)
    }
}

crate::columns::batching::batch_writer!(encoder.schema, Seek);
