//! Works on files and folders, on this machine or in an object store. A URL travels as a `Path`.

mod fingerprint;
mod lock;
mod random_access;
#[cfg_attr(not(feature = "object-store"), path = "no_remote.rs")]
pub(crate) mod remote;

use std::collections::HashSet;
use std::fs::{self, File, Metadata};
use std::io;
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, UNIX_EPOCH};

use serde::{Deserialize, Serialize};

use crate::base::context::Context;
use crate::base::error::{Error, ErrorKind, Result};
use crate::base::hint::option;
use crate::base::parallel;
pub(crate) use crate::base::url::{is_url, is_web, with_slashes};
use crate::base::url::{split_url, usual_scheme};
pub(crate) use fingerprint::Fingerprint;
pub(crate) use lock::Lock;
pub(crate) use random_access::{RandomAccess, map_file, read_up_to};
pub(crate) use remote::forget_listings;

/// This many small requests run at once.
const REQUESTS: usize = 16;

/// A stamp tells whether a file is still the one that was planned.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Stamp {
    pub len: u64,
    pub modified: Option<Duration>,
    pub e_tag: Option<Arc<str>>,
}

impl From<&Metadata> for Stamp {
    fn from(metadata: &Metadata) -> Self {
        let modified = metadata.modified().ok().and_then(|time| time.duration_since(UNIX_EPOCH).ok());
        Self { len: metadata.len(), modified, e_tag: None }
    }
}

/// An entry says what a path names.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) enum Entry {
    File(Stamp),
    Folder,
    /// The path names a pipe or a device.
    Special,
}

/// The mode says what a write does if its file exists.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Mode {
    #[default]
    Replace,
    /// The write fails with `AlreadyExists`, even if the file appears at the last moment.
    Create,
}

/// This names a multipart upload and its parts, so that any process can complete it.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct UploadId {
    id: String,
    parts: Vec<String>,
}

/// A child is one name in a folder. A store's listing also tells what it is.
#[derive(Debug, Clone)]
pub(crate) struct Child {
    pub path: PathBuf,
    entry: Option<Entry>,
    pub is_link: bool,
    is_file: bool,
}

impl Child {
    /// Tells without a further look, and so says yes for any link.
    pub fn may_be_folder(&self) -> bool {
        !self.is_file
    }

    pub fn entry(&self, context: &Context) -> Result<Entry> {
        self.entry.clone().map_or_else(|| stat(&self.path, context), Ok)
    }
}

pub(crate) fn check_writable(path: &Path) -> Result<()> {
    if is_web(path) {
        return Err(Error::unsupported("a web server cannot be written to").in_file(path.display()));
    }
    if split_url(path).is_some_and(|(scheme, _)| scheme.eq_ignore_ascii_case("hf")) {
        return Err(Error::unsupported("the Hugging Face Hub cannot be written to").in_file(path.display()));
    }
    Ok(())
}

/// Returns true if a name from a file, joined to a folder, lies below that folder.
pub(crate) fn stays_inside(name: &str) -> bool {
    Path::new(name).components().all(|step| matches!(step, Component::Normal(_)))
}

pub(crate) fn ends_in_separator(path: &Path) -> bool {
    path.as_os_str().as_encoded_bytes().last().is_some_and(|&last| std::path::is_separator(last.into()))
}

pub(crate) fn or_current(folder: &Path) -> &Path {
    if folder.as_os_str().is_empty() { Path::new(".") } else { folder }
}

pub(crate) fn absolute(path: &Path) -> io::Result<PathBuf> {
    if is_url(path) { Ok(with_slashes(path)) } else { std::path::absolute(or_current(&without_dead_ends(path))) }
}

/// Drops each step into a missing folder that `..` takes back. With such a step, a path finds no file, yet names one
/// as soon as its folders are made.
pub(crate) fn without_dead_ends(path: &Path) -> PathBuf {
    if is_url(path) || !path.components().any(|step| step == Component::ParentDir) {
        return path.into();
    }
    let mut kept = PathBuf::new();
    for step in path.components() {
        if step == Component::ParentDir && kept.file_name().is_some() && kept.symlink_metadata().is_err() {
            kept.pop();
        } else {
            kept.push(step);
        }
    }
    if ends_in_separator(path) || path.ends_with("..") { or_current(&kept).join("") } else { kept }
}

/// Returns the canonical path. Links are followed in the part that exists, and each kind of store gets one scheme.
pub(crate) fn resolve(path: &Path) -> io::Result<PathBuf> {
    let path = absolute(path)?;
    if let Some((scheme, rest)) = split_url(&path) {
        return Ok(format!("{}://{rest}", usual_scheme(&scheme.to_ascii_lowercase())).into());
    }
    let resolved = path.ancestors().find_map(|known| {
        let mut resolved = fs::canonicalize(known).ok()?;
        resolved.extend(path.strip_prefix(known).ok()?);
        Some(resolved)
    });
    Ok(resolved.unwrap_or(path))
}

/// Returns the absolute path of the file that a write to `path` replaces, which is another if `path` is a link.
pub(crate) fn follow(path: &Path) -> io::Result<PathBuf> {
    if !is_url(path) && path.is_symlink() { resolve(path) } else { absolute(path) }
}

/// Returns true if a walk of `folder` that follows links would come to `path`, as far as the steps of `path` tell.
pub(crate) fn lies_in(path: &Path, folder: &Path) -> io::Result<bool> {
    let folder = resolve(folder)?;
    for above in absolute(path)?.ancestors() {
        if resolve(above)?.starts_with(&folder) {
            return Ok(true);
        }
        if above.ends_with("..") {
            break;
        }
    }
    Ok(false)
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

/// Returns true if looking at `path` failed because nothing is there. A store forbids looking at what is missing,
/// unless the caller may list it too.
pub(crate) fn is_absent(path: &Path, error: &Error) -> bool {
    match error.io_kind() {
        Some(io::ErrorKind::NotADirectory | io::ErrorKind::InvalidFilename) => true,
        Some(io::ErrorKind::PermissionDenied) => is_url(path),
        _ => error.kind() == ErrorKind::NotFound,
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

/// Makes an empty file, and the folders above it.
pub(crate) fn touch(path: &Path, context: &Context) -> Result<()> {
    context.fail_point()?;
    let local = || {
        let folder = resolve(path)?.with_file_name("");
        fs::create_dir_all(&folder)?;
        File::create(path).map(|_| sync_folder(&folder))
    };
    let made =
        if is_url(path) { remote::put(path, Vec::new(), Mode::Replace, context) } else { local().map_err(Error::from) };
    made.map_err(|error| error.in_file(path.display()))
}

/// Removes those of the files that exist.
pub(crate) fn remove(paths: &[PathBuf], context: &Context) -> Result<()> {
    let remove = |path: &PathBuf, context: &Context| {
        context.fail_point()?;
        let removed =
            if is_url(path) { remote::delete(path, context) } else { fs::remove_file(path).map_err(Error::from) };
        match removed {
            Err(error) if error.kind() != ErrorKind::NotFound => Err(error.in_file(path.display())),
            _ => Ok(()),
        }
    };
    for_each(paths, paths.iter().any(|path| is_url(path)), context, remove).map(drop)
}

/// Removes a folder if it is empty. Some stores keep one after its last object is gone.
pub(crate) fn remove_folder(folder: &Path, context: &Context) {
    if !is_url(folder) {
        let _ = fs::remove_dir(folder);
    } else if list(folder, false, context).is_ok_and(|children| children.is_empty()) {
        let _ = remote::delete(folder, context);
    }
}

/// Waits until the content of a file is on its disk.
pub(crate) fn sync_file(file: &File) -> io::Result<()> {
    let synced = file.sync_all();
    // There `sync_all` asks the drive to flush its cache, which network volumes refuse. SQLite falls back likewise.
    #[cfg(target_vendor = "apple")]
    let synced = synced.or_else(|error| {
        use rustix::io::Errno;
        match Errno::from_io_error(&error) {
            Some(Errno::NOTSUP | Errno::OPNOTSUPP | Errno::NOTTY | Errno::INVAL) => Ok(rustix::fs::fsync(file)?),
            _ => Err(error),
        }
    });
    synced
}

/// Syncs a folder and ignores a failure. Some systems cannot sync a folder, and the data is safe without it.
pub(crate) fn sync_folder(folder: &Path) {
    let _: io::Result<()> = File::open(folder).and_then(|folder| sync_file(&folder));
}

/// Runs small tasks in turn, or in parallel if they wait for a store.
pub(crate) fn for_each<T: Sync, R: Send>(
    items: &[T],
    is_remote: bool,
    context: &Context,
    work: impl Fn(&T, &Context) -> Result<R> + Sync,
) -> Result<Vec<R>> {
    if is_remote && items.len() > 1 {
        parallel::map(items, REQUESTS, context, work)
    } else {
        items.iter().map(|item| work(item, context)).collect()
    }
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
