//! `shardframe verify`.

use std::path::PathBuf;

use clap::{ArgMatches, Args};

use super::{reading, terminal};
use crate::base::error::{Error, Result};
use crate::fronts::display::text::{count, escape};

#[derive(Args)]
pub(super) struct Arguments {
    /// Files, folders, globs or shard sets such as train@128; - is standard input
    #[arg(required = true, value_name = "SOURCE")]
    sources: Vec<PathBuf>,
    /// Print the result as JSON
    #[arg(long)]
    json: bool,
}

pub(super) fn run(arguments: Arguments, flags: &ArgMatches) -> Result<()> {
    let result = reading::scan(&arguments.sources, flags)?.verify()?;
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
