//! Defines what a format adds to a write: it encodes pieces on threads, and appends them to files in order.

use std::fs::File;
use std::path::PathBuf;

use arrow_array::{RecordBatch, RecordBatchWriter};

use super::{Gather, Piece, PieceSize};
use crate::base::context::Context;
use crate::base::error::Result;
use crate::base::parallel::MemorySize;
use crate::io::storage::Fingerprint;

/// A data file that is complete.
#[derive(Clone)]
pub(crate) struct Written {
    pub path: PathBuf,
    pub rows: u64,
    pub fingerprint: Fingerprint,
}

/// A companion is a file that goes with the data, and its content. Without content, an old file is removed.
pub(crate) type Companion = (PathBuf, Option<Vec<u8>>);

/// What a commit does besides giving the staged files their names.
#[derive(Default)]
pub(crate) struct Changes {
    /// These data files are removed.
    pub stale: Vec<PathBuf>,
    pub companions: Vec<Companion>,
}

impl Changes {
    /// Adds further changes. A later companion takes the place of an earlier one of its name.
    pub fn extend(&mut self, later: Self) {
        let replaced: std::collections::HashSet<_> = later.companions.iter().map(|(path, _)| path).collect();
        self.companions.retain(|(path, _)| !replaced.contains(path));
        self.companions.extend(later.companions);
        self.stale.extend(later.stale);
        self.stale.sort();
        self.stale.dedup();
    }
}

pub(crate) trait Encoder: Send + Sync + Sized + 'static {
    /// A piece holds its rows in this form until they are encoded.
    type Gathered: Gather;
    type Encoded: MemorySize + Send + 'static;

    fn piece_size(&self) -> PieceSize;

    /// Every piece but the last of a file gets a multiple of this many rows, even if it must exceed its size for that.
    fn row_multiple(&self) -> usize {
        1
    }

    /// Encodes a piece. Pieces are encoded side by side, in any order, and the context may have threads to spare.
    fn encode(&self, piece: Piece<Self::Gathered>, context: &Context) -> Result<Self::Encoded>;

    /// Begins a file. Any number of files may be open at once.
    fn open(&self, file: File) -> Result<Box<dyn FileWriter<Self::Encoded>>>;

    /// Keeps just enough rows to reach `bytes`. Returns the other rows, if any, and the count of those kept.
    fn split_off(_: &mut Self::Encoded, _bytes: usize) -> Option<(Self::Encoded, usize)> {
        None
    }

    /// Reports the values that encoding has changed.
    fn warn(&self) {}

    /// Returns the files that go with `files`. The `stale` files are about to be removed.
    fn companions(&self, _files: &[Written], _stale: &[PathBuf], _: &Context) -> Result<Vec<Companion>> {
        Ok(Vec::new())
    }
}

/// A file writer takes the encoded pieces of one open file in order. It may get none.
pub(crate) trait FileWriter<T> {
    fn write(&mut self, piece: T) -> Result<()>;

    fn finish(self: Box<Self>) -> Result<()>;
}

/// This encoder serves a format that takes plain batches in turn. It holds the function that begins a file.
pub(crate) struct Serial<F>(pub F);

struct Batches<W>(W);

impl MemorySize for Piece {
    fn memory_size(&self) -> usize {
        self.bytes
    }
}

impl<W: RecordBatchWriter + 'static, F: Fn(File) -> Result<W> + Send + Sync + 'static> Encoder for Serial<F> {
    type Gathered = Vec<RecordBatch>;
    type Encoded = Piece;

    fn piece_size(&self) -> PieceSize {
        PieceSize { rows: usize::MAX, bytes: 8 << 20, row_overhead: 0 }
    }

    fn encode(&self, piece: Piece, _: &Context) -> Result<Piece> {
        Ok(piece)
    }

    fn open(&self, file: File) -> Result<Box<dyn FileWriter<Piece>>> {
        Ok(Box::new(Batches(self.0(file)?)))
    }
}

impl<W: RecordBatchWriter> FileWriter<Piece> for Batches<W> {
    fn write(&mut self, piece: Piece) -> Result<()> {
        for batch in piece.batches {
            self.0.write(&batch)?;
        }
        Ok(())
    }

    fn finish(self: Box<Self>) -> Result<()> {
        Ok(self.0.close()?)
    }
}
