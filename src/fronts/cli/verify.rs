//! `shardframe verify`.

use std::path::PathBuf;

use clap::Args;

use super::arguments::SourceFlags;
use super::terminal::{self, count};
use crate::base::error::{Error, Result};
use crate::base::options::NamedOptions;
use crate::formats::tfrecord::RecordType;

#[derive(Args)]
#[command(mut_arg("input_compression", |flag| flag.alias("compression")))]
pub(super) struct Arguments {
    /// Files, folders, globs or shard sets such as train@128; - is standard input
    #[arg(required = true, value_name = "SOURCE")]
    sources: Vec<PathBuf>,
    /// Print the result as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    checks: Checks,
    #[command(flatten)]
    read: SourceFlags,
}

#[derive(Args, Default, serde::Serialize)]
struct Checks {
    /// What each TFRecord record must hold; raw checks only the checksums [default: auto]
    #[arg(long, value_name = "TYPE")]
    record_type: Option<RecordType>,
    /// Only the npz members with these names or globs
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    members: Option<Vec<String>>,
}

pub(super) fn run(arguments: Arguments) -> Result<()> {
    let mut options = NamedOptions::default();
    options.set(&arguments.checks);
    let result = arguments.read.scan(&arguments.sources, options)?.verify()?;
    if arguments.json {
        terminal::print_json(&result)?;
    } else {
        result.faults.iter().try_for_each(|fault| terminal::print(&terminal::escape(&fault.message)))?;
    }
    let checked = format!("{} with {}", count(result.files, "file"), count(result.records, "intact record"));
    if !result.faults.is_empty() {
        return Err(Error::corrupt(format!("{} in {checked}", count(result.faults.len() as u64, "fault"))));
    }
    terminal::note(&format!("no faults in {checked}"));
    Ok(())
}
