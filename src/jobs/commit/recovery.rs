//! Takes the locks of markers, and deals with the commits that dead processes have left in them.

use std::collections::{BTreeSet, HashSet};
use std::path::{Path, PathBuf};

use super::log::{self, Log};
use super::marker_content::Content;
use super::markers;
use crate::base::context::Context;
use crate::base::error::{Error, Result};
use crate::io::source::names::NamePattern;
use crate::io::source::{Listing, ListingOptions, hive};
use crate::io::storage::{self, Lock, Mode};

/// Waits for, finishes or undoes the commits that a write of `files` into `folder` would meet at its own markers.
pub(crate) fn recover(folder: &Path, files: &[PathBuf], context: &Context) -> Result<()> {
    let (base, files) = (storage::absolute(folder)?, markers::absolute(files)?);
    let mut covering = markers::own_markers(&base, &files);
    covering.extend(hive::partitioned_folders(&base.join("file")).chain([&*base]).map(markers::of_partitions));
    let mut found = BTreeSet::from_iter(markers::in_force(covering, context)?);
    if !found.is_empty() {
        Locked::acquire(&mut found, context)?;
        storage::forget_listings(context);
    }
    Ok(())
}

/// Returns the markers for these absolute paths that exist, or that another process may be about to write.
pub(super) fn in_use(paths: &[PathBuf], context: &Context) -> Result<Vec<PathBuf>> {
    let covering = markers::covering(paths);
    let locks = storage::find_files(&Vec::from_iter(covering.iter().map(|it| markers::lock_of(it))), context)?;
    let (locked, others): (Vec<_>, Vec<_>) = covering.into_iter().zip(locks).partition(|(_, lock)| lock.is_some());
    let marked = markers::in_force(others.into_iter().map(|(marker, _)| marker), context)?;
    Ok(locked.into_iter().map(|(marker, _)| marker).chain(marked).collect())
}

/// The locks of some markers, of which none is left in force unless it is stuck.
pub(super) struct Locked {
    locks: Vec<Lock>,
    pub markers: Vec<PathBuf>,
    /// These commits can be neither finished nor undone. Each comes with its log, if it has one.
    pub stuck: Vec<(PathBuf, Option<Log>)>,
}

impl Locked {
    /// Takes the locks of `wanted`, to which it adds the markers that those link to.
    pub fn acquire(wanted: &mut BTreeSet<PathBuf>, context: &Context) -> Result<Self> {
        loop {
            // All processes take locks in one order, so none waits for another that waits for it.
            let locks = wanted.iter().map(|marker| Lock::acquire(&markers::lock_of(marker), context));
            let locks = locks.collect::<Result<_>>()?;
            let mut found = Vec::new();
            for marker in wanted.iter() {
                found.extend(Content::read(marker, context)?.map(|content| (marker.clone(), content)));
            }
            let count = wanted.len();
            wanted.extend(found.iter().map(|(marker, content)| content.home(marker)));
            if wanted.len() == count {
                let mut locked = Self { locks, markers: wanted.iter().cloned().collect(), stuck: Vec::new() };
                return locked.settle(found, &context.without_listings()).map(|()| locked);
            }
        }
    }

    fn settle(&mut self, found: Vec<(PathBuf, Content)>, context: &Context) -> Result<()> {
        let mut links = Vec::new();
        for (marker, content) in found {
            match content {
                Content::Link { .. } => links.push((content.home(&marker), marker)),
                Content::Log(log) if log.is_confined(folder_of(&marker)) => {
                    let is_settled = (log.only_adds() && undo(&log, &marker, context).or_else(no_if_final)?)
                        || finish(&log, &marker, context).or_else(no_if_final)?
                        || undo(&log, &marker, context).or_else(no_if_final)?;
                    if !is_settled {
                        self.stuck.push((marker, Some(log)));
                    }
                }
                Content::Log(_) | Content::Unknown => self.stuck.push((marker, None)),
            }
        }
        links.retain(|(home, _)| self.stuck.iter().all(|(stuck, _)| stuck != home));
        markers::lift(&Vec::from_iter(links.into_iter().map(|(_, link)| link)), context)
    }

    pub fn check(&self) -> Result<()> {
        self.locks.iter().try_for_each(Lock::check)
    }

    /// Fails unless a write that touches these files replaces all that the stuck commits may have mixed.
    pub fn check_repairs(&self, touched: &HashSet<PathBuf>, context: &Context) -> Result<()> {
        for (marker, log) in &self.stuck {
            let doubtful = match log {
                Some(log) => log.paths(folder_of(marker)).collect(),
                None => marked_files(marker, touched, context),
            };
            let untouched = Vec::from_iter(doubtful.into_iter().filter(|path| !touched.contains(path)));
            if let Some((path, _)) =
                untouched.iter().zip(storage::find_files(&untouched, context)?).find(|it| it.1.is_some())
            {
                let message =
                    format!("an interrupted write cannot be finished, and this one leaves {}", path.display());
                return Err(Error::corrupt(message)
                    .in_file(marker.display())
                    .with_hint("write all of its files again, or check them and remove the marker"));
            }
        }
        Ok(())
    }

    /// Removes what the stuck commits had staged, and their links.
    pub fn discard_stuck(&self, context: &Context) -> Result<()> {
        self.stuck.iter().try_for_each(|(marker, log)| {
            let Some(log) = log else { return Ok(()) };
            log.discard(folder_of(marker), context)?;
            markers::lift(&log.markers(folder_of(marker)), context)
        })
    }
}

fn no_if_final(error: Error) -> Result<bool> {
    if log::is_final(&error) { Ok(false) } else { Err(error) }
}

pub(super) fn folder_of(marker: &Path) -> &Path {
    marker.parent().unwrap_or(marker)
}

/// Returns the files that a marker without a log stands for, as far as they are named like those of a new write.
fn marked_files(marker: &Path, new: &HashSet<PathBuf>, context: &Context) -> Vec<PathBuf> {
    let options = ListingOptions { is_lenient: true, ..ListingOptions::default() };
    let listing = Listing::new(&[folder_of(marker).into()], &options, &context.with_warning_handler(|_| {}));
    let patterns: HashSet<_> = new.iter().map(|path| NamePattern::of(path)).collect();
    let is_marked =
        |path: &PathBuf| patterns.contains(&NamePattern::of(path)) && markers::covering([path]).contains(marker);
    let inputs = listing.map(|listing| listing.inputs).unwrap_or_default();
    inputs.iter().filter_map(|input| input.path().map(Path::to_owned)).filter(is_marked).collect()
}

/// Takes the steps that are left of a commit. Returns false if somebody else has changed its files.
pub(super) fn finish(log: &Log, marker: &Path, context: &Context) -> Result<bool> {
    let base = folder_of(marker);
    let Some(rest) = log.rest(base, context)? else { return Ok(false) };
    rest.publish(base, Mode::Replace, context)?;
    log.remove_stale(base, context)?;
    // A file may have got its name and still have its temporary one.
    let _ = log.discard(base, context);
    lift_all(log, marker, context).map(|()| true)
}

/// Takes back a commit. Returns false if it has gone too far for that.
pub(super) fn undo(log: &Log, marker: &Path, context: &Context) -> Result<bool> {
    let base = folder_of(marker);
    if !log.is_reversible(base, &context.without_listings())? {
        return Ok(false);
    }
    log.undo(base, context)?;
    lift_all(log, marker, context).map(|()| true)
}

/// The marker with the log goes first, since a link means nothing without it.
fn lift_all(log: &Log, marker: &Path, context: &Context) -> Result<()> {
    markers::lift(&[marker.into()], context)?;
    markers::lift(&log.markers(folder_of(marker)), context)
}
