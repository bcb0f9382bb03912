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
    /// Also compare each row with that of this dataset, of any format
    #[arg(long, value_name = "SOURCE")]
    against: Vec<PathBuf>,
    /// Print the result as JSON
    #[arg(long)]
    json: bool,
}

pub(super) fn run(arguments: Arguments, flags: &ArgMatches) -> Result<()> {
    let scan = reading::scan(&arguments.sources, flags)?;
    let result = if arguments.against.is_empty() { scan.verify() } else { scan.verify_against(&arguments.against) }?;
    if arguments.json {
        terminal::print_json(&result)?;
    } else {
        result.faults.iter().try_for_each(|fault| terminal::print(&escape(&fault.message)))?;
    }
    if let Some((against, differing)) = result.against_records.zip(result.differing_records) {
        let rows = count(result.records, "row");
        if result.faults.is_empty() {
            terminal::note(&format!("no differences in {rows}"));
            return Ok(());
        }
        return Err(Error::schema(format!("{rows} against {against}, of which {} differ", differing)));
    }
    let checked = format!("{} with {}", count(result.files, "file"), count(result.records, "intact record"));
    if !result.faults.is_empty() {
        return Err(Error::corrupt(format!("{} in {checked}", count(result.faults.len() as u64, "fault"))));
    }
    terminal::note(&format!("no faults in {checked}"));
    Ok(())
}
