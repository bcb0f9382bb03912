//! Names the files that stand beside data while it is replaced, and finds those that are in force.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use crate::base::context::Context;
use crate::base::error::Result;
use crate::io::output::temporary_prefix;
use crate::io::source::hive;
use crate::io::source::shards::ShardName;
use crate::io::storage::{self, Stamp};

const EXTENSION: &str = "incomplete";

/// Returns the marker of the set of `path`. Files that are not shards share one.
pub(super) fn of_set(path: &Path) -> PathBuf {
    path.with_file_name(format!("_{}.{EXTENSION}", ShardName::of(path).map_or("files", |name| name.prefix)))
}

/// Returns the marker of all the hive folders in `folder`.
pub(super) fn of_partitions(folder: &Path) -> PathBuf {
    folder.join(format!("_partitions.{EXTENSION}"))
}

/// Returns the marker that exists until a resumable conversion to the set is finished. No other write removes it.
pub(crate) fn of_job(path: &Path) -> PathBuf {
    of_set(path).with_extension("unfinished")
}

pub(super) fn is_marker(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension == EXTENSION)
        && path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"_"))
}

/// Returns every marker that could stand for one of these absolute paths.
pub(super) fn covering<'a>(paths: impl IntoIterator<Item = &'a PathBuf>) -> BTreeSet<PathBuf> {
    let mut paths: Vec<_> = paths.into_iter().collect();
    paths.dedup_by_key(|path| (path.parent(), ShardName::of(path).map(|name| name.prefix)));
    paths
        .into_iter()
        .flat_map(|path| hive::partitioned_folders(path).map(of_partitions).chain([of_set(path)]))
        .collect()
}

/// Returns the lock that a process holds while `marker` has its log.
pub(super) fn lock_of(marker: &Path) -> PathBuf {
    marker.with_file_name(format!("{}.lock", temporary_prefix(marker).trim_end_matches('-')))
}

/// Returns the file that cancels a marker, for a writer that may not delete.
fn cancellation_of(marker: &Path) -> PathBuf {
    marker.with_added_extension("done")
}

/// Returns those of the markers that exist, and have not been cancelled since.
pub(super) fn in_force(markers: impl IntoIterator<Item = PathBuf>, context: &Context) -> Result<Vec<PathBuf>> {
    let (markers, mut found) = (Vec::from_iter(markers), Vec::new());
    for (marker, stamp) in markers.iter().zip(storage::find_files(&markers, context)?) {
        let is_older = |done: Stamp| done.modified < stamp.as_ref().and_then(|stamp| stamp.modified);
        if stamp.is_some() && storage::find_file(&cancellation_of(marker), context)?.is_none_or(is_older) {
            found.push(marker.clone());
        }
    }
    Ok(found)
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

/// Returns the markers that a commit in `base` sets, so that a reader of any of `paths` finds one.
pub(super) fn own_markers(base: &Path, paths: &[PathBuf]) -> BTreeSet<PathBuf> {
    let marker = |path: &PathBuf| match hive::partitioned_folders(path).take_while(|it| it.starts_with(base)).last() {
        Some(folder) => of_partitions(folder),
        None => of_set(path),
    };
    paths.iter().map(marker).collect()
}

pub(super) fn absolute<'a>(paths: impl IntoIterator<Item = &'a PathBuf>) -> Result<Vec<PathBuf>> {
    paths.into_iter().map(|path| Ok(storage::absolute(path)?)).collect()
}
