//! Turns a report into tables, and those into text.

use std::collections::{BTreeMap, BTreeSet};

use indicatif::{HumanBytes, HumanCount};

use super::text::{Table, count};
use crate::base::error::list_some;
use crate::base::hint::option;
use crate::interface::report::{FeatureReport, Report};

/// The rows of a table. All but the overview start with a header.
pub(super) type Rows = Vec<Vec<String>>;

fn with_header<const N: usize>(header: [&str; N], rows: impl Iterator<Item = [String; N]>) -> Rows {
    let rows: Rows = [header.map(String::from)].into_iter().chain(rows).map(Vec::from).collect();
    if rows.len() > 1 { rows } else { Rows::new() }
}

pub(crate) fn show(report: &Report, width: Option<usize>) -> String {
    let fit = |rows: Rows, steps: &[(usize, usize)]| Table::new(rows).narrowed(width, steps).render();
    let mut parts = vec![fit(overview(report), &[(1, 8)])];
    parts.extend(groups(report).map(|rows| fit(rows, &[(3, 16), (2, 16), (0, 16), (3, 4)])));
    parts.push(fit(features(report), &[(1, 24), (2, 12), (5, 24), (1, 13), (5, 12), (0, 16)]));
    if !report.outline.is_empty() {
        parts.push("The first records are protobuf messages with these fields:".into());
        parts.push(fit(outline(report), &[(3, 16)]));
        parts.push(format!(
            "To read them as columns, give {} and {}.\nRanking's {} needs no descriptor.",
            option("message"),
            option("descriptor"),
            option("message").text("ExampleListWithContext")
        ));
    }
    parts.retain(|part| !part.is_empty());
    parts.join("\n\n")
}

pub(super) fn overview(report: &Report) -> Rows {
    let record_type = report.record_type.as_ref().map(|name| format!(" ({name})")).unwrap_or_default();
    let codecs: BTreeSet<_> = report.files.iter().map(|file| file.compression.as_str()).collect();
    let bytes: Option<u64> = report.files.iter().map(|file| file.bytes).sum();
    let size = bytes.map(|bytes| format!(", {}", HumanBytes(bytes))).unwrap_or_default();
    let limit = if report.is_partial { " were read; there may be more" } else { "" };
    vec![
        vec!["format".into(), format!("{}{record_type}", report.format)],
        vec!["compression".into(), Vec::from_iter(codecs).join(", ")],
        vec!["size".into(), format!("{}{size}", count(report.files.len() as u64, "file"))],
        vec!["records".into(), format!("{}{limit}", HumanCount(report.records))],
    ]
}

/// Returns the tables of splits, of partitions and of runs, as far as the report has those.
pub(super) fn groups(report: &Report) -> impl Iterator<Item = Rows> {
    let number = |number: u64| HumanCount(number).to_string();
    let records = |records: u64| if report.is_partial { "?".into() } else { number(records) };
    let splits = report.splits.iter().map(|split| [split.name.clone(), number(split.files), records(split.records)]);
    let partitions = report
        .partitions
        .iter()
        .map(|key| [key.name.clone(), key.dtype.clone(), number(key.values), key.sample.clone()]);
    let mut runs = BTreeMap::<_, (u64, Vec<_>)>::new();
    for log in &report.logs {
        let (count, tags) = runs.entry((&log.run, &log.kind)).or_default();
        *count += log.count;
        tags.push(&log.tag);
    }
    let runs = runs
        .into_iter()
        .map(|((run, kind), (count, tags))| [run.clone(), kind.clone(), number(count), list_some(&tags, tags.len())]);
    let tables = [
        with_header(["split", "files", "records"], splits),
        with_header(["partition", "type", "values", "sample"], partitions),
        with_header(["run", "kind", "summaries", "tags"], runs),
    ];
    tables.into_iter().filter(|rows| !rows.is_empty())
}

pub(super) fn outline(report: &Report) -> Rows {
    let repeated = |is_repeated| if is_repeated { "yes".into() } else { String::new() };
    let rows = report
        .outline
        .iter()
        .map(|field| [field.path.clone(), field.wire_type.clone(), repeated(field.is_repeated), field.sample.clone()]);
    with_header(["field", "wire type", "repeated", "sample"], rows)
}

pub(super) fn features(report: &Report) -> Rows {
    let header = if report.features.iter().any(|feature| feature.shape.is_some()) {
        ["column", "type", "stored", "shape", "rows", "sample"]
    } else {
        ["feature", "type", "present", "min len", "max len", "sample"]
    };
    with_header(header, report.features.iter().map(|feature| row(feature, report.records)))
}

fn row(feature: &FeatureReport, records: u64) -> [String; 6] {
    let length = |length: Option<usize>| length.map(|length| length.to_string()).unwrap_or_default();
    let dtype = match feature.kinds.as_slice() {
        [] | [_] => feature.dtype.clone(),
        kinds => format!("conflict: {}", kinds.join(", ")),
    };
    let count = HumanCount(feature.present).to_string();
    let [first, second, third] = match &feature.shape {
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
    [feature.name.clone(), dtype, first, second, third, sample(feature)]
}

/// The first bytes of a value say little, so bytes show what they hold and how large they are.
fn sample(feature: &FeatureReport) -> String {
    let first = feature.sample.clone().unwrap_or_default();
    let size = |bytes: usize| HumanBytes(bytes as u64).to_string();
    let sizes = match feature.min_bytes.zip(feature.max_bytes) {
        Some((least, most)) if least == most => size(most),
        Some((least, most)) => format!("{} to {}", size(least), size(most)),
        None => return first,
    };
    match &feature.content {
        Some(content) => format!("{content}, {sizes}"),
        None if feature.dtype.contains("Binary") => format!("{sizes}: {first}"),
        None => first,
    }
}
