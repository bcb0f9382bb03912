//! Converts input by input, and keeps a journal from which another run can go on.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use arrow_schema::SchemaRef;

use super::Progress;
use super::journal::{Job, Journal, Receipt, start_again};
use super::part::{Engine, Part, Sides};
use crate::base::context::Context;
use crate::base::error::{Error, ErrorKind, Result};
use crate::base::hint::option;
use crate::base::sync::lock;
use crate::columns::schema_json::Column;
use crate::interface::format::Format;
use crate::io::input::Input;
use crate::io::output::{Targets, WriteRequest, WriteStep, WriteSummary, Written, clear_temporaries, output_exists};
use crate::io::source::shards::{self, job_marker_of};
use crate::io::storage::{self, Mode};
use crate::jobs::scan::{FoundFiles, Query, Scan, ScanPlan, ScanRun};
use crate::jobs::write::Sink;

type Receipts = BTreeMap<usize, Receipt>;

pub(super) struct ByInput<'a> {
    pub reading: &'a ScanRun,
    pub found: &'a FoundFiles,
    pub sink: &'a Sink,
    /// The context of the writing side.
    pub context: &'a Context,
    pub format: &'a dyn Format,
    pub outputs: &'a [PathBuf],
    pub engine: &'a dyn Engine,
    pub is_resumed: bool,
    pub on_progress: Option<&'a Progress>,
}

/// Describes the job that `scan` and `sink` ask for, before its schema is known.
pub(super) fn describe(scan: &Scan, found: &FoundFiles, sink: &Sink, format: &str, outputs: &[PathBuf]) -> Result<Job> {
    let sides = [("read", scan.given_options()), ("write", sink.format_options.named().clone())];
    let named = sides
        .into_iter()
        .flat_map(|(side, options)| options.into_iter().map(move |(name, value)| (format!("{side}.{name}"), value)));
    let identify = |input: &Input| match input.path().zip(input.stamp()) {
        Some((path, stamp)) => Ok((path.to_string_lossy().into(), stamp.clone())),
        None => Err(Error::invalid(format!(
            "only files can be converted with {} or an {}",
            option("resume"),
            option("engine")
        ))
        .in_file(input.name())),
    };
    let below = |path: &PathBuf| {
        path.strip_prefix(&sink.dest).unwrap_or(path).to_string_lossy().replace(std::path::MAIN_SEPARATOR, "/")
    };
    Ok(Job::new(
        named.chain([("write.to".into(), format.into())]).collect(),
        found.listing.files().map(identify).collect::<Result<_>>()?,
        outputs.iter().map(below).collect(),
        if sink.overwrites() { Mode::Replace } else { Mode::Create },
    ))
}

/// Clears away an unfinished job whose outputs were all just written in another way.
pub(super) fn discard_if_covered(dest: &Path, outputs: &[PathBuf], context: &Context) -> Result<()> {
    let (journal, written) = (Journal::of(dest)?, HashSet::<_>::from_iter(outputs));
    let old = journal.job(context).ok().flatten().map(|job| job.outputs(dest));
    let Some(old) = old.filter(|old| old.iter().all(|path| written.contains(path))) else { return Ok(()) };
    clear_temporaries(&old, context)?;
    storage::remove(&markers(&old), context)?;
    journal.remove(context)
}

impl ByInput<'_> {
    pub fn run(&self, wanted: &Job) -> Result<WriteSummary> {
        let (context, journal) = (self.context, Journal::of(&self.sink.dest)?);
        let inputs = self.found.listing.files().filter_map(Input::path);
        let targets = Targets::given(self.outputs.to_vec(), context)?.check(true, inputs, context)?;
        let old = match journal.job(context) {
            Err(error) if self.sink.overwrites() && error.kind() != ErrorKind::Io => None,
            old => old?,
        };
        let resumed = match &old {
            Some(old) if self.is_resumed => self.resume(old, wanted)?,
            _ => None,
        };
        let (job, plan, mut receipts) = match resumed {
            Some((job, plan)) => {
                let receipts = self.valid_receipts(journal.receipts(&job, context)?)?;
                (job, plan, receipts)
            }
            None => {
                let (job, plan, receipts) = self.start(wanted, &targets).map_err(|error| match error.kind() {
                    ErrorKind::AlreadyExists if old.is_some() => error.with_hint(format!(
                        "{} goes on, and {} starts again",
                        option("resume").flag(true),
                        option("overwrite").flag(true)
                    )),
                    _ => error,
                })?;
                if let Some(old) = &old {
                    self.remove_abandoned(old)?;
                }
                journal.begin(&job, context)?;
                receipts.values().try_for_each(|receipt| journal.record(receipt, context))?;
                (job, plan, receipts)
            }
        };
        markers(self.outputs).iter().try_for_each(|marker| storage::touch(marker, context))?;
        clear_temporaries(self.outputs, context)?;
        let begun = job.id.clone();
        let (_, plan) = self.widening(wanted, (job, plan), |job, plan| {
            if job.id != begun {
                receipts.clear();
                journal.begin(job, context)?;
            }
            let left: Vec<_> = (0..self.outputs.len()).filter(|number| !receipts.contains_key(number)).collect();
            self.convert(job, plan, &left, Some(&journal), &mut receipts)
        })?;
        let summary = self.finish(&plan, &targets, receipts)?;
        shards::lift(&markers(self.outputs), context)?;
        match journal.remove(context) {
            Err(error) if error.is_denied() => {
                context.warn(format!("the conversion is complete, but its journal stays: {error}"))
            }
            removed => removed?,
        }
        Ok(summary)
    }

    fn attempt(&self, wanted: &Job, is_widened: bool) -> Result<(Job, ScanPlan)> {
        let plan = self.reading.plan(self.found, is_widened)?;
        let columns = schema(&plan)?.fields().iter().map(|field| Column::new(field)).collect();
        Ok((wanted.attempt(is_widened, columns), plan))
    }

    /// Retries `work` on a wider schema as [`ScanRun::widening`] does, but from an attempt that may be widened already.
    /// Returns the attempt that succeeded.
    fn widening(
        &self,
        wanted: &Job,
        (job, plan): (Job, ScanPlan),
        mut work: impl FnMut(&Job, &ScanPlan) -> Result<()>,
    ) -> Result<(Job, ScanPlan)> {
        match work(&job, &plan) {
            Err(error) if error.is_drift() && plan.is_guess() && !job.is_widened => {
                self.widening(wanted, self.attempt(wanted, true)?, work)
            }
            result => result.map(|()| (job, plan)),
        }
    }

    /// Plans the rest of the job `old`. Returns `None` if the job has changed and the sink allows a fresh start.
    fn resume(&self, old: &Job, wanted: &Job) -> Result<Option<(Job, ScanPlan)>> {
        let refuse = |reason: &str| {
            let error = Error::invalid(format!("the conversion cannot be resumed: {reason} since it began"));
            let error = error.in_file(self.sink.dest.display()).with_hint(start_again());
            if self.sink.overwrites() { Ok(None) } else { Err(error) }
        };
        if let Some(difference) = old.difference(wanted) {
            return refuse(&difference);
        }
        let (now, plan) = self.attempt(wanted, old.is_widened)?;
        if now.columns == old.columns { Ok(Some((old.clone(), plan))) } else { refuse("the columns have changed") }
    }

    /// Starts a new job. A run that was killed as it ended has left outputs and no journal, and those stay if they are
    /// what this job would write.
    fn start(&self, wanted: &Job, targets: &Targets) -> Result<(Job, ScanPlan, Receipts)> {
        let mut present = Vec::new();
        if !self.sink.overwrites() {
            let stamps = storage::find_outputs(self.outputs, self.context)?;
            present.extend((0..stamps.len()).filter(|&number| stamps[number].is_some()));
            let taken =
                if self.is_resumed { None } else { present.first().map(|&number| self.outputs[number].clone()) };
            if let Some(path) = taken.or_else(|| targets.stale(self.outputs).into_iter().next()) {
                return Err(output_exists(&path));
            }
        }
        let first = match self.attempt(wanted, false) {
            Err(error) if error.is_drift() => {
                self.reading.plan(self.found, false)?.warn_of_mistyped(&self.reading.context);
                self.attempt(wanted, true)
            }
            attempt => attempt,
        };
        let mut receipts = Receipts::new();
        let (job, plan) = self.widening(wanted, first?, |job, plan| {
            receipts.clear();
            self.write(plan, targets, WriteStep::Check)?;
            self.convert(job, plan, &present, None, &mut receipts)
        })?;
        Ok((job, plan, receipts))
    }

    /// Removes the outputs of an abandoned job that this one will not replace, as they would add to the rows of the
    /// folder.
    fn remove_abandoned(&self, old: &Job) -> Result<()> {
        let (context, outputs) = (self.context, old.outputs(&self.sink.dest));
        let kept = self.outputs.iter().map(PathBuf::as_path).chain(self.found.listing.files().filter_map(Input::path));
        let kept = kept.map(storage::resolve).collect::<std::io::Result<HashSet<_>>>()?;
        let is_orphan = |path: &&PathBuf| storage::resolve(path).is_ok_and(|path| !kept.contains(&path));
        let orphans: Vec<_> = outputs.iter().filter(is_orphan).cloned().collect();
        if !self.sink.overwrites() && storage::find_files(&orphans, context)?.iter().any(Option::is_some) {
            let error = Error::new(ErrorKind::AlreadyExists, "another conversion into this folder is not finished");
            return Err(error
                .in_file(self.sink.dest.display())
                .with_hint(format!("resume it, or replace it with {}", option("overwrite").flag(true))));
        }
        clear_temporaries(&outputs, context)?;
        storage::remove(&orphans, context)?;
        let ours = markers(self.outputs);
        storage::remove(&Vec::from_iter(markers(&outputs).into_iter().filter(|marker| !ours.contains(marker))), context)
    }

    /// Keeps the receipts whose outputs are still there and unchanged.
    fn valid_receipts(&self, receipts: Vec<Receipt>) -> Result<Receipts> {
        let paths: Vec<_> = receipts.iter().map(|receipt| self.outputs[receipt.number].clone()).collect();
        storage::forget_listings(self.context);
        let found = receipts.into_iter().zip(storage::find_files(&paths, self.context)?);
        let held = found.filter(|(receipt, stamp)| stamp.as_ref() == Some(&receipt.stamp));
        Ok(held.map(|(receipt, _)| (receipt.number, receipt)).collect())
    }

    fn convert(
        &self,
        job: &Job,
        plan: &ScanPlan,
        numbers: &[usize],
        journal: Option<&Journal>,
        receipts: &mut Receipts,
    ) -> Result<()> {
        if numbers.is_empty() {
            return Ok(());
        }
        let splits = plan.split_by_input(&self.reading.context)?;
        let ours = journal.map(|journal| journal.written(self.context)).transpose()?.unwrap_or_default();
        let part = |number: usize| {
            Ok(Part {
                job: job.id.clone(),
                number,
                plan: plan.narrow(&splits[number])?,
                path: storage::absolute(&self.outputs[number])?,
                format: self.format.name().into(),
                options: self.sink.format_options.clone(),
                journal: journal.cloned(),
                mode: if self.sink.overwrites() || ours.contains(&number) { Mode::Replace } else { job.mode },
            })
        };
        let size = |number: usize| plan.inputs[number].size().unwrap_or(0);
        let total = (0..plan.inputs.len()).map(size).sum();
        let state = Mutex::new((receipts.keys().copied().map(size).sum::<u64>(), receipts));
        let done = |receipt: Receipt| {
            let (bytes, receipts) = &mut *lock(&state);
            *bytes += size(receipt.number);
            receipts.insert(receipt.number, receipt);
            if let Some(report) = self.on_progress {
                report(*bytes, Some(total));
            }
        };
        let sides = Sides { reading: self.reading.context.clone(), writing: self.context.clone() };
        self.engine.run(numbers, &part, &sides, &done)
    }

    fn finish(&self, plan: &ScanPlan, targets: &Targets, receipts: Receipts) -> Result<WriteSummary> {
        let (context, receipts) = (self.context, self.valid_receipts(receipts.into_values().collect())?);
        let mut written = Vec::new();
        for (number, path) in self.outputs.iter().enumerate() {
            let lost = || Error::not_found("it was written, but is now gone or different").in_file(path.display());
            let Receipt { rows, fingerprint, warnings, .. } =
                receipts.get(&number).ok_or_else(|| lost().with_hint("all machines must share the destination"))?;
            warnings.iter().for_each(|warning| context.warn(warning));
            written.push(Written { path: path.clone(), now: None, rows: *rows, fingerprint: *fingerprint });
        }
        clear_temporaries(self.outputs, context)?;
        self.write(plan, targets, WriteStep::Finish(written))
    }

    fn write(&self, plan: &ScanPlan, targets: &Targets, step: WriteStep) -> Result<WriteSummary> {
        let (format_options, context) = (&self.sink.format_options, self.context);
        let writing = WriteRequest::new(schema(plan)?, Box::new(std::iter::empty()), targets, format_options, context);
        self.format.write(WriteRequest { step, is_sharded: true, ..writing })
    }
}

fn markers(outputs: &[PathBuf]) -> Vec<PathBuf> {
    Vec::from_iter(outputs.iter().map(|path| job_marker_of(path)).collect::<BTreeSet<_>>())
}

fn schema(plan: &ScanPlan) -> Result<SchemaRef> {
    Ok(plan.select(&Query::default())?.0)
}
