//! Divides rows among shards, so that each shard gets consecutive rows.

use arrow_array::RecordBatch;
use arrow_schema::SchemaRef;

use super::{Numbered, Spool, SpoolOptions};
use crate::base::context::Context;
use crate::base::error::Result;

/// Numbers batches by shard. `end_of` gives the row before which a shard ends, and must pass every row in the end.
pub(crate) fn by_rows(batches: Numbered, end_of: impl Fn(usize) -> usize + Send + 'static) -> Numbered {
    let (mut shard, mut rows_done) = (0, 0);
    let mut cut = move |mut batch: RecordBatch| {
        let mut slices = Vec::new();
        while batch.num_rows() > 0 {
            while end_of(shard) <= rows_done {
                shard += 1;
            }
            let rows = batch.num_rows().min(end_of(shard) - rows_done);
            slices.push(Ok((shard, batch.slice(0, rows))));
            batch = batch.slice(rows, batch.num_rows() - rows);
            rows_done += rows;
        }
        slices
    };
    Box::new(batches.flat_map(move |next| next.map_or_else(|error| vec![Err(error)], |(_, batch)| cut(batch))))
}

/// Divides `rows` rows into `count` shards that differ by at most one row.
pub(crate) fn evenly(batches: Numbered, rows: usize, count: usize) -> Numbered {
    let (each, longer) = (rows / count, rows % count);
    by_rows(batches, move |shard| (shard + 1) * each + longer.min(shard + 1))
}

/// Spools the rows to count them.
pub(crate) fn counted(
    batches: Numbered,
    schema: SchemaRef,
    options: SpoolOptions,
    context: &Context,
) -> Result<(Numbered, usize)> {
    let mut spool = Spool::new(options);
    for batch in batches {
        context.check_interrupt()?;
        spool.push(batch?.1.columns().to_vec())?;
    }
    let rows = spool.rows();
    let batches =
        spool.finish()?.into_chunks().map(move |columns| Ok((0, RecordBatch::try_new(schema.clone(), columns?)?)));
    Ok((Box::new(batches), rows))
}
