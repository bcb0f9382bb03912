//! `shardframe head`.

use std::path::PathBuf;

use arrow_array::RecordBatch;
use clap::Args;

use super::arguments::{ColumnFlags, ReadFlags};
use super::terminal;
use crate::base::error::Result;
use crate::columns::dtype;
use crate::columns::show::show_cell;

#[derive(Args)]
#[command(mut_arg("input_compression", |flag| flag.alias("compression")))]
pub(super) struct Arguments {
    /// Files, folders, globs or shard sets such as train@128; - is standard input
    #[arg(required = true, value_name = "SOURCE")]
    sources: Vec<PathBuf>,
    /// How many rows
    #[arg(short, long, value_name = "N", default_value_t = 10)]
    n_rows: usize,
    /// The first row to show; a negative number counts from the end
    #[arg(long, value_name = "N", default_value_t = 0, allow_negative_numbers = true)]
    offset: i64,
    #[command(flatten)]
    columns: ColumnFlags,
    #[command(flatten)]
    read: ReadFlags,
}

pub(super) fn run(arguments: Arguments) -> Result<()> {
    let scan = arguments.read.scan(&arguments.sources, &arguments.columns)?;
    let (schema, batches) = scan.with_slice(arguments.offset, arguments.n_rows).collect()?;
    let names = schema.fields().iter().map(|field| field.name().clone()).collect();
    let types = schema.fields().iter().map(|field| dtype::name_of(field)).collect();
    let cells = |batch: &RecordBatch, row| batch.columns().iter().map(|column| show_cell(column, row)).collect();
    let rows = batches.iter().flat_map(|batch| (0..batch.num_rows()).map(move |row| cells(batch, row)));
    terminal::print(&terminal::table(names, [types].into_iter().chain(rows)))
}
