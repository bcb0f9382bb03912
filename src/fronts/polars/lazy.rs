//! A scan as a plan that Polars can stream.
//!
//! `AnonymousScan` gives one frame, and panics under the streaming engine. What streams is a map over
//! frames of one row, each of which stands for a slot of the scan's batches. Those frames have a null for each column
//! of the scan, so Polars leaves out the ones that a query does not need, and the map reads those that arrive.

use std::sync::Arc;

use arrow_array::RecordBatch;
use polars::prelude::{
    Column, DataFrame, DataType, IdxSize, IntoLazy, LazyFrame, NULL, OptFlags, PlSmallStr, PolarsResult, Schema,
    UnionArgs, by_name, col, concat, lit,
};

use super::slots::Slots;
use crate::columns::polars_arrays::{to_polars_error, to_series};
use crate::jobs::scan::Scan;

pub(super) fn scan(scan: Scan) -> PolarsResult<LazyFrame> {
    let slots = Slots::new(scan).map_err(to_polars_error)?;
    let no_rows = to_frame(&slots.schema(), &[])?;
    let (types, mut name) = (no_rows.schema().clone(), String::from("shardframe slot"));
    while types.contains(&name) {
        name.push('_');
    }
    let slot = PlSmallStr::from(name);
    // The values differ so that the optimizer cannot take two frames for one.
    let one_row =
        |number| DataFrame::new(1, vec![Column::new("distinct".into(), [number as IdxSize])]).map(IntoLazy::lazy);
    let rows = (0..slots.count()).map(one_row).collect::<PolarsResult<Vec<_>>>()?;
    let nulls = types.iter_names().map(|name| lit(NULL).alias(name.clone()));
    // Rows are numbered as they arrive, so that slots are asked for in order even if the query needs none.
    let work = concat(rows, UnionArgs::default())?.with_row_index(slot.clone(), None);
    let work = work.select(Vec::from_iter(nulls.chain([col(slot.clone())])));

    let own_name = slot.clone();
    let read = move |work: DataFrame| {
        let names =
            Vec::from_iter(work.schema().iter_names().filter(|name| **name != own_name).map(ToString::to_string));
        let numbers = Vec::from_iter(work.column(&own_name)?.idx()?.into_no_null_iter().map(|slot| slot as usize));
        let batches = slots.take(&numbers, &names).map_err(to_polars_error)?;
        let mut frame =
            batches.first().map_or_else(|| no_rows.select(&names), |it| to_frame(it.schema_ref(), &batches))?;
        frame.with_column(Column::new_scalar(own_name.clone(), true.into(), frame.height()))?;
        frame.select(work.schema().iter_names().cloned())
    };
    let schema = move |work: &Schema| {
        let typed = |name: &PlSmallStr| (name.clone(), types.get(name).cloned().unwrap_or(DataType::Boolean));
        Ok(Arc::new(Schema::from_iter(work.iter_names().map(typed))))
    };
    let flags = OptFlags::STREAMING | OptFlags::PROJECTION_PUSHDOWN;
    let rows = work.map(read, flags, Some(Arc::new(schema)), Some("shardframe scan"));
    // Every row passes. The filter is there so that the numbers of the slots reach the map in every query.
    Ok(rows.filter(col(slot.clone())).drop(by_name([slot], true, false)))
}

pub(super) fn to_frame(schema: &arrow_schema::Schema, batches: &[RecordBatch]) -> PolarsResult<DataFrame> {
    let column =
        |(index, field)| to_series(field, batches.iter().map(|batch| batch.column(index).clone())).map(Into::into);
    let columns = schema.fields().iter().map(AsRef::as_ref).enumerate().map(column).collect::<PolarsResult<_>>()?;
    DataFrame::new(batches.iter().map(RecordBatch::num_rows).sum(), columns)
}
