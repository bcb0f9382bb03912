//! Writes rows as the shards of a TFDS folder.

use std::path::Path;
use std::sync::{Arc, Mutex};

use arrow_array::{Array, ArrayRef, RecordBatch};
use arrow_schema::{Field, Fields};
use serde_json::{Value, json};

use super::description::{Draft, to_json};
use super::features::{self, FeatureFiles, Key, Sampled};
use super::info::Description;
use super::nodes::{Nodes, Seen, dict_node, is_optional};
use super::{FileFormat, WriteOptions};
use crate::base::context::Context;
use crate::base::error::{Error, Result};
use crate::base::sync::lock;
use crate::columns::arrays::{as_bytes, list_parts};
use crate::columns::bad_value::BadValue;
use crate::columns::media::image_channels;
use crate::columns::{dtype, structs};
use crate::formats::tfrecord::Compression;
use crate::formats::tfrecord::encoder::FrameEncoder;
use crate::interface::encode::EncodeRequest;
use crate::interface::folder::DatasetWriter;
use crate::io::output::{DynEncoder, Written};
use crate::io::source::shards::ShardName;
use crate::io::storage;
use crate::records::example::{EncodeOptions, RecordEncoder, Storage, StoredForm};
use crate::records::payload::{PayloadEncoder, PutRecord};
use crate::records::tensors::{Encoding, TensorForm};

const FIRST_VERSION: &str = "1.0.0";

pub(super) fn begin(request: EncodeRequest, splits: &[String], model: Option<&Path>) -> Result<DatasetWriter> {
    let options: WriteOptions = request.options.resolve("tfds", "writing TFDS")?;
    let (folder, context) = (request.path.to_owned(), request.context);
    splits.iter().try_for_each(|split| check_split_name(split))?;
    // New splits take after those that stay.
    let has_others = |old: &Description| old.splits().iter().any(|it| !splits.iter().any(|new| it["name"] == **new));
    let staying = Description::open(&folder, context)?.filter(has_others);
    let model = model.map(|model| Description::open(model, context)).transpose()?.flatten().or(staying.clone());
    let model_format = model.as_ref().filter(|it| it.file_format() == "array_record").map(|_| FileFormat::ArrayRecord);
    let file_format = options.file_format.or(model_format).unwrap_or(FileFormat::Tfrecord);
    let mut draft = match &model {
        Some(model) => Draft::of(model, context)?,
        None => Draft { info: json!({"disableShuffling": true}), files: Default::default(), features: None },
    };
    name_after_folder(&mut draft.info, &storage::absolute(&folder)?);
    if let Some(staying) = staying {
        draft.info["name"] = staying.info["name"].clone();
    }
    draft.info["fileFormat"] = file_format.name().into();

    let fields = request.schema.fields().clone();
    draft.features = draft.features.map_or_else(|| carried_features(&fields).map(Some), |model| Ok(Some(model)))?;
    let encoder = Features::new(&fields, draft.features.as_ref(), &options, context)?;
    let (seen, payload) = (Arc::clone(&encoder.seen), Box::new(encoder));
    let encoder: Arc<dyn DynEncoder> = match file_format {
        FileFormat::Tfrecord => Arc::new(FrameEncoder::new(payload, Compression::None, None, &request)?),
        #[cfg(feature = "array-record")]
        FileFormat::ArrayRecord => {
            Arc::new(crate::formats::array_record::encoder::ChunkEncoder::with_defaults(payload))
        }
        #[cfg(not(feature = "array-record"))]
        FileFormat::ArrayRecord => return Err(crate::formats::ARRAY_RECORD.error()),
    };
    let name = draft.info["name"].as_str().unwrap_or_default();
    let prefixes = Vec::from_iter(splits.iter().map(|split| format!("{name}-{split}.{}", file_format.name())));
    let splits = Vec::from_iter(splits.iter().cloned().zip(prefixes.clone()));
    let describe = move |written: &[Written], context: &Context| {
        let (mut draft, mut entries) = (draft.clone(), Vec::new());
        let features = describe(&fields, draft.features.as_ref(), &lock(&seen))?;
        draft.files.extend(features.labels.clone());
        draft.files.insert(features::FILE_NAME.into(), to_json(&features.root));
        draft.features = Some(features);
        for (split, prefix) in &splits {
            let is_own = |file: &&Written| ShardName::of(&file.path).is_some_and(|name| name.prefix == prefix);
            let shards = Vec::from_iter(written.iter().filter(is_own));
            if shards.iter().all(|shard| shard.rows == 0) {
                return Err(Error::schema(format!(
                    "the split {split:?} has no rows, and TFDS cannot read such a split"
                )));
            }
            entries.push((json!({"name": split}), shards));
        }
        draft.commit(&folder, entries, context)
    };
    Ok(DatasetWriter { format: file_format.name(), encoder, prefixes, describe: Arc::new(describe) })
}

fn check_split_name(name: &str) -> Result<()> {
    let is_word = !name.is_empty() && name.chars().all(|letter| letter.is_alphanumeric() || "_-".contains(letter));
    if !is_word || name == "all" {
        let error = Error::invalid(format!("TFDS cannot read a split named {name:?}"));
        return Err(error.with_hint("use letters, digits, _ and -, and not \"all\""));
    }
    Ok(())
}

/// Takes the name and the version from a path such as `name/1.0.0` or `name/config/1.0.0`, as `tfds.load` expects.
fn name_after_folder(info: &mut Value, folder: &Path) {
    let mut names = folder.iter().rev().map(|name| name.to_string_lossy()).peekable();
    let is_number = |part: &str| !part.is_empty() && part.bytes().all(|byte| byte.is_ascii_digit());
    match names.next_if(|name| name.split('.').count() == 3 && name.split('.').all(is_number)) {
        Some(version) => info["version"] = version.into(),
        None if !info["version"].is_string() => info["version"] = FIRST_VERSION.into(),
        None => {}
    }
    if names.next_if(|name| info["configName"] == **name).is_none() {
        info.as_object_mut().into_iter().for_each(|info| info.retain(|key, _| !key.starts_with("config")));
    }
    let name =
        names.next().unwrap_or_default().to_ascii_lowercase().replace(|it: char| !it.is_ascii_alphanumeric(), "_");
    let name = name.trim_start_matches(|letter: char| !letter.is_ascii_alphabetic());
    info["name"] = if name.is_empty() { "dataset" } else { name }.into();
}

/// Returns the features that columns have brought along from a TFDS folder, in their stored form.
fn carried_features(fields: &Fields) -> Result<FeatureFiles> {
    let (form, mut nodes) = (StoredForm::of_fields(fields)?, serde_json::Map::new());
    for field in fields {
        let node = structs::leaves(field)?.iter().find_map(|leaf| form.get(leaf.name()).tfds_feature);
        nodes.extend(node.map(|node| (field.name().clone(), node)));
    }
    Ok(FeatureFiles { folder: Default::default(), root: dict_node(nodes), labels: Default::default() })
}

fn describe(fields: &Fields, model: Option<&FeatureFiles>, seen: &Seen) -> Result<FeatureFiles> {
    Nodes { seen, labels: model.map(|model| model.labels.clone()).unwrap_or_default() }.describe(fields, model)
}

/// Encodes rows as the Examples of a TFDS folder, and notes what its description must say of them.
struct Features {
    records: RecordEncoder,
    columns: Vec<FlatColumn>,
    seen: Arc<Mutex<Seen>>,
}

struct FlatColumn {
    field: Field,
    takes_nulls: bool,
}

impl Features {
    fn new(fields: &Fields, model: Option<&FeatureFiles>, options: &WriteOptions, context: &Context) -> Result<Self> {
        let flat = fields.iter().map(|field| structs::leaves(field)).collect::<Result<Vec<_>>>()?.concat();
        // This tells which features could be optional, if nulls come.
        let all_null = Seen { with_nulls: flat.iter().map(|it| it.name().clone()).collect(), ..Seen::default() };
        let (features, quiet) = (describe(fields, model, &all_null)?, Context::default().with_warning_handler(|_| {}));
        let described = features.columns(&|_| Sampled::Other, true, &quiet)?;
        let leaves: std::collections::HashMap<_, _> =
            described.iter().flat_map(|column| &column.leaves).map(|leaf| (&leaf.key, leaf)).collect();
        let (mut form, mut columns) = (StoredForm::default(), Vec::new());
        for field in flat {
            let Some(leaf) = leaves.get(field.name()) else {
                let message =
                    format!("column {:?} is {}, which TFDS cannot store there", field.name(), dtype::name_of(&field));
                return Err(Error::schema(message).with_hint("cast it, or leave it out"));
            };
            form.set(field.name(), Storage { tensor: Some(TensorForm::of(leaf)), ..Storage::default() });
            let is_scalar = leaf.rank() == 0 && leaf.encoding == Encoding::None;
            let is_label = dtype::enum_labels(&leaf.value).is_some();
            let takes_nulls = is_scalar && (is_label || is_optional(&features.root, &Key::default(), field.name()));
            columns.push(FlatColumn { field, takes_nulls });
        }
        if let Some(key) = leaves.keys().find(|key| !columns.iter().any(|column| column.field.name() == **key)) {
            return Err(Error::schema(format!("the feature {key:?} is missing from its column")));
        }
        let options = EncodeOptions { doubles: options.doubles, is_never_raw: true, ..EncodeOptions::default() };
        Ok(Self {
            records: RecordEncoder::new(&form.attach(fields), &options, context)?,
            columns,
            seen: Arc::default(),
        })
    }

    fn note(&self, column: &FlatColumn, values: &ArrayRef) -> Result<(), BadValue> {
        let name = column.field.name();
        if let Some(nulls) = values.logical_nulls().filter(|nulls| nulls.null_count() > 0) {
            if !column.takes_nulls {
                let reason = "it is null, and TFDS has nulls only for labels and for single numbers and strings";
                let hint = Some("fill it, or if it is Float64 cast it to Float32".into());
                return Err(BadValue { hint, ..BadValue::new(nulls.iter().position(|it| !it).unwrap_or(0), reason) });
            }
            lock(&self.seen).with_nulls.insert(name.clone());
        }
        if dtype::innermost(&column.field).data_type().is_binary() {
            let values = std::iter::successors(Some(values.clone()), |lists| Some(list_parts(lists)?.0)).last();
            for value in values.map(|values| as_bytes(&values)).transpose()?.iter().flatten().flatten() {
                let (own, mut seen) = (image_channels(value), lock(&self.seen));
                let known = seen.channels.entry(name.clone()).or_insert(own);
                // TFDS converts images of any other kind to three channels.
                *known = known.zip(own).map(|(known, own)| if known == own { own } else { 3 });
                if known.is_none() {
                    break;
                }
            }
        }
        Ok(())
    }
}

impl PayloadEncoder for Features {
    fn encode(&self, batch: &RecordBatch, first_row: usize, put: PutRecord) -> Result<()> {
        let flat = batch.columns().iter().map(structs::split).collect::<Result<Vec<_>>>()?.concat();
        for (column, values) in self.columns.iter().zip(&flat) {
            self.note(column, values).map_err(|bad| bad.in_column(column.field.name(), first_row))?;
        }
        self.records.encode(batch, first_row, put)
    }

    fn row_overhead(&self) -> usize {
        self.records.row_overhead()
    }

    fn warn(&self) {
        self.records.finish();
    }
}
