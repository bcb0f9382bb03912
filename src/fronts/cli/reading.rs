//! The flags for reading, which the verbs share, and the scan that they describe.

use std::path::PathBuf;
use std::sync::Arc;

use clap::{ArgMatches, Command};

use super::{flags, terminal};
use crate::base::error::Result;
use crate::base::options::Definition;
use crate::base::settings::Settings;
use crate::fronts::options::{self, for_input};
use crate::io::source::Source;
use crate::jobs::scan::Scan;

/// Returns all options for reading, each with the heading that the help shows it under.
fn all() -> Vec<(String, Definition)> {
    let mut all = Vec::<(String, Definition)>::new();
    let general =
        [("Columns".into(), options::rows()), ("Reading".into(), [options::source(), options::run()].concat())];
    let of_formats =
        options::read_formats().into_iter().map(|(_, title, options)| (format!("Reading {title}"), options));
    for (heading, options) in general.into_iter().chain(of_formats) {
        // Each verb has its own words for the row limit.
        for option in options.into_iter().filter(|option| option.name != "n_rows") {
            if all.iter().all(|(_, known)| known.name != option.name) {
                all.push((heading.clone(), for_input(option)));
            }
        }
    }
    all
}

/// Gives a verb the flags for reading that it takes.
pub(super) fn with_flags(verb: Command) -> Command {
    let name = verb.get_name().to_owned();
    let takes = |heading: &str, flag: &str| match &*name {
        "convert" | "head" => true,
        "inspect" => heading != "Columns" || flag == "columns",
        "verify" => heading != "Columns" || flag == "no_hive_partitioning",
        "index" => heading == "Reading" || flag == "input_compression",
        _ => false,
    };
    let mut taken = Vec::new();
    for (heading, option) in all() {
        let flags = flags::of(&option).into_iter().filter(|flag| takes(&heading, flag.get_id().as_str()));
        taken.extend(flags.map(|flag| match flag.get_id().as_str() {
            _ if flag.get_help_heading().is_some() => flag,
            "input_compression" if name != "convert" => flag.alias("compression").help_heading(&heading),
            "include_paths" => flag.short('I').help_heading(&heading),
            "row_index_offset" => flag.requires("row_index_name").help_heading(&heading),
            _ => flag.help_heading(&heading),
        }));
    }
    verb.args(taken)
}

/// Makes the scan that the flags describe. `-` among the sources is standard input.
pub(super) fn scan(sources: &[PathBuf], matches: &ArgMatches) -> Result<Scan> {
    let source = |path: &PathBuf| match path.to_str() {
        Some("-") => Source::reader("<stdin>", std::io::stdin()),
        _ => path.into(),
    };
    let options = flags::given(&Vec::from_iter(all().into_iter().map(|(_, option)| option)), matches);
    let handlers = Settings { on_warning: Some(Arc::new(terminal::report_warning)), ..Settings::default() };
    Scan::from_options(sources.iter().map(source).collect(), options, handlers)
}
