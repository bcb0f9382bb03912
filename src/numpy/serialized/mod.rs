//! Keeps a whole array in one value of bytes: raw, as a TensorProto, or as an npy file.

pub(crate) mod parse;
pub(crate) mod tensor;
pub(crate) mod write;

use std::fmt;

use arrow_buffer::Buffer;
use arrow_schema::DataType;
use serde::{Deserialize, Serialize};

use super::Header;
use super::decode::Decoder;
use super::header::MAGIC;

/// How an array is stored in one value of bytes.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Encoding {
    /// The little-endian numbers alone, as `ndarray.tobytes()` gives them.
    Raw,
    /// A TensorProto, as `tf.io.serialize_tensor` gives it.
    Tensor,
    /// The content of an npy file.
    Npy,
}

impl fmt::Display for Encoding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Raw => "raw bytes",
            Self::Tensor => "TensorProto",
            Self::Npy => "npy",
        })
    }
}

/// What some serialized arrays have in common.
#[derive(Debug, Clone)]
pub(crate) struct ArrayType {
    pub encoding: Encoding,
    /// This is `None` if the arrays differ in it, or hold Python objects.
    pub item: Option<DataType>,
    /// This is `None` if the arrays differ in their number of axes. So is each axis that differs in length.
    pub axes: Option<Vec<Option<usize>>>,
}

impl ArrayType {
    /// Describes a value from its header alone, if it is a TensorProto or an npy file.
    pub fn of(value: &[u8]) -> Option<Self> {
        let (encoding, item, shape) = if value.starts_with(MAGIC) {
            let header = Header::read(value).ok()?;
            let no_items = || Decoder::default().items(header.dtype(), Buffer::default(), 0).ok();
            let item = if header.dtype().has_objects() { None } else { no_items() };
            (Encoding::Npy, item.map(|items| items.data_type().clone()), header.shape().to_vec())
        } else {
            let (item, shape) = tensor::describe(value)?;
            (Encoding::Tensor, Some(item), shape)
        };
        Some(Self { encoding, item, axes: Some(shape.into_iter().map(Some).collect()) })
    }

    pub fn merge(&mut self, other: &Self) {
        self.item.take_if(|item| Some(&*item) != other.item.as_ref());
        self.axes.take_if(|axes| Some(axes.len()) != other.axes.as_ref().map(Vec::len));
        for (own, other) in self.axes.iter_mut().flatten().zip(other.axes.iter().flatten()) {
            own.take_if(|len| Some(*len) != *other);
        }
    }

    /// Returns the type of a column that holds each of the arrays as a row.
    pub fn column_type(&self) -> Option<DataType> {
        let around = |inner: DataType, axis: &Option<usize>| match axis.map(i32::try_from) {
            Some(Ok(len @ 1..)) => DataType::FixedSizeList(crate::columns::dtype::item(inner), len),
            _ => crate::columns::dtype::list_of(inner),
        };
        let item = self.item.clone().filter(|item| !item.is_nested())?;
        Some(self.axes.as_ref()?.iter().rev().fold(item, around))
    }
}

impl fmt::Display for ArrayType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.encoding)?;
        if let Some(item) = &self.item {
            write!(f, " {}", crate::columns::dtype::name(item))?;
        }
        let Some(axes) = &self.axes else { return Ok(()) };
        let lengths: Vec<_> = axes.iter().map(|axis| axis.map_or("?".into(), |len| len.to_string())).collect();
        write!(f, " ({})", lengths.join(", "))
    }
}
