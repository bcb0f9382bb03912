//! Lists the files of a scan, and settles their format and their split.

use std::collections::HashMap;
use std::sync::Arc;

use super::options::How;
use super::{ScanRun, folder};
use crate::base::context::Context;
use crate::base::error::{Error, ErrorKind, Result, list_some};
use crate::base::hint::{self, option};
use crate::base::options::FormatOptions;
use crate::formats::{generations, registry};
use crate::interface::folder::Dataset;
use crate::interface::format::{Format, FormatReader, skips_damage};
use crate::interface::report::Report;
use crate::io::input::Input;
use crate::io::source::splits::{self, ALL, Slice, Term};
use crate::io::source::{Listing, ListingOptions, links, shards};
use crate::io::storage;
use crate::jobs::commit;

/// Sources are listed at most this often.
const LISTINGS: usize = 16;

/// The files of one term of a split expression, and which of their rows it means.
pub(super) type Selected = (Vec<Input>, Option<Slice>);

/// The files of a scan, and their format.
#[derive(Clone)]
pub(crate) struct FoundFiles {
    pub listing: Listing,
    pub format: Arc<dyn Format>,
    /// The reader has these options.
    pub options: FormatOptions,
    pub reader: Arc<dyn FormatReader>,
    pub dataset: Option<Arc<dyn Dataset>>,
    /// If a split of the dataset was chosen, these are the files of all its splits.
    pub every_split: Vec<Input>,
}

/// The content of the sources, before any split is chosen.
pub(super) struct Listed {
    pub listing: Listing,
    pub dataset: Option<Arc<dyn Dataset>>,
    /// The format that the user named, or that claims the folder.
    pub format: Option<Arc<dyn Format>>,
}

pub(super) fn whole_files_only() -> Error {
    Error::invalid("a slice of a split applies only to calls that give rows").with_hint(hint::check("split"))
}

impl FoundFiles {
    pub fn set_options(&mut self, options: FormatOptions) -> Result<()> {
        (self.reader, self.options) = (self.format.reader(&options)?, options);
        Ok(())
    }

    /// Returns the splits that a dataset describes, or those that the names of a folder's files show.
    pub(crate) fn split_of_each_file(&self) -> HashMap<Arc<str>, String> {
        let listing = &self.listing;
        let Some(dataset) = &self.dataset else {
            let named = listing.inputs.iter().filter_map(|input| {
                Some((Arc::clone(input.name()), splits::usual_name(input, listing.root.as_deref())?))
            });
            return if listing.is_one_folder { named.collect() } else { HashMap::new() };
        };
        let mut split_of = HashMap::new();
        for name in dataset.split_names() {
            // A split that was not asked for has no shards in the listing.
            let shards = dataset.shards(Some(&name), &mut None, listing, true).unwrap_or_default();
            split_of.extend(shards.iter().map(|shard| (Arc::clone(shard.name()), name.clone())));
        }
        split_of
    }

    pub(super) fn of_whole_files(self) -> Result<Self> {
        if self.listing.inputs.iter().any(|input| input.span.is_some()) { Err(whole_files_only()) } else { Ok(self) }
    }

    /// Names the format in a report, and compares its counts with those that the dataset states.
    pub(super) fn complete(&self, report: Report) -> Result<Report> {
        for (input, file) in self.listing.inputs.iter().zip(&report.files).filter(|_| !report.is_partial) {
            input.check_rows(file.records)?;
        }
        Ok(Report { format: self.format.name().into(), ..report })
    }
}

impl ScanRun {
    pub fn find(&self) -> Result<FoundFiles> {
        if self.scan.options.how == How::Horizontal {
            return self.find_pairs();
        }
        let (listed, format) = self.list_one_format()?;
        self.open(listed, format)
    }

    /// Finds the files, and lets `adjust` change the options once it is known whether they hold records.
    pub fn find_with(&mut self, adjust: impl FnOnce(bool, &mut FormatOptions) -> Result<()>) -> Result<FoundFiles> {
        if self.scan.options.how == How::Horizontal {
            // Paired files are a table, whatever each of them holds.
            adjust(false, &mut self.scan.format_options)?;
            return self.find();
        }
        let (listed, format) = self.list_one_format()?;
        adjust(format.conventions().holds_records, &mut self.scan.format_options)?;
        self.open(listed, format)
    }

    pub(super) fn open(
        &self,
        Listed { mut listing, dataset, .. }: Listed,
        format: Arc<dyn Format>,
    ) -> Result<FoundFiles> {
        let within_files = self.options_for_split(&listing, &*format)?;
        let options = within_files.clone().unwrap_or_else(|| self.scan.format_options.clone());
        let reader = format.reader(&options)?;
        self.warn_of_skipped(&listing.skipped, &*format)?;
        let mut selected = if within_files.is_some() { None } else { self.select_split(&listing, dataset.as_deref())? };
        // A split may be made of links to the files of another folder, so this waits until it is chosen.
        if listing.has_links {
            let terms = selected.iter_mut().flatten().map(|(inputs, _)| inputs);
            terms.chain([&mut listing.inputs]).try_for_each(links::remove_doubles)?;
        }
        match &selected {
            Some(terms) => terms.iter().try_for_each(|(inputs, _)| generations::check_single(inputs))?,
            None => generations::check_single(&listing.inputs)?,
        }
        let every_split = reader.group(std::mem::take(&mut listing.inputs))?;
        let mut found = FoundFiles { listing, format, options, reader, dataset, every_split };
        if selected.is_none() {
            found.listing.inputs = std::mem::take(&mut found.every_split);
        }
        for (inputs, slice) in selected.into_iter().flatten() {
            let inputs = found.reader.group(inputs)?;
            let inputs = match slice {
                Some(slice) => slice.cut(&inputs, &self.row_counts(&found, &inputs)?)?,
                None => inputs,
            };
            found.listing.inputs.extend(inputs);
        }
        if let Some(meter) = &self.context.meter {
            meter.set_total(found.listing.files().map(Input::size).sum());
        }
        if skips_damage(&self.scan.format_options) {
            // Skipped rows get their own warning, so the stated counts are not checked.
            for input in &mut found.listing.inputs {
                input.expected_rows = None;
            }
        }
        Ok(found)
    }

    /// Returns the options that read the split from within the files, if it names none of them.
    fn options_for_split(&self, listing: &Listing, format: &dyn Format) -> Result<Option<FormatOptions>> {
        let split = self.scan.options.split.as_ref().filter(|it| *it != ALL && splits::files_of(listing, it).is_none());
        let Some((split, first)) = split.zip(listing.inputs.first()) else { return Ok(None) };
        let options = format.options_for_split(split, first, &self.scan.format_options, &self.context);
        options.map_err(|error| error.in_file(first.name()))
    }

    /// Lists the sources, settles their format, and leaves out the files that are not of it.
    pub(super) fn list_one_format(&self) -> Result<(Listed, Arc<dyn Format>)> {
        let (mut listed, context) = (self.list()?, &self.context);
        let inputs = &mut listed.listing.inputs;
        let format = match listed.format.take() {
            Some(format) if format.folder().is_some() => format,
            named => match folder::keep_one_format(inputs, named, context)? {
                Some(format) => format,
                None => registry::of_inputs(inputs, !self.scan.format_options.named().is_empty(), context)?,
            },
        };
        if let (Some(hooks), None) = (format.folder(), &listed.dataset) {
            hooks.choose_files(&mut listed.listing, context)?;
        }
        Ok((listed, format))
    }

    fn warn_of_skipped(&self, skipped: &[Input], format: &dyn Format) -> Result<()> {
        let holds_data = |input: &Input, context: &_| {
            Ok(input.head(context).is_ok_and(|head| format.sniff(&head)).then(|| input.name().clone()))
        };
        let is_remote = skipped.iter().any(Input::is_remote);
        let skipped: Vec<_> =
            storage::for_each(skipped, is_remote, &self.context, holds_data)?.into_iter().flatten().collect();
        if !skipped.is_empty() {
            self.context.warn(format!(
                "files with {} data were skipped for their names: {}; name them as sources, or for a hidden name change {}",
                format.name(),
                list_some(&skipped, skipped.len()),
                option("hidden_file_prefix")
            ));
        }
        Ok(())
    }

    /// Lists the files of all splits, and asks the formats that have folders whether this is one of theirs.
    pub(super) fn list(&self) -> Result<Listed> {
        let (scan, context) = (&self.scan, &self.context);
        let (named, formats) = (scan.options.format.as_deref().map(registry::by_name).transpose()?, registry::all());
        let folder_formats = || formats.iter().filter_map(|format| Some((format, format.folder()?)));
        let described = |finder: &Arc<dyn Format>, dataset: Arc<dyn Dataset>| {
            let format = named.clone().or_else(|| dataset.has_own_format().then(|| Arc::clone(finder)));
            let listing = self.committed(|| dataset.listing(context), context)?;
            Ok(Listed { listing, dataset: Some(dataset), format })
        };
        if let [source] = &scan.sources[..]
            && let Some(path) = source.pattern()
        {
            for (format, hooks) in folder_formats() {
                if let Some(dataset) = hooks.dataset_at(&path, context)? {
                    return described(format, dataset);
                }
            }
        }

        let list = |is_lenient, context: &Context| {
            let options = ListingOptions { is_lenient, ..scan.listing.clone() };
            // Markers are checked first, because a marker explains a gap.
            let listing = self.committed(|| Listing::new(&scan.sources, &options, context), context)?;
            // A gap matters only in the split that is read.
            listing.check_sets(options.allow_missing_shards || is_lenient || scan.options.split.is_some())?;
            Ok::<_, Error>(listing)
        };
        let claimant = |listing: &Listing| folder_formats().find(|(_, hooks)| hooks.claims(&listing.inputs, context));
        let is_cluttered_folder = || {
            let listing = list(true, &context.with_warning_handler(|_| {}));
            listing.is_ok_and(|listing| claimant(&listing).is_some_and(|(_, hooks)| hooks.tolerates_clutter()))
        };
        let is_lenient =
            named.as_ref().and_then(|format| format.folder()).is_some_and(|hooks| hooks.tolerates_clutter());
        let listing = match list(is_lenient, context) {
            Err(_) if named.is_none() && is_cluttered_folder() => list(true, context)?,
            Ok(listing) if listing.has_leftover_folders && named.is_none() && is_cluttered_folder() => {
                list(true, context)?
            }
            listing => listing?,
        };
        if !is_lenient {
            for (format, hooks) in folder_formats() {
                if let Some(dataset) = hooks.dataset_among(&listing, context)? {
                    return described(format, dataset);
                }
            }
        }
        let format = named.or_else(|| claimant(&listing).map(|(format, _)| Arc::clone(format)));
        Ok(Listed { listing, dataset: None, format })
    }

    /// Lists files until no commit has changed them meanwhile.
    fn committed(&self, list: impl Fn() -> Result<Listing>, context: &Context) -> Result<Listing> {
        let mut seen = Vec::new();
        for _ in 0..LISTINGS {
            let mut listing = list()?;
            if commit::check_readable(&mut listing, self.scan.listing.ignores_jobs, context)? {
                let recent = commit::recent_additions(&listing);
                if recent == seen {
                    return Ok(listing);
                }
                seen = recent;
            }
            storage::forget_listings(context);
        }
        Err(Error::new(ErrorKind::Io, "the files are replaced again and again, faster than they can be listed"))
    }

    /// Returns the files of each term of the split that was asked for, or `None` for all of `listing`.
    pub(super) fn select_split(
        &self,
        listing: &Listing,
        dataset: Option<&dyn Dataset>,
    ) -> Result<Option<Vec<Selected>>> {
        let known = || dataset.map_or_else(|| splits::all_names(listing), Dataset::split_names);
        let in_root = |error: Error| match &listing.root {
            Some(root) => error.in_file(root.display()),
            None => error,
        };
        let expression = match (&self.scan.options.split, dataset) {
            (Some(expression), _) => expression,
            (None, None) => return Ok(None),
            (None, Some(_)) if self.keeps_splits_apart || known().len() == 1 => ALL,
            (None, Some(_)) => {
                let names = list_some(known().iter().map(|name| format!("{name:?}")), known().len());
                let error = Error::invalid(format!("the dataset has the splits {names}"));
                return Err(in_root(error).with_hint(format!("choose one with {}", option("split"))));
            }
        };
        let has_split = |name: &str| match dataset {
            Some(dataset) => dataset.split_names().iter().any(|known| known == name),
            None => splits::files_of(listing, name).is_some(),
        };
        let terms = if has_split(expression) {
            vec![Term { name: expression, slice: None }]
        } else {
            splits::parse(expression)?
        };
        let select = |Term { name, mut slice }: Term| {
            let (is_all, allow_missing) = (name == ALL && !has_split(ALL), self.scan.listing.allow_missing_shards);
            if !is_all && !has_split(name) {
                return Err(in_root(splits::no_such_split(name, &known())));
            }
            if let Some(dataset) = dataset {
                let inputs = dataset.shards((!is_all).then_some(name), &mut slice, listing, allow_missing)?;
                return Ok((inputs, slice));
            }
            let inputs = splits::files_of(listing, name).unwrap_or_else(|| listing.inputs.clone());
            // Without a shard, the rows after it would have other numbers.
            let may_have_gaps = listing.has_partial_sets || (allow_missing && slice.is_none());
            if !may_have_gaps {
                shards::check_complete(inputs.iter().filter_map(Input::path)).map_err(|gap| match slice {
                    Some(_) if gap.kind() == ErrorKind::NotFound => {
                        gap.with_hint("a slice of a split needs every shard")
                    }
                    _ => gap,
                })?;
            }
            Ok((inputs, slice))
        };
        terms.into_iter().map(select).collect::<Result<_>>().map(Some)
    }

    /// Counts the rows of each of `inputs`.
    fn row_counts(&self, found: &FoundFiles, inputs: &[Input]) -> Result<Vec<u64>> {
        let mut whole = self.clone();
        (whole.scan.options.shard, whole.scan.options.offset, whole.scan.rows.n_rows) = (None, 0, None);
        let mut found = found.clone();
        found.listing.inputs = inputs.to_vec();
        whole.widening(&found, |plan| (0..inputs.len()).map(|input| plan.count_wanted(input, &self.context)).collect())
    }
}
