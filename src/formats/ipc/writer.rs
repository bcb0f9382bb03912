//! Writes one Arrow IPC file or stream.

use std::collections::HashMap;
use std::fs::File;
use std::io::BufWriter;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, DictionaryArray, RecordBatch, RecordBatchWriter, StringViewArray, UInt32Array};
use arrow_cast::{cast, cast_with_options};
use arrow_ipc::writer::{FileWriter, IpcWriteOptions, StreamWriter};
use arrow_schema::{ArrowError, DataType, Field, SchemaRef};

use crate::base::error::Result;
use crate::base::limits::Limits;
use crate::columns::arrays::{STRICT, compact, map_children};
use crate::columns::dtype::enum_labels;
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
        each_dictionary(&self.schema, batch.columns(), |number, field, array| {
            if number == self.dictionaries.len() {
                self.dictionaries.push(Labels::new(field));
            }
            self.dictionaries[number].keys(array).map(|_| array.clone())
        })?;
        Ok(spool.push(batch.columns().to_vec())?)
    }

    fn close(mut self) -> Result<(), ArrowError> {
        if let Some(spool) = self.spool.take() {
            let to_array = |labels: &Labels| Arc::new(StringViewArray::from_iter_values(&labels.in_order)) as ArrayRef;
            let values: Vec<_> = self.dictionaries.iter().map(to_array).collect();
            for columns in spool.finish()?.into_chunks() {
                let columns = each_dictionary(&self.schema, &columns?, |number, _, array| {
                    let shared =
                        DictionaryArray::try_new(self.dictionaries[number].keys(array)?, values[number].clone())?;
                    Ok(cast_with_options(&shared, array.data_type(), &STRICT)?)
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

fn has_labels(data_type: &DataType) -> bool {
    matches!(data_type, DataType::Dictionary(_, values) if values.is_string())
}

/// Changes each dictionary of text among `columns`, at any depth. They are numbered as they are met.
fn each_dictionary(
    schema: &SchemaRef,
    columns: &[ArrayRef],
    mut change: impl FnMut(usize, &Field, &ArrayRef) -> Result<ArrayRef>,
) -> Result<Vec<ArrayRef>> {
    fn walk(
        field: &Field,
        array: &ArrayRef,
        change: &mut dyn FnMut(&Field, &ArrayRef) -> Result<ArrayRef>,
    ) -> Result<ArrayRef> {
        if has_labels(field.data_type()) {
            change(field, array)
        } else {
            map_children(array, |field, child| walk(field, child, change))
        }
    }
    let mut numbers = 0..;
    let mut numbered = |field: &Field, array: &ArrayRef| change(numbers.next().unwrap_or(0), field, array);
    schema.fields().iter().zip(columns).map(|(field, column)| walk(field, column, &mut numbered)).collect()
}

#[derive(Default)]
struct Labels {
    in_order: Vec<String>,
    numbers: HashMap<String, u32>,
}

impl Labels {
    fn new(field: &Field) -> Self {
        let mut labels = Self::default();
        for label in enum_labels(field).into_iter().flatten() {
            labels.number(label);
        }
        labels
    }

    fn number(&mut self, label: &str) -> u32 {
        self.numbers.get(label).copied().unwrap_or_else(|| {
            self.numbers.insert(label.into(), self.in_order.len() as u32);
            self.in_order.push(label.into());
            self.in_order.len() as u32 - 1
        })
    }

    /// Adds the labels of a dictionary array, and returns its keys as numbers among all labels.
    fn keys(&mut self, array: &ArrayRef) -> Result<UInt32Array> {
        let own = array.as_any_dictionary();
        let labels = cast(own.values(), &DataType::Utf8View)?;
        let numbers: UInt32Array =
            labels.as_string_view().iter().map(|label| label.map(|label| self.number(label))).collect();
        Ok(arrow_select::take::take(&numbers, own.keys(), None)?.as_primitive().clone())
    }
}
