//! Handles shard names such as `train-00003-of-00128`, and the shorthand `train@128`.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use crate::base::error::{Error, Result, list_some};
use crate::base::hint::option;

/// The five digits of a shard name count no further than this.
pub(crate) const MAX_SHARDS: u64 = 99_999;

#[derive(Debug, PartialEq, Eq)]
pub(crate) struct ShardName<'a> {
    pub prefix: &'a str,
    pub index: u64,
    pub total: u64,
    pub suffix: &'a str,
    digits: usize,
}

fn split_digits(text: &str) -> (&str, &str) {
    text.split_at(text.bytes().take_while(u8::is_ascii_digit).count())
}

impl<'a> ShardName<'a> {
    pub fn of(path: &'a Path) -> Option<Self> {
        let (before, after) = path.file_name()?.to_str()?.rsplit_once("-of-")?;
        let (prefix, index) = before.rsplit_once('-')?;
        let (total, suffix) = split_digits(after);
        Some(Self { prefix, index: index.parse().ok()?, total: total.parse().ok()?, suffix, digits: index.len() })
    }
}

/// Question marks stand for a total that is not yet known.
pub(crate) fn shard_name(prefix: &str, index: usize, total: Option<usize>, suffix: &str) -> String {
    let total = total.map_or("?????".into(), |total| format!("{total:05}"));
    format!("{prefix}-{index:05}-of-{total}{suffix}")
}

/// A set is spelled `prefix@total` or `prefix@*`, with an optional suffix such as `.gz`.
pub(crate) struct ShardSet<'a> {
    pub prefix: &'a str,
    pub total: Option<u64>,
    pub suffix: &'a str,
}

impl<'a> ShardSet<'a> {
    pub fn of(path: &'a Path) -> Option<Self> {
        let (prefix, after) = path.file_name()?.to_str()?.rsplit_once('@')?;
        let (total, suffix) = match (after.strip_prefix('*'), split_digits(after)) {
            (Some(suffix), _) => (None, suffix),
            (None, (total, suffix)) => (Some(total.parse().ok()?), suffix),
        };
        (suffix.is_empty() || suffix.starts_with('.')).then_some(Self { prefix, total, suffix })
    }

    pub fn contains(&self, name: &ShardName) -> bool {
        self.resembles(name) && name.suffix == self.suffix && self.total.is_none_or(|total| total == name.total)
    }

    pub fn resembles(&self, name: &ShardName) -> bool {
        name.prefix == self.prefix
    }
}

/// Fails if the shards among `paths` leave a gap in their set.
pub(crate) fn check_complete<'a>(paths: impl Iterator<Item = &'a Path>) -> Result<()> {
    let names: Vec<_> = paths.filter_map(|path| Some((path.parent(), ShardName::of(path)?))).collect();
    // Suffixes may differ within a set, as hashes do. They tell sets apart only where a number comes twice.
    let (mut numbers, mut doubled) = (BTreeSet::new(), BTreeSet::new());
    for (folder, ShardName { prefix, total, index, .. }) in &names {
        if !numbers.insert((*folder, *prefix, *total, *index)) {
            doubled.insert((*folder, *prefix, *total));
        }
    }
    let mut sets = BTreeMap::new();
    for (folder, name) in names {
        let (index, stem) = (name.index, (folder, name.prefix, name.total));
        let key = (stem, doubled.contains(&stem).then_some(name.suffix));
        sets.entry(key).or_insert((name, BTreeSet::new())).1.insert(index);
    }
    for (((folder, prefix, total), _), (ShardName { suffix, digits, .. }, present)) in sets {
        // Some writers count from one.
        let first = u64::from(!present.contains(&0) && present.contains(&total));
        let expected = first..total.saturating_add(first);
        let count = total - present.range(expected.clone()).count() as u64;
        if count > 0 {
            let missing = expected
                .filter(|index| !present.contains(index))
                .map(|index| format!("{prefix}-{index:0digits$}-of-{total:0digits$}{suffix}"));
            let message = format!("{count} of {total} shards are missing: {}", list_some(missing, count as usize));
            let set = folder.unwrap_or(Path::new("")).join(format!("{prefix}@{total}{suffix}"));
            return Err(Error::not_found(message)
                .in_file(set.display())
                .with_hint(format!("{} reads the rest", option("allow_missing_shards").flag(true))));
        }
    }
    Ok(())
}
