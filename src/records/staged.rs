//! Decodes the columns of a filter first, and keeps the block so that the others are decoded only for rows that pass.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use arrow_array::RecordBatch;

use super::block::RecordBlock;
use super::payload::{BlockBatches, BlockDecoder};
use crate::base::error::Result;
use crate::base::parallel::Task;
use crate::interface::request::{Decoded, FilterColumns, Rest};

pub(super) struct StagedDecoder {
    pub filter: FilterColumns,
    pub first: Arc<dyn BlockDecoder>,
    pub all: Arc<dyn BlockDecoder>,
}

impl StagedDecoder {
    pub fn batches(self: Arc<Self>, block: RecordBlock, max_bytes: usize) -> Task<Decoded> {
        let batches = BlockBatches::new(block, self.clone(), max_bytes);
        let block = Arc::clone(&batches.block);
        Box::new(batches.map(move |decoded| {
            let mut decoded = decoded?;
            if decoded.batch.num_columns() == self.filter.count {
                let (block, all) = (Arc::clone(&block), Arc::clone(&self.all));
                let bytes = block.data().len() * decoded.batch.num_rows() / block.len();
                let decode = move |rows: &[u64]| {
                    let kept = block.select(rows.iter().map(|row| (row - block.number(0)) as usize));
                    all.decode(&kept, 0..kept.len())
                };
                decoded.rest = Some(Rest { bytes, decode: Box::new(decode) });
            }
            Ok(decoded)
        }))
    }
}

impl BlockDecoder for StagedDecoder {
    fn decode(&self, block: &RecordBlock, records: Range<usize>) -> Result<RecordBatch> {
        // An error may be about a row that will not pass, and the outcome of a query must not depend on timing.
        if self.filter.is_dense.load(Ordering::Relaxed)
            && let Ok(batch) = self.all.decode(block, records.clone())
        {
            return Ok(batch);
        }
        self.first.decode(block, records)
    }

    fn least_row_bytes(&self) -> usize {
        self.all.least_row_bytes()
    }
}
