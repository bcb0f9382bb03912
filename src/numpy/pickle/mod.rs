//! Reads pickles as data. Nothing is imported or called: the few classes that stand for plain values
//! are known by name, and any other is an error.

mod classes;
mod columns;
pub(crate) mod machine;
pub(crate) mod objects;

use arrow_array::ArrayRef;

use super::Header;
use crate::base::error::{Error, Result};
use crate::base::limits::Limits;
use objects::{NdArray, Objects, Value};

/// Returns the items of the object array that `header` announces, in C order, and the length of its pickle.
pub(crate) fn read_array(
    bytes: &[u8],
    stored_bytes: usize,
    header: &Header,
    limits: &Limits,
) -> Result<(ArrayRef, usize)> {
    let (objects, root, used) = machine::run(bytes, stored_bytes, limits)?;
    Ok((objects.items(announced(&objects, root, header)?)?, used))
}

/// Returns the columns of the object matrix that `header` announces, each with its own type, and the length of its
/// pickle.
pub(crate) fn read_columns(
    bytes: &[u8],
    stored_bytes: usize,
    header: &Header,
    limits: &Limits,
) -> Result<(Vec<ArrayRef>, usize)> {
    let (objects, root, used) = machine::run(bytes, stored_bytes, limits)?;
    Ok((objects.columns(announced(&objects, root, header)?)?, used))
}

fn announced<'o, 'a>(objects: &'o Objects<'a>, root: Value<'a>, header: &Header) -> Result<&'o NdArray<'a>> {
    let is_announced =
        |array: &&NdArray| array.header.shape() == header.shape() && array.header.dtype().parts == header.dtype().parts;
    let array = objects.array(root).filter(is_announced);
    array.ok_or_else(|| Error::corrupt(format!("the pickle does not hold the array {header}")))
}
