//! Adds random access to the reader of IPC, for local files that are not compressed.

use std::collections::HashMap;

use arrow_array::{ArrayRef, NullArray};
use arrow_ipc::convert::try_fb_to_schema;
use arrow_ipc::reader::read_dictionary;
use arrow_schema::{Schema, SchemaRef};

use super::messages::{FILE_MAGIC, Message, footer};
use super::slices::StoredBatch;
use crate::base::context::Context;
use crate::base::error::{Error, Result, parsing};
use crate::columns::joining::concat_batches;
use crate::columns::unify;
use crate::interface::agreement::Agreement;
use crate::interface::format::FormatReader;
use crate::interface::request::{Layout, OpenInput, PlanRequest, ReadRequest};
use crate::interface::row_index::{Effort, IndexRequest, RowIndex, Section};
use crate::interface::row_reader::{DecodedRows, RowData, RowFile, RowReader};
use crate::interface::sequential::Sequential;
use crate::io::input::{Input, Opened, Pass, RandomAccess};

pub(super) struct IpcReader(pub Sequential);

impl FormatReader for IpcReader {
    fn layout(&self, request: &PlanRequest) -> Result<Layout> {
        self.0.layout(request)
    }

    fn open(&self, request: &ReadRequest) -> Result<OpenInput> {
        self.0.open(request)
    }

    fn compression(&self, input: &Input, context: &Context) -> Result<String> {
        self.0.compression(input, context)
    }

    fn index(&self, input: &Input, request: &IndexRequest) -> Result<Option<RowIndex>> {
        if matches!(request.effort, Effort::Locate | Effort::Measure)
            && let Some(table) = Table::open(input, request.context)?
        {
            return Ok(Some(RowIndex::computed(table.ends.last().copied().unwrap_or(0), table.file.len())));
        }
        self.0.index(input, request)
    }

    fn open_rows(&self, request: &ReadRequest) -> Result<Box<dyn RowReader>> {
        let (agreement, schema, context) =
            (Agreement::new(request.layout)?, request.schema()?, request.context.clone());
        let (projection, is_selection) = (request.projection.to_vec(), request.is_selection);
        DecodedRows::boxed(self.open(request)?, request, move |input| {
            let Some(table) = Table::open(input, &context)? else { return Ok(None) };
            let columns = agreement.choose_in(&table.schema, &projection, is_selection)?;
            Ok(Some(Box::new(Projected { table, columns, schema: schema.clone() })))
        })
    }
}

/// The batches of a file, and where they lie.
struct Table {
    file: RandomAccess,
    schema: Schema,
    /// These are the values of each dictionary column, in the order of a walk over the schema.
    dictionaries: Vec<ArrayRef>,
    batches: Vec<StoredBatch>,
    /// The rows of each batch end before this number.
    ends: Vec<u64>,
}

impl Table {
    /// Returns `None` if the file must be read in order. That includes a damaged one, since that read names the damage.
    fn open(input: &Input, context: &Context) -> Result<Option<Self>> {
        // In a store, each buffer of each block would cost a request.
        if input.is_remote() || input.size().is_none() {
            return Ok(None);
        }
        let Opened::Random(file) = input.open(Pass::Peek, context)? else { return Ok(None) };
        Ok(parsing(|| Ok(Self::parse(file, context))).ok().flatten())
    }

    fn parse(file: RandomAccess, context: &Context) -> Option<Self> {
        let (limits, is_stream) = (&context.limits, !file.buffer(0, 8).ok()?.starts_with(FILE_MAGIC));
        let (described, mut messages);
        let stored = if is_stream {
            let first = Message::at(&file, 0, limits)?;
            let mut end = first.body.end;
            (described, messages) = (first.header, Vec::new());
            while !Message::is_end(&file, end) {
                messages.push(Message::at(&file, end, limits)?);
                end = messages.last()?.body.end;
            }
            arrow_ipc::root_as_message(&described).ok()?.header_as_schema()?
        } else {
            described = footer(&file).ok()??;
            let footer = arrow_ipc::root_as_footer(&described).ok()?;
            let blocks = footer.dictionaries().into_iter().chain(footer.recordBatches()).flatten();
            messages = blocks
                .map(|block| Message::at(&file, block.offset().try_into().ok()?, limits))
                .collect::<Option<_>>()?;
            footer.schema()?
        };
        let schema = try_fb_to_schema(stored).ok().filter(|_| stored.endianness().equals_to_target_endianness())?;
        let (mut by_id, mut batches, mut ends) = (HashMap::new(), Vec::new(), Vec::<u64>::new());
        for Message { header, body } in messages {
            let header = arrow_ipc::root_as_message(&header).ok()?;
            // A stream may replace a dictionary between its batches.
            if let Some(dictionary) = header.header_as_dictionary_batch().filter(|_| batches.is_empty()) {
                dictionary.data().filter(|data| data.compression().is_none())?;
                let bytes = file.buffer(body.start, (body.end - body.start) as usize).ok()?;
                read_dictionary(&bytes, dictionary, &schema, &mut by_id, &header.version()).ok()?;
            } else {
                let batch = StoredBatch::new(header.header_as_record_batch()?, body)?;
                ends.push(ends.last().copied().unwrap_or(0).checked_add(batch.rows)?);
                batches.push(batch);
            }
        }
        let Some(first) = batches.first() else {
            return Some(Self { file, schema, dictionaries: Vec::new(), batches, ends });
        };
        let mut ids = Vec::new();
        stored.fields()?.iter().for_each(|field| dictionary_ids(field, &mut ids));
        let dictionaries = ids.iter().map(|id| by_id.get(id).cloned()).collect::<Option<Vec<_>>>()?;
        // Reading no rows shows whether all types can be sliced.
        first.read(&file, &schema, &dictionaries, 0..0, |_| true).ok()?;
        Some(Self { file, schema, dictionaries, batches, ends })
    }
}

fn dictionary_ids(field: arrow_ipc::Field, ids: &mut Vec<i64>) {
    match field.dictionary() {
        Some(encoding) => ids.push(encoding.id()),
        None => field.children().into_iter().flatten().for_each(|child| dictionary_ids(child, ids)),
    }
}

struct Projected {
    table: Table,
    /// This has the position in the file of each column, if it has it.
    columns: Vec<Option<usize>>,
    schema: SchemaRef,
}

impl RowFile for Projected {
    fn read(&self, Section { rows, .. }: &Section) -> Result<RowData> {
        let Table { file, schema, dictionaries, batches, ends } = &self.table;
        let (mut next, mut slices, mut is_wanted) = (rows.start, Vec::new(), vec![false; schema.fields().len()]);
        self.columns.iter().flatten().for_each(|&position| is_wanted[position] = true);
        while next < rows.end {
            let number = ends.partition_point(|&end| end <= next);
            let batch = batches.get(number).ok_or_else(Error::file_changed)?;
            let (first, end) = (ends[number] - batch.rows, ends[number].min(rows.end));
            let (own, len) = (next - first..end - first, (end - next) as usize);
            let read = parsing(|| batch.read(file, schema, dictionaries, own, |position| is_wanted[position]))?;
            let column = |position: &Option<usize>| match position {
                Some(position) => read[*position].clone(),
                None => std::sync::Arc::new(NullArray::new(len)),
            };
            slices.push(unify::batch(self.schema.clone(), self.columns.iter().map(column).collect(), len)?);
            next = end;
        }
        Ok(RowData::Decoded(if slices.len() == 1 { slices.remove(0) } else { concat_batches(&self.schema, &slices)? }))
    }
}
