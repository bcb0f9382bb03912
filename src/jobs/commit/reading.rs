//! Keeps a reader from mixing the files of a commit that is under way or was interrupted.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant, UNIX_EPOCH};

use super::marker_content::Content;
use super::markers;
use super::recovery::{finish, folder_of};
use crate::base::context::Context;
use crate::base::error::{Error, ErrorKind, Result};
use crate::base::hint::option;
use crate::io::source::Listing;
use crate::io::source::shards::ShardName;
use crate::io::storage::{self, Lock};

/// A reader waits this long for a writer that holds its lock.
const PATIENCE: Duration = Duration::from_secs(60);
/// A file has the time at which it was written, and its commit is taken to follow within this long.
const LONGEST_WRITE: Duration = Duration::from_secs(24 * 60 * 60);

/// Returns the shards in subfolders that a commit may have added while they were listed.
///
/// Folders are listed in turn, so a whole commit may fall between two of them and show no marker. Only a second listing
/// with the same shards proves that none did.
pub(crate) fn recent_additions(listing: &Listing) -> Vec<PathBuf> {
    let since = UNIX_EPOCH.elapsed().unwrap_or_default().saturating_sub(LONGEST_WRITE);
    let recent = listing.inputs.iter().filter(|it| it.is_found && it.stamp().and_then(|it| it.modified) > Some(since));
    let is_below = |path: &&Path| path.parent() != listing.root.as_deref() && ShardName::of(path).is_some();
    recent.filter_map(|input| input.path()).filter(is_below).map(Path::to_owned).collect()
}

/// Returns false if a commit has changed the files of `listing`, so that they must be listed again.
///
/// The files of a commit that only adds are left out, which gives the old data. Any other commit is waited for, and
/// is finished here if its writer has died. Otherwise a job that rewrites its own source could never be run again.
pub(crate) fn check_readable(listing: &mut Listing, ignores_jobs: bool, context: &Context) -> Result<bool> {
    let paths = listing.inputs.iter().filter_map(|input| input.path()).filter(|path| !storage::is_web(path));
    let mut paths = Vec::from_iter(paths.map(Path::to_owned));
    // A link to a partition leads past the marker that stands above it.
    let mut real_folders = HashMap::new();
    for folder in HashSet::<_>::from_iter(paths.iter().filter(|path| !storage::is_url(path)).map(|it| folder_of(it))) {
        real_folders.extend(Some((folder.to_owned(), storage::resolve(folder)?)).filter(|(_, real)| real != folder));
    }
    let real = |path: &Path| Some(real_folders.get(folder_of(path))?.join(path.file_name()?));
    paths.extend(Vec::from_iter(paths.iter().filter_map(|path| real(path))));
    let covering = markers::covering(&paths);
    let of_jobs = BTreeSet::from_iter(paths.iter().filter(|_| !ignores_jobs).map(|path| markers::of_job(path)));
    let found = markers::in_force(of_jobs.iter().chain(&covering).cloned(), context)?;
    if let Some(marker) = found.iter().find(|marker| of_jobs.contains(*marker)) {
        let error = Error::corrupt("this marks the outputs of a conversion that is not finished");
        return Err(error
            .in_file(marker.display())
            .with_hint(format!("finish it with {}", option("resume").flag(true))));
    }
    // A marker that the listing saw may be gone by now, and the files would then be those of the middle of a commit.
    for marker in listing.skipped.iter().filter_map(|input| input.path()).filter(|path| covering.contains(*path)) {
        if storage::find_file(marker, context)?.is_none() {
            return Ok(false);
        }
    }

    let folders: HashSet<_> = paths.iter().filter_map(|path| path.parent()).collect();
    for marker in found {
        let Some(content) = Content::read(&marker, context)? else { return Ok(false) };
        let home = content.home(&marker);
        let content = if home == marker { Some(content) } else { Content::read(&home, context)? };
        let base = folder_of(&home);
        match content {
            None | Some(Content::Link { .. }) => {}
            // Earlier releases left such a marker if a job was killed in its last step.
            Some(Content::Unknown) if ignores_jobs => {}
            Some(Content::Unknown) => return Err(partly_replaced(&home)),
            Some(Content::Log(log)) if log.only_adds() => {
                let added: HashSet<_> = log.paths(base).collect();
                let is_added = |path: &Path| added.contains(path) || real(path).is_some_and(|it| added.contains(&it));
                listing.inputs.retain(|input| !input.path().is_some_and(is_added));
                if listing.inputs.is_empty() {
                    let error = Error::not_found("this marks files whose write is not finished");
                    return Err(error.in_file(home.display()).with_hint(RUN_AGAIN));
                }
            }
            Some(Content::Log(log)) => {
                if log.paths(base).any(|path| folders.contains(folder_of(&path))) {
                    return wait_or_finish(&home, context).map(|()| false);
                }
            }
        }
    }
    Ok(true)
}

const RUN_AGAIN: &str = "let the write finish, or run it again";

fn partly_replaced(marker: &Path) -> Error {
    Error::corrupt("this marks a set of files that is only partly replaced, and may mix old rows with new")
        .in_file(marker.display())
        .with_hint(RUN_AGAIN)
}

fn wait_or_finish(marker: &Path, context: &Context) -> Result<()> {
    let (start, outer) = (Instant::now(), context.clone());
    let patient = context.with_interrupt(move || start.elapsed() > PATIENCE || outer.check_interrupt().is_err());
    let settle = || {
        storage::check_writable(marker)?;
        let _lock = Lock::acquire(&markers::lock_of(marker), &patient)?;
        match Content::read(marker, context)? {
            Some(Content::Log(log)) if !log.only_adds() => {
                Ok(log.is_confined(folder_of(marker)) && finish(&log, marker, &context.without_listings())?)
            }
            _ => Ok(true),
        }
    };
    match settle() {
        Ok(true) => Ok(()),
        Ok(false) => Err(partly_replaced(marker)),
        Err::<_, Error>(error) if error.kind() == ErrorKind::Interrupted => {
            context.check_interrupt().and(Err(partly_replaced(marker)))
        }
        Err(error) => Err(partly_replaced(marker).remarking(format!("finishing that failed: {error}"))),
    }
}
