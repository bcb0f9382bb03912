//! Everything that the command prints goes through here, so that no data can steer a terminal.

use std::io::{self, Write};

use crate::base::error::{Error, Result, Warning};
use crate::fronts::display::text::{escape, escape_with};

/// Returns the columns that results should fit into. A pipe or a file has no bound.
pub(super) fn width() -> Option<usize> {
    let given = std::env::var("COLUMNS").ok().and_then(|columns| columns.parse().ok()).filter(|&columns| columns > 0);
    given.or_else(|| console::Term::stdout().size_checked().map(|(_, columns)| columns.into()))
}

pub(super) fn print_json(value: &impl serde::Serialize) -> Result<()> {
    print(&escape_json(&serde_json::to_string_pretty(value).map_err(|error| Error::unsupported(error.to_string()))?))
}

/// Escapes what JSON may leave raw in a string.
fn escape_json(json: &str) -> String {
    escape_with(json, |hazard| if hazard == '\n' { "\n".into() } else { format!("\\u{:04x}", u32::from(hazard)) })
}

/// Prints a line of results. A reader that has seen enough and closed the pipe is no error.
pub(super) fn print(text: &str) -> Result<()> {
    let mut out = io::stdout().lock();
    match writeln!(out, "{text}").and_then(|()| out.flush()) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => Err(Error::from(error).in_file("<stdout>")),
        _ => Ok(()),
    }
}

/// Prints a line to standard error.
pub(super) fn note(text: &str) {
    let _ = writeln!(io::stderr(), "{}", escape(text));
}

pub(super) fn report_warning(warning: &Warning) {
    note(&format!("warning: {warning}"));
}

pub(super) fn report_error(error: &Error) {
    note(&format!("error: {error}"));
}

/// clap repeats arguments as they are, so its colours are kept only if none of them needs escaping.
pub(super) fn report_usage(error: &clap::Error, arguments: &[std::ffi::OsString]) {
    let is_plain = |text: &str| escape(text) == text;
    if !error.use_stderr() || arguments.iter().all(|argument| is_plain(&argument.to_string_lossy())) {
        let _ = error.print();
    } else {
        error.render().to_string().split_terminator('\n').for_each(note);
    }
}
