//! `features.json` as columns, each made of leaves.

use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use arrow_schema::{DataType, Field};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::info::Description;
use super::spelling::respell_feature;
use super::{integer, read_json};
use crate::base::context::Context;
use crate::base::error::{Error, Result};
use crate::columns::dtype;
use crate::columns::media::SemanticType;
use crate::io::storage;
use crate::records::tensors::{Encoding, Leaf, TensorForm};

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Column {
    pub field: Field,
    /// The leaves are in the order of `structs::leaves`.
    pub leaves: Vec<Leaf>,
}

/// The kind of bytes that the sampled records hold under a key.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Sampled {
    Text,
    NotUtf8,
    Other,
}

/// The path of a feature in its dataset.
#[derive(Default)]
pub(super) struct Key {
    /// Records spell the key like this.
    pub stored: String,
    /// TFDS spells the key like this in file names: `-` joins the levels, and `.` replaces a slash within one.
    in_file_names: String,
}

impl Key {
    pub fn labels_file(&self) -> String {
        format!("{}{LABELS_SUFFIX}", self.in_file_names)
    }

    pub fn child(&self, name: &str) -> Self {
        let in_file_names = name.replace(['/', '\\'], ".");
        if self.stored.is_empty() {
            return Self { stored: name.into(), in_file_names };
        }
        Self {
            stored: format!("{}/{name}", self.stored),
            in_file_names: format!("{}-{in_file_names}", self.in_file_names),
        }
    }
}

struct Parser<'a> {
    files: &'a FeatureFiles,
    sampled: &'a dyn Fn(&str) -> Sampled,
    keeps_bytes: bool,
    context: &'a Context,
}

pub(super) const FILE_NAME: &str = "features.json";
const LABELS_SUFFIX: &str = ".labels.txt";

/// The content of `features.json`, and of the files that name its classes.
#[derive(Clone)]
pub(super) struct FeatureFiles {
    pub folder: PathBuf,
    pub root: Value,
    /// Each file is listed under its name.
    pub labels: BTreeMap<String, Vec<u8>>,
}

impl FeatureFiles {
    /// Returns `None` if the folder describes no features. As in TFDS, those in `dataset_info.json` come first.
    pub fn read(folder: &Path, context: &Context) -> Result<Option<Self>> {
        let within = Description::open(folder, context)?.and_then(|it| it.info.get("features").cloned());
        let root = within.map_or_else(|| read_json(&folder.join(FILE_NAME), context), |root| Ok(Some(root)))?;
        let Some(mut root) = root else { return Ok(None) };
        respell_feature(&mut root);
        let (mut files, mut names) = (Self { folder: folder.into(), root, labels: BTreeMap::new() }, Vec::new());
        // Not every store can list a folder, so a first parse finds the names.
        let quiet = Context::default().with_settings(|it| it.limits = context.limits).with_warning_handler(|_| {});
        let columns = files.columns(&|_| Sampled::Other, true, &quiet)?;
        names.extend(columns.iter().flat_map(|column| &column.leaves).filter_map(|leaf| leaf.labels_file.clone()));
        for name in names {
            match storage::read(&folder.join(&name), context) {
                Ok(content) => files.labels.extend(content.map(|content| (name, content))),
                Err(error) => context.warn(format!("{error}, so the labels stay numbers")),
            }
        }
        Ok(Some(files))
    }

    /// Returns what two folders must agree on. Line ends and the like do not count.
    pub fn content(&self) -> impl PartialEq + use<> {
        let words = |text: &Vec<u8>| Vec::from_iter(label_names(&String::from_utf8_lossy(text)).map(String::from));
        let quiet = Context::default().with_warning_handler(|_| {});
        let columns = self.columns(&|_| Sampled::Other, true, &quiet).ok();
        let leaves = |column: Column| (column.field, Vec::from_iter(column.leaves.iter().map(TensorForm::of)));
        (
            columns.map(|all| Vec::from_iter(all.into_iter().map(leaves))),
            Vec::from_iter(self.labels.values().map(words)),
        )
    }

    /// Returns the columns that the files describe. A feature of an unknown class is left out, with a warning.
    pub fn columns(
        &self,
        sampled: &dyn Fn(&str) -> Sampled,
        keeps_bytes: bool,
        context: &Context,
    ) -> Result<Vec<Column>> {
        let parser = Parser { files: self, sampled, keeps_bytes, context };
        let Some(Column { field, leaves }) = parser.node(&self.root, &Key::default(), 0) else { return Ok(Vec::new()) };
        // A Sequence at the top becomes a list around each column.
        let (mut inner, mut depth) = (field.data_type(), 0);
        while let DataType::LargeList(item) = inner {
            (inner, depth) = (item.data_type(), depth + 1);
        }
        let DataType::Struct(fields) = inner else {
            return Err(
                Error::corrupt("it describes no dict of features").in_file(self.folder.join(FILE_NAME).display())
            );
        };
        let mut leaves = leaves.into_iter();
        let column = |field: &Arc<Field>| {
            let leaves = leaves.by_ref().take(crate::columns::structs::leaves(field)?.len()).collect();
            Ok(Column { field: (0..depth).fold(Field::clone(field), |item, _| list_around(item)), leaves })
        };
        fields.iter().map(column).collect()
    }
}

/// TFDS trims the names of classes, and passes over empty lines.
fn label_names(text: &str) -> impl Iterator<Item = &str> {
    text.trim_start_matches('\u{feff}').lines().map(str::trim).filter(|name| !name.is_empty())
}

fn list_around(item: Field) -> Field {
    Field::new(item.name(), DataType::LargeList(Arc::new(item.clone().with_name("item"))), true)
}

fn value_type(name: &str) -> Option<DataType> {
    match name {
        "bool" | "bool_" => Some(DataType::Boolean),
        "bfloat16" => Some(DataType::Float32),
        "string" | "str" | "str_" | "object" | "bytes" => Some(DataType::BinaryView),
        number => dtype::parse(number).filter(|number| number.is_integer() || number.is_floating()),
    }
}

impl Parser<'_> {
    /// Makes the column of a feature, or warns that it cannot. `depth` counts the Sequences around the feature.
    fn node(&self, node: &Value, key: &Key, depth: usize) -> Option<Column> {
        let class = node["pythonClassName"].as_str().or(node["type"].as_str()).unwrap_or_default();
        let column = self.known(node, class.rsplit('.').next().unwrap_or_default(), key, depth);
        // The features inside these containers have had their own warnings.
        if column.is_none()
            && ![".FeaturesDict", ".Sequence", ".Dataset"]
                .iter()
                .any(|container| class.ends_with(container) && !key.stored.is_empty())
        {
            self.context.warn(format!(
                "the feature {:?} is a {class:?} that cannot be decoded, and keeps its stored columns",
                key.stored
            ));
        }
        column
    }

    fn known(&self, node: &Value, class: &str, key: &Key, depth: usize) -> Option<Column> {
        // Older files have `content`, as a dict or as the text of one.
        let text = node["content"].as_str().or(node["jsonFeature"]["json"].as_str());
        let text = text.and_then(|text| serde_json::from_str::<Value>(text).ok());
        let content = |name: &str| node.get(name).or(text.as_ref()).unwrap_or(&node["content"]);
        let text_type = |key: &Key| {
            if self.keeps_bytes || (self.sampled)(&key.stored) == Sampled::NotUtf8 {
                DataType::BinaryView
            } else {
                DataType::Utf8View
            }
        };
        let scalar = |key: &Key, data_type, depth| {
            self.leaf(key, Field::new("", data_type, true), Vec::new(), Encoding::None, depth)
        };
        let sequence = |item: Column| Column { field: list_around(item.field), ..item };
        let marked = |semantic_type: Option<SemanticType>| {
            move |mut column: Column| {
                column.leaves[0].semantic_type = semantic_type;
                column
            }
        };
        let count =
            |values: [&Value; 2]| values.into_iter().find_map(integer).and_then(|count| u32::try_from(count).ok());
        match class {
            "FeaturesDict" => {
                let content = content("featuresDict");
                let is_feature = |value: &Value| value["pythonClassName"].is_string() || value["type"].is_string();
                let children =
                    content.get("features").filter(|features| !is_feature(features)).unwrap_or(content).as_object()?;
                dict(key, children.keys().map(String::as_str), |name, key| self.node(&children[name], key, depth))
            }
            "Sequence" | "Dataset" => {
                let mut item = self.node(&content("sequence")["feature"], key, depth + 1)?;
                let length = integer(&content("sequence")["length"]).and_then(|length| usize::try_from(length).ok());
                item.leaves.iter_mut().for_each(|leaf| leaf.length = length.filter(|&length| length > 0));
                Some(sequence(item))
            }
            "Video" => {
                scalar(key, DataType::BinaryView, depth + 1).map(marked(Some(SemanticType::Image))).map(sequence)
            }
            "Image" | "LabeledImage" => scalar(key, DataType::BinaryView, depth).map(marked(Some(SemanticType::Image))),
            // An encoder has turned the text into the numbers of its tokens.
            "Text" if content("text")["use_encoder"] == true => {
                self.leaf(key, Field::new("", DataType::Int64, true), vec![None], Encoding::None, depth)
            }
            "Text" => scalar(key, text_type(key), depth),
            "Translation" => {
                let languages = content("translation")["languages"]
                    .as_array()?
                    .iter()
                    .map(Value::as_str)
                    .collect::<Option<Vec<_>>>()?;
                dict(key, languages.into_iter(), |_, key| scalar(key, text_type(key), depth))
            }
            "TranslationVariableLanguages" => {
                dict(key, ["language", "translation"].into_iter(), |_, key| scalar(key, text_type(key), depth + 1))
                    .map(sequence)
            }
            "ClassLabel" => {
                let classes = count([&content("classLabel")["numClasses"], &content("classLabel")["num_classes"]]);
                let mut column =
                    self.leaf(key, self.labels(key, classes.map(i64::from)), Vec::new(), Encoding::None, depth)?;
                column.leaves[0].labels_file = Some(key.labels_file());
                Some(marked(classes.map(SemanticType::Classes))(column))
            }
            "BBoxFeature" => {
                self.leaf(key, Field::new("", DataType::Float32, true), vec![Some(4)], Encoding::None, depth)
            }
            "Audio" if content("audio")["lazyDecode"] == true => {
                scalar(key, DataType::BinaryView, depth).map(marked(Some(SemanticType::Audio)))
            }
            "Audio" => {
                let rate =
                    count([&content("audio")["sampleRate"], &content("audio")["sample_rate"]]).filter(|&rate| rate > 0);
                self.tensor(content("audio"), key, depth).map(marked(Some(SemanticType::Samples(rate))))
            }
            "Tensor" | "Scalar" => self.tensor(content("tensor"), key, depth),
            _ => None,
        }
    }

    fn tensor(&self, content: &Value, key: &Key, depth: usize) -> Option<Column> {
        let axes =
            content["shape"].as_array().or(content["shape"]["dimensions"].as_array()).map_or(&[][..], Vec::as_slice);
        let axis = |axis: &Value| match integer(axis).or(axis.is_null().then_some(-1))? {
            -1 => Some(None),
            len => i32::try_from(len).ok().filter(|&len| len > 0).map(|len| Some(len as usize)),
        };
        let encoding = match content["encoding"].as_str().unwrap_or("none").to_ascii_lowercase().as_str() {
            "none" | "" => Encoding::None,
            "bytes" => Encoding::Bytes,
            "zlib" => Encoding::Zlib,
            _ => return None,
        };
        let data_type = match value_type(content["dtype"].as_str()?)? {
            DataType::BinaryView if encoding != Encoding::None => return None,
            DataType::BinaryView if (self.sampled)(&key.stored) == Sampled::Text => DataType::Utf8View,
            other => other,
        };
        let shape = axes.iter().map(axis).collect::<Option<_>>()?;
        let mut column = self.leaf(key, Field::new("", data_type, true), shape, encoding, depth)?;
        column.leaves[0].is_bfloat16 = content["dtype"] == "bfloat16";
        Some(column)
    }

    fn leaf(
        &self,
        key: &Key,
        value: Field,
        shape: Vec<Option<usize>>,
        encoding: Encoding,
        depth: usize,
    ) -> Option<Column> {
        let leaf = Leaf::new(&key.stored, value, shape, encoding, depth)
            .filter(|leaf| leaf.rank() <= self.context.limits.max_nesting)?;
        Some(Column { field: leaf.element_field(), leaves: vec![leaf] })
    }

    /// Returns an Enum field if each class has a name of its own, and otherwise an Int64 field.
    fn labels(&self, key: &Key, classes: Option<i64>) -> Field {
        let path = self.files.folder.join(key.labels_file());
        let text = self.files.labels.get(&key.labels_file()).map_or(Ok(""), |bytes| str::from_utf8(bytes));
        let text = text.unwrap_or_else(|_| {
            self.context.warn(format!("{}: not UTF-8, so the labels stay numbers", path.display()));
            ""
        });
        let names = Vec::from_iter(label_names(text));
        let is_whole = names.iter().collect::<HashSet<_>>().len() == names.len()
            && classes.is_none_or(|classes| classes == names.len() as i64);
        if !names.is_empty() && !is_whole {
            self.context.warn(format!("{} does not name each class once, so the labels stay numbers", path.display()));
        }
        if is_whole && !names.is_empty() { dtype::enum_field(&names) } else { Field::new("", DataType::Int64, true) }
    }
}

/// Makes a Struct of the children that can be decoded, sorted by name.
fn dict<'n>(
    key: &Key,
    names: impl Iterator<Item = &'n str>,
    child: impl Fn(&str, &Key) -> Option<Column>,
) -> Option<Column> {
    let (mut fields, mut leaves) = (Vec::new(), Vec::new());
    for name in names.collect::<std::collections::BTreeSet<_>>() {
        if let Some(column) = child(name, &key.child(name)) {
            fields.push(column.field.with_name(name));
            leaves.extend(column.leaves);
        }
    }
    (!fields.is_empty()).then(|| Column { field: Field::new_struct("", fields, true), leaves })
}
