//! Brings together the rows that have the same values in some columns.

use std::sync::Arc;

use arrow_array::{Array, RecordBatch};
use foldhash::HashMap;

use super::buckets::{Buckets, Filled, Grouped};
use super::pieces::Pieces;
use super::{Numbered, Piece, PieceSize, SpoolOptions};
use crate::base::context::Context;
use crate::base::error::Result;
use crate::base::parallel::{MemorySize, Ordered, task};
use crate::columns::joining::concat_batches;
use crate::io::source::hive;

/// Larger pieces give each group longer slices, and smaller ones stay in the cache while their rows are moved.
const PIECE: PieceSize = PieceSize { rows: 1 << 20, bytes: 8 << 20, row_overhead: 0 };
/// For each thread, this many bytes of grouped rows may wait.
const WAITING_BYTES: usize = 8 << 20;

/// The values of a group, as text.
pub(crate) type Key = Vec<Option<String>>;

pub(crate) struct Groups {
    /// These are in the order in which they first occur.
    pub keys: Vec<Key>,
    pub rows: Vec<usize>,
    pub batches: Filled,
}

struct GroupedPiece(Grouped, Vec<Key>);

impl MemorySize for GroupedPiece {
    fn memory_size(&self) -> usize {
        self.0.memory_size()
    }
}

/// Reads all of `batches`, and groups their rows by the columns at `positions`.
pub(crate) fn group(batches: Numbered, positions: &[usize], spool: SpoolOptions, context: &Context) -> Result<Groups> {
    let (positions, is_in_memory) = (positions.to_vec(), spool.is_in_memory);
    let pieces = in_pieces(batches, context, move |piece| {
        let batch = concat_batches(piece.batches[0].schema_ref(), &piece.batches)?;
        let (groups, keys) = number_groups(&batch, &positions)?;
        let grouped = Grouped::new(&batch, &groups, keys.len())?;
        Ok(GroupedPiece(if is_in_memory { grouped } else { grouped.compacted()? }, keys))
    });
    let (mut buckets, mut numbers) = (Buckets::new(spool), HashMap::<Key, usize>::default());
    for next in pieces {
        let GroupedPiece(grouped, keys) = next?;
        let number = |key| {
            let next = numbers.len();
            *numbers.entry(key).or_insert(next)
        };
        buckets.push(grouped, keys.into_iter().map(number))?;
    }
    let mut keys = vec![Key::new(); numbers.len()];
    numbers.into_iter().for_each(|(key, number)| keys[number] = key);
    Ok(Groups { keys, rows: buckets.rows.clone(), batches: buckets.finish()? })
}

/// Gathers `batches` into pieces that suit grouping, and passes each through `work` on threads.
pub(super) fn in_pieces<T: MemorySize + Send + 'static, W: Fn(Piece) -> Result<T> + Send + Sync + 'static>(
    batches: Numbered,
    context: &Context,
    work: W,
) -> impl Iterator<Item = Result<T>> + use<T, W> {
    let (shared, mut pieces) = (Arc::new((work, context.uninterrupted())), Pieces::new(batches, PIECE, 1));
    let tasks = std::iter::from_fn(move || pieces.gather().transpose()).map(move |piece| {
        let shared = Arc::clone(&shared);
        task(move || {
            let (piece, (work, context)) = (piece?, &*shared);
            let _permit = context.permit();
            work(piece)
        })
    });
    // Gathering a piece waits for the reader, so only the work takes a permit.
    let workers = context.without_thread_budget();
    Ordered::single(Box::new(tasks), WAITING_BYTES * workers.threads(), &workers).map(|next| Ok(next?.1))
}

/// Returns the number of each row's group, and the key of each group.
fn number_groups(batch: &RecordBatch, positions: &[usize]) -> Result<(Vec<u32>, Vec<Key>)> {
    let (mut groups, mut keys) = (vec![0; batch.num_rows()], vec![Key::new()]);
    for &position in positions {
        let text = hive::spell(batch.column(position))?;
        let (mut numbers, mut finer) = (HashMap::default(), Vec::new());
        for (row, group) in groups.iter_mut().enumerate() {
            let value = text.is_valid(row).then(|| text.value(row));
            *group = *numbers.entry((*group, value)).or_insert_with(|| {
                finer.push([keys[*group as usize].as_slice(), &[value.map(String::from)]].concat());
                finer.len() as u32 - 1
            });
        }
        keys = finer;
    }
    Ok((groups, keys))
}
