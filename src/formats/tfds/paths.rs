//! Narrows the columns of a TFDS folder to the fields that dotted paths choose.

use arrow_schema::{DataType, Field};

use super::features::Column;
use crate::base::error::{Error, Result, list_some, with_closest};
use crate::columns::batching::is_within;
use crate::columns::{dtype, structs};

/// Keeps the fields of a column that `paths` lead to, with the positions of their stored features. A column that no path
/// leads into stays whole.
pub(super) fn choose((column, positions): (Column, Vec<usize>), paths: &[String]) -> Result<(Column, Vec<usize>)> {
    let own = Vec::from_iter(paths.iter().map(String::as_str).filter(|path| is_within(path, column.field.name())));
    if own.is_empty() || column.leaves.is_empty() && own.contains(&&**column.field.name()) {
        return Ok((column, positions));
    }
    let field = narrow(&column.field, column.field.name(), &own)?;
    let (kept, mut positions) = (structs::leaves(&field)?, positions.as_slice());
    let (mut leaves, mut stored) = (Vec::new(), Vec::new());
    for leaf in column.leaves {
        let of_leaf = positions.split_off(..leaf.stored().len()).unwrap_or_default();
        if kept.iter().any(|kept| *kept.name() == leaf.key) {
            stored.extend(of_leaf);
            leaves.push(leaf);
        }
    }
    Ok((Column { field, leaves }, stored))
}

/// `field` has the dotted `name`, and all `paths` lie within it.
fn narrow(field: &Field, name: &str, paths: &[&str]) -> Result<Field> {
    if paths.contains(&name) {
        return Ok(field.clone());
    }
    if let Some(item) = dtype::list_item(field.data_type()) {
        let item = narrow(item, name, paths)?;
        return Ok(field.clone().with_data_type(dtype::map_children(field.data_type(), |_| item.clone())));
    }
    let children = if let DataType::Struct(fields) = field.data_type() { &fields[..] } else { &[] };
    let names = Vec::from_iter(children.iter().map(|child| format!("{name}.{}", child.name())));
    if let Some(path) = paths.iter().find(|path| !names.iter().any(|name| is_within(path, name))) {
        let (path, known) = (with_closest(path, names.iter().map(String::as_str)), list_some(&names, names.len()));
        let known = if names.is_empty() { "no fields".into() } else { known };
        return Err(Error::schema(format!("there is no field {path}; {name:?} has {known}")));
    }
    let chosen = children.iter().zip(&names).filter_map(|(child, name)| {
        let own = Vec::from_iter(paths.iter().copied().filter(|path| is_within(path, name)));
        (!own.is_empty()).then(|| narrow(child, name, &own))
    });
    Ok(field.clone().with_data_type(DataType::Struct(chosen.collect::<Result<Vec<_>>>()?.into())))
}
