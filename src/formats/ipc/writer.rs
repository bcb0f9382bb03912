//! Writes one Arrow IPC file or stream.

use std::fs::File;
use std::io::BufWriter;

use arrow_array::{ArrayRef, RecordBatch, RecordBatchWriter};
use arrow_ipc::writer::{FileWriter, IpcWriteOptions, StreamWriter};
use arrow_schema::{ArrowError, SchemaRef};

use crate::base::error::Result;
use crate::base::limits::Limits;
use crate::columns::arrays::compact;
use crate::columns::labels::{Labels, each_dictionary, has_labels, with_labels};
use crate::columns::retype;
use crate::io::output::{Spool, SpoolOptions};

pub(super) struct IpcWriter {
    writer: FileWriter<BufWriter<File>>,
    schema: SchemaRef,
    limits: Limits,
    /// A file has one dictionary for each column, so rows with labels wait here until all labels are known.
    spool: Option<Spool>,
    dictionaries: Vec<Labels>,
}

impl IpcWriter {
    pub fn new(
        file: File,
        schema: SchemaRef,
        options: IpcWriteOptions,
        spool: SpoolOptions,
        limits: Limits,
    ) -> Result<Self> {
        let writer = FileWriter::try_new_with_options(BufWriter::new(file), &schema, options)?;
        let needs_spool = schema.flattened_fields().iter().any(|field| has_labels(field.data_type()));
        Ok(Self { writer, schema, limits, spool: needs_spool.then(|| Spool::new(spool)), dictionaries: Vec::new() })
    }

    fn put(&mut self, columns: &[ArrayRef]) -> Result<(), ArrowError> {
        let columns = columns.iter().map(compact).collect::<Result<_>>()?;
        self.writer.write(&RecordBatch::try_new(self.schema.clone(), columns)?)
    }
}

impl RecordBatchWriter for IpcWriter {
    fn write(&mut self, batch: &RecordBatch) -> Result<(), ArrowError> {
        let batch = retype::batch(batch, &self.schema, &self.limits)?;
        let Some(spool) = &mut self.spool else { return self.put(batch.columns()) };
        each_dictionary(self.schema.fields(), batch.columns(), |number, field, array| {
            if number == self.dictionaries.len() {
                self.dictionaries.push(Labels::new(field));
            }
            self.dictionaries[number].keys(array).map(|_| array.clone())
        })?;
        Ok(spool.push(batch.columns().to_vec())?)
    }

    fn close(mut self) -> Result<(), ArrowError> {
        if let Some(spool) = self.spool.take() {
            let values: Vec<_> = self.dictionaries.iter().map(Labels::to_array).collect();
            for columns in spool.finish()?.into_chunks() {
                let columns = each_dictionary(self.schema.fields(), &columns?, |number, _, array| {
                    with_labels(self.dictionaries[number].keys(array)?, &values[number], array.data_type())
                })?;
                self.put(&columns)?;
            }
        }
        self.writer.finish()
    }
}

/// A stream may replace its dictionaries, so its batches need not wait.
pub(super) struct IpcStreamWriter {
    writer: StreamWriter<BufWriter<File>>,
    schema: SchemaRef,
    limits: Limits,
}

impl IpcStreamWriter {
    pub fn new(file: File, schema: SchemaRef, options: IpcWriteOptions, limits: Limits) -> Result<Self> {
        Ok(Self { writer: StreamWriter::try_new_with_options(BufWriter::new(file), &schema, options)?, schema, limits })
    }
}

impl RecordBatchWriter for IpcStreamWriter {
    fn write(&mut self, batch: &RecordBatch) -> Result<(), ArrowError> {
        let columns =
            retype::batch(batch, &self.schema, &self.limits)?.columns().iter().map(compact).collect::<Result<_>>()?;
        self.writer.write(&RecordBatch::try_new(self.schema.clone(), columns)?)
    }

    fn close(mut self) -> Result<(), ArrowError> {
        self.writer.finish()?;
        self.writer.flush()
    }
}
