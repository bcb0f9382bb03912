//! Joins the schemas of shards that were written at different times.

use std::collections::HashMap;
use std::sync::Arc;

use arrow_schema::{DataType, Field};

use super::{RecordType, Storage, StoredSchema, Survey};
use crate::base::error::{Error, Result};
use crate::columns::dtype::{self, list_item};
use crate::columns::structs;

impl StoredSchema {
    /// Adds the columns of `other` by their names. A column of both gets a type that reads the features of both. If
    /// there is none, that is an error unless the column is not among the `wanted`.
    pub fn merge(&mut self, other: &Self, wanted: Option<&[String]>) -> Result<()> {
        if self == other {
            return Ok(());
        }
        let (mut fields, mut form) = (self.fields()?, self.form.clone());
        let positions: HashMap<_, _> = fields.iter().map(|field| field.name().clone()).zip(0..).collect();
        for new in other.fields()? {
            for leaf in structs::leaves(&new).unwrap_or_default() {
                if form.get(leaf.name()) == Storage::default() {
                    form.set(leaf.name(), other.form.get(leaf.name()));
                }
            }
            let Some(old) = positions.get(new.name()).map(|&position: &usize| &mut fields[position]) else {
                fields.push(new);
                continue;
            };
            if wanted.is_some_and(|wanted| !wanted.contains(new.name())) {
                continue;
            }
            let conflict = |reason: &str| {
                let (name, old, new) = (old.name(), dtype::name_of(old), dtype::name_of(&new));
                Error::schema(format!("column {name:?} is {old} in some shards and {new} in others{reason}"))
            };
            let leaves = structs::leaves(old)?;
            let shared = structs::leaves(&new)?.into_iter().filter_map(|new| {
                let old = leaves.iter().find(|old| old.name() == new.name())?;
                (!old.data_type().is_null() && !new.data_type().is_null()).then_some((old, new))
            });
            for (old, new) in shared {
                // Bytes that hold an array mean something else under any other type.
                let is_same = dtype::name(old.data_type()) == dtype::name(new.data_type());
                if self.storage_of(old.name()) != other.storage_of(old.name())
                    || (self.is_encoded(old.name()) && !is_same)
                {
                    return Err(conflict(", which store it in another way"));
                }
            }
            *old = widen(old, &new, false).ok_or_else(|| conflict(""))?;
        }
        self.set(fields.iter(), form);
        // An Example is a SequenceExample with no feature lists.
        if other.record_type == RecordType::SequenceExample {
            self.record_type = RecordType::SequenceExample;
        }
        Ok(())
    }

    fn storage_of(&self, column: &str) -> impl PartialEq {
        let Storage { key, section, encoding, .. } = self.form.get(column);
        (key, section, encoding)
    }

    fn is_encoded(&self, column: &str) -> bool {
        self.form.get(column).encoding.is_some()
    }

    /// Leaves out the columns whose features `survey` has too, which is of shards that this schema does not describe.
    /// Returns the names of those that will lose their type by that.
    ///
    /// It fails for one of the `wanted` whose values would then be mixed with numbers of an unknown meaning.
    pub fn leave_to_inference(&mut self, survey: &Survey, wanted: Option<&[String]>) -> Result<Vec<String>> {
        let (mut kept, mut retyped) = (Vec::new(), Vec::new());
        for field in self.fields()? {
            let leaves = structs::leaves(&field)?;
            let is_shared = |leaf: &&Field| {
                let Storage { key, section, .. } = self.form.get(leaf.name());
                survey
                    .feature(section, key.as_ref().unwrap_or(leaf.name()))
                    .is_some_and(|stats| !stats.kinds.is_empty())
            };
            let has_unit = |leaf: &Field| {
                let values = dtype::innermost(leaf).data_type();
                self.is_encoded(leaf.name()) || values.is_temporal() || values.is_decimal()
            };
            let is_wanted = wanted.is_none_or(|wanted| wanted.contains(field.name()));
            let is_list = matches!(field.data_type(), DataType::LargeList(item) if is_inferable(item.data_type()));
            if is_list || !leaves.iter().any(|leaf| is_shared(&leaf)) {
                kept.push(field);
            } else if is_wanted && leaves.iter().any(has_unit) {
                let (name, data_type) = (field.name(), dtype::name_of(&field));
                return Err(Error::schema(format!(
                    "column {name:?} is {data_type} in some shards, and has no stated type in others"
                )));
            } else {
                retyped.extend((is_wanted && !is_inferable(field.data_type())).then(|| field.name().clone()));
                for leaf in &leaves {
                    self.form.set(leaf.name(), Storage { encoding: None, ..self.form.get(leaf.name()) });
                }
            }
        }
        self.set(kept.iter(), self.form.clone());
        Ok(retyped)
    }

    /// Says whether inference could give all these types.
    pub fn is_inferable(&self) -> bool {
        let is_plain = |field: &Field| {
            is_inferable(if let DataType::LargeList(item) = field.data_type() {
                item.data_type()
            } else {
                field.data_type()
            })
        };
        self.fields().is_ok_and(|fields| fields.iter().all(is_plain))
    }
}

fn is_inferable(data_type: &DataType) -> bool {
    matches!(data_type, DataType::Int64 | DataType::Float32 | DataType::Null)
        || data_type.is_string()
        || data_type.is_binary()
}

/// Returns a type that gives the values of both from the features that they are stored as.
fn widen(old: &Field, new: &Field, is_in_list: bool) -> Option<Field> {
    use DataType::*;
    let is_text = |data_type: &DataType| data_type.is_string() || matches!(data_type, Dictionary(..));
    let list_of = |a: &Field, b: &Field| widen(a, b, true).map(Arc::new);
    let data_type = match (old.data_type(), new.data_type()) {
        _ if old == new => return Some(old.clone()),
        (Null, _) => return Some(new.clone()),
        (_, Null) => return Some(old.clone()),
        (Dictionary(..), Dictionary(..))
            if let Some((mut labels, more)) = dtype::enum_labels(old).zip(dtype::enum_labels(new)) =>
        {
            let known: std::collections::HashSet<_> = labels.iter().copied().collect();
            labels.extend(more.into_iter().filter(|label| !known.contains(label)));
            return Some(dtype::enum_field(&labels).with_name(old.name()));
        }
        (Dictionary(..), Dictionary(..)) => Dictionary(Box::new(UInt32), Box::new(Utf8View)),
        (a, b) if is_text(a) && is_text(b) => Utf8View,
        (a, b) if [a, b].iter().all(|bytes| is_text(bytes) || bytes.is_binary()) => BinaryView,
        (FixedSizeList(a, len), FixedSizeList(b, other)) if len == other => FixedSizeList(list_of(a, b)?, *len),
        (LargeList(a) | List(a), LargeList(b) | List(b)) => LargeList(list_of(a, b)?),
        // Any deeper, the lengths of Arrays are all that divides the values of a feature.
        (a, b) if let Some((a, b)) = list_item(a).zip(list_item(b)) => {
            let is_flat = !(is_in_list || a.data_type().is_nested() || b.data_type().is_nested());
            LargeList(list_of(a, b).filter(|_| is_flat)?)
        }
        (Struct(a), Struct(b)) => {
            let widened = a.iter().map(|own| {
                b.find(own.name()).map_or(Some(Field::clone(own)), |(_, other)| widen(own, other, is_in_list))
            });
            let added = b.iter().filter(|other| a.find(other.name()).is_none()).map(|other| Some(Field::clone(other)));
            let fields = widened.chain(added).collect::<Option<Vec<_>>>()?;
            // The features of a list of structs must all have its length.
            if is_in_list && (fields.len() != a.len() || fields.len() != b.len()) {
                return None;
            }
            Struct(fields.into())
        }
        (a, b) if a == b => a.clone(),
        (a, b) if a.is_integer() && b.is_integer() => Int64,
        // Features hold 32-bit floats, which print as they were written only in that type.
        (a, b) if a.is_floating() && b.is_floating() => Float32,
        _ => return None,
    };
    Some(Field::new(old.name(), data_type, true))
}
