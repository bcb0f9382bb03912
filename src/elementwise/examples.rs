//! Serialized Examples as structs, and back.

use std::sync::Arc;

use arrow_array::builder::BinaryViewBuilder;
use arrow_array::{Array, ArrayRef, BinaryViewArray, RecordBatch, StructArray};
use arrow_schema::{Schema, SchemaRef};

use crate::context::Context;
use crate::error::{Error, Place, Result};
use crate::example::{
    Backing, Decoder, EncodeOptions, RecordEncoder, RecordType, SchemaOptions, Selection, Survey, agree,
};

/// Enough to learn the kinds of most features, which makes decoding quick.
const SAMPLE_RECORDS: usize = 32;

pub(crate) fn parse_examples(records: &BinaryViewArray, schema: SchemaRef, context: &Context) -> Result<ArrayRef> {
    // Any Example is a SequenceExample.
    let options =
        SchemaOptions { record_type: RecordType::SequenceExample, schema: Some(schema), ..SchemaOptions::default() };
    let decode = |sample: usize| {
        let mut survey = Survey::new(options.record_type, context.limits);
        records.iter().flatten().take(sample).try_for_each(|record| survey.add(record, record, Place::default))?;
        let layout = agree(&survey, &options, None, sample >= records.len())?;
        let selection = Selection::new(&layout, &(0..layout.fields.len()).collect::<Vec<_>>(), context)?;
        let input_bytes = records.total_buffer_bytes_used() + records.len();
        context.limits.check_expansion(
            selection.least_row_bytes().saturating_mul(records.null_count()),
            input_bytes,
            "the null rows",
        )?;
        let mut decoder = Decoder::new(&selection, records.len(), input_bytes);
        for record in records.iter().map(Option::unwrap_or_default) {
            decoder.push(record, &Backing::transient(record), Place::default)?;
        }
        decoder.finish()
    };
    let batch =
        decode(SAMPLE_RECORDS).or_else(|error| if error.is_drift() { decode(usize::MAX) } else { Err(error) })?;
    let (schema, columns, rows) = batch.into_parts();
    Ok(Arc::new(StructArray::try_new_with_length(schema.fields().clone(), columns, records.nulls().cloned(), rows)?))
}

pub(crate) fn to_examples(structs: &StructArray, options: &EncodeOptions, context: &Context) -> Result<ArrayRef> {
    let fields: Vec<_> =
        structs.fields().iter().map(|field| arrow_schema::Field::clone(field).with_nullable(true)).collect();
    let columns = crate::structs::fields(structs)?;
    let batch = RecordBatch::try_new(Arc::new(Schema::new(fields)), columns)
        .map_err(|_| Error::schema("the Struct has no fields"))?;
    let encoder = RecordEncoder::new(batch.schema_ref(), options, context)?;
    let (mut records, mut record, mut row) = (BinaryViewBuilder::with_capacity(structs.len()), Vec::new(), 0);
    encoder.encode(&batch, 0, |_, append| {
        record.clear();
        append(&mut record);
        records.append_option(structs.is_valid(row).then_some(&record));
        row += 1;
    })?;
    encoder.finish();
    Ok(Arc::new(records.finish()))
}
