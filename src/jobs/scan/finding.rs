//! Lists the files of a scan, and settles their format and their split.

use std::sync::Arc;

use super::{Found, Scan, folder};
use crate::base::context::Context;
use crate::base::error::{Error, Result, list_some};
use crate::formats::events::format as events;
use crate::formats::registry;
use crate::formats::tfds::info::{self, Dataset};
use crate::formats::tfrecord::{OnCorrupt, ReadOptions};
use crate::interface::Format;
use crate::io::input::Input;
use crate::io::source::splits::{self, ALL, Slice, Term};
use crate::io::source::{Listing, ListingOptions, shards};
use crate::io::storage;

/// The files of one term of a split expression, and which of their rows it means.
pub(super) type Selected = (Vec<Input>, Option<Slice>);

impl Scan {
    pub(crate) fn find(&self) -> Result<Found> {
        let named = self.options.format.as_deref().map(registry::by_name).transpose()?;
        let (mut listing, dataset) = self.list(named.as_ref().map(|format| format.name()))?;
        let format = self.settle_format(named, &mut listing, dataset.as_ref())?;
        self.meant_for.check(format.name())?;
        self.warn_of_skipped(&listing.skipped, &*format)?;
        let selected = self.select_split(&listing, dataset.as_ref())?;
        let every_split = format.group(std::mem::take(&mut listing.inputs), &self.format_options)?;
        let mut found = Found { listing, format, every_split };
        let Some(selected) = selected else {
            found.listing.inputs = std::mem::take(&mut found.every_split);
            return Ok(self.ready(found));
        };
        for (inputs, slice) in selected {
            let inputs = found.format.group(inputs, &self.format_options)?;
            let inputs = match slice {
                Some(slice) => slice.cut(&inputs, &self.row_counts(&found, &inputs)?)?,
                None => inputs,
            };
            found.listing.inputs.extend(inputs);
        }
        Ok(self.ready(found))
    }

    fn ready(&self, mut found: Found) -> Found {
        if self.format_options.clone().take::<ReadOptions>().is_ok_and(|options| options.on_corrupt == OnCorrupt::Skip)
        {
            // What is lost gets its own warning.
            found.listing.inputs.iter_mut().for_each(|input| input.expected_rows = None);
        }
        found
    }

    /// Also leaves out of `listing` the files that are not of that format.
    fn settle_format(
        &self,
        named: Option<Arc<dyn Format>>,
        listing: &mut Listing,
        dataset: Option<&Dataset>,
    ) -> Result<Arc<dyn Format>> {
        let context = &self.context;
        let named = match named {
            None if dataset.is_some_and(Dataset::is_tfrecord) => Some(registry::by_name("tfds")?),
            None if events::is_logdir(&listing.inputs, context) => Some(registry::by_name("events")?),
            named => named,
        };
        let format = match named {
            Some(format) if ["events", "tfds"].contains(&format.name()) => format,
            named => match folder::keep_one_format(&mut listing.inputs, named, context)? {
                Some(format) => format,
                None => registry::of_inputs(&listing.inputs, !self.format_options.is_empty(), context)?,
            },
        };
        if format.name() == "events" {
            events::keep_logs(listing, context)?;
        }
        Ok(format)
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
                "files with {} data were skipped for their names: {}; name them as sources, or for a hidden name change `hidden_file_prefix`",
                format.name(),
                list_some(&skipped, skipped.len())
            ));
        }
        Ok(())
    }

    /// The files of all splits, and the description of their dataset if TFDS wrote them.
    pub(super) fn list(&self, format: Option<&str>) -> Result<(Listing, Option<Dataset>)> {
        let context = &self.context;
        let only_source = self.sources.first().filter(|_| self.sources.len() == 1).and_then(|source| source.pattern());
        let whole = |dataset: Dataset| Ok((dataset.listing(context)?, Some(dataset)));
        if let Some(dataset) = only_source.map(|folder| Dataset::open(&folder, context)).transpose()?.flatten() {
            return whole(dataset);
        }
        let is_events = format == Some("events");
        let list = |is_lenient, context: &Context| {
            // A gap matters only in the split that is read.
            let allow_missing_shards = self.listing.allow_missing_shards || self.options.split.is_some();
            let options = ListingOptions { is_lenient, allow_missing_shards, ..self.listing.clone() };
            Listing::new(&self.sources, &options, context)
        };
        // A logdir may hold parts of checkpoints, and links to nothing.
        let is_logdir = || {
            let quiet = Context { on_warning: Some(Arc::new(|_| {})), ..context.new_run() };
            list(true, &quiet).is_ok_and(|listing| events::is_logdir(&listing.inputs, context))
        };
        let mut listing = match list(is_events, context) {
            Err(_) if format.is_none() && is_logdir() => list(true, context)?,
            listing => listing?,
        };
        match if is_events { None } else { info::among(&listing, context)? } {
            Some(dataset) => whole(dataset),
            None if format == Some("tfds") => info::describe_shards(&mut listing, context).map(|()| (listing, None)),
            None => Ok((listing, None)),
        }
    }

    /// `None` for all of `listing`.
    pub(super) fn select_split(&self, listing: &Listing, dataset: Option<&Dataset>) -> Result<Option<Vec<Selected>>> {
        let known = || dataset.map_or_else(|| splits::all_names(listing), Dataset::split_names);
        let in_root = |error: Error| match &listing.root {
            Some(root) => error.in_file(root.display()),
            None => error,
        };
        let expression = match (&self.options.split, dataset) {
            (Some(expression), _) => expression,
            (None, None) => return Ok(None),
            (None, Some(_)) if self.keeps_splits_apart || known().len() == 1 => ALL,
            (None, Some(_)) => {
                let names = list_some(known().iter().map(|name| format!("{name:?}")), known().len());
                let error = Error::invalid(format!("the dataset has the splits {names}"));
                return Err(in_root(error).with_hint("choose one with `split`"));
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
        let select = |Term { name, slice }: Term| {
            let is_all = name == ALL && !has_split(ALL);
            if !is_all && !has_split(name) {
                return Err(in_root(splits::no_such_split(name, &known())));
            }
            // Without a shard, the rows after it would have other numbers.
            let may_have_gaps = self.listing.allow_missing_shards && slice.is_none();
            let inputs = match dataset {
                Some(dataset) => dataset.shards(Some(name).filter(|_| !is_all), listing, may_have_gaps)?,
                None => splits::files_of(listing, name).unwrap_or_else(|| listing.inputs.clone()),
            };
            if dataset.is_none() && !listing.has_partial_sets && !may_have_gaps {
                shards::check_complete(inputs.iter().filter_map(Input::path))?;
            }
            Ok((inputs, slice))
        };
        terms.into_iter().map(select).collect::<Result<_>>().map(Some)
    }

    /// The rows of each of `inputs`, which are counted unless their dataset states them.
    fn row_counts(&self, found: &Found, inputs: &[Input]) -> Result<Vec<u64>> {
        if let Some(stated) = inputs.iter().map(|input| input.expected_rows).collect() {
            return Ok(stated);
        }
        let mut whole = self.clone();
        (whole.options.shard, whole.rows.n_rows) = (None, None);
        let listing = Listing { inputs: inputs.to_vec(), ..found.listing.clone() };
        let found = Found { listing, format: Arc::clone(&found.format), every_split: found.every_split.clone() };
        whole.widening(&found, |plan| (0..inputs.len()).map(|part| plan.count(part, &self.context)).collect())
    }
}
