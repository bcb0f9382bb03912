//! `shardframe head`.

use std::path::PathBuf;

use clap::{ArgMatches, Args};

use super::{reading, terminal};
use crate::base::error::Result;
use crate::formats::ndjson;
use crate::fronts::display::rows::{self, Layout};

#[derive(Args)]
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
    /// Show each row as a list of its columns [default: if a table would not fit]
    #[arg(long)]
    vertical: bool,
    /// Cut no value
    #[arg(long)]
    full: bool,
    /// Print whole rows as JSON lines, with bytes in base64
    #[arg(long, conflicts_with = "vertical")]
    json: bool,
}

pub(super) fn run(arguments: Arguments, flags: &ArgMatches) -> Result<()> {
    let scan = reading::scan(&arguments.sources, flags)?;
    let scan = scan.with_slice(arguments.offset, arguments.n_rows);
    let (schema, batches) = scan.collect()?;
    if arguments.json {
        let mut lines = Vec::new();
        batches.iter().try_for_each(|batch| ndjson::put_rows(&mut lines, batch, &scan.settings.limits))?;
        return String::from_utf8_lossy(&lines).lines().try_for_each(terminal::print);
    }
    // Fewer rows than were asked for reach to the end, wherever they start.
    let count = batches.iter().map(|batch| batch.num_rows()).sum::<usize>();
    let first_row = if arguments.offset < 0 && count < arguments.n_rows { -(count as i64) } else { arguments.offset };
    let layout =
        Layout { width: terminal::width(), is_vertical: arguments.vertical, is_full: arguments.full, first_row };
    terminal::print(&rows::show(&schema, &batches, &layout))
}
