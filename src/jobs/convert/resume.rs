//! Converts input by input, and keeps a journal from which another run can go on.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use super::journal::{Job, Journal, Receipt, start_again};
use super::part::{Engine, Part, Sides, output_schema};
use crate::base::context::Context;
use crate::base::error::{Error, ErrorKind, Result};
use crate::base::hint::option;
use crate::base::sync::lock;
use crate::columns::schema_json::Column;
use crate::io::input::Input;
use crate::io::output::{Staging, WriteSummary, Written, clear_temporaries};
use crate::io::storage::{self, Mode, Stamp};
use crate::jobs::commit::markers::{lift, of_job};
use crate::jobs::scan::{FoundFiles, Plan, Scan, ScanRun};
use crate::jobs::write::{Rows, Sink, SinkRun, StagedFiles, Targets};
use crate::records::example::without_form;

pub(super) type Progress = dyn Fn(u64, Option<u64>) + Send + Sync;
type Receipts = BTreeMap<usize, Receipt>;

pub(super) struct ByInput<'a> {
    pub reading: &'a ScanRun,
    pub found: &'a FoundFiles,
    pub writing: &'a SinkRun,
    pub targets: &'a Targets,
    pub engine: &'a dyn Engine,
    pub is_resumed: bool,
    pub on_progress: Option<&'a Progress>,
}

/// Describes the job that `scan` and `sink` ask for, before its schema is known.
pub(super) fn describe(scan: &Scan, found: &FoundFiles, sink: &Sink, format: &str, outputs: &[PathBuf]) -> Result<Job> {
    let sides = [("read", scan.given_options()), ("write", sink.format_options.named().clone())];
    let like = (!sink.options.like.is_empty()).then(|| ("write.like".to_owned(), serde_json::json!(sink.options.like)));
    let named = sides
        .into_iter()
        .flat_map(|(side, options)| options.into_iter().map(move |(name, value)| (format!("{side}.{name}"), value)));
    // Mapping the files changes no row.
    let named = named.filter(|(name, _)| name != "read.memory_map");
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
        named.chain(like).chain([("write.to".into(), if sink.mirrors() { "same" } else { format }.into())]).collect(),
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
        let (context, journal) = (&self.writing.context, Journal::of(&self.writing.sink.dest)?);
        let old = match journal.job(context) {
            Err(error) if self.writing.sink.overwrites() && error.kind() != ErrorKind::Io => None,
            old => old?,
        };
        let (orphans, older) = old.as_ref().map(|old| self.left_by(old, &journal)).transpose()?.unwrap_or_default();
        // Whether outputs may be replaced depends on the journal.
        let abandoned = orphans.iter().cloned().collect();
        let stale = self.writing.prepare(&Targets { mode: Mode::Replace, abandoned, ..self.targets.clone() })?;
        let resumed = match &old {
            Some(old) if self.is_resumed => self.resume(old, wanted)?,
            _ => None,
        };
        let (job, plan, mut receipts) = match resumed {
            Some((job, plan)) => {
                let receipts = self.valid_receipts(journal.receipts(&job, context)?, context)?;
                (job, plan, receipts)
            }
            None => {
                let (job, plan, receipts) = self.start(wanted, &stale).map_err(|error| match error.kind() {
                    ErrorKind::AlreadyExists if old.is_some() => error.with_hint(format!(
                        "{} goes on, and {} starts again",
                        option("resume").flag(true),
                        option("overwrite").flag(true)
                    )),
                    _ => error,
                })?;
                if let Some(old) = &old {
                    self.remove_abandoned(old, &orphans, &older)?;
                }
                journal.begin(&job, context)?;
                receipts.values().try_for_each(|receipt| journal.record(receipt, context))?;
                (job, plan, receipts)
            }
        };
        markers(&self.targets.paths).iter().try_for_each(|marker| storage::touch(marker, context))?;
        clear_temporaries(&self.targets.paths, context)?;
        let (begun, mut stamp) = (job.id.clone(), journal.stamp(context)?);
        let (job, plan) = self.widening(wanted, (job, plan), |job, plan| {
            if job.id != begun {
                receipts.clear();
                journal.begin(job, context)?;
                stamp = journal.stamp(context)?;
            }
            // An output that a kill left without its receipt gets one first. Once another part has widened the
            // schema, it could no longer be told from somebody else's file.
            let is_picked_up = job.mode == Mode::Create && old.as_ref().is_some_and(|old| old.id == job.id);
            let found = if is_picked_up { storage::find_files(&self.targets.paths, context)? } else { Vec::new() };
            let left = (0..self.targets.paths.len()).filter(|number| !receipts.contains_key(number));
            let (present, others): (Vec<_>, Vec<_>) =
                left.partition(|&number| matches!(found.get(number), Some(Some(_))));
            self.convert(job, plan, &present, Some((&journal, &stamp)), &mut receipts)?;
            self.convert(job, plan, &others, Some((&journal, &stamp)), &mut receipts)
        })?;
        let summary = self.finish(&job, &plan, &receipts, &|context| journal.check(stamp.as_ref(), context))?;
        lift(&markers(&self.targets.paths), context)?;
        match journal.remove(context) {
            Err(error) if error.is_denied() => {
                context.warn(format!("the conversion is complete, but its journal stays: {error}"))
            }
            removed => removed?,
        }
        Ok(summary)
    }

    /// Returns the columns as they are written.
    fn no_rows(&self, plan: &Plan) -> Result<Rows> {
        self.writing.with_form(Rows::elsewhere(output_schema(plan, self.targets)?))
    }

    fn attempt(&self, wanted: &Job, is_widened: bool) -> Result<(Job, Plan)> {
        let plan = self.reading.plan(self.found, is_widened)?;
        let columns = plan.selected()?.schema.fields().iter().map(|field| Column::new(&without_form(field))).collect();
        Ok((wanted.attempt(is_widened, columns), plan))
    }

    /// Retries `work` on a wider schema as [`ScanRun::widening`] does, but from an attempt that may be widened already.
    /// Returns the attempt that succeeded.
    fn widening(
        &self,
        wanted: &Job,
        (job, plan): (Job, Plan),
        mut work: impl FnMut(&Job, &Plan) -> Result<()>,
    ) -> Result<(Job, Plan)> {
        match work(&job, &plan) {
            Err(error) if error.is_drift() && plan.layout.is_guess && !job.is_widened => {
                self.widening(wanted, self.attempt(wanted, true)?, work)
            }
            result => result.map(|()| (job, plan)),
        }
    }

    /// Plans the rest of the job `old`. Returns `None` if the job has changed and the sink allows a fresh start.
    fn resume(&self, old: &Job, wanted: &Job) -> Result<Option<(Job, Plan)>> {
        let refuse = |reason: &str| {
            let error = Error::invalid(format!("the conversion cannot be resumed: {reason} since it began"));
            let error = error.in_file(self.writing.sink.dest.display()).with_hint(start_again());
            if self.writing.sink.overwrites() { Ok(None) } else { Err(error) }
        };
        if let Some(difference) = old.difference(wanted) {
            return refuse(&difference);
        }
        let (now, plan) = self.attempt(wanted, old.is_widened)?;
        if now.columns == old.columns { Ok(Some((old.clone(), plan))) } else { refuse("the columns have changed") }
    }

    /// Starts a new job. A run that was killed as it ended has left outputs and no journal, and those stay if they are
    /// what this job would write.
    fn start(&self, wanted: &Job, stale: &[PathBuf]) -> Result<(Job, Plan, Receipts)> {
        let mut present = Vec::new();
        if !self.writing.sink.overwrites() {
            let stamps = storage::find_outputs(&self.targets.paths, &self.writing.context)?;
            present.extend((0..stamps.len()).filter(|&number| stamps[number].is_some()));
            let taken =
                if self.is_resumed { None } else { present.first().map(|&number| self.targets.paths[number].clone()) };
            if let Some(path) = taken.or_else(|| stale.first().cloned()) {
                return Err(Error::output_exists().in_file(path.display()));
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
            let mut rows = self.writing.fit_in(self.no_rows(plan)?, self.targets, stale)?;
            self.writing.encoder(&mut rows, self.targets)?;
            self.convert(job, plan, &present, None, &mut receipts)
        })?;
        Ok((job, plan, receipts))
    }

    /// Returns those outputs of the job `old` that this one will not replace: first the ones that it has written, and
    /// then the older files that it did not get to.
    fn left_by(&self, old: &Job, journal: &Journal) -> Result<(Vec<PathBuf>, Vec<PathBuf>)> {
        let (context, outputs) = (&self.writing.context, old.outputs(&self.writing.sink.dest));
        let kept = self.targets.paths.iter().chain(&self.targets.inputs).map(|path| storage::resolve(path));
        let kept = kept.collect::<std::io::Result<HashSet<_>>>()?;
        let (written, mut orphans, mut older) = (journal.written(context)?, Vec::new(), Vec::new());
        for (number, path) in outputs.into_iter().enumerate() {
            if !kept.contains(&storage::resolve(&path)?) && storage::find_file(&path, context)?.is_some() {
                let is_its_own = old.mode == Mode::Create || written.contains(&number);
                if is_its_own { orphans.push(path) } else { older.push(path) }
            }
        }
        Ok((orphans, older))
    }

    /// Removes what an abandoned job has written and this one will not replace, as it would add to the rows of the
    /// folder.
    fn remove_abandoned(&self, old: &Job, orphans: &[PathBuf], older: &[PathBuf]) -> Result<()> {
        let (context, outputs) = (&self.writing.context, old.outputs(&self.writing.sink.dest));
        if !self.writing.sink.overwrites() && !orphans.is_empty() {
            let error = Error::new(ErrorKind::AlreadyExists, "another conversion into this folder is not finished");
            return Err(error
                .in_file(self.writing.sink.dest.display())
                .with_hint(format!("resume it, or replace it with {}", option("overwrite").flag(true))));
        }
        clear_temporaries(&outputs, context)?;
        storage::remove(orphans, context)?;
        // Older files that have lost some of their set must not pass for all of it.
        let (mut staying, halved) = (markers(&self.targets.paths), markers(orphans));
        staying.extend(markers(older).into_iter().filter(|marker| halved.contains(marker)));
        storage::remove(
            &Vec::from_iter(markers(&outputs).into_iter().filter(|marker| !staying.contains(marker))),
            context,
        )
    }

    /// Keeps the receipts whose outputs are still there and unchanged.
    fn valid_receipts(&self, receipts: Vec<Receipt>, context: &Context) -> Result<Receipts> {
        let paths: Vec<_> = receipts.iter().map(|receipt| self.targets.paths[receipt.number].clone()).collect();
        storage::forget_listings(context);
        let found = receipts.into_iter().zip(storage::find_files(&paths, context)?);
        let held = found.filter(|(receipt, stamp)| stamp.as_ref() == Some(&receipt.stamp));
        Ok(held.map(|(receipt, _)| (receipt.number, receipt)).collect())
    }

    fn convert(
        &self,
        job: &Job,
        plan: &Plan,
        numbers: &[usize],
        journal: Option<(&Journal, &Option<Stamp>)>,
        receipts: &mut Receipts,
    ) -> Result<()> {
        if numbers.is_empty() {
            return Ok(());
        }
        let (splits, rows) = (plan.split_by_input(&self.reading.context)?, self.no_rows(plan)?);
        let ours = journal.map(|(journal, _)| journal.written(&self.writing.context)).transpose()?.unwrap_or_default();
        let part = |number: usize| {
            Ok(Part {
                job: job.id.clone(),
                number,
                plan: plan.of_split(&splits[number])?,
                path: storage::absolute(&self.targets.paths[number])?,
                format: self.targets.format.name().into(),
                options: self.targets.file_options.get(number).unwrap_or(&self.writing.sink.format_options).clone(),
                schema: rows.schema.clone(),
                journal: journal.map(|(journal, stamp)| (journal.clone(), stamp.clone())),
                mode: if self.writing.sink.overwrites() || ours.contains(&number) { Mode::Replace } else { job.mode },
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
        let sides = Sides { reading: self.reading.context.clone(), writing: self.writing.context.clone() };
        self.engine.run(numbers, &part, &sides, &done)
    }

    /// Commits what goes with the outputs, and removes what they replace. `is_ours` fails if the job was taken over.
    fn finish(
        &self,
        job: &Job,
        plan: &Plan,
        receipts: &Receipts,
        is_ours: &dyn Fn(&Context) -> Result<()>,
    ) -> Result<WriteSummary> {
        let (context, paths) = (&self.writing.context, &self.targets.paths);
        let verify = |context: &Context| {
            is_ours(context)?;
            let valid = self.valid_receipts(receipts.values().cloned().collect(), context)?;
            let Some(number) = (0..paths.len()).find(|number| !valid.contains_key(number)) else { return Ok(()) };
            let error =
                Error::not_found("it was written, but is now gone or different").in_file(paths[number].display());
            Err(error.with_hint("all machines must share the destination"))
        };
        let mut written = Vec::new();
        for Receipt { number, rows, fingerprint, warnings, .. } in receipts.values() {
            warnings.iter().for_each(|warning| context.warn(warning));
            written.push(Written { path: paths[*number].clone(), rows: *rows, fingerprint: *fingerprint });
        }
        clear_temporaries(paths, context)?;
        let targets = Targets {
            mode: if self.writing.sink.overwrites() { Mode::Replace } else { job.mode },
            ..self.targets.clone()
        };
        let encoder = self.writing.encoder(&mut self.no_rows(plan)?, &targets)?;
        let placed = StagedFiles { targets, encoder, staging: Staging::new(context), written };
        self.writing.commit(&self.targets.folder, vec![placed], &verify)
    }
}

fn markers(outputs: &[PathBuf]) -> Vec<PathBuf> {
    Vec::from_iter(outputs.iter().map(|path| of_job(path)).collect::<BTreeSet<_>>())
}
