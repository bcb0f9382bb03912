//! Writes what a scan reads.

mod naming;

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use crate::context::Context;
use crate::error::Result;
use crate::scan::{Query, Scan};
use crate::sink::WriteSummary;
use crate::source::Input;
use crate::write::Sink;

/// Encoding is the slower side, so reading further ahead would only take memory.
const READ_AHEAD: usize = 16 << 20;
/// Batches are gathered again for encoding, so small ones cost nothing and are freed sooner.
const BATCH_BYTES: usize = 16 << 20;

type Progress = dyn Fn(u64, Option<u64>) + Send + Sync;

/// Converts the files of a [`Scan`] to another format, in bounded memory.
///
/// A destination that ends in `/` or is a folder gets one file for each input, and any other gets a
/// single file. No file appears before all are complete. If the sample for the schema proves too
/// small, the conversion infers from all rows and starts again. From TFRecord to TFRecord, records are
/// copied untouched unless columns or types are asked for.
#[derive(Clone)]
pub struct Convert {
    scan: Scan,
    sink: Sink,
    on_progress: Option<Arc<Progress>>,
}

impl Convert {
    /// `dest` is a path or a [`Sink`]. Threads, limits, warnings and interrupts are those of `scan`.
    pub fn new(scan: Scan, dest: impl Into<Sink>) -> Self {
        let mut sink = dest.into();
        let own = std::mem::replace(&mut sink.context, scan.context.clone());
        sink.context.n_threads = own.n_threads.or(sink.context.n_threads);
        sink.context.on_warning = own.on_warning.or(sink.context.on_warning);
        Self { scan, sink, on_progress: None }
    }

    /// Is told now and then how many bytes of input are read, and of how many if that is known.
    pub fn with_progress(mut self, on_progress: impl Fn(u64, Option<u64>) + Send + Sync + 'static) -> Self {
        self.on_progress = Some(Arc::new(on_progress));
        self
    }

    /// Runs the conversion.
    pub fn run(&self) -> Result<WriteSummary> {
        let (is_per_input, format) = (self.sink.is_per_input(), self.sink.format()?);
        let mut scan = self.scan.clone();
        scan.rows.size.bytes = scan.rows.size.bytes.min(BATCH_BYTES);
        if is_per_input && scan.options.hive_schema.is_none() && scan.rows.columns.is_none() {
            // The keys live on in the names of the output's folders.
            scan.options.hive_partitioning.get_or_insert(false);
        }
        let found = scan.find()?;
        let inputs = &found.listing.inputs;
        let paths = is_per_input.then(|| {
            naming::per_input(
                &found.listing,
                &self.sink.dest,
                format.extensions().first().map(|extension| &**extension),
            )
        });
        let targets = self.sink.targets(paths.transpose()?, inputs.iter().filter_map(Input::path))?;
        let mut sink = self.sink.clone();
        if found.format.name() == format.name() {
            let is_whole = scan.gives_all_and_only_data(&found)?;
            format.prepare_copy(inputs, is_whole, &mut scan.format_options, &mut sink.format_options, &scan.context)?;
        }
        let total: Option<u64> = inputs.iter().map(Input::size).sum();

        scan.widening(&found, |plan| {
            // Interrupts are for the calling thread to notice, and this side runs on workers.
            let reading = Context { should_stop: None, bytes_read: Arc::default(), ..scan.context.clone() };
            let batches = plan.batches(&Query { read_ahead: READ_AHEAD, ..Query::default() }, &reading)?;
            let (bytes_read, report) = (reading.bytes_read, self.on_progress.clone());
            let on_progress = Arc::new(move || {
                let done = bytes_read.load(Ordering::Relaxed);
                report.iter().for_each(|report| report(done.min(total.unwrap_or(done)), total));
            });
            let schema = batches.schema.clone();
            let batches =
                batches.map(move |next| next.map(|(part, batch)| (if is_per_input { part } else { 0 }, batch)));
            sink.run(schema, Box::new(batches), &targets, on_progress)
        })
    }
}

impl fmt::Debug for Convert {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Convert").field("scan", &self.scan).field("sink", &self.sink).finish_non_exhaustive()
    }
}
