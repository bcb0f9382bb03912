//! Gives the records themselves as a column beside those of their payload, so that a filtered copy keeps their bytes.

use std::ops::Range;
use std::sync::Arc;

use arrow_array::RecordBatch;
use arrow_schema::{DataType, Field, Schema, SchemaRef};

use super::block::RecordBlock;
use super::container::Container;
use super::example::{Backing, collect_views};
use super::payload::{BlockDecoder, Decoding, Payload};
use crate::base::error::{Error, Result};
use crate::columns::arrays::new_batch;
use crate::interface::request::{Layout, ReadRequest};

pub(super) fn add_column(mut layout: Layout) -> Layout {
    let mut name = String::from("<record>");
    while layout.schema.index_of(&name).is_ok() {
        name.push('_');
    }
    let records = Arc::new(Field::new(name, DataType::BinaryView, true));
    layout.schema = Arc::new(Schema::new(Vec::from_iter(layout.schema.fields().iter().cloned().chain([records]))));
    layout.has_records = true;
    layout
}

/// Prepares to decode the projected columns, of which one may be that of [`add_column`].
pub(super) fn decoding(
    payload: &dyn Payload,
    container: &Arc<dyn Container>,
    request: &ReadRequest,
) -> Result<Decoding> {
    let is_records = |&column: &usize| request.layout.has_records && column + 1 == request.layout.schema.fields().len();
    let Some(position) = request.projection.iter().position(is_records) else {
        return payload.decoding(container, request);
    };
    let projection = [&request.projection[..position], &request.projection[position + 1..]].concat();
    Ok(match payload.decoding(container, &ReadRequest { projection: &projection, ..*request })? {
        Decoding::ByBlock(columns) => {
            Decoding::ByBlock(Arc::new(WithRecords { columns, position, schema: request.schema()? }))
        }
        Decoding::ByFile(_) => return Err(Error::unsupported("these records are no rows, so they cannot be filtered")),
    })
}

struct WithRecords {
    columns: Arc<dyn BlockDecoder>,
    position: usize,
    schema: SchemaRef,
}

impl BlockDecoder for WithRecords {
    fn decode(&self, block: &RecordBlock, records: Range<usize>) -> Result<RecordBatch> {
        let mut columns = Vec::new();
        if self.schema.fields().len() > 1 {
            columns.extend_from_slice(self.columns.decode(block, records.clone())?.columns());
        }
        let views = collect_views(
            records.clone().map(|index| block.record(index)),
            false,
            &Backing::shared(block.data()),
            None,
        );
        let too_large =
            |(index, _)| Error::unsupported("the record is too large to copy").at(block.place(records.start + index));
        columns.insert(self.position, views.map_err(too_large)?);
        Ok(new_batch(self.schema.clone(), columns, records.len())?)
    }

    fn least_row_bytes(&self) -> usize {
        self.columns.least_row_bytes()
    }

    fn largest_record(&self) -> usize {
        self.columns.largest_record()
    }
}
