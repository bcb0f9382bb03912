//! Everything that the command prints goes through here, so that no data can steer a terminal.

use std::io::{self, Write};

use comfy_table::{ContentArrangement, Table, presets};

use crate::base::error::{Error, Result, Warning};

/// Spells out control characters, and those that reorder the text around them.
pub(super) fn escape(text: &str) -> String {
    escape_with(text, |hazard| hazard.escape_default().to_string())
}

pub(super) fn print_json(value: &impl serde::Serialize) -> Result<()> {
    print(&escape_json(&serde_json::to_string_pretty(value).map_err(|error| Error::unsupported(error.to_string()))?))
}

/// Escapes what JSON may leave raw in a string.
fn escape_json(json: &str) -> String {
    escape_with(json, |hazard| if hazard == '\n' { "\n".into() } else { format!("\\u{:04x}", u32::from(hazard)) })
}

fn escape_with(text: &str, spell: impl Fn(char) -> String) -> String {
    let mut safe = String::with_capacity(text.len());
    for character in text.chars() {
        if character.is_control() || matches!(character, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}') {
            safe.push_str(&spell(character));
        } else {
            safe.push(character);
        }
    }
    safe
}

pub(super) fn table(header: Vec<String>, rows: impl IntoIterator<Item = Vec<String>>) -> String {
    let mut table = Table::new();
    table.load_style(presets::NOTHING).set_content_arrangement(ContentArrangement::Disabled);
    for row in [header].into_iter().chain(rows) {
        table.add_row(row.iter().map(|cell| escape(cell)));
    }
    for column in table.column_iter_mut() {
        column.set_padding((0, 2));
    }
    table.trim_fmt()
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

/// Spells a count, as in "1 file" and "12,000 rows".
pub(super) fn count(number: u64, noun: &str) -> String {
    format!("{} {noun}{}", indicatif::HumanCount(number), if number == 1 { "" } else { "s" })
}
