//! A lock that processes share through a file, and that a killed process does not keep.

use std::fs::{self, File, TryLockError};
use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::is_url;
use super::remote::Lease;
use crate::base::context::Context;
use crate::base::error::{Error, Result};

const POLL: Duration = Duration::from_millis(5);

/// Dropping the lock releases it, and removes its file.
pub(crate) enum Lock {
    Local(File, PathBuf),
    Remote(Lease),
}

impl Lock {
    /// Waits until no other process holds the lock, or until `context` is interrupted.
    pub fn acquire(path: &Path, context: &Context) -> Result<Self> {
        let lock = if is_url(path) { Lease::acquire(path, context).map(Self::Remote) } else { local(path, context) };
        lock.map_err(|error| error.in_file(path.display()))
    }

    /// Fails if another process has taken this one for dead, and has taken the lock.
    pub fn check(&self) -> Result<()> {
        match self {
            Self::Local(..) => Ok(()),
            Self::Remote(lease) => lease.check(),
        }
    }
}

fn local(path: &Path, context: &Context) -> Result<Lock> {
    loop {
        let file = open(path)?;
        // Some file systems have no locks, and a write must work there too.
        while let Err(TryLockError::WouldBlock) = file.try_lock() {
            context.check_interrupt()?;
            std::thread::sleep(POLL);
        }
        // The last holder removes the file, and a lock on a removed file keeps nobody out.
        if is_at(&file, path) {
            return Ok(Lock::Local(file, path.into()));
        }
        context.check_interrupt()?;
    }
}

fn open(path: &Path) -> Result<File> {
    let mut options = File::options();
    #[cfg(unix)]
    {
        use rustix::fs::OFlags;
        let flags = OFlags::NOFOLLOW | OFlags::NONBLOCK;
        std::os::unix::fs::OpenOptionsExt::custom_flags(&mut options, flags.bits().cast_signed());
    }
    options.read(true);
    // NFS locks only a file that is open for writing, but the file may be another user's.
    match options.clone().write(true).create(true).truncate(false).open(path) {
        Err(denied) if denied.kind() == io::ErrorKind::PermissionDenied => options.open(path).map_err(|_| denied),
        opened => opened,
    }
    .map_err(Error::from)
}

#[cfg(unix)]
fn is_at(file: &File, path: &Path) -> bool {
    use std::os::unix::fs::MetadataExt;
    file.metadata().is_ok_and(|held| path.metadata().is_ok_and(|named| named.ino() == held.ino()))
}

#[cfg(not(unix))]
fn is_at(_: &File, path: &Path) -> bool {
    path.exists()
}

impl Drop for Lock {
    fn drop(&mut self) {
        if let Self::Local(file, path) = self {
            let _ = fs::remove_file(path);
            // Closing would not do, since a process that was forked meanwhile has the file open too.
            let _ = file.unlock();
        }
    }
}
