//! Writes what a scan reads.

pub(crate) mod journal;
mod naming;
pub(crate) mod part;
mod resume;

use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use super::scan::{FoundFiles, Plan, Scan, ScanRun};
use super::write::{Mirror, Rows, Sink, SinkRun, Targets};
use crate::base::context::Context;
use crate::base::error::{Error, Result};
use crate::base::hint::{self, option};
use crate::base::limits::Limits;
use crate::interface::format::CopyRequest;
use crate::io::input::Input;
use crate::io::output::WriteSummary;
use crate::io::source::hive;
use crate::io::storage;
use crate::records::options::share_options;
use journal::Journal;
use part::{Engine, Local, read};
use resume::{ByInput, Progress};

/// Batches are gathered again for encoding, so small ones cost nothing and are freed sooner.
const BATCH_BYTES: usize = 16 << 20;
const REMOTE_PARTS: usize = 4;

/// Converts the files of a [`Scan`] to another format, in bounded memory.
///
/// A destination that ends in `/` or is a folder gets one file for each input, and any other gets a single file. A
/// folder keeps the splits of a dataset apart, and gives them all one schema. No file appears before all are complete.
///
/// If the sample for the schema proves too small, the conversion infers from all rows and starts again. Between
/// TFRecord and ArrayRecord files, records are copied untouched unless columns or types are asked for.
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

        let (is_per_input, format) = (writing.is_per_input()?, writing.format()?);
        let (scan, sink) = (&mut reading.scan, &self.sink);
        let is_by_input = self.is_resumed || self.engine.is_some();
        if is_by_input && (!is_per_input || sink.appends()) {
            return Err(Error::invalid(format!(
                "{} and {} need one new output for each input",
                option("resume"),
                option("engine")
            ))
            .with_hint("end the destination in /, and give no size for files"));
        }
        if is_per_input && (scan.options.shard.is_some() || scan.options.offset != 0) {
            return Err(Error::invalid("a shard or a slice of a scan is converted to a file, not to a folder"));
        }
        if is_by_input && !scan.predicates.is_empty() {
            return Err(Error::invalid("a journal cannot record a predicate").with_hint(hint::remove("resume")));
        }
        scan.rows.size.bytes = scan.rows.size.bytes.min(BATCH_BYTES);
        if is_per_input && scan.options.hive_schema.is_none() && scan.rows.columns.is_none() {
            // The keys live on in the names of the output's folders.
            scan.options.hive_partitioning.get_or_insert(false);
        }
        reading.keeps_splits_apart = is_per_input;
        let holds_dest = |source: PathBuf| storage::lies_in(&sink.dest, &source).unwrap_or(false);
        if is_by_input && scan.patterns().any(holds_dest) {
            return Err(Error::invalid("it lies in a source folder, so a later run would take its outputs for inputs")
                .in_file(sink.dest.display())
                .with_hint("choose another destination, or name the sources with a glob"));
        }
        scan.listing.ignores_jobs = is_by_input && self.has_marked_its_sources()?;
        let mut found = reading.find_with(|source, read_options| {
            if format.conventions().holds_records {
                share_options(read_options, &mut writing.sink.format_options, source.conventions().holds_records)?;
            }
            Ok(())
        })?;
        let extension = format.extensions().into_iter().next();
        let outputs = if is_per_input {
            let first = found.listing.inputs.iter().find_map(Input::path);
            let key_types =
                first.map(|path| hive::stated_types(path, &reading.context)).transpose()?.unwrap_or_default();
            let is_whole = found.listing.is_one_folder && found.every_split.is_empty();
            Some((naming::per_input(&found.listing, &sink.dest, extension.as_deref())?, Mirror { is_whole, key_types }))
        } else {
            None
        };
        if format.conventions().holds_records && found.format.has_records() && !sink.is_partitioned() {
            reading.leave_out_keys_of_payloads(&found)?;
        }
        format.prepare_copy(CopyRequest {
            source: &*found.format,
            inputs: &found.listing.inputs,
            is_whole: reading.gives_all_and_only_data(&found)? && !sink.is_partitioned(),
            read_options: &mut reading.scan.format_options,
            write_options: &mut writing.sink.format_options,
            context: &reading.context,
        })?;
        found.reader = found.format.reader(&reading.scan.format_options)?;
        let targets = writing.targets(outputs, found.listing.files().filter_map(Input::path))?;
        if !is_by_input {
            return self.all_at_once(&reading, &found, &writing, &targets, is_per_input);
        }
        let job = resume::describe(&self.scan, &found, &self.sink, format.name(), &targets.paths)?;
        let is_remote = storage::is_url(&sink.dest) || found.listing.inputs.iter().any(Input::is_remote);
        let local = Local { at_once: if is_remote { REMOTE_PARTS } else { 1 } };
        let by_input = ByInput {
            reading: &reading,
            found: &found,
            writing: &writing,
            targets: &targets,
            engine: self.engine.as_deref().unwrap_or(&local),
            is_resumed: self.is_resumed,
            on_progress: self.on_progress.as_deref(),
        };
        by_input.run(&job)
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

    fn all_at_once(
        &self,
        scan: &ScanRun,
        found: &FoundFiles,
        sink: &SinkRun,
        targets: &Targets,
        is_per_input: bool,
    ) -> Result<WriteSummary> {
        // Planning may take long, and an output that exists should not wait for it.
        if !self.sink.is_standard_output {
            sink.prepare(targets)?;
        }
        let total: Option<u64> = found.listing.files().map(Input::size).sum();
        let write = |plan: &Plan| {
            let reading = scan.context.counting_apart();
            let batches = read(plan, &reading)?;
            let (bytes_read, report) = (reading.bytes_read, self.on_progress.clone());
            let on_progress = Arc::new(move || {
                let done = bytes_read.load(Ordering::Relaxed);
                if let Some(report) = &report {
                    report(done.min(total.unwrap_or(done)), total);
                }
            });
            let schema = batches.schema.clone();
            let batches =
                batches.map(move |next| next.map(|(input, batch)| (if is_per_input { input } else { 0 }, batch)));
            let (after_batch, reads_all_first) = (Arc::clone(&on_progress), self.sink.reorders());
            let batches = batches.inspect(move |_| {
                if reads_all_first {
                    after_batch()
                }
            });
            sink.write(
                Rows { semantic_types: plan.layout.semantic_types.clone(), ..Rows::new(schema, Box::new(batches)) },
                targets,
                &*on_progress,
            )
        };
        // Rows that have gone to a pipe cannot be taken back for a second start.
        let summary =
            if self.sink.is_standard_output { write(&scan.plan(found, false)?) } else { scan.widening(found, write) }?;
        if is_per_input {
            resume::discard_if_covered(&self.sink.dest, &summary.files, &sink.context)?;
        }
        Ok(summary)
    }
}

impl fmt::Debug for Convert {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Convert").field("scan", &self.scan).field("sink", &self.sink).finish_non_exhaustive()
    }
}
