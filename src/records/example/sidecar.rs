//! Reads and writes `_name.schema.json`, which holds the columns that some shards were written from and lists those
//! shards.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::base::context::Context;
use crate::base::error::{ErrorKind, Result};
use crate::base::hint::option;
use crate::io::input::{Fingerprint, Input, Opened, Pass};
use crate::io::output::{Companion, Written};
use crate::io::source::shards::ShardName;
use crate::io::storage::{self, Stamp};
use crate::records::example::StoredSchema;

/// In a store, this many shards are checked, besides those that are newer than their sidecar.
const PROBES: usize = 16;

#[derive(Serialize, Deserialize)]
struct Sidecar {
    #[serde(flatten)]
    schema: StoredSchema,
    shards: BTreeMap<String, Fingerprint>,
}

fn path_of(shard: &Path) -> PathBuf {
    let mut name = OsString::from("_");
    name.push(ShardName::of(shard).map_or(shard.file_name().unwrap_or_default(), |name| name.prefix.as_ref()));
    name.push(".schema.json");
    shard.with_file_name(name)
}

fn key_of(shard: &Path) -> String {
    shard.file_name().unwrap_or_default().to_string_lossy().into()
}

/// Returns the sidecars for `files`. The `stale` shards are about to be removed. What a sidecar says of any other shard
/// stays, if the schema is the same.
pub(crate) fn companions(
    schema: Option<&StoredSchema>,
    files: &[Written],
    stale: &[PathBuf],
    context: &Context,
) -> Result<Vec<Companion>> {
    let mut sets = BTreeMap::<_, Vec<_>>::new();
    for file in files {
        sets.entry(path_of(&file.path)).or_default().push(file);
    }
    // A set that goes as a whole takes its sidecar along.
    for shard in stale {
        sets.entry(path_of(shard)).or_default();
    }
    let going: HashSet<_> = files.iter().map(|file| &file.path).chain(stale).collect();
    let mut companions = Vec::new();
    for (path, files) in sets {
        let load = |_| StoredSchema::load::<Sidecar>(&path, context).ok();
        let mut old = storage::find_file(&path, context)?.and_then(load);
        let stays = |name: &String| {
            let shard = path.with_file_name(name);
            !going.contains(&shard) && !matches!(storage::find_file(&shard, context), Ok(None))
        };
        if let Some(old) = &mut old {
            old.shards.retain(|name, _| stays(name));
        }
        let sidecar = match (schema.filter(|_| !files.is_empty()), old) {
            (None, None) => continue,
            (None, old) => old.filter(|old| !old.shards.is_empty()),
            (Some(schema), old) => {
                let (same, other): (Vec<_>, Vec<_>) = old.into_iter().partition(|old| old.schema == *schema);
                if let Some(name) = other.iter().flat_map(|old| old.shards.keys()).next() {
                    context.warn(format!(
                        "{} is replaced, and no longer gives the types of {name} and its set",
                        path.display()
                    ));
                }
                let mut shards: BTreeMap<_, _> = same.into_iter().flat_map(|old| old.shards).collect();
                shards.extend(files.iter().map(|file| (key_of(&file.path), file.fingerprint)));
                Some(Sidecar { schema: schema.clone(), shards })
            }
        };
        companions.push((path, sidecar.as_ref().map(StoredSchema::to_json).transpose()?));
    }
    Ok(companions)
}

/// Returns the schema that sidecars give for all of `inputs`. A sidecar that is damaged or does not match gets a
/// warning.
pub(crate) fn find(inputs: &[Input], context: &Context) -> Result<Option<StoredSchema>> {
    let ignore = |sidecar: &Path, reason: &str| {
        context.warn(format!("{} is ignored, and the types are inferred: {reason}", sidecar.display()));
        Ok(None)
    };
    let mut sidecars = BTreeMap::new();
    let paths = Vec::from_iter(inputs.iter().filter_map(Input::path).map(path_of).collect::<BTreeSet<_>>());
    let is_remote = inputs.iter().any(Input::is_remote);
    let loaded = storage::for_each(&paths, is_remote, context, |path, context| {
        Ok(storage::find_file(path, context)?.map(|_| StoredSchema::load::<Sidecar>(path, context)))
    })?;
    for (path, loaded) in paths.into_iter().zip(loaded).filter_map(|(path, loaded)| Some((path, loaded?))) {
        match loaded {
            Ok(sidecar) => drop(sidecars.insert(path, sidecar)),
            Err(error) if error.kind() == ErrorKind::CorruptData => {
                return ignore(&path, "it is damaged, or no sidecar");
            }
            Err(error) => return Err(error.with_hint(format!("{} reads the shards without it", option("schema")))),
        }
    }
    let Some((first_path, first)) = sidecars.first_key_value() else { return Ok(None) };
    if let Some((path, _)) = sidecars.iter().find(|(_, sidecar)| sidecar.schema != first.schema) {
        return ignore(path, &format!("it differs from {}", first_path.display()));
    }
    let mut unsure = Vec::new();
    for (number, input) in inputs.iter().enumerate() {
        let path = input.path().map(path_of).filter(|path| sidecars.contains_key(path));
        let expected =
            path.as_ref().zip(input.path()).and_then(|(path, shard)| sidecars[path].shards.get(&key_of(shard)));
        let Some((path, expected)) = path.clone().zip(expected.filter(|found| input.size() == Some(found.bytes)))
        else {
            return ignore(path.as_ref().unwrap_or(first_path), &format!("it does not describe {}", input.name()));
        };
        let is_probe = number.is_multiple_of(inputs.len().div_ceil(PROBES)) || number + 1 == inputs.len();
        let modified = |stamp: &Stamp| stamp.modified;
        if !input.is_remote()
            || is_probe
            || input.stamp().and_then(modified) > storage::find_file(&path, context)?.as_ref().and_then(modified)
        {
            unsure.push((input, path, expected));
        }
    }
    let uncounted = context.counting_apart();
    let found = storage::for_each(&unsure, is_remote, &uncounted, |(input, ..), context| {
        let file = input.open(Pass::Peek, context).and_then(Opened::into_random);
        file.and_then(|file| Fingerprint::of(&file)).map_err(|error| error.in_file(input.name()))
    })?;
    match unsure.iter().zip(found).find(|((.., expected), found)| *expected != found) {
        Some(((input, path, _), _)) => ignore(path, &format!("it does not describe {}", input.name())),
        None => Ok(Some(first.schema.clone())),
    }
}
