//! Decides what a write replaces, whatever its kind and its format.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use super::key_types::{Key, Keys, restate};
use super::targets::{Kind, Mirror, PART, Targets};
use super::tree::{DataFile, Formats, Tree, family};
use crate::base::context::Context;
use crate::base::error::{Error, ErrorKind, Result};
use crate::formats::generations::SetName;
use crate::formats::registry;
use crate::io::output::{Changes, Written};
use crate::io::source::shards::ShardName;
use crate::io::source::{hive, names};
use crate::io::storage::{self, Mode};
use crate::jobs::scan::Scan;

impl Targets {
    /// Looks at the destination, and returns the files that must go when the new ones come.
    ///
    /// It fails if the write may not replace them, or would leave rows that it may be meant to replace. With
    /// `are_placed`, the new files have their names already.
    pub fn replaced(&self, are_placed: bool, context: &Context) -> Result<Changes> {
        let mut changes = Changes::default();
        let mut stale = match &self.kind {
            Kind::StandardOutput => return Ok(changes),
            Kind::File => self.in_folders(false, context)?,
            Kind::Set { unsharded, .. } => {
                let file = unsharded.as_ref().map(|path| storage::find_file(path, context)).transpose()?.flatten();
                self.in_folders(false, context)?.into_iter().chain(file.and(unsharded.clone())).collect()
            }
            Kind::PerInput(Mirror { is_whole, key_types }) => {
                let roots = self.paths.iter().filter_map(|path| hive::root_of(path));
                for root in
                    BTreeSet::from_iter(roots.filter(|root| !key_types.is_empty() && root.starts_with(&self.folder)))
                {
                    let present = storage::paths_in(root, context)?;
                    changes.companions.extend(key_types.iter().flat_map(|key| restate(root, key, true, &present)));
                }
                let stale = self.in_folders(*is_whole, context)?;
                if *is_whole && !self.file_options.is_empty() {
                    self.refuse_strangers(&stale, context)?;
                }
                stale
            }
            Kind::Partitions { keys, deletes_others } => {
                self.in_partitions(keys, *deletes_others, &mut changes, context)?
            }
            Kind::Runs { replaced } => {
                let mut found = Vec::new();
                for folder in self.paths.iter().filter_map(|path| path.parent()).filter(|_| replaced.is_some()) {
                    found.extend(storage::paths_in(folder, context)?);
                }
                let has_name = |name: &str| {
                    replaced.as_ref().is_some_and(|(start, end)| name.starts_with(start) && name.ends_with(end))
                };
                found.retain(|path| path.file_name().is_some_and(|name| has_name(&name.to_string_lossy())));
                found
            }
        };
        let new: HashSet<_> = self.paths.iter().collect();
        stale.retain(|path| !new.contains(path));
        stale.sort();
        let inputs = || self.inputs.iter().map(PathBuf::as_path);
        storage::check_replaceable(&self.paths, inputs(), if are_placed { Mode::Replace } else { self.mode }, context)?;
        storage::check_replaceable(&stale, inputs(), self.mode, context)?;

        let found = self.paths.iter().zip(storage::find_files(&self.paths, context)?);
        let old = Vec::from_iter(found.filter_map(|(path, stamp)| stamp.and(Some(path))).chain(&stale));
        let derived = Vec::from_iter(old.iter().flat_map(|path| derived_from(path)));
        let found = derived.iter().zip(storage::find_files(&derived, context)?);
        changes.companions.extend(found.filter_map(|(path, stamp)| stamp.map(|_| (path.clone(), None))));
        Ok(Changes { stale, ..changes })
    }

    /// Returns the earlier generations of the new files in their folders. With `is_whole`, they are all that their
    /// source has.
    fn in_folders(&self, is_whole: bool, context: &Context) -> Result<Vec<PathBuf>> {
        let (first, mut folders) = ([self.first()], BTreeMap::<_, Vec<_>>::new());
        for path in if self.paths.is_empty() { &first[..] } else { &self.paths } {
            folders.entry(path.parent().unwrap_or(path)).or_default().push(path.as_path());
        }
        let (mut formats, mut stale) = (Formats::new(context), Vec::new());
        for (folder, new) in folders {
            let sets = whole_sets(&new);
            if sets.is_empty() && !is_whole {
                continue;
            }
            let (present, new) = (storage::paths_in(folder, context)?, HashSet::<_>::from_iter(new));
            let families: HashSet<_> = new.iter().map(|path| family(path)).collect();
            let has_parts = new.iter().any(|path| names::is_part(path));
            let is_partition = hive::pair(&storage::absolute(folder)?).is_some();
            let is_again = present.iter().any(|path| new.contains(path.as_path()));
            let mut names = HashMap::new();
            for path in present.iter().filter(|path| !new.contains(path.as_path()) && !self.abandoned.contains(*path)) {
                let shard = ShardName::of(path);
                let spelled = shard.as_ref().map(|shard| (shard.prefix, shard.suffix));
                let set = shard.as_ref().and_then(|shard| {
                    sets.get(names.entry((shard.prefix, shard.suffix)).or_insert_with(|| SetName::of(shard)))
                });
                let (is_part, is_alike) = (has_parts && names::is_part(path), families.contains(&family(path)));
                // The outputs of a folder that has changed cannot be told from those of another folder, unless some
                // keep their names. Parts are then known by their names, but `shard_1` could be anything.
                let verdict = if set.is_some() || (is_whole && is_again && is_part && is_alike) {
                    Verdict::Replaced
                } else if is_whole && (is_partition || is_part || (is_again && is_alike)) {
                    Verdict::Doubtful("remove it, or name the sources with a glob to add to the folder")
                } else if shard.is_none()
                    && sets.contains_key(&SetName::new(PART, ""))
                    && (is_part || (is_partition && is_named_by_a_tool(path)))
                {
                    Verdict::Doubtful("remove it, or give the new files another name to add them")
                } else {
                    continue;
                };
                if !(set.is_some_and(|set| Some(*set) == spelled) || formats.is(path, &*self.format)?) {
                    continue;
                }
                match verdict {
                    Verdict::Replaced => stale.push(path.clone()),
                    Verdict::Doubtful(hint) => {
                        let message = "it would be read with the new files, and may hold an older copy of their rows";
                        return Err(Error::new(ErrorKind::AlreadyExists, message)
                            .in_file(path.display())
                            .with_hint(hint));
                    }
                }
            }
        }
        Ok(stale)
    }

    /// Fails if a mirror of a whole folder would keep data that its source does not have, such as deleted rows.
    fn refuse_strangers(&self, stale: &[PathBuf], context: &Context) -> Result<()> {
        let known = self.paths.iter().chain(stale).chain(&self.abandoned).map(|path| storage::absolute(path));
        let known = known.collect::<Result<HashSet<_>, _>>()?;
        for file in Tree::whole(&self.folder, context)?.files {
            if file.format.name() == self.format.name() && !known.contains(&storage::absolute(&file.path)?) {
                let error = Error::new(
                    ErrorKind::AlreadyExists,
                    "the source has no such file, but it would be read with the mirror",
                );
                return Err(error.in_file(file.path.display()).with_hint("remove it, or mirror into a new folder"));
            }
        }
        Ok(())
    }

    /// Lists the partitions of the destination, and returns them with the file that a write of no rows has left.
    pub(super) fn partitions(&self, keys: &[Key], context: &Context) -> Result<(Tree, Vec<PathBuf>)> {
        let mut tree = Tree::whole(&self.folder, context)?;
        let has_no_rows = |file: &mut DataFile| {
            let is_only_part = file.pairs.is_empty()
                && ShardName::of(&file.path).is_some_and(|name| (name.prefix, name.total) == (PART, 1));
            if !is_only_part {
                return false;
            }
            let mut scan = Scan::new(&file.path);
            scan.settings = (**context).clone();
            scan.num_rows().is_ok_and(|rows| rows == 0)
        };
        let empty = tree.files.extract_if(.., has_no_rows).map(|file| file.path).collect();
        tree.check(&Vec::from_iter(keys.iter().map(|key| &**key.field.name())), &*self.format, &self.inputs)?;
        Ok((tree, empty))
    }

    fn in_partitions(
        &self,
        keys: &[Key],
        deletes_others: bool,
        changes: &mut Changes,
        context: &Context,
    ) -> Result<Vec<PathBuf>> {
        let (tree, empty) = self.partitions(keys, context)?;
        if self.paths.is_empty() && !deletes_others {
            return Ok(Vec::new());
        }
        let mut keys = Keys::new(keys, &tree, deletes_others)?;
        changes.companions.extend(keys.type_files(&tree));
        let folders: HashSet<_> = self.paths.iter().filter_map(|path| path.parent()).collect();
        let mut partition = |pairs: &[(String, Option<String>)]| keys.partition(pairs.iter().map(|(_, value)| value));
        let below =
            folders.iter().filter(|_| !tree.files.is_empty()).filter_map(|it| it.strip_prefix(&self.folder).ok());
        let written: HashSet<_> = below.map(|folder| partition(&hive::pairs(folder))).collect();
        let replaced = tree.files.iter().filter(|file| deletes_others || written.contains(&partition(&file.pairs)));
        let stale = Vec::from_iter(replaced.map(|file| file.path.clone()).chain(empty));

        // pyarrow and Dask take the list of files from this, and would pass over the new ones.
        let summary = self.folder.join("_metadata");
        if self.format.name() == "parquet" && storage::find_file(&summary, context)?.is_some() {
            changes.companions.push((summary, None));
        }

        let real_root = storage::resolve(&self.folder)?;
        for folder in BTreeSet::from_iter(stale.iter().filter_map(|path| path.parent())) {
            let below = folder.strip_prefix(&self.folder).unwrap_or(folder);
            if !folders.contains(folder) && storage::resolve(folder)? != real_root.join(below) {
                let error = Error::invalid("a link leads to it, and files behind a link are not removed");
                return Err(error.in_file(folder.display()).with_hint("remove the link first"));
            }
        }
        Ok(stale)
    }
}

/// Says whether a name is only a number or an id, as Polars and pyarrow give, or is one of DuckDB's.
fn is_named_by_a_tool(path: &Path) -> bool {
    matches!(&*family(&registry::strip_extensions(path)), "" | "data") && names::stem(path) != "data"
}

enum Verdict {
    Replaced,
    /// The file may be an older copy or other data. The hint says how to settle that.
    Doubtful(&'static str),
}

/// Returns the sets of which `paths` has every shard, each with its prefix and suffix. Only such a set takes the place
/// of another.
fn whole_sets<'a>(paths: &[&'a Path]) -> HashMap<SetName, (&'a str, &'a str)> {
    let mut counts = HashMap::<_, u64>::new();
    for shard in paths.iter().filter_map(|path| ShardName::of(path)) {
        *counts.entry((shard.prefix, shard.suffix, shard.total)).or_default() += 1;
    }
    let whole = counts.into_iter().filter(|((.., total), count)| total == count);
    whole.map(|((prefix, suffix, _), _)| (SetName::new(prefix, suffix), (prefix, suffix))).collect()
}

/// Returns the files that are made from a data file and are wrong for any other: our index, and Hadoop's checksums.
fn derived_from(path: &Path) -> [PathBuf; 2] {
    let mut hidden = OsString::from(".");
    hidden.push(path.file_name().unwrap_or_default());
    [path.with_added_extension("idx"), path.with_file_name(hidden).with_added_extension("crc")]
}

/// Fails if the description of a dataset, such as that of TFDS, would no longer be true of its shards.
pub(super) fn check_described(written: &[Written], stale: &[PathBuf], context: &Context) -> Result<()> {
    let new_rows =
        written.iter().map(|file| (&file.path, Some(file.rows))).chain(stale.iter().map(|path| (path, None)));
    let mut folders = BTreeMap::<_, HashMap<_, _>>::new();
    for (path, rows) in new_rows.filter(|(path, _)| ShardName::of(path).is_some() && !names::is_part(path)) {
        folders.entry(path.parent().unwrap_or(path)).or_default().insert(storage::absolute(path)?, rows);
    }
    let formats = registry::all();
    for (folder, new_rows) in folders {
        for hooks in formats.iter().filter_map(|format| format.folder()) {
            // A description that cannot be read says nothing that could become untrue.
            let Ok(Some(dataset)) = hooks.dataset_at(folder, context) else { continue };
            for shard in dataset.listing(context)?.inputs {
                if let Some(&rows) = shard.path().and_then(|path| new_rows.get(path))
                    && (rows.is_none() || shard.expected_rows.is_some_and(|stated| Some(stated) != rows))
                {
                    let error =
                        Error::invalid("the dataset's description states the rows of this shard, and would be wrong");
                    return Err(error.in_file(shard.name()).with_hint("write to another folder"));
                }
            }
        }
    }
    Ok(())
}
