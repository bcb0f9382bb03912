//! Reads a pickled dict of columns, which may be plain, behind Ray's prefix, or base64 text.

use std::sync::Arc;

use arrow_array::{Array, ArrayRef, RecordBatch, UInt32Array};
use arrow_schema::{Field, Schema};
use base64::prelude::{BASE64_STANDARD, Engine};

use crate::base::error::{Error, Result};
use crate::base::limits::Limits;
use crate::columns::arrays::array_bytes;
use crate::columns::unify;
use crate::numpy::decode::nest;
use crate::numpy::pickle::machine;
use crate::numpy::pickle::objects::{Object, Objects, Value};

const RAY_PREFIX: &[u8] = b"CPKL:";

fn is_base64(head: &[u8]) -> bool {
    // In base64, the opcode PROTO and a protocol from 2 to 5 start with these characters.
    matches!(head.trim_ascii_start(), [b'g', b'A', b'I'..=b'X', ..])
}

pub(crate) fn sniff(head: &[u8]) -> bool {
    matches!(head, [0x80, 2..=5, ..]) || head.starts_with(RAY_PREFIX) || is_base64(head)
}

/// Returns the table and the number of bytes that follow the pickle.
pub(crate) fn read(file: &[u8], limits: &Limits) -> Result<(RecordBatch, usize)> {
    let decoded;
    let bytes = if is_base64(file) {
        let text: Vec<_> = file.iter().copied().filter(|byte| !byte.is_ascii_whitespace()).collect();
        decoded = BASE64_STANDARD
            .decode(text)
            .map_err(|error| Error::corrupt(format!("the base64 text is damaged: {error}")))?;
        &decoded
    } else {
        file.strip_prefix(RAY_PREFIX).unwrap_or(file)
    };
    let (objects, root, used) = machine::run(bytes, bytes.len(), limits)?;
    let Some(Object::Dict(pairs)) = objects.get(root) else {
        let found = match objects.get(root) {
            Some(Object::Sequence(_)) => "a list, a tuple or a set",
            Some(Object::Array(_)) => "an ndarray",
            _ => "a single value",
        };
        return Err(Error::unsupported(format!("the pickle holds {found}, and not a dict of columns")));
    };
    if !objects.have_names_as_keys(&[(root, 0)])? {
        // The same dict gives this column when NumPy saves it.
        let batch = RecordBatch::try_from_iter_with_nullable([("data", objects.column(&[(root, 0)], 0)?, true)])?;
        return Ok((batch, bytes.len() - used));
    }
    limits.check_features(pairs.len() / 2, "columns")?;

    let (mut columns, mut first_column) = (Vec::new(), None::<(&str, usize)>);
    for pair in pairs.chunks(2) {
        let name = objects.name(pair[0]).unwrap_or_default();
        let (array, is_scalar) = column(&objects, pair[1]).map_err(|error| error.about(format!("column {name:?}")))?;
        if !is_scalar {
            let (other, rows) = *first_column.get_or_insert((name, array.len()));
            if rows != array.len() {
                return Err(Error::schema(format!(
                    "the columns differ in length: {other:?} has {rows} rows and {name:?} has {}",
                    array.len()
                )));
            }
        }
        columns.push((name, array, is_scalar));
    }
    let rows = first_column.map_or(usize::from(!columns.is_empty()), |(_, rows)| rows);
    let (mut fields, mut arrays) = (Vec::new(), Vec::new());
    for (name, mut array, is_scalar) in columns {
        if is_scalar {
            objects.spend(array_bytes(&array).max(size_of::<u32>()).saturating_mul(rows))?;
            array = arrow_select::take::take(&array, &UInt32Array::from_value(0, rows), None)?;
        }
        fields.push(Field::new(name, array.data_type().clone(), true));
        arrays.push(array);
    }
    Ok((unify::batch(Arc::new(Schema::new(fields)), arrays, rows)?, bytes.len() - used))
}

/// Returns the rows of a value, and true if it is a single value to repeat in all rows.
fn column<'a>(objects: &Objects<'a>, value: Value<'a>) -> Result<(ArrayRef, bool)> {
    if let Some(array) = objects.array(value).filter(|array| !array.header.shape().is_empty()) {
        let rows = nest(objects.items(array)?, array.header.row_shape(), array.header.rows());
        return Ok((rows.map_err(|bad| Error::schema(bad.reason))?, false));
    }
    let items = objects.sequence(value);
    let cells = items.unwrap_or(std::slice::from_ref(&value));
    objects.spend(2 * size_of_val(cells))?;
    Ok((objects.column(&cells.iter().copied().zip(0..).collect::<Vec<_>>(), 0)?, items.is_none()))
}
