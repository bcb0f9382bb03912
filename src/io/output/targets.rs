//! Names the paths that a run will write, and checks them before it starts.

use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};

use crate::base::context::Context;
use crate::base::error::{Error, Result};
use crate::io::source::shards::{ShardName, shard_name};
use crate::io::storage::{self, Mode};

/// This says how rows are divided among a set of shards.
#[derive(Debug, Clone, Copy)]
pub(crate) enum Sharding {
    Count(usize),
    Rows(usize),
    Bytes(usize),
}

pub(crate) struct Targets {
    names: Names,
    /// An earlier write left these shards under the same names. They would double the rows if they stayed.
    old: Vec<PathBuf>,
    pub mode: Mode,
    /// The files are the partitions of this folder, and one marker there stands for them all.
    pub partitioned: Option<PathBuf>,
}

enum Names {
    Given(Vec<PathBuf>),
    Set {
        folder: PathBuf,
        prefix: String,
        suffix: String,
        sharding: Sharding,
    },
    /// The rows will decide the files in this folder. None of them may be one of `inputs`.
    Folder {
        folder: PathBuf,
        inputs: Vec<PathBuf>,
    },
    StandardOutput,
}

impl Targets {
    /// Targets one path for each file number that the batches have.
    pub fn given(paths: Vec<PathBuf>, context: &Context) -> Result<Self> {
        for path in &paths {
            storage::check_writable(path)?;
        }
        Ok(Self { old: stale_shards(&paths, context)?, ..Self::of(Names::Given(paths)) })
    }

    fn of(names: Names) -> Self {
        Self { names, old: Vec::new(), mode: Mode::Replace, partitioned: None }
    }

    pub fn standard_output() -> Self {
        Self::of(Names::StandardOutput)
    }

    pub fn is_standard_output(&self) -> bool {
        matches!(self.names, Names::StandardOutput)
    }

    /// Targets a folder whose files are named later, by [`with_files`](Self::with_files).
    pub fn folder(folder: &Path, inputs: Vec<PathBuf>) -> Self {
        Self::of(Names::Folder { folder: folder.into(), inputs })
    }

    /// Says that the folder gets partitions, which replace all of `old`.
    pub fn replacing_partitions(self, old: Vec<PathBuf>) -> Self {
        Self { old, partitioned: Some(self.path(0, None)), ..self }
    }

    /// Names the files of a [folder](Self::folder), and checks them.
    pub fn with_files(&self, paths: Vec<PathBuf>, context: &Context) -> Result<Self> {
        let inputs = if let Names::Folder { inputs, .. } = &self.names { &inputs[..] } else { &[] };
        let named =
            Self { old: self.old.clone(), partitioned: self.partitioned.clone(), ..Self::of(Names::Given(paths)) };
        named.check(self.mode == Mode::Replace, inputs.iter().map(PathBuf::as_path), context)
    }

    /// Targets one file, without checking what is there.
    pub fn exactly(path: PathBuf, mode: Mode) -> Self {
        Self { mode, ..Self::of(Names::Given(vec![path])) }
    }

    pub fn set(folder: &Path, prefix: &str, suffix: &str, sharding: Sharding, context: &Context) -> Result<Self> {
        let is_old =
            |path: &PathBuf| ShardName::of(path).is_some_and(|name| (name.prefix, name.suffix) == (prefix, suffix));
        let old = storage::paths_in(folder, false, context)?.into_iter().filter(is_old).collect();
        Ok(Self {
            old,
            ..Self::of(Names::Set { folder: folder.into(), prefix: prefix.into(), suffix: suffix.into(), sharding })
        })
    }

    pub fn sharding(&self) -> Option<Sharding> {
        if let Names::Set { sharding, .. } = self.names { Some(sharding) } else { None }
    }

    /// Returns the number of files, or `None` if the data decides it.
    pub fn count(&self) -> Option<usize> {
        match self.names {
            Names::Given(ref paths) => Some(paths.len()),
            Names::Set { sharding: Sharding::Count(count), .. } => Some(count),
            Names::StandardOutput => Some(1),
            Names::Set { .. } | Names::Folder { .. } => None,
        }
    }

    /// Returns the path of the only file, if the output is not a set.
    pub fn only_path(&self) -> Option<&Path> {
        match &self.names {
            Names::Given(paths) if paths.len() == 1 => Some(&paths[0]),
            _ => None,
        }
    }

    pub fn path(&self, number: usize, total: Option<usize>) -> PathBuf {
        match &self.names {
            Names::Given(paths) => paths[number].clone(),
            Names::Folder { folder, .. } => folder.clone(),
            Names::StandardOutput => "<stdout>".into(),
            Names::Set { folder, prefix, suffix, .. } => folder.join(shard_name(prefix, number, total, suffix)),
        }
    }

    /// Returns the old shards that `written` does not replace.
    pub fn stale(&self, written: &[PathBuf]) -> Vec<PathBuf> {
        let written: HashSet<_> = written.iter().collect();
        self.old.iter().filter(|path| !written.contains(path)).cloned().collect()
    }

    /// Refuses to touch any of `inputs` and, without `overwrite`, any file at all.
    pub fn check<'a>(self, overwrite: bool, inputs: impl Iterator<Item = &'a Path>, context: &Context) -> Result<Self> {
        let given = if let Names::Given(paths) = &self.names { &paths[..] } else { &[] };
        let paths: Vec<_> = given.iter().chain(&self.old).cloned().collect();
        let find = if overwrite { storage::find_files } else { storage::find_outputs };
        let found = paths.iter().zip(find(&paths, context)?);
        // What was no file at the first look may be one by now, from another writer.
        let is_file = |path: &Path| path.metadata().ok().map(|metadata| metadata.is_file());
        let existing: Vec<_> =
            found.filter_map(|(path, file)| Some((path, file.is_some() || is_file(path)?))).collect();
        let inputs: HashSet<_> = if existing.is_empty() {
            HashSet::new()
        } else {
            inputs.filter_map(|path| storage::resolve(path).ok()).collect()
        };
        for (path, is_file) in existing {
            let error = if storage::resolve(path).is_ok_and(|path| inputs.contains(&path)) {
                Error::invalid("the output would replace an input")
            } else if !is_file {
                Error::invalid("the output exists, and is not a regular file")
            } else if !overwrite {
                output_exists(path)
            } else {
                continue;
            };
            return Err(error.in_file(path.display()));
        }
        Ok(Self { mode: if overwrite { Mode::Replace } else { Mode::Create }, ..self })
    }
}

pub(crate) fn output_exists(path: &Path) -> Error {
    Error::output_exists().in_file(path.display())
}

fn stale_shards(paths: &[PathBuf], context: &Context) -> Result<Vec<PathBuf>> {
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
        stale.extend(storage::paths_in(folder, false, context)?.into_iter().filter(|path| {
            ShardName::of(path).is_some_and(|name| {
                // Only a whole set takes the place of another.
                totals.get(&(name.prefix, name.suffix)).is_some_and(|written| {
                    !written.contains_key(&name.total) && written.iter().any(|(total, count)| total == count)
                })
            })
        }));
    }
    stale.sort();
    Ok(stale)
}
