//! `dataset_info.json`: the shards of each split.

use std::path::{Path, PathBuf};

use serde_json::Value;

use super::{integer, read_json};
use crate::context::Context;
use crate::error::{Error, Result, list_some};
use crate::source::shards::MAX_SHARDS;
use crate::source::{Input, Listing};
use crate::storage::{self, Entry};

const FILE_NAME: &str = "dataset_info.json";
const DEFAULT_TEMPLATE: &str = "{DATASET}-{SPLIT}.{FILEFORMAT}-{SHARD_X_OF_Y}";

pub(crate) struct Dataset {
    folder: PathBuf,
    info: Value,
}

/// The one dataset whose description a listing passed over.
pub(crate) fn among(listing: &Listing, context: &Context) -> Result<Option<Dataset>> {
    let descriptions = listing.skipped.iter().filter_map(Input::path).filter(|path| path.ends_with(FILE_NAME));
    let holds_inputs =
        |folder: &&Path| listing.inputs.iter().filter_map(Input::path).any(|path| path.parent() == Some(folder));
    let found = descriptions
        .filter_map(Path::parent)
        .filter(holds_inputs)
        .filter_map(|folder| Dataset::open(folder, context).transpose());
    let mut found = found.collect::<Result<Vec<_>>>()?;
    let is_all = |dataset: &Dataset| {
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

impl Dataset {
    /// `None` if `folder` has no such file. Hugging Face's of the same name has no list of splits.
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

    pub fn is_tfrecord(&self) -> bool {
        self.file_format() == "tfrecord"
    }

    pub fn shards(&self, split: Option<&str>, allow_missing: bool, context: &Context) -> Result<Listing> {
        let names = self.shard_names(self.split(split).map_err(|error| error.in_file(self.folder.display()))?);
        let names = names.ok_or_else(|| {
            Error::corrupt("it does not name the shards of the split").in_file(self.folder.join(FILE_NAME).display())
        })?;
        let (mut listing, mut missing) =
            (Listing { root: Some(storage::absolute(&self.folder)?), ..Listing::default() }, Vec::new());
        let paths: Vec<_> = names.iter().map(|(name, _)| self.folder.join(name)).collect();
        for (((name, rows), path), stamp) in names.iter().zip(&paths).zip(storage::find_files(&paths, context)?) {
            match stamp {
                Some(stamp) => {
                    let mut input = Input::file(path, Entry::File(stamp))?;
                    input.expected_rows = *rows;
                    listing.inputs.push(input);
                }
                None => missing.push(name),
            }
        }
        if listing.inputs.is_empty() || !(missing.is_empty() || allow_missing) {
            let error = Error::not_found(format!(
                "{} of {} shards are missing: {}",
                missing.len(),
                names.len(),
                list_some(&missing, missing.len())
            ));
            return Err(error.in_file(self.folder.display()).with_hint("`allow_missing_shards=True` reads the rest"));
        }
        Ok(listing)
    }

    fn split(&self, name: Option<&str>) -> Result<&Value> {
        let splits = self.info["splits"].as_array().map_or(&[][..], Vec::as_slice);
        let known = list_some(splits.iter().map(|split| &split["name"]), splits.len());
        match (name, splits) {
            (None, [only]) => Ok(only),
            (None, _) => {
                Err(Error::invalid(format!("the dataset has the splits {known}")).with_hint("choose one with `split`"))
            }
            (Some(name), _) => splits
                .iter()
                .find(|split| split["name"] == name)
                .ok_or_else(|| Error::invalid(format!("there is no split {name:?}; the splits are {known}"))),
        }
    }

    /// Each with its count of rows, which the oldest files lack.
    fn shard_names(&self, split: &Value) -> Option<Vec<(String, Option<u64>)>> {
        let rows: Vec<_> = match split["shardLengths"].as_array() {
            Some(lengths) => {
                lengths.iter().map(|length| u64::try_from(integer(length)?).ok().map(Some)).collect::<Option<_>>()?
            }
            None => vec![
                None;
                integer(&split["numShards"]).filter(|count| (1..=MAX_SHARDS as i64).contains(count))? as usize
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
        let names = (0..).map(|shard: usize| template.replace("{SHARD_INDEX}", &format!("{shard:05}")));
        (is_inside && (rows.len() == 1 || template.contains("{SHARD_INDEX}"))).then(|| names.zip(rows).collect())
    }
}
