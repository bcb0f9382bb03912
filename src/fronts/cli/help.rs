//! Keeps `-h` to one screen. `--help` has every flag.

use clap::{Arg, Command};

/// These are the flags that `-h` shows for each verb.
const COMMON: [(&str, &[&str]); 5] = [
    (
        "convert",
        &[
            "to",
            "overwrite",
            "compression",
            "columns",
            "n_rows",
            "split",
            "partition_by",
            "resume",
            "message",
            "descriptor",
        ],
    ),
    ("inspect", &["json", "html", "n_rows", "count", "columns", "split", "kind", "message", "descriptor"]),
    ("head", &["n_rows", "offset", "vertical", "full", "json", "columns", "split", "kind", "message", "descriptor"]),
    ("verify", &["json", "split"]),
    ("index", &["split"]),
];

pub(super) fn with_short_help(command: Command) -> Command {
    COMMON.iter().fold(command, |command, (verb, common)| {
        let place = |flag: Arg| {
            if flag.is_positional() || common.contains(&flag.get_id().as_str()) {
                flag.help_heading(None)
            } else {
                flag.hide_short_help(true)
            }
        };
        command.mut_subcommand(verb, |verb| verb.mut_args(place))
    })
}
