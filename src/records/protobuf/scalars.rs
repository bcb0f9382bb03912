//! Maps protobuf's scalar types to Arrow's, and their values on the wire to arrays.

use std::sync::Arc;

use arrow_array::types::{Float32Type, Float64Type, Int32Type, Int64Type, UInt32Type, UInt64Type};
use arrow_array::{ArrayRef, ArrowPrimitiveType, BooleanArray, PrimitiveArray};
use arrow_buffer::{ArrowNativeType, BooleanBuffer, Buffer, NullBuffer};
use arrow_schema::DataType;
use serde::{Deserialize, Serialize};

use crate::base::wire::WireType;

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Scalar {
    Double,
    Float,
    Int32,
    Int64,
    UInt32,
    UInt64,
    SInt32,
    SInt64,
    Fixed32,
    Fixed64,
    SFixed32,
    SFixed64,
    Bool,
    String,
    Bytes,
}

/// Numbers as the wire holds them. A type uses one of the two vectors, as [`Scalar::is_narrow`] says.
#[derive(Default)]
pub(super) struct Bits {
    pub narrow: Vec<u32>,
    pub wide: Vec<u64>,
}

impl Scalar {
    /// Returns the name that it has in a `.proto` file.
    pub fn name(self) -> String {
        format!("{self:?}").to_lowercase()
    }

    pub fn wire_type(self) -> WireType {
        match self {
            Self::Float | Self::Fixed32 | Self::SFixed32 => WireType::Fixed32,
            Self::Double | Self::Fixed64 | Self::SFixed64 => WireType::Fixed64,
            Self::String | Self::Bytes => WireType::Delimited,
            _ => WireType::Varint,
        }
    }

    pub fn is_number(self) -> bool {
        self.wire_type() != WireType::Delimited
    }

    /// Says whether only the low 32 bits of a value count.
    pub fn is_narrow(self) -> bool {
        self.data_type().primitive_width() == Some(4)
    }

    pub fn data_type(self) -> DataType {
        match self {
            Self::Double => DataType::Float64,
            Self::Float => DataType::Float32,
            Self::Int32 | Self::SInt32 | Self::SFixed32 => DataType::Int32,
            Self::Int64 | Self::SInt64 | Self::SFixed64 => DataType::Int64,
            Self::UInt32 | Self::Fixed32 => DataType::UInt32,
            Self::UInt64 | Self::Fixed64 => DataType::UInt64,
            Self::Bool => DataType::Boolean,
            Self::String => DataType::Utf8View,
            Self::Bytes => DataType::BinaryView,
        }
    }

    /// Makes an array of numbers, in the memory of `bits`.
    pub fn numbers(self, Bits { mut narrow, mut wide }: Bits, nulls: Option<NullBuffer>) -> ArrayRef {
        fn array<T: ArrowPrimitiveType>(bits: Vec<impl ArrowNativeType>, nulls: Option<NullBuffer>) -> ArrayRef {
            Arc::new(PrimitiveArray::<T>::new(Buffer::from_vec(bits).into(), nulls))
        }
        if matches!(self, Self::SInt32 | Self::SInt64) {
            narrow.iter_mut().for_each(|bits| *bits = *bits >> 1 ^ (*bits & 1).wrapping_neg());
            wide.iter_mut().for_each(|bits| *bits = *bits >> 1 ^ (*bits & 1).wrapping_neg());
        }
        match self.data_type() {
            DataType::Float32 => array::<Float32Type>(narrow, nulls),
            DataType::Int32 => array::<Int32Type>(narrow, nulls),
            DataType::UInt32 => array::<UInt32Type>(narrow, nulls),
            DataType::Float64 => array::<Float64Type>(wide, nulls),
            DataType::Int64 => array::<Int64Type>(wide, nulls),
            DataType::UInt64 => array::<UInt64Type>(wide, nulls),
            _ => Arc::new(BooleanArray::new(BooleanBuffer::collect_bool(wide.len(), |row| wide[row] != 0), nulls)),
        }
    }
}

pub(super) fn to_zigzag(value: i64) -> u64 {
    (value << 1 ^ value >> 63) as u64
}
