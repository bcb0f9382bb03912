//! Describes how columns are stored as features, as far as their types do not say.
//!
//! The decoder makes this description and the encoder takes it. On the way it travels in a sidecar, or in the metadata of
//! each Arrow field, which Parquet and IPC files keep.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use arrow_schema::{DataType, Field, FieldRef, Schema, SchemaRef};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::kinds::{Kind, RAW_COLUMN, Section};
use crate::base::error::{Error, Result};
use crate::columns::dtype::{axes, list_item};
use crate::columns::structs;
use crate::numpy::serialized::Encoding;
use crate::records::tensors::TensorForm;

/// A field has the form of its flat columns under this key of its metadata.
const METADATA_KEY: &str = "shardframe:stored_form";

/// The encoding of each feature that has one, by the name of its flat column.
pub(crate) type Encodings = BTreeMap<String, Encoding>;

/// Files hold this as JSON. Each member names flat columns, as in `parent/child`.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct StoredForm {
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    feature_lists: BTreeSet<String>,
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    raw_features: BTreeSet<String>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    renamed: BTreeMap<String, String>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    encodings: Encodings,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    kinds: BTreeMap<String, Kind>,
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    empty_steps: BTreeSet<String>,
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    several_arrays: BTreeSet<String>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    tensors: BTreeMap<String, TensorForm>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    tfds_features: BTreeMap<String, Value>,
}

/// How one flat column is stored. By default it is a context feature of its own name, with the kind of its type.
#[derive(Debug, Clone, Default, PartialEq)]
pub(crate) struct Storage {
    pub key: Option<String>,
    pub section: Section,
    pub kind: Option<Kind>,
    pub encoding: Option<Encoding>,
    /// A feature holds several encoded arrays, one for each item of a List.
    pub has_several: bool,
    /// A null step stands for an empty list, and not for a step with no kind.
    pub has_empty_steps: bool,
    /// TFDS has its own way to store the column.
    pub tensor: Option<TensorForm>,
    /// The first flat column of a column from TFDS has its node of `features.json`.
    pub tfds_feature: Option<Value>,
}

impl StoredForm {
    pub fn get(&self, column: &str) -> Storage {
        let is_raw = self.raw_features.contains(column);
        Storage {
            key: self.renamed.get(column).cloned(),
            section: Section::BOTH[usize::from(self.feature_lists.contains(column))],
            kind: self.kinds.get(column).copied(),
            encoding: self.encodings.get(column).copied().or(is_raw.then_some(Encoding::Raw)),
            has_several: self.several_arrays.contains(column),
            has_empty_steps: self.empty_steps.contains(column),
            tensor: self.tensors.get(column).cloned(),
            tfds_feature: self.tfds_features.get(column).cloned(),
        }
    }

    pub fn set(&mut self, column: &str, storage: Storage) {
        fn put<T>(map: &mut BTreeMap<String, T>, column: &str, value: Option<T>) {
            map.remove(column);
            map.extend(value.map(|value| (column.into(), value)));
        }
        for (set, is_member) in [
            (&mut self.feature_lists, storage.section == Section::FeatureLists),
            (&mut self.raw_features, storage.encoding == Some(Encoding::Raw)),
            (&mut self.several_arrays, storage.has_several),
            (&mut self.empty_steps, storage.has_empty_steps),
        ] {
            set.remove(column);
            set.extend(is_member.then(|| column.into()));
        }
        put(&mut self.renamed, column, storage.key.filter(|key| key != column));
        put(&mut self.encodings, column, storage.encoding.filter(|&encoding| encoding != Encoding::Raw));
        put(&mut self.kinds, column, storage.kind);
        put(&mut self.tensors, column, storage.tensor);
        put(&mut self.tfds_features, column, storage.tfds_feature);
    }

    pub fn has_feature_lists(&self) -> bool {
        !self.feature_lists.is_empty()
    }

    /// Says whether a column is a TensorProto or an npy file.
    pub fn has_serialized_arrays(&self) -> bool {
        !self.encodings.is_empty()
    }

    /// Puts the form into the metadata of the fields that need it, in place of any that they have.
    pub fn attach(&self, fields: &[FieldRef]) -> SchemaRef {
        let attach = |field: &FieldRef| {
            let mut own = Self::default();
            for leaf in structs::leaves(field).unwrap_or_default() {
                let mut storage = self.get(leaf.name());
                if storage == Storage::default() && is_ambiguous(&leaf) {
                    storage.kind = Kind::of_column(&leaf);
                }
                own.set(leaf.name(), storage);
            }
            let mut field = without_form(field);
            if let Some(json) = (own != Self::default()).then(|| serde_json::to_string(&own).ok()).flatten() {
                Arc::make_mut(&mut field).metadata_mut().insert(METADATA_KEY.to_owned(), json);
            }
            field
        };
        Arc::new(Schema::new(Vec::from_iter(fields.iter().map(attach))))
    }

    /// Returns the form that the metadata of these fields has.
    pub fn of_fields(fields: &[FieldRef]) -> Result<Self> {
        let mut all = Self::default();
        for (field, json) in fields.iter().filter_map(|field| Some((field, field.metadata().get(METADATA_KEY)?))) {
            let own: Self = serde_json::from_str(json).map_err(|error| {
                Error::corrupt(format!("the stored form in the metadata of {:?} is damaged: {error}", field.name()))
            })?;
            for leaf in structs::leaves(field).unwrap_or_default() {
                all.set(leaf.name(), own.get(leaf.name()));
            }
        }
        Ok(all)
    }
}

pub(crate) fn without_form(field: &FieldRef) -> FieldRef {
    let mut field = Arc::clone(field);
    if field.metadata().contains_key(METADATA_KEY) {
        Arc::make_mut(&mut field).metadata_mut().remove(METADATA_KEY);
    }
    field
}

/// Says whether a column would not be written as a context feature in every schema, unless its form says so.
fn is_ambiguous(leaf: &Field) -> bool {
    let is_nested = list_item(leaf.data_type()).is_some_and(|item| list_item(item.data_type()).is_some());
    (leaf.name() == RAW_COLUMN && leaf.data_type().is_binary()) || (is_nested && !is_fixed(leaf))
}

fn is_fixed(leaf: &Field) -> bool {
    axes(leaf.data_type()).0.iter().all(Option::is_some)
}

/// Says whether a column is a feature list by its type alone.
pub(super) fn needs_steps(data_type: &DataType) -> bool {
    axes(data_type).0.iter().skip(1).any(Option::is_none)
}
