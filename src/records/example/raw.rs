//! Reads each record as one value of bytes. A user may give that column any type that a bytes feature can have.

use std::ops::Range;

use arrow_array::RecordBatch;

use super::cells::Cells;
use super::selection::Selected;
use super::{Backing, Kind, Selection};
use crate::base::error::Result;
use crate::columns::arrays::new_batch;
use crate::records::block::RecordBlock;

pub(super) fn decode(selection: &Selection, block: &RecordBlock, records: Range<usize>) -> Result<RecordBatch> {
    let backing = Backing::shared(block.data());
    let decode = |column: &Selected| {
        let mut cells = Cells::new(&column.shape, Some(Kind::Bytes), records.len());
        cells.values.reserve(records.len());
        for index in records.clone() {
            let pushed = cells.push_raw(block.record(index), &backing);
            pushed.map_err(|fault| column.explain(fault).at(block.place(index)))?;
        }
        column.spec.parse_arrays(cells.finish(&column.shape)?, &selection.context.limits)
    };
    // There is no column if rows are only counted.
    let columns = selection.columns.iter().map(decode).collect::<Result<_>>()?;
    Ok(new_batch(selection.schema.clone(), columns, records.len())?)
}
