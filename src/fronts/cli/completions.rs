//! `shardframe completions`

use clap::{Arg, Command};
use clap_complete::Shell;

use super::terminal;
use crate::base::error::Result;
use crate::formats::registry;

const OUTPUTS: [&str; 8] = ["parquet", "tfrecord", "array_record", "npy", "npz", "ipc", "ndjson", "events"];
const CODECS: [&str; 6] = ["none", "gzip", "zlib", "zstd", "snappy", "lz4"];

pub(super) fn run(command: Command, shell: Shell) -> Result<()> {
    let mut script = Vec::new();
    let mut command = command.mut_subcommands(|verb| verb.mut_args(with_suggestions));
    clap_complete::generate(shell, &mut command, "shardframe", &mut script);
    terminal::print(String::from_utf8_lossy(&script).trim_end())
}

/// The parser takes any text for these flags, because the core knows better what to say of a wrong one.
fn with_suggestions(flag: Arg) -> Arg {
    match flag.get_id().as_str() {
        "format" => flag.value_parser(Vec::from_iter(registry::list().into_iter().map(|known| &*known.name.leak()))),
        "to" => flag.value_parser(OUTPUTS),
        "compression" => flag.value_parser(CODECS),
        _ => flag,
    }
}
