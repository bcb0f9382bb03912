//! The flags for reading, which all verbs share. Each serializes to the option of the same name.

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::sync::Arc;

use arrow_schema::{DataType, Field, Schema};
use clap::Args;
use serde::{Serialize, Serializer};

use super::terminal;
use crate::base::error::Result;
use crate::base::options::{NamedOptions, parse_size};
use crate::base::settings::Settings;
use crate::columns::dtype;
use crate::formats::tfrecord::{Compression, Encoding, Enums, ExtraColumns, RecordType, Strings, TimeUnit};
use crate::io::source::Source;
use crate::jobs::scan::Scan;

/// For the verbs that make columns.
#[derive(Args, Default, Serialize)]
pub(super) struct ReadFlags {
    #[command(flatten)]
    #[serde(flatten)]
    source: SourceFlags,
    /// What to read from event files [default: scalars]
    #[arg(long, help_heading = "Reading")]
    kind: Option<crate::formats::events::Kind>,
    #[command(flatten)]
    #[serde(flatten)]
    tfrecord: TfRecordFlags,
    #[command(flatten)]
    #[serde(flatten)]
    message: MessageFlags,
    #[command(flatten)]
    #[serde(flatten)]
    arrays: ArrayFlags,
}

#[derive(Args, Default, Serialize)]
#[command(next_help_heading = "Reading")]
pub(super) struct SourceFlags {
    /// The format of the input [default: detected from content]
    #[arg(long)]
    format: Option<String>,
    /// The split, as in train, all or 'train[:80%]'
    #[arg(long, value_name = "NAME")]
    split: Option<String>,
    /// Read a set of shards that has gaps
    #[arg(long)]
    allow_missing_shards: bool,
    /// Skip names with this prefix in folders and globs; '' skips none [default: . and _]
    #[arg(long, value_name = "PREFIX")]
    hidden_file_prefix: Option<Vec<String>>,
    /// Threads to work on [default: POLARS_MAX_THREADS, or one for each core]
    #[arg(long, value_name = "N")]
    n_threads: Option<NonZeroUsize>,
    /// A setting for object stores, as in aws_region=eu-west-1; may be repeated
    #[arg(long, value_name = "NAME=VALUE")]
    #[serde(serialize_with = "as_settings")]
    storage_options: Vec<String>,
    /// How TFRecord input is compressed [default: auto]
    #[arg(long, value_name = "CODEC", ignore_case = true)]
    #[serde(rename = "compression")]
    input_compression: Option<Compression>,
    #[command(flatten)]
    limits: LimitFlags,
}

#[derive(Args, Default, Serialize)]
#[command(next_help_heading = "Reading TFRecord and ArrayRecord")]
struct TfRecordFlags {
    /// What each record holds [default: auto]
    #[arg(long, value_name = "TYPE")]
    record_type: Option<RecordType>,
    /// Do not check the checksums
    #[arg(long)]
    #[serde(rename = "verify_crc", serialize_with = "negated")]
    no_verify_crc: bool,
    /// What to do with damaged records [default: raise]
    #[arg(long, value_name = "ACTION")]
    on_corrupt: Option<crate::formats::tfrecord::OnCorrupt>,
    /// Records to infer the schema from, or "all" [default: 10000]
    #[arg(long, value_name = "N", value_parser = count_or_all)]
    infer_schema_length: Option<usize>,
    /// Read just the features of a schema file, as `inspect --save-schema` writes it
    #[arg(long = "schema", value_name = "FILE")]
    schema_file: Option<String>,
    /// The type of a feature, as in label=UInt8
    ///
    /// Types are spelled as in Polars, as in 'label=Boolean,pixels=Array(UInt8, 28, 28)'. The flag may be repeated.
    #[arg(long, value_name = "NAME=TYPE", value_parser = types)]
    #[serde(serialize_with = "as_schema")]
    schema_overrides: Option<Vec<Pairs<DataType>>>,
    /// Say that the bytes of a feature are an array: raw, tensor or npy; may be repeated
    #[arg(long, value_name = "NAME=HOW", value_parser = encodings)]
    #[serde(serialize_with = "as_map")]
    encodings: Vec<Pairs<Encoding>>,
    /// When a feature becomes a list column: auto, always, or names and globs as in 'box/*,id' [default: auto]
    #[arg(long, value_name = "WHEN", value_delimiter = ',')]
    #[serde(serialize_with = "rule_or_names")]
    lists: Option<Vec<String>>,
    /// When a bytes feature becomes a string column [default: auto]
    #[arg(long, value_name = "WHEN")]
    strings: Option<Strings>,
    /// What to do with a feature that the sample did not show [default: raise]
    #[arg(long, value_name = "ACTION")]
    extra_columns: Option<ExtraColumns>,
}

#[derive(Args, Default, Serialize)]
#[command(next_help_heading = "Protobuf messages")]
struct MessageFlags {
    /// The protobuf message that each record holds
    #[arg(long, value_name = "NAME")]
    message: Option<String>,
    /// A .proto file or a descriptor set that defines it
    #[arg(long, value_name = "FILE")]
    descriptor: Option<Vec<String>>,
    /// A folder to look for imports in; may be repeated [default: the folders above the .proto file]
    #[arg(short = 'I', long, value_name = "FOLDER")]
    include_paths: Option<Vec<String>>,
    /// What enum fields become [default: names]
    #[arg(long, value_name = "AS")]
    enums: Option<Enums>,
    /// Give absent fields their declared defaults, not nulls
    #[arg(long)]
    defaults: bool,
    /// The unit of Timestamps and Durations [default: ns]
    #[arg(long, value_name = "UNIT")]
    time_unit: Option<TimeUnit>,
}

#[derive(Args, Default, Serialize)]
#[command(next_help_heading = "Reading npy and npz")]
struct ArrayFlags {
    /// The name of a plain array's column [default: data]
    #[arg(long, value_name = "NAME")]
    column_name: Option<String>,
    /// Spread a 2-D array over columns, with names as in --split-columns=x,y,z
    #[arg(long, value_name = "A,B", value_delimiter = ',', num_args = 0.., require_equals = true)]
    #[serde(serialize_with = "names_or_true")]
    split_columns: Option<Vec<String>>,
    /// Set npy files side by side, each as a column named by its stem
    #[arg(long)]
    column_per_file: bool,
    /// Only the npz members with these names or globs
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    members: Option<Vec<String>>,
    /// Make each file one row, with its first axis as a list
    #[arg(long)]
    row_per_file: bool,
    /// What V data holds
    #[arg(long, value_name = "TYPE")]
    dtype: Option<crate::formats::npy::VoidType>,
    /// Give further axes as an arrow.fixed_shape_tensor
    #[arg(long)]
    fixed_shape_tensor: bool,
    /// Map the files; nothing may change them meanwhile
    #[arg(long)]
    memory_map: bool,
}

#[derive(Args, Default, Serialize)]
#[command(next_help_heading = "Limits")]
struct LimitFlags {
    /// The largest record [default: 1 GiB]
    #[arg(long, value_name = "BYTES", value_parser = parse_size)]
    #[serde(skip_serializing_if = "Option::is_none")]
    max_record_bytes: Option<u64>,
    /// The most distinct features [default: 100000]
    #[arg(long, value_name = "N")]
    #[serde(skip_serializing_if = "Option::is_none")]
    max_features: Option<usize>,
    /// The deepest nesting of values [default: 64]
    #[arg(long, value_name = "N")]
    #[serde(skip_serializing_if = "Option::is_none")]
    max_nesting: Option<usize>,
    /// The largest npy header [default: 16 MiB]
    #[arg(long, value_name = "BYTES", value_parser = parse_size)]
    #[serde(skip_serializing_if = "Option::is_none")]
    max_header_bytes: Option<u64>,
    /// How far values may expand beyond 64 times their stored size [default: 1 GiB]
    #[arg(long, value_name = "BYTES", value_parser = parse_size)]
    #[serde(skip_serializing_if = "Option::is_none")]
    max_expansion_bytes: Option<u64>,
}

/// For the verbs that give rows.
#[derive(Args, Default, Serialize)]
#[command(next_help_heading = "Columns")]
pub(super) struct ColumnFlags {
    /// Only these columns, in this order
    ///
    /// With --message, a.b is the field b of the column a.
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    columns: Option<Vec<String>>,
    /// Add a column with the path of each row's file
    #[arg(long, value_name = "NAME")]
    include_file_paths: Option<String>,
    /// Add a column that counts rows
    #[arg(long, value_name = "NAME")]
    row_index_name: Option<String>,
    /// The first value of that column [default: 0]
    #[arg(long, value_name = "N", requires = "row_index_name")]
    row_index_offset: Option<u32>,
    /// Make columns of folder names like day=2026-01-31 [default: if the source is one folder]
    #[arg(long)]
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    hive_partitioning: bool,
    /// Make no columns of folder names
    #[arg(long, conflicts_with = "hive_partitioning")]
    #[serde(rename = "hive_partitioning", serialize_with = "negated", skip_serializing_if = "std::ops::Not::not")]
    no_hive_partitioning: bool,
    /// Set the type of a hive column; may be repeated
    #[arg(long, value_name = "NAME=TYPE", value_parser = types)]
    #[serde(serialize_with = "as_schema")]
    hive_schema: Option<Vec<Pairs<DataType>>>,
}

impl ReadFlags {
    pub fn scan(&self, sources: &[PathBuf], columns: &ColumnFlags) -> Result<Scan> {
        let mut options = NamedOptions::default();
        options.set(self);
        options.set(columns);
        self.source.scan(sources, options)
    }
}

impl SourceFlags {
    /// `-` among the sources is standard input.
    pub fn scan(&self, sources: &[PathBuf], mut options: NamedOptions) -> Result<Scan> {
        let source = |path: &PathBuf| match path.to_str() {
            Some("-") => Source::reader("<stdin>", std::io::stdin()),
            _ => path.into(),
        };
        options.set(self);
        let handlers = Settings { on_warning: Some(Arc::new(terminal::report_warning)), ..Settings::default() };
        Scan::from_options(sources.iter().map(source).collect(), options, handlers)
    }
}

fn count_or_all(text: &str) -> Result<usize, String> {
    if text == "all" { Ok(usize::MAX) } else { text.parse().map_err(|_| "expected a number or \"all\"".into()) }
}

/// This is the value of one flag. The alias keeps clap from taking it for several.
pub(super) type Pairs<T> = Vec<(String, T)>;

/// Parses `NAME=VALUE,...`. Names and types may hold commas too, so a pair ends at the first comma before which it is whole.
fn pairs<T>(text: &str, parse: impl Fn(&str) -> Option<T>) -> Option<Pairs<T>> {
    let (mut pairs, mut start) = (Vec::new(), 0);
    for end in text.match_indices(',').map(|(comma, _)| comma).chain([text.len()]) {
        if let Some((name, value)) = text[start..end].rsplit_once('=')
            && let Some(value) = parse(value)
        {
            pairs.push((name.into(), value));
            start = end + 1;
        }
    }
    (start > text.len()).then_some(pairs)
}

fn types(text: &str) -> Result<Pairs<DataType>, &'static str> {
    pairs(text, dtype::parse)
        .ok_or("expected NAME=TYPE, with a type such as Int32, String, List(Float64) or Array(UInt8, 3)")
}

pub(super) fn encodings(text: &str) -> Result<Pairs<Encoding>, &'static str> {
    pairs(text, |how| clap::ValueEnum::from_str(how, true).ok()).ok_or("expected NAME=raw, NAME=tensor or NAME=npy")
}

pub(super) fn as_map<S: Serializer>(flags: &[Pairs<Encoding>], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_map(flags.concat())
}

/// Serializes `NAME=VALUE` settings, where a name alone is a switch. clap does not check them, because its message
/// would show a secret.
pub(super) fn as_settings<S: Serializer>(settings: &[String], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_map(settings.iter().map(|setting| setting.split_once('=').unwrap_or((setting, "true"))))
}

pub(super) fn negated<S: Serializer>(flag: &bool, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_bool(!flag)
}

fn names_or_true<S: Serializer>(names: &Option<Vec<String>>, serializer: S) -> Result<S::Ok, S::Error> {
    if names.as_ref().is_some_and(Vec::is_empty) {
        serializer.serialize_bool(true)
    } else {
        names.serialize(serializer)
    }
}

fn rule_or_names<S: Serializer>(names: &Option<Vec<String>>, serializer: S) -> Result<S::Ok, S::Error> {
    match names.as_deref() {
        Some([rule]) if rule == "auto" || rule == "always" => rule.serialize(serializer),
        _ => names.serialize(serializer),
    }
}

fn as_schema<S: Serializer>(flags: &Option<Vec<Pairs<DataType>>>, serializer: S) -> Result<S::Ok, S::Error> {
    let field = |(name, data_type)| Field::new(name, data_type, true);
    flags.as_ref().map(|flags| Schema::new(Vec::from_iter(flags.concat().into_iter().map(field)))).serialize(serializer)
}
