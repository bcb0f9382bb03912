//! A complete file that waits for its name, in a form that can be stored for another process.

use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use tempfile::TempPath;

use crate::base::context::Context;
use crate::base::error::{Error, Result};
use crate::io::source::TEMPORARY_PREFIX;
use crate::io::storage::remote::{self, Upload};
use crate::io::storage::{self, Fingerprint, Mode, Stamp, UploadId};

/// A relative path in JSON. It is text with slashes, unless it is not Unicode.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(untagged)]
pub(crate) enum StoredPath {
    Text(String),
    Native(OsString),
}

impl StoredPath {
    pub fn new(path: &Path, folder: &Path) -> Self {
        let relative = path.strip_prefix(folder).unwrap_or(path);
        match relative.to_str() {
            Some(text) => Self::Text(text.replace(std::path::MAIN_SEPARATOR, "/")),
            None => Self::Native(relative.into()),
        }
    }

    pub fn as_path(&self) -> &Path {
        match self {
            Self::Text(text) => text.as_ref(),
            Self::Native(name) => name.as_ref(),
        }
    }

    pub fn stays_inside(&self) -> bool {
        self.as_path().file_name().is_some() && storage::stays_inside(&self.as_path().to_string_lossy())
    }
}

/// Each method takes the path that the file is to get. A `name` is relative to the folder which that path leads to.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Staged {
    /// A local file is renamed, which keeps its stamp.
    File { name: StoredPath, stamp: Stamp },
    /// An object is copied.
    Object { name: StoredPath, fingerprint: Fingerprint },
    /// An upload is completed.
    Upload { upload: UploadId, fingerprint: Fingerprint },
}

fn beside(path: &Path, name: &StoredPath) -> Result<PathBuf> {
    Ok(storage::follow(path)?.with_file_name(name.as_path()))
}

impl Staged {
    /// Describes the file or object at `now`.
    pub fn at(now: &Path, path: &Path, fingerprint: Option<Fingerprint>) -> Result<Self> {
        let name = StoredPath::new(&storage::follow(now)?, &storage::follow(path)?.with_file_name(""));
        Ok(match fingerprint.filter(|_| storage::is_url(path)) {
            Some(fingerprint) => Self::Object { name, fingerprint },
            None => Self::File { name, stamp: Stamp::from(&now.metadata()?) },
        })
    }

    /// Says whether this names a temporary file of ours. One that was read from a file could name any.
    pub fn is_temporary(&self) -> bool {
        let (Self::File { name, .. } | Self::Object { name, .. }) = self else { return true };
        name.stays_inside() && name.as_path().to_string_lossy().starts_with(TEMPORARY_PREFIX)
    }

    pub fn publish(&self, path: &Path, mode: Mode, context: &Context) -> Result<()> {
        context.fail_point()?;
        match self {
            Self::File { name, .. } => rename(&beside(path, name)?, &storage::follow(path)?, mode),
            Self::Object { .. } if mode == Mode::Create && storage::find_file(path, context)?.is_some() => {
                Err(Error::output_exists())
            }
            Self::Object { name, .. } => {
                remote::copy(&beside(path, name)?, path, context)?;
                self.discard(path, context).or_else(|error| if error.is_denied() { Ok(()) } else { Err(error) })
            }
            Self::Upload { upload, fingerprint } => {
                let mut upload = Upload::resume(path, upload, *fingerprint, context)?;
                let completed = upload.complete(mode, context);
                upload.abandon();
                completed
            }
        }
    }

    /// Says whether the file is at `path`, where a file with the stamp `old` was before.
    pub fn has_arrived(&self, path: &Path, old: Option<&Stamp>, context: &Context) -> Result<bool> {
        // Stamps are coarse, so the new file may have that of the old. A temporary file that is gone decides then.
        let old = if self.is_lost(path, context)? { None } else { old };
        match self {
            Self::File { stamp, .. } => {
                Ok(old != Some(stamp) && storage::find_file(path, context)?.as_ref() == Some(stamp))
            }
            Self::Object { fingerprint, .. } | Self::Upload { fingerprint, .. } => {
                storage::has_arrived(path, *fingerprint, old, context)
            }
        }
    }

    /// Says whether the temporary file is gone. A store does not tell that of an upload.
    pub fn is_lost(&self, path: &Path, context: &Context) -> Result<bool> {
        let (Self::File { name, .. } | Self::Object { name, .. }) = self else { return Ok(false) };
        Ok(storage::find_file(&beside(path, name)?, context)?.is_none())
    }

    /// Removes the file, unless it has its name already.
    pub fn discard(&self, path: &Path, context: &Context) -> Result<()> {
        match self {
            Self::File { name, .. } | Self::Object { name, .. } => storage::remove(&[beside(path, name)?], context),
            Self::Upload { upload, fingerprint } => Upload::resume(path, upload, *fingerprint, context)?.abort(),
        }
    }
}

fn rename(from: &Path, to: &Path, mode: Mode) -> Result<()> {
    if mode == Mode::Create {
        let mut temporary = TempPath::try_from_path(from)?;
        temporary.disable_cleanup(true);
        match temporary.persist_noclobber(to) {
            Ok(()) => return Ok(()),
            Err(_) if to.symlink_metadata().is_ok() => return Err(Error::output_exists()),
            // Some mounted buckets have neither an exclusive rename nor hard links.
            Err(_) => {}
        }
    }
    // On Windows the standard library can replace a file that is open, as that of an append is, and `persist` cannot.
    Ok(fs::rename(from, to)?)
}
