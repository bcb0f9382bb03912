//! `shardframe inspect`.

use std::path::PathBuf;

use clap::{ArgMatches, Args};

use super::{reading, terminal};
use crate::base::error::Result;
use crate::fronts::display::{page, report, tf_spec};

#[derive(Args)]
pub(super) struct Arguments {
    /// Files, folders, globs or shard sets such as train@128; - is standard input
    #[arg(required = true, value_name = "SOURCE")]
    sources: Vec<PathBuf>,
    /// Print the report as JSON
    #[arg(long)]
    json: bool,
    /// Also save a page with charts, pictures and whole records
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
    /// Stop after about this many records
    #[arg(short, long, value_name = "N")]
    n_rows: Option<usize>,
    /// Only count the records, without decoding them
    #[arg(long, conflicts_with_all = ["save_schema", "html", "n_rows"])]
    count: bool,
    /// Save the schema of TFRecord files, for --schema
    #[arg(long, value_name = "FILE")]
    save_schema: Option<PathBuf>,
    /// Print TensorFlow code that parses the records
    #[arg(long, conflicts_with_all = ["save_schema", "html", "count", "json"])]
    tf_spec: bool,
}

pub(super) fn run(arguments: Arguments, flags: &ArgMatches) -> Result<()> {
    let mut scan = reading::scan(&arguments.sources, flags)?;
    scan.rows.n_rows = arguments.n_rows;
    if arguments.tf_spec {
        return terminal::print(&tf_spec::show(&scan.feature_spec(&Default::default())?));
    }
    let report = if arguments.count { scan.count() } else { scan.inspect() }?;
    if let Some(path) = &arguments.save_schema {
        report.save_schema(path)?;
    }
    if let Some(path) = &arguments.html {
        let page = page::render(&report, &scan, true)?;
        if path.as_os_str() == "-" {
            return terminal::print(&page);
        }
        report.save_beside(path, page.as_bytes())?;
    }
    if arguments.json {
        terminal::print_json(&report)
    } else {
        terminal::print(&report::show(&report, terminal::width()))
    }
}
