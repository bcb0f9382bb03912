//! What a file system or a store says of a path.

use std::fs::Metadata;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, UNIX_EPOCH};

use serde::{Deserialize, Serialize};

use crate::base::error::{Error, ErrorKind};
use crate::base::url::is_url;

/// A stamp tells whether a file is still the one that was planned.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Stamp {
    pub len: u64,
    pub modified: Option<Duration>,
    pub e_tag: Option<Arc<str>>,
    #[cfg(feature = "object-store")]
    #[serde(skip)]
    pub copy: super::local_copy::LocalCopy,
}

impl From<&Metadata> for Stamp {
    fn from(metadata: &Metadata) -> Self {
        let modified = metadata.modified().ok().and_then(|time| time.duration_since(UNIX_EPOCH).ok());
        Self { len: metadata.len(), modified, ..Self::default() }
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
    pub(super) id: String,
    pub(super) parts: Vec<String>,
}

/// A child is one name in a folder. A store's listing also tells what it is.
#[derive(Debug, Clone)]
pub(crate) struct Child {
    pub path: PathBuf,
    pub(super) entry: Option<Entry>,
    pub is_link: bool,
    pub(super) is_file: bool,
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
