//! Runs a write: pieces are encoded on threads, and appended in order.

use std::fs::File;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use arrow_schema::SchemaRef;

use super::pieces::{Numbered, Pieces};
use super::shuffling::shuffle;
use super::staging::sync;
use super::{Encoder, PieceSize, Sharding, SpoolOptions, Staging, Targets, WriteSummary, output_exists, sharding};
use crate::base::context::Context;
use crate::base::error::{Error, Result};
use crate::base::options::FormatOptions;
use crate::base::parallel::{MemorySize, Ordered, task};
use crate::columns::media::Meanings;
use crate::io::input::{Fingerprint, RandomAccess};
use crate::io::storage::{self, Mode};

/// This many bytes of encoded pieces may wait for the writer.
const BUDGET: usize = 32 << 20;
/// All threads together may hold this many bytes of rows while they encode.
const WORKING_BYTES: usize = 192 << 20;
const COMPARED_BYTES: usize = 8 << 20;

/// A write calls this after each piece.
pub(crate) type Progress = Arc<dyn Fn() + Send + Sync>;

struct EncodedPiece<T> {
    file: usize,
    rows: usize,
    encoded: T,
}

impl<T: MemorySize> MemorySize for EncodedPiece<T> {
    fn memory_size(&self) -> usize {
        self.encoded.memory_size()
    }
}

/// A step says how much of a write is done here. All but `Whole` serve a write that several processes share.
pub(crate) enum WriteStep<'a> {
    Whole,
    /// This step only checks that the format takes the schema and the options.
    Check,
    /// This step writes the data, but no companion files.
    Part {
        /// If this is set, the step writes nothing, and fails unless the output is there already, byte for byte.
        is_compared: bool,
        written: &'a mut Vec<Written>,
    },
    /// This step writes the companions of the files that the parts wrote.
    Finish(Vec<Written>),
}

pub(crate) struct Written {
    pub path: PathBuf,
    /// Another process has left the file here, if it is not at `path`.
    pub now: Option<PathBuf>,
    pub rows: u64,
    pub fingerprint: Fingerprint,
}

/// A request describes a write that lacks only its encoder.
pub(crate) struct WriteRequest<'a> {
    pub schema: SchemaRef,
    pub batches: Numbered,
    /// The batches have this many rows, if that is known.
    pub rows: Option<usize>,
    pub targets: &'a Targets,
    /// The output is a set or a folder, even if of one file.
    pub is_sharded: bool,
    pub options: &'a FormatOptions,
    pub context: &'a Context,
    pub spool: SpoolOptions,
    pub on_progress: Progress,
    pub step: WriteStep<'a>,
    /// The source of a conversion may know what its flat columns stand for.
    #[cfg_attr(not(feature = "parquet"), expect(dead_code))]
    pub meanings: Meanings,
}

impl<'a> WriteRequest<'a> {
    pub fn new(
        schema: SchemaRef,
        batches: Numbered,
        targets: &'a Targets,
        options: &'a FormatOptions,
        context: &'a Context,
    ) -> Self {
        // The spool goes beside the output, where there is room for it. The system's temporary folder may be in
        // memory.
        let first = targets.path(0, None);
        let first =
            if storage::is_url(&first) || targets.is_standard_output() { None } else { storage::absolute(&first).ok() };
        let folder = first.and_then(|path| path.ancestors().find(|folder| folder.is_dir()).map(Path::to_owned));
        Self {
            schema,
            batches,
            rows: None,
            targets,
            is_sharded: targets.sharding().is_some(),
            options,
            context,
            spool: SpoolOptions { folder, is_in_memory: false },
            on_progress: Arc::new(|| {}),
            step: WriteStep::Whole,
            meanings: Meanings::new(),
        }
    }

    /// Returns a request that only checks whether the format takes `schema`, and the options.
    pub fn to_check(&self, schema: SchemaRef) -> WriteRequest<'_> {
        let request = WriteRequest::new(schema, Box::new(std::iter::empty()), self.targets, self.options, self.context);
        WriteRequest { step: WriteStep::Check, ..request }
    }

    /// Reads all rows, and returns the request that writes them in the order that `seed` gives.
    pub fn shuffled(self, seed: u64) -> Result<Self> {
        let (batches, rows) = shuffle(self.batches, self.schema.clone(), seed, self.spool.clone(), self.context)?;
        Ok(Self { batches, rows: Some(rows), ..self })
    }

    /// Writes every target, also those that get no rows. None appears before all are complete.
    pub fn run<E: Encoder>(mut self, encoder: E) -> Result<WriteSummary> {
        if self.schema.fields().is_empty() {
            return Err(Error::schema("there are no columns to write"));
        }
        let (encoder, targets, context) = (Arc::new(encoder), self.targets, self.context);
        let mut staging = Staging::new(context);
        let (written, part) = match std::mem::replace(&mut self.step, WriteStep::Whole) {
            WriteStep::Check => return Ok(WriteSummary::default()),
            WriteStep::Whole if targets.is_standard_output() => return self.stream(&encoder),
            WriteStep::Whole => (self.encode(&encoder, &mut staging, false)?, None),
            WriteStep::Part { is_compared, written } => {
                (self.encode(&encoder, &mut staging, is_compared)?, Some((is_compared, written)))
            }
            WriteStep::Finish(written) => (written, None),
        };
        let summary = WriteSummary {
            files: written.iter().map(|file| storage::with_slashes(&file.path)).collect(),
            rows: written.iter().map(|file| file.rows).sum(),
            bytes: written.iter().map(|file| file.fingerprint.bytes).sum(),
        };
        if targets.mode == Mode::Create {
            staging.new_files = written.len();
        }
        encoder.warn();
        context.check_before_commit()?;
        if let Some((is_compared, report)) = part {
            *report = written;
            if !is_compared {
                staging.commit()?;
            }
            return Ok(summary);
        }
        for file in &written {
            if let Some(now) = &file.now {
                staging.adopt(now, &file.path)?;
            }
        }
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
        staging.commit_set(&summary.files, &stale, targets.partitioned.as_deref()).map(|()| summary)
    }

    /// Writes to standard output, each piece as soon as it is encoded.
    fn stream<E: Encoder>(self, encoder: &Arc<E>) -> Result<WriteSummary> {
        #[cfg(unix)]
        let out = std::os::fd::AsFd::as_fd(&std::io::stdout()).try_clone_to_owned();
        #[cfg(windows)]
        let out = std::os::windows::io::AsHandle::as_handle(&std::io::stdout()).try_clone_to_owned();
        let write = || {
            let (mut writer, mut summary) = (encoder.open(out?.into())?, WriteSummary::default());
            for piece in encode_pieces(self.batches, encoder.piece_size(), encoder, self.context) {
                let (_, piece) = piece?;
                summary.rows += piece.rows as u64;
                writer.write(piece.encoded)?;
                (self.on_progress)();
            }
            encoder.warn();
            writer.finish().map(|()| summary)
        };
        write().map_err(|error: Error| error.in_file(self.targets.path(0, None).display()))
    }

    fn encode<E: Encoder>(self, encoder: &Arc<E>, staging: &mut Staging, is_compared: bool) -> Result<Vec<Written>> {
        let Self { schema, batches, rows, targets, context, spool, on_progress, .. } = self;
        let (mut size, mut file_bytes) = (encoder.piece_size(), None);
        let batches = match targets.sharding() {
            None => batches,
            Some(Sharding::Count(count)) => {
                let (batches, rows) = match rows {
                    Some(rows) => (batches, rows),
                    None => sharding::counted(batches, schema, spool, context)?,
                };
                sharding::evenly(batches, rows, count)
            }
            Some(Sharding::Rows(rows)) => sharding::by_rows(batches, move |shard| rows.saturating_mul(shard + 1)),
            Some(Sharding::Bytes(bytes)) => {
                (size.bytes, file_bytes) = (size.bytes.min(bytes.div_ceil(4)), Some(bytes));
                batches
            }
        };
        let mut encoded = encode_pieces(batches, size, encoder, context);

        let (mut written, mut waiting) = (Vec::new(), None);
        staging.has_final_names = targets.count().is_some();
        while targets.count().map_or(written.is_empty() || waiting.is_some(), |count| written.len() < count) {
            let (number, path, mut rows) = (written.len(), targets.path(written.len(), targets.count()), 0);
            let mut write_file = || {
                let file = staging.create(&path)?;
                let (mut writer, mut room) = (encoder.open(file.try_clone()?)?, file_bytes);
                while let Some((_, mut piece)) = waiting.take().map(Ok).or_else(|| encoded.next()).transpose()? {
                    // If files have a size in bytes, that decides where one ends, and the file numbers of the
                    // pieces do not.
                    if room.map_or(piece.file != number, |room| room == 0) {
                        waiting = Some((0, piece));
                        break;
                    }
                    if let Some(room) = &mut room {
                        if let Some((rest, kept)) = E::split_off(&mut piece.encoded, *room) {
                            waiting =
                                Some((0, EncodedPiece { file: piece.file, rows: piece.rows - kept, encoded: rest }));
                            piece.rows = kept;
                        }
                        *room = room.saturating_sub(piece.memory_size());
                    }
                    rows += piece.rows as u64;
                    writer.write(piece.encoded)?;
                    on_progress();
                }
                writer.finish()?;
                if is_compared {
                    compare(file.try_clone()?, &path, context)?;
                } else {
                    sync(&file, &path)?;
                }
                Fingerprint::of(&RandomAccess::file(file)?)
            };
            let fingerprint = write_file().map_err(|error: Error| error.in_file(path.display()))?;
            written.push(Written { path, now: None, rows, fingerprint });
        }
        if targets.count().is_none() {
            let count = written.len();
            for (number, file) in written.iter_mut().enumerate() {
                file.path = targets.path(number, Some(count));
            }
            staging.rename(written.iter().map(|file| file.path.clone()))?;
        }
        Ok(written)
    }
}

fn encode_pieces<E: Encoder>(
    batches: Numbered,
    size: PieceSize,
    encoder: &Arc<E>,
    context: &Context,
) -> Ordered<EncodedPiece<E::Encoded>> {
    // Large pieces are encoded a few at a time, each by several threads.
    let workers = context.with_max_threads((WORKING_BYTES / size.bytes).max(2));
    let threads_each = context.threads() / workers.threads();
    let shared = Arc::new((Arc::clone(encoder), context.uninterrupted()));
    let mut pieces = Pieces::new(batches, size, encoder.row_multiple());
    let tasks = std::iter::from_fn(move || pieces.gather().transpose()).map(move |piece| {
        let shared = Arc::clone(&shared);
        task(move || {
            let (piece, (encoder, context)) = (piece?, &*shared);
            let _permit = context.permit(threads_each);
            Ok(EncodedPiece { file: piece.file, rows: piece.rows, encoded: encoder.encode(piece, threads_each)? })
        })
    });
    // Gathering a piece waits for the reader, so only the encoding takes a permit.
    Ordered::single(Box::new(tasks), BUDGET, &workers.without_thread_budget())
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
