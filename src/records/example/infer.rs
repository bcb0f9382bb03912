//! Decides on a record type and columns, from a survey and the user's options.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use arrow_schema::{DataType, Field, FieldRef};

use super::kinds::RAW_COLUMN;
use super::spec::{ColumnSpec, RecordLayout};
use super::survey::{FeatureStats, Survey};
use super::{ExtraColumns, Kind, ListChoice, Lists, RecordType, SchemaOptions, Section, Strings};
use crate::base::error::{Error, Place, Result, with_closest};
use crate::base::hint::option;
use crate::columns::dtype::{self, list_of};
use crate::columns::structs;
use crate::numpy::serialized::Encoding;

/// A column, and the features that it is made of.
type Output = (FieldRef, Vec<ColumnSpec>);

/// Settles the columns. `columns` are the only ones wanted, if given; `is_complete` says that the
/// survey saw every record.
pub(crate) fn agree(
    survey: &Survey,
    options: &SchemaOptions,
    columns: Option<&[String]>,
    is_complete: bool,
) -> Result<RecordLayout> {
    let found = record_type(survey, options)?;
    let inferred = match found {
        RecordType::Raw => vec![raw_column()],
        _ => inferred_columns(survey, options),
    };
    let by_name: HashMap<_, _> = inferred.iter().map(|spec| (spec.field.name(), spec)).collect();
    let stored = options.stored.as_ref();
    let declared = |field: &Field| -> Result<Output> {
        if let Some(spec) = by_name.get(field.name())
            && stored.is_none()
            && spec.kind.is_some()
            && structs::has_struct(field.data_type())
        {
            return Err(Error::schema(format!(
                "{} cannot be read as a Struct, whose fields are features named like \"{}/x\"",
                spec.label(),
                spec.feature
            )));
        }
        let spec = |leaf: Field| {
            let mut spec =
                by_name.get(leaf.name()).map_or_else(|| unseen_column(&leaf, found), |&spec| Ok(spec.clone()))?;
            if let Some(stored) = stored {
                let storage = stored.form.get(leaf.name());
                spec.is_raw = storage.encoding == Some(Encoding::Raw);
                if !spec.seen {
                    (spec.section, spec.seen) = (storage.section, true);
                    spec.feature = storage.key.unwrap_or_else(|| leaf.name().clone());
                }
            }
            Ok(ColumnSpec { field: Arc::new(leaf), declared: true, ..spec })
        };
        Ok((
            Arc::new(field.clone().with_nullable(true)),
            structs::leaves(field)?.into_iter().map(spec).collect::<Result<_>>()?,
        ))
    };
    let mut outputs: Vec<Output> = match &options.schema {
        Some(schema) => schema.fields().iter().map(|field| declared(field)).collect::<Result<_>>()?,
        None => inferred.iter().map(|spec| (spec.field.clone(), vec![spec.clone()])).collect(),
    };
    if options.is_partial {
        let flat = outputs.iter().flat_map(|(_, specs)| specs).map(|spec| spec.field.name().clone());
        let taken: HashSet<_> = flat.chain(outputs.iter().flat_map(|(field, _)| structs::paths(field))).collect();
        let rest = inferred.iter().filter(|spec| !taken.contains(spec.field.name()));
        outputs.extend(rest.map(|spec| (spec.field.clone(), vec![spec.clone()])));
    }
    if let ListChoice::Names(names) = &options.lists
        && found != RecordType::Raw
        && (options.schema.is_none() || stored.is_some())
    {
        make_lists(&mut outputs, names);
    }
    for field in options.schema_overrides.iter().flat_map(|overrides| overrides.fields()) {
        let new = declared(field)?;
        // A Struct takes the place of its features.
        let names: HashSet<_> = new
            .1
            .iter()
            .map(|spec| spec.field.name())
            .chain([field.name()])
            .cloned()
            .chain(structs::paths(field))
            .collect();
        match outputs.iter().position(|(old, _)| names.contains(old.name())) {
            Some(position) => {
                if stored.is_some() {
                    for old in outputs.iter().flat_map(|(_, specs)| specs).filter(|old| old.declared) {
                        let is_serialized = serialized_as(options, old.field.name()).is_some();
                        for new in new.1.iter().filter(|new| new.feature == old.feature && !is_serialized) {
                            check_retyping(old, new)?;
                        }
                    }
                }
                outputs.retain(|(old, _)| !names.contains(old.name()));
                outputs.insert(position, new);
            }
            None if options.schema.is_some() || (is_complete && survey.records > 0) => {
                return Err(Error::schema(format!("there is no column {:?} to override", field.name()))
                    .with_hint(format!("check the names in {}", option("schema_overrides"))));
            }
            None => {
                outputs.push(new);
                outputs.sort_by_cached_key(|(_, specs)| (specs[0].section as u8, specs[0].feature.clone()));
            }
        }
    }
    set_encodings(&mut outputs, survey, options, found)?;
    let wanted: Option<HashSet<&String>> = columns.map(|columns| columns.iter().collect());
    let mut taken = HashSet::new();
    for (field, spec) in outputs.iter().flat_map(|(field, specs)| specs.iter().map(move |spec| (field, spec))) {
        if !taken.insert((spec.section as u8, &spec.feature)) {
            return Err(Error::schema(format!("two columns would read {}", spec.label())));
        }
        // The kinds of a feature that is not read may conflict.
        if wanted.as_ref().is_none_or(|wanted| wanted.contains(field.name())) {
            let stats = if found == RecordType::Raw { None } else { survey.feature(spec.section, &spec.feature) };
            check_kinds(spec, stats)?;
        }
    }
    let (fields, specs): (_, Vec<_>) = outputs.into_iter().unzip();
    let given = options.schema.iter().chain(&options.schema_overrides).flat_map(|schema| schema.fields());
    let names_all = options.schema.is_some() && !options.is_partial;
    Ok(RecordLayout {
        required: given.filter(|field| !field.is_nullable()).map(|field| field.name().clone()).collect(),
        asked: options.record_type,
        found,
        ignore_extra: columns.is_some() || options.extra_columns.map_or(names_all, |it| it == ExtraColumns::Ignore),
        is_complete,
        has_records: survey.records > 0,
        sampled_records: survey.records,
        sampled_bytes: survey.bytes,
        fields,
        columns: specs.concat(),
    })
}

/// Returns the encoding of a column that a saved schema knows as a TensorProto or an npy file.
fn serialized_as(options: &SchemaOptions, column: &str) -> Option<Encoding> {
    options.stored.as_ref()?.form.get(column).encoding.filter(|&encoding| encoding != Encoding::Raw)
}

fn set_encodings(outputs: &mut [Output], survey: &Survey, options: &SchemaOptions, found: RecordType) -> Result<()> {
    let names = || outputs.iter().flat_map(|(_, specs)| specs).map(|spec| spec.field.name().as_str());
    if let Some(name) = options.encodings.keys().find(|name| survey.records > 0 && !names().any(|known| known == *name))
    {
        let message = format!("there is no column {}", with_closest(name, names()));
        return Err(Error::drift(message).with_hint(crate::base::hint::check("encodings")));
    }
    for (field, specs) in outputs {
        for spec in specs.iter_mut() {
            let name = spec.field.name();
            // Whoever asks for the bytes of a stored array gets them.
            let is_bytes = |given: &Field| given.data_type().is_binary();
            let wants_bytes =
                options.schema_overrides.iter().any(|given| given.field_with_name(name).is_ok_and(is_bytes));
            let stored = serialized_as(options, name).filter(|_| !wants_bytes);
            if let Some(encoding) = options.encodings.get(name).copied().or(stored) {
                let stats = if found == RecordType::Raw {
                    Some(&survey.raw)
                } else {
                    survey.feature(spec.section, &spec.feature)
                };
                // A sidecar that says only that the feature has bytes gives no type for its arrays.
                spec.declared &= stored.is_some() || !is_bytes(&spec.field);
                spec.set_encoding(encoding, stats, found == RecordType::Raw)?;
                if !structs::has_struct(field.data_type()) {
                    *field = spec.field.clone();
                }
            }
        }
    }
    Ok(())
}

/// Makes a list of each feature that has one of `names`, and whose column would hold single values.
fn make_lists(outputs: &mut [Output], names: &[String]) {
    let tests: Vec<_> = names.iter().map(|name| ListChoice::matcher(name)).collect();
    for (field, specs) in outputs.iter_mut().filter(|(field, _)| !structs::has_struct(field.data_type())) {
        let spec = &mut specs[0];
        if tests.iter().any(|test| test(&spec.feature) || test(field.name()))
            && let Ok(shape) = spec.shape()
            && shape.wrappers.is_empty()
            && !shape.leaf.data_type().is_null()
        {
            let list = DataType::LargeList(Arc::new(Field::clone(&shape.leaf).with_name("item")));
            let data_type = if shape.steps.is_some() { list_of(list) } else { list };
            *field = Arc::new(Field::new(field.name(), data_type, true));
            spec.field = field.clone();
        }
    }
}

/// Returns the error for a record that is not strictly the message that the others are.
pub(super) fn odd_record(detail: &str) -> Error {
    Error::schema(format!("the record is not strictly an Example or a SequenceExample, {detail}")).with_hint(format!(
        "{} reads records undecoded, and {} passes over unknown fields",
        option("record_type").variant("raw"),
        option("record_type").variant("example")
    ))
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

/// This is appended to the name of a feature list if the context has the same name.
pub(crate) const CLASH_SUFFIX: &str = "_sequence";

fn raw_column() -> ColumnSpec {
    let (field, kind) = (Field::new(RAW_COLUMN, DataType::BinaryView, true), Some((Kind::Bytes, Place::default())));
    ColumnSpec { field: Arc::new(field), kind, declared: false, ..ColumnSpec::kindless(RAW_COLUMN) }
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
                kind: stats.kinds.first().cloned(),
                declared: false,
                present: Some(stats.present),
                has_invalid_utf8: stats.bytes.has_invalid_utf8,
                ..ColumnSpec::kindless(&stats.name)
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
        Some((Kind::Bytes, _)) if !stats.bytes.is_text() || options.strings == Strings::Never => DataType::BinaryView,
        Some((Kind::Bytes, _)) => DataType::Utf8View,
    };
    // A feature that never has a value would be all nulls as a scalar.
    if stats.values.greatest() != 1 || options.lists == ListChoice::Rule(Lists::Always) { list_of(leaf) } else { leaf }
}

/// Describes a column that the user names but the sample lacks. Only a feature list can be a list of lists.
fn unseen_column(field: &Field, found: RecordType) -> Result<ColumnSpec> {
    if found == RecordType::Raw {
        return Err(Error::schema(format!("raw records have only the column {RAW_COLUMN:?}, not {:?}", field.name())));
    }
    let mut spec = ColumnSpec { field: Arc::new(field.clone()), seen: false, ..ColumnSpec::kindless(field.name()) };
    if spec.shape().is_err() && matches!(field.data_type(), DataType::List(_) | DataType::LargeList(_)) {
        spec.section = Section::FeatureLists;
    }
    Ok(spec)
}

/// Refuses an override that would change what stored values mean. A type only says how to read them, and converts no
/// unit.
fn check_retyping(old: &ColumnSpec, new: &ColumnSpec) -> Result<()> {
    let (from, to) = (old.shape()?.leaf.data_type().clone(), new.shape()?.leaf.data_type().clone());
    let keeps_meaning = match (&from, &to) {
        _ if from == to => true,
        (DataType::Timestamp(a, _), DataType::Timestamp(b, _)) => a == b,
        _ if old.is_raw => to.is_binary(),
        _ => !(from.is_temporal() && to.is_temporal()),
    };
    if keeps_meaning {
        return Ok(());
    }
    let message = format!(
        "{} was written as {}, and reading it as {} would change its values",
        old.label(),
        dtype::name(&from),
        dtype::name(&to)
    );
    Err(Error::schema(message).with_hint("cast it after the read"))
}

fn check_kinds(spec: &ColumnSpec, stats: Option<&FeatureStats>) -> Result<()> {
    let shape = spec.shape()?;
    let Some(first) = &spec.kind else { return Ok(()) };
    if let Some(stats) = stats {
        for other in stats.kinds.iter().skip(1) {
            if !(spec.declared && shape.mixes(first.0, other.0)) {
                return Err(spec.conflict(first, other));
            }
        }
    }
    spec.check_kind(&shape, first.0, first.1.clone())
}
