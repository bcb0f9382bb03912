//! A scan as a plan that Polars can stream.
//!
//! `AnonymousScan` gives one frame, and panics under the streaming engine. What streams is a map over
//! frames of one row, each of which stands for a slot of the scan's batches.

use std::sync::Arc;

use arrow_array::RecordBatch;
use polars::prelude::{
    Column, DataFrame, IdxSize, IntoLazy, LazyFrame, OptFlags, PolarsResult, Schema, UnionArgs, concat,
};

use super::slots::Slots;
use crate::columns::polars_arrays::{to_polars_error, to_series};
use crate::jobs::scan::Scan;

const SLOT: &str = "slot";

pub(super) fn scan(scan: Scan) -> PolarsResult<LazyFrame> {
    let slots = Slots::new(scan).map_err(to_polars_error)?;
    let schema = to_frame(&slots.schema, &[])?.schema().clone();
    // The values differ so that the optimizer cannot take two frames for one.
    let one_row =
        |number| DataFrame::new(1, vec![Column::new("distinct".into(), [number as IdxSize])]).map(IntoLazy::lazy);
    let rows = (0..slots.count()).map(one_row).collect::<PolarsResult<Vec<_>>>()?;
    // Rows are numbered as they arrive, so that slots are asked for in order even if the query needs none.
    let numbered = concat(rows, UnionArgs::default())?.with_row_index(SLOT, None);
    let read = move |work: DataFrame| {
        let mut batches = Vec::new();
        for slot in work.column(SLOT)?.idx()?.into_no_null_iter() {
            batches.extend(slots.take(slot as usize).map_err(to_polars_error)?);
        }
        to_frame(&slots.schema, &batches)
    };
    Ok(numbered.map(
        read,
        OptFlags::STREAMING,
        Some(Arc::new(move |_: &Schema| Ok(schema.clone()))),
        Some("shardframe scan"),
    ))
}

pub(super) fn to_frame(schema: &arrow_schema::Schema, batches: &[RecordBatch]) -> PolarsResult<DataFrame> {
    let column =
        |(index, field)| to_series(field, batches.iter().map(|batch| batch.column(index).clone())).map(Into::into);
    let columns = schema.fields().iter().map(AsRef::as_ref).enumerate().map(column).collect::<PolarsResult<_>>()?;
    DataFrame::new(batches.iter().map(RecordBatch::num_rows).sum(), columns)
}
