//! Runs a write: pieces are encoded on threads, and appended in order.

use std::fs::File;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use arrow_array::{RecordBatch, RecordBatchWriter};
use arrow_schema::SchemaRef;

use super::feed::{Feed, FileFeed, Ready, rows_left};
use super::pieces::{Numbered, Pieces};
use super::{Piece, PieceSize, Split, SpoolOptions, Staging, Targets, WriteSummary, sharding};
use crate::context::{Context, lock};
use crate::error::{Error, Result};
use crate::options::Options;
use crate::parallel::{Ordered, Weigh, task};

/// Encoded pieces that may wait for the writer, in bytes.
const BUDGET: usize = 32 << 20;

/// Called after each piece.
pub(crate) type Progress = Arc<dyn Fn() + Send + Sync>;

/// A file that goes with the data. Without content, an old one is removed.
pub(crate) type Companion = (PathBuf, Option<Vec<u8>>);

/// A format's share in writing.
pub(crate) trait Encoder: Send + Sync + Sized + 'static {
    type Encoded: Weigh + Send + 'static;

    fn piece_size(&self) -> PieceSize;

    /// Runs on any thread, in any order.
    fn encode(&self, piece: Piece) -> Result<Self::Encoded>;

    /// Writes one file, which may get no pieces.
    fn write(&self, file: File, pieces: FileFeed<Self>) -> Result<()>;

    /// Keeps just enough rows to reach `bytes`. Gives the others, if any, and the count of those kept.
    fn split_off(_: &mut Self::Encoded, _bytes: usize) -> Option<(Self::Encoded, usize)> {
        None
    }

    /// Runs before any file appears. Each is given by its final path and the one that it has now.
    fn finish(&self, _files: &[(&Path, &Path)], _stale: &[PathBuf]) -> Result<Vec<Companion>> {
        Ok(Vec::new())
    }
}

type Batches = Box<dyn Iterator<Item = Result<RecordBatch>> + Send>;

/// The encoder for a format that takes the batches of a file one after another.
pub(crate) struct Serial(pub Box<dyn Fn(File, Batches) -> Result<()> + Send + Sync>);

impl Serial {
    pub fn of<W: RecordBatchWriter>(begin: impl Fn(File) -> Result<W> + Send + Sync + 'static) -> Self {
        Self(Box::new(move |file, batches| {
            let mut writer = begin(file)?;
            for batch in batches {
                writer.write(&batch?)?;
            }
            Ok(writer.close()?)
        }))
    }
}

impl Weigh for Piece {
    fn weight(&self) -> usize {
        self.bytes
    }
}

impl Encoder for Serial {
    type Encoded = Piece;

    fn piece_size(&self) -> PieceSize {
        PieceSize { rows: usize::MAX, bytes: BUDGET / 4, row_overhead: 0 }
    }

    fn encode(&self, piece: Piece) -> Result<Piece> {
        Ok(piece)
    }

    fn write(&self, file: File, pieces: FileFeed<Self>) -> Result<()> {
        // The feed knows only whether each piece was begun.
        let left = Arc::new(AtomicUsize::new(0));
        let (begun, taken) = (Arc::clone(&left), Arc::clone(&left));
        let batches = pieces.flat_map(move |piece| {
            let batches =
                piece.map_or_else(|error| vec![Err(error)], |piece| piece.batches.into_iter().map(Ok).collect());
            begun.store(batches.len(), Ordering::Relaxed);
            batches
        });
        (self.0)(file, Box::new(batches.inspect(move |_| _ = taken.fetch_sub(1, Ordering::Relaxed))))?;
        if left.load(Ordering::Relaxed) == 0 { Ok(()) } else { Err(rows_left()) }
    }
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
}

impl Writing<'_> {
    /// Writes every target, also those that get no rows. None appears before all are complete.
    pub fn run<E: Encoder>(self, encoder: E) -> Result<WriteSummary> {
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
        let encoder = Arc::new(encoder);
        let shared = Arc::clone(&encoder);
        let tasks = Pieces::new(batches, size).map(move |piece| {
            let encoder = Arc::clone(&shared);
            task(move || {
                piece
                    .and_then(|piece| Ok(Ready { file: piece.file, rows: piece.rows, encoded: encoder.encode(piece)? }))
            })
        });
        let feed = Feed::<E>::new(Ordered::single(Box::new(tasks), BUDGET, context), on_progress);

        let (mut staging, mut bytes, mut has_more) = (Staging::default(), 0, true);
        while targets.count().map_or(has_more, |count| staging.len() < count) {
            let (number, path) = (staging.len(), targets.path(staging.len(), targets.count()));
            let mut write = || {
                let file = staging.create(&path)?;
                let written = encoder.write(file.try_clone()?, Feed::begin(&feed, number, file_bytes));
                has_more = lock(&feed).end(written)?;
                file.sync_all()?;
                Ok(file.metadata()?.len())
            };
            bytes += write().map_err(|error: Error| error.in_file(path.display()))?;
        }
        let files: Vec<_> = (0..staging.len()).map(|number| targets.path(number, Some(staging.len()))).collect();
        if targets.count().is_none() {
            staging.rename(&files)?;
        }

        let mut stale = targets.stale(&files);
        let companions =
            encoder.finish(&files.iter().map(PathBuf::as_path).zip(staging.paths()).collect::<Vec<_>>(), &stale)?;
        for (path, content) in companions {
            let Some(content) = content else {
                stale.push(path);
                continue;
            };
            let written = staging
                .create(&path)
                .and_then(|mut file| Ok(file.write_all(&content).and_then(|()| file.sync_all())?));
            written.map_err(|error| error.in_file(path.display()))?;
        }
        context.check_interrupt()?;
        staging.commit_set(&files, &stale)?;
        let rows = lock(&feed).rows;
        Ok(WriteSummary { files, rows, bytes })
    }
}
