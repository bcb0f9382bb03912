//! The steps of a commit. They are stored before the first is taken, so that any process can finish or undo them.

use std::collections::{BTreeSet, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use serde::{Deserialize, Serialize};

use crate::base::context::Context;
use crate::base::error::{Error, ErrorKind, Result};
use crate::base::sync::lock;
use crate::io::output::{Staged, StoredPath, sync_folders};
use crate::io::storage::{self, Mode, Stamp};

/// Paths are relative to the folder of the marker, which each method takes as `base`.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Log {
    pub files: Vec<Put>,
    /// These follow the data, since a reader trusts a sidecar for the shards that are older.
    pub companions: Vec<Put>,
    pub removals: Vec<Removal>,
    /// These other markers go when the commit is complete.
    pub markers: Vec<StoredPath>,
    /// The old files are a mixture, which an earlier commit has left, so there is no way back.
    pub is_repair: bool,
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Put {
    pub path: StoredPath,
    pub staged: Staged,
    /// The file that is replaced has this stamp.
    pub old: Option<Stamp>,
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Removal {
    pub path: StoredPath,
    pub old: Stamp,
}

/// Says whether a step has failed for good, as it does if its staged file is gone, and so cannot take effect later.
pub(super) fn is_final(error: &Error) -> bool {
    matches!(error.kind(), ErrorKind::NotFound | ErrorKind::AlreadyExists) || error.is_denied()
}

impl Log {
    fn puts(&self) -> impl Iterator<Item = &Put> {
        self.files.iter().chain(&self.companions)
    }

    /// Returns every file that the commit writes or removes.
    pub fn paths<'a>(&'a self, base: &'a Path) -> impl Iterator<Item = PathBuf> + 'a {
        let removed = self.removals.iter().map(|removal| &removal.path);
        self.puts().map(|put| &put.path).chain(removed).map(|path| base.join(path.as_path()))
    }

    pub fn markers(&self, base: &Path) -> Vec<PathBuf> {
        self.markers.iter().map(|path| base.join(path.as_path())).collect()
    }

    /// Says whether the commit replaces and removes nothing.
    pub fn only_adds(&self) -> bool {
        !self.is_repair && self.removals.is_empty() && self.puts().all(|put| put.old.is_none())
    }

    /// Says whether a log that was read from a file may be acted on. It could have come with a download, so it may
    /// rename only our temporary files, and remove nothing outside its folder, through links either.
    pub fn is_confined(&self, base: &Path) -> bool {
        let Ok(real_base) = storage::resolve(base) else { return false };
        let is_inside = |path: &StoredPath| {
            let folder = storage::resolve(&base.join(path.as_path()).with_file_name(""));
            path.stays_inside() && folder.is_ok_and(|folder| folder.starts_with(&real_base))
        };
        let is_marker = |path: &StoredPath| path.stays_inside() && super::markers::is_marker(path.as_path());
        self.puts().all(|put| put.path.stays_inside() && put.staged.is_temporary())
            && self.puts().all(|put| put.old.is_some() || is_inside(&put.path))
            && self.removals.iter().all(|removal| is_inside(&removal.path))
            && self.markers.iter().all(is_marker)
    }

    /// Returns the steps that are left, or `None` if a file has been changed or lost meanwhile.
    pub fn rest(&self, base: &Path, context: &Context) -> Result<Option<Self>> {
        let (is_remote, mut rest) = (storage::is_url(base), self.clone());
        for puts in [&mut rest.files, &mut rest.companions] {
            let state = |put: &Put, context: &Context| {
                let path = base.join(put.path.as_path());
                let has_arrived = put.staged.has_arrived(&path, put.old.as_ref(), context)?;
                let can_arrive = || {
                    Ok::<_, Error>(
                        storage::find_file(&path, context)? == put.old && !put.staged.is_lost(&path, context)?,
                    )
                };
                Ok((has_arrived || can_arrive()?).then_some(has_arrived))
            };
            let Some(have_arrived) = Option::<Vec<_>>::from_iter(storage::for_each(puts, is_remote, context, state)?)
            else {
                return Ok(None);
            };
            let mut have_arrived = have_arrived.into_iter();
            puts.retain(|_| have_arrived.next() == Some(false));
        }
        let is_same = |(removal, now): (&Removal, Option<Stamp>)| now.is_none_or(|now| now == removal.old);
        Ok(self.removals.iter().zip(storage::find_files(&self.removed(base), context)?).all(is_same).then_some(rest))
    }

    fn removed(&self, base: &Path) -> Vec<PathBuf> {
        self.removals.iter().map(|removal| base.join(removal.path.as_path())).collect()
    }

    /// Gives the staged files their names. `mode` applies to the data.
    pub fn publish(&self, base: &Path, mode: Mode, context: &Context) -> Result<()> {
        let failure = Mutex::new(None);
        // The first file goes alone, which decides a race where there are no locks.
        let (first, others) = self.files.split_at(self.files.len().min(1));
        for (puts, mode) in [(first, mode), (others, mode), (&self.companions, Mode::Replace)] {
            // Requests that are under way must end, so that it is known what they have done.
            storage::for_each(puts, storage::is_url(base), context, |put, context| {
                let path = base.join(put.path.as_path());
                if lock(&failure).is_none()
                    && let Err(error) = put.staged.publish(&path, mode, context)
                    // Where locks do not reach all machines, a reader may have taken this step.
                    && !(error.kind() == ErrorKind::NotFound && put.staged.has_arrived(&path, put.old.as_ref(), context)?)
                {
                    lock(&failure).get_or_insert(error.in_file(path.display()));
                }
                Ok(())
            })?;
        }
        lock(&failure).take().map_or(Ok(()), Err)
    }

    /// Removes the stale files, once the new ones are safe.
    pub fn remove_stale(&self, base: &Path, context: &Context) -> Result<()> {
        let (written, removed) = (Vec::from_iter(self.paths(base).take(self.puts().count())), self.removed(base));
        sync_folders(written.iter());
        storage::remove(&removed, context)?;
        sync_folders(removed.iter());
        let kept: HashSet<_> = written.iter().flat_map(|path| path.ancestors()).collect();
        remove_empty_folders(&removed, |folder| folder != base && !kept.contains(folder), context);
        Ok(())
    }

    /// Says whether all old files are still there, so that the commit can be undone.
    pub fn is_reversible(&self, base: &Path, context: &Context) -> Result<bool> {
        let is_intact = |put: &Put| -> Result<_> {
            let path = base.join(put.path.as_path());
            Ok(storage::find_file(&path, context)? == put.old
                && !put.staged.has_arrived(&path, put.old.as_ref(), context)?)
        };
        for put in self.puts().filter(|put| put.old.is_some()) {
            if !is_intact(put)? {
                return Ok(false);
            }
        }
        let mut removals = self.removals.iter().zip(storage::find_files(&self.removed(base), context)?);
        Ok(!self.is_repair && removals.all(|(removal, now)| now.as_ref() == Some(&removal.old)))
    }

    /// Removes the staged files that have no name yet.
    pub fn discard(&self, base: &Path, context: &Context) -> Result<()> {
        let discard = |put: &&Put, context: &Context| put.staged.discard(&base.join(put.path.as_path()), context);
        storage::for_each(&Vec::from_iter(self.puts()), storage::is_url(base), context, discard).map(drop)
    }

    /// Removes all that a [reversible](Self::is_reversible) commit has added.
    pub fn undo(&self, base: &Path, context: &Context) -> Result<()> {
        let remove = |put: &&Put, context: &Context| {
            let path = base.join(put.path.as_path());
            // Once the staged file is gone, a request that was held up cannot publish it.
            put.staged.discard(&path, context)?;
            if put.old.is_none() && put.staged.has_arrived(&path, None, &context.without_listings())? {
                storage::remove(&[path], context)?;
            }
            Ok(())
        };
        // If this is interrupted, an attempt to finish the commit must fail at its first step.
        let puts = Vec::from_iter(self.puts());
        for puts in <[_; 2]>::from(puts.split_at(puts.len().min(1))) {
            storage::for_each(puts, storage::is_url(base), context, remove)?;
        }
        let paths = Vec::from_iter(self.paths(base));
        sync_folders(paths.iter());
        remove_empty_folders(&paths, |folder| folder != base, context);
        Ok(())
    }
}

/// Removes the folders above `paths` that are empty, as far up as `may_go` allows.
fn remove_empty_folders(paths: &[PathBuf], may_go: impl Fn(&Path) -> bool, context: &Context) {
    let above = paths.iter().flat_map(|path| path.ancestors().skip(1).take_while(|folder| may_go(folder)));
    for folder in BTreeSet::from_iter(above).into_iter().rev() {
        storage::remove_folder(folder, context);
    }
}
