//! Runs an encoder: pieces are encoded on threads, and appended to files in order.

use std::fs::File;
use std::path::PathBuf;
use std::sync::Arc;

use super::pieces::{Numbered, Pieces};
use super::{Companion, Encoder, Written};
use crate::base::context::Context;
use crate::base::error::Result;
use crate::base::parallel::{MemorySize, Ordered, task};

/// For each thread, this many bytes of encoded pieces may wait for the writer.
const WAITING_BYTES: usize = 16 << 20;

/// Any [`Encoder`], without the types of its pieces.
pub(crate) trait DynEncoder: Send + Sync {
    /// Starts to encode. If files have a size in bytes, that decides where one ends, and the numbers of the batches
    /// do not.
    fn start(self: Arc<Self>, batches: Numbered, file_bytes: Option<usize>, context: &Context) -> Box<dyn EncodedRows>;

    fn warn(&self);

    fn companions(&self, files: &[Written], stale: &[PathBuf], context: &Context) -> Result<Vec<Companion>>;
}

/// The encoded rows of a write, which are taken file by file.
pub(crate) trait EncodedRows {
    /// Writes the file with this number, and returns its count of rows. It calls `on_progress` after each piece.
    fn write_file(&mut self, number: usize, file: File, on_progress: &dyn Fn()) -> Result<u64>;

    /// Says whether the last file has left rows over.
    fn has_more(&self) -> bool;
}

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

struct Running<E: Encoder> {
    encoder: Arc<E>,
    pieces: Ordered<EncodedPiece<E::Encoded>>,
    /// This piece begins the next file.
    waiting: Option<EncodedPiece<E::Encoded>>,
    file_bytes: Option<usize>,
}

impl<E: Encoder> DynEncoder for E {
    fn start(self: Arc<Self>, batches: Numbered, file_bytes: Option<usize>, context: &Context) -> Box<dyn EncodedRows> {
        let mut size = self.piece_size();
        size.bytes = size.bytes.min(file_bytes.map_or(usize::MAX, |bytes| bytes.div_ceil(4)));
        let shared = Arc::new((Arc::clone(&self), context.uninterrupted()));
        let mut pieces = Pieces::new(batches, size, self.row_multiple());
        let tasks = std::iter::from_fn(move || pieces.gather().transpose()).map(move |piece| {
            let shared = Arc::clone(&shared);
            task(move || {
                let (piece, (encoder, context)) = (piece?, &*shared);
                let _permit = context.permit();
                Ok(EncodedPiece { file: piece.file, rows: piece.rows, encoded: encoder.encode(piece, context)? })
            })
        });
        // Gathering a piece waits for the reader, so only the encoding takes a permit.
        let pieces =
            Ordered::single(Box::new(tasks), WAITING_BYTES * context.threads(), &context.without_thread_budget());
        Box::new(Running { encoder: self, pieces, waiting: None, file_bytes })
    }

    fn warn(&self) {
        Encoder::warn(self);
    }

    fn companions(&self, files: &[Written], stale: &[PathBuf], context: &Context) -> Result<Vec<Companion>> {
        Encoder::companions(self, files, stale, context)
    }
}

impl<E: Encoder> Running<E> {
    fn next_piece(&mut self) -> Result<Option<EncodedPiece<E::Encoded>>> {
        self.waiting.take().map(Ok).or_else(|| self.pieces.next().map(|next| Ok(next?.1))).transpose()
    }
}

impl<E: Encoder> EncodedRows for Running<E> {
    fn write_file(&mut self, number: usize, file: File, on_progress: &dyn Fn()) -> Result<u64> {
        let (mut writer, mut room, mut rows) = (self.encoder.open(file)?, self.file_bytes, 0);
        while let Some(mut piece) = self.next_piece()? {
            if room.map_or(piece.file != number, |room| room == 0) {
                self.waiting = Some(piece);
                break;
            }
            if let Some(room) = &mut room {
                if let Some((rest, kept)) = E::split_off(&mut piece.encoded, *room) {
                    self.waiting = Some(EncodedPiece { file: piece.file, rows: piece.rows - kept, encoded: rest });
                    piece.rows = kept;
                }
                *room = room.saturating_sub(piece.memory_size());
            }
            rows += piece.rows as u64;
            writer.write(piece.encoded)?;
            on_progress();
        }
        writer.finish().map(|()| rows)
    }

    fn has_more(&self) -> bool {
        self.waiting.is_some()
    }
}
