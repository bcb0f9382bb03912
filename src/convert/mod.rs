//! Writes what a scan reads.

mod naming;

use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::Ordering;

use serde::{Deserialize, Serialize};

use crate::context::Context;
use crate::error::{Error, Result};
use crate::format::{self, Format};
use crate::options::Options;
use crate::scan::{Query, Scan};
use crate::sink::{Targets, WriteSummary, Writing};
use crate::source::{Input, expand_home};

/// Encoding is the slower side, so reading further ahead would only take memory.
const READ_AHEAD: usize = 16 << 20;
/// Batches are gathered again for encoding, so small ones cost nothing and are freed sooner.
const BATCH_BYTES: usize = 16 << 20;

type Progress = dyn Fn(u64, Option<u64>) + Send + Sync;

/// Converts the files of a [`Scan`] to another format, in bounded memory.
///
/// A destination that ends in `/` or is a folder gets one file for each input, and any other gets a
/// single file. No file appears before all are complete. If the sample for the schema proves too
/// small, the conversion infers from all rows and starts again.
#[derive(Clone)]
pub struct Convert {
    scan: Scan,
    dest: PathBuf,
    options: ConvertOptions,
    format_options: Options,
    on_progress: Option<Arc<Progress>>,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
struct ConvertOptions {
    to: Option<String>,
    overwrite: bool,
}

impl Convert {
    /// Threads, limits, warnings and interrupts are those of `scan`.
    pub fn new(scan: Scan, dest: impl AsRef<Path>) -> Self {
        Self {
            scan,
            dest: expand_home(dest.as_ref()),
            options: ConvertOptions::default(),
            format_options: Options::default(),
            on_progress: None,
        }
    }

    /// Takes all options by name, as Python and the CLI give them.
    #[cfg(feature = "cli")]
    pub(crate) fn from_options(scan: Scan, dest: &Path, mut options: Options) -> Result<Self> {
        Ok(Self { options: options.take()?, format_options: options, ..Self::new(scan, dest) })
    }

    /// Names the format to write. By default a file's extension does, and a folder gets Parquet.
    pub fn with_format(mut self, name: impl Into<String>) -> Self {
        self.options.to = Some(name.into());
        self
    }

    /// Whether existing outputs may be replaced. Inputs never are.
    pub fn with_overwrite(mut self, overwrite: bool) -> Self {
        self.options.overwrite = overwrite;
        self
    }

    /// How Parquet is written.
    #[cfg(feature = "parquet")]
    pub fn with_parquet_options(mut self, options: crate::parquet::WriteOptions) -> Self {
        self.format_options.set(&options);
        self
    }

    /// Is told now and then how many bytes of input are read, and of how many if that is known.
    pub fn with_progress(mut self, on_progress: impl Fn(u64, Option<u64>) + Send + Sync + 'static) -> Self {
        self.on_progress = Some(Arc::new(on_progress));
        self
    }

    /// Runs the conversion.
    pub fn run(&self) -> Result<WriteSummary> {
        let is_folder = naming::is_folder(&self.dest);
        let format = self.format(is_folder)?;
        let mut scan = self.scan.clone();
        scan.rows.size.bytes = scan.rows.size.bytes.min(BATCH_BYTES);
        if is_folder && scan.options.hive_schema.is_none() && scan.rows.columns.is_none() {
            // The keys live on in the names of the output's folders.
            scan.options.hive_partitioning.get_or_insert(false);
        }
        let found = scan.find()?;
        let inputs = &found.listing.inputs;
        let paths = match is_folder {
            true => naming::per_input(&found.listing, &self.dest, format.extensions().first().copied())?,
            false => vec![self.dest.clone()],
        };
        let targets = Targets::new(paths, self.options.overwrite, inputs.iter().filter_map(Input::path))?;
        let total: Option<u64> = inputs.iter().map(Input::size).sum();

        scan.widening(&found, |plan| {
            // Interrupts are for the calling thread to notice, and this side runs on workers.
            let reading = Context { should_stop: None, bytes_read: Arc::default(), ..scan.context.clone() };
            let batches = plan.batches(&Query { read_ahead: READ_AHEAD, ..Query::default() }, &reading)?;
            if batches.schema.fields().is_empty() {
                return Err(Error::schema("there are no columns to write"));
            }
            let on_progress = || {
                let done = reading.bytes_read.load(Ordering::Relaxed);
                self.on_progress.iter().for_each(|report| report(done.min(total.unwrap_or(done)), total));
            };
            format.write(Writing {
                schema: batches.schema.clone(),
                batches: Box::new(
                    batches.map(move |next| next.map(|(part, batch)| (if is_folder { part } else { 0 }, batch))),
                ),
                targets: &targets,
                options: &self.format_options,
                context: &scan.context,
                on_progress: &on_progress,
            })
        })
    }

    fn format(&self, is_folder: bool) -> Result<Arc<dyn Format>> {
        match &self.options.to {
            Some(name) => format::by_name(name),
            None if is_folder => format::by_name("parquet"),
            None => format::by_extension(&self.dest).ok_or_else(|| {
                Error::invalid("its extension names no format")
                    .in_file(self.dest.display())
                    .with_hint("end it in / for one file per input, or name the format as in `to=\"parquet\"`")
            }),
        }
    }
}

impl fmt::Debug for Convert {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Convert").field("scan", &self.scan).field("dest", &self.dest).finish_non_exhaustive()
    }
}
