//! Makes, removes and syncs files and folders.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use super::{Mode, for_each, is_url, list, remote, resolve};
use crate::base::context::Context;
use crate::base::error::{Error, ErrorKind, Result};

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
