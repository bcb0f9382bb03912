//! Holds the values of a pickle. Containers refer to each other by number, so that sharing costs nothing and no depth
//! can overflow the stack.

use std::cell::Cell;

use crate::base::error::{Error, Result};
use crate::base::limits::Limits;
use crate::numpy::{Dtype, Header};

#[derive(Debug, Clone, Copy)]
pub(crate) enum Class {
    NdArray,
    Reconstruct,
    FromBuffer,
    Scalar,
    Dtype,
    Record,
    StringDtype,
    NotATime,
    Bytes,
    Encode,
    Complex,
    Set,
    OrderedDict,
    DefaultDict,
    Counter,
    /// A built-in type may be the factory of a `defaultdict`. No pickle of plain data calls it.
    Factory,
    Date,
    Datetime,
    Time,
    Timedelta,
    Decimal,
}

#[derive(Clone, Copy)]
pub(crate) enum Value<'a> {
    None,
    Bool(bool),
    Int(i64),
    /// This is used only above the range of `Int`.
    UInt(u64),
    Float(f64),
    Complex(f64, f64),
    /// The bytes should be UTF-8, but are not checked yet.
    Text(&'a [u8]),
    Bytes(&'a [u8]),
    /// This is Python 2's `str`, which stands for both text and bytes.
    Ambiguous(&'a [u8]),
    Date(i32),
    /// These three count microseconds.
    Datetime(i64),
    Duration(i64),
    Time(i64),
    Decimal(&'a [u8]),
    Class(Class),
    Object(usize),
}

pub(crate) enum Object<'a> {
    /// This stands for a list, a tuple or a set.
    Sequence(Vec<Value<'a>>),
    /// Keys and values alternate.
    Dict(Vec<Value<'a>>),
    Bytes(Vec<u8>),
    Dtype(Dtype),
    /// A NumPy scalar has a dtype and bytes.
    Scalar(Dtype, Value<'a>),
    /// The array is `None` until its state is set.
    Array(Option<Box<NdArray<'a>>>),
}

pub(crate) struct NdArray<'a> {
    pub header: Header,
    /// The data is bytes in the header's order, or a list of objects in C order.
    pub data: Value<'a>,
}

pub(crate) struct Objects<'a> {
    all: Vec<Object<'a>>,
    pub limits: Limits,
    input_bytes: usize,
    spent: Cell<usize>,
}

impl<'a> Objects<'a> {
    pub fn new(input_bytes: usize, limits: &Limits) -> Self {
        Self { all: Vec::new(), limits: *limits, input_bytes, spent: Cell::new(0) }
    }

    /// Counts memory that is about to be allocated.
    pub fn spend(&self, bytes: usize) -> Result<()> {
        self.spent.set(self.spent.get().saturating_add(bytes));
        self.limits.check_expansion(self.spent.get(), self.input_bytes, "the pickle")
    }

    pub fn held_bytes(&self) -> usize {
        size_of_val(&*self.all)
    }

    pub fn add(&mut self, object: Object<'a>) -> Value<'a> {
        self.all.push(object);
        Value::Object(self.all.len() - 1)
    }

    pub fn get(&self, value: Value) -> Option<&Object<'a>> {
        if let Value::Object(number) = value { self.all.get(number) } else { None }
    }

    pub fn get_mut(&mut self, value: Value) -> Option<&mut Object<'a>> {
        if let Value::Object(number) = value { self.all.get_mut(number) } else { None }
    }

    pub fn sequence(&self, value: Value) -> Option<&[Value<'a>]> {
        if let Object::Sequence(items) = self.get(value)? { Some(items) } else { None }
    }

    pub fn dtype(&self, value: Value) -> Option<&Dtype> {
        if let Object::Dtype(dtype) = self.get(value)? { Some(dtype) } else { None }
    }

    pub fn array(&self, value: Value) -> Option<&NdArray<'a>> {
        if let Object::Array(array) = self.get(value)? { array.as_deref() } else { None }
    }

    pub fn bytes(&self, value: Value<'a>) -> Option<&[u8]> {
        match (value, self.get(value)) {
            (Value::Bytes(bytes) | Value::Ambiguous(bytes), _) => Some(bytes),
            (_, Some(Object::Bytes(bytes))) => Some(bytes),
            _ => None,
        }
    }

    /// Returns a name, which Python 2 and NumPy may have written as bytes.
    pub fn name(&self, value: Value<'a>) -> Option<&str> {
        str::from_utf8(if let Value::Text(text) = value { text } else { self.bytes(value)? }).ok()
    }
}

pub(crate) fn malformed(what: &str) -> Error {
    Error::corrupt(format!("the pickle is damaged: {what}"))
}
