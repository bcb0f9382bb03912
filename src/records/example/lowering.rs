//! Turns a column into the values that its features hold, where its stored form says that those differ.

use std::sync::Arc;

use arrow_array::{Array, ArrayRef, Int64Array};
use arrow_cast::{cast, cast_with_options};
use arrow_schema::{DataType, Field};

use super::form::Storage;
use super::kinds::{Kind, Section};
use crate::base::context::Context;
use crate::base::hint::option;
use crate::columns::arrays::{STRICT, differences, list_parts, with_items};
use crate::columns::bad_value::BadValue;
use crate::columns::dtype::{self, innermost, list_item};
use crate::columns::labels::positions;
use crate::numpy::serialized::write::Serializer;

/// Returns the flat columns that `column` is stored as, each with its name.
pub(crate) fn lower(
    leaf: &Field,
    storage: &Storage,
    column: &ArrayRef,
    context: &Context,
) -> Result<Vec<(String, ArrayRef)>, BadValue> {
    let lowered = match storage {
        Storage { tensor: Some(tensor), .. } => return tensor.encode(leaf.name(), column),
        Storage { encoding: Some(encoding), .. } => {
            let lists = usize::from(storage.section == Section::FeatureLists) + usize::from(storage.has_several);
            let inner = std::iter::successors(Some(leaf), |list| list_item(list.data_type()).map(AsRef::as_ref));
            let serializer = Serializer::new(inner.take(lists + 1).last().unwrap_or(leaf), *encoding, context)?;
            within_lists(column, lists, &|arrays| serializer.serialize(arrays))?
        }
        Storage { kind: Some(kind), .. } => {
            within_lists(column, usize::MAX, &|values| to_kind(innermost(leaf), values, *kind))?
        }
        _ => column.clone(),
    };
    Ok(vec![(leaf.name().clone(), lowered)])
}

/// Applies `change` to what lies within up to `lists` Lists or Arrays.
fn within_lists(
    column: &ArrayRef,
    lists: usize,
    change: &dyn Fn(&ArrayRef) -> Result<ArrayRef, BadValue>,
) -> Result<ArrayRef, BadValue> {
    let Some((items, bounds)) = list_parts(column).filter(|_| lists > 0) else { return change(column) };
    let items = within_lists(&items, lists - 1, change).map_err(|bad| bad.in_groups(&bounds))?;
    Ok(with_items(column, dtype::item(items.data_type().clone()), items)?)
}

/// Undoes the conversion by which a feature of `kind` was read as another type.
fn to_kind(field: &Field, values: &ArrayRef, kind: Kind) -> Result<ArrayRef, BadValue> {
    let target = match kind {
        _ if Kind::of(values.data_type()) == Some(kind) => return Ok(values.clone()),
        Kind::Bytes if !values.data_type().is_null() => {
            let reason = format!("it holds {}, but is stored as bytes", dtype::name(values.data_type()));
            let hint = format!("cast it, or say in {} how it becomes bytes", option("encodings"));
            return Err(BadValue { hint: Some(hint), ..BadValue::new(0, reason) });
        }
        Kind::Bytes => DataType::BinaryView,
        Kind::Float => DataType::Float32,
        Kind::Int64 => DataType::Int64,
    };
    if let Some(labels) = dtype::enum_labels(field).filter(|_| kind == Kind::Int64) {
        let found: Int64Array = positions(values, &labels)?;
        return Ok(Arc::new(found));
    }
    let converted = cast_with_options(values, &target, &STRICT)?;
    let is_number = values.data_type().is_numeric();
    let back = if is_number { cast(&converted, values.data_type())? } else { values.clone() };
    match differences(&back, values).next() {
        Some(index) => Err(BadValue::new(index, format!("the value is not exact as {kind}, which it is stored as"))),
        None => Ok(converted),
    }
}
