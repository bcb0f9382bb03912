//! Serialized Examples as structs, and back.

use std::sync::Arc;

use arrow_array::builder::BinaryViewBuilder;
use arrow_array::{Array, ArrayRef, BinaryViewArray, RecordBatch, StructArray};
use arrow_schema::{Field, Schema, SchemaRef};

use crate::base::context::Context;
use crate::base::error::{Error, Place, Result};
use crate::base::hint;
use crate::columns::dtype::list_item;
use crate::records::example::{
    Backing, CLASH_SUFFIX, Decoder, EncodeOptions, RecordEncoder, RecordType, SchemaOptions, Section, Selection,
    Survey, agree,
};

pub(crate) fn parse_examples(records: &BinaryViewArray, schema: SchemaRef, context: &Context) -> Result<ArrayRef> {
    let place = |row: usize| move || Place { record: Some(row as u64), ..Place::default() };
    // Any Example is a SequenceExample.
    let mut survey = Survey::new(RecordType::SequenceExample, context.limits);
    for (row, record) in records.iter().enumerate() {
        if let Some(record) = record {
            survey.add(record, record, place(row))?;
        }
    }
    settle_sections(&mut survey, &schema)?;
    let options =
        SchemaOptions { record_type: RecordType::SequenceExample, schema: Some(schema), ..SchemaOptions::default() };
    let layout = agree(&survey, &options, None, true)?;
    layout.warn_of_raw_numbers(&survey, context);
    let selection = Selection::new(&layout, &(0..layout.fields.len()).collect::<Vec<_>>(), context)?;
    let input_bytes = records.total_buffer_bytes_used() + records.len();
    context.limits.check_expansion(
        selection.least_row_bytes().saturating_mul(records.len()),
        input_bytes,
        "Arrays for absent features",
    )?;
    let mut decoder = Decoder::new(&selection, records.len(), input_bytes);
    for (row, record) in records.iter().map(Option::unwrap_or_default).enumerate() {
        decoder.push(record, &Backing::transient(record), place(row))?;
    }
    let batch = decoder.finish()?;
    let (schema, columns, rows) = batch.into_parts();
    Ok(Arc::new(StructArray::try_new_with_length(schema.fields().clone(), columns, records.nulls().cloned(), rows)?))
}

/// Settles whether each name is a feature or a feature list, which must not depend on which rows share a Polars chunk.
fn settle_sections(survey: &mut Survey, schema: &Schema) -> Result<()> {
    let leaves = schema
        .fields()
        .iter()
        .map(|field| crate::columns::structs::leaves(field))
        .collect::<Result<Vec<_>>>()?
        .concat();
    let sections = |survey: &Survey, name: &str| {
        Section::BOTH.into_iter().filter(|&section| survey.feature(section, name).is_some()).count()
    };
    for leaf in &leaves {
        if let Some(stem) = leaf.name().strip_suffix(CLASH_SUFFIX)
            && sections(survey, leaf.name()) == 0
        {
            for section in Section::BOTH {
                survey.assume(section, stem);
            }
        }
    }
    let is_settled = |name: &str| leaves.iter().any(|leaf| leaf.name().strip_suffix(CLASH_SUFFIX) == Some(name));
    let is_open = |leaf: &&Field| {
        list_item(leaf.data_type()).is_some() && sections(survey, leaf.name()) == 2 && !is_settled(leaf.name())
    };
    match leaves.iter().find(is_open).map(Field::name) {
        Some(name) => Err(Error::schema(format!(
            "{name:?} is both a feature and a feature list; add \"{name}{CLASH_SUFFIX}\" to the schema for the list"
        ))),
        None => Ok(()),
    }
}

pub(crate) fn to_examples(structs: &StructArray, options: &EncodeOptions, context: &Context) -> Result<ArrayRef> {
    let fields: Vec<_> = structs.fields().iter().map(|field| Field::clone(field).with_nullable(true)).collect();
    let columns = crate::columns::structs::fields(structs)?;
    let batch = RecordBatch::try_new(Arc::new(Schema::new(fields)), columns)
        .map_err(|_| Error::schema("the Struct has no fields"))?;
    if options.record_type == RecordType::Raw {
        return Err(Error::invalid("an Example is not raw").with_hint(hint::check("record_type")));
    }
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
