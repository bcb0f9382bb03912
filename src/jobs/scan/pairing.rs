//! Pairs the files of several sources, for `how="horizontal"`.

use std::sync::Arc;

use super::ScanRun;
use super::finding::FoundFiles;
use super::horizontal::{Horizontal, NAME, SideOptions, Sides};
use super::options::How;
use crate::base::error::{Error, Result};
use crate::base::hint::{self, option};
use crate::base::options::{FormatOptions, NamedOptions};
use crate::interface::format::skips_damage;
use crate::io::input::Input;
use crate::io::source::names;
use crate::io::source::shards::ShardName;

const COLUMN_NAME: &str = "column_name";

impl ScanRun {
    /// Returns a run of each source alone with its files. Each takes the options that its format has.
    pub(crate) fn sources_apart(&self) -> Result<Vec<(Self, FoundFiles)>> {
        let alone = |source| {
            let mut run = self.clone();
            (run.scan.sources, run.scan.options.how) = (vec![Clone::clone(source)], How::Vertical);
            run
        };
        find_each(self.scan.sources.iter().map(alone).collect(), self.scan.format_options.named())
    }

    /// Makes one input of the files at each position in the sources.
    pub(super) fn find_pairs(&self) -> Result<FoundFiles> {
        if skips_damage(&self.scan.format_options) {
            let error = Error::invalid("rows cannot be paired once some are skipped");
            return Err(error.with_hint(hint::remove("on_corrupt")));
        }
        if self.scan.sources.len() < 2 {
            let error =
                Error::invalid(format!("{} pairs the files of several sources", option("how").variant("horizontal")));
            return Err(error.with_hint("give a list of them"));
        }
        let (mut paired, mut sides) = (None::<FoundFiles>, Vec::new());
        for (run, found) in self.sources_apart()? {
            if self.scan.options.split.is_none() {
                run.check_splits(&found.listing, found.listing.is_one_folder)?;
            }
            let (inputs, mut options) = (&found.listing.inputs, found.options.named().clone());
            if inputs.iter().any(|input| !input.beside.is_empty() || input.size().is_none()) {
                return Err(Error::invalid(
                    "only single files can be paired, and no streams or files that are set side by side",
                ));
            }
            if found.format.read_options().contains(&COLUMN_NAME.into()) && options.get(COLUMN_NAME).is_none() {
                inputs
                    .first()
                    .and_then(array_name)
                    .into_iter()
                    .for_each(|name| options.insert(COLUMN_NAME, name.into()));
            }
            sides.push(SideOptions {
                format: found.format.name().into(),
                options: options.into(),
                root: found.listing.root.clone(),
            });
            let Some(first) = &mut paired else {
                paired = Some(found);
                continue;
            };
            pair(&mut first.listing.inputs, found.listing.inputs)?;
        }
        let first = paired.ok_or_else(|| Error::not_found("there are no files"))?;
        let (mut found, mut options) =
            (FoundFiles { format: Arc::new(Horizontal), dataset: None, ..first }, FormatOptions::default());
        options.set(NAME, Sides { sides });
        found.set_options(options)?;
        if let Some(meter) = &self.context.meter {
            meter.set_total(found.listing.files().map(Input::size).sum());
        }
        Ok(found)
    }
}

/// Finds the files of each run, which takes those of `options` that its format has. One that no format has is an error.
pub(super) fn find_each(runs: Vec<ScanRun>, options: &NamedOptions) -> Result<Vec<(ScanRun, FoundFiles)>> {
    let mut all = Vec::new();
    for mut run in runs {
        let found = if run.scan.options.how == How::Horizontal {
            run.find()?
        } else {
            let (listed, format) = run.list_one_format()?;
            run.scan.format_options = options.only(&format.read_options()).into();
            run.open(listed, format)?
        };
        all.push((run, found));
    }
    let is_taken = |name: &&String| all.iter().any(|(run, _)| run.scan.format_options.named().get(name).is_some());
    match options.names().find(|name| !is_taken(name)) {
        Some(name) => Err(Error::invalid("an option applies to none of the formats").with_hint(hint::remove(name))),
        None => Ok(all),
    }
}

fn pair(firsts: &mut [Input], others: Vec<Input>) -> Result<()> {
    if firsts.len() != others.len() {
        let describe = |inputs: &[Input]| {
            format!(
                "{}{}",
                inputs.len(),
                inputs.first().map(|first| format!(" from {}", first.name())).unwrap_or_default()
            )
        };
        let (first, other) = (describe(firsts), describe(&others));
        return Err(Error::schema(format!(
            "the sources differ in their counts of files, which are {first} and {other}"
        )));
    }
    check_numbers(firsts, &others)?;
    for (first, other) in firsts.iter_mut().zip(others) {
        if first.wanted_rows(None) != other.wanted_rows(None) {
            return Err(
                Error::schema(format!("the split has other rows of it than of {}", first.name())).in_file(other.name())
            );
        }
        first.beside.push(other);
    }
    Ok(())
}

/// Fails if the files are numbered alike but fall out of step, as when each source has lost another one.
fn check_numbers(firsts: &[Input], others: &[Input]) -> Result<()> {
    let number = |input: &Input| {
        let stem = names::stem(input.path()?);
        stem[stem.trim_end_matches(|last: char| last.is_ascii_digit()).len()..].parse::<i64>().ok()
    };
    let numbers = |inputs: &[Input]| {
        let of_shard = |input: &Input| i64::try_from(ShardName::of(input.path()?)?.index).ok();
        inputs.iter().map(|input| of_shard(input).or_else(|| number(input))).collect::<Option<Vec<_>>>()
    };
    let Some((own, theirs)) = numbers(firsts).zip(numbers(others)) else { return Ok(()) };
    let is_astray = |&pair: &usize| {
        own[pair] - theirs[pair] != own[0] - theirs[0] && (theirs.contains(&own[pair]) || own.contains(&theirs[pair]))
    };
    match (0..own.len()).find(is_astray) {
        Some(pair) => {
            Err(Error::schema(format!("it would be paired with {}, which has another number", others[pair].name()))
                .in_file(firsts[pair].name())
                .with_hint("check that no file is missing"))
        }
        None => Ok(()),
    }
}

/// Names a plain array by its file without the number, or else by its folder.
fn array_name(input: &Input) -> Option<String> {
    let (path, stem) = (input.path()?, names::stem(input.path()?));
    match stem.trim_end_matches(|last: char| last.is_ascii_digit()).trim_end_matches(['_', '-', '.', ' ']) {
        "" => Some(path.parent()?.file_name()?.to_string_lossy().into()),
        name => Some(name.into()),
    }
}
