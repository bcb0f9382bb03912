//! Gives columns the stored form of those of another dataset, for the option `like`.

use std::collections::HashMap;

use arrow_schema::{DataType, Field, Schema, SchemaRef};

use super::form::{Storage, StoredForm, needs_steps};
use super::kinds::{Kind, Section};
use crate::base::error::{Error, Result};
use crate::base::hint::option;
use crate::columns::dtype::{self, axes, innermost};
use crate::columns::structs;
use crate::numpy::serialized::Encoding;

/// Returns `schema` with the form of `model` for the columns that both have. It fails for one that would change its kind.
pub(crate) fn store_like(schema: &Schema, model: &Schema) -> Result<SchemaRef> {
    let (mut form, of_model) = (StoredForm::of_fields(schema.fields())?, StoredForm::of_fields(model.fields())?);
    let leaves = |schema: &Schema| {
        Vec::from_iter(schema.fields().iter().flat_map(|field| structs::leaves(field).unwrap_or_default()))
    };
    let models: HashMap<_, _> = leaves(model).into_iter().map(|leaf| (leaf.name().clone(), leaf)).collect();
    for leaf in leaves(schema) {
        let Some(model) = models.get(leaf.name()) else { continue };
        let storage = adapt(&leaf, model, of_model.get(leaf.name())).map_err(|stored| {
            let (name, data_type) = (leaf.name(), dtype::name_of(&leaf));
            Error::schema(format!("column {name:?} is {data_type}, but {} stores it as {stored}", option("like")))
                .with_hint(format!("cast it to {}, or give it a new name", dtype::name_of(model)))
        })?;
        form.set(leaf.name(), storage);
    }
    Ok(form.attach(schema.fields()))
}

/// Returns how `leaf` is stored like `model`, or else what that is stored as.
fn adapt(leaf: &Field, model: &Field, mut storage: Storage) -> Result<Storage, String> {
    let (own, of_model) = (Kind::of_column(leaf), Kind::of_column(model));
    let ((own_axes, values), model_values) = (axes(leaf.data_type()), axes(model.data_type()).1);
    if storage.tensor.is_some() {
        // A tensor checks its own shape and values.
        return Ok(storage);
    }
    if let Some(encoding) = storage.encoding {
        if own == Some(Kind::Bytes) && of_model != own {
            // The arrays were never decoded.
            (storage.encoding, storage.has_several) = (None, false);
        } else if dtype::name(values) != dtype::name(model_values) && !values.is_null() {
            let how = if encoding == Encoding::Raw { "the raw bytes".into() } else { format!("a {encoding}") };
            return Err(format!("{how} of {}", dtype::name(model_values)));
        }
        return Ok(storage);
    }
    match storage.section {
        Section::Context if needs_steps(leaf.data_type()) && !needs_steps(model.data_type()) && of_model.is_some() => {
            return Err("one flat list".into());
        }
        Section::FeatureLists if own_axes.is_empty() && !values.is_null() => return Err("a feature list".into()),
        _ => {}
    }
    let unit = |data_type: &DataType| match data_type {
        DataType::Timestamp(unit, _) => DataType::Timestamp(*unit, None),
        other => other.clone(),
    };
    if values.is_temporal() && model_values.is_temporal() && unit(values) != unit(model_values) {
        return Err(format!("the integers of {}", dtype::name(model_values)));
    }
    let Some(kind) = storage.kind.or(of_model) else { return Ok(storage) };
    let is_position = kind == Kind::Int64 && dtype::enum_labels(innermost(leaf)).is_some();
    // Numbers become bytes if the writer is given an encoding for them, which only the encoder knows.
    let may_be_encoded = kind == Kind::Bytes;
    if own.is_some_and(|own| own != kind) && own != of_model && !is_position && !may_be_encoded {
        return Err(kind.to_string());
    }
    storage.kind = (own != Some(kind)).then_some(kind);
    Ok(storage)
}
