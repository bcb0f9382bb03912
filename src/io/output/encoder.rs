//! What a format adds to a write.

use std::fs::File;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use arrow_array::{RecordBatch, RecordBatchWriter};

use super::feed::{FileFeed, rows_left};
use super::{Gather, Piece, PieceSize, Written};
use crate::base::error::Result;
use crate::base::parallel::Weigh;

/// A file that goes with the data. Without content, an old one is removed.
pub(crate) type Companion = (PathBuf, Option<Vec<u8>>);

/// A format's share in writing.
pub(crate) trait Encoder: Send + Sync + Sized + 'static {
    type Gathered: Gather;
    type Encoded: Weigh + Send + 'static;

    fn piece_size(&self) -> PieceSize;

    /// Runs on any thread, in any order. It may use up to `threads`.
    fn encode(&self, piece: Piece<Self::Gathered>, threads: usize) -> Result<Self::Encoded>;

    /// Writes one file, which may get no pieces.
    fn write(&self, file: File, pieces: FileFeed<Self>) -> Result<()>;

    /// Keeps just enough rows to reach `bytes`. Gives the others, if any, and the count of those kept.
    fn split_off(_: &mut Self::Encoded, _bytes: usize) -> Option<(Self::Encoded, usize)> {
        None
    }

    /// Reports what encoding has changed.
    fn warn(&self) {}

    /// `stale` files are about to be removed.
    fn companions(&self, _files: &[Written], _stale: &[PathBuf]) -> Result<Vec<Companion>> {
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
    type Gathered = Vec<RecordBatch>;
    type Encoded = Piece;

    fn piece_size(&self) -> PieceSize {
        PieceSize { rows: usize::MAX, bytes: 8 << 20, row_overhead: 0 }
    }

    fn encode(&self, piece: Piece, _: usize) -> Result<Piece> {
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
