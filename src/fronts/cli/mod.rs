//! The command line. It is public only so that the binary can call it, and is no stable interface.

mod completions;
mod convert;
mod flags;
mod head;
mod help;
mod index;
mod inspect;
mod reading;
mod signals;
mod terminal;
mod verify;

use std::ffi::OsString;

use clap::{Command, CommandFactory, FromArgMatches, Parser, Subcommand};

use crate::base::error::ErrorKind;
use crate::base::hint::Front;
pub(crate) use convert::FromPython;

/// Inspect and convert TFRecord, npy and npz files, without TensorFlow
#[derive(Parser)]
#[command(name = "shardframe", bin_name = "shardframe", version, max_term_width = 110)]
struct Arguments {
    #[command(subcommand)]
    verb: Verb,
}

#[derive(Subcommand)]
enum Verb {
    /// Convert files to another format
    Convert(convert::Arguments),
    /// Describe files and their columns
    Inspect(inspect::Arguments),
    /// Show the first rows
    Head(head::Arguments),
    /// Check every checksum, and list all damage
    Verify(verify::Arguments),
    /// Write an index beside each TFRecord shard, for random access
    Index(index::Arguments),
    /// Print a script that completes this command in a shell
    Completions { shell: clap_complete::Shell },
}

const DATA_ERROR: u8 = 1;
const USAGE_ERROR: u8 = 2;

/// Runs a command line, and returns the exit code.
pub fn main(arguments: impl IntoIterator<Item = OsString>) -> u8 {
    run(arguments, None)
}

/// Runs a command line. Only Python can supply Ray and SQL.
pub(crate) fn run(arguments: impl IntoIterator<Item = OsString>, python: Option<&FromPython>) -> u8 {
    crate::base::error::silence_parser_panics();
    let outer = Front::Cli.activate();
    let code = run_verb(arguments, python);
    outer.activate();
    code
}

fn command() -> Command {
    Arguments::command().mut_subcommand("convert", convert::with_flags).mut_subcommands(reading::with_flags)
}

fn run_verb(arguments: impl IntoIterator<Item = OsString>, python: Option<&FromPython>) -> u8 {
    let arguments: Vec<_> = arguments.into_iter().collect();
    let parsed = help::with_short_help(command()).try_get_matches_from(&arguments);
    let (verb, matches) = match parsed.and_then(|matches| Ok((Arguments::from_arg_matches(&matches)?.verb, matches))) {
        Ok(parsed) => parsed,
        Err(error) => {
            terminal::report_usage(&error, &arguments);
            return if error.use_stderr() { USAGE_ERROR } else { 0 };
        }
    };
    let flags = matches.subcommand().map_or(&matches, |(_, flags)| flags);
    let result = match verb {
        Verb::Convert(arguments) => convert::run(arguments, flags, python),
        Verb::Inspect(arguments) => inspect::run(arguments, flags),
        Verb::Head(arguments) => head::run(arguments, flags),
        Verb::Index(arguments) => index::run(arguments, flags),
        Verb::Verify(arguments) => verify::run(arguments, flags),
        Verb::Completions { shell } => completions::run(command(), shell),
    };
    let Err(error) = result else { return 0 };
    terminal::report_error(&error);
    match error.kind() {
        ErrorKind::InvalidArgument => USAGE_ERROR,
        ErrorKind::Interrupted => signals::INTERRUPTED,
        _ => DATA_ERROR,
    }
}
