//! Describes NumPy's data types.

use std::collections::HashSet;
use std::sync::Arc;

use super::time::TimeStep;
use crate::base::error::{Error, Result};

/// This is NumPy's bound on an item, and Arrow's on a fixed-size list.
const MAX_SIZE: usize = i32::MAX as usize;

/// The type of an array's items. It parses from, and displays as, NumPy's spelling: `<f4`, or
/// `[('id', '<i8'), ('name', '<U8')]`.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Dtype {
    size: usize,
    /// `parts` counts the types that this one is made of, and `depth` is how deeply they nest. Both are stored because
    /// a pickle can share types without bound.
    pub(crate) parts: usize,
    pub(crate) depth: usize,
    pub(crate) form: Form,
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) enum Form {
    Scalar { class: Class, is_big_endian: bool },
    Record(Arc<[Member]>),
    SubArray(Arc<Dtype>, Arc<[usize]>),
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Class {
    Bool,
    Int,
    UInt,
    Float,
    Complex,
    Bytes,
    Unicode,
    Void,
    Object,
    Datetime(TimeStep),
    Timedelta(TimeStep),
}

/// A field of a record.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) struct Member {
    pub name: String,
    pub offset: usize,
    pub dtype: Dtype,
}

impl Dtype {
    /// Returns the size of one item in bytes.
    pub fn item_size(&self) -> usize {
        self.size
    }

    /// Creates a scalar type in the machine's byte order.
    pub(crate) fn scalar(class: Class, size: usize) -> Self {
        let form = Form::Scalar { class, is_big_endian: false };
        Self { size, parts: 1, depth: 0, form }.with_big_endian(cfg!(target_endian = "big"))
    }

    pub(crate) fn with_big_endian(mut self, is_big: bool) -> Self {
        let has_order = self.word_size() > 1;
        if let Form::Scalar { is_big_endian, .. } = &mut self.form {
            *is_big_endian = is_big && has_order;
        }
        self
    }

    pub(crate) fn record(members: Vec<Member>, size: usize) -> Result<Self> {
        let mut names = HashSet::new();
        for member in &members {
            if !names.insert(&member.name) {
                return Err(Error::corrupt(format!("the dtype has two fields named {:?}", member.name)));
            }
            if size > MAX_SIZE || member.offset.saturating_add(member.dtype.size) > size {
                return Err(too_large());
            }
        }
        let parts = members.iter().fold(1_usize, |parts, member| parts.saturating_add(member.dtype.parts));
        let depth = 1 + members.iter().map(|member| member.dtype.depth).max().unwrap_or(0);
        Ok(Self { size, parts, depth, form: Form::Record(members.into()) })
    }

    /// Creates a record with no gaps.
    pub(crate) fn packed(fields: impl IntoIterator<Item = (String, Dtype)>) -> Result<Self> {
        let (mut members, mut size) = (Vec::new(), 0_usize);
        for (name, dtype) in fields {
            let offset = size;
            size = size.saturating_add(dtype.size);
            members.push(Member { name, offset, dtype });
        }
        Self::record(members, size)
    }

    /// Returns the type whose item is an array of `self` with this shape.
    pub(crate) fn repeated(&self, shape: &[usize]) -> Result<Self> {
        let (base, inner) = self.split_shape();
        let shape = [shape, inner].concat();
        if shape.is_empty() {
            return Ok(self.clone());
        }
        let size =
            checked_product(&shape).filter(|&count| count <= MAX_SIZE).and_then(|count| count.checked_mul(base.size));
        let size =
            size.filter(|&size| size <= MAX_SIZE && shape.iter().all(|&len| len <= MAX_SIZE)).ok_or_else(too_large)?;
        let (parts, depth) = (base.parts.saturating_add(1), base.depth + shape.len());
        Ok(Self { size, parts, depth, form: Form::SubArray(Arc::new(base.clone()), shape.into()) })
    }

    /// Returns the item type and the shape of a sub-array. Any other type gives itself and an empty shape.
    pub(crate) fn split_shape(&self) -> (&Self, &[usize]) {
        match &self.form {
            Form::SubArray(base, shape) => (base, shape),
            _ => (self, &[]),
        }
    }

    pub(crate) fn class(&self) -> Option<Class> {
        match self.form {
            Form::Scalar { class, .. } => Some(class),
            _ => None,
        }
    }

    /// Returns the number of bytes that a change of byte order reverses together.
    pub(crate) fn word_size(&self) -> usize {
        match self.class() {
            None | Some(Class::Bytes | Class::Void | Class::Object) => 1,
            Some(Class::Unicode) => 4,
            Some(Class::Complex) => self.size / 2,
            Some(_) => self.size,
        }
    }

    pub(crate) fn is_swapped(&self) -> bool {
        matches!(self.form, Form::Scalar { is_big_endian, .. } if self.word_size() > 1 && is_big_endian != cfg!(target_endian = "big"))
    }

    /// Returns true if `test` holds for any scalar type within this one.
    pub(crate) fn any(&self, test: &impl Fn(&Self) -> bool) -> bool {
        match &self.form {
            Form::Scalar { .. } => test(self),
            Form::Record(members) => members.iter().any(|member| member.dtype.any(test)),
            Form::SubArray(base, _) => base.any(test),
        }
    }

    pub(crate) fn has_objects(&self) -> bool {
        self.any(&|scalar| scalar.class() == Some(Class::Object))
    }

    /// Returns true for void and long double, which only Binary can hold.
    pub(crate) fn is_opaque(&self) -> bool {
        match self.class() {
            Some(Class::Float | Class::Complex) => self.word_size() > 8,
            class => class == Some(Class::Void),
        }
    }

    /// Estimates the bytes that one item takes as Arrow values. Items of no size take some too.
    pub(crate) fn decoded_size(&self) -> usize {
        match &self.form {
            Form::Scalar { class: Class::Bytes | Class::Unicode | Class::Void, .. } => self.size.max(16),
            Form::Scalar { .. } => self.size,
            Form::Record(members) => {
                members.iter().fold(0, |sum: usize, member| sum.saturating_add(member.dtype.decoded_size())).max(1)
            }
            Form::SubArray(base, shape) => decoded_size(base, shape),
        }
    }
}

/// Estimates the bytes that an array takes as Arrow values.
pub(crate) fn decoded_size(dtype: &Dtype, shape: &[usize]) -> usize {
    let item = if shape.contains(&0) { size_of::<i64>() } else { dtype.decoded_size() };
    shape.iter().take_while(|&&len| len > 0).fold(item, |size, &len| size.saturating_mul(len))
}

/// Multiplies the axes. Returns `None` if the product overflows with the zeros left out, so that no partial product can
/// overflow later.
pub(crate) fn checked_product(shape: &[usize]) -> Option<usize> {
    let others = shape.iter().try_fold(1_usize, |product, &len| product.checked_mul(len.max(1)))?;
    Some(if shape.contains(&0) { 0 } else { others })
}

fn too_large() -> Error {
    Error::unsupported("one item of the dtype would take 2 GiB or more")
}
