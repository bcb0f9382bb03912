//! Makes the `features.json` that describes some columns.

use std::collections::{BTreeMap, BTreeSet};

use arrow_schema::{DataType, Field, Fields};
use serde_json::{Map, Value, json};

use super::features::{FeatureFiles, Key};
use crate::base::error::{Error, Result};
use crate::columns::dtype::{self, axes, innermost, list_item};

/// RLDS wants a Dataset under this name, where any other list is a Sequence.
const STEPS: &str = "steps";

/// What the rows have shown of the flat columns. It changes their description, but not how they are stored.
#[derive(Default)]
pub(super) struct Seen {
    pub with_nulls: BTreeSet<String>,
    /// A column of bytes has the channels of its images here, or `None` once a value was no image.
    pub channels: BTreeMap<String, Option<u8>>,
}

pub(super) struct Nodes<'a> {
    pub seen: &'a Seen,
    /// This has the labels of the model at first, and gains those of new columns.
    pub labels: BTreeMap<String, Vec<u8>>,
}

fn node(class: &str, name: &str, content: Value) -> Value {
    json!({"pythonClassName": format!("tensorflow_datasets.core.features.{class}"), name: content})
}

pub(super) fn dict_node(children: Map<String, Value>) -> Value {
    node("features_dict.FeaturesDict", "featuresDict", json!({"features": children}))
}

fn class_of(node: &Value) -> &str {
    node["pythonClassName"].as_str().and_then(|class| class.rsplit('.').next()).unwrap_or_default()
}

impl Nodes<'_> {
    /// Describes the columns. One that `model` has too keeps its node.
    pub fn describe(mut self, fields: &Fields, model: Option<&FeatureFiles>) -> Result<FeatureFiles> {
        // The oldest files have another spelling, which cannot be mixed with today's.
        let old = model.map(|model| &model.root).filter(|root| root["featuresDict"].is_object());
        let root = self.dict(fields, &Key::default(), old)?;
        Ok(FeatureFiles { folder: Default::default(), root, labels: self.labels })
    }

    fn dict(&mut self, fields: &Fields, key: &Key, old: Option<&Value>) -> Result<Value> {
        let mut children = Map::new();
        for field in fields {
            let old = old.and_then(|old| old["featuresDict"]["features"].get(field.name()));
            children.insert(field.name().clone(), self.node(field, &key.child(field.name()), old)?);
        }
        let mut dict = old.cloned().unwrap_or_else(|| dict_node(Map::new()));
        dict["featuresDict"] = json!({"features": children});
        Ok(dict)
    }

    fn node(&mut self, field: &Field, key: &Key, old: Option<&Value>) -> Result<Value> {
        let (own, item) = (field.data_type(), list_item(field.data_type()));
        let is_container = |old: &&Value| old["featuresDict"].is_object() || old["sequence"].is_object();
        if let Some(old) = old.filter(|old| !is_container(old)) {
            // A label that came through a table has its names in its type.
            let has_names = dtype::enum_labels(field).is_some() && !self.labels.contains_key(&key.labels_file());
            if has_names && old["classLabel"].is_object() {
                return self.leaf(field, key);
            }
            return Ok(self.with_nulls(old.clone(), key));
        }
        let (shape, values) = axes(own);
        let is_number = values.is_integer() || values.is_floating() || *values == DataType::Boolean;
        let is_plain = !values.is_nested() && dtype::enum_labels(innermost(field)).is_none();
        let is_tensor = shape.first().is_some_and(Option::is_some) && (is_number || is_plain && !shape.contains(&None));
        match (own, item, old) {
            (DataType::Struct(fields), _, old) if old.is_none_or(|old| old["featuresDict"].is_object()) => {
                self.dict(fields, key, old)
            }
            (_, Some(item), Some(old)) if old["sequence"].is_object() => {
                let mut sequence = old.clone();
                sequence["sequence"]["feature"] = self.node(item, key, old["sequence"].get("feature"))?;
                Ok(sequence)
            }
            (.., Some(old)) => {
                let (name, own, class) = (&key.stored, dtype::name(own), class_of(old));
                Err(Error::schema(format!("column {name:?} is {own}, but the dataset has a {class} there"))
                    .with_hint("give it a new name"))
            }
            (_, Some(item), None) if !is_tensor => {
                let is_steps = key.stored == STEPS && matches!(item.data_type(), DataType::Struct(_));
                let class = if is_steps { "dataset_feature.Dataset" } else { "sequence_feature.Sequence" };
                Ok(node(class, "sequence", json!({"feature": self.node(item, key, None)?, "length": "-1"})))
            }
            _ => self.leaf(field, key).map(|leaf| self.with_nulls(leaf, key)),
        }
    }

    fn leaf(&mut self, field: &Field, key: &Key) -> Result<Value> {
        let refuse = |reason: String| Error::schema(format!("column {:?}: {reason}", key.stored));
        if let Some(labels) = dtype::enum_labels(field) {
            let is_lost = |label: &&&str| label.is_empty() || label.trim() != **label || label.contains(['\n', '\r']);
            if let Some(label) = labels.iter().find(is_lost) {
                let error =
                    refuse(format!("TFDS would change the label {label:?}, which is empty, padded or has a line end"));
                return Err(error.with_hint("rename it, or cast the column to String"));
            }
            self.labels.insert(key.labels_file(), (labels.join("\n") + "\n").into_bytes());
            let content = json!({"numClasses": labels.len().to_string()});
            return Ok(node("class_label_feature.ClassLabel", "classLabel", content));
        }
        let (shape, values) = axes(field.data_type());
        let (has_nulls, channels) = (self.seen.with_nulls.contains(&key.stored), self.seen.channels.get(&key.stored));
        let dimensions = |shape: &[Option<usize>]| json!({"dimensions": Vec::from_iter(shape.iter().map(|axis| axis.map_or("-1".into(), |len| len.to_string())))});
        let dtype = match values {
            _ if values.is_string() && shape.is_empty() && !has_nulls => {
                return Ok(node("text_feature.Text", "text", json!({})));
            }
            _ if let Some(Some(channels)) = channels.filter(|_| shape.is_empty() && !has_nulls) => {
                let content =
                    json!({"shape": dimensions(&[None, None, Some(usize::from(*channels))]), "dtype": "uint8"});
                return Ok(node("image_feature.Image", "image", content));
            }
            _ if values.is_string() || values.is_binary() || values.is_decimal() => "string".into(),
            _ if values.is_integer() || values.is_floating() => dtype::name(values).to_lowercase(),
            _ if values.is_temporal() => "int64".into(),
            DataType::Boolean => "bool".into(),
            _ => return Err(refuse(format!("TFDS has no type for {}", dtype::name(values))).with_hint("cast it")),
        };
        // Without an encoding, TFDS would round doubles, and could not tell the lengths of an inner axis.
        let encoding = if *values == DataType::Float64 || shape.contains(&None) { "bytes" } else { "none" };
        Ok(node(
            "tensor_feature.Tensor",
            "tensor",
            json!({"dtype": dtype, "shape": dimensions(&shape), "encoding": encoding}),
        ))
    }

    fn with_nulls(&self, mut node: Value, key: &Key) -> Value {
        if self.seen.with_nulls.contains(&key.stored) && node["tensor"].is_object() {
            node["tensor"]["optional"] = true.into();
        }
        node
    }
}

/// Says whether the feature with this key is a tensor that may be absent.
pub(super) fn is_optional(node: &Value, at: &Key, key: &str) -> bool {
    match node["featuresDict"]["features"].as_object() {
        Some(children) => children.iter().any(|(name, child)| is_optional(child, &at.child(name), key)),
        None => at.stored == key && node["tensor"]["optional"] == true,
    }
}
