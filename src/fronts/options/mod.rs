//! Groups the options by the calls that take them, for the command and for Python.

mod kinds;
#[cfg(feature = "python")]
pub(super) mod python;

use serde_json::Value;

use crate::base::options::{Definition, Kind};
use crate::base::settings::RunOptions;
use crate::columns::batching::{BatchSize, RowOptions};
use crate::formats::{array_record, events, ipc, npy, npz, parquet, tfds, tfrecord};
use crate::io::source::ListingOptions;
use crate::jobs::scan::ScanOptions;
use crate::jobs::write::SinkOptions;

/// The options of a conversion that hold for both its sides. Any other name that both have is given twice.
const OF_BOTH_SIDES: [&str; 5] = ["descriptor", "include_paths", "n_threads", "limits", "kind"];

/// The options of one format, with its name in the registry and its name in prose.
pub(super) type FormatGroup = (&'static str, &'static str, Vec<Definition>);

pub(super) fn read_formats() -> Vec<FormatGroup> {
    vec![
        ("tfrecord", "TFRecord and ArrayRecord", tfrecord::ReadOptions::definitions()),
        ("npy", "npy", npy::ReadOptions::definitions()),
        ("npz", "npz", npz::ReadOptions::definitions()),
        ("events", "event files", events::ReadOptions::definitions()),
    ]
}

pub(super) fn write_formats() -> Vec<FormatGroup> {
    vec![
        ("parquet", "Parquet", parquet::WriteOptions::definitions()),
        ("tfrecord", "TFRecord", tfrecord::WriteOptions::definitions()),
        ("array_record", "ArrayRecord", array_record::WriteOptions::definitions()),
        ("tfds", "TFDS", tfds::WriteOptions::definitions()),
        ("ipc", "Arrow IPC", ipc::WriteOptions::definitions()),
        ("npy", "npy", npy::WriteOptions::definitions()),
        ("npz", "npz", npz::WriteOptions::definitions()),
        ("events", "event files", events::WriteOptions::definitions()),
    ]
}

/// Returns the options of every call that reads or writes files.
pub(super) fn run() -> Vec<Definition> {
    let description = r#"A function that returns credentials and their expiry, as in Polars. "auto" asks boto3,
        google-auth or azure-identity if it is installed, and None does not."#;
    let provider = Definition::new("credential_provider", &[description], &()).flag("").rust("with_object_store");
    let mut options = RunOptions::definitions();
    options.insert(1, provider.python(r#"CredentialProvider = "auto""#));
    options
}

fn finds_files(option: &Definition) -> bool {
    ["format", "split", "how"].contains(&option.name)
}

/// Returns the options that find the files.
pub(super) fn source() -> Vec<Definition> {
    ScanOptions::definitions().into_iter().filter(finds_files).chain(ListingOptions::definitions()).collect()
}

/// Returns the options of the calls that give rows.
pub(super) fn rows() -> Vec<Definition> {
    let of_batches = Vec::from_iter(BatchSize::definitions().iter().map(|option| option.name));
    let all = RowOptions::definitions().into_iter().chain(ScanOptions::definitions());
    all.filter(|option| !finds_files(option) && !of_batches.contains(&option.name)).collect()
}

/// Returns the options of all `formats`. One that they define in different ways has their common first
/// sentence, and then the rest for each.
pub(super) fn merged(formats: Vec<FormatGroup>) -> Vec<Definition> {
    let mut by_name = Vec::<Vec<(&str, Definition)>>::new();
    for (title, option) in formats.into_iter().flat_map(|(_, title, all)| all.into_iter().map(move |it| (title, it))) {
        match by_name.iter_mut().find(|same| same[0].1.name == option.name) {
            Some(same) => same.push((title, option)),
            None => by_name.push(vec![(title, option)]),
        }
    }
    let merge = |mut same: Vec<(&str, Definition)>| {
        if same.iter().all(|(_, option)| option.description == same[0].1.description) {
            return same.remove(0).1;
        }
        let summary = same[0].1.description.split_inclusive(". ").next().unwrap_or_default();
        let describe = |(title, option): &(&str, Definition)| {
            let default = option.default.as_str().map(|default| format!(" Default: {default}.")).unwrap_or_default();
            format!("{title}: {}{default}", option.description.trim_start_matches(summary))
        };
        let each = Vec::from_iter(same.iter().map(describe)).join(" ");
        let description = format!("{summary}{}", each.replace(" Default: ", " By default "));
        let is_one_kind = same.iter().all(|(_, option)| option.kind == same[0].1.kind);
        let (_, first) = same.remove(0);
        let kind = if is_one_kind { first.kind.clone() } else { Kind::Text };
        Definition { description, kind, default: Value::Null, python: None, ..first }
    };
    by_name.into_iter().map(merge).collect()
}

/// Gives the codec of the input its own name, for a call that may have an output too.
pub(super) fn for_input(option: Definition) -> Definition {
    if option.name == "compression" { option.keyword("input_compression").flag("input-compression") } else { option }
}

/// Returns the options for the output of a conversion. One that the input has too starts with `output_`.
pub(super) fn output() -> Vec<Definition> {
    let of_input = Vec::from_iter(merged(read_formats()).into_iter().chain(run()).map(for_input));
    let rename = |option: Definition| match of_input.iter().any(|other| other.keyword == option.keyword) {
        false => Some(option),
        true if OF_BOTH_SIDES.contains(&option.name) => None,
        true => {
            let (name, keyword) = (option.name, format!("output_{}", option.name));
            let flag = if option.flag.is_empty() { String::new() } else { keyword.replace('_', "-") };
            let description = match option.kind {
                Kind::Choice(_) => option.description.clone(),
                _ => format!("As `{name}`, for the output. Default: `{name}`."),
            };
            Some(Definition { description, python_note: None, ..option.keyword(&keyword).flag(&flag) })
        }
    };
    SinkOptions::definitions().into_iter().chain(merged(write_formats())).chain(run()).filter_map(rename).collect()
}
