//! One schema for files that each bring their own. The first sets it, and the others must agree.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use arrow_schema::{DataType, Field, Schema, SchemaRef};
use serde::{Deserialize, Serialize};

use super::{Layout, Planning};
use crate::dtype;
use crate::error::{Error, Result, list_some};
use crate::source::Input;
use crate::unify::widen;

/// The columns of a file, and for each whether its type was inferred from Python objects.
pub(super) type Fields = Vec<(Field, bool)>;

#[derive(Serialize, Deserialize)]
struct Details {
    first_file: Arc<str>,
    /// The columns whose type is wide enough for every file, and may not be that of each.
    widened: Vec<String>,
    is_narrowed: bool,
}

pub(super) struct Agreement {
    pub schema: SchemaRef,
    positions: HashMap<String, usize>,
    widened: HashSet<String>,
    first_file: Arc<str>,
    /// The files may have further columns, which nobody will read.
    pub is_narrowed: bool,
}

/// Looks past the first file only where objects leave a type open, as integers may be followed by floats.
pub(super) fn layout(planning: &Planning, fields_of: impl Fn(&Input) -> Result<Fields>) -> Result<Layout> {
    let open = |input: &Input| fields_of(input).map_err(|error| error.in_file(input.name()));
    let (first, others) = planning.inputs.split_first().ok_or_else(|| Error::not_found("there are no files"))?;
    let mut fields = open(first)?;
    planning.context.limits.check_features(fields.len(), "columns").map_err(|error| error.in_file(first.name()))?;
    let is_open = |(field, is_inferred): &(Field, bool)| {
        *is_inferred && !matches!(field.data_type(), DataType::Utf8View | DataType::BinaryView)
    };
    let widened =
        fields.iter().filter(|(_, is_inferred)| *is_inferred).map(|(field, _)| field.name().clone()).collect();
    for input in if fields.iter().any(is_open) { others } else { &[] } {
        planning.context.check_interrupt()?;
        let found: HashMap<_, _> = open(input)?.into_iter().map(|(field, _)| (field.name().clone(), field)).collect();
        for (field, _) in fields.iter_mut().filter(|(_, is_inferred)| *is_inferred) {
            if let Some(other) = found.get(field.name()) {
                let wider = widen(field.data_type(), other.data_type());
                field.set_data_type(wider.ok_or_else(|| disagree(field, other, first.name()).in_file(input.name()))?);
            }
        }
    }
    let schema = Schema::new(fields.into_iter().map(|(field, _)| field.with_nullable(true)).collect::<Vec<_>>());
    let mut names = HashSet::new();
    if let Some(field) = schema.fields().iter().find(|field| !names.insert(field.name())) {
        return Err(Error::schema(format!("there are two columns named {:?}", field.name())).in_file(first.name()));
    }
    let details = Details { first_file: Arc::clone(first.name()), widened, is_narrowed: planning.columns.is_some() };
    Layout::new(Arc::new(schema), false, &details)
}

impl Agreement {
    pub fn new(layout: &Layout) -> Result<Self> {
        let Details { first_file, widened, is_narrowed } = layout.details()?;
        let positions =
            layout.schema.fields().iter().enumerate().map(|(position, field)| (field.name().clone(), position));
        Ok(Self {
            schema: layout.schema.clone(),
            positions: positions.collect(),
            widened: widened.into_iter().collect(),
            first_file,
            is_narrowed,
        })
    }

    /// For each agreed column, its position among the `names` of a file.
    pub fn locate<'a>(&self, names: impl Iterator<Item = &'a String>) -> Result<Vec<usize>> {
        let (mut found, mut extra) = (vec![None; self.schema.fields().len()], Vec::new());
        for (position, name) in names.enumerate() {
            match self.positions.get(name) {
                Some(&column) => found[column] = Some(position),
                None if self.is_narrowed => {}
                None => extra.push(name),
            }
        }
        let missing: Vec<_> = self
            .schema
            .fields()
            .iter()
            .zip(&found)
            .filter(|(_, at)| at.is_none())
            .map(|(field, _)| field.name())
            .collect();
        let differences = [("lacks", missing), ("also has", extra)].into_iter().filter(|(_, names)| !names.is_empty());
        let differences: Vec<_> = differences
            .map(|(verb, names)| {
                format!("{verb} {}", list_some(names.iter().map(|name| format!("{name:?}")), names.len()))
            })
            .collect();
        match differences.is_empty() {
            true => Ok(found.into_iter().flatten().collect()),
            false => Err(Error::schema(format!(
                "its columns are not those of {}: it {}",
                self.first_file,
                differences.join(" and ")
            ))),
        }
    }

    /// The positions among a file's `fields` of the agreed columns in `projection`, if their types agree.
    pub fn choose(&self, fields: &[&Field], projection: &[usize]) -> Result<Vec<usize>> {
        let positions = self.locate(fields.iter().map(|field| field.name()))?;
        projection.iter().map(|&column| self.check(fields[positions[column]]).map(|()| positions[column])).collect()
    }

    pub fn check(&self, found: &Field) -> Result<()> {
        let Some(wanted) = self.positions.get(found.name()).map(|&column| self.schema.field(column)) else {
            return Ok(());
        };
        let is_flexible = self.widened.contains(found.name()) || found.data_type().is_null();
        // Kinds of string or list are one type, but Enums and tensors must match in what their metadata says.
        let is_same =
            dtype::name(wanted.data_type()) == dtype::name(found.data_type()) && meaning(wanted) == meaning(found);
        match is_same
            || (is_flexible && widen(wanted.data_type(), found.data_type()).as_ref() == Some(wanted.data_type()))
        {
            true => Ok(()),
            false => Err(disagree(wanted, found, &self.first_file)),
        }
    }
}

fn meaning(field: &Field) -> String {
    let labels = dtype::enum_labels(field).map(|labels| format!("{labels:?}")).unwrap_or_default();
    let inner: String = match (field.data_type(), dtype::list_item(field.data_type())) {
        (DataType::Struct(fields), _) => fields.iter().map(|field| meaning(field)).collect(),
        (DataType::Dictionary(_, values), _) if !values.is_string() => dtype::name(values),
        (_, item) => item.map(|item| meaning(item)).unwrap_or_default(),
    };
    format!("{labels}{}{inner}", field.extension_type_metadata().unwrap_or_default())
}

fn disagree(wanted: &Field, found: &Field, first_file: &str) -> Error {
    let describe = |field: &Field| format!("{}{:.200}", dtype::name(field.data_type()), meaning(field));
    Error::schema(format!(
        "column {:?} is {} here, but {} in {first_file}",
        found.name(),
        describe(found),
        describe(wanted)
    ))
}
