//! Checks files, and goes on past every fault.

use std::collections::HashMap;
use std::num::NonZeroUsize;
use std::sync::Arc;

use super::finding::{FoundFiles, Listed, whole_files_only};
use super::{How, ReadMode, Scan, ScanRun, folder};
use crate::base::context::Context;
use crate::base::error::{Error, ErrorKind, Result};
use crate::base::options::NamedOptions;
use crate::base::parallel::{MemorySize, Ordered, one_task};
use crate::columns::batching::RowOptions;
use crate::formats::registry;
use crate::interface::format::{Format, FormatReader, LENIENT_OPTIONS};
use crate::interface::report::{Fault, Verification};
use crate::interface::request::PlanRequest;
use crate::io::input::Input;
use crate::io::source::Listing;
use crate::io::storage;

const BUDGET: usize = 64 << 20;

/// The files to check.
struct Groups {
    /// The names of all files, in reading order.
    names: Vec<Arc<str>>,
    /// The files of each format, and those of none.
    listings: Vec<(Option<Arc<dyn Format>>, Listing)>,
}

impl MemorySize for Verification {
    fn memory_size(&self) -> usize {
        self.faults.iter().map(|fault| 2 * fault.message.len()).sum()
    }
}

impl Scan {
    /// Reads every file to its end, and lists all damage and missing shards.
    ///
    /// Whatever a read refuses as damaged or as not fitting its schema is a fault. Files may be of different
    /// formats. What is valid but cannot be read, or cannot be read as one table, gets a warning.
    ///
    /// # Errors
    ///
    /// Faults are no errors. This fails only if the sources match nothing, an option is wrong, or it is interrupted.
    pub fn verify(&self) -> Result<Verification> {
        let (mut all, mut run) = (Verification::default(), ScanRun { keeps_splits_apart: true, ..self.start() });
        let strict = self.strict_options();
        (run.scan.format_options, run.scan.rows, run.scan.options.shard) = (strict.into(), RowOptions::default(), None);
        (run.scan.options.offset, run.scan.predicates) = (0, Vec::new());
        if self.options.how == How::Horizontal {
            return run.verify_pairs();
        }
        let groups = match run.files_by_format() {
            Err(gap) if gap.kind() == ErrorKind::NotFound => {
                all.faults.push(Fault::of(&gap));
                run.scan.listing.allow_missing_shards = true;
                run.files_by_format().map_err(|_| gap)?
            }
            groups => groups?,
        };
        let order: HashMap<_, _> = groups.names.iter().zip(0..).map(|(name, number)| (&**name, number)).collect();
        let mut faults = Vec::new();
        for (format, listing) in groups.listings {
            let group = run.verify_group(format, listing)?;
            (all.files, all.records) = (all.files + group.files, all.records + group.records);
            faults.extend(group.faults);
        }
        faults.sort_by_key(|fault| fault.file.as_deref().and_then(|name| order.get(name)).copied());
        all.faults.extend(faults);
        Ok(all)
    }

    /// Returns the options of the format, without those that pass over damage.
    pub(super) fn strict_options(&self) -> NamedOptions {
        let mut strict = self.format_options.named().clone();
        LENIENT_OPTIONS.iter().for_each(|name| strict.remove(name));
        strict
    }
}

impl ScanRun {
    /// Checks each source alone, and then that their files agree in their rows.
    fn verify_pairs(&self) -> Result<Verification> {
        let mut all = Verification::default();
        for (source, _) in self.sources_apart()? {
            let own = source.scan.verify()?;
            (all.files, all.records) = (all.files + own.files, all.records.max(own.records));
            all.faults.extend(own.faults);
        }
        if all.faults.is_empty()
            && let Err(error) = self.find().and_then(|found| self.widening(&found, |plan| plan.num_rows(&self.context)))
        {
            all.faults.extend(self.to_fault(error)?);
        }
        Ok(all)
    }

    fn files_by_format(&self) -> Result<Groups> {
        let (Listed { mut listing, dataset, format: named }, context) = (self.list()?, &self.context);
        match named.as_ref().map(|format| format.folder()) {
            Some(Some(_)) if dataset.is_some() => {}
            Some(Some(hooks)) => hooks.choose_files(&mut listing, context)?,
            Some(None) => drop(folder::keep_one_format(&mut listing.inputs, named.clone(), context)?),
            None => folder::keep_any_format(&mut listing.inputs, context)?,
        }
        if let Some(selected) = self.select_split(&listing, dataset.as_deref())? {
            if selected.iter().any(|(inputs, slice)| slice.is_some() || inputs.iter().any(|it| it.span.is_some())) {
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

    /// Reads the files as a scan does. If that fails or leaves something unchecked, it then checks each file alone.
    fn verify_group(&self, format: Option<Arc<dyn Format>>, listing: Listing) -> Result<Verification> {
        let Some(format) = format else { return self.verify_each(None, listing) };
        let reader = format.reader(&self.scan.format_options)?;
        if listing.inputs.iter().any(|input| input.size().is_none()) {
            return self.verify_each(Some(reader), listing);
        }
        let grouped = Listing { inputs: reader.group(listing.inputs.clone())?, ..listing.clone() };
        let is_all_read = !format.conventions().has_unread_parts;
        let found = FoundFiles {
            listing: grouped,
            format,
            options: self.scan.format_options.clone(),
            reader: Arc::clone(&reader),
            dataset: None,
            every_split: Vec::new(),
        };
        let read = self.widening(&found, |plan| {
            plan.batches(ReadMode::STREAM, &self.context)?.map(|next| Ok(next?.1.num_rows() as u64)).sum()
        });
        let refusal = match read {
            Ok(records) if is_all_read => {
                return Ok(Verification { files: listing.inputs.len() as u64, records, ..Verification::default() });
            }
            Err(error) if error.kind() == ErrorKind::Interrupted => return Err(error),
            read => read.err(),
        };
        let mut verified = self.verify_each(Some(reader), listing)?;
        if let Some(error) = refusal
            && verified.faults.is_empty()
        {
            verified.faults.extend(self.to_fault(error)?);
        }
        Ok(verified)
    }

    fn verify_each(&self, reader: Option<Arc<dyn FormatReader>>, listing: Listing) -> Result<Verification> {
        let (mut all, count) = (Verification::default(), listing.inputs.len());
        // The files share the threads out between them.
        let n_threads = NonZeroUsize::new(self.context.threads().div_ceil(count));
        let for_files = self.context.uninterrupted().with_settings(|settings| settings.n_threads = n_threads);
        let run = Self { context: for_files, ..self.clone() };
        let context = self.context.for_waiting(listing.inputs.iter().any(Input::is_remote));
        let results = Ordered::new(count, BUDGET, &context, move |number| {
            Ok(one_task(std::iter::once(run.verify_one(reader.as_deref(), &listing.inputs[number], &listing))))
        });
        for result in results {
            let (_, one) = result?;
            (all.files, all.records) = (all.files + 1, all.records + one.records);
            all.faults.extend(one.faults);
        }
        Ok(all)
    }

    /// Turns `error` into a fault, or into a warning if it does not mean that the files are damaged.
    fn to_fault(&self, error: Error) -> Result<Option<Fault>> {
        match error.kind() {
            ErrorKind::InvalidArgument | ErrorKind::Interrupted => return Err(error),
            ErrorKind::Unsupported => self.context.warn(format!("not checked in full: {error}")),
            _ if error.is_disagreement() => self.context.warn(format!("intact, but no table as it is: {error}")),
            _ => return Ok(Some(Fault::of(&error))),
        }
        Ok(None)
    }

    fn verify_one(&self, reader: Option<&dyn FormatReader>, input: &Input, listing: &Listing) -> Result<Verification> {
        let (inputs, mut errors, context) = (std::slice::from_ref(input), Vec::new(), &self.context);
        let request = PlanRequest {
            inputs,
            every_split: inputs,
            root: listing.root.as_deref(),
            may_prune: false,
            columns: None,
            n_rows: None,
            is_thorough: true,
            with_records: false,
            context,
        };
        let records = match reader {
            Some(reader) => reader.verify(&request, &mut |error| errors.push(error)),
            // Detecting it again gives the reason why it has no format.
            None => registry::of_inputs(inputs, true, context)
                .and_then(|format| format.reader(&self.scan.format_options))
                .and_then(|reader| reader.verify(&request, &mut |error| errors.push(error))),
        };
        let records = match records {
            Ok(records) => records,
            Err(error) => {
                errors.push(error);
                0
            }
        };
        if errors.is_empty() {
            errors.extend(input.check_rows(records).err());
        }
        let mut faults = Vec::new();
        for error in errors.into_iter().map(|error: Error| error.in_file(input.name())) {
            faults.extend(self.to_fault(error)?);
        }
        faults.sort_by_key(|fault| fault.offset);
        Ok(Verification { files: 1, records, faults, ..Verification::default() })
    }
}
