//! Writes the files that describe a TFDS folder, so that they are true of its new shards.

use std::collections::{BTreeMap, HashSet};
use std::path::Path;

use serde_json::{Value, json};

use super::features::{self, FeatureFiles};
use super::info::{self, Description};
use crate::base::context::Context;
use crate::base::error::{Error, ErrorKind, Result, list_some};
use crate::io::output::{Changes, Written};
use crate::io::storage;

/// TFDS's own files end like this. Any other might tell of rows that are gone, and is not copied.
const SUFFIXES: [&str; 7] =
    ["features.json", "metadata.json", ".image.json", ".labels.txt", ".subwords", ".tokens", "LICENSE"];

/// A description that still lacks its splits.
#[derive(Clone)]
pub(super) struct Draft {
    pub info: Value,
    /// These are all other files, by their names.
    pub files: BTreeMap<String, Vec<u8>>,
    pub features: Option<FeatureFiles>,
}

pub(super) fn to_json(value: &Value) -> Vec<u8> {
    format!("{value:#}\n").into_bytes()
}

impl Draft {
    /// Reads the description of a folder, to copy it.
    pub fn of(dataset: &Description, context: &Context) -> Result<Self> {
        let features = FeatureFiles::read(&dataset.folder, context)?;
        let mut files = features.as_ref().map(|features| features.labels.clone()).unwrap_or_default();
        // A server may refuse a listing, and still have all that a read needs.
        let listed = storage::paths_in(&dataset.folder, context).unwrap_or_default();
        for path in listed.into_iter().chain([dataset.folder.join(features::FILE_NAME)]) {
            let name = path.file_name().unwrap_or_default().to_string_lossy().into_owned();
            let is_own =
                SUFFIXES.iter().any(|suffix| name == *suffix || suffix.starts_with('.') && name.ends_with(suffix));
            if is_own && !name.starts_with('.') && !files.contains_key(&name) {
                files.extend(storage::read(&path, context)?.map(|content| (name, content)));
            }
        }
        let mut info = dataset.info.clone();
        // They would overrule a `features.json` that gains a column.
        if let Some(within) = info.as_object_mut().and_then(|info| info.shift_remove("features")) {
            files.insert(features::FILE_NAME.into(), to_json(&within));
        }
        Ok(Self { info, files, features })
    }

    /// Returns the changes by which `folder` has these splits, each an entry of `splits` with its shards. The other splits
    /// of a dataset that is there stay, if they have the same features.
    pub fn commit(&self, folder: &Path, splits: Vec<(Value, Vec<&Written>)>, context: &Context) -> Result<Changes> {
        let (old, path) = (Description::open(folder, context)?, folder.join(info::FILE_NAME));
        if old.is_none() && storage::find_file(&path, context)?.is_some() {
            let error = Error::new(ErrorKind::AlreadyExists, "it describes another kind of dataset");
            return Err(error.in_file(path.display()).with_hint("write to another folder"));
        }
        let (mut changes, mut entries) = (Changes::default(), Vec::new());
        let new_shards: HashSet<_> = splits.iter().flat_map(|(_, shards)| shards).map(|shard| &shard.path).collect();
        for (old, split) in old.iter().flat_map(|old| old.splits().iter().map(move |split| (old, split))) {
            if splits.iter().all(|(new, _)| new["name"] != split["name"]) {
                entries.push(split.clone());
                continue;
            }
            let shards = old.shard_names(split).into_iter().flatten().map(|(name, _)| folder.join(name));
            let shards = Vec::from_iter(shards.filter(|path| !new_shards.contains(path)));
            let found = shards.iter().zip(storage::find_files(&shards, context)?);
            changes.stale.extend(found.filter_map(|(path, stamp)| stamp.map(|_| path.clone())));
        }
        if let Some(old) = old.filter(|_| !entries.is_empty()) {
            self.check_fits(&old, &entries, context)?;
        }
        for (mut split, shards) in splits {
            if shards.iter().all(|shard| shard.rows == 0) {
                context
                    .warn(format!("the split {} has no rows, which TFDS cannot read, and is left out", split["name"]));
                continue;
            }
            // Statistics would tell of rows that are gone.
            remove(&mut split, &["statistics", "numShards"]);
            split["shardLengths"] = shards.iter().map(|shard| shard.rows.to_string()).collect();
            split["numBytes"] = shards.iter().map(|shard| shard.fingerprint.bytes).sum::<u64>().to_string().into();
            entries.push(split);
        }
        if entries.is_empty() {
            return Err(
                Error::schema("no split has rows, and TFDS cannot read such a folder").in_file(folder.display())
            );
        }
        let mut info = self.info.clone();
        remove(&mut info, &["alternativeFileFormats", "sizeInBytes", "schema"]);
        info["splits"] = json!(entries);
        changes.companions.extend(self.files.iter().map(|(name, content)| (folder.join(name), Some(content.clone()))));
        changes.companions.push((path, Some(to_json(&info))));
        Ok(changes)
    }

    /// Fails unless the splits that stay in a folder can be read by the new description.
    fn check_fits(&self, old: &Description, staying: &[Value], context: &Context) -> Result<()> {
        let new = Description { info: self.info.clone(), folder: old.folder.clone() };
        let features = FeatureFiles::read(&old.folder, context)?;
        if (&old.info["name"], old.file_format()) == (&new.info["name"], new.file_format())
            && features.as_ref().map(FeatureFiles::content) == self.features.as_ref().map(FeatureFiles::content)
            && features
                .iter()
                .zip(&self.features)
                .all(|(old, new)| optional_count(&old.root) <= optional_count(&new.root))
        {
            return Ok(());
        }
        let names = list_some(staying.iter().map(|split| &split["name"]), staying.len());
        let error =
            Error::schema(format!("it also has the split {names}, with other features, another name or format"));
        Err(error.in_file(old.folder.display()).with_hint("write all splits at once, or to another folder"))
    }
}

fn optional_count(node: &Value) -> usize {
    usize::from(node["optional"] == true)
        + node.as_object().iter().flat_map(|it| it.values()).map(optional_count).sum::<usize>()
}

fn remove(object: &mut Value, keys: &[&str]) {
    object.as_object_mut().into_iter().for_each(|object| object.retain(|key, _| !keys.contains(&&**key)));
}
