//! Collects the flat values at the bottom of a column.

use std::sync::Arc;

use arrow_array::{ArrayRef, Float32Array, Int64Array, NullArray};
use arrow_buffer::NullBuffer;
use arrow_schema::{DataType, Field};

use super::canonical::{List, take_item};
use super::convert::{Convert, Fault, trimmed};
use super::labels::Labels;
use super::views::{Backing, Views};
use super::{Kind, decimals, numbers};
use crate::base::error::Result;
use crate::base::wire::extend_varints;

pub(super) enum Values {
    Null(usize),
    Int64(Vec<i64>),
    Float32(Vec<f32>),
    Bytes(Views),
    /// The vector is scratch space for decoding varints.
    Converted(Box<dyn Convert>, Vec<i64>),
}

impl Values {
    /// Returns `None` if no feature converts to the type. `kind` is the only kind to come, if that is known.
    pub fn new(leaf: &Field, kind: Option<Kind>) -> Option<Self> {
        Some(match (leaf.data_type(), kind) {
            (DataType::Null, _) => Self::Null(0),
            (DataType::Int64, Some(Kind::Int64)) => Self::Int64(Vec::new()),
            (DataType::Float32, Some(Kind::Float)) => Self::Float32(Vec::new()),
            (DataType::Utf8 | DataType::LargeUtf8 | DataType::Utf8View, _) => Self::Bytes(Views::new(true)),
            (DataType::Binary | DataType::LargeBinary | DataType::BinaryView, _) => Self::Bytes(Views::new(false)),
            (DataType::Dictionary(..), _) => Self::Converted(Box::new(Labels::new(leaf)?), Vec::new()),
            (other, _) => {
                Self::Converted(numbers::converter(other).or_else(|| decimals::converter(other))?, Vec::new())
            }
        })
    }

    #[inline(always)]
    pub fn len(&self) -> usize {
        match self {
            Self::Null(len) => *len,
            Self::Int64(values) => values.len(),
            Self::Float32(values) => values.len(),
            Self::Bytes(values) => values.views.len(),
            Self::Converted(values, _) => values.len(),
        }
    }

    /// Cuts values off, or adds the fillers that stand under nulls.
    pub fn resize(&mut self, len: usize) {
        match self {
            Self::Null(old) => *old = len,
            Self::Int64(values) => values.resize(len, 0),
            Self::Float32(values) => values.resize(len, 0.0),
            Self::Bytes(values) => values.views.resize(len, 0),
            Self::Converted(values, _) => values.resize(len),
        }
    }

    pub fn reserve(&mut self, len: usize) {
        match self {
            Self::Int64(values) => values.reserve_exact(len),
            Self::Float32(values) => values.reserve_exact(len),
            Self::Bytes(values) => values.views.reserve_exact(len),
            Self::Null(_) | Self::Converted(..) => {}
        }
    }

    #[inline(always)]
    pub fn extend(&mut self, list: List, backing: &Backing) -> Result<(), Fault> {
        match (&mut *self, list.kind) {
            (Self::Int64(values), Kind::Int64) => extend_varints(list.values, values).ok_or(Fault::Irregular),
            (Self::Float32(values), Kind::Float) => {
                values.extend(list.floats());
                Ok(())
            }
            (Self::Bytes(values), Kind::Bytes) => {
                let mut items = list.values;
                while !items.is_empty() {
                    values.push(take_item(&mut items).ok_or(Fault::Irregular)?, backing)?;
                }
                Ok(())
            }
            _ => self.convert(list),
        }
    }

    #[inline(never)]
    fn convert(&mut self, list: List) -> Result<(), Fault> {
        let nowhere = Backing::transient(&[]);
        match (self, list.kind) {
            (Self::Converted(values, ints), Kind::Int64) => {
                ints.clear();
                extend_varints(list.values, ints).ok_or(Fault::Irregular)?;
                values.push_ints(ints)
            }
            (Self::Converted(values, _), Kind::Float) => values.push_floats(list),
            (Self::Converted(values, _), Kind::Bytes) => {
                list.count().ok_or(Fault::Irregular)?;
                list.items().try_for_each(|bytes| values.push_bytes(bytes))
            }
            (Self::Bytes(values), Kind::Int64) => {
                let mut ints = Vec::new();
                extend_varints(list.values, &mut ints).ok_or(Fault::Irregular)?;
                ints.iter().try_for_each(|int| values.push(int.to_string().as_bytes(), &nowhere))
            }
            (Self::Bytes(values), Kind::Float) => {
                list.floats().try_for_each(|float| values.push(format!("{float:?}").as_bytes(), &nowhere))
            }
            (_, kind) => Err(Fault::Kind(kind)),
        }
    }

    /// Takes a whole record as one value.
    pub fn push_bytes(&mut self, bytes: &[u8], backing: &Backing) -> Result<(), Fault> {
        match self {
            Self::Bytes(values) => values.push(bytes, backing),
            Self::Converted(values, _) => values.push_bytes(bytes),
            _ => Err(Fault::Kind(Kind::Bytes)),
        }
    }

    pub fn finish(self, leaf: &DataType, nulls: Option<NullBuffer>) -> Result<ArrayRef> {
        Ok(match self {
            Self::Null(len) => Arc::new(NullArray::new(len)),
            Self::Int64(values) => Arc::new(Int64Array::try_new(trimmed(values).into(), nulls)?),
            Self::Float32(values) => Arc::new(Float32Array::try_new(trimmed(values).into(), nulls)?),
            Self::Bytes(values) => arrow_cast::cast(&values.finish(nulls), leaf)?,
            Self::Converted(values, _) => values.finish(nulls)?,
        })
    }
}
