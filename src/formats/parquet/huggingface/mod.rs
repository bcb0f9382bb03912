//! Gives columns the types and the metadata by which Hugging Face's datasets library knows images, sounds and classes.

mod feature;
mod wav;

use std::collections::HashMap;
use std::sync::Arc;

use arrow_array::{ArrayRef, RecordBatch};
use arrow_schema::{Field, Schema, SchemaRef};
use serde_json::{Map, json};

use crate::base::error::{Error, Result};
use crate::base::hint::{self, option};
use crate::columns::arrays::{as_bytes, list_parts, logical_bytes};
use crate::columns::media::{Media, SemanticType, SemanticTypes};
use crate::columns::{dtype, structs};
use crate::interface::encode::EncodeRequest;
use crate::io::output::Numbered;
use feature::Feature;

/// The search for a first value in each column of bytes ends after this many bytes of rows.
const SAMPLE_BYTES: usize = 64 << 20;

/// Gives the batches of a write the library's types, and returns their new schema.
pub(super) fn prepare(mut request: EncodeRequest) -> Result<SchemaRef> {
    let Some(batches) = request.batches else {
        let message = format!(
            "{} gives all files one set of features, so they are not converted one by one",
            option("huggingface")
        );
        return Err(Error::invalid(message).with_hint(hint::remove("resume")));
    };
    let sample = find_media(&request.schema, batches, &mut request.semantic_types)?;
    let (context, semantic_types) = (request.context, &request.semantic_types);
    let fields = request.schema.fields();
    let features: Vec<_> =
        fields.iter().map(|field| Feature::new(field.name(), field, semantic_types, context)).collect();
    // The library takes the type of a column that the metadata leaves out from the file.
    let described =
        fields.iter().zip(&features).filter_map(|(field, feature)| Some((field.name().clone(), feature.to_json()?)));
    let metadata = json!({"info": {"features": Map::from_iter(described)}});
    let retyped =
        fields.iter().zip(&features).map(|(field, feature)| Field::new(field.name(), feature.data_type(), true));
    let schema = Arc::new(Schema::new_with_metadata(
        Vec::from_iter(retyped),
        HashMap::from([("huggingface".into(), metadata.to_string())]),
    ));

    let (target, limits) = (schema.clone(), context.limits);
    let rest = std::mem::replace(batches, Box::new(std::iter::empty()));
    *batches = Box::new(sample.into_iter().map(Ok).chain(rest).map(move |next| {
        let (file, batch) = next?;
        let columns = batch.columns().iter().zip(&features).zip(target.fields()).map(|((column, feature), field)| {
            feature.convert(column, &limits).map_err(|error| error.about(format!("column {:?}", field.name())))
        });
        Ok((file, RecordBatch::try_new(target.clone(), columns.collect::<Result<_>>()?)?))
    }));
    Ok(schema)
}

/// Adds the columns of bytes whose first values are all images, or all sounds. It returns the batches that it took.
fn find_media(
    schema: &Schema,
    batches: &mut Numbered,
    semantic_types: &mut SemanticTypes,
) -> Result<Vec<(usize, RecordBatch)>> {
    let holds_bytes = |leaf: &Field| {
        std::iter::successors(Some(leaf), |list| dtype::list_item(list.data_type()).map(AsRef::as_ref))
            .any(|field| field.data_type().is_binary())
    };
    let leaves = schema.fields().iter().map(|field| structs::leaves(field)).collect::<Result<Vec<_>>>()?.concat();
    let mut open: Vec<_> = leaves
        .iter()
        .enumerate()
        .filter(|(_, leaf)| holds_bytes(leaf) && !semantic_types.contains_key(leaf.name()))
        .collect();
    let (mut sample, mut bytes) = (Vec::new(), 0);
    while !open.is_empty() && bytes < SAMPLE_BYTES {
        let Some((file, batch)) = batches.next().transpose()? else { break };
        let flat = batch.columns().iter().map(structs::split).collect::<Result<Vec<_>>>()?.concat();
        for (position, leaf) in std::mem::take(&mut open) {
            let values = as_bytes(&innermost(&flat[position]))?;
            let mut kinds = values
                .iter()
                .flatten()
                .filter(|value| !value.is_empty())
                .map(|value| Media::of(value).map(Media::is_image));
            match kinds.next() {
                None => open.push((position, leaf)),
                Some(Some(is_image)) if kinds.all(|other| other == Some(is_image)) => {
                    semantic_types
                        .insert(leaf.name().clone(), if is_image { SemanticType::Image } else { SemanticType::Audio });
                }
                Some(_) => {}
            }
        }
        bytes += logical_bytes(&batch).max(batch.num_rows());
        sample.push((file, batch));
    }
    Ok(sample)
}

fn innermost(array: &ArrayRef) -> ArrayRef {
    list_parts(array).map_or_else(|| array.clone(), |(items, _)| innermost(&items))
}
