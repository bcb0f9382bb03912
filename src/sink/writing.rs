//! Runs a write: pieces are encoded on threads, and appended in order.

use std::fs::{self, File};
use std::sync::Arc;

use arrow_array::RecordBatchWriter;
use arrow_schema::SchemaRef;

use super::pieces::{Numbered, Pieces};
use super::staging::Staging;
use super::{Piece, PieceSize, SpoolOptions, Targets, WriteSummary};
use crate::context::Context;
use crate::error::{Error, Result};
use crate::options::Options;
use crate::parallel::{Ordered, Weigh, task};

/// Encoded pieces that may wait for the writer, in bytes.
const BUDGET: usize = 32 << 20;

/// A format's share in writing.
pub(crate) trait Encoder: Send + Sync + 'static {
    type Encoded: Weigh + Send + 'static;
    type Writer;

    fn piece_size(&self) -> PieceSize;
    /// Runs on any thread, in any order.
    fn encode(&self, piece: Piece) -> Result<Self::Encoded>;
    fn begin(&self, file: File) -> Result<Self::Writer>;
    fn append(&self, writer: &mut Self::Writer, encoded: Self::Encoded) -> Result<()>;
    fn finish(&self, writer: Self::Writer) -> Result<()>;
}

/// The encoder for a writer that takes batches one after another.
pub(crate) struct Serial<W> {
    pub begin: Box<dyn Fn(File) -> Result<W> + Send + Sync>,
}

impl Weigh for Piece {
    fn weight(&self) -> usize {
        self.bytes
    }
}

impl<W: RecordBatchWriter + 'static> Encoder for Serial<W> {
    type Encoded = Piece;
    type Writer = W;

    fn piece_size(&self) -> PieceSize {
        PieceSize { rows: usize::MAX, bytes: BUDGET / 4 }
    }

    fn encode(&self, piece: Piece) -> Result<Piece> {
        Ok(piece)
    }

    fn begin(&self, file: File) -> Result<W> {
        (self.begin)(file)
    }

    fn append(&self, writer: &mut W, piece: Piece) -> Result<()> {
        Ok(piece.batches.iter().try_for_each(|batch| writer.write(batch))?)
    }

    fn finish(&self, writer: W) -> Result<()> {
        Ok(writer.close()?)
    }
}

/// A write that lacks only its encoder.
pub(crate) struct Writing<'a> {
    pub schema: SchemaRef,
    pub batches: Numbered,
    pub targets: &'a Targets,
    pub options: &'a Options,
    pub context: &'a Context,
    pub spool: SpoolOptions,
    /// Called after each piece.
    pub on_progress: &'a dyn Fn(),
}

struct Ready<T> {
    file: usize,
    rows: usize,
    encoded: T,
}

impl<T: Weigh> Weigh for Ready<T> {
    fn weight(&self) -> usize {
        self.encoded.weight()
    }
}

impl Writing<'_> {
    /// Writes every target, also those that get no rows. None appears before all are complete.
    pub fn run<E: Encoder>(self, encoder: E) -> Result<WriteSummary> {
        let encoder = Arc::new(encoder);
        let shared = Arc::clone(&encoder);
        let tasks = Pieces::new(self.batches, encoder.piece_size()).map(move |piece| {
            let encoder = Arc::clone(&shared);
            task(move || {
                piece
                    .and_then(|piece| Ok(Ready { file: piece.file, rows: piece.rows, encoded: encoder.encode(piece)? }))
            })
        });
        let mut ready = Ordered::single(Box::new(tasks), BUDGET, self.context).peekable();

        let mut summary = WriteSummary { files: self.targets.paths.clone(), ..WriteSummary::default() };
        let mut staging = Staging::default();
        for path in &self.targets.paths {
            let name = |error: Error| error.in_file(path.display());
            let number = staging.len();
            let file = staging.create(path).map_err(name)?;
            let mut writer =
                file.try_clone().map_err(Error::from).and_then(|file| encoder.begin(file)).map_err(name)?;
            while let Some(next) = ready.next_if(|next| !matches!(next, Ok((_, piece)) if piece.file != number)) {
                let (_, piece) = next?;
                encoder.append(&mut writer, piece.encoded).map_err(name)?;
                summary.rows += piece.rows as u64;
                (self.on_progress)();
            }
            encoder.finish(writer).map_err(name)?;
            summary.bytes += file.sync_all().and_then(|()| file.metadata()).map_err(|error| name(error.into()))?.len();
        }
        self.context.check_interrupt()?;
        staging.commit()?;
        for path in &self.targets.stale {
            fs::remove_file(path).map_err(|error| Error::from(error).in_file(path.display()))?;
        }
        Ok(summary)
    }
}
