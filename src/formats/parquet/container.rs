//! Implements [`Container`] for Parquet files that hold a record in each row of one Binary column.

use std::ops::Range;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{Array, LargeBinaryArray, RecordBatch};
use arrow_schema::DataType;

use super::file::ParquetFile;
use crate::base::context::Context;
use crate::base::error::{Error, Place, Result};
use crate::base::hint::{self, option};
use crate::interface::row_index::{Effort, IndexRequest, RowIndex};
use crate::io::input::{Input, Pass};
use crate::records::block::{BlockLimits, RecordBlock};
use crate::records::container::{Blocks, Container, PendingBlock, index_by_reading};

const BATCH_BYTES: usize = 1 << 20;

/// The column of this name holds the records.
#[derive(Clone, Copy)]
pub(crate) struct RecordColumn(pub &'static str);

/// The column of one file.
#[derive(Clone)]
struct Column {
    file: ParquetFile,
    position: usize,
    name: Arc<str>,
    max_record_bytes: u64,
}

impl RecordColumn {
    fn open(&self, input: &Input, pass: Pass, context: &Context) -> Result<Column> {
        let file = ParquetFile::open(input.open(pass, context)?.into_random()?, context)?;
        let found = file.schema().column_with_name(self.0).map(|(position, field)| (position, field.data_type()));
        let Some((position, DataType::Binary | DataType::LargeBinary | DataType::BinaryView)) = found else {
            let error = Error::schema(format!("it has no Binary column {:?} of records", self.0));
            return Err(error.with_hint(format!("{} reads the columns that it has", option("format").text("parquet"))));
        };
        Ok(Column { file, position, name: Arc::clone(input.name()), max_record_bytes: context.limits.max_record_bytes })
    }
}

impl Column {
    fn place(&self, record: u64) -> Place {
        Place { file: Some(Arc::clone(&self.name)), record: Some(record), offset: None }
    }

    /// Reads the rows before `end` of the row group that has `rows`. Each batch comes with the number of its first row.
    fn read(
        &self,
        group: usize,
        rows: Range<u64>,
        end: u64,
    ) -> impl Iterator<Item = Result<(u64, LargeBinaryArray)>> + Send + use<> {
        let limit = if end < rows.end { Some((end - rows.start) as usize) } else { None };
        let (batches, error) = match self.file.read(group, &[self.position], BATCH_BYTES, limit) {
            Ok(batches) => (Some(batches), None),
            Err(error) => (None, Some(Err(error))),
        };
        let (column, mut next) = (self.clone(), rows.start);
        batches.into_iter().flatten().chain(error).map(move |batch: Result<RecordBatch>| {
            let first = next;
            let batch = batch.map_err(|error| error.at(column.place(first)))?;
            next += batch.num_rows() as u64;
            Ok((first, arrow_cast::cast(batch.column(0), &DataType::LargeBinary)?.as_binary().clone()))
        })
    }

    /// Returns the record `number` from a batch that starts with the record `first`.
    fn record<'a>(&self, batch: &'a LargeBinaryArray, first: u64, number: u64) -> Result<&'a [u8]> {
        let (index, limit) = ((number - first) as usize, self.max_record_bytes);
        let error = match batch.value(index) {
            _ if batch.is_null(index) => Error::corrupt("the record is null"),
            record if record.len() as u64 <= limit => return Ok(record),
            record => Error::unsupported(format!("the record has {} bytes, over the limit of {limit}", record.len()))
                .with_hint(hint::limit("max_record_bytes")),
        };
        Err(error.at(self.place(number)))
    }
}

impl Container for RecordColumn {
    /// Row groups may be tiny or huge, so their batches are read in turn and gathered into blocks.
    fn blocks(&self, input: &Input, pass: Pass, mut limits: BlockLimits, context: &Context) -> Result<Blocks> {
        let (column, Range { start, end }) = (self.open(input, pass, context)?, limits.wanted_records(input));
        let groups = column.file.row_groups().into_iter().enumerate();
        let (groups, source) = (groups.filter(move |(_, rows)| rows.start < end && start < rows.end), column.clone());
        let mut batches = groups.flat_map(move |(group, rows)| source.read(group, rows, end));
        let (mut next, mut bytes_left) = (start, limits.max_bytes);
        Ok(Box::new(std::iter::from_fn(move || {
            let (mut data, mut ranges, place) = (Vec::new(), Vec::new(), column.place(next));
            let block_bytes = bytes_left.min(limits.next_block() as u64);
            let mut gather = || {
                while (data.len().max(ranges.len()) as u64) < block_bytes
                    && let Some((first, batch)) = batches.next().transpose()?
                {
                    while next < end.min(first + batch.len() as u64) {
                        let record = column.record(&batch, first, next)?;
                        ranges.push(data.len()..data.len() + record.len());
                        data.extend_from_slice(record);
                        next += 1;
                    }
                }
                Ok(())
            };
            let error: Option<Error> = gather().err();
            if ranges.is_empty() && error.is_none() {
                return None;
            }
            bytes_left = if error.is_some() { 0 } else { bytes_left.saturating_sub(data.len() as u64) };
            let mut block = RecordBlock::new(data.into(), ranges, place, 0);
            block.error = error;
            Some(Box::new(|| Ok(Some(block))) as PendingBlock)
        })))
    }

    fn index(&self, input: &Input, request: &IndexRequest) -> Result<Option<RowIndex>> {
        if request.effort == Effort::Measure {
            return index_by_reading(self, input, request);
        }
        Ok(Some(self.open(input, Pass::Peek, request.context)?.file.index()))
    }
}
