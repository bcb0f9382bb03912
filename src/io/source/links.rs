//! Leaves out the files that links have brought in a second time.

use std::collections::{HashMap, HashSet};
use std::path::Path;

use super::hive;
use super::shards::ShardName;
use crate::base::error::Result;
use crate::io::input::Input;
use crate::io::storage;

/// Keeps one name of each file that a folder or a glob has given: its own, or else the first.
pub(crate) fn remove_doubles(inputs: &mut Vec<Input>) -> Result<()> {
    let mut names = HashMap::<_, Vec<_>>::new();
    for path in inputs.iter().filter(|input| input.is_found && input.size() != Some(0)).filter_map(Input::path) {
        names.entry(storage::resolve(path)?).or_default().push(path);
    }
    let mut doubles = HashSet::new();
    for mut paths in names.into_values().filter(|paths| paths.len() > 1) {
        let links = |path: &Path| path.ancestors().filter(|step| step.is_symlink()).count();
        paths.sort_by_cached_key(|path| (links(path), ShardName::of(path).is_none()));
        let (first, mut places) = (paths[0], HashSet::new());
        for path in paths {
            // Caches such as that of Hugging Face link files to their content, which shards and partitions may share.
            let pairs = hive::pairs(&storage::resolve(path.parent().unwrap_or(path))?);
            let number = ShardName::of(path).or(ShardName::of(first)).map(|name| name.index);
            let is_apart = places.insert((pairs, number)) && first.is_symlink() && path.is_symlink();
            if path != first && !is_apart {
                doubles.insert(path.to_owned());
            }
        }
    }
    inputs.retain(|input| !input.is_found || input.path().is_none_or(|path| !doubles.contains(path)));
    Ok(())
}
