//! Writes what a scan reads.

mod conversion;
pub(crate) mod journal;
mod naming;
mod pairs;
pub(crate) mod part;
mod resume;

use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;

use super::scan::{How, Scan};
use super::write::Sink;
use crate::base::context::Context;
use crate::base::error::{Error, Result};
use crate::base::hint::{self, option};
use crate::base::limits::Limits;
use crate::io::input::Input;
use crate::io::output::WriteSummary;
use crate::io::storage;
use conversion::Conversion;
use journal::Journal;
use part::{Engine, Local};
use resume::{ByInput, Progress};

/// Converts the files of a [`Scan`] to another format, in bounded memory.
///
/// A destination that ends in `/` or is a folder gets one file for each input, and any other gets a single file. A
/// folder keeps the splits of a dataset apart, and gives them all one schema. No file appears before all are complete.
///
/// If the sample for the schema proves too small, the conversion infers from all rows and starts again. Between
/// TFRecord and ArrayRecord files, records are copied untouched unless columns or types are asked for, also if the scan
/// has a [predicate](Scan::with_predicate). With the format `same`, the destination becomes a mirror of the source.
#[derive(Clone)]
pub struct Convert {
    scan: Scan,
    sink: Sink,
    on_progress: Option<Arc<Progress>>,
    is_resumed: bool,
    pub(crate) engine: Option<Arc<dyn Engine>>,
}

impl Convert {
    /// Creates a conversion of `scan` to `dest`, which is a path or a [`Sink`]. Threads, limits, warnings, interrupts
    /// and storage options are those of `scan`, unless the sink has its own.
    pub fn new(mut scan: Scan, dest: impl Into<Sink>) -> Self {
        let mut sink = dest.into();
        if sink.settings.storage_options.0.is_empty() {
            let paths: Vec<_> = scan.patterns().chain([sink.dest.clone()]).collect();
            Arc::make_mut(&mut scan.settings.storage_options).share_between(paths.into_iter());
        }
        let own = std::mem::replace(&mut sink.settings, scan.settings.clone());
        let shared = &mut sink.settings;
        shared.n_threads = own.n_threads.or(shared.n_threads);
        shared.on_warning = own.on_warning.or(shared.on_warning.take());
        #[cfg(feature = "object-store")]
        shared.object_stores.extend(own.object_stores);
        if own.limits != Limits::default() {
            shared.limits = own.limits;
        }
        if !own.storage_options.0.is_empty() {
            shared.storage_options = own.storage_options;
        }
        Self { scan, sink, on_progress: None, is_resumed: false, engine: None }
    }

    /// Calls `on_progress` now and then with the bytes of input that have been read, and with their total if that is
    /// known.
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
    ///
    /// # Errors
    ///
    /// Fails as [`Scan::collect`] and [`Sink::write`] do, and if an output would replace an input. Without
    /// [`with_resume`](Self::with_resume), no output appears then.
    pub fn run(&self) -> Result<WriteSummary> {
        let (mut reading, mut writing) = (self.scan.start(), self.sink.start());
        // Both sides share their warnings and one budget, which is for the larger of their thread counts.
        let threads = std::num::NonZeroUsize::new(reading.context.threads().max(writing.context.threads()));
        let run = Context::default().with_settings(|settings| settings.n_threads = threads).with_thread_budget();
        reading.context = run.with_settings(|settings| *settings = self.scan.settings.clone());
        writing.context = run.with_settings(|settings| *settings = self.sink.settings.clone());
        writing.context = writing.context.without_listings().counting_apart();

        let is_by_input = self.is_resumed || self.engine.is_some();
        if is_by_input && !self.scan.predicates.is_empty() {
            let error = Error::invalid(format!("a journal cannot record a {}", option("filter")));
            return Err(error.with_hint(hint::remove(if self.is_resumed { "resume" } else { "engine" })));
        }
        let holds_dest = |source: PathBuf| storage::lies_in(&self.sink.dest, &source).unwrap_or(false);
        if is_by_input && self.scan.patterns().any(holds_dest) {
            return Err(Error::invalid("it lies in a source folder, so a later run would take its outputs for inputs")
                .in_file(self.sink.dest.display())
                .with_hint("choose another destination, or name the sources with a glob"));
        }
        reading.scan.listing.ignores_jobs = is_by_input && self.has_marked_its_sources()?;
        let on_progress = self.on_progress.as_ref();
        if self.sink.mirrors() && self.scan.options.how == How::Horizontal && !is_by_input {
            return pairs::mirror(&reading, &writing, on_progress);
        }
        let job = Conversion::new(reading, writing, is_by_input)?;
        let Conversion { reading, found, writing, targets } = &job;
        if !is_by_input {
            let (summary, rows_left_out) =
                job.run(on_progress, |rows, on_batch| writing.write(rows, targets, on_batch))?;
            if job.is_per_input() {
                resume::discard_if_covered(&self.sink.dest, &summary.files, &writing.context)?;
            }
            return Ok(WriteSummary { rows_left_out, ..summary });
        }
        let job = resume::describe(&self.scan, found, &self.sink, targets.format.name(), &targets.paths)?;
        let is_remote = storage::is_url(&self.sink.dest) || found.listing.inputs.iter().any(Input::is_remote);
        let local = Local { is_remote };
        let (engine, on_progress) = (self.engine.as_deref().unwrap_or(&local), self.on_progress.as_deref());
        ByInput { reading, found, writing, targets, engine, is_resumed: self.is_resumed, on_progress }.run(&job)
    }

    /// Says whether an unfinished run has written into a folder that it also reads from.
    fn has_marked_its_sources(&self) -> Result<bool> {
        let dest = storage::resolve(&self.sink.dest)?;
        let is_within = |source: PathBuf| {
            source
                .parent()
                .and_then(|folder| storage::resolve(folder).ok())
                .is_some_and(|folder| folder.starts_with(&dest))
        };
        Ok(self.scan.patterns().any(is_within)
            && Journal::of(&dest)?.job(&Context::new(&self.sink.settings)).is_ok_and(|job| job.is_some()))
    }
}

impl fmt::Debug for Convert {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Convert").field("scan", &self.scan).field("sink", &self.sink).finish_non_exhaustive()
    }
}
