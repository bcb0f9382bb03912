//! `shardframe convert`.

use std::io::IsTerminal;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

use clap::Args;
use indicatif::{HumanBytes, ProgressBar, ProgressStyle};
use serde::Serialize;

use super::arguments::{ColumnFlags, Pairs, ReadFlags, as_map, as_settings, encodings, negated};
use super::terminal;
use crate::base::error::{Error, Result};
use crate::base::options::{NamedOptions, parse_size};
use crate::base::settings::Settings;
use crate::formats::tfrecord::{Encoding, Float64, RecordType};
use crate::fronts::display::text::count;
use crate::jobs::convert::Convert;
use crate::jobs::convert::part::Engine;
use crate::jobs::write::{OtherPartitions, Sink};

#[derive(Args)]
#[command(override_usage = "shardframe convert [OPTIONS] <SOURCE>... <DEST>")]
pub(super) struct Arguments {
    /// The sources, and last the destination; - is standard input or output
    ///
    /// A source is a file, a folder, a glob or a shard set such as train@128. The
    /// destination is one file, a shard set, or a folder (ending in /) for one file per input.
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// Convert only the first rows
    #[arg(short, long, value_name = "N")]
    n_rows: Option<usize>,
    /// Start at this row; a negative number counts from the end
    #[arg(long, value_name = "N", default_value_t = 0, allow_negative_numbers = true)]
    offset: i64,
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
    #[command(flatten)]
    write: WriteFlags,
    #[command(flatten)]
    columns: ColumnFlags,
    #[command(flatten)]
    read: ReadFlags,
}

#[derive(Args, Default, Serialize)]
#[command(next_help_heading = "Writing")]
struct WriteFlags {
    /// The format to write, such as parquet
    ///
    /// Standard output takes ndjson (its default), ipc or tfrecord. [default: by the extension; parquet for a folder]
    #[arg(long, value_name = "FORMAT")]
    to: Option<String>,
    /// Replace outputs that exist
    #[arg(long)]
    overwrite: bool,
    /// As --storage-options, for a destination that needs other settings than the sources
    #[arg(id = "output_storage_options", long = "output-storage-options", value_name = "NAME=VALUE")]
    #[serde(serialize_with = "as_settings")]
    storage_options: Vec<String>,
    /// The codec of the output
    ///
    /// Parquet: zstd (the default), snappy, lz4, gzip, none. TFRecord: gzip, zlib, zstd. IPC: lz4, zstd.
    /// ArrayRecord: zstd (the default), snappy, none
    #[arg(long, value_name = "CODEC")]
    compression: Option<String>,
    /// The level of the codec
    #[arg(long, value_name = "N", allow_negative_numbers = true)]
    compression_level: Option<i32>,
    /// The most rows in a Parquet row group [default: 1048576]
    #[arg(long, value_name = "ROWS")]
    row_group_size: Option<usize>,
    /// The most bytes in a Parquet row group, before encoding [default: 64 MiB]
    #[arg(long, value_name = "BYTES", value_parser = parse_size)]
    row_group_bytes: Option<u64>,
    /// Write Parquet with the Image, Audio and ClassLabel features of Hugging Face
    #[arg(long)]
    huggingface: bool,
    /// Make a hive folder for each value
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    partition_by: Option<Vec<String>>,
    /// What becomes of the partitions that get no rows [default: keep]
    #[arg(long, value_name = "HOW")]
    other_partitions: Option<OtherPartitions>,
    /// Keep those columns in the files too [default: if folder names would change their values]
    #[arg(long)]
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    include_key: bool,
    /// Leave them out in any case
    #[arg(long, conflicts_with = "include_key")]
    #[serde(rename = "include_key", serialize_with = "negated", skip_serializing_if = "std::ops::Not::not")]
    no_include_key: bool,
    /// Write the rows in a uniformly random order
    #[arg(long)]
    shuffle: bool,
    /// The seed of that order [default: 0]
    #[arg(long, value_name = "N")]
    seed: Option<u64>,
    /// Make shards of at most this many rows
    #[arg(long, value_name = "ROWS")]
    max_rows_per_file: Option<usize>,
    /// Make shards of about this many bytes
    #[arg(long, value_name = "BYTES", value_parser = parse_size)]
    approximate_bytes_per_file: Option<u64>,
    /// Write a column as one value of bytes: raw, tensor or npy; may be repeated [default: --encodings]
    #[arg(long, value_name = "NAME=HOW", value_parser = encodings)]
    #[serde(rename = "encodings", serialize_with = "as_map")]
    output_encodings: Vec<Pairs<Encoding>>,
    /// The protobuf message that each record will hold [default: --message]
    #[arg(long, value_name = "NAME")]
    #[serde(rename = "message")]
    output_message: Option<String>,
    /// What each record will hold: auto (the default), raw, example or sequence_example
    #[arg(long, value_name = "TYPE", hide_possible_values = true)]
    #[serde(rename = "record_type")]
    output_record_type: Option<RecordType>,
    /// How Float64 goes into Examples [default: auto]
    #[arg(long, value_name = "HOW")]
    float64: Option<Float64>,
    /// Make these list columns feature lists, with a step for each item
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    feature_lists: Option<Vec<String>>,
    /// Leave _name.schema.json beside output of Examples [default: if it is sharded]
    #[arg(long)]
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    write_schema: bool,
    /// Leave no such file
    #[arg(long, conflicts_with = "write_schema")]
    #[serde(rename = "write_schema", serialize_with = "negated", skip_serializing_if = "std::ops::Not::not")]
    no_write_schema: bool,
    /// The records in each chunk of ArrayRecord [default: 1]
    #[arg(long, value_name = "RECORDS")]
    group_size: Option<usize>,
    /// Add the rows to an npy file, or to the runs of an event log
    #[arg(long)]
    append: bool,
    /// Write columns of one type as a 2-D npy array, not a structured one
    #[arg(long)]
    stack: bool,
    /// The order of an npy array [default: C]
    #[arg(long, value_parser = ["C", "F"])]
    order: Option<String>,
    /// Deflate the members of an npz archive
    #[arg(long)]
    compressed: bool,
    /// Write text and bytes to Arrow IPC as view types, which older readers lack
    #[arg(long)]
    view_types: bool,
    /// What to write for a null in npy and npz
    #[arg(long, value_name = "VALUE", allow_negative_numbers = true)]
    fill_null: Option<String>,
}

pub(super) fn run(arguments: Arguments, ray: Option<Arc<dyn Engine>>) -> Result<()> {
    let no_ray = || Error::invalid("this build has no Ray; the command that pip installs with shardframe[ray] has");
    let engine = if arguments.engine == "ray" { Some(ray.ok_or_else(no_ray)?) } else { None };
    let Some((dest, sources @ [_, ..])) = arguments.paths.split_last() else {
        return Err(Error::invalid("convert needs a source and a destination"));
    };
    let is_standard_output = dest.as_os_str() == "-";
    let fills_terminal = is_standard_output && std::io::stdout().is_terminal();
    if let Some(format) = arguments.write.to.as_ref().filter(|format| fills_terminal && *format != "ndjson") {
        return Err(Error::invalid(format!("{format} is not for a terminal")).with_hint("send it to a pipe or a file"));
    }
    let bar = if arguments.quiet || is_standard_output { ProgressBar::hidden() } else { progress_bar() };
    let warnings = Arc::new(AtomicU64::new(0));
    let counted = Arc::clone(&warnings);
    let (for_warnings, for_progress) = (bar.clone(), bar.clone());
    let mut scan = arguments.read.scan(sources, &arguments.columns)?;
    // A stream leaves no temporary files, and a write to a full pipe would never notice a signal that is caught.
    if !is_standard_output {
        scan = scan.with_interrupt(super::signals::catch()?);
    }
    let mut scan = scan.with_warning_handler(move |warning| {
        counted.fetch_add(1, Ordering::Relaxed);
        for_warnings.suspend(|| terminal::report_warning(warning));
    });
    (scan.options.offset, scan.rows.n_rows) = (arguments.offset, arguments.n_rows);
    let mut options = NamedOptions::default();
    options.set(&arguments.write);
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
    if !(arguments.quiet || is_standard_output) {
        terminal::note(&format!(
            "wrote {} to {} ({}, {}) in {:.2} s{warned}",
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
