//! From names to files to bytes: globs, shard sets, folders and compression.

mod compression;
mod describe;
mod expand;
mod fingerprint;
pub(crate) mod hive;
mod inflate;
mod input;
pub(crate) mod names;
mod random;
mod replay;
pub(crate) mod shards;
mod snappy;
pub(crate) mod splits;

use std::collections::HashSet;
use std::fmt;
use std::io::Read;
use std::path::{Path, PathBuf};

use arrow_buffer::Buffer;

use crate::storage::StorageOptions;

pub use compression::Compression;
pub(crate) use compression::Decompressor;
pub(crate) use describe::{describe, unsupported};
pub(crate) use expand::{Listing, ListingOptions, TEMPORARY_PREFIX, expand_home};
pub(crate) use fingerprint::Fingerprint;
#[cfg(feature = "object-store")]
pub(crate) use input::changed;
pub(crate) use input::{Input, Opened, Pass, Span, read_exactly, read_up_to};
pub(crate) use random::{RandomAccess, map_file};

/// Where data comes from.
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
    /// The content of one file.
    pub fn bytes(bytes: impl Into<Buffer>) -> Self {
        Self(Origin::Ready(Input::memory(bytes.into())))
    }

    /// The path, glob or shard set that it names.
    pub(crate) fn pattern(&self) -> Option<PathBuf> {
        if let Origin::Pattern(pattern) = &self.0 { Some(expand_home(pattern)) } else { None }
    }

    pub(crate) fn conceal(&mut self, options: &mut StorageOptions, plain: &HashSet<PathBuf>) {
        if let Origin::Pattern(pattern) = &mut self.0 {
            options.conceal(pattern, plain);
        }
    }

    /// A stream that can be read once, called `name` in messages.
    ///
    /// What schema inference takes from it stays in memory until the rows are read.
    pub fn reader(name: &str, reader: impl Read + Send + 'static) -> Self {
        Self(Origin::Ready(Input::stream(name, Box::new(reader))))
    }
}

impl fmt::Debug for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.0 {
            Origin::Pattern(pattern) => write!(f, "Source({:?})", crate::storage::without_secrets(pattern)),
            Origin::Ready(input) => write!(f, "Source({})", input.name()),
        }
    }
}

impl<P: AsRef<Path>> From<P> for Source {
    fn from(path: P) -> Self {
        Self(Origin::Pattern(path.as_ref().to_owned()))
    }
}
