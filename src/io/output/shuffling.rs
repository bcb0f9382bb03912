//! Shuffles any number of rows uniformly, in bounded memory.
//!
//! Each row gets a random key from the seed and its number, and the rows are sorted by those. So the order depends neither
//! on threads nor on how much fits in memory. The keys' bytes choose buckets, until one is small enough to sort.

use std::iter::Peekable;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::UInt64Type;
use arrow_array::{RecordBatch, UInt64Array};
use arrow_schema::{DataType, Field, Schema, SchemaRef};

use super::buckets::{Buckets, Filled, Grouped};
use super::grouping::in_pieces;
use super::{Numbered, SpoolOptions};
use crate::base::context::Context;
use crate::base::error::Result;
use crate::base::rng::Rng;
use crate::columns::arrays::logical_bytes;
use crate::columns::joining::{concat_batches, interleave};

const BUCKETS: usize = 256;
const KEY_BYTES: usize = size_of::<u64>();
/// A bucket of more than this is divided again.
const SORTED_BYTES: usize = 48 << 20;
const BATCH_BYTES: usize = 4 << 20;

/// Reads all of `batches`, and returns their rows in the order that `seed` gives, with their count.
pub(crate) fn shuffle(
    batches: Numbered,
    schema: SchemaRef,
    seed: u64,
    spool: SpoolOptions,
    context: &Context,
) -> Result<(Numbered, usize)> {
    Shuffled::new(batches, schema, seed, spool, SORTED_BYTES, context)
}

struct Shuffled {
    schema: SchemaRef,
    /// Each level holds one bucket of the level before, divided by the next byte of the keys.
    levels: Vec<Peekable<Filled>>,
    spool: SpoolOptions,
    sorted_bytes: usize,
    /// These are the batches of the current bucket, and its rows that are still to come, as a batch and a row each.
    batches: Vec<RecordBatch>,
    order: std::vec::IntoIter<(usize, usize)>,
    batch_rows: usize,
}

fn keys(batch: &RecordBatch) -> &[u64] {
    batch.column(batch.num_columns() - 1).as_primitive::<UInt64Type>().values()
}

fn group_by_byte(batch: &RecordBatch, level: usize) -> Result<Grouped> {
    let groups = Vec::from_iter(keys(batch).iter().map(|key| u32::from(key.to_be_bytes()[level])));
    Grouped::new(batch, &groups, BUCKETS)
}

impl Shuffled {
    #[expect(clippy::new_ret_no_self)]
    fn new(
        batches: Numbered,
        schema: SchemaRef,
        seed: u64,
        spool: SpoolOptions,
        sorted_bytes: usize,
        context: &Context,
    ) -> Result<(Numbered, usize)> {
        let key = Arc::new(Field::new("", DataType::UInt64, false));
        let keyed = Arc::new(Schema::new(Vec::from_iter(schema.fields().iter().cloned().chain([key]))));
        let (random, mut buckets) = (Rng::new(&[seed]), Buckets::new(spool.clone()));
        let pieces = in_pieces(batches, context, move |piece| {
            let mut columns = concat_batches(piece.batches[0].schema_ref(), &piece.batches)?.columns().to_vec();
            let rows = piece.first_row..piece.first_row + piece.rows;
            columns.push(Arc::new(UInt64Array::from_iter_values(rows.map(|row| random.at(row as u64)))));
            group_by_byte(&RecordBatch::try_new(keyed.clone(), columns)?, 0)?.compacted()
        });
        for grouped in pieces {
            buckets.push(grouped?, 0..BUCKETS)?;
        }
        let (rows, levels) = (buckets.rows.iter().sum(), vec![buckets.finish()?.peekable()]);
        let (batches, order) = Default::default();
        let mut shuffled = Self { schema, levels, spool, sorted_bytes, batches, order, batch_rows: 0 };
        Ok((Box::new(std::iter::from_fn(move || shuffled.next_batch().transpose()).map(|batch| Ok((0, batch?)))), rows))
    }

    fn next_batch(&mut self) -> Result<Option<RecordBatch>> {
        while self.order.len() == 0 {
            if self.levels.is_empty() {
                return Ok(None);
            }
            self.open_bucket()?;
        }
        let places = Vec::from_iter(self.order.by_ref().take(self.batch_rows));
        let column =
            |column: usize| interleave(&Vec::from_iter(self.batches.iter().map(|batch| batch.column(column))), &places);
        let columns = (0..self.schema.fields().len()).map(column).collect::<Result<_, _>>()?;
        Ok(Some(RecordBatch::try_new(self.schema.clone(), columns)?))
    }

    /// Sorts the next bucket, or makes a level of it if it is too large.
    fn open_bucket(&mut self) -> Result<()> {
        self.batches.clear();
        let depth = self.levels.len();
        let level = &mut self.levels[depth - 1];
        let Some((number, first)) = level.next().transpose()? else {
            self.levels.pop();
            return Ok(());
        };
        let rest = std::iter::from_fn(|| level.next_if(|next| !matches!(next, Ok((other, _)) if *other != number)));
        let mut bucket = std::iter::once(Ok(first)).chain(rest.map(|next| next.map(|(_, batch)| batch)));
        let (mut bytes, mut rows) = (0, 0);
        while let Some(batch) = bucket.next().transpose()? {
            (bytes, rows) = (bytes + logical_bytes(&batch), rows + batch.num_rows());
            self.batches.push(batch);
            if bytes > self.sorted_bytes && rows > 1 && depth < KEY_BYTES {
                let mut finer = Buckets::new(self.spool.clone());
                for batch in self.batches.drain(..).map(Result::Ok).chain(bucket) {
                    finer.push(group_by_byte(&batch?, depth)?, 0..BUCKETS)?;
                }
                self.levels.push(finer.finish()?.peekable());
                return Ok(());
            }
        }
        let mut order = Vec::with_capacity(rows);
        for (number, batch) in self.batches.iter().enumerate() {
            order.extend(keys(batch).iter().enumerate().map(|(row, &key)| (key, number as u32, row as u32)));
        }
        // SplitMix64 gives no number twice, so there are no ties.
        order.sort_unstable_by_key(|&(key, ..)| key);
        self.order =
            Vec::from_iter(order.into_iter().map(|(_, batch, row)| (batch as usize, row as usize))).into_iter();
        self.batch_rows = (BATCH_BYTES / bytes.div_ceil(rows.max(1)).max(1)).max(1);
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_order_does_not_depend_on_how_much_fits_in_memory() {
        let batch = RecordBatch::try_from_iter([("n", Arc::new(UInt64Array::from_iter_values(0..5000)) as _)]).unwrap();
        let mut expected = Vec::from_iter(0..5000);
        expected.sort_by_key(|&row| Rng::new(&[7]).at(row));
        for sorted_bytes in [1, 100, usize::MAX] {
            let batches = Box::new([batch.slice(0, 99), batch.slice(99, 4901)].into_iter().map(|batch| Ok((0, batch))));
            let (spool, context) = Default::default();
            let (shuffled, rows) = Shuffled::new(batches, batch.schema(), 7, spool, sorted_bytes, &context).unwrap();
            assert_eq!(rows, 5000);
            assert_eq!(Vec::from_iter(shuffled.flat_map(|next| keys(&next.unwrap().1).to_vec())), expected);
        }
    }
}
