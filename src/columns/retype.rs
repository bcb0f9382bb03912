//! Gives arrays other types that hold the same values, for consumers that lack some of Arrow's.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::Int64Type;
use arrow_array::{Array, ArrayRef, MapArray, RecordBatch, StructArray};
use arrow_cast::{cast, cast_with_options};
use arrow_schema::{DataType, Field, FieldRef, Schema, SchemaRef};

use super::arrays::{STRICT, array_bytes, list_parts, new_batch, with_items};
use super::dtype;
use crate::base::error::{Error, Result};
use crate::base::limits::Limits;

/// Applies `rule` to every field of the schema at any depth, the inner ones first.
pub(crate) fn schema(schema: &Schema, rule: &dyn Fn(Field) -> Result<Field>) -> Result<SchemaRef> {
    let column =
        |field: &FieldRef| apply(field, rule).map_err(|error| error.about(format!("column {:?}", field.name())));
    let fields = schema.fields().iter().map(column).collect::<Result<Vec<_>>>()?;
    Ok(Arc::new(Schema::new_with_metadata(fields, schema.metadata().clone())))
}

fn apply(field: &Field, rule: &dyn Fn(Field) -> Result<Field>) -> Result<Field> {
    use DataType::*;

    let child = |field: &FieldRef| apply(field, rule).map(Arc::new);
    let data_type = match field.data_type() {
        List(item) => List(child(item)?),
        LargeList(item) => LargeList(child(item)?),
        ListView(item) => ListView(child(item)?),
        LargeListView(item) => LargeListView(child(item)?),
        FixedSizeList(item, len) => FixedSizeList(child(item)?, *len),
        Map(entries, is_sorted) => Map(child(entries)?, *is_sorted),
        RunEndEncoded(ends, values) => RunEndEncoded(ends.clone(), child(values)?),
        Struct(fields) => Struct(fields.iter().map(child).collect::<Result<_>>()?),
        Dictionary(keys, values) => {
            Dictionary(keys.clone(), Box::new(apply(&dtype::item((**values).clone()), rule)?.data_type().clone()))
        }
        other => other.clone(),
    };
    rule(field.clone().with_data_type(data_type))
}

/// Replaces the view types, which many readers lack and others cannot compute on.
pub(crate) fn without_views(field: Field) -> Field {
    let data_type = match field.data_type() {
        DataType::Utf8View => DataType::LargeUtf8,
        DataType::BinaryView => DataType::LargeBinary,
        DataType::ListView(item) | DataType::LargeListView(item) => DataType::LargeList(item.clone()),
        _ => return field,
    };
    field.with_data_type(data_type)
}

/// Casts `batch` to `target`, which [`schema`] made from the batch's own schema.
pub(crate) fn batch(batch: &RecordBatch, target: &SchemaRef, limits: &Limits) -> Result<RecordBatch> {
    let columns = batch.columns().iter().zip(target.fields()).map(|(column, field)| {
        array(column, field.data_type(), limits).map_err(|error| error.about(format!("column {:?}", field.name())))
    });
    Ok(new_batch(target.clone(), columns.collect::<Result<_>>()?, batch.num_rows())?)
}

/// Casts an array to `target`. A value that would change is an error.
pub(crate) fn array(own: &ArrayRef, target: &DataType, limits: &Limits) -> Result<ArrayRef> {
    use DataType::*;

    let nulls = own.nulls().cloned();
    Ok(match (own.data_type(), target) {
        (same, _) if same == target => own.clone(),
        (Struct(fields), Null) if fields.is_empty() => Arc::new(arrow_array::NullArray::new(own.len())),
        (Struct(_), Struct(fields)) => {
            let columns = own.as_struct().columns().iter().zip(fields);
            let columns = columns.map(|(column, field)| array(column, field.data_type(), limits));
            Arc::new(StructArray::try_new_with_length(
                fields.clone(),
                columns.collect::<Result<_>>()?,
                nulls,
                own.len(),
            )?)
        }
        (Map(..), Map(field, is_sorted)) => {
            let entries = array(&(Arc::new(own.as_map().entries().clone()) as _), field.data_type(), limits)?;
            let offsets = own.as_map().offsets().clone();
            Arc::new(MapArray::try_new(field.clone(), offsets, entries.as_struct().clone(), nulls, *is_sorted)?)
        }
        (Dictionary(..), Dictionary(_, values)) => {
            let dictionary = own.as_any_dictionary();
            dictionary.with_values(array(dictionary.values(), values, limits)?)
        }
        (ListView(item) | LargeListView(item), _) => {
            let views = cast(own, &LargeListView(item.clone()))?;
            let views = views.as_list_view::<i64>();
            let items = views.sizes().iter().fold(0, |sum: usize, &size| sum.saturating_add(size as usize));
            check_copies(items, views.values(), own, limits)?;
            array(&cast(own, &LargeList(item.clone()))?, target, limits)?
        }
        (RunEndEncoded(_, values), _) => {
            check_copies(own.len(), &arrow_array::make_array(own.to_data().child_data()[1].clone()), own, limits)?;
            array(&cast_with_options(own, values.data_type(), &STRICT)?, target, limits)?
        }
        (Dictionary(_, values), _) => {
            check_copies(own.len(), own.as_any_dictionary().values(), own, limits)?;
            array(&cast_with_options(own, values, &STRICT)?, target, limits)?
        }
        _ => match (dtype::list_item(target), list_parts(own)) {
            (Some(item), Some((items, _))) => with_items(own, item.clone(), array(&items, item.data_type(), limits)?)?,
            _ => leaf(own, target)?,
        },
    })
}

/// Bounds what `copies` of `values` take, since one stored value may stand for any number of them.
fn check_copies(copies: usize, values: &ArrayRef, stored: &ArrayRef, limits: &Limits) -> Result<()> {
    let largest = match values.data_type().primitive_width() {
        Some(width) => width,
        None => (0..values.len()).map(|index| array_bytes(&values.slice(index, 1))).max().unwrap_or(0),
    };
    limits.check_expansion(copies.saturating_mul(largest.max(1)), stored.get_array_memory_size(), "a batch of it")
}

/// Returns the nanoseconds in one tick of a temporal type.
fn tick(data_type: &DataType) -> Option<i64> {
    use DataType::*;

    Some(match data_type {
        Date32 => 86_400_000_000_000,
        Date64 => 1_000_000,
        Timestamp(unit, _) | Duration(unit) | Time32(unit) | Time64(unit) => dtype::unit_nanos(*unit),
        _ => return None,
    })
}

/// Casts an array without children. Times are rescaled here, because Arrow's casts silently wrap around or round.
fn leaf(own: &ArrayRef, target: &DataType) -> Result<ArrayRef> {
    let mismatch = || {
        let (own, target) = (dtype::name(own.data_type()), dtype::name(target));
        Error::schema(format!("it has a value of {own} that {target} cannot hold"))
    };
    let (Some(from), Some(to)) = (tick(own.data_type()), tick(target)) else {
        return cast_with_options(own, target, &STRICT).map_err(|_| mismatch());
    };
    let integers =
        |data_type: &DataType| if data_type.primitive_width() == Some(4) { DataType::Int32 } else { DataType::Int64 };
    let ticks = cast(&cast(own, &integers(own.data_type()))?, &DataType::Int64)?;
    let rescaled = ticks.as_primitive::<Int64Type>().try_unary::<_, Int64Type, _>(|ticks| {
        let rescaled = if from >= to {
            ticks.checked_mul(from / to)
        } else {
            (ticks % (to / from) == 0).then(|| ticks / (to / from))
        };
        rescaled.ok_or_else(mismatch)
    })?;
    let narrowed = cast_with_options(&rescaled, &integers(target), &STRICT).map_err(|_| mismatch())?;
    Ok(arrow_array::make_array(narrowed.to_data().into_builder().data_type(target.clone()).build()?))
}
