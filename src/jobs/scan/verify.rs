//! Checks files, and goes on past every fault.

use std::collections::HashMap;
use std::num::NonZeroUsize;
use std::sync::Arc;

use super::{Found, Query, Scan, folder, whole_files_only};
use crate::base::context::Context;
use crate::base::error::{Error, ErrorKind, Result};
use crate::base::parallel::{Ordered, Weigh, task};
use crate::columns::batching::RowOptions;
use crate::formats::registry;
use crate::formats::tfds::info::Dataset;
use crate::interface::report::{Fault, Verification};
use crate::interface::{Format, Planning};
use crate::io::input::Input;
use crate::io::source::Listing;
use crate::io::storage;

const BUDGET: usize = 64 << 20;

/// The files to check.
struct Groups {
    /// Of all, in reading order.
    names: Vec<Arc<str>>,
    /// Those of each format, and those of none.
    listings: Vec<(Option<Arc<dyn Format>>, Listing)>,
}

impl Weigh for Verification {
    fn weight(&self) -> usize {
        self.faults.iter().map(|fault| 2 * fault.message.len()).sum()
    }
}

impl Scan {
    /// Reads every file to its end, and lists all damage and missing shards.
    ///
    /// Whatever a read refuses as damaged or as not fitting its schema is a fault. Files may be of different
    /// formats. What is valid but cannot be read, or cannot be read as one table, gets a warning.
    pub fn verify(&self) -> Result<Verification> {
        let mut all = Verification::default();
        let mut scan = self.new_run();
        (scan.keeps_splits_apart, scan.rows, scan.options.shard) = (true, RowOptions::default(), None);
        scan.format_options.remove("verify_crc");
        scan.format_options.remove("on_corrupt");
        let groups = match scan.files_by_format() {
            Err(gap) if gap.kind() == ErrorKind::NotFound => {
                all.faults.push(Fault::of(&gap));
                scan.clone().with_allow_missing_shards(true).files_by_format().map_err(|_| gap)?
            }
            groups => groups?,
        };
        let order: HashMap<_, _> = groups.names.iter().zip(0..).map(|(name, number)| (&**name, number)).collect();
        let mut faults = Vec::new();
        for (format, listing) in groups.listings {
            let group = scan.verify_group(format, listing)?;
            (all.files, all.records) = (all.files + group.files, all.records + group.records);
            faults.extend(group.faults);
        }
        faults.sort_by_key(|fault| fault.file.as_deref().and_then(|name| order.get(name)).copied());
        all.faults.extend(faults);
        Ok(all)
    }

    fn files_by_format(&self) -> Result<Groups> {
        let context = &self.context;
        let (mut listing, dataset) = self.list(self.options.format.as_deref())?;
        let named = match self.options.format.as_deref() {
            None if dataset.as_ref().is_some_and(Dataset::is_tfrecord) => Some("tfds"),
            None if crate::formats::events::format::is_logdir(&listing.inputs, context) => Some("events"),
            named => named,
        };
        let named = named.map(registry::by_name).transpose()?;
        match named.clone() {
            Some(format) if format.name() == "events" => {
                crate::formats::events::format::keep_logs(&mut listing, context)?
            }
            Some(format) if format.name() == "tfds" => {}
            Some(format) => drop(folder::keep_one_format(&mut listing.inputs, Some(format), context)?),
            None => folder::keep_any_format(&mut listing.inputs, context)?,
        }
        if let Some(selected) = self.select_split(&listing, dataset.as_ref())? {
            if selected.iter().any(|(_, slice)| slice.is_some()) {
                return Err(whole_files_only());
            }
            listing.inputs = selected.into_iter().flat_map(|(inputs, _)| inputs).collect();
        }
        let inputs = std::mem::take(&mut listing.inputs);
        let detect = |input: &Input, context: &Context| {
            Ok(named.clone().or_else(|| registry::of_inputs(std::slice::from_ref(input), true, context).ok()))
        };
        let formats =
            storage::for_each(&inputs, named.is_none() && inputs.iter().any(Input::is_remote), context, detect)?;
        let mut groups =
            Groups { names: inputs.iter().map(|input| input.name().clone()).collect(), listings: Vec::new() };
        for (input, format) in inputs.into_iter().zip(formats) {
            let name = format.as_ref().map(|format| format.name());
            match groups.listings.iter_mut().find(|(known, _)| known.as_ref().map(|known| known.name()) == name) {
                Some((_, listing)) => listing.inputs.push(input),
                None => groups.listings.push((format, Listing { inputs: vec![input], ..listing.clone() })),
            }
        }
        Ok(groups)
    }

    /// Reads the files as a scan does. Only if that fails, or leaves something unchecked, is each gone through alone.
    fn verify_group(&self, format: Option<Arc<dyn Format>>, listing: Listing) -> Result<Verification> {
        let can_reread = listing.inputs.iter().all(|input| input.size().is_some());
        let Some(format) = format.clone().filter(|_| can_reread) else { return self.verify_each(format, listing) };
        let inputs = format.group(listing.inputs.clone(), &self.format_options)?;
        let found = Found {
            listing: Listing { inputs, ..listing.clone() },
            format: Arc::clone(&format),
            every_split: Vec::new(),
        };
        let read = self.widening(&found, |plan| {
            plan.batches(&Query::default(), &self.context)?.map(|next| Ok(next?.1.num_rows() as u64)).sum()
        });
        let refusal = match read {
            Ok(records) if format.is_verified_by_reading() => {
                return Ok(Verification { files: listing.inputs.len() as u64, records, faults: Vec::new() });
            }
            Err(error) if error.kind() == ErrorKind::Interrupted => return Err(error),
            read => read.err(),
        };
        let mut verified = self.verify_each(Some(format), listing)?;
        if let Some(error) = refusal.filter(|_| verified.faults.is_empty()) {
            verified.faults.extend(self.judge(error)?);
        }
        Ok(verified)
    }

    fn verify_each(&self, format: Option<Arc<dyn Format>>, listing: Listing) -> Result<Verification> {
        let (mut all, mut scan) = (Verification::default(), self.clone());
        // Interrupts are for the calling thread to notice. Files share the threads out between them.
        let n_threads = NonZeroUsize::new(self.context.threads().div_ceil(listing.inputs.len()));
        scan.context = Context { should_stop: None, n_threads, ..scan.context };
        scan.options.format = format.map(|format| format.name().into());
        let shared = Arc::new((scan, listing));
        let context = self.context.for_waiting(shared.1.inputs.iter().any(Input::is_remote));
        let results = Ordered::new(shared.1.inputs.len(), BUDGET, &context, move |part| {
            let work = std::iter::once(Arc::clone(&shared));
            Ok(Box::new(work.map(move |shared| task(move || shared.0.verify_one(&shared.1.inputs[part], &shared.1)))))
        });
        for result in results {
            let (_, one) = result?;
            (all.files, all.records) = (all.files + 1, all.records + one.records);
            all.faults.extend(one.faults);
        }
        Ok(all)
    }

    /// The fault that `error` is, unless it says nothing against the files.
    fn judge(&self, error: Error) -> Result<Option<Fault>> {
        match error.kind() {
            ErrorKind::InvalidArgument | ErrorKind::Interrupted => return Err(error),
            ErrorKind::Unsupported => self.context.warn(format!("not checked in full: {error}")),
            _ if error.is_disagreement() => self.context.warn(format!("intact, but no table as it is: {error}")),
            _ => return Ok(Some(Fault::of(&error))),
        }
        Ok(None)
    }

    fn verify_one(&self, input: &Input, listing: &Listing) -> Result<Verification> {
        let (inputs, mut errors) = (std::slice::from_ref(input), Vec::new());
        let (root, options, context) = (listing.root.as_deref(), &self.format_options, &self.context);
        let planning = Planning {
            inputs,
            every_split: inputs,
            root,
            may_prune: false,
            options,
            columns: None,
            n_rows: None,
            is_thorough: true,
            context,
        };
        let format = self
            .options
            .format
            .as_deref()
            .map_or_else(|| registry::of_inputs(inputs, true, context), registry::by_name);
        let records = format.and_then(|format| format.verify(&planning, &mut |error| errors.push(error)));
        let records = records.map_err(|error| errors.push(error)).unwrap_or(0);
        if errors.is_empty() {
            errors.extend(input.check_rows(records).err());
        }
        let mut faults = Vec::new();
        for error in errors.into_iter().map(|error: Error| error.in_file(input.name())) {
            faults.extend(self.judge(error)?);
        }
        faults.sort_by_key(|fault| fault.offset);
        Ok(Verification { files: 1, records, faults })
    }
}
