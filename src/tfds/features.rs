//! `features.json` as columns, each made of leaves.

use std::collections::HashSet;
use std::path::Path;
use std::sync::Arc;

use arrow_schema::{DataType, Field};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::leaf::{Encoding, Leaf};
use super::{integer, read_json};
use crate::context::Context;
use crate::error::{Error, Result};
use crate::{dtype, storage};

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Column {
    pub field: Field,
    /// In the order of `structs::leaves`.
    pub leaves: Vec<Leaf>,
}

struct Parser<'a> {
    folder: &'a Path,
    /// Whether the sample has only text under a key.
    is_text: &'a dyn Fn(&str) -> bool,
    keeps_bytes: bool,
    context: &'a Context,
}

/// `None` if the folder has no `features.json`. A feature of an unknown class is left out, with a warning.
pub(crate) fn columns(
    folder: &Path,
    is_text: &dyn Fn(&str) -> bool,
    keeps_bytes: bool,
    context: &Context,
) -> Result<Option<Vec<Column>>> {
    let path = folder.join("features.json");
    let Some(root) = read_json(&path, context)? else { return Ok(None) };
    let Some(Column { field, leaves }) = Parser { folder, is_text, keeps_bytes, context }.node(&root, "", 0) else {
        return Ok(Some(Vec::new()));
    };
    // A Sequence at the top is one for each column.
    let (mut inner, mut depth) = (field.data_type(), 0);
    while let DataType::LargeList(item) = inner {
        (inner, depth) = (item.data_type(), depth + 1);
    }
    let DataType::Struct(fields) = inner else {
        return Err(Error::corrupt("it describes no dict of features").in_file(path.display()));
    };
    let mut leaves = leaves.into_iter();
    let column = |field: &Arc<Field>| {
        let leaves = leaves.by_ref().take(crate::structs::leaves(field)?.len()).collect();
        Ok(Column { field: (0..depth).fold(Field::clone(field), |item, _| list_around(item)), leaves })
    };
    fields.iter().map(column).collect::<Result<_>>().map(Some)
}

fn list_around(item: Field) -> Field {
    Field::new(item.name(), DataType::LargeList(Arc::new(item.clone().with_name("item"))), true)
}

fn value_type(name: &str) -> Option<DataType> {
    match name {
        "bool" | "bool_" => Some(DataType::Boolean),
        "string" | "str" | "str_" | "object" | "bytes" => Some(DataType::BinaryView),
        number => dtype::parse(number).filter(|number| number.is_integer() || number.is_floating()),
    }
}

impl Parser<'_> {
    /// `depth` counts the Sequences around it.
    fn node(&self, node: &Value, key: &str, depth: usize) -> Option<Column> {
        let class = node["pythonClassName"].as_str().or(node["type"].as_str()).unwrap_or_default();
        let column = self.known(node, class.rsplit('.').next().unwrap_or_default(), key, depth);
        // What is inside these has had its own warning.
        if column.is_none()
            && ![".FeaturesDict", ".Sequence", ".Dataset"]
                .iter()
                .any(|container| class.ends_with(container) && !key.is_empty())
        {
            self.context.warn(format!(
                "the feature {key:?} is a {class:?} that cannot be decoded, and keeps its stored columns"
            ));
        }
        column
    }

    fn known(&self, node: &Value, class: &str, key: &str, depth: usize) -> Option<Column> {
        // Older files have `content`, as a dict or as the text of one.
        let text = node["content"].as_str().and_then(|text| serde_json::from_str::<Value>(text).ok());
        let content = |name: &str| node.get(name).or(text.as_ref()).unwrap_or(&node["content"]);
        let text_type = if self.keeps_bytes { DataType::BinaryView } else { DataType::Utf8View };
        let scalar = |key: &str, data_type, depth| {
            self.leaf(key, Field::new("", data_type, true), Vec::new(), Encoding::None, depth)
        };
        let sequence = |item: Column| Column { field: list_around(item.field), ..item };
        match class {
            "FeaturesDict" => {
                let content = content("featuresDict");
                let is_feature = |value: &Value| value["pythonClassName"].is_string() || value["type"].is_string();
                let children =
                    content.get("features").filter(|features| !is_feature(features)).unwrap_or(content).as_object()?;
                dict(key, children.keys().map(String::as_str), |name, key| self.node(&children[name], key, depth))
            }
            "Sequence" | "Dataset" => self.node(&content("sequence")["feature"], key, depth + 1).map(sequence),
            "Video" => scalar(key, DataType::BinaryView, depth + 1).map(sequence),
            "Image" | "LabeledImage" => scalar(key, DataType::BinaryView, depth),
            "Text" => scalar(key, text_type.clone(), depth),
            "Translation" => {
                let languages = content("translation")["languages"]
                    .as_array()?
                    .iter()
                    .map(Value::as_str)
                    .collect::<Option<Vec<_>>>()?;
                dict(key, languages.into_iter(), |_, key| scalar(key, text_type.clone(), depth))
            }
            "TranslationVariableLanguages" => {
                dict(key, ["language", "translation"].into_iter(), |_, key| scalar(key, text_type.clone(), depth + 1))
                    .map(sequence)
            }
            "ClassLabel" => {
                let classes = [&content("classLabel")["numClasses"], &content("classLabel")["num_classes"]]
                    .into_iter()
                    .find_map(integer);
                self.leaf(key, self.labels(key, classes), Vec::new(), Encoding::None, depth)
            }
            "BBoxFeature" => {
                self.leaf(key, Field::new("", DataType::Float32, true), vec![Some(4)], Encoding::None, depth)
            }
            "Audio" if content("audio")["lazyDecode"] == true => scalar(key, DataType::BinaryView, depth),
            "Audio" => self.tensor(content("audio"), key, depth),
            "Tensor" | "Scalar" => self.tensor(content("tensor"), key, depth),
            _ => None,
        }
    }

    fn tensor(&self, content: &Value, key: &str, depth: usize) -> Option<Column> {
        let axes =
            content["shape"].as_array().or(content["shape"]["dimensions"].as_array()).map_or(&[][..], Vec::as_slice);
        let axis = |axis: &Value| match integer(axis).or(axis.is_null().then_some(-1))? {
            -1 => Some(None),
            len => i32::try_from(len).ok().filter(|&len| len > 0).map(|len| Some(len as usize)),
        };
        let encoding = match content["encoding"].as_str().unwrap_or("none").to_ascii_lowercase().as_str() {
            "none" => Encoding::None,
            "bytes" => Encoding::Bytes,
            "zlib" => Encoding::Zlib,
            _ => return None,
        };
        let data_type = match value_type(content["dtype"].as_str()?)? {
            DataType::BinaryView if encoding != Encoding::None => return None,
            DataType::BinaryView if (self.is_text)(key) => DataType::Utf8View,
            other => other,
        };
        self.leaf(key, Field::new("", data_type, true), axes.iter().map(axis).collect::<Option<_>>()?, encoding, depth)
    }

    fn leaf(
        &self,
        key: &str,
        value: Field,
        shape: Vec<Option<usize>>,
        encoding: Encoding,
        depth: usize,
    ) -> Option<Column> {
        let leaf = Leaf::new(key, value, shape, encoding, depth)
            .filter(|leaf| leaf.rank() <= self.context.limits.max_nesting)?;
        Some(Column { field: leaf.element_field(), leaves: vec![leaf] })
    }

    /// An Enum, if each class has a name of its own.
    fn labels(&self, key: &str, classes: Option<i64>) -> Field {
        let path = self.folder.join(format!("{}.labels.txt", key.replace(['/', '\\'], "-")));
        let text = storage::read(&path, self.context).and_then(|bytes| {
            String::from_utf8(bytes.unwrap_or_default())
                .map_err(|_| Error::corrupt("not UTF-8").in_file(path.display()))
        });
        let text = text.unwrap_or_else(|error| {
            self.context.warn(format!("{error}, so the labels stay numbers"));
            String::new()
        });
        let names: Vec<_> =
            text.trim_start_matches('\u{feff}').lines().map(str::trim).filter(|name| !name.is_empty()).collect();
        let is_whole = names.iter().collect::<HashSet<_>>().len() == names.len()
            && classes.is_none_or(|classes| classes == names.len() as i64);
        if !names.is_empty() && !is_whole {
            self.context.warn(format!("{} does not name each class once, so the labels stay numbers", path.display()));
        }
        if is_whole && !names.is_empty() { dtype::enum_field(&names) } else { Field::new("", DataType::Int64, true) }
    }
}

/// A Struct of the children that can be decoded, by name.
fn dict<'n>(
    key: &str,
    names: impl Iterator<Item = &'n str>,
    child: impl Fn(&str, &str) -> Option<Column>,
) -> Option<Column> {
    let (mut fields, mut leaves) = (Vec::new(), Vec::new());
    for name in names.collect::<std::collections::BTreeSet<_>>() {
        if let Some(column) = child(name, &if key.is_empty() { name.into() } else { format!("{key}/{name}") }) {
            fields.push(column.field.with_name(name));
            leaves.extend(column.leaves);
        }
    }
    (!fields.is_empty()).then(|| Column { field: Field::new_struct("", fields, true), leaves })
}
