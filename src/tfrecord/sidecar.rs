//! `_name.schema.json`: the columns that some shards were written from, and which shards those are.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::ffi::OsString;
use std::fs::File;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::context::Context;
use crate::error::{Error, ErrorKind, Result};
use crate::example::StoredSchema;
use crate::sink::Companion;
use crate::source::shards::ShardName;
use crate::source::{Input, Opened, Pass, RandomAccess};

/// So much of each end of a shard is checked. The last record's checksum, or the stream's, is among it.
const END_BYTES: u64 = 4096;

#[derive(Serialize, Deserialize)]
struct Sidecar {
    #[serde(flatten)]
    schema: StoredSchema,
    shards: BTreeMap<String, Fingerprint>,
}

/// It has no time in it, so that it outlasts a copy.
#[derive(PartialEq, Serialize, Deserialize)]
struct Fingerprint {
    bytes: u64,
    ends_crc32c: u32,
}

impl Fingerprint {
    fn of(file: &RandomAccess) -> Result<Self> {
        let mut ends = Vec::new();
        for start in [0, file.len().saturating_sub(END_BYTES)] {
            file.append_to(&mut ends, start, END_BYTES as usize)?;
        }
        Ok(Self { bytes: file.len(), ends_crc32c: crc_fast::crc32_iscsi(&ends) })
    }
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

/// The sidecars for `files`, each given by its final path and the one that it has now. `stale` shards
/// are about to be removed. What a sidecar says of any other shard stays, if the schema is the same.
pub(crate) fn companions(
    schema: Option<&StoredSchema>,
    files: &[(&Path, &Path)],
    stale: &[PathBuf],
    context: &Context,
) -> Result<Vec<Companion>> {
    let mut sets = BTreeMap::<_, Vec<_>>::new();
    files.iter().for_each(|file| sets.entry(path_of(file.0)).or_default().push(file));
    let going: HashSet<_> = files.iter().map(|file| file.0).chain(stale.iter().map(PathBuf::as_path)).collect();
    let mut companions = Vec::new();
    for (path, files) in sets {
        let mut old = StoredSchema::load::<Sidecar>(&path).ok();
        let stays = |name: &String| {
            Some(path.with_file_name(name)).is_some_and(|shard| !going.contains(&*shard) && shard.exists())
        };
        old.iter_mut().for_each(|old| old.shards.retain(|name, _| stays(name)));
        let sidecar = match (schema, old) {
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
                for (path, now) in files {
                    shards.insert(key_of(path), Fingerprint::of(&RandomAccess::file(File::open(now)?)?)?);
                }
                Some(Sidecar { schema: schema.clone(), shards })
            }
        };
        companions.push((path, sidecar.as_ref().map(StoredSchema::to_json).transpose()?));
    }
    Ok(companions)
}

/// The schema that sidecars give for all of `inputs`. One that is there but does not hold gets a warning.
pub(crate) fn find(inputs: &[Input], context: &Context) -> Result<Option<StoredSchema>> {
    let ignore = |sidecar: &Path, reason: &str| {
        context.warn(format!("{} is ignored, and the types are inferred: {reason}", sidecar.display()));
        Ok(None)
    };
    let mut sidecars = BTreeMap::new();
    for path in inputs.iter().filter_map(Input::path).map(path_of).collect::<BTreeSet<_>>() {
        match StoredSchema::load::<Sidecar>(&path) {
            Ok(sidecar) => drop(sidecars.insert(path, sidecar)),
            Err(_) if !path.is_file() => {}
            Err(error) if error.kind() == ErrorKind::CorruptData => {
                return ignore(&path, "it is damaged, or no sidecar");
            }
            Err(error) => return Err(error.with_hint("`schema` reads the shards without it")),
        }
    }
    let Some((first_path, first)) = sidecars.first_key_value() else { return Ok(None) };
    if let Some((path, _)) = sidecars.iter().find(|(_, sidecar)| sidecar.schema != first.schema) {
        return ignore(path, &format!("it differs from {}", first_path.display()));
    }
    let uncounted = Context { bytes_read: Default::default(), ..context.clone() };
    for input in inputs {
        let path = input.path().map(path_of).filter(|path| sidecars.contains_key(path));
        let expected =
            path.as_ref().zip(input.path()).and_then(|(path, shard)| sidecars[path].shards.get(&key_of(shard)));
        let found = || match input.open(Pass::Peek, &uncounted)? {
            Opened::Random(file) => Fingerprint::of(&file).map(Some),
            Opened::Stream(_) => Ok(None),
        };
        if expected.is_none() || found().map_err(|error: Error| error.in_file(input.name()))?.as_ref() != expected {
            return ignore(path.as_ref().unwrap_or(first_path), &format!("it does not describe {}", input.name()));
        }
    }
    Ok(Some(first.schema.clone()))
}
