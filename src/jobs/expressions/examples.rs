//! Serialized Examples as structs, and back.

use std::ops::Range;
use std::sync::Arc;

use arrow_array::builder::BinaryViewBuilder;
use arrow_array::{Array, ArrayRef, BinaryViewArray, RecordBatch, StructArray};
use arrow_buffer::Buffer;
use arrow_schema::{Field, Schema, SchemaRef};

use crate::base::context::Context;
use crate::base::error::{Error, Place, Result};
use crate::base::hint;
use crate::columns::dtype::list_item;
use crate::records::example::{
    Backing, CLASH_SUFFIX, Decoder, EncodeOptions, GROUP_ROWS, RecordEncoder, RecordType, SchemaOptions, Section,
    Selection, Survey, agree, sections,
};

/// A view holds a value of up to this size in itself.
const MAX_INLINE_BYTES: u32 = 12;
/// Plain Examples are decoded after a look at this many.
const SAMPLED_RECORDS: usize = 16;

pub(crate) fn parse_examples(records: &BinaryViewArray, schema: SchemaRef, context: &Context) -> Result<ArrayRef> {
    // Without feature lists every name is a feature, so no pass has to find out. Any error is left to the full look.
    let is_plain = |record: &[u8]| sections(record).is_some_and(|[_, lists]| lists.is_empty());
    if records.iter().flatten().all(is_plain)
        && let Ok(parsed) = parse_as(RecordType::Example, records, schema.clone(), context)
    {
        return Ok(parsed);
    }
    // Any Example is a SequenceExample.
    parse_as(RecordType::SequenceExample, records, schema, context)
}

fn place(row: usize) -> impl Fn() -> Place {
    move || Place { record: Some(row as u64), ..Place::default() }
}

fn parse_as(
    record_type: RecordType,
    records: &BinaryViewArray,
    schema: SchemaRef,
    context: &Context,
) -> Result<ArrayRef> {
    let (mut survey, is_complete) = (Survey::new(record_type, context.limits), record_type != RecordType::Example);
    let present = records.iter().enumerate().filter_map(|(row, record)| Some((row, record?)));
    for (row, record) in present.take(if is_complete { usize::MAX } else { SAMPLED_RECORDS }) {
        survey.add(record, record, place(row))?;
    }
    if is_complete {
        settle_sections(&mut survey, &schema)?;
    }
    let options = SchemaOptions { record_type, schema: Some(schema), ..SchemaOptions::default() };
    let layout = agree(&survey, &options, None, is_complete)?;
    layout.warn_of_raw_numbers(&survey, context);
    let selection = Selection::new(&layout, &(0..layout.fields.len()).collect::<Vec<_>>(), context)?;
    let input_bytes = records.total_buffer_bytes_used() + records.len();
    context.limits.check_expansion(
        selection.least_row_bytes().saturating_mul(records.len()),
        input_bytes,
        "Arrays for absent features",
    )?;
    let mut decoder = Decoder::new(&selection, records.len(), input_bytes);
    for first in (0..records.len()).step_by(GROUP_ROWS) {
        let group = first..records.len().min(first + GROUP_ROWS);
        let backing = shared_buffer(records, group.clone()).map(Backing::shared);
        if !backing.is_some_and(|backing| decoder.push_group(group.clone().map(|row| records.value(row)), &backing)) {
            for row in group {
                let record = if records.is_valid(row) { records.value(row) } else { &[] };
                decoder.push(record, &backing.unwrap_or(Backing::transient(record)), place(row))?;
            }
        }
    }
    let batch = decoder.finish()?;
    let (schema, columns, rows) = batch.into_parts();
    Ok(Arc::new(StructArray::try_new_with_length(schema.fields().clone(), columns, records.nulls().cloned(), rows)?))
}

/// Returns the buffer that all these rows lie in, if there is one.
fn shared_buffer(records: &BinaryViewArray, rows: Range<usize>) -> Option<&Buffer> {
    let index_of = |row: usize| {
        let view = records.views()[row];
        (records.is_valid(row) && view as u32 > MAX_INLINE_BYTES).then_some((view >> 64) as u32)
    };
    let index = index_of(rows.start)?;
    if rows.into_iter().all(|row| index_of(row) == Some(index)) {
        records.data_buffers().get(index as usize)
    } else {
        None
    }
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
