//! Handles shard names such as `train-00003-of-00128`, and the shorthand `train@128`.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use crate::base::context::Context;
use crate::base::error::{Error, Result, list_some};
use crate::base::hint::option;
use crate::io::storage;

/// The five digits of a shard name count no further than this.
pub(crate) const MAX_SHARDS: u64 = 99_999;

#[derive(Debug, PartialEq, Eq)]
pub(crate) struct ShardName<'a> {
    pub prefix: &'a str,
    pub index: u64,
    pub total: u64,
    pub suffix: &'a str,
    digits: usize,
}

fn split_digits(text: &str) -> (&str, &str) {
    text.split_at(text.bytes().take_while(u8::is_ascii_digit).count())
}

impl<'a> ShardName<'a> {
    pub fn of(path: &'a Path) -> Option<Self> {
        let (before, after) = path.file_name()?.to_str()?.rsplit_once("-of-")?;
        let (prefix, index) = before.rsplit_once('-')?;
        let (total, suffix) = split_digits(after);
        Some(Self { prefix, index: index.parse().ok()?, total: total.parse().ok()?, suffix, digits: index.len() })
    }
}

/// Question marks stand for a total that is not yet known.
pub(crate) fn shard_name(prefix: &str, index: usize, total: Option<usize>, suffix: &str) -> String {
    let total = total.map_or("?????".into(), |total| format!("{total:05}"));
    format!("{prefix}-{index:05}-of-{total}{suffix}")
}

/// A set is spelled `prefix@total` or `prefix@*`, with an optional suffix such as `.gz`.
pub(crate) struct ShardSet<'a> {
    pub prefix: &'a str,
    pub total: Option<u64>,
    pub suffix: &'a str,
}

impl<'a> ShardSet<'a> {
    pub fn of(path: &'a Path) -> Option<Self> {
        let (prefix, after) = path.file_name()?.to_str()?.rsplit_once('@')?;
        let (total, suffix) = match (after.strip_prefix('*'), split_digits(after)) {
            (Some(suffix), _) => (None, suffix),
            (None, (total, suffix)) => (Some(total.parse().ok()?), suffix),
        };
        (suffix.is_empty() || suffix.starts_with('.')).then_some(Self { prefix, total, suffix })
    }

    pub fn contains(&self, name: &ShardName) -> bool {
        self.resembles(name) && name.suffix == self.suffix && self.total.is_none_or(|total| total == name.total)
    }

    pub fn resembles(&self, name: &ShardName) -> bool {
        name.prefix == self.prefix
    }
}

/// Returns the marker that exists while the set of `path` is replaced. Files that are not shards share one.
pub(crate) fn marker_of(path: &Path) -> PathBuf {
    path.with_file_name(format!("_{}.incomplete", ShardName::of(path).map_or("files", |name| name.prefix)))
}

/// Returns the marker that exists until a resumable conversion to the set is finished. No other write removes it.
pub(crate) fn job_marker_of(path: &Path) -> PathBuf {
    marker_of(path).with_extension("unfinished")
}

/// Returns the marker that exists while the hive folders in `folder` are replaced.
pub(crate) fn partitions_marker_in(folder: &Path) -> PathBuf {
    folder.join("_partitions.incomplete")
}

/// Returns the folders that `path` may be a partition of.
fn partitioned_folders(path: &Path) -> impl Iterator<Item = &Path> {
    let is_hive = |folder: &&Path| folder.file_name().is_some_and(|name| name.as_encoded_bytes().contains(&b'='));
    path.ancestors().skip(1).take_while(is_hive).filter_map(Path::parent)
}

/// Returns the file that cancels a marker, for a writer that may not delete.
fn cancellation_of(marker: &Path) -> PathBuf {
    marker.with_added_extension("done")
}

/// Says of each marker whether it exists, and has not been cancelled since.
pub(crate) fn are_in_force(markers: &[PathBuf], context: &Context) -> Result<Vec<bool>> {
    let is_in_force = |(marker, stamp): (&PathBuf, Option<storage::Stamp>)| match stamp {
        Some(set) => {
            Ok(storage::find_file(&cancellation_of(marker), context)?.is_none_or(|done| done.modified < set.modified))
        }
        None => Ok(false),
    };
    markers.iter().zip(storage::find_files(markers, context)?).map(is_in_force).collect()
}

/// Removes markers, or cancels them in a store that lets this writer put but not delete.
pub(crate) fn lift(markers: &[PathBuf], context: &Context) -> Result<()> {
    match storage::remove(markers, context) {
        Err(error) if error.is_denied() && markers.iter().all(|marker| storage::is_url(marker)) => {
            markers.iter().try_for_each(|marker| storage::touch(&cancellation_of(marker), context))
        }
        removed => removed,
    }
}

/// Fails if a write is replacing some of `paths`, or was stopped while it did.
pub(super) fn check_unmarked<'a>(paths: impl Iterator<Item = &'a Path>, context: &Context) -> Result<()> {
    let mut paths: Vec<_> = paths.filter(|path| !storage::is_web(path)).collect();
    paths.dedup_by_key(|path| (path.parent(), ShardName::of(path).map(|name| name.prefix)));
    let markers = paths.into_iter().flat_map(|path| {
        partitioned_folders(path).map(partitions_marker_in).chain([marker_of(path), job_marker_of(path)])
    });
    let markers = Vec::from_iter(markers.collect::<BTreeSet<_>>());
    let Some((marker, _)) = markers.iter().zip(are_in_force(&markers, context)?).find(|(_, is_marked)| *is_marked)
    else {
        return Ok(());
    };
    let error = if marker.extension().is_some_and(|extension| extension == "unfinished") {
        Error::corrupt("this marks the outputs of a conversion that is not finished")
            .with_hint(format!("finish it with {}", option("resume").flag(true)))
    } else {
        Error::corrupt("this marks a set of files that is only partly replaced, and may mix old rows with new")
            .with_hint("let the write finish, or run it again")
    };
    Err(error.in_file(marker.display()))
}

/// Fails if the shards among `paths` leave a gap in their set.
pub(crate) fn check_complete<'a>(paths: impl Iterator<Item = &'a Path>) -> Result<()> {
    let names: Vec<_> = paths.filter_map(|path| Some((path.parent(), ShardName::of(path)?))).collect();
    // Suffixes may differ within a set, as hashes do. They tell sets apart only where a number comes twice.
    let (mut numbers, mut doubled) = (BTreeSet::new(), BTreeSet::new());
    for (folder, ShardName { prefix, total, index, .. }) in &names {
        if !numbers.insert((*folder, *prefix, *total, *index)) {
            doubled.insert((*folder, *prefix, *total));
        }
    }
    let mut sets = BTreeMap::new();
    for (folder, name) in names {
        let (index, stem) = (name.index, (folder, name.prefix, name.total));
        let key = (stem, doubled.contains(&stem).then_some(name.suffix));
        sets.entry(key).or_insert((name, BTreeSet::new())).1.insert(index);
    }
    for (((folder, prefix, total), _), (ShardName { suffix, digits, .. }, present)) in sets {
        // Some writers count from one.
        let first = u64::from(!present.contains(&0) && present.contains(&total));
        let expected = first..total.saturating_add(first);
        let count = total - present.range(expected.clone()).count() as u64;
        if count > 0 {
            let missing = expected
                .filter(|index| !present.contains(index))
                .map(|index| format!("{prefix}-{index:0digits$}-of-{total:0digits$}{suffix}"));
            let message = format!("{count} of {total} shards are missing: {}", list_some(missing, count as usize));
            let set = folder.unwrap_or(Path::new("")).join(format!("{prefix}@{total}{suffix}"));
            return Err(Error::not_found(message)
                .in_file(set.display())
                .with_hint(format!("{} reads the rest", option("allow_missing_shards").flag(true))));
        }
    }
    Ok(())
}
