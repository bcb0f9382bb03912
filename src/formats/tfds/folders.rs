//! Finds the shards of the splits of one TFDS folder, or of several that are read as one.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::description::Draft;
use super::info::{Description, FILE_NAME};
use super::shards::FILE_FORMATS;
use crate::base::context::Context;
use crate::base::error::{Error, Result, list_some};
use crate::base::hint::option;
use crate::interface::folder::{Dataset, Describe};
use crate::io::input::Input;
use crate::io::output::{Changes, Written};
use crate::io::source::Listing;
use crate::io::source::splits::Slice;
use crate::io::storage::{self, Entry, Stamp};

pub(super) struct Folders(pub Vec<Description>);

impl Folders {
    /// Returns the folders whose descriptions a listing passed over, in the order of their files.
    pub fn among(listing: &Listing, context: &Context) -> Result<Option<Self>> {
        let descriptions = listing.skipped.iter().filter_map(Input::path).filter(|path| path.ends_with(FILE_NAME));
        let mut described: HashSet<_> = descriptions.filter_map(Path::parent).collect();
        let folders = listing.inputs.iter().filter_map(|input| input.path()?.parent());
        let found = folders.filter(|folder| described.remove(folder)).map(|folder| Description::open(folder, context));
        let found = found.filter_map(Result::transpose).collect::<Result<Vec<_>>>()?;
        let is_described =
            |input: &Input| found.iter().any(|it| input.path().is_some_and(|path| path.starts_with(&it.folder)));
        // A folder above several may hold the versions of one dataset.
        if (found.len() > 1 && listing.is_one_folder) || !(found.is_empty() || listing.inputs.iter().all(is_described))
        {
            let folders = list_some(found.iter().map(|dataset| dataset.folder.display()), found.len());
            return Err(Error::invalid(format!(
                "the sources would mix the splits of TFDS folders; name just such folders, or their shards: {folders}"
            )));
        }
        Ok((!found.is_empty()).then_some(Self(found)))
    }

    /// Returns each shard of a split, or of all, with its count of rows if that is stated.
    fn described(&self, split: Option<&str>) -> Result<Vec<(PathBuf, Option<u64>)>> {
        let mut shards = Vec::new();
        for dataset in &self.0 {
            for described in dataset.splits().iter().filter(|it| split.is_none_or(|name| it["name"] == name)) {
                let names = dataset.shard_names(described).ok_or_else(|| {
                    Error::corrupt("it does not name the shards of the split")
                        .in_file(dataset.folder.join(FILE_NAME).display())
                })?;
                shards.extend(names.into_iter().map(|(name, rows)| (dataset.folder.join(name), rows)));
            }
        }
        Ok(shards)
    }
}

/// Returns every shard that a folder names well, with its stated rows.
fn all_shards(dataset: &Description) -> impl Iterator<Item = (PathBuf, Option<u64>)> {
    let shards = dataset.splits().iter().filter_map(|split| dataset.shard_names(split)).flatten();
    shards.map(|(name, rows)| (dataset.folder.join(name), rows))
}

/// Notes the expected rows of shards that the sources name directly, from the description beside them.
pub(super) fn describe_shards(listing: &mut Listing, context: &Context) -> Result<()> {
    let Some(dataset) = listing.root.as_deref().map(|root| Description::open(root, context)).transpose()?.flatten()
    else {
        let error = Error::not_found("there is no dataset_info.json with splits, so this is no TFDS folder");
        return Err(listing.root.iter().fold(error, |error, root| error.in_file(root.display())));
    };
    let rows: HashMap<_, _> = all_shards(&dataset).collect();
    for input in &mut listing.inputs {
        input.expected_rows = input.path().and_then(|path| *rows.get(path)?);
    }
    Ok(())
}

impl Dataset for Folders {
    fn has_own_format(&self) -> bool {
        self.0.iter().all(|dataset| FILE_FORMATS.contains(&dataset.file_format()))
    }

    fn split_names(&self) -> Vec<String> {
        let (splits, mut seen) = (self.0.iter().flat_map(Description::splits), HashSet::new());
        splits
            .map(|split| split["name"].as_str().unwrap_or_default())
            .filter(|it| seen.insert(*it))
            .map(Into::into)
            .collect()
    }

    fn listing(&self, context: &Context) -> Result<Listing> {
        let mut listing = Listing::default();
        for dataset in &self.0 {
            if storage::is_url(&dataset.folder) {
                // One listing answers for all shards. If it is refused, each shard is asked for and gives its own error.
                let _ = storage::list(&dataset.folder, false, context);
            }
            listing.add_root(&dataset.folder)?;
            let (paths, rows): (Vec<_>, Vec<_>) = all_shards(dataset).unzip();
            for ((path, rows), stamp) in paths.iter().zip(rows).zip(storage::find_files(&paths, context)?) {
                if let Some(stamp) = stamp {
                    let mut input = Input::file(path, Entry::File(stamp))?;
                    input.expected_rows = rows;
                    listing.inputs.push(input);
                }
            }
        }
        Ok(listing)
    }

    fn shards(
        &self,
        split: Option<&str>,
        slice: &mut Option<Slice>,
        listing: &Listing,
        allow_missing: bool,
    ) -> Result<Vec<Input>> {
        let present: HashMap<_, _> = listing.inputs.iter().map(|input| (input.name(), input)).collect();
        let shard = |(path, rows): &(PathBuf, Option<u64>)| {
            let mut absent = Input::file(path, Entry::File(Stamp::default()))?;
            absent.expected_rows = *rows;
            Ok(present.get(absent.name()).map_or(absent, |&input| input.clone()))
        };
        let all = self.described(split)?.iter().map(shard).collect::<Result<Vec<_>>>()?;
        let counts = all.iter().map(|input| input.expected_rows).collect::<Option<Vec<_>>>();
        let (mut wanted, has_numbers) = match counts.and_then(|counts| Some((counts, slice.take()?))) {
            Some((counts, slice)) => (slice.cut(&all, &counts)?, true),
            // Without a shard, the rows after it would have other numbers.
            None => (all, slice.is_none()),
        };
        let count = wanted.len();
        let missing = Vec::from_iter(wanted.extract_if(.., |input| !present.contains_key(input.name())));
        if wanted.is_empty() || !(missing.is_empty() || (allow_missing && has_numbers)) {
            let names = missing.iter().filter_map(|input| Some(input.path()?.file_name()?.display()));
            let (absent, listed) = (missing.len(), list_some(names, missing.len()));
            let error = Error::not_found(format!("{absent} of {count} shards are missing: {listed}"));
            let holds_them =
                |it: &&Description| missing.iter().all(|input| Path::new(&**input.name()).starts_with(&it.folder));
            let error = error.in_file(self.0.iter().find(holds_them).unwrap_or(&self.0[0]).folder.display());
            return Err(match has_numbers {
                _ if wanted.is_empty() => error,
                true => error.with_hint(format!("{} reads the rest", option("allow_missing_shards").flag(true))),
                false => error.with_hint("a slice of a split needs every shard"),
            });
        }
        Ok(wanted)
    }

    fn describe_copy(&self, inputs: &[Input], outputs: &[PathBuf], context: &Context) -> Result<Describe> {
        let copies: HashMap<_, _> = inputs.iter().filter_map(Input::path).zip(outputs).collect();
        let mut drafts = Vec::new();
        for dataset in &self.0 {
            let (mut splits, mut folder) = (Vec::new(), None);
            for split in dataset.splits() {
                let names = dataset.shard_names(split).unwrap_or_default();
                let mut shards = Vec::new();
                for (name, _) in &names {
                    let Some(&copy) = copies.get(&*storage::absolute(&dataset.folder.join(name))?) else { continue };
                    folder = copy.ancestors().nth(Path::new(name).iter().count());
                    shards.push(copy.clone());
                }
                if shards.len() < names.len() && !shards.is_empty() {
                    let error = Error::invalid(format!("a copy of the split {} needs all its shards", split["name"]));
                    return Err(error.with_hint(format!("take rows with {}, or write a new folder", option("filter"))));
                }
                splits.extend((!shards.is_empty()).then(|| (split.clone(), shards)));
            }
            if let Some(folder) = folder {
                drafts.push((Draft::of(dataset, context)?, folder.to_owned(), splits));
            }
        }
        Ok(Arc::new(move |written: &[Written], context: &Context| {
            let (mut changes, written) =
                (Changes::default(), HashMap::<_, _>::from_iter(written.iter().map(|it| (&it.path, it))));
            for (draft, folder, splits) in &drafts {
                let with_files = |(split, shards): &(_, Vec<PathBuf>)| {
                    (Clone::clone(split), Vec::from_iter(shards.iter().filter_map(|path| written.get(path).copied())))
                };
                changes.extend(draft.commit(folder, splits.iter().map(with_files).collect(), context)?);
            }
            Ok(changes)
        }))
    }
}
