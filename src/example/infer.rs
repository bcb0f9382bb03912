//! Decides on a record type and columns, from a survey and the user's wishes.

use std::collections::HashSet;
use std::fmt;
use std::sync::Arc;

use arrow_schema::{DataType, Field, FieldRef, SchemaRef};
use serde::{Deserialize, Serialize};

use super::spec::{ColumnSpec, RecordLayout};
use super::survey::{FeatureStats, Survey};
use super::{Kind, Section};
use crate::dtype::list_of;
use crate::error::{Error, Place, Result};

/// What each record holds.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum), value(rename_all = "snake_case"))]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum RecordType {
    /// Decoded if the sampled records are strictly Examples or SequenceExamples, else raw.
    #[default]
    Auto,
    /// Any bytes, as one binary column named `record`.
    Raw,
    /// A `tf.train.Example`; feature lists and unknown fields are passed over.
    Example,
    /// A `tf.train.SequenceExample`; unknown fields are passed over.
    #[cfg_attr(feature = "cli", value(alias = "sequence-example"))]
    SequenceExample,
}

impl fmt::Display for RecordType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Auto => "auto",
            Self::Raw => "raw",
            Self::Example => "example",
            Self::SequenceExample => "sequence_example",
        })
    }
}

/// When a feature becomes a list column.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Lists {
    /// If some sampled record has several values.
    #[default]
    Auto,
    /// Always, which keeps empty lists apart from nulls.
    Always,
}

/// When a bytes feature becomes a string column.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Strings {
    /// If every sampled value is text.
    #[default]
    Auto,
    /// Never: bytes stay binary.
    Never,
}

/// What to do with a feature that the schema lacks.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum ExtraColumns {
    /// Fail, or widen the schema where the job can start again.
    #[default]
    Raise,
    /// Leave it out.
    Ignore,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct SchemaOptions {
    pub record_type: RecordType,
    pub lists: Lists,
    pub strings: Strings,
    pub extra_columns: ExtraColumns,
    pub schema: Option<SchemaRef>,
    pub schema_overrides: Option<SchemaRef>,
}

/// Settles the columns. `columns` are the only ones wanted, if given; `is_complete` says that the
/// survey saw every record.
pub(crate) fn agree(
    survey: &Survey,
    options: &SchemaOptions,
    columns: Option<&[String]>,
    is_complete: bool,
) -> Result<RecordLayout> {
    let found = record_type(survey, options)?;
    let mut specs = match found {
        RecordType::Raw => vec![raw_column()],
        _ => inferred_columns(survey, options),
    };
    if let Some(schema) = &options.schema {
        let mut inferred: foldhash::HashMap<_, _> =
            specs.into_iter().map(|spec| (spec.field.name().clone(), spec)).collect();
        specs = Vec::new();
        for field in schema.fields() {
            let spec = inferred.remove(field.name()).map_or_else(|| unseen_column(field, found), Ok)?;
            specs.push(declare(spec, field));
        }
    }
    for field in options.schema_overrides.iter().flat_map(|overrides| overrides.fields()) {
        match specs.iter_mut().find(|spec| spec.field.name() == field.name()) {
            Some(spec) => *spec = declare(spec.clone(), field),
            None if options.schema.is_some() || (is_complete && survey.records > 0) => {
                return Err(Error::schema(format!("there is no column {:?} to override", field.name()))
                    .with_hint("check the names in `schema_overrides`"));
            }
            None => {
                specs.push(declare(unseen_column(field, found)?, field));
                specs.sort_by(|a, b| (a.section as u8, &a.feature).cmp(&(b.section as u8, &b.feature)));
            }
        }
    }
    let wanted: Option<HashSet<&String>> = columns.map(|columns| columns.iter().collect());
    for spec in &specs {
        // A feature that nobody asked for may be as odd as it likes.
        if wanted.as_ref().is_none_or(|wanted| wanted.contains(spec.field.name())) {
            check_kinds(spec, survey.feature(spec.section, &spec.feature).filter(|_| found != RecordType::Raw))?;
        }
    }
    Ok(RecordLayout {
        asked: options.record_type,
        found,
        ignore_extra: options.extra_columns == ExtraColumns::Ignore || options.schema.is_some() || columns.is_some(),
        is_complete,
        has_records: survey.records > 0,
        columns: specs,
    })
}

/// The error for a record that is not strictly the message that the others are.
pub(super) fn odd_record(detail: &str) -> Error {
    Error::schema(format!("the record is not strictly an Example or a SequenceExample, {detail}")).with_hint(
        "`record_type=\"raw\"` reads records undecoded, and `record_type=\"example\"` passes over unknown fields",
    )
}

fn record_type(survey: &Survey, options: &SchemaOptions) -> Result<RecordType> {
    if options.record_type != RecordType::Auto {
        return Ok(options.record_type);
    }
    let mut declared = options.schema.iter().chain(&options.schema_overrides).flat_map(|schema| schema.fields());
    let names_features = declared.any(|field| field.name() != RAW_COLUMN);
    let mut features = Section::BOTH.iter().flat_map(|&section| survey.features(section));
    if !names_features && features.all(|stats| stats.kinds.is_empty()) {
        return Ok(RecordType::Raw);
    }
    match &survey.foreign {
        Some((count, _)) if *count >= survey.records - count && !names_features => Ok(RecordType::Raw),
        Some((count, place)) => {
            Err(odd_record(&format!("like {count} of the {} sampled", survey.records)).at(place.clone()))
        }
        None if survey.features(Section::FeatureLists).is_empty() => Ok(RecordType::Example),
        None => Ok(RecordType::SequenceExample),
    }
}

/// Ends the name of a feature list whose own name the context has too.
pub(super) const CLASH_SUFFIX: &str = "_sequence";
const RAW_COLUMN: &str = "record";

fn raw_column() -> ColumnSpec {
    ColumnSpec {
        field: Arc::new(Field::new(RAW_COLUMN, DataType::BinaryView, true)),
        section: Section::Context,
        feature: RAW_COLUMN.into(),
        kind: Some((Kind::Bytes, Place::default())),
        declared: false,
        seen: true,
    }
}

fn inferred_columns(survey: &Survey, options: &SchemaOptions) -> Vec<ColumnSpec> {
    let (mut specs, mut renamed) = (Vec::new(), HashSet::new());
    for section in Section::BOTH {
        let mut features: Vec<_> = survey.features(section).iter().collect();
        features.sort_by_key(|stats| &stats.name);
        for stats in features {
            let mut name = stats.name.clone();
            let mut data_type = inferred_type(stats, options);
            if section == Section::FeatureLists {
                data_type = list_of(data_type);
                if survey.feature(Section::Context, &name).is_some() {
                    while Section::BOTH.iter().any(|&any| survey.feature(any, &name).is_some())
                        || !renamed.insert(name.clone())
                    {
                        name.push_str(CLASH_SUFFIX);
                    }
                }
            }
            specs.push(ColumnSpec {
                field: Arc::new(Field::new(name, data_type, true)),
                section,
                feature: stats.name.clone(),
                kind: stats.kinds.first().cloned(),
                declared: false,
                seen: true,
            });
        }
    }
    specs
}

fn inferred_type(stats: &FeatureStats, options: &SchemaOptions) -> DataType {
    let leaf = match stats.kinds.first() {
        None => return DataType::Null,
        Some((Kind::Int64, _)) => DataType::Int64,
        Some((Kind::Float, _)) => DataType::Float32,
        Some((Kind::Bytes, _)) if stats.is_binary || options.strings == Strings::Never => DataType::BinaryView,
        Some((Kind::Bytes, _)) => DataType::Utf8View,
    };
    if stats.values.greatest() > 1 || options.lists == Lists::Always { list_of(leaf) } else { leaf }
}

/// A column that the user names but the sample lacks. Only steps make a list of lists.
fn unseen_column(field: &FieldRef, found: RecordType) -> Result<ColumnSpec> {
    if found == RecordType::Raw {
        return Err(Error::schema(format!("raw records have only the column {RAW_COLUMN:?}, not {:?}", field.name())));
    }
    let mut spec = ColumnSpec {
        field: field.clone(),
        section: Section::Context,
        feature: field.name().clone(),
        kind: None,
        declared: true,
        seen: false,
    };
    if spec.shape().is_err() && matches!(field.data_type(), DataType::List(_) | DataType::LargeList(_)) {
        spec.section = Section::FeatureLists;
    }
    Ok(spec)
}

fn declare(spec: ColumnSpec, field: &Field) -> ColumnSpec {
    ColumnSpec { field: Arc::new(field.clone().with_nullable(true)), declared: true, ..spec }
}

fn check_kinds(spec: &ColumnSpec, stats: Option<&FeatureStats>) -> Result<()> {
    let shape = spec.shape()?;
    let Some(first) = &spec.kind else { return Ok(()) };
    for other in stats.iter().flat_map(|stats| stats.kinds.iter().skip(1)) {
        if !(spec.declared && shape.mixes(first.0, other.0)) {
            return Err(spec.conflict(first, other));
        }
    }
    spec.check_kind(&shape, first.0, first.1.clone())
}
