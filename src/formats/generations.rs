//! Tells which files are generations of one set of shards, as `train@4` and `train.tfrecord@2.gz` are.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use super::registry::strip_extensions;
use crate::base::error::{Error, Result};
use crate::io::input::Input;
use crate::io::source::shards::ShardName;

/// The name of a set without its count, and without the extensions of its format and codec.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(crate) struct SetName(PathBuf, String);

impl SetName {
    pub fn new(prefix: &str, suffix: &str) -> Self {
        let rest = strip_extensions(format!("_{suffix}").as_ref()).to_string_lossy()[1..].to_owned();
        // Hugging Face ends the name of each shard with a hash of its content.
        let is_hash = |text: &str| text.len() >= 8 && text.bytes().all(|byte| byte.is_ascii_hexdigit());
        Self(
            strip_extensions(prefix.as_ref()),
            if rest.strip_prefix('-').is_some_and(is_hash) { String::new() } else { rest },
        )
    }

    pub fn of(shard: &ShardName) -> Self {
        Self::new(shard.prefix, shard.suffix)
    }
}

/// Fails if a folder or a glob has given two generations of one set, whose rows would come twice. A file that is
/// named like a set but for the numbers counts as one.
pub(crate) fn check_single(inputs: &[Input]) -> Result<()> {
    let found = || inputs.iter().filter(|input| input.is_found).map(|input| Path::new(&**input.name()));
    let spell = |shard: &ShardName| format!("{}@{}{}", shard.prefix, shard.total, shard.suffix);
    let refuse = |path: &Path, names: [String; 2]| {
        let [first, second] = names;
        Error::invalid(format!("{first} and {second} are two generations of one set, so its rows would come twice"))
            .in_file(crate::io::storage::or_current(path.parent().unwrap_or(path)).display())
            .with_hint("remove one, or name the one to read")
    };
    let (mut names, mut sets, mut numbers) = (HashMap::new(), HashMap::new(), HashMap::new());
    for (path, shard) in found().filter_map(|path| Some((path, ShardName::of(path)?))) {
        let name = names.entry((shard.prefix, shard.suffix)).or_insert_with(|| SetName::of(&shard)).clone();
        let first = *sets.entry((path.parent(), name.clone())).or_insert(path);
        let twin = *numbers.entry((path.parent(), name, shard.index)).or_insert(path);
        let other = [first, twin].into_iter().filter(|other| *other != path).filter_map(ShardName::of);
        if let Some(other) = other.into_iter().find(|other| other.total != shard.total || other.index == shard.index) {
            return Err(refuse(path, [spell(&other), spell(&shard)]));
        }
    }
    for path in found().filter(|path| !sets.is_empty() && ShardName::of(path).is_none()) {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        if let Some(shard) = sets.get(&(path.parent(), SetName::new(&name, ""))).and_then(|first| ShardName::of(first))
        {
            return Err(refuse(path, [name.into(), spell(&shard)]));
        }
    }
    Ok(())
}
