//! The types that columns have in a Parquet file, and those that the file tells its readers to give.

use arrow_schema::{DECIMAL128_MAX_PRECISION, DataType, Field, IntervalUnit, Schema, SchemaRef, TimeUnit};

use crate::base::error::{Error, Result};
use crate::columns::{dtype, retype};

/// Returns the types to encode. Parquet has no seconds and no Date64, and would store them as bare integers.
pub(super) fn to_write(schema: &Schema) -> Result<SchemaRef> {
    use DataType::*;

    retype::schema(schema, &|field| {
        let data_type = match field.data_type() {
            Timestamp(TimeUnit::Second, zone) => Timestamp(TimeUnit::Millisecond, zone.clone()),
            Time32(TimeUnit::Second) => Time32(TimeUnit::Millisecond),
            Date64 => Date32,
            &Decimal32(precision, scale) | &Decimal64(precision, scale) => Decimal128(precision, scale),
            &Decimal256(precision @ ..=DECIMAL128_MAX_PRECISION, scale) => Decimal128(precision, scale),
            ListView(item) | LargeListView(item) => LargeList(item.clone()),
            RunEndEncoded(_, values) => return Ok(Field::clone(values).with_name(field.name()).with_nullable(true)),
            Dictionary(_, values) if values.is_nested() => (**values).clone(),
            // Parquet has no group without fields, and such a Struct holds no value.
            Struct(fields) if fields.is_empty() => Null,
            // The converter panics on some types, and the writers refuse others only at the first row.
            FixedSizeList(_, 0) | FixedSizeBinary(0) | Union(..) | Interval(IntervalUnit::MonthDayNano) => {
                return Err(refuse(&field));
            }
            _ => return Ok(field),
        };
        Ok(field.with_data_type(data_type))
    })
}

fn refuse(field: &Field) -> Error {
    Error::schema(format!("Parquet cannot hold {}", dtype::name(field.data_type())))
}

/// Returns the schema to embed, without views. Readers give the types that it names, and many cannot work on views.
pub(super) fn to_embed(written: &Schema) -> Result<SchemaRef> {
    retype::schema(written, &|field| {
        // Polars 1.30 panics on an ordered dictionary inside a list or a struct. An Enum has its order in its metadata.
        let data_type = dtype::map_children(field.data_type(), |child| match dtype::enum_labels(child) {
            Some(_) => child.clone().with_dict_is_ordered(false),
            None => child.clone(),
        });
        Ok(retype::without_views(field.with_data_type(data_type)))
    })
}
