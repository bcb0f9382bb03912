//! Settles what a conversion reads and writes, and runs one that has no journal.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use super::naming;
use super::part::{output_schema, read};
use super::resume::Progress;
use crate::base::context::Context;
use crate::base::error::{Error, Result, list_some};
use crate::base::hint::{self, option};
use crate::base::options::NamedOptions;
use crate::columns::labels::{has_labels, without_unused_labels};
use crate::formats::registry;
use crate::interface::format::CopyRequest;
use crate::io::input::Input;
use crate::io::source::shards::ShardSet;
use crate::io::source::{hive, splits};
use crate::io::storage;
use crate::jobs::scan::{FoundFiles, Plan, ScanRun};
use crate::jobs::write::{Kind, Mirror, Rows, SinkRun, Targets};
use crate::records::example::sidecar;
use crate::records::options::share_options;

pub(super) struct Conversion {
    pub reading: ScanRun,
    pub found: FoundFiles,
    pub writing: SinkRun,
    pub targets: Targets,
}

impl Conversion {
    /// With `is_by_input`, each input will be converted on its own.
    pub fn new(mut reading: ScanRun, mut writing: SinkRun, is_by_input: bool) -> Result<Self> {
        let (mirrors, mut mirrored) = (writing.sink.mirrors(), None);
        if mirrors {
            reading.keeps_splits_apart = true;
            let found = reading.find()?;
            mirrored = Some((adopt_format(&found, &mut writing, &reading.context)?, found));
        }
        let (is_per_input, format) = (writing.is_per_input()?, writing.format()?);
        let (scan, sink) = (&mut reading.scan, &writing.sink);
        if mirrors && (!is_per_input || sink.appends()) {
            let error = Error::invalid(format!("{} makes one new file for each input", option("to").text("same")));
            return Err(error.with_hint("name a folder, and give no partitions and no size for files"));
        }
        if is_by_input && (!is_per_input || sink.appends()) {
            let message = format!("{} and {} need one new output for each input", option("resume"), option("engine"));
            return Err(Error::invalid(message).with_hint("end the destination in /, and give no size for files"));
        }
        if is_per_input && (scan.options.shard.is_some() || scan.options.offset != 0) {
            return Err(Error::invalid("a shard or a slice of a scan is converted to a file, not to a folder"));
        }
        let asks_for_keys = scan.options.hive_schema.is_some() || scan.options.hive_partitioning.is_some();
        if is_per_input && !asks_for_keys && scan.rows.columns.is_none() {
            // The keys live on in the names of the output's folders.
            reading.leave_out_keys();
        }
        reading.keeps_splits_apart = is_per_input;
        let (of_files, mut found) = match mirrored {
            Some(mirrored) => mirrored,
            None => (
                Vec::new(),
                reading.find_with(|reads_records, read_options| match format.conventions().holds_records {
                    true => share_options(read_options, &mut writing.sink.format_options, reads_records),
                    false => Ok(()),
                })?,
            ),
        };
        let outputs = is_per_input.then(|| {
            let (listing, dest) = (&found.listing, &writing.sink.dest);
            let first = listing.inputs.iter().find_map(Input::path);
            let key_types = first.map(|it| hive::stated_types(it, &reading.context)).transpose()?.unwrap_or_default();
            let paths = match mirrors {
                true => naming::mirrored(listing, dest)?,
                false => naming::per_input(listing, dest, format.extensions().first().map(String::as_str))?,
            };
            Ok::<_, Error>((
                paths,
                Mirror { is_whole: listing.is_one_folder && found.every_split.is_empty(), key_types },
            ))
        });
        let (outputs, is_partitioned) = (outputs.transpose()?, writing.sink.is_partitioned());
        if format.conventions().holds_records && found.format.has_records() && !is_partitioned {
            reading.leave_out_keys_of_payloads(&found)?;
        }
        let (is_filtered, mut read_options) = (!reading.scan.predicates.is_empty(), found.options.clone());
        let is_copy = format.prepare_copy(CopyRequest {
            source: &*found.format,
            inputs: &found.listing.inputs,
            is_whole: reading.gives_all_and_only_data(&found)?
                && !is_partitioned
                && writing.sink.options.like.is_empty(),
            is_filtered,
            copies_sidecars: mirrors,
            read_options: &mut read_options,
            write_options: &mut writing.sink.format_options,
            context: &reading.context,
        })?;
        found.set_options(read_options)?;
        reading.gives_records = is_copy && is_filtered;
        if format.conventions().has_splits && found.dataset.is_some() && writing.sink.options.like.is_empty() {
            writing.sink.options.like = reading.scan.patterns().collect();
        }
        let targets = writing.targets(outputs, found.listing.files().filter_map(Input::path))?;
        let mut job = Self { reading, found, writing, targets };
        if format.conventions().has_splits {
            job.name_split()?;
        }
        if mirrors {
            job.mirror(of_files, is_copy)?;
        }
        Ok(job)
    }

    pub fn is_per_input(&self) -> bool {
        matches!(self.targets.kind, Kind::PerInput(_))
    }

    /// In a folder of splits, the rows keep the name of the split that they are read from.
    fn name_split(&mut self) -> Result<()> {
        let names = BTreeSet::from_iter(self.found.split_of_each_file().into_values());
        let terms = self.reading.scan.options.split.as_deref().and_then(|split| splits::parse(split).ok());
        match terms.as_deref().and_then(<[_]>::first).filter(|first| first.name != splits::ALL) {
            Some(first) => self.targets.split = first.name.into(),
            None if names.len() > 1 => {
                let error = Error::invalid(format!("the splits {} would become one", list_some(&names, names.len())));
                return Err(error.with_hint(format!("convert each with {}, into the same folder", option("split"))));
            }
            None => names.into_iter().for_each(|only| self.targets.split = only),
        }
        Ok(())
    }

    /// Gives each output the options of its input, and copies what describes the inputs.
    fn mirror(&mut self, of_files: Vec<NamedOptions>, is_copy: bool) -> Result<()> {
        let (targets, inputs, context) = (&mut self.targets, &self.found.listing.inputs, &self.reading.context);
        let with_own = |own: NamedOptions| {
            let given = self.writing.sink.format_options.named().clone();
            own.into_iter().fold(given, |options, (name, value)| options.with(&name, value)).into()
        };
        targets.file_options = of_files.into_iter().map(with_own).collect();
        targets.restates_rows = self.found.dataset.is_some();
        targets.describe = match &self.found.dataset {
            Some(dataset) if is_copy => Some(dataset.describe_copy(inputs, &targets.paths, context)?),
            Some(_) => {
                return Err(Error::invalid("the description of the dataset would be untrue of other columns or types")
                    .with_hint(format!("{} writes a folder with a new one", option("to").text("tfds"))));
            }
            None if is_copy => Some(sidecar::describe_copy(inputs, &targets.paths, context)?),
            None => None,
        };
        Ok(())
    }

    /// Passes the rows to `write`, and once more if their schema must widen. Also returns how many the filter left out.
    pub fn run<T>(
        &self,
        report: Option<&Arc<Progress>>,
        write: impl Fn(Rows, &dyn Fn()) -> Result<T>,
    ) -> Result<(T, u64)> {
        let Self { reading, found, writing, targets } = self;
        // Planning may take long, and an output that exists should not wait for it.
        if !writing.sink.is_standard_output && !targets.format.conventions().has_splits {
            writing.prepare(targets)?;
        }
        let (total, is_per_input) = (found.listing.files().map(Input::size).sum::<Option<u64>>(), self.is_per_input());
        let write = |plan: &Plan| {
            let context = reading.context.counting_apart();
            let batches = read(plan, &context)?;
            let unread = batches.pruned().map(|input| plan.count_wanted(input, &context)).sum::<Result<u64>>()?;
            let (left_out, bytes_read, report) = (Arc::clone(&batches.left_out), context.bytes_read, report.cloned());
            let on_progress = Arc::new(move || {
                let done = bytes_read.load(Ordering::Relaxed);
                report.iter().for_each(|report| report(done.min(total.unwrap_or(done)), total));
            });
            let (after_batch, reads_all_first) = (Arc::clone(&on_progress), writing.sink.reorders());
            let prunes_labels = !reading.scan.predicates.is_empty()
                && batches.schema.flattened_fields().iter().any(|field| has_labels(field.data_type()));
            let batches = batches.map(move |next| {
                if reads_all_first {
                    after_batch();
                }
                let (input, batch) = next?;
                // A dictionary would still have the values of the rows that were left out.
                let batch = if prunes_labels { without_unused_labels(&batch)? } else { batch };
                Ok((if is_per_input { input } else { 0 }, batch))
            });
            let rows = Rows::new(output_schema(plan, targets)?, Box::new(batches));
            let result = write(Rows { semantic_types: plan.layout.semantic_types.clone(), ..rows }, &*on_progress)?;
            Ok((result, unread + left_out.load(Ordering::Relaxed)))
        };
        // Rows that have gone to a pipe cannot be taken back for a second start.
        if writing.sink.is_standard_output {
            write(&reading.plan(found, false)?)
        } else {
            reading.widening(found, write)
        }
    }
}

/// Gives the sink the format of the inputs, and returns for each input the options that the user has left open.
fn adopt_format(found: &FoundFiles, writing: &mut SinkRun, context: &Context) -> Result<Vec<NamedOptions>> {
    let (inputs, sink) = (&found.listing.inputs, &mut writing.sink);
    let mirror = |input: &Input, context: &Context| {
        let mirrored = found.format.mirror(input, &found.options, context);
        mirrored.map_err(|error| error.in_file(input.name()).with_hint(hint::check("to")))
    };
    let is_remote = inputs.iter().any(Input::is_remote);
    let (names, mut options): (Vec<_>, Vec<_>) =
        storage::for_each(inputs, is_remote, &context.counting_apart(), mirror)?.into_iter().unzip();
    if names.iter().any(|name| *name != names[0]) {
        return Err(Error::invalid("the shards are of several formats").with_hint("mirror the folders one by one"));
    }
    for own in &mut options {
        sink.format_options.named().names().for_each(|given| own.remove(given));
    }
    sink.options.to = names.into_iter().next();
    let names_files = ShardSet::of(&sink.dest).is_some() || registry::output_by_extension(&sink.dest).is_some();
    if !names_files && storage::find_file(&sink.dest, context)?.is_none() {
        sink.dest.push("");
    }
    let source = found.listing.root.as_ref().filter(|_| found.listing.is_one_folder);
    if source.is_some_and(|source| storage::lies_in(&sink.dest, source).unwrap_or(false)) {
        let error = Error::invalid("it lies in the source folder, whose rows would then be read twice");
        return Err(error.in_file(sink.dest.display()).with_hint("choose another destination"));
    }
    Ok(options)
}
