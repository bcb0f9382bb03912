//! `dataset_info.json`: the shards of each split.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use serde_json::Value;

use super::shards::FILE_FORMATS;
use super::{integer, read_json};
use crate::base::context::Context;
use crate::base::error::{Error, Result, list_some};
use crate::base::hint::option;
use crate::interface::folder::Dataset;
use crate::io::input::Input;
use crate::io::source::Listing;
use crate::io::storage::{self, Entry};

const FILE_NAME: &str = "dataset_info.json";
/// The oldest descriptions state only a count, for which a name is made before any file is seen.
const MAX_COUNTED_SHARDS: i64 = 1_000_000;
const DEFAULT_TEMPLATE: &str = "{DATASET}-{SPLIT}.{FILEFORMAT}-{SHARD_X_OF_Y}";

pub(crate) struct Description {
    folder: PathBuf,
    info: Value,
}

/// Returns the one dataset whose description a listing passed over.
pub(crate) fn among(listing: &Listing, context: &Context) -> Result<Option<Description>> {
    let descriptions = listing.skipped.iter().filter_map(Input::path).filter(|path| path.ends_with(FILE_NAME));
    let holds_inputs =
        |folder: &&Path| listing.inputs.iter().filter_map(Input::path).any(|path| path.parent() == Some(folder));
    let found = descriptions
        .filter_map(Path::parent)
        .filter(holds_inputs)
        .filter_map(|folder| Description::open(folder, context).transpose());
    let mut found = found.collect::<Result<Vec<_>>>()?;
    let is_all = |dataset: &Description| {
        listing.inputs.iter().all(|input| input.path().is_some_and(|path| path.starts_with(&dataset.folder)))
    };
    if found.len() > 1 || !found.iter().all(is_all) {
        let folders = list_some(found.iter().map(|dataset| dataset.folder.display()), found.len());
        return Err(Error::invalid(format!(
            "the sources would mix the splits of TFDS folders; name one folder, or its shards: {folders}"
        )));
    }
    Ok(found.pop())
}

/// Notes the expected rows of shards that the sources name directly, from the description beside them.
pub(crate) fn describe_shards(listing: &mut Listing, context: &Context) -> Result<()> {
    let Some(dataset) = listing.root.as_deref().map(|root| Description::open(root, context)).transpose()?.flatten()
    else {
        let mut error = Error::not_found("there is no dataset_info.json with splits, so this is no TFDS folder");
        if let Some(root) = &listing.root {
            error = error.in_file(root.display());
        }
        return Err(error);
    };
    let shards = dataset.splits().iter().filter_map(|split| dataset.shard_names(split)).flatten();
    let rows: HashMap<_, _> = shards.map(|(name, rows)| (dataset.folder.join(name), rows)).collect();
    for input in &mut listing.inputs {
        input.expected_rows = input.path().and_then(|path| *rows.get(path)?);
    }
    Ok(())
}

impl Description {
    /// Reads the description in `folder`, or returns `None` if there is none. Hugging Face's file of the same name does
    /// not count, as it has no list of splits.
    pub fn open(folder: &Path, context: &Context) -> Result<Option<Self>> {
        if !storage::is_folder(folder, context)? {
            return Ok(None);
        }
        let info = read_json(&folder.join(FILE_NAME), context)?
            .filter(|info| info["splits"].is_array() && info["name"].is_string());
        Ok(info.map(|info| Self { folder: folder.into(), info }))
    }

    fn file_format(&self) -> &str {
        self.info["fileFormat"].as_str().unwrap_or("tfrecord")
    }

    fn splits(&self) -> &[Value] {
        self.info["splits"].as_array().map_or(&[], Vec::as_slice)
    }

    /// Returns the name of each shard of a split with its count of rows, which the oldest descriptions lack.
    fn shard_names(&self, split: &Value) -> Option<Vec<(String, Option<u64>)>> {
        let rows: Vec<_> = match split["shardLengths"].as_array() {
            Some(lengths) => {
                lengths.iter().map(|length| u64::try_from(integer(length)?).ok().map(Some)).collect::<Option<_>>()?
            }
            None => vec![
                None;
                integer(&split["numShards"]).filter(|count| (1..=MAX_COUNTED_SHARDS).contains(count))? as usize
            ],
        };
        let template = split["filepathTemplate"]
            .as_str()
            .unwrap_or(DEFAULT_TEMPLATE)
            .replace("{SHARD_X_OF_Y}", "{SHARD_INDEX}-of-{NUM_SHARDS}");
        let template =
            template.replace("{DATASET}", self.info["name"].as_str()?).replace("{SPLIT}", split["name"].as_str()?);
        let template =
            template.replace("{FILEFORMAT}", self.file_format()).replace("{NUM_SHARDS}", &format!("{:05}", rows.len()));
        // A description may not lead out of its folder, or name one file twice.
        let is_inside = storage::stays_inside(&template);
        let digits = rows.len().to_string().len().max(5);
        let names = (0..).map(|shard: usize| template.replace("{SHARD_INDEX}", &format!("{shard:0digits$}")));
        (is_inside && (rows.len() == 1 || template.contains("{SHARD_INDEX}"))).then(|| names.zip(rows).collect())
    }
}

impl Dataset for Description {
    fn has_own_format(&self) -> bool {
        FILE_FORMATS.contains(&self.file_format())
    }

    fn split_names(&self) -> Vec<String> {
        self.splits().iter().map(|split| split["name"].as_str().unwrap_or_default().into()).collect()
    }

    fn listing(&self, context: &Context) -> Result<Listing> {
        if storage::is_url(&self.folder) {
            // One listing answers for all shards. If it is refused, each shard is asked for and gives its own error.
            let _ = storage::list(&self.folder, false, context);
        }
        let shards = self.splits().iter().filter_map(|split| self.shard_names(split)).flatten();
        let (paths, rows): (Vec<_>, Vec<_>) = shards.map(|(name, rows)| (self.folder.join(name), rows)).unzip();
        let mut listing = Listing { root: Some(storage::absolute(&self.folder)?), ..Listing::default() };
        for ((path, rows), stamp) in paths.iter().zip(rows).zip(storage::find_files(&paths, context)?) {
            if let Some(stamp) = stamp {
                let mut input = Input::file(path, Entry::File(stamp))?;
                input.expected_rows = rows;
                listing.inputs.push(input);
            }
        }
        Ok(listing)
    }

    fn shards(&self, split: Option<&str>, listing: &Listing, allow_missing: bool) -> Result<Vec<Input>> {
        let mut names = Vec::new();
        for described in self.splits().iter().filter(|described| split.is_none_or(|name| described["name"] == name)) {
            names.extend(self.shard_names(described).ok_or_else(|| {
                Error::corrupt("it does not name the shards of the split")
                    .in_file(self.folder.join(FILE_NAME).display())
            })?);
        }
        let present: HashMap<_, _> = listing.inputs.iter().map(|input| (&**input.name(), input)).collect();
        let (mut inputs, mut missing) = (Vec::new(), Vec::new());
        for (name, _) in &names {
            match present.get(&*storage::with_slashes(&self.folder.join(name)).to_string_lossy()) {
                Some(&input) => inputs.push(input.clone()),
                None => missing.push(name),
            }
        }
        if inputs.is_empty() || !(missing.is_empty() || allow_missing) {
            let (count, listed) = (missing.len(), list_some(&missing, missing.len()));
            let error = Error::not_found(format!("{count} of {} shards are missing: {listed}", names.len()));
            let error = error.in_file(self.folder.display());
            return Err(if inputs.is_empty() {
                error
            } else {
                error.with_hint(format!("{} reads the rest", option("allow_missing_shards").flag(true)))
            });
        }
        Ok(inputs)
    }
}
