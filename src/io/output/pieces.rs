//! Groups batches into the pieces that threads encode.

use arrow_array::RecordBatch;

use crate::base::error::Result;
use crate::columns::arrays::logical_bytes;

/// This iterator yields batches in order, each with the number of the file that it belongs to.
pub(crate) type Numbered = Box<dyn Iterator<Item = Result<(usize, RecordBatch)>> + Send>;

#[derive(Debug, Clone, Copy)]
pub(crate) struct PieceSize {
    pub rows: usize,
    pub bytes: usize,
    /// Encoding adds this many bytes to each row, and they count toward `bytes`.
    pub row_overhead: usize,
}

/// A piece holds its rows in a type with this trait.
pub(crate) trait Gather: Default + Send + 'static {
    /// Returns the bytes that the rows of a batch take in this form.
    fn bytes(batch: &RecordBatch) -> usize;

    fn push(&mut self, batch: RecordBatch) -> Result<()>;
}

impl Gather for Vec<RecordBatch> {
    fn bytes(batch: &RecordBatch) -> usize {
        logical_bytes(batch)
    }

    fn push(&mut self, batch: RecordBatch) -> Result<()> {
        Vec::push(self, batch);
        Ok(())
    }
}

/// A piece holds consecutive rows of one file, which are encoded together.
pub(crate) struct Piece<G = Vec<RecordBatch>> {
    pub file: usize,
    /// Rows are counted over all files.
    pub first_row: usize,
    pub rows: usize,
    /// This is the size in memory, which is at least one byte for each row.
    pub bytes: usize,
    pub batches: G,
}

pub(super) struct Pieces {
    source: Option<Numbered>,
    size: PieceSize,
    row_multiple: usize,
    rows_done: usize,
    /// This holds the file number and the rest of the last batch, and the bytes in one of its rows.
    rest: Option<(usize, RecordBatch, usize)>,
}

impl Pieces {
    pub fn new(source: Numbered, size: PieceSize, row_multiple: usize) -> Self {
        Self { source: Some(source), size, row_multiple, rows_done: 0, rest: None }
    }

    fn next_batch<G: Gather>(&mut self) -> Result<Option<(usize, RecordBatch, usize)>> {
        while self.rest.is_none() {
            match self.source.as_mut().and_then(Iterator::next) {
                Some(Ok((_, batch))) if batch.num_rows() == 0 => {}
                Some(Ok((file, batch))) => {
                    let row_bytes = G::bytes(&batch).div_ceil(batch.num_rows()).max(1) + self.size.row_overhead;
                    self.rest = Some((file, batch, row_bytes));
                }
                end => {
                    self.source = None;
                    return end.transpose().map(|_| None);
                }
            }
        }
        Ok(self.rest.take())
    }

    pub fn gather<G: Gather>(&mut self) -> Result<Option<Piece<G>>> {
        let mut piece = Piece { file: 0, first_row: self.rows_done, rows: 0, bytes: 0, batches: G::default() };
        while let Some((file, batch, row_bytes)) = self.next_batch::<G>()? {
            let room = self.size.bytes.saturating_sub(piece.bytes) / row_bytes;
            let fitting = piece.rows.saturating_add(room).min(self.size.rows).max(1);
            let most = fitting.checked_next_multiple_of(self.row_multiple).unwrap_or(usize::MAX);
            let is_same_file = piece.rows == 0 || file == piece.file;
            let rows = if is_same_file { (most - piece.rows).min(batch.num_rows()) } else { 0 };
            let left = batch.num_rows() - rows;
            self.rest = (left > 0).then(|| (file, batch.slice(rows, left), row_bytes));
            if rows > 0 {
                (piece.file, piece.rows) = (file, piece.rows + rows);
                piece.bytes += rows * row_bytes;
                // Even a slice of all rows makes a new array for each column.
                piece.batches.push(if left == 0 { batch } else { batch.slice(0, rows) })?;
            }
            if left > 0 {
                break;
            }
        }
        self.rows_done += piece.rows;
        Ok((piece.rows > 0).then_some(piece))
    }
}
