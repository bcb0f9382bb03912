//! Writes one Arrow IPC file or stream.

use arrow_array::{ArrayRef, RecordBatch, RecordBatchWriter};
use arrow_schema::{ArrowError, SchemaRef};

use crate::base::error::Result;
use crate::base::limits::Limits;
use crate::columns::arrays::compact;
use crate::columns::labels::{Labels, each_dictionary, has_labels, with_labels};
use crate::columns::retype;
use crate::io::output::{Spool, SpoolOptions};

pub(super) struct IpcWriter<W> {
    writer: W,
    schema: SchemaRef,
    limits: Limits,
    /// A file has one dictionary for each column, so rows with labels wait here until all labels are known.
    spool: Option<Spool>,
    dictionaries: Vec<Labels>,
}

impl<W: RecordBatchWriter> IpcWriter<W> {
    /// A stream may replace its dictionaries, so its batches need not wait and it takes no `spool`.
    pub fn new(writer: W, schema: SchemaRef, spool: Option<SpoolOptions>, limits: Limits) -> Self {
        let needs_spool = schema.flattened_fields().iter().any(|field| has_labels(field.data_type()));
        Self { writer, schema, limits, spool: spool.filter(|_| needs_spool).map(Spool::new), dictionaries: Vec::new() }
    }

    fn put(&mut self, columns: &[ArrayRef]) -> Result<(), ArrowError> {
        let columns = columns.iter().map(compact).collect::<Result<_>>()?;
        self.writer.write(&RecordBatch::try_new(self.schema.clone(), columns)?)
    }
}

impl<W: RecordBatchWriter> RecordBatchWriter for IpcWriter<W> {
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
        self.writer.close()
    }
}
