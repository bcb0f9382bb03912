//! Resolves names to files. A name may be a glob, a shard set, a folder or a split.

mod expand;
pub(crate) mod hive;
pub(crate) mod links;
pub(crate) mod names;
pub(crate) mod shards;
pub(crate) mod splits;

use std::collections::HashSet;
use std::fmt;
use std::io::Read;
use std::path::{Path, PathBuf};

use arrow_buffer::Buffer;

use crate::base::storage_options::StorageOptions;
pub(crate) use crate::base::url::expand_home;
use crate::io::input::Input;
pub(crate) use expand::{Listing, ListingOptions, TEMPORARY_PREFIX, listing_setters};

/// A source says where data comes from.
///
/// Strings and paths convert into a source. One may name a file, a folder, a glob, or a set of
/// shards such as `train@128`, here or behind a URL; a path that exists is always read as itself.
#[derive(Clone)]
pub struct Source(Origin);

#[derive(Clone)]
enum Origin {
    Pattern(PathBuf),
    Ready(Input),
}

impl Source {
    /// Makes a source from the content of one file. Messages call it `<bytes>`.
    pub fn bytes(bytes: impl Into<Buffer>) -> Self {
        Self(Origin::Ready(Input::memory(bytes.into())))
    }

    /// Returns the path, glob or shard set that the source names.
    pub(crate) fn pattern(&self) -> Option<PathBuf> {
        if let Origin::Pattern(pattern) = &self.0 { Some(expand_home(pattern)) } else { None }
    }

    #[cfg(feature = "cli")]
    pub(crate) fn is_stream(&self) -> bool {
        match &self.0 {
            Origin::Pattern(path) => path.metadata().is_ok_and(|found| !found.is_file() && !found.is_dir()),
            Origin::Ready(input) => input.size().is_none(),
        }
    }

    pub(crate) fn redact(&mut self, options: &mut StorageOptions, plain: &HashSet<PathBuf>) {
        if let Origin::Pattern(pattern) = &mut self.0 {
            options.redact(pattern, plain);
        }
    }

    /// Makes a source from a stream that can be read once. Messages call it `name`.
    ///
    /// What schema inference takes from it stays in memory until the rows are read.
    pub fn reader(name: &str, reader: impl Read + Send + 'static) -> Self {
        Self(Origin::Ready(Input::stream(name, Box::new(reader))))
    }
}

impl fmt::Debug for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.0 {
            Origin::Pattern(pattern) => {
                write!(f, "Source({:?})", crate::base::storage_options::without_secrets(pattern))
            }
            Origin::Ready(input) => write!(f, "Source({})", input.name()),
        }
    }
}

impl<P: AsRef<Path>> From<P> for Source {
    fn from(path: P) -> Self {
        Self(Origin::Pattern(path.as_ref().to_owned()))
    }
}
