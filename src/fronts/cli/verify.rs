//! `shardframe verify`.

use std::path::PathBuf;

use clap::Args;

use super::arguments::{ColumnFlags, ReadFlags};
use super::terminal;
use crate::base::error::{Error, Result};
use crate::fronts::display::text::{count, escape};

#[derive(Args)]
#[command(mut_arg("input_compression", |flag| flag.alias("compression")))]
pub(super) struct Arguments {
    /// Files, folders, globs or shard sets such as train@128; - is standard input
    #[arg(required = true, value_name = "SOURCE")]
    sources: Vec<PathBuf>,
    /// Print the result as JSON
    #[arg(long)]
    json: bool,
    /// Do not compare the files with folder names like day=2026-01-31
    #[arg(long)]
    no_hive_partitioning: bool,
    #[command(flatten)]
    read: ReadFlags,
}

pub(super) fn run(arguments: Arguments) -> Result<()> {
    let mut scan = arguments.read.scan(&arguments.sources, &ColumnFlags::default())?;
    if arguments.no_hive_partitioning {
        scan = scan.with_hive_partitioning(false);
    }
    let result = scan.verify()?;
    if arguments.json {
        terminal::print_json(&result)?;
    } else {
        result.faults.iter().try_for_each(|fault| terminal::print(&escape(&fault.message)))?;
    }
    let checked = format!("{} with {}", count(result.files, "file"), count(result.records, "intact record"));
    if !result.faults.is_empty() {
        return Err(Error::corrupt(format!("{} in {checked}", count(result.faults.len() as u64, "fault"))));
    }
    terminal::note(&format!("no faults in {checked}"));
    Ok(())
}
