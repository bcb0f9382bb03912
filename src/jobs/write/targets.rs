//! Describes the files that a write makes.

use std::collections::HashSet;
use std::path::PathBuf;
use std::sync::Arc;

use arrow_schema::Field;

use super::key_types::Key;
use crate::base::options::FormatOptions;
use crate::interface::folder::Describe;
use crate::interface::format::Format;
use crate::io::source::shards::shard_name;
use crate::io::storage::Mode;

/// This says how rows are divided among a set of shards.
#[derive(Debug, Clone, Copy)]
pub(crate) enum Sharding {
    Count(usize),
    Rows(usize),
    Bytes(usize),
}

#[derive(Clone)]
pub(crate) struct Targets {
    pub format: Arc<dyn Format>,
    /// All files lie in or below this folder.
    pub folder: PathBuf,
    pub kind: Kind,
    /// This is empty for as long as the names depend on rows that have not been seen.
    pub paths: Vec<PathBuf>,
    pub mode: Mode,
    /// The write reads these files, and must not touch them.
    pub inputs: Vec<PathBuf>,
    /// An unfinished job has left these files, and the caller deals with them.
    pub abandoned: HashSet<PathBuf>,
    /// The one file lies in a hive folder, and may state its types without contradicting the other partitions.
    pub is_partition: bool,
    /// If the files mirror others, each has its options for writing here.
    pub file_options: Vec<FormatOptions>,
    /// This gives the sidecars or the description of a dataset, where no encoder does.
    pub describe: Option<Describe>,
    /// That description states the rows of the new shards.
    pub restates_rows: bool,
    /// In a folder of splits, the rows become this one.
    pub split: String,
}

#[derive(Clone)]
pub(crate) enum Kind {
    File,
    /// `unsharded` is the destination, if that is a name which a single file could have too.
    Set {
        prefix: String,
        suffix: String,
        sharding: Sharding,
        unsharded: Option<PathBuf>,
    },
    PerInput(Mirror),
    Partitions {
        keys: Vec<Key>,
        deletes_others: bool,
    },
    /// The runs of a log. The files whose names have this prefix and suffix are replaced.
    Runs {
        replaced: Option<(&'static str, String)>,
    },
    StandardOutput,
}

/// What a conversion with one output for each input knows of its source.
#[derive(Clone)]
pub(crate) struct Mirror {
    /// The source is a whole folder, so the outputs are all that it should have become.
    pub is_whole: bool,
    /// The source states these types for its hive keys.
    pub key_types: Vec<Field>,
}

impl Targets {
    /// Returns the number of files, or `None` if the data decides it.
    pub fn count(&self) -> Option<usize> {
        (!self.paths.is_empty()).then_some(self.paths.len())
    }

    /// `total` matters only for a set whose count the data decides.
    pub fn path(&self, number: usize, total: Option<usize>) -> PathBuf {
        match (self.paths.get(number), &self.kind) {
            (Some(path), _) => path.clone(),
            (None, Kind::Set { prefix, suffix, .. }) => self.folder.join(shard_name(prefix, number, total, suffix)),
            (None, _) => self.folder.join(shard_name(PART, number, total, &shard_suffix(&*self.format))),
        }
    }

    /// Returns the first path, or one that is named as it will be.
    pub fn first(&self) -> PathBuf {
        self.path(0, Some(1))
    }
}

/// A set that the user has not named has this prefix.
pub(super) const PART: &str = "part";

/// Returns the end of a shard's name, for a set that the user has not named.
pub(super) fn shard_suffix(format: &dyn Format) -> String {
    match format.extensions().first() {
        Some(extension) if !format.conventions().numbers_follow_extension => format!(".{extension}"),
        _ => String::new(),
    }
}
