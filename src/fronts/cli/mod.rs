//! The command line. It is public only so that the binary can call it, and is no stable interface.

mod arguments;
mod completions;
mod convert;
mod head;
mod help;
mod index;
mod inspect;
mod signals;
mod terminal;
mod verify;

use std::ffi::OsString;
use std::sync::Arc;

use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};

use crate::base::error::ErrorKind;
use crate::base::hint::Front;
use crate::jobs::convert::part::Engine;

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
    Convert(Box<convert::Arguments>),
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
const INTERRUPTED: u8 = 130;

/// Runs a command line, and returns the exit code.
pub fn main(arguments: impl IntoIterator<Item = OsString>) -> u8 {
    run(arguments, None)
}

/// Runs a command line. Only Python can supply the engine `ray`.
pub(crate) fn run(arguments: impl IntoIterator<Item = OsString>, ray: Option<Arc<dyn Engine>>) -> u8 {
    crate::base::error::silence_parser_panics();
    let outer = Front::Cli.activate();
    let code = run_verb(arguments, ray);
    outer.activate();
    code
}

fn run_verb(arguments: impl IntoIterator<Item = OsString>, ray: Option<Arc<dyn Engine>>) -> u8 {
    let arguments: Vec<_> = arguments.into_iter().collect();
    let matches = help::with_short_help(Arguments::command()).try_get_matches_from(&arguments);
    let result = match matches.and_then(|matches| Arguments::from_arg_matches(&matches)).map(|arguments| arguments.verb)
    {
        Ok(Verb::Convert(arguments)) => convert::run(*arguments, ray),
        Ok(Verb::Inspect(arguments)) => inspect::run(arguments),
        Ok(Verb::Head(arguments)) => head::run(arguments),
        Ok(Verb::Index(arguments)) => index::run(arguments),
        Ok(Verb::Verify(arguments)) => verify::run(arguments),
        Ok(Verb::Completions { shell }) => completions::run(Arguments::command(), shell),
        Err(error) => {
            terminal::report_usage(&error, &arguments);
            return if error.use_stderr() { USAGE_ERROR } else { 0 };
        }
    };
    let Err(error) = result else { return 0 };
    terminal::report_error(&error);
    match error.kind() {
        ErrorKind::InvalidArgument => USAGE_ERROR,
        ErrorKind::Interrupted => INTERRUPTED,
        _ => DATA_ERROR,
    }
}
