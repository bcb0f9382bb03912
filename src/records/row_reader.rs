//! Gathers records from anywhere in memory, and decodes them as one batch.

use std::sync::Arc;

use arrow_array::RecordBatch;

use super::block::{BlockLimits, RecordBlock};
use super::container::{Container, in_order};
use super::payload::BlockDecoder;
use crate::base::context::Context;
use crate::base::error::{Place, Result};
use crate::interface::row_reader::{RowBlock, RowBlocks, RowData, RowFile, RowReader, wrong_row_data};
use crate::io::input::{Input, Pass};

pub(super) struct RecordRows {
    pub container: Arc<dyn Container>,
    pub decoder: Arc<dyn BlockDecoder>,
    pub block_bytes: usize,
    pub context: Context,
}

impl RowReader for RecordRows {
    fn open(&self, input: &Input) -> Result<Option<Box<dyn RowFile>>> {
        self.container.open_rows(input, &self.context)
    }

    fn stream(&self, input: &Input) -> Result<RowBlocks> {
        let mut limits = BlockLimits::new(self.block_bytes, None);
        limits.largest_record = self.decoder.largest_record();
        let (blocks, file) =
            (self.container.blocks(input, Pass::Last, limits, &self.context)?, Arc::clone(input.name()));
        Ok(Box::new(in_order(blocks).flat_map(move |block| match block {
            Ok(mut block) => {
                let error = block.error.take();
                let rows = (block.len() > 0).then(|| RowBlock::new(&file, block.number(0), block.into_row_data()));
                rows.map(Ok).into_iter().chain(error.map(Err))
            }
            Err(error) => None.into_iter().chain(Some(Err(error))),
        })))
    }

    fn gather(&self, picks: &[(&RowBlock, usize)]) -> Result<RecordBatch> {
        let mut records = Vec::with_capacity(picks.len());
        for &(block, index) in picks {
            let RowData::Records(data, ranges) = &block.data else { return Err(wrong_row_data()) };
            let record = Some(block.row_at(index));
            records.push((
                &data[ranges[index].clone()],
                Place { file: Some(Arc::clone(&block.file)), record, offset: None },
            ));
        }
        // The records lie far apart, and waiting for the starts of all at once is quicker than one by one.
        std::hint::black_box(records.iter().filter_map(|(record, _)| record.first()).fold(0, |all, byte| all | byte));
        self.decoder.decode(&RecordBlock::gather(records.into_iter()), 0..picks.len())
    }
}
