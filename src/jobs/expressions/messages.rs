//! Serialized protobuf messages as structs, and back.

use std::sync::Arc;

use arrow_array::builder::BinaryViewBuilder;
use arrow_array::{Array, ArrayRef, BinaryViewArray, BooleanArray, RecordBatch, RecordBatchOptions, StructArray};
use arrow_schema::{Field, Schema};
use arrow_select::filter::filter_record_batch;

use crate::base::context::Context;
use crate::base::error::{Place, Result};
use crate::columns::arrays::with_nulls_between;
use crate::columns::joining::concat_batches;
use crate::columns::structs;
use crate::records::block::RecordBlock;
use crate::records::example::Float64;
use crate::records::payload::{BlockDecoder, PayloadEncoder};
use crate::records::protobuf::MessageEncoder;
use crate::records::protobuf::options::MessageSource;
use crate::records::protobuf::payload::MessageDecoder;

/// Records are copied into blocks of about this size, since a column may be larger than a block can be.
const BLOCK_BYTES: usize = 64 << 20;

pub(crate) fn parse_messages(records: &BinaryViewArray, decoder: &MessageDecoder) -> Result<ArrayRef> {
    let (mut rows, mut batches) = (records.iter().peekable(), Vec::new());
    while rows.peek().is_some() {
        let mut bytes = 0;
        let block = RecordBlock::gather(std::iter::from_fn(|| {
            let record = rows.next_if(|_| bytes < BLOCK_BYTES)?;
            bytes += record.map_or(0, <[u8]>::len);
            // Polars passes any chunk of a column, so the number of a row is not known.
            Some((record.unwrap_or_default(), Place::default()))
        }));
        batches.push(decoder.decode(&block, 0..block.len())?);
    }
    let (schema, columns, rows) = concat_batches(&decoder.schema, &batches)?.into_parts();
    Ok(Arc::new(StructArray::try_new_with_length(schema.fields().clone(), columns, records.nulls().cloned(), rows)?))
}

pub(crate) fn to_messages(rows: &StructArray, source: &MessageSource, context: &Context) -> Result<ArrayRef> {
    let fields: Vec<_> = rows.fields().iter().map(|field| Field::clone(field).with_nullable(true)).collect();
    let (schema, count) = (Arc::new(Schema::new(fields)), RecordBatchOptions::new().with_row_count(Some(rows.len())));
    let mut batch = RecordBatch::try_new_with_options(schema.clone(), structs::fields(rows)?, &count)?;
    if let Some(nulls) = rows.nulls() {
        batch = filter_record_batch(&batch, &BooleanArray::new(nulls.inner().clone(), None))?;
    }
    let (mut records, mut record) = (BinaryViewBuilder::with_capacity(batch.num_rows()), Vec::new());
    MessageEncoder::new(source, Float64::default(), &schema, context)?.encode(&batch, 0, &mut |_, append| {
        record.clear();
        append(&mut record);
        records.append_value(&record);
    })?;
    let records: ArrayRef = Arc::new(records.finish());
    match rows.nulls() {
        Some(nulls) => with_nulls_between(&records, nulls.clone()),
        None => Ok(records),
    }
}
