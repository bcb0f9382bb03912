//! `shardframe index`.

use std::path::PathBuf;

use clap::Args;

use super::arguments::SourceFlags;
use super::terminal;
use crate::base::error::Result;
use crate::base::options::NamedOptions;
use crate::fronts::display::text::count;

#[derive(Args)]
pub(super) struct Arguments {
    /// Files, folders, globs or shard sets such as train@128
    #[arg(required = true, value_name = "SOURCE")]
    sources: Vec<PathBuf>,
    #[command(flatten)]
    read: SourceFlags,
}

pub(super) fn run(arguments: Arguments) -> Result<()> {
    let scan = arguments.read.scan(&arguments.sources, NamedOptions::default())?;
    let summary = scan.with_interrupt(super::signals::catch()?).index()?;
    terminal::note(&format!(
        "indexed {} in {}",
        count(summary.rows, "record"),
        count(summary.files.len() as u64, "file")
    ));
    Ok(())
}
