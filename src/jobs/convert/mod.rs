//! Writes what a scan reads.

pub(crate) mod journal;
mod naming;
pub(crate) mod part;
mod resume;

use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use super::scan::{Batches, Found, Plan, Query, Scan};
use super::write::Sink;
use crate::base::context::Context;
use crate::base::error::{Error, Result};
use crate::io::input::Input;
use crate::io::output::WriteSummary;
use crate::io::storage;
use journal::Journal;
use part::{Engine, Local};
use resume::ByInput;

/// Encoding is the slower side, so reading further ahead would only take memory.
const READ_AHEAD: usize = 16 << 20;
/// Batches are gathered again for encoding, so small ones cost nothing and are freed sooner.
const BATCH_BYTES: usize = 16 << 20;
/// Each holds a block and its batch, and so many keep any encoder busy.
const READING_THREADS: usize = 8;
const REMOTE_PARTS: usize = 4;

type Progress = dyn Fn(u64, Option<u64>) + Send + Sync;

/// Converts the files of a [`Scan`] to another format, in bounded memory.
///
/// A destination that ends in `/` or is a folder gets one file for each input, and any other gets a
/// single file. The former keeps the splits of a dataset apart, and gives all one schema. No file
/// appears before all are complete. If the sample for the schema proves too
/// small, the conversion infers from all rows and starts again. From TFRecord to TFRecord, records are
/// copied untouched unless columns or types are asked for.
#[derive(Clone)]
pub struct Convert {
    scan: Scan,
    sink: Sink,
    on_progress: Option<Arc<Progress>>,
    is_resumed: bool,
    pub(crate) engine: Option<Arc<dyn Engine>>,
}

impl Convert {
    /// `dest` is a path or a [`Sink`]. Threads, limits, warnings, interrupts and storage options are those of
    /// `scan`, unless the sink has its own.
    pub fn new(scan: Scan, dest: impl Into<Sink>) -> Self {
        let mut sink = dest.into();
        let own = std::mem::replace(&mut sink.context, scan.context.clone());
        sink.context.n_threads = own.n_threads.or(sink.context.n_threads);
        sink.context.on_warning = own.on_warning.or(sink.context.on_warning);
        if own.limits != crate::Limits::default() {
            sink.context.limits = own.limits;
        }
        if !own.storage_options.0.is_empty() {
            sink.context.storage_options = own.storage_options;
        }
        Self { scan, sink, on_progress: None, is_resumed: false, engine: None }
    }

    /// Is told now and then how many bytes of input are read, and of how many if that is known.
    pub fn with_progress(mut self, on_progress: impl Fn(u64, Option<u64>) + Send + Sync + 'static) -> Self {
        self.on_progress = Some(Arc::new(on_progress));
        self
    }

    /// Puts each output in place as soon as it is complete, and keeps a journal in the destination, which
    /// must be a folder. Running the same conversion again then does only what is left.
    ///
    /// If inputs or options have changed meanwhile, that is an error, or with
    /// [`with_overwrite`](Sink::with_overwrite) a fresh start.
    pub fn with_resume(mut self, resume: bool) -> Self {
        self.is_resumed = resume;
        self
    }

    /// Runs the conversion.
    pub fn run(&self) -> Result<WriteSummary> {
        let (mut scan, mut sink) = (self.scan.new_run(), self.sink.clone());
        sink.context = Context { warned: Arc::clone(&scan.context.warned), ..sink.context.new_run() };
        let (is_per_input, format) = (sink.is_per_input()?, sink.format()?);
        let is_by_input = self.is_resumed || self.engine.is_some();
        if is_by_input && (!is_per_input || sink.appends()) {
            return Err(Error::invalid("`resume` and `engine` need one new output for each input")
                .with_hint("end the destination in /, and give no size for files"));
        }
        if is_per_input && scan.options.shard.is_some() {
            return Err(Error::invalid("a shard of a scan is converted to a file, not to a folder"));
        }
        scan.rows.size.bytes = scan.rows.size.bytes.min(BATCH_BYTES);
        if is_per_input && scan.options.hive_schema.is_none() && scan.rows.columns.is_none() {
            // The keys live on in the names of the output's folders.
            scan.options.hive_partitioning.get_or_insert(false);
        }
        scan.keeps_splits_apart = is_per_input;
        let dest = storage::resolve(&sink.dest)?;
        let holds_dest = |source: PathBuf| storage::resolve(&source).is_ok_and(|source| dest.starts_with(source));
        if is_by_input && scan.patterns().any(holds_dest) {
            return Err(Error::invalid("it lies in a source folder, so a later run would take its outputs for inputs")
                .in_file(sink.dest.display())
                .with_hint("choose another destination, or name the sources with a glob"));
        }
        scan.listing.ignores_markers = is_by_input && self.has_marked_its_sources()?;
        let found = scan.find()?;
        let inputs = &found.listing.inputs;
        let extensions = format.extensions();
        let outputs =
            is_per_input.then(|| naming::per_input(&found.listing, &sink.dest, extensions.first().map(String::as_str)));
        let outputs = outputs.transpose()?;
        let job = outputs
            .as_ref()
            .filter(|_| is_by_input)
            .map(|outputs| resume::describe(&self.scan, &found, &sink, format.name(), outputs));
        if found.format.name() == format.name() {
            let is_whole = scan.gives_all_and_only_data(&found)?;
            format.prepare_copy(inputs, is_whole, &mut scan.format_options, &mut sink.format_options, &scan.context)?;
        }
        let Some((job, outputs)) = job.zip(outputs.as_ref()) else {
            return self.all_at_once(&scan, &found, &sink, outputs);
        };
        let is_remote = storage::is_url(&sink.dest) || inputs.iter().any(Input::is_remote);
        let local = Local { at_once: if is_remote { REMOTE_PARTS } else { 1 } };
        let by_input = ByInput {
            scan: &scan,
            found: &found,
            sink: &sink,
            format: &*format,
            outputs,
            engine: self.engine.as_deref().unwrap_or(&local),
            is_resumed: self.is_resumed,
            on_progress: self.on_progress.as_deref(),
        };
        by_input.run(&job?)
    }

    /// Whether an unfinished run has written into a folder that it also reads from.
    fn has_marked_its_sources(&self) -> Result<bool> {
        let dest = storage::resolve(&self.sink.dest)?;
        let is_within = |source: PathBuf| {
            source
                .parent()
                .and_then(|folder| storage::resolve(folder).ok())
                .is_some_and(|folder| folder.starts_with(&dest))
        };
        Ok(self.scan.patterns().any(is_within)
            && Journal::of(&dest)?.job(&self.sink.context.new_run()).is_ok_and(|job| job.is_some()))
    }

    fn all_at_once(
        &self,
        scan: &Scan,
        found: &Found,
        sink: &Sink,
        outputs: Option<Vec<PathBuf>>,
    ) -> Result<WriteSummary> {
        let is_per_input = outputs.is_some();
        let targets = sink.targets(outputs, found.listing.files().filter_map(Input::path))?;
        let total: Option<u64> = found.listing.files().map(Input::size).sum();
        let summary = scan.widening(found, |plan| {
            let reading = Context { bytes_read: Arc::default(), ..scan.context.clone() };
            let batches = read(plan, &reading)?;
            let (bytes_read, report) = (reading.bytes_read, self.on_progress.clone());
            let on_progress = Arc::new(move || {
                let done = bytes_read.load(Ordering::Relaxed);
                report.iter().for_each(|report| report(done.min(total.unwrap_or(done)), total));
            });
            let schema = batches.schema.clone();
            let batches =
                batches.map(move |next| next.map(|(part, batch)| (if is_per_input { part } else { 0 }, batch)));
            sink.run(schema, Box::new(batches), &targets, on_progress)
        })?;
        if is_per_input {
            resume::discard_if_covered(&sink.dest, &summary.files, &sink.context)?;
        }
        Ok(summary)
    }
}

/// Interrupts are for the calling thread to notice, and this side runs on workers.
fn read(plan: &Plan, context: &Context) -> Result<Batches> {
    let mut context = Context { should_stop: None, ..context.clone() };
    if context.threads() > READING_THREADS {
        context = context.with_at_most(READING_THREADS);
    }
    plan.batches(&Query { read_ahead: READ_AHEAD, ..Query::default() }, &context)
}

impl fmt::Debug for Convert {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Convert").field("scan", &self.scan).field("sink", &self.sink).finish_non_exhaustive()
    }
}
