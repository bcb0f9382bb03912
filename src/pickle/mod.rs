//! Reads pickles as data. Nothing is imported or called: the few classes that stand for plain values
//! are known by name, and any other is an error.

mod classes;
mod columns;
mod machine;
mod objects;
pub(crate) mod table;

use arrow_array::ArrayRef;

use crate::error::{Error, Result};
use crate::limits::Limits;
use crate::npy::Header;

/// The items of the object array that `header` announces, in C order, and the length of its pickle.
pub(crate) fn read_array(
    bytes: &[u8],
    stored_bytes: usize,
    header: &Header,
    limits: &Limits,
) -> Result<(ArrayRef, usize)> {
    let (objects, root, used) = machine::run(bytes, stored_bytes, limits)?;
    let array = objects.array(root).filter(|array| array.header.shape() == header.shape());
    let same_fields = |array: &&objects::NdArray| array.header.dtype().parts == header.dtype().parts;
    let array = array
        .filter(same_fields)
        .ok_or_else(|| Error::corrupt(format!("the pickle does not hold the array {header}")))?;
    Ok((objects.items(array)?, used))
}
