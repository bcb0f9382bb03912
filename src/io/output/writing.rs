//! Runs a write: pieces are encoded on threads, and appended in order.

use std::fs::File;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use arrow_schema::SchemaRef;

use super::feed::{Feed, Progress, Ready};
use super::pieces::{Numbered, Pieces};
use super::staging::sync;
use super::{Encoder, Split, SpoolOptions, Staging, Targets, WriteSummary, output_exists, sharding};
use crate::base::context::{Context, lock};
use crate::base::error::{Error, Result};
use crate::base::options::Options;
use crate::base::parallel::{Ordered, task};
use crate::io::input::{Fingerprint, RandomAccess};
use crate::io::storage::{self, Mode};

/// Encoded pieces that may wait for the writer, in bytes.
const BUDGET: usize = 32 << 20;
/// The rows that all threads may hold while they encode, in bytes.
const WORKING_BYTES: usize = 192 << 20;
const COMPARED_BYTES: usize = 8 << 20;

/// How much of a write is done here. The steps after the first are for one that processes share.
pub(crate) enum Step<'a> {
    Whole,
    /// Only whether the format takes the schema and the options.
    Check,
    /// The data, and nothing that goes with it.
    Part {
        /// Writes nothing, and fails unless the output is there already, byte for byte.
        is_compared: bool,
        written: &'a mut Vec<Written>,
    },
    /// What goes with the files that parts wrote.
    Finish(Vec<Written>),
}

pub(crate) struct Written {
    pub path: PathBuf,
    /// Where another process has left it, if not at `path`.
    pub now: Option<PathBuf>,
    pub rows: u64,
    pub fingerprint: Fingerprint,
}

/// A write that lacks only its encoder.
pub(crate) struct Writing<'a> {
    pub schema: SchemaRef,
    pub batches: Numbered,
    pub targets: &'a Targets,
    /// The output is a set or a folder, even if of one file.
    pub is_sharded: bool,
    pub options: &'a Options,
    pub context: &'a Context,
    pub spool: SpoolOptions,
    pub on_progress: Progress,
    pub step: Step<'a>,
}

impl<'a> Writing<'a> {
    pub fn new(
        schema: SchemaRef,
        batches: Numbered,
        targets: &'a Targets,
        options: &'a Options,
        context: &'a Context,
    ) -> Self {
        // Beside the output there is room for it, and the system's folder may be in memory.
        let first = Some(targets.path(0, None)).filter(|path| !storage::is_url(path));
        let first = first.and_then(|path| storage::absolute(&path).ok());
        let folder = first.and_then(|path| path.ancestors().find(|folder| folder.is_dir()).map(Path::to_owned));
        Self {
            schema,
            batches,
            targets,
            is_sharded: targets.split().is_some(),
            options,
            context,
            spool: SpoolOptions { folder, is_in_memory: false },
            on_progress: Arc::new(|| {}),
            step: Step::Whole,
        }
    }

    /// Writes every target, also those that get no rows. None appears before all are complete.
    pub fn run<E: Encoder>(mut self, encoder: E) -> Result<WriteSummary> {
        if self.schema.fields().is_empty() {
            return Err(Error::schema("there are no columns to write"));
        }
        let (encoder, targets, context) = (Arc::new(encoder), self.targets, self.context);
        let mut staging = Staging::new(context);
        let (written, part) = match std::mem::replace(&mut self.step, Step::Whole) {
            Step::Check => return Ok(WriteSummary::default()),
            Step::Whole => (self.encode(&encoder, &mut staging, false)?, None),
            Step::Part { is_compared, written } => {
                (self.encode(&encoder, &mut staging, is_compared)?, Some((is_compared, written)))
            }
            Step::Finish(written) => (written, None),
        };
        let summary = WriteSummary {
            files: written.iter().map(|file| file.path.clone()).collect(),
            rows: written.iter().map(|file| file.rows).sum(),
            bytes: written.iter().map(|file| file.fingerprint.bytes).sum(),
        };
        if targets.mode == Mode::Create {
            staging.new_files = written.len();
        }
        encoder.warn();
        context.check_interrupt()?;
        if let Some((is_compared, report)) = part {
            *report = written;
            return if is_compared { Ok(()) } else { staging.commit() }.map(|()| summary);
        }
        written.iter().try_for_each(|file| file.now.iter().try_for_each(|now| staging.adopt(now, &file.path)))?;
        let mut stale = targets.stale(&summary.files);
        for (path, content) in encoder.companions(&written, &stale)? {
            let Some(content) = content else {
                stale.push(path);
                continue;
            };
            let written = staging
                .create(&path)
                .and_then(|mut file| Ok(file.write_all(&content).and_then(|()| sync(&file, &path))?));
            written.map_err(|error| error.in_file(path.display()))?;
        }
        staging.commit_set(&summary.files, &stale).map(|()| summary)
    }

    fn encode<E: Encoder>(self, encoder: &Arc<E>, staging: &mut Staging, is_compared: bool) -> Result<Vec<Written>> {
        let Self { schema, batches, targets, context, spool, on_progress, .. } = self;
        let (mut size, mut file_bytes) = (encoder.piece_size(), None);
        let batches = match targets.split() {
            None => batches,
            Some(Split::Count(count)) => sharding::evenly(batches, count, schema, spool, context)?,
            Some(Split::Rows(rows)) => sharding::by_rows(batches, move |shard| rows.saturating_mul(shard + 1)),
            Some(Split::Bytes(bytes)) => {
                (size.bytes, file_bytes) = (size.bytes.min(bytes.div_ceil(4)), Some(bytes));
                batches
            }
        };
        // Large pieces are encoded a few at a time, each by several threads.
        let workers = context.with_at_most((WORKING_BYTES / size.bytes).max(2));
        let threads_each = context.threads() / workers.threads();
        let shared = Arc::clone(encoder);
        let mut pieces = Pieces::new(batches, size);
        let tasks = std::iter::from_fn(move || pieces.gather().transpose()).map(move |piece| {
            let encoder = Arc::clone(&shared);
            task(move || {
                piece.and_then(|piece| {
                    Ok(Ready { file: piece.file, rows: piece.rows, encoded: encoder.encode(piece, threads_each)? })
                })
            })
        });
        let feed = Feed::<E>::new(Ordered::single(Box::new(tasks), BUDGET, &workers), on_progress);

        let (mut written, mut has_more) = (Vec::new(), true);
        staging.has_final_names = targets.count().is_some();
        while targets.count().map_or(has_more, |count| written.len() < count) {
            let (number, path) = (written.len(), targets.path(written.len(), targets.count()));
            let mut write = || {
                let file = staging.create(&path)?;
                let outcome = encoder.write(file.try_clone()?, Feed::begin(&feed, number, file_bytes));
                has_more = lock(&feed).end(outcome)?;
                if is_compared {
                    compare(file.try_clone()?, &path, context)?
                } else {
                    sync(&file, &path)?
                }
                Fingerprint::of(&RandomAccess::file(file)?)
            };
            let fingerprint = write().map_err(|error: Error| error.in_file(path.display()))?;
            written.push(Written { path, now: None, rows: std::mem::take(&mut lock(&feed).rows), fingerprint });
        }
        if targets.count().is_none() {
            let count = written.len();
            written.iter_mut().enumerate().for_each(|(number, file)| file.path = targets.path(number, Some(count)));
            staging.rename(written.iter().map(|file| file.path.clone()))?;
        }
        Ok(written)
    }
}

fn compare(new: File, path: &Path, context: &Context) -> Result<()> {
    let (new, old) = (RandomAccess::file(new)?, RandomAccess::open(path, context)?);
    for offset in (0..=new.len()).step_by(COMPARED_BYTES) {
        if new.len() != old.len() || new.buffer(offset, COMPARED_BYTES)? != old.buffer(offset, COMPARED_BYTES)? {
            return Err(output_exists(path).or_drift());
        }
    }
    Ok(())
}
