//! Lists the files of a scan, and settles their format.

use super::{Found, Scan};
use crate::error::{Error, Result, list_some};
use crate::format::{self, events};
use crate::source::{Input, Listing, ListingOptions};
use crate::storage;
use crate::tfds::info::{self, Dataset};
use crate::tfrecord::{OnCorrupt, ReadOptions};

impl Scan {
    pub(crate) fn find(&self) -> Result<Found> {
        let named = self.options.format.as_deref().map(format::by_name).transpose()?;
        let name = named.as_ref().map(|format| format.name());
        let (mut listing, dataset) = self.list(name)?;
        let format = match (&named, dataset) {
            (Some(format), _) => format.clone(),
            (None, Some(dataset)) if dataset.is_tfrecord() => format::by_name("tfds")?,
            _ if events::is_logdir(&listing.inputs, &self.context) => format::by_name("events")?,
            _ => format::of_inputs(&listing.inputs, !self.format_options.is_empty(), &self.context)?,
        };
        self.meant_for.check(format.name())?;
        if self.format_options.clone().take::<ReadOptions>().is_ok_and(|options| options.on_corrupt == OnCorrupt::Skip)
        {
            // What is lost gets its own warning.
            listing.inputs.iter_mut().for_each(|input| input.expected_rows = None);
        }
        if format.name() == "events" {
            events::keep_logs(&mut listing, &self.context)?;
        }
        let holds_data = |input: &Input, context: &_| {
            Ok(input.head(context).is_ok_and(|head| format.sniff(&head)).then(|| input.name().clone()))
        };
        let is_remote = listing.skipped.iter().any(Input::is_remote);
        let skipped = storage::for_each(&listing.skipped, is_remote, &self.context, holds_data)?;
        let skipped: Vec<_> = skipped.into_iter().flatten().collect();
        if !skipped.is_empty() {
            self.context.warn(format!(
                "files with {} data were skipped for their names: {}; name them as sources, or for a hidden name change `hidden_file_prefix`",
                format.name(),
                list_some(&skipped, skipped.len())
            ));
        }
        Ok(Found { listing, format })
    }

    /// A source that takes in a TFDS folder stands for one split of it.
    pub(super) fn list(&self, format: Option<&str>) -> Result<(Listing, Option<Dataset>)> {
        let (split, context) = (self.options.split.as_deref(), &self.context);
        context.forget_listings();
        let only_source = self.sources.first().filter(|_| self.sources.len() == 1).and_then(|source| source.pattern());
        let shards =
            |dataset: Dataset| Ok((dataset.shards(split, self.listing.allow_missing_shards, context)?, Some(dataset)));
        if let Some(dataset) = only_source.map(|folder| Dataset::open(&folder, context)).transpose()?.flatten() {
            return shards(dataset);
        }
        let is_events = format == Some("events");
        let list =
            |is_lenient| Listing::new(&self.sources, &ListingOptions { is_lenient, ..self.listing.clone() }, context);
        // A logdir may hold parts of checkpoints, and links to nothing.
        let as_logdir =
            || list(true).ok().filter(|listing| format.is_none() && events::is_logdir(&listing.inputs, &self.context));
        let listing = list(is_events).or_else(|error| as_logdir().ok_or(error))?;
        match if is_events { None } else { info::among(&listing, context)? } {
            Some(dataset) => shards(dataset),
            None if split.is_some() || format == Some("tfds") => {
                let error = Error::not_found("there is no dataset_info.json with splits, so this is no TFDS folder");
                Err(listing.root.iter().fold(error, |error, root| error.in_file(root.display())))
            }
            None => Ok((listing, None)),
        }
    }
}
