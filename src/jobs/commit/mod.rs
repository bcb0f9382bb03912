//! Changes several files as one, so that a reader gets all of the old data, all of the new, or an error.
//!
//! A commit takes a lock, looks at the folder under it, and stores its steps in a marker before it takes the first.
//! Whoever finds a marker whose lock is free finishes those steps. A commit that only adds files is undone instead, so
//! that running its write again adds them once.

mod log;
mod marker_content;
pub(crate) mod markers;
mod reading;
mod recovery;

use std::collections::{BTreeSet, HashSet};
use std::path::{Path, PathBuf};
use std::time::Duration;

use crate::base::context::Context;
use crate::base::error::{ErrorKind, Result};
use crate::io::output::{Changes, Staging, StoredPath, clear_temporaries, sync_folders};
use crate::io::storage::{self, Mode};
use log::{Log, Put, Removal};
use marker_content::Content;
use markers::{absolute, own_markers};
pub(crate) use reading::{check_readable, recent_additions};
use recovery::Locked;
pub(crate) use recovery::recover;

/// A commit that has begun goes on for this long after an interrupt. It is then left to the next process.
const GRACE: Duration = Duration::from_secs(10);

pub(crate) struct Commit<'a> {
    /// All files that the commit touches lie in or below this folder.
    pub folder: &'a Path,
    /// These are the new data files.
    pub files: &'a [PathBuf],
    /// The write has only named one file, so it needs no lock unless it changes more.
    pub is_one_file: bool,
    pub mode: Mode,
    /// Looks at the folder, and says what else must change. It may be called more than once.
    pub look: &'a dyn Fn(&Context) -> Result<Changes>,
    pub context: &'a Context,
}

impl Commit<'_> {
    pub fn run(&self, mut staging: Staging) -> Result<()> {
        let (base, files) = (storage::absolute(self.folder)?, absolute(self.files)?);
        if self.is_one_file && recovery::in_use(&files, &self.context.without_listings())?.is_empty() {
            let changes = (self.look)(&self.context.without_listings())?;
            if changes.stale.is_empty() && changes.companions.is_empty() {
                self.context.check_before_commit()?;
                return staging.publish_only(self.mode);
            }
        }
        // Uploads take long, and need no lock.
        staging.seal()?;
        let own = own_markers(&base, &files);
        let home = match Vec::from_iter(&own)[..] {
            [only] if only.parent() == Some(&base) => only.clone(),
            _ => markers::of_set(&base.join("files")),
        };
        let (mut wanted, mut guarded) = (BTreeSet::from([home.clone()]), files.clone());
        loop {
            let locked = Locked::acquire(&mut wanted, self.context)?;
            let context = &self.context.without_listings();
            // A commit under another marker may end at any time, so it must be waited for before the look. One that
            // starts later finds our lock.
            let count = wanted.len();
            wanted.extend(recovery::in_use(&guarded, context)?);
            if wanted.len() > count {
                continue;
            }
            let changes = (self.look)(context)?;
            let touched = [files.clone(), absolute(&changes.stale)?].concat();
            if !markers::covering(&touched).is_subset(&markers::covering(&guarded)) {
                guarded.extend(touched);
                continue;
            }
            let mut links = own_markers(&base, &touched);
            links.remove(&home);
            let log = self.log(&mut staging, changes, &base, &locked, context)?;
            self.context.check_before_commit()?;
            return self.apply(&mut staging, log, &home, links, &locked);
        }
    }

    /// Stages the companions, and lists the steps.
    fn log(
        &self,
        staging: &mut Staging,
        changes: Changes,
        base: &Path,
        locked: &Locked,
        context: &Context,
    ) -> Result<Log> {
        let (written, removed): (Vec<_>, Vec<_>) =
            changes.companions.iter().partition(|(_, content)| content.is_some());
        let removed = absolute(changes.stale.iter().chain(removed.into_iter().map(|(path, _)| path)))?;
        let companions = absolute(written.iter().map(|(path, _)| path))?;
        let (files, count) = (absolute(self.files)?, staging.len());
        let touched: HashSet<_> = files.iter().chain(&companions).chain(&removed).cloned().collect();
        locked.check_repairs(&touched, context)?;

        let paths = [&files[..count], &companions, &removed].concat();
        let mut stamps = storage::find_files(&paths, context)?.into_iter();
        // Only the holder of the lock writes these, so any temporary file for one is that of a dead process.
        clear_temporaries(&Vec::from_iter(companions.iter().chain(&locked.markers).cloned()), context)?;
        for (path, content) in written {
            staging.add(path, content.as_deref().unwrap_or_default())?;
        }
        let put = |((path, staged), old): ((PathBuf, _), _)| Put { path: StoredPath::new(&path, base), staged, old };
        let mut files = Vec::from_iter(staging.seal()?.into_iter().zip(stamps.by_ref()).map(put));
        let removal =
            |(path, old): (&PathBuf, Option<_>)| Some(Removal { path: StoredPath::new(path, base), old: old? });
        Ok(Log {
            companions: files.split_off(count),
            files,
            removals: removed.iter().zip(stamps).filter_map(removal).collect(),
            markers: Vec::new(),
            is_repair: !locked.stuck.is_empty(),
        })
    }

    fn apply(
        &self,
        staging: &mut Staging,
        mut log: Log,
        home: &Path,
        links: BTreeSet<PathBuf>,
        locked: &Locked,
    ) -> Result<()> {
        let (base, context) = (home.parent().unwrap_or(home), &self.context.with_grace(GRACE).without_listings());
        let steps = log.paths(base).count();
        if steps == staging.len() && steps <= 1 && !log.is_repair {
            locked.check()?;
            return staging.publish_only(if log.files.is_empty() { Mode::Replace } else { self.mode });
        }
        let stuck = Vec::from_iter(locked.stuck.iter().map(|(marker, _)| marker.clone()));
        let links = Vec::from_iter(links.into_iter().filter(|link| !stuck.contains(link)));
        let others = Vec::from_iter(links.iter().chain(&stuck).filter(|marker| *marker != home).cloned());
        log.markers = others.iter().filter(|path| path.starts_with(base)).map(|it| StoredPath::new(it, base)).collect();
        let mark = |marker: &Path, content: Content, context: &Context| {
            // A marker that is there by now has been cancelled or is stuck. One that comes later is another writer's.
            let is_there = storage::find_file(marker, context)?.is_some();
            content.write(marker, if is_there { Mode::Replace } else { Mode::Create }, context)
        };
        let link = |link: &PathBuf, context: &Context| mark(link, Content::link(link, home), context);
        storage::for_each(&links, storage::is_url(base), context, link)?;
        locked.check()?;
        let marked = mark(home, Content::Log(log.clone()), context);
        // After a failure the marker may be there all the same, and it would need the files.
        let made_folders = if marked.as_ref().is_err_and(log::is_final) { return marked } else { staging.keep() };
        sync_folders(made_folders.iter());

        if let Err(error) = marked.and_then(|()| log.publish(base, self.mode, context)) {
            // A request that has failed may still reach a store, and replace an object after we have looked.
            let is_over = !storage::is_url(base) || log::is_final(&error) || log.only_adds();
            if is_over && error.kind() != ErrorKind::Interrupted && locked.check().is_ok() {
                // If this fails too, the marker stays for the next process.
                let _ = recovery::undo(&log, home, context);
            }
            return Err(error);
        }
        locked.check()?;
        log.remove_stale(base, context)?;
        locked.check()?;
        markers::lift(&[home.into()], context)?;
        // The commit is complete, and what is left of it harms no reader.
        let _ = locked.discard_stuck(context);
        let lifted = markers::lift(&others, context);
        if log.is_repair { lifted } else { Ok(()) }
    }
}
