//! The paths that a job will write, checked before it starts.

use std::collections::{BTreeMap, HashSet};
use std::fs;
use std::path::{Path, PathBuf};

use crate::error::{Error, ErrorKind, Result};
use crate::source::shards::ShardName;

pub(crate) struct Targets {
    pub paths: Vec<PathBuf>,
    /// Shards under the same names from a write with another count, which would double the rows.
    pub(super) stale: Vec<PathBuf>,
}

impl Targets {
    /// Refuses to touch any of `inputs` and, without `overwrite`, any file at all.
    pub fn new<'a>(paths: Vec<PathBuf>, overwrite: bool, inputs: impl Iterator<Item = &'a Path>) -> Result<Self> {
        let stale = stale_shards(&paths);
        let existing: Vec<_> = paths.iter().chain(&stale).filter(|path| path.exists()).collect();
        let inputs: HashSet<_> =
            inputs.filter(|_| !existing.is_empty()).filter_map(|path| fs::canonicalize(path).ok()).collect();
        for path in existing {
            let error = if fs::canonicalize(path).is_ok_and(|path| inputs.contains(&path)) {
                Error::invalid("the output would replace an input")
            } else if !path.is_file() {
                Error::invalid("the output exists, and is not a regular file")
            } else if !overwrite {
                Error::new(ErrorKind::AlreadyExists, "the output exists").with_hint("`overwrite=True` replaces it")
            } else {
                continue;
            };
            return Err(error.in_file(path.display()));
        }
        Ok(Self { paths, stale })
    }
}

fn stale_shards(paths: &[PathBuf]) -> Vec<PathBuf> {
    let mut folders: BTreeMap<&Path, BTreeMap<_, BTreeMap<u64, u64>>> = BTreeMap::new();
    for (folder, name) in paths.iter().filter_map(|path| Some((path.parent()?, ShardName::of(path)?))) {
        *folders
            .entry(folder)
            .or_default()
            .entry((name.prefix, name.suffix))
            .or_default()
            .entry(name.total)
            .or_default() += 1;
    }
    let mut stale = Vec::new();
    for (folder, totals) in folders {
        let entries = fs::read_dir(Path::new(".").join(folder)).into_iter().flatten().flatten();
        stale.extend(entries.map(|entry| folder.join(entry.file_name())).filter(|path| {
            ShardName::of(path).is_some_and(|name| {
                // Only a whole set takes the place of another.
                totals.get(&(name.prefix, name.suffix)).is_some_and(|written| {
                    !written.contains_key(&name.total) && written.iter().any(|(total, count)| total == count)
                })
            })
        }));
    }
    stale.sort();
    stale
}
