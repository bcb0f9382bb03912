//! `dataset_info.json`: the shards of each split.

use std::path::{Path, PathBuf};

use serde_json::Value;

use super::spelling::respell_info;
use super::{integer, read_json};
use crate::base::context::Context;
use crate::base::error::Result;
use crate::io::storage;

pub(super) const FILE_NAME: &str = "dataset_info.json";
/// The oldest descriptions state only a count, for which a name is made before any file is seen.
const MAX_COUNTED_SHARDS: i64 = 1_000_000;
const DEFAULT_TEMPLATE: &str = "{DATASET}-{SPLIT}.{FILEFORMAT}-{SHARD_X_OF_Y}";

#[derive(Clone)]
pub(super) struct Description {
    pub folder: PathBuf,
    pub info: Value,
}

impl Description {
    /// Reads the description in `folder`, or returns `None` if there is none. Hugging Face's file of the same name does
    /// not count, as it has no list of splits.
    pub fn open(folder: &Path, context: &Context) -> Result<Option<Self>> {
        if !storage::is_folder(folder, context)? {
            return Ok(None);
        }
        let mut info = read_json(&folder.join(FILE_NAME), context)?;
        info.iter_mut().for_each(respell_info);
        let info = info.filter(|info| info["splits"].is_array() && info["name"].is_string());
        Ok(info.map(|info| Self { folder: folder.into(), info }))
    }

    pub fn file_format(&self) -> &str {
        self.info["fileFormat"].as_str().unwrap_or("tfrecord")
    }

    pub fn splits(&self) -> &[Value] {
        self.info["splits"].as_array().map_or(&[], Vec::as_slice)
    }

    /// Returns the name of each shard of a split with its count of rows, which the oldest descriptions lack.
    pub fn shard_names(&self, split: &Value) -> Option<Vec<(String, Option<u64>)>> {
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
