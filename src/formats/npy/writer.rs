//! Writes Arrow batches as one npy file.

use std::io::{Seek, SeekFrom, Write};
use std::path::PathBuf;

use arrow_array::RecordBatch;
use arrow_schema::SchemaRef;

use super::WriteOptions;
use super::array_writer::Growing;
use super::table::Table;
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
    /// Writes with the default [`WriteOptions`].
    pub fn new() -> Self {
        Self::default()
    }

    /// How columns become the array.
    pub fn with_options(mut self, options: WriteOptions) -> Self {
        self.options = options;
        self
    }

    /// Where rows wait, beyond 128 MiB of them, while the width of text is unknown or for Fortran order.
    /// The default is the system's folder for temporary files.
    pub fn with_spool_folder(mut self, folder: impl Into<PathBuf>) -> Self {
        self.spool.folder = Some(folder.into());
        self
    }

    crate::base::settings::warning_setter!();

    /// Refuses a schema that NumPy cannot hold.
    pub fn build<W: Write + Seek>(self, writer: W, schema: SchemaRef) -> Result<Writer<W>> {
        Writer::new(writer, schema, self.options, self.spool, &Context::new(&self.settings))
    }
}

/// Writes batches as the rows of one array. The file is valid only after [`finish`](Self::finish).
pub struct Writer<W: Write> {
    table: Table,
    /// `None` after an error.
    state: Option<State<W>>,
    context: Context,
}

enum State<W: Write> {
    Measuring(W, Spool),
    Writing(Growing<W>, Dtype),
}

impl<W: Write + Seek> Writer<W> {
    pub(super) fn new(
        writer: W,
        schema: SchemaRef,
        options: WriteOptions,
        spool: SpoolOptions,
        context: &Context,
    ) -> Result<Self> {
        let table = Table::new(schema, options, context)?;
        Ok(Self { table, state: Some(State::Measuring(writer, Spool::new(spool))), context: context.clone() })
    }

    /// Adds the rows of a batch.
    pub fn write(&mut self, batch: &RecordBatch) -> Result<()> {
        let columns = self.table.plain_columns(batch)?;
        self.state = Some(match self.state.take().ok_or_else(Error::failed_earlier)? {
            State::Writing(mut file, record) => {
                self.table.encode(&record, &columns, file.rows, |bytes, rows| file.write(&bytes, rows))?;
                State::Writing(file, record)
            }
            State::Measuring(writer, mut spool) => {
                self.table.measure(&columns);
                spool.push(columns)?;
                match self.table.is_settled() && self.table.options.order == Order::C {
                    true => self.start(writer, spool).map(|(file, record)| State::Writing(file, record))?,
                    false => State::Measuring(writer, spool),
                }
            }
        });
        Ok(())
    }

    /// Writes what waits and the header, and gives the underlying writer back.
    pub fn finish(mut self) -> Result<W> {
        match self.state.take().ok_or_else(Error::failed_earlier)? {
            State::Writing(file, _) => file.finish(),
            State::Measuring(writer, spool) => match self.table.header(spool.rows())? {
                header if header.order() == Order::Fortran => self.write_strips(writer, &header, spool),
                _ => self.start(writer, spool)?.0.finish(),
            },
        }
    }

    fn start(&self, writer: W, spool: Spool) -> Result<(Growing<W>, Dtype)> {
        let header = self.table.header(0)?;
        let record = self.table.own_record(&header)?;
        let mut file = Growing::new(writer, header)?;
        for columns in spool.finish()?.into_chunks() {
            self.context.check_interrupt()?;
            self.table.encode(&record, &columns?, file.rows, |bytes, rows| file.write(&bytes, rows))?;
        }
        Ok((file, record))
    }

    fn write_strips(&self, mut writer: W, header: &Header, spool: Spool) -> Result<W> {
        let (record, item_size) = (self.table.own_record(header)?, header.dtype().item_size());
        writer.write_all(&header.to_bytes())?;
        let (start, mut done) = (writer.stream_position()?, 0);
        for columns in spool.finish()?.into_chunks() {
            self.context.check_interrupt()?;
            self.table.encode(&record, &columns?, done, |bytes, rows| {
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

crate::columns::batching::batch_writer!(table.schema, Seek);
