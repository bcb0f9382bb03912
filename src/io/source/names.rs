//! Classifies files by their names.

use std::path::Path;

use super::shards::ShardName;
use crate::io::compression::Compression;

/// These extensions mark what accompanies datasets: label maps, configuration, schemas, scripts and notes.
const NO_DATA_EXTENSIONS: [&str; 24] = [
    "bash",
    "bat",
    "cff",
    "cfg",
    "cmd",
    "conf",
    "config",
    "ini",
    "ipynb",
    "lock",
    "markdown",
    "md5",
    "pbtxt",
    "proto",
    "ps1",
    "py",
    "pyc",
    "rst",
    "sh",
    "sha256",
    "textproto",
    "toml",
    "yaml",
    "yml",
];
const NO_DATA_NAMES: [&str; 12] = [
    "authors",
    "changelog",
    "citation",
    "copying",
    "dockerfile",
    "licence",
    "license",
    "makefile",
    "md5sums",
    "notice",
    "readme",
    "sha256sums",
];

const SIDECAR_EXTENSIONS: [&str; 7] = ["crc", "idx", "index", "json", "txt", "md", "spec"];

/// Says whether a file has the extension of one that describes data.
pub(crate) fn is_sidecar(path: &Path) -> bool {
    path.extension().is_some_and(|own| SIDECAR_EXTENSIONS.iter().any(|known| own.eq_ignore_ascii_case(known)))
}

/// Says whether a file or folder is a backup, or what an unfinished write has left. Its rows would be doubles.
pub(crate) fn is_leftover(name: &str) -> bool {
    let is_copy = |(_, extension): (_, &str)| ["tmp", "bak"].iter().any(|known| extension.eq_ignore_ascii_case(known));
    // The value of a hive key may end in anything.
    name.starts_with("beam-temp-") || (name.rsplit_once('.').is_some_and(is_copy) && !name.contains('='))
}

/// Says whether a file is named as Hadoop, Spark, pyarrow and we name the files of a partition.
pub(crate) fn is_part(path: &Path) -> bool {
    lowercase_name(path).split(['-', '.', '@']).next() == Some("part")
}

fn lowercase_name(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().to_lowercase()
}

/// Windows keeps the origin of a download in a stream, which other systems show as a file.
pub(crate) fn is_origin_mark(path: &Path) -> bool {
    lowercase_name(path).ends_with("zone.identifier")
}

/// Returns true if nobody would expect rows from a file of this name.
pub(crate) fn is_plainly_no_data(path: &Path) -> bool {
    let name = lowercase_name(path);
    let first_word = name.split(['.', '-', '_']).next().unwrap_or_default();
    let extension = name.rsplit_once('.').map(|(_, extension)| extension);
    is_origin_mark(path)
        || name == "thumbs.db"
        || extension.is_some_and(|extension| NO_DATA_EXTENSIONS.contains(&extension))
        || (NO_DATA_NAMES.contains(&first_word)
            && ShardName::of(path).is_none()
            && extension.is_none_or(|extension| ["html", "pdf"].contains(&extension) || is_number(extension)))
}

fn is_number(text: &str) -> bool {
    text.bytes().all(|byte| byte.is_ascii_digit())
}

/// Returns the name without a codec's extension and one more extension. A shard gives the name of its set.
pub(crate) fn stem(path: &Path) -> String {
    let name = ShardName::of(path).map_or(path, |shard| Path::new(shard.prefix));
    let plain = if Compression::from_extension(name).is_some() { name.with_extension("") } else { name.to_owned() };
    plain.file_stem().unwrap_or_default().to_string_lossy().into()
}

/// Files that are named alike have a pattern in common.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(crate) enum NamePattern {
    /// The name has this extension before that of any codec. It is kept in lower case.
    Extension(String),
    /// The name has digits and no extension, as `part-00007` and `train.tfrecord-00000-of-00004` do.
    Numbered,
    Bare,
    /// The name belongs to the set of shards with this prefix and total.
    Set(String, u64),
}

impl NamePattern {
    /// Classifies a path by the end of its name.
    pub fn of(path: &Path) -> Self {
        let plain = if Compression::from_extension(path).is_some() { path.with_extension("") } else { path.to_owned() };
        let name = lowercase_name(&plain);
        match name.rsplit_once('.') {
            Some((_, last)) if !is_number(last) && last.chars().all(char::is_alphanumeric) => {
                Self::Extension(last.into())
            }
            _ if name.contains(|letter: char| letter.is_ascii_digit()) => Self::Numbered,
            _ => Self::Bare,
        }
    }

    pub fn of_set(path: &Path) -> Option<Self> {
        ShardName::of(path).map(|shard| Self::Set(shard.prefix.into(), shard.total))
    }
}

/// Says whether the file `name` has this extension, which the number of a shard or another extension may follow.
pub(crate) fn has_extension(name: &str, extension: &str) -> bool {
    let file_name = name.rsplit(std::path::is_separator).next().unwrap_or(name);
    let is_extension = |part: &str| part.split(['-', '?']).next().is_some_and(|it| it.eq_ignore_ascii_case(extension));
    file_name.split('.').skip(1).any(is_extension)
}
