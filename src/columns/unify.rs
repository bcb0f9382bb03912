//! Finds one type for values of several types, since Python objects have no column type of their own.

use std::collections::HashMap;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, FixedSizeListArray, LargeListArray, RecordBatch, StructArray, new_null_array};
use arrow_cast::cast_with_options;
use arrow_schema::{DataType, Field, SchemaRef};

use super::arrays::{STRICT, new_batch};
use super::dtype::{self, item, list_of};
use crate::base::error::{Error, Result};

/// This says how firmly one file fixes the type of a column.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Typing {
    Declared,
    /// The type comes from Python objects, so other files may widen it.
    Inferred,
    /// The file is one row, and its axes may have other lengths in other files.
    Shaped,
    /// The file is one row, and has no values that a type would have to hold.
    Empty,
    /// The file has no rows, and so fits any table.
    NoRows,
}

/// Returns what [`widen`] does, but only if the types differ in nothing but the lengths of their axes.
pub(crate) fn widen_axes(first: &DataType, second: &DataType) -> Option<DataType> {
    match (dtype::list_item(first), dtype::list_item(second)) {
        _ if first == second => Some(first.clone()),
        // A tensor has its shape in its metadata.
        (Some(a), Some(b)) if a.metadata().is_empty() && b.metadata().is_empty() => {
            widen_axes(a.data_type(), b.data_type()).and_then(|_| widen(first, second))
        }
        _ => None,
    }
}

/// Returns the type that holds the values of both, if there is one.
pub(crate) fn widen(first: &DataType, second: &DataType) -> Option<DataType> {
    use DataType::*;
    Some(match (first, second) {
        _ if first == second => first.clone(),
        (Null, other) | (other, Null) => other.clone(),
        (UInt64, other) | (other, UInt64) if other.is_integer() => UInt64,
        _ if first.is_integer() && second.is_integer() => Int64,
        _ if [first, second].iter().all(|number| number.is_integer() || number.is_floating()) => Float64,
        (Timestamp(a, None), Timestamp(b, None)) => Timestamp(*a.max(b), None),
        (Duration(a), Duration(b)) => Duration(*a.max(b)),
        (Decimal128(precision, a), Decimal128(_, b)) => Decimal128(*precision, *a.max(b)),
        (FixedSizeList(a, len), FixedSizeList(b, other)) if len == other => {
            FixedSizeList(item(widen(a.data_type(), b.data_type())?), *len)
        }
        (LargeList(a) | FixedSizeList(a, _), LargeList(b) | FixedSizeList(b, _)) => {
            list_of(widen(a.data_type(), b.data_type())?)
        }
        (Struct(a), Struct(b)) => {
            let mut fields: Vec<Field> = a.iter().map(|field| Field::clone(field)).collect();
            let positions: HashMap<_, _> =
                a.iter().enumerate().map(|(position, field)| (field.name(), position)).collect();
            for field in b {
                match positions.get(field.name()).map(|&position| &mut fields[position]) {
                    Some(known) => known.set_data_type(widen(known.data_type(), field.data_type())?),
                    None => fields.push(Field::clone(field)),
                }
            }
            Struct(fields.into())
        }
        _ => return None,
    })
}

/// Gives `array` a type that [`widen`] found for it. A number that would change is an error.
pub(crate) fn conform(array: &ArrayRef, target: &DataType) -> Result<ArrayRef> {
    let nulls = array.nulls().cloned();
    Ok(match (array.data_type(), target) {
        (own, _) if own == target => array.clone(),
        _ if array.is_empty() => arrow_array::new_empty_array(target),
        (own, _) if dtype::name(own) == dtype::name(target) => cast_with_options(array, target, &STRICT)?,
        (DataType::Null, _) => new_null_array(target, array.len()),
        (DataType::FixedSizeList(..), DataType::FixedSizeList(inner, len)) => {
            let values = conform(array.as_fixed_size_list().values(), inner.data_type())?;
            Arc::new(FixedSizeListArray::try_new(inner.clone(), *len, values, nulls)?)
        }
        (DataType::FixedSizeList(own, _), _) => {
            conform(&arrow_cast::cast(array, &DataType::LargeList(own.clone()))?, target)?
        }
        (DataType::LargeList(_), DataType::LargeList(inner)) => {
            let list = array.as_list::<i64>();
            Arc::new(LargeListArray::try_new(
                inner.clone(),
                list.offsets().clone(),
                conform(list.values(), inner.data_type())?,
                nulls,
            )?)
        }
        (DataType::Struct(own), DataType::Struct(fields)) => {
            let own: HashMap<_, _> = own.iter().map(|field| field.name()).zip(array.as_struct().columns()).collect();
            let columns = fields.iter().map(|field| match own.get(field.name()) {
                Some(column) => conform(column, field.data_type()),
                None => Ok(new_null_array(field.data_type(), array.len())),
            });
            Arc::new(StructArray::try_new_with_length(
                fields.clone(),
                columns.collect::<Result<_>>()?,
                nulls,
                array.len(),
            )?)
        }
        (own, _) => {
            let survives = |cast: &ArrayRef| {
                own.is_floating() || cast_with_options(cast, own, &STRICT).is_ok_and(|back| &back == array)
            };
            cast_with_options(array, target, &STRICT).ok().filter(survives).ok_or_else(|| {
                Error::schema(format!(
                    "some {} values are not exact as {}, which the others need",
                    dtype::name(own),
                    dtype::name(target)
                ))
            })?
        }
    })
}

/// Makes a batch of `rows` rows from columns that `schema` is wide enough for.
pub(crate) fn batch(schema: SchemaRef, columns: Vec<ArrayRef>, rows: usize) -> Result<RecordBatch> {
    let conformed = columns.iter().zip(schema.fields()).map(|(array, field)| {
        conform(array, field.data_type()).map_err(|error| error.about(format!("column {:?}", field.name())))
    });
    Ok(new_batch(schema.clone(), conformed.collect::<Result<_>>()?, rows)?)
}
