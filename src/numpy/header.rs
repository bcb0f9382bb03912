//! Reads and writes the header of an npy file.

use std::fmt;
use std::io::Read;

use serde::{Deserialize, Serialize};

use super::descr;
use super::dtype::{Dtype, checked_product};
use super::literal::{self, Literal, tuple};
use crate::base::error::{Error, Result};
use crate::base::hint;
use crate::base::limits::Limits;
use crate::io::compression::describe;
use crate::io::input::read_up_to;

pub(crate) const MAGIC: &[u8] = b"\x93NUMPY";
pub(crate) const ALIGNMENT: usize = 64;
/// NumPy leaves room for the growing axis to reach this many digits, so the header keeps its size.
const GROWTH_DIGITS: usize = 21;
const MAX_AXES: usize = 64;

/// The order in which the items of an array are stored.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
pub enum Order {
    /// The last axis varies fastest.
    #[default]
    #[cfg_attr(feature = "cli", value(name = "C"))]
    C,
    /// The first axis varies fastest.
    #[serde(rename = "F")]
    #[cfg_attr(feature = "cli", value(name = "F"))]
    Fortran,
}

/// The type, shape and order of an array.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Header {
    dtype: Dtype,
    shape: Vec<usize>,
    order: Order,
}

impl Header {
    /// Creates a header. If both orders store this shape alike, the order is C.
    ///
    /// # Errors
    ///
    /// Fails if the shape has more than 64 axes, or if the array would be too large to address.
    pub fn new(dtype: Dtype, shape: &[usize], order: Order) -> Result<Self> {
        let nonzero = checked_product(&shape.iter().map(|&len| len.max(1)).collect::<Vec<_>>());
        let bytes = nonzero.and_then(|items| items.checked_mul(dtype.item_size().max(1)));
        if shape.len() > MAX_AXES || bytes.is_none_or(|bytes| bytes > isize::MAX as usize) {
            return Err(Error::corrupt(format!("the shape {:.200} is too large for any array", tuple(shape))));
        }
        let order = if orders_differ(shape) { order } else { Order::C };
        Ok(Self { dtype, shape: shape.to_vec(), order })
    }

    /// Reads a header, and leaves `reader` at the first byte of the data.
    ///
    /// # Errors
    ///
    /// Fails if `reader` fails, or if the header is missing, truncated, malformed, of an unknown version or beyond the
    /// default [`Limits`].
    pub fn read(reader: impl Read) -> Result<Self> {
        Self::read_with_limits(reader, &Limits::default())
    }

    /// Reads a header with the given limits on its size and nesting, and leaves `reader` at the first byte of the data.
    ///
    /// # Errors
    ///
    /// Fails as [`read`](Self::read) does, with `limits` in place of the defaults.
    pub fn read_with_limits(mut reader: impl Read, limits: &Limits) -> Result<Self> {
        let mut start = read_up_to(&mut reader, MAGIC.len())?;
        if start == MAGIC {
            return Self::read_after_magic(&mut reader, limits);
        }
        let message = if start.is_empty() {
            "not an npy file: it is empty".into()
        } else if MAGIC.starts_with(&start) {
            return Err(truncated());
        } else {
            start.extend(read_up_to(&mut reader, 512)?);
            let opening = || format!("bytes that start with \"{}\"", start[..start.len().min(16)].escape_ascii());
            format!("not an npy file: it looks like {}", describe(&start).unwrap_or_else(opening))
        };
        Err(Error::corrupt(message))
    }

    pub(crate) fn read_after_magic(reader: &mut impl Read, limits: &Limits) -> Result<Self> {
        let mut take = |len: usize| {
            read_up_to(reader, len).and_then(|bytes| if bytes.len() == len { Ok(bytes) } else { Err(truncated()) })
        };
        let version = take(2)?;
        let len = match version[..] {
            [1, 0] => take(2)?,
            [2 | 3, 0] => take(4)?,
            _ => return Err(Error::unsupported(format!("there is no npy version {}.{}", version[0], version[1]))),
        };
        let len = len.iter().rev().fold(0, |len, &byte| len << 8 | usize::from(byte));
        if len > limits.max_header_bytes {
            let message = format!("the header declares {len} bytes, over the limit of {}", limits.max_header_bytes);
            return Err(Error::unsupported(message).with_hint(hint::limit("max_header_bytes")));
        }
        let text = match version[0] {
            3 => String::from_utf8(take(len)?).map_err(|_| Error::corrupt("the header is not UTF-8"))?,
            _ => take(len)?.into_iter().map(char::from).collect(),
        };
        Self::parse(&text, limits)
    }

    fn parse(text: &str, limits: &Limits) -> Result<Self> {
        // The depth allows for the dict, and for a list and a tuple at each level of records.
        let parsed = literal::parse(text, limits.max_nesting.saturating_mul(2).saturating_add(3)).map_err(|rest| {
            let near: String = rest.trim_end().chars().take(24).collect();
            Error::corrupt(format!("the header is malformed, or nested beyond max_nesting, at {near:?}"))
        })?;
        let wrong_keys =
            || Error::corrupt("the header is not a dict of descr, fortran_order (a bool) and shape (a tuple)");
        let Literal::Dict(entries) = parsed else { return Err(wrong_keys()) };
        let (mut dtype, mut is_fortran, mut shape) = (None, None, None);
        for (key, value) in &entries {
            match key {
                Literal::Text(key) if key == "descr" => dtype = Some(value),
                Literal::Text(key) if key == "fortran_order" => is_fortran = Some(value),
                Literal::Text(key) if key == "shape" => shape = Some(value),
                _ => return Err(wrong_keys()),
            }
        }
        let (Some(dtype), Some(&Literal::Bool(is_fortran)), Some(shape @ Literal::Tuple(_))) =
            (dtype, is_fortran, shape)
        else {
            return Err(wrong_keys());
        };
        let dtype = descr::from_literal(dtype)?;
        check_complexity(&dtype, limits)?;
        Self::new(dtype, &descr::shape(shape)?, if is_fortran { Order::Fortran } else { Order::C })
    }

    /// Returns the type of the items.
    pub fn dtype(&self) -> &Dtype {
        &self.dtype
    }

    /// Returns the length of each axis. A single item has no axes.
    pub fn shape(&self) -> &[usize] {
        &self.shape
    }

    /// Returns the order in which the items are stored.
    pub fn order(&self) -> Order {
        self.order
    }

    /// Encodes the header as the start of a file, in the lowest version that fits, aligned to 64 bytes.
    pub fn to_bytes(&self) -> Vec<u8> {
        let growing = if self.order == Order::C { self.shape.first() } else { self.shape.last() };
        let spare = growing.map_or(0, |len| GROWTH_DIGITS - len.to_string().len());
        let (text, is_utf8) = self.text();
        let padded = |prefix: usize| (prefix + text.len() + spare + 2).next_multiple_of(ALIGNMENT);
        match padded(10) {
            len if !is_utf8 && len - 10 <= u16::MAX.into() => assemble(1, &text, len),
            _ => assemble(2 + u8::from(is_utf8), &text, padded(12)),
        }
    }

    /// Updates the row count in `old`, which is this header as a file has it with fewer rows. Only the count changes,
    /// so details that `Header` does not keep, such as titles, stay. The length is the same if there is room.
    pub(crate) fn patch(&self, old: &[u8], limits: &Limits) -> Vec<u8> {
        let patched = || {
            let (version, prefix) = (old[6], if old[6] == 1 { 10 } else { 12 });
            let text = old[prefix..].trim_ascii_end();
            let key = text.windows(7).rposition(|word| matches!(word, b"'shape'" | b"\"shape\""))?;
            let start = key + text[key..].iter().position(u8::is_ascii_digit)?;
            let end = start + text[start..].iter().position(|byte| !byte.is_ascii_digit())?;
            let text = [&text[..start], self.rows().to_string().as_bytes(), &text[end..]].concat();
            let len = if prefix + text.len() < old.len() {
                old.len()
            } else {
                (prefix + text.len() + GROWTH_DIGITS).next_multiple_of(ALIGNMENT)
            };
            Some(assemble(version, &text, len))
        };
        let is_right =
            |bytes: &Vec<u8>| Self::read_with_limits(bytes.as_slice(), limits).is_ok_and(|header| header == *self);
        patched().filter(is_right).unwrap_or_else(|| self.to_bytes())
    }

    /// Returns the text of the header, and true if it is UTF-8. It is Latin-1 if that can hold it.
    fn text(&self) -> (Vec<u8>, bool) {
        let is_fortran = if self.order == Order::C { "False" } else { "True" };
        let text = format!(
            "{{'descr': {}, 'fortran_order': {is_fortran}, 'shape': {}, }}",
            self.dtype.descr(),
            tuple(&self.shape)
        );
        match text.chars().map(u8::try_from).collect() {
            Ok(latin1) => (latin1, false),
            Err(_) => (text.into_bytes(), true),
        }
    }

    pub(crate) fn items(&self) -> usize {
        self.shape.iter().product()
    }

    /// Returns the size of all items together, in bytes.
    pub fn data_bytes(&self) -> usize {
        self.items() * self.dtype.item_size()
    }

    /// Returns the length of the first axis. A single item is one row.
    pub(crate) fn rows(&self) -> usize {
        self.shape.first().copied().unwrap_or(1)
    }

    pub(crate) fn row_shape(&self) -> &[usize] {
        self.shape.get(1..).unwrap_or_default()
    }

    pub(crate) fn row_bytes(&self) -> usize {
        self.row_shape().iter().product::<usize>() * self.dtype.item_size()
    }

    pub(crate) fn with_rows(&self, rows: usize) -> Result<Self> {
        Self::new(self.dtype.clone(), &[&[rows], self.row_shape()].concat(), self.order)
    }

    /// Returns the error for data that ends after `found` bytes.
    pub(crate) fn short_data(&self, found: u64) -> Error {
        Error::corrupt(format!(
            "the data is truncated: {self} needs {} bytes, but there are {found}",
            self.data_bytes()
        ))
    }
}

impl fmt::Display for Header {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let order = if self.order == Order::C { "" } else { " in Fortran order" };
        write!(f, "{:.200} {}{order}", self.dtype.to_string(), tuple(&self.shape))
    }
}

pub(crate) fn orders_differ(shape: &[usize]) -> bool {
    !shape.contains(&0) && shape.iter().filter(|&&len| len > 1).count() > 1
}

pub(crate) fn check_complexity(dtype: &Dtype, limits: &Limits) -> Result<()> {
    // Each field may be a sub-array, which is two parts.
    let fields = match &dtype.form {
        super::dtype::Form::Record(members) => members.len().max((dtype.parts - 1) / 2),
        _ => dtype.parts / 2,
    };
    if fields > limits.max_features {
        let message = format!("the dtype has more than {} fields", limits.max_features);
        return Err(Error::unsupported(message).with_hint(hint::limit("max_features")));
    }
    if dtype.depth > limits.max_nesting {
        let message = format!("the dtype is nested more than {} deep", limits.max_nesting);
        return Err(Error::unsupported(message).with_hint(hint::limit("max_nesting")));
    }
    Ok(())
}

fn assemble(version: u8, text: &[u8], len: usize) -> Vec<u8> {
    let width = if version == 1 { 2 } else { 4 };
    let mut bytes = [MAGIC, &[version, 0], &((len - 8 - width) as u32).to_le_bytes()[..width], text].concat();
    bytes.resize(len - 1, b' ');
    bytes.push(b'\n');
    bytes
}

fn truncated() -> Error {
    Error::corrupt("the data is truncated: it ends within the npy header")
}
