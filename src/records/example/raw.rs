//! Reads each record as one value of bytes. A user may give that column any type that a bytes feature can have.

use std::ops::Range;
use std::sync::Arc;

use arrow_array::{RecordBatch, RecordBatchOptions};

use super::cells::Cells;
use super::selection::Selected;
use super::{Backing, Kind, Selection};
use crate::base::error::Result;
use crate::records::block::RecordBlock;
use crate::records::payload::BlockDecoder;

pub(super) struct RawDecoder {
    pub selection: Arc<Selection>,
    pub largest_record: usize,
}

impl BlockDecoder for RawDecoder {
    fn decode(&self, block: &RecordBlock, records: Range<usize>) -> Result<RecordBatch> {
        let backing = Backing::shared(block.data());
        let decode = |column: &Selected| {
            let mut cells = Cells::new(&column.shape, Some(Kind::Bytes), records.len());
            cells.values.reserve(records.len());
            for index in records.clone() {
                let pushed = cells.push_raw(block.record(index), &backing);
                pushed.map_err(|fault| column.explain(fault).at(block.place(index)))?;
            }
            column.spec.parse_arrays(cells.finish(&column.shape)?, &self.selection.context.limits)
        };
        // There is no column if rows are only counted.
        let columns = self.selection.columns.iter().map(decode).collect::<Result<_>>()?;
        let options = RecordBatchOptions::new().with_row_count(Some(records.len()));
        Ok(RecordBatch::try_new_with_options(self.selection.schema.clone(), columns, &options)?)
    }

    fn least_row_bytes(&self) -> usize {
        self.selection.least_row_bytes()
    }

    fn largest_record(&self) -> usize {
        self.largest_record
    }
}
