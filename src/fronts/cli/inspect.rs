//! `shardframe inspect`.

use std::collections::BTreeSet;
use std::path::PathBuf;

use clap::Args;
use indicatif::{HumanBytes, HumanCount};

use super::arguments::{ColumnFlags, ReadFlags};
use super::terminal::{self, count};
use crate::base::error::Result;
use crate::interface::report::{FeatureReport, FieldOutline, Report};

#[derive(Args)]
#[command(mut_arg("input_compression", |flag| flag.alias("compression")))]
pub(super) struct Arguments {
    /// Files, folders, globs or shard sets such as train@128; - is standard input
    #[arg(required = true, value_name = "SOURCE")]
    sources: Vec<PathBuf>,
    /// Print the report as JSON
    #[arg(long)]
    json: bool,
    /// Only count the records, without decoding them
    #[arg(long, conflicts_with = "save_schema")]
    count: bool,
    /// Save the schema of TFRecord files, for --schema
    #[arg(long, value_name = "FILE")]
    save_schema: Option<PathBuf>,
    #[command(flatten)]
    read: ReadFlags,
}

pub(super) fn run(arguments: Arguments) -> Result<()> {
    let scan = arguments.read.scan(&arguments.sources, &ColumnFlags::default())?;
    let report = if arguments.count { scan.count() } else { scan.inspect() }?;
    if let Some(path) = &arguments.save_schema {
        report.save_schema(path)?;
    }
    if arguments.json {
        return terminal::print_json(&report);
    }
    if arguments.count {
        return terminal::print(&overview(&report));
    }
    let header = if report.features.iter().any(|feature| feature.shape.is_some()) {
        ["column", "type", "stored", "shape", "rows", "sample"]
    } else {
        ["feature", "type", "present", "min", "max", "sample"]
    };
    let rows = report.features.iter().map(|feature| row(feature, report.records));
    let features = terminal::table(header.map(String::from).to_vec(), rows);
    terminal::print(&format!("{}\n\n{features}", overview(&report)))?;
    if report.outline.is_empty() { Ok(()) } else { terminal::print(&outline(&report.outline)) }
}

fn outline(fields: &[FieldOutline]) -> String {
    let row = |field: &FieldOutline| {
        let repeated = if field.is_repeated { "yes" } else { "" };
        vec![field.path.clone(), field.wire_type.clone(), repeated.into(), field.sample.clone()]
    };
    let header = ["field", "wire type", "repeated", "sample"].map(String::from).to_vec();
    format!(
        "\nThe first records are protobuf messages with these fields:\n\n{}\n\n\
         To read them as columns, give --message NAME and --descriptor FILE.proto.\n\
         Ranking's --message ExampleListWithContext needs no descriptor.",
        terminal::table(header, fields.iter().map(row))
    )
}

fn overview(report: &Report) -> String {
    let record_type = report.record_type.as_ref().map(|name| format!(" ({name})")).unwrap_or_default();
    let codecs: BTreeSet<_> = report.files.iter().map(|file| file.compression.as_str()).collect();
    let bytes: Option<u64> = report.files.iter().map(|file| file.bytes).sum();
    let size = bytes.map(|bytes| format!(", {}", HumanBytes(bytes))).unwrap_or_default();
    terminal::table(
        vec!["format".into(), format!("{}{record_type}", report.format)],
        [
            vec!["compression".into(), Vec::from_iter(codecs).join(", ")],
            vec!["size".into(), format!("{}{size}", count(report.files.len() as u64, "file"))],
            vec!["records".into(), HumanCount(report.records).to_string()],
        ],
    )
}

fn row(feature: &FeatureReport, records: u64) -> Vec<String> {
    let length = |length: Option<usize>| length.map(|length| length.to_string()).unwrap_or_default();
    let dtype = match feature.kinds.as_slice() {
        [] | [_] => feature.dtype.clone(),
        kinds => format!("conflict: {}", kinds.join(", ")),
    };
    let count = HumanCount(feature.present).to_string();
    let details = match &feature.shape {
        Some(shape) => {
            let stored = if let [only] = feature.kinds.as_slice() { only.as_str() } else { "" };
            [format!("{stored:.60}"), crate::numpy::literal::tuple(shape), count]
        }
        // This shows a count, because a percentage would round one gap in a million away.
        None => [
            if feature.present == records { "all".into() } else { count },
            length(feature.min_length),
            length(feature.max_length),
        ],
    };
    [&[feature.name.clone(), dtype], &details[..], &[feature.sample.clone().unwrap_or_default()]].concat()
}
