//! Looks at files and folders without changing them.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::{fs, io};

use super::{
    Child, Entry, Fingerprint, Mode, RandomAccess, Stamp, for_each, is_absent, is_url, or_current, remote, resolve,
};
use crate::base::context::Context;
use crate::base::error::{Error, Result};
use crate::base::hint::option;

impl Child {
    /// Tells without a further look, and so says yes for any link.
    pub fn may_be_folder(&self) -> bool {
        !self.is_file
    }

    pub fn entry(&self, context: &Context) -> Result<Entry> {
        self.entry.clone().map_or_else(|| stat(&self.path, context), Ok)
    }
}

pub(crate) fn stat(path: &Path, context: &Context) -> Result<Entry> {
    let local = || {
        Ok(match fs::metadata(or_current(path))? {
            metadata if metadata.is_dir() => Entry::Folder,
            metadata if metadata.is_file() => Entry::File(Stamp::from(&metadata)),
            _ => Entry::Special,
        })
    };
    if is_url(path) { remote::stat(path, context) } else { local() }.map_err(|error| error.in_file(path.display()))
}

/// Returns what `path` names, or `None` if there is nothing.
pub(crate) fn find(path: &Path, context: &Context) -> Result<Option<Entry>> {
    match stat(path, context) {
        Err(error) if is_absent(path, &error) => Ok(None),
        entry => entry.map(Some),
    }
}

/// Returns the stamp of the file at `path`, if there is one. It takes a request less than [`find`].
pub(crate) fn find_file(path: &Path, context: &Context) -> Result<Option<Stamp>> {
    if !is_url(path) {
        return Ok(if let Some(Entry::File(stamp)) = find(path, context)? { Some(stamp) } else { None });
    }
    match remote::head(path, context) {
        Err(error) if is_absent(path, &error) => Ok(None),
        stamp => stamp.map(Some).map_err(|error| error.in_file(path.display())),
    }
}

pub(crate) fn is_folder(path: &Path, context: &Context) -> Result<bool> {
    Ok(find(path, context)? == Some(Entry::Folder))
}

/// Lists a folder. `is_deep` says that the folders below will be listed too, which a store does in one go.
pub(crate) fn list(folder: &Path, is_deep: bool, context: &Context) -> Result<Vec<Child>> {
    let child = |entry: io::Result<fs::DirEntry>| {
        let entry = entry?;
        let (is_link, is_file) = entry.file_type().map_or((false, false), |kind| (kind.is_symlink(), kind.is_file()));
        Ok(Child { path: folder.join(entry.file_name()), entry: None, is_link, is_file })
    };
    let local = || fs::read_dir(or_current(folder))?.map(child).collect();
    let children = if is_url(folder) { remote::list(folder, is_deep, context) } else { local() };
    children.map_err(|error: Error| error.in_file(folder.display()))
}

/// Lists a folder that a write goes to, and which may not exist. `is_deep` is as for [`list`].
pub(crate) fn children(folder: &Path, is_deep: bool, context: &Context) -> Result<Vec<Child>> {
    match list(folder, is_deep, context) {
        Err(error) if error.is_denied() => {
            context.warn(format!("{} may not be listed, so what earlier writes left in it stays", folder.display()));
            Ok(Vec::new())
        }
        Err(error) if is_absent(folder, &error) => Ok(Vec::new()),
        children => children,
    }
}

/// Returns the paths of the [`children`] of a folder.
pub(crate) fn paths_in(folder: &Path, context: &Context) -> Result<Vec<PathBuf>> {
    Ok(children(folder, false, context)?.into_iter().map(|child| child.path).collect())
}

/// Says whether the file at `path` has this fingerprint, and is not the `old` one.
pub(crate) fn has_arrived(path: &Path, new: Fingerprint, old: Option<&Stamp>, context: &Context) -> Result<bool> {
    match find_file(path, context)? {
        Some(stamp) if stamp.len == new.bytes && Some(&stamp) != old => {
            Ok(Fingerprint::of(&RandomAccess::open(path, context)?)? == new)
        }
        _ => Ok(false),
    }
}

/// Returns the content of a small file, if there is one.
pub(crate) fn read(path: &Path, context: &Context) -> Result<Option<Vec<u8>>> {
    let read = |stamp: Stamp| {
        if !is_url(path) {
            return Ok(fs::read(path)?);
        }
        let mut bytes = Vec::new();
        remote::Object::open(path, &stamp, context)?.append(&mut bytes, std::iter::once(0..stamp.len))?;
        Ok(bytes)
    };
    find_file(path, context)?.map(read).transpose().map_err(|error: Error| error.in_file(path.display()))
}

/// Fails if one of `paths` is among `inputs` or is no regular file, and in [`Mode::Create`] if it exists at all.
pub(crate) fn check_replaceable<'a>(
    paths: &[PathBuf],
    inputs: impl Iterator<Item = &'a Path>,
    mode: Mode,
    context: &Context,
) -> Result<()> {
    let find = if mode == Mode::Replace { find_files } else { find_outputs };
    // What was no file at the first look may be one by now, from another writer.
    let is_file = |path: &Path| path.metadata().ok().map(|metadata| metadata.is_file());
    let found = paths.iter().zip(find(paths, context)?);
    let existing: Vec<_> = found.filter_map(|(path, file)| Some((path, file.is_some() || is_file(path)?))).collect();
    if existing.is_empty() {
        return Ok(());
    }
    let inputs: HashSet<_> = inputs.filter_map(|path| resolve(path).ok()).collect();
    for (path, is_file) in existing {
        let error = if !inputs.is_empty() && resolve(path).is_ok_and(|path| inputs.contains(&path)) {
            Error::invalid("the output would replace an input")
        } else if !is_file {
            Error::invalid("the output exists, and is not a regular file")
        } else if mode == Mode::Create {
            Error::output_exists()
        } else {
            continue;
        };
        return Err(error.in_file(path.display()));
    }
    Ok(())
}

/// Looks for files that must not be replaced. Unlike [`find_files`], it fails if a store will not tell.
pub(crate) fn find_outputs(paths: &[PathBuf], context: &Context) -> Result<Vec<Option<Stamp>>> {
    let find = |path: &PathBuf, context: &Context| {
        if is_url(path)
            && let Err(error) = remote::head(path, context)
            && error.is_denied()
        {
            return Err(error.in_file(path.display()).with_hint(format!(
                "check the credentials; {} writes without knowing whether it exists",
                option("overwrite").flag(true)
            )));
        }
        find_file(path, context)
    };
    for_each(paths, paths.iter().any(|path| is_url(path)), context, find)
}

/// Calls [`find_file`] for each path.
pub(crate) fn find_files(paths: &[PathBuf], context: &Context) -> Result<Vec<Option<Stamp>>> {
    for_each(paths, paths.iter().any(|path| is_url(path)), context, |path, context| find_file(path, context))
}
