//! `shardframe index`.

use std::path::PathBuf;

use clap::{ArgMatches, Args};

use super::{reading, terminal};
use crate::base::error::Result;
use crate::fronts::display::text::count;

#[derive(Args)]
pub(super) struct Arguments {
    /// Files, folders, globs or shard sets such as train@128
    #[arg(required = true, value_name = "SOURCE")]
    sources: Vec<PathBuf>,
}

pub(super) fn run(arguments: Arguments, flags: &ArgMatches) -> Result<()> {
    let scan = reading::scan(&arguments.sources, flags)?;
    let summary = scan.with_interrupt(super::signals::catch()?).index()?;
    terminal::note(&format!(
        "indexed {} in {}",
        count(summary.rows, "record"),
        count(summary.files.len() as u64, "file")
    ));
    Ok(())
}
