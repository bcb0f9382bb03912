//! Names the files that stand beside data while it is replaced, and reads them.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::log::Log;
use crate::base::context::Context;
use crate::base::error::{Error, ErrorKind, Result};
use crate::io::output::{temporary_prefix, write_whole};
use crate::io::source::hive;
use crate::io::source::shards::ShardName;
use crate::io::storage::{self, Mode, Stamp};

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

/// The content of a marker. It is a stored format, in which each variant has its version in its name.
#[derive(Serialize, Deserialize)]
pub(super) enum Content {
    #[serde(rename = "log_v1")]
    Log(Log),
    /// The log is in the marker with this name, that many folders further up. Without one there, this means nothing.
    #[serde(rename = "link_v1")]
    Link { up: usize, name: String },
    /// The marker is empty, damaged or of a later version, and so tells only that its files may be mixed.
    #[serde(skip)]
    Unknown,
}

impl Content {
    /// Makes the content by which the marker `from` leads to the log in `to`.
    pub fn link(from: &Path, to: &Path) -> Self {
        let name = to.file_name().unwrap_or_default().to_string_lossy().into();
        Self::Link { up: from.iter().count().saturating_sub(to.iter().count()), name }
    }

    /// Returns `None` if the marker is not in force.
    pub fn read(marker: &Path, context: &Context) -> Result<Option<Self>> {
        let context = &context.without_listings();
        if in_force([marker.into()], context)?.is_empty() {
            return Ok(None);
        }
        match storage::read(marker, context) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
            json => Ok(json?.map(|json| serde_json::from_slice(&json).unwrap_or(Self::Unknown))),
        }
    }

    pub fn write(&self, marker: &Path, mode: Mode, context: &Context) -> Result<()> {
        let json = serde_json::to_vec(self).map_err(|error| Error::unsupported(error.to_string()))?;
        write_whole(marker, json.as_slice(), mode, context).map(drop)
    }

    /// Returns the marker that holds the log, for the content of `marker`.
    pub fn home(&self, marker: &Path) -> PathBuf {
        match self {
            Self::Link { up, name } if storage::stays_inside(name) && is_marker(name.as_ref()) => {
                marker.ancestors().nth(*up).unwrap_or(marker).with_file_name(name)
            }
            _ => marker.into(),
        }
    }
}
