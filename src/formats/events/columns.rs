//! The columns of each kind, and their builders.

use std::sync::Arc;

use arrow_array::ArrayRef;
use arrow_array::builder::{
    ArrayBuilder, BinaryViewBuilder, BooleanBuilder, Float64Builder, Int64Builder, LargeListBuilder, StringViewBuilder,
};
use arrow_schema::{DataType, Field, Schema, SchemaRef};

use super::Kind;
use crate::columns::dtype::list_of;

pub(crate) fn schema(kind: Kind) -> SchemaRef {
    use DataType::{BinaryView, Boolean, Float64, Int64, Utf8View};
    let own = match kind {
        Kind::Scalars => vec![("value", Float64)],
        Kind::Histograms => {
            let buckets = ["left", "right", "count"].map(|name| (name, list_of(Float64)));
            buckets.into_iter().chain(["min", "max", "num", "sum", "sum_squares"].map(|name| (name, Float64))).collect()
        }
        Kind::Images => vec![("index", Int64), ("width", Int64), ("height", Int64), ("value", BinaryView)],
        Kind::Text => vec![("index", Int64), ("shape", list_of(Int64)), ("value", Utf8View)],
        Kind::Hparams => vec![("value", Float64), ("text", Utf8View), ("flag", Boolean)],
        Kind::Tensors => vec![("plugin", Utf8View), ("metadata", BinaryView), ("value", BinaryView)],
    };
    let all = [("run", Utf8View), ("step", Int64), ("wall_time", Float64), ("tag", Utf8View)].into_iter().chain(own);
    Arc::new(Schema::new(all.map(|(name, data_type)| Field::new(name, data_type, true)).collect::<Vec<_>>()))
}

#[derive(Clone, Copy)]
pub(super) enum Cell<'a> {
    Null,
    Flag(bool),
    Int(i64),
    Float(f64),
    Text(&'a str),
    Bytes(&'a [u8]),
    Shape(&'a [usize]),
    Floats(&'a [f64]),
}

pub(super) enum Builder {
    Flag(BooleanBuilder),
    Int(Int64Builder),
    Float(Float64Builder),
    Text(StringViewBuilder),
    Bytes(BinaryViewBuilder),
    Shape(LargeListBuilder<Int64Builder>),
    Floats(LargeListBuilder<Float64Builder>),
}

impl Builder {
    pub fn new(data_type: &DataType) -> Self {
        match data_type {
            DataType::Boolean => Self::Flag(Default::default()),
            DataType::Int64 => Self::Int(Default::default()),
            DataType::Float64 => Self::Float(Default::default()),
            DataType::Utf8View => Self::Text(Default::default()),
            DataType::BinaryView => Self::Bytes(Default::default()),
            list if *list == list_of(DataType::Int64) => Self::Shape(Default::default()),
            _ => Self::Floats(Default::default()),
        }
    }

    #[inline]
    pub fn push(&mut self, cell: Cell) {
        match (self, cell) {
            (Self::Flag(values), Cell::Flag(value)) => values.append_value(value),
            (Self::Int(values), Cell::Int(value)) => values.append_value(value),
            (Self::Float(values), Cell::Float(value)) => values.append_value(value),
            (Self::Text(values), Cell::Text(value)) => values.append_value(value),
            (Self::Bytes(values), Cell::Bytes(value)) => values.append_value(value),
            (Self::Shape(values), Cell::Shape(value)) => values.append_value(value.iter().map(|&len| Some(len as i64))),
            (Self::Floats(values), Cell::Floats(value)) => values.append_value(value.iter().copied().map(Some)),
            (Self::Flag(values), _) => values.append_null(),
            (Self::Int(values), _) => values.append_null(),
            (Self::Float(values), _) => values.append_null(),
            (Self::Text(values), _) => values.append_null(),
            (Self::Bytes(values), _) => values.append_null(),
            (Self::Shape(values), _) => values.append_null(),
            (Self::Floats(values), _) => values.append_null(),
        }
    }

    pub fn finish(&mut self) -> ArrayRef {
        let builder: &mut dyn ArrayBuilder = match self {
            Self::Flag(values) => values,
            Self::Int(values) => values,
            Self::Float(values) => values,
            Self::Text(values) => values,
            Self::Bytes(values) => values,
            Self::Shape(values) => values,
            Self::Floats(values) => values,
        };
        builder.finish()
    }
}
