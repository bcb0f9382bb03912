//! Turns structs into flat columns named `parent/child`, and back. A list of structs becomes a list for each field.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, BooleanArray, StructArray};
use arrow_buffer::{BooleanBuffer, NullBuffer};
use arrow_schema::{DataType, Field};
use arrow_select::nullif::nullif;

use super::arrays::{list_parts, with_items};
use super::dtype::{self, list_item};
use crate::base::error::{Error, Result};

pub(crate) fn has_struct(data_type: &DataType) -> bool {
    matches!(data_type, DataType::Struct(_)) || list_item(data_type).is_some_and(|item| has_struct(item.data_type()))
}

/// Returns the flat columns of a field, in order.
pub(crate) fn leaves(field: &Field) -> Result<Vec<Field>> {
    fn walk(name: &str, field: &Field) -> Result<Vec<Field>> {
        match (field.data_type(), list_item(field.data_type())) {
            (DataType::Struct(fields), _) if fields.is_empty() => {
                Err(Error::schema(format!("column {name:?} is a Struct with no fields")))
            }
            (DataType::Struct(fields), _) => {
                let each = fields.iter().map(|field| walk(&format!("{name}/{}", field.name()), field));
                Ok(each.collect::<Result<Vec<_>>>()?.concat())
            }
            (list, Some(item)) if has_struct(list) => {
                let around = |leaf: Field| {
                    Field::new(leaf.name(), dtype::map_children(list, |_| leaf.clone().with_name("item")), true)
                };
                Ok(walk(name, item)?.into_iter().map(around).collect())
            }
            _ => Ok(vec![field.clone().with_name(name).with_nullable(true)]),
        }
    }
    walk(field.name(), field)
}

/// Returns the fields of a struct, with nulls wherever it is null. `StructArray::flatten` panics on a Null field.
pub(crate) fn fields(records: &StructArray) -> Result<Vec<ArrayRef>> {
    let Some(nulls) = records.nulls().filter(|nulls| nulls.null_count() > 0) else {
        return Ok(records.columns().to_vec());
    };
    let is_null = BooleanArray::new(!nulls.inner(), None);
    let field = |column: &ArrayRef| {
        if column.data_type().is_null() { Ok(column.clone()) } else { Ok(nullif(column, &is_null)?) }
    };
    records.columns().iter().map(field).collect()
}

/// Returns the values of the flat columns.
pub(crate) fn split(array: &ArrayRef) -> Result<Vec<ArrayRef>> {
    if let Some(records) = array.as_struct_opt() {
        return Ok(fields(records)?.iter().map(split).collect::<Result<Vec<_>>>()?.concat());
    }
    if has_struct(array.data_type())
        && let Some((items, _)) = list_parts(array)
    {
        let as_list = |leaf: ArrayRef| with_items(array, dtype::item(leaf.data_type().clone()), leaf);
        return split(&items)?.into_iter().map(as_list).collect();
    }
    Ok(vec![array.clone()])
}

/// Returns the flat names of the structs in a field that no list is around.
pub(crate) fn paths(field: &Field) -> Vec<String> {
    let DataType::Struct(fields) = field.data_type() else { return Vec::new() };
    let inner = fields.iter().flat_map(|inner| paths(inner)).map(|path| format!("{}/{path}", field.name()));
    std::iter::once(field.name().clone()).chain(inner).collect()
}

/// Finds the rows in which a struct is not null but all its fields are, which flat columns cannot tell from a null.
/// Each of the [`paths`] that has such rows is added to `found`.
pub(crate) fn find_structs_of_nulls(name: &str, array: &ArrayRef, found: &mut Vec<(String, NullBuffer)>) -> Result<()> {
    let Some(records) = array.as_struct_opt() else { return Ok(()) };
    let columns = fields(records)?;
    if let Some(filled) = any_valid(&columns).filter(|filled| filled.null_count() > array.null_count()) {
        let unfilled = NullBuffer::new(!filled.inner());
        found.extend(NullBuffer::union(Some(&unfilled), array.nulls()).map(|rows| (name.into(), rows)));
    }
    for (field, column) in records.fields().iter().zip(&columns) {
        find_structs_of_nulls(&format!("{name}/{}", field.name()), column, found)?;
    }
    Ok(())
}

fn any_valid(columns: &[ArrayRef]) -> Option<NullBuffer> {
    let none = BooleanBuffer::new_unset(columns.first()?.len());
    columns.iter().try_fold(none, |any, column| Some(&any | column.logical_nulls()?.inner())).map(NullBuffer::new)
}

/// Puts the values of a field's [`leaves`] together. A struct is null where all its fields are.
pub(crate) fn assemble(field: &Field, flat: &[ArrayRef]) -> Result<ArrayRef> {
    assemble_marked(field, flat, &mut std::iter::empty())
}

/// Works as [`assemble`], but takes for each of the [`paths`] the rows in which that struct is surely not null.
pub(crate) fn assemble_marked(
    field: &Field,
    mut flat: &[ArrayRef],
    marks: &mut dyn Iterator<Item = BooleanBuffer>,
) -> Result<ArrayRef> {
    match (field.data_type(), list_item(field.data_type())) {
        (DataType::Struct(fields), _) => {
            let (marked, mut columns) = (marks.next(), Vec::new());
            for field in fields {
                columns.push(assemble_marked(
                    field,
                    flat.split_off(..leaves(field)?.len()).unwrap_or_default(),
                    marks,
                )?);
            }
            let with_marked = |filled: NullBuffer| marked.iter().fold(filled.into_inner(), |valid, more| &valid | more);
            let nulls = any_valid(&columns).map(with_marked).map(NullBuffer::new);
            Ok(Arc::new(StructArray::try_new(fields.clone(), columns, nulls)?))
        }
        (list, Some(item)) if has_struct(list) => {
            let (items, bounds): (Vec<_>, Vec<_>) = flat.iter().filter_map(list_parts).unzip();
            if flat.iter().zip(&bounds).any(|(lists, own)| *own != bounds[0] || !same_nulls(lists, &flat[0])) {
                return Err(Error::schema(format!(
                    "the features of {:?} differ in length, so they make no list of structs",
                    field.name()
                )));
            }
            with_items(&flat[0], item.clone(), assemble(item, &items)?)
        }
        _ => Ok(flat[0].clone()),
    }
}

fn same_nulls(first: &ArrayRef, second: &ArrayRef) -> bool {
    first.null_count() == second.null_count() && (first.null_count() == 0 || first.nulls() == second.nulls())
}
