//! `shardframe convert`.

use std::io::IsTerminal;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

use clap::{ArgMatches, Args, Command};
use indicatif::{HumanBytes, ProgressBar, ProgressStyle};

use super::{flags, reading, terminal};
use crate::base::error::{Error, Result};
use crate::base::settings::Settings;
use crate::fronts::display::text::count;
use crate::fronts::options;
use crate::jobs::convert::Convert;
use crate::jobs::convert::part::Engine;
use crate::jobs::scan::Predicate;
use crate::jobs::write::Sink;

/// What only the command of the Python package has.
pub(crate) struct FromPython<'a> {
    pub ray: Arc<dyn Engine>,
    pub parse_sql: &'a dyn Fn(&str) -> Result<Predicate>,
}

#[derive(Args)]
#[command(override_usage = "shardframe convert [OPTIONS] <SOURCE>... <DEST>")]
pub(super) struct Arguments {
    /// The sources, and last the destination; - is standard input or output
    ///
    /// A source is a file, a folder, a glob or a shard set such as train@128. The
    /// destination is one file, a shard set, or a folder (ending in /) for one file per input.
    /// Standard output takes ndjson, or with --to ipc or tfrecord.
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// Convert only the first rows
    #[arg(short, long, value_name = "N")]
    n_rows: Option<usize>,
    /// Start at this row; a negative number counts from the end
    #[arg(long, value_name = "N", default_value_t = 0, allow_negative_numbers = true)]
    offset: i64,
    /// Keep only the rows that pass this SQL condition
    ///
    /// An example is '"user" IS DISTINCT FROM 7', which keeps the rows that have no user. Records that pass are copied
    /// as they are. It needs the command that pip installs.
    #[arg(long, value_name = "SQL")]
    filter: Option<String>,
    /// Go on where the same command stopped
    ///
    /// Each finished output of a folder is kept at once.
    #[arg(long)]
    resume: bool,
    /// Where the inputs are converted; ray needs the Python package shardframe[ray]
    #[arg(long, value_parser = ["local", "ray"], default_value = "local")]
    engine: String,
    /// Show no progress and no summary
    #[arg(short, long)]
    quiet: bool,
}

pub(super) fn with_flags(verb: Command) -> Command {
    verb.args(options::output().iter().flat_map(flags::of).map(|flag| flag.help_heading("Writing")))
}

pub(super) fn run(arguments: Arguments, flags: &ArgMatches, python: Option<&FromPython>) -> Result<()> {
    let no_ray = || Error::invalid("this build has no Ray; the command that pip installs with shardframe[ray] has");
    let engine = if arguments.engine == "ray" { Some(Arc::clone(&python.ok_or_else(no_ray)?.ray)) } else { None };
    let Some((dest, sources @ [_, ..])) = arguments.paths.split_last() else {
        return Err(Error::invalid("convert needs a source and a destination"));
    };
    let is_standard_output = dest.as_os_str() == "-";
    let fills_terminal = is_standard_output && std::io::stdout().is_terminal();
    let options = flags::given(&options::output(), flags);
    if let Some(format) =
        options.get("to").and_then(|to| to.as_str()).filter(|format| fills_terminal && *format != "ndjson")
    {
        return Err(Error::invalid(format!("{format} is not for a terminal")).with_hint("send it to a pipe or a file"));
    }
    let bar = if arguments.quiet || is_standard_output { ProgressBar::hidden() } else { progress_bar() };
    let warnings = Arc::new(AtomicU64::new(0));
    let counted = Arc::clone(&warnings);
    let (for_warnings, for_progress) = (bar.clone(), bar.clone());
    let mut scan = reading::scan(sources, flags)?;
    // A stream leaves no temporary files, and a write to a full pipe would never notice a signal that is caught.
    if !is_standard_output {
        scan = scan.with_interrupt(super::signals::catch()?);
    }
    let mut scan = scan.with_warning_handler(move |warning| {
        counted.fetch_add(1, Ordering::Relaxed);
        for_warnings.suspend(|| terminal::report_warning(warning));
    });
    (scan.options.offset, scan.rows.n_rows) = (arguments.offset, arguments.n_rows);
    if let Some(condition) = &arguments.filter {
        let no_sql = || Error::invalid("this build has no SQL; the command that pip installs with shardframe has");
        scan.predicates.push((python.ok_or_else(no_sql)?.parse_sql)(condition)?);
    }
    let mut sink = Sink::from_options(dest, options, Settings::default())?;
    sink.is_standard_output = is_standard_output;
    let mut convert = Convert::new(scan, sink).with_resume(arguments.resume).with_progress(move |done, total| {
        if let Some(total) = total {
            for_progress.set_length(total);
        }
        for_progress.set_position(done);
    });
    convert.engine = engine;

    let start = Instant::now();
    bar.enable_steady_tick(Duration::from_millis(100));
    let summary = convert.run();
    bar.finish_and_clear();
    let summary = match summary {
        Err(error) if is_standard_output && error.io_kind() == Some(std::io::ErrorKind::BrokenPipe) => return Ok(()),
        summary => summary?,
    };
    let warned = match warnings.load(Ordering::Relaxed) {
        0 => String::new(),
        warnings => format!(", with {} above of what was skipped or changed", count(warnings, "warning")),
    };
    let left_out =
        arguments.filter.map(|_| format!(", and left out {}", count(summary.rows_left_out, "row"))).unwrap_or_default();
    if !(arguments.quiet || is_standard_output) {
        terminal::note(&format!(
            "wrote {} to {} ({}, {}) in {:.2} s{left_out}{warned}",
            count(summary.rows, "row"),
            crate::base::storage_options::without_secrets(dest).display(),
            count(summary.files.len() as u64, "file"),
            HumanBytes(summary.bytes),
            start.elapsed().as_secs_f64()
        ));
    }
    Ok(())
}

/// Makes a progress bar, which draws only on a terminal.
fn progress_bar() -> ProgressBar {
    let style = ProgressStyle::with_template("{spinner} {wide_bar} {bytes}/{total_bytes} {bytes_per_sec} eta {eta}");
    ProgressBar::no_length().with_style(style.unwrap_or_else(|_| ProgressStyle::default_bar()))
}
