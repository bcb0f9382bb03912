//! Reads and writes `_name.schema.json`, which holds the columns that some shards were written from and lists those
//! shards.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::base::context::Context;
use crate::base::error::{Error, ErrorKind, Result};
use crate::base::hint::option;
use crate::interface::folder::Describe;
use crate::io::input::{Fingerprint, Input, Opened, Pass};
use crate::io::output::{Changes, Companion, Written};
use crate::io::source::shards::ShardName;
use crate::io::storage::{self, Stamp};
use crate::records::example::StoredSchema;

/// In a store, this many shards are checked, besides those that are newer than their sidecar.
const PROBES: usize = 16;
/// A run warns once of shards that their sidecars do not describe.
pub(super) const UNDESCRIBED: &str = "undescribed shards";

#[derive(Serialize, Deserialize)]
struct Sidecar {
    #[serde(flatten)]
    schema: StoredSchema,
    shards: BTreeMap<String, Fingerprint>,
}

pub(crate) fn path_of(shard: &Path) -> PathBuf {
    let mut name = OsString::from("_");
    name.push(ShardName::of(shard).map_or(shard.file_name().unwrap_or_default(), |name| name.prefix.as_ref()));
    name.push(".schema.json");
    shard.with_file_name(name)
}

fn key_of(shard: &Path) -> String {
    shard.file_name().unwrap_or_default().to_string_lossy().into()
}

/// Returns the sidecars for `files`. The `stale` shards are about to be removed, and what a sidecar says of any other
/// shard stays. Unless a sidecar `is_wanted`, the files get one only if there is one for their name already.
pub(crate) fn companions(
    schema: Option<&StoredSchema>,
    is_wanted: bool,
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
        let old = match load(&path, context) {
            Err(error) if error.kind() == ErrorKind::CorruptData => None,
            old => old?,
        };
        let stays = |name: &String, known: &mut Fingerprint| {
            let shard = path.with_file_name(name);
            !going.contains(&shard)
                && storage::find_file(&shard, context).map_or(true, |now| now.is_some_and(|now| now.len == known.bytes))
        };
        let before = old.as_ref().map(|old| old.shards.len());
        let mut sidecar = old.map(|mut old| {
            old.shards.retain(stays);
            old
        });
        sidecar.take_if(|old| old.shards.is_empty());
        match schema.filter(|_| !files.is_empty() && (is_wanted || before.is_some())) {
            Some(schema) => {
                let sidecar =
                    sidecar.get_or_insert_with(|| Sidecar { schema: schema.clone(), shards: BTreeMap::new() });
                sidecar.add(schema, &files).map_err(|error| error.in_file(path.display()))?;
            }
            None if before == sidecar.as_ref().map(|old| old.shards.len()) => continue,
            None => {}
        }
        companions.push((path, sidecar.as_ref().map(StoredSchema::to_json).transpose()?));
    }
    Ok(companions)
}

/// Reads the sidecars of `inputs`, and returns the function that makes them for copies. Each of those has the path at its
/// position in `outputs`.
pub(crate) fn describe_copy(inputs: &[Input], outputs: &[PathBuf], context: &Context) -> Result<Describe> {
    let mut sets = BTreeMap::<_, Vec<_>>::new();
    inputs
        .iter()
        .zip(outputs)
        .for_each(|(input, output)| sets.entry(path_of(output)).or_default().push((input, output)));
    let mut copies = Vec::new();
    for shards in sets.into_values() {
        let inputs = Vec::from_iter(shards.iter().map(|&(input, _)| input.clone()));
        let Some(Described { schema, others }) = find(&inputs, None, context)? else { continue };
        let others: HashSet<_> = others.iter().map(Input::name).collect();
        let described = shards.into_iter().filter(|(input, _)| !others.contains(input.name()));
        copies.push((schema, Vec::from_iter(described.map(|(_, output)| output.clone()))));
    }
    Ok(Arc::new(move |written: &[Written], _: &Context| {
        let fingerprints: HashMap<_, _> = written.iter().map(|file| (&file.path, file.fingerprint)).collect();
        let companion = |(schema, shards): &(StoredSchema, Vec<PathBuf>)| {
            let listed = shards.iter().filter_map(|path| Some((key_of(path), *fingerprints.get(path)?)));
            let sidecar = Sidecar { schema: schema.clone(), shards: listed.collect() };
            Ok((path_of(&shards[0]), Some(StoredSchema::to_json(&sidecar)?)))
        };
        Ok(Changes { companions: copies.iter().map(companion).collect::<Result<_>>()?, stale: Vec::new() })
    }))
}

impl Sidecar {
    fn add(&mut self, schema: &StoredSchema, files: &[&Written]) -> Result<()> {
        let set_of = |path: &Path| ShardName::of(path).map(|name| (name.total, name.suffix.to_owned()));
        let other = self.shards.keys().find(|name| set_of(name.as_ref()) != set_of(&files[0].path));
        if let Some(name) = other.filter(|_| self.schema != *schema) {
            let error = Error::schema(format!("it gives the columns of {name} and its set, and the new ones differ"));
            return Err(error.with_hint("give the new files another name"));
        }
        self.schema.merge(schema, None).map_err(|error| error.with_hint("cast it, or write the whole set again"))?;
        self.shards.extend(files.iter().map(|file| (key_of(&file.path), file.fingerprint)));
        Ok(())
    }
}

fn load(path: &Path, context: &Context) -> Result<Option<Sidecar>> {
    storage::find_file(path, context)?.map(|_| StoredSchema::load(path, context)).transpose()
}

/// What the sidecars of some inputs say together.
pub(crate) struct Described {
    pub schema: StoredSchema,
    /// No sidecar describes these of the inputs.
    pub others: Vec<Input>,
}

/// Merges the sidecars of `inputs`. Returns `None` if they describe none. One that is not true of a shard gets a
/// warning.
pub(crate) fn find(inputs: &[Input], wanted: Option<&[String]>, context: &Context) -> Result<Option<Described>> {
    let paths = Vec::from_iter(inputs.iter().filter_map(Input::path).map(path_of).collect::<BTreeSet<_>>());
    let is_remote = inputs.iter().any(Input::is_remote);
    let loaded = storage::for_each(&paths, is_remote, context, |path, context| {
        let hint = || {
            format!("{} reads the shards without it, and if it is removed their types are inferred", option("schema"))
        };
        load(path, context).map_err(|error| error.with_hint(hint()))
    })?;
    let sidecars: BTreeMap<_, _> =
        paths.into_iter().zip(loaded).filter_map(|(path, loaded)| Some((path, loaded?))).collect();
    if sidecars.is_empty() {
        return Ok(None);
    }

    let find = |(number, input): &(usize, &Input), context: &Context| {
        let Some((shard, (path, sidecar))) =
            input.path().and_then(|it| Some((it, sidecars.get_key_value(&path_of(it))?)))
        else {
            return Ok(None);
        };
        let is_probe = number.is_multiple_of(inputs.len().div_ceil(PROBES)) || number + 1 == inputs.len();
        let modified = |stamp: &Stamp| stamp.modified;
        let is_true = match sidecar.shards.get(&key_of(shard)).filter(|known| input.size() == Some(known.bytes)) {
            None => false,
            Some(known)
                if !input.is_remote()
                    || is_probe
                    || input.stamp().and_then(modified)
                        > storage::find_file(path, context)?.as_ref().and_then(modified) =>
            {
                let file = input.open(Pass::Peek, context).and_then(Opened::into_random);
                file.and_then(|file| Fingerprint::of(&file)).map_err(|error| error.in_file(input.name()))? == *known
            }
            Some(_) => true,
        };
        Ok(Some((path, is_true)))
    };
    let found =
        storage::for_each(&Vec::from_iter(inputs.iter().enumerate()), is_remote, &context.counting_apart(), find)?;
    let (mut described, mut merged, mut others) = (None::<StoredSchema>, HashSet::new(), Vec::new());
    for (input, found) in inputs.iter().zip(found) {
        match found {
            Some((path, true)) if merged.insert(path) => {
                let schema = &sidecars[path].schema;
                let hint = || {
                    format!("write some of them again with the other type, or leave it out of {}", option("columns"))
                };
                described
                    .get_or_insert_with(|| schema.clone())
                    .merge(schema, wanted)
                    .map_err(|error| error.in_file(path.display()).with_hint(hint()))?;
            }
            Some((_, true)) => {}
            Some((path, false)) => {
                context.warn_once(UNDESCRIBED, || {
                    format!("{} does not describe {}, whose types are inferred", path.display(), input.name())
                });
                others.push(input.clone());
            }
            None => others.push(input.clone()),
        }
    }
    // An empty file has no features that a type could be wrong for.
    others.retain(|input| input.size() != Some(0));
    Ok(described.map(|schema| Described { schema, others }))
}
