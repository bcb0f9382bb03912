//! One schema for files that each bring their own. The first sets it, and the others must agree. Only tables in hive
//! folders may differ in their columns, since partitions are written over time.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::path::Path;
use std::sync::{Arc, Mutex};

use arrow_array::{ArrayRef, NullArray, RecordBatch};
use arrow_schema::{DataType, Field, Schema, SchemaRef};
use serde::{Deserialize, Serialize};

use super::request::{Layout, PlanRequest};
use crate::base::context::Context;
use crate::base::error::{Error, Result, list_some};
use crate::base::sync::lock;
use crate::columns::dtype;
use crate::columns::unify::{Typing, widen, widen_axes};
use crate::io::input::Input;
use crate::io::source::hive;
use crate::io::storage;

/// At most this many files are asked for the lengths of their axes, unless the planning is thorough.
const SAMPLED_FILES: usize = 1024;
/// In a store, at most this many partitions are asked for their columns.
const SAMPLED_OBJECTS: usize = 16;
const SAMPLED_COLUMNS: &str =
    "a lazy scan takes the columns from a sample of the files, while reading or converting looks at all";

/// The columns of a file.
pub(crate) type Fields = Vec<(Field, Typing)>;

#[derive(Serialize, Deserialize)]
struct Details {
    first_file: Arc<str>,
    /// These columns have a type that is wide enough for every file, and may differ from that of a single file.
    widened: Vec<String>,
    /// These columns have a List for each axis whose length differs between files.
    shaped: Vec<String>,
    is_narrowed: bool,
    is_union: bool,
}

pub(crate) struct Agreement {
    pub schema: SchemaRef,
    positions: HashMap<String, usize>,
    widened: HashSet<String>,
    shaped: HashSet<String>,
    first_file: Arc<str>,
    /// The files may have further columns, which nobody will read.
    pub is_narrowed: bool,
    /// A file may lack some of the columns.
    is_union: bool,
}

/// Agrees on a layout. The first file with rows sets the columns, and others are opened only if it leaves a type open.
pub(crate) fn layout(
    request: &PlanRequest,
    fields_of: impl Fn(&Input, &Context) -> Result<Fields> + Sync,
) -> Result<Layout> {
    let open =
        |input: &Input, context: &Context| fields_of(input, context).map_err(|error| error.in_file(input.name()));
    let (first, mut fields) = first_with_rows(request, open)?;
    request.context.limits.check_features(fields.len(), "columns").map_err(|error| error.in_file(first.name()))?;
    check_unique(fields.iter().map(|(field, _)| field.name())).map_err(|error| error.in_file(first.name()))?;
    let names_of = |fields: &Fields, typing| {
        fields.iter().filter(|(_, own)| *own == typing).map(|(field, _)| field.name().clone()).collect::<Vec<_>>()
    };
    let shaped = [Typing::Shaped, Typing::Empty].map(|typing| names_of(&fields, typing)).concat();
    let is_guess = !shaped.is_empty() && settle_axes(&mut fields, request, open)?;
    widen_objects(&mut fields, first, request, open)?;
    let (first_file, is_narrowed) = (Arc::clone(first.name()), request.columns.is_some());
    let details =
        Details { first_file, widened: names_of(&fields, Typing::Inferred), shaped, is_narrowed, is_union: false };
    let schema = Schema::new(fields.into_iter().map(|(field, _)| field.with_nullable(true)).collect::<Vec<_>>());
    Layout::new(Arc::new(schema), is_guess, &details)
}

/// Agrees on a layout for files that declare their types and can give nulls. In hive folders it has the columns of
/// all, or of a sample of them.
pub(crate) fn layout_of_tables(
    request: &PlanRequest,
    schema_of: impl Fn(&Input, &Context) -> Result<SchemaRef> + Sync,
) -> Result<Layout> {
    let metadata = Mutex::new(None);
    let fields_of = |input: &Input, context: &Context| {
        let schema = schema_of(input, context)?;
        lock(&metadata).get_or_insert_with(|| schema.metadata().clone());
        Ok(schema.fields().iter().map(|field| (Field::clone(field), Typing::Declared)).collect())
    };
    let mut first = layout(request, fields_of)?;
    let metadata = lock(&metadata).take().unwrap_or_default();
    first.schema = Arc::new(Schema::clone(&first.schema).with_metadata(metadata.clone()));
    let inputs = request.every_split;
    if inputs.len() < 2 || !inputs.iter().all(|input| input.path().and_then(hive::root_of).is_some()) {
        return Ok(first);
    }
    // The files of a partition are mostly written together, so its last speaks for it.
    let is_remote = inputs.iter().any(Input::is_remote);
    let mut sample = Vec::from_iter(inputs.iter().rev());
    if !request.is_thorough {
        sample.dedup_by_key(|input| input.path().and_then(Path::parent));
        let step = sample.len().div_ceil(if is_remote { SAMPLED_OBJECTS } else { SAMPLED_FILES });
        // A day that was written again is the likeliest to have a new column.
        let modified = |input: &Input| input.stamp().and_then(|stamp| stamp.modified);
        let newest = (0..sample.len()).max_by_key(|&number| modified(sample[number]));
        let is_taken = |&(number, _): &(usize, _)| number.is_multiple_of(step) || Some(number) == newest;
        sample = sample.into_iter().enumerate().filter(is_taken).map(|(_, input)| input).collect();
    }
    sample.reverse();
    let (mut fields, mut details) =
        (Vec::from_iter(first.schema.fields().iter().map(|it| Field::clone(it))), first.details::<Details>()?);
    let mut positions: HashMap<_, _> = fields.iter().map(|field| field.name().clone()).zip(0..).collect();
    for inputs in sample.chunks(SAMPLED_FILES) {
        // A file that cannot be opened, or whose types conflict, is left for the read to report if it gets that far.
        let look =
            |input: &&Input, context: &Context| context.check_interrupt().map(|()| schema_of(input, context).ok());
        for schema in
            storage::for_each(inputs, is_remote, &request.context.counting_apart(), look)?.into_iter().flatten()
        {
            for found in schema.fields() {
                let position = *positions.entry(found.name().clone()).or_insert(fields.len());
                match fields.get_mut(position) {
                    None => fields.push(Field::clone(found).with_nullable(true)),
                    Some(known) if is_same(known, found) => {}
                    Some(known) => {
                        if let Some(wider) = widen_declared(known, found) {
                            details.widened.push(known.name().clone());
                            *known = wider;
                        }
                    }
                }
            }
            request.context.limits.check_features(fields.len(), "columns")?;
        }
    }
    details.is_union = true;
    details.widened = BTreeSet::from_iter(details.widened).into_iter().collect();
    Layout::new(Arc::new(Schema::new_with_metadata(fields, metadata)), sample.len() < inputs.len(), &details)
}

/// Returns a field that holds the values of both, unless labels or shapes would be lost.
fn widen_declared(known: &Field, found: &Field) -> Option<Field> {
    match (known.data_type(), found.data_type()) {
        (DataType::Null, _) => Some(found.clone().with_nullable(true)),
        (own, other) if meaning(known).is_empty() && meaning(found).is_empty() => {
            Some(known.clone().with_data_type(widen(own, other)?))
        }
        _ => None,
    }
}

/// Kinds of string or list are one type, but Enums and tensors must match in what their metadata says.
fn is_same(wanted: &Field, found: &Field) -> bool {
    dtype::name(wanted.data_type()) == dtype::name(found.data_type()) && meaning(wanted) == meaning(found)
}

fn first_with_rows<'a>(
    request: &PlanRequest<'a>,
    open: impl Fn(&Input, &Context) -> Result<Fields>,
) -> Result<(&'a Input, Fields)> {
    let mut first = None;
    for input in request.inputs {
        request.context.check_interrupt()?;
        let fields = open(input, request.context)?;
        if !fields.iter().any(|(_, typing)| *typing == Typing::NoRows) {
            return Ok((input, fields));
        }
        first.get_or_insert((input, fields));
    }
    first.ok_or_else(|| Error::not_found("there are no files"))
}

fn check_unique<'a>(mut names: impl Iterator<Item = &'a String>) -> Result<()> {
    let mut seen = HashSet::new();
    match names.find(|&name| !seen.insert(name)) {
        Some(name) => Err(Error::schema(format!("there are two columns named {name:?}"))),
        None => Ok(()),
    }
}

fn by_name(fields: Fields) -> HashMap<String, (Field, Typing)> {
    fields.into_iter().map(|(field, typing)| (field.name().clone(), (field, typing))).collect()
}

/// Makes a List of each axis whose length differs between files. Says whether it saw only a sample of them.
fn settle_axes(
    fields: &mut Fields,
    request: &PlanRequest,
    open: impl Fn(&Input, &Context) -> Result<Fields> + Sync,
) -> Result<bool> {
    let step = if request.is_thorough { 1 } else { request.every_split.len().div_ceil(SAMPLED_FILES) };
    let sample: Vec<_> = request.every_split.iter().step_by(step).collect();
    for inputs in sample.chunks(SAMPLED_FILES) {
        // A file that cannot be opened is skipped here. The read reports it, if it gets that far.
        let look = |input: &&Input, context: &Context| context.check_interrupt().map(|()| open(input, context).ok());
        let is_remote = inputs.iter().any(|input| input.is_remote());
        for found in storage::for_each(inputs, is_remote, request.context, look)?.into_iter().flatten().map(by_name) {
            for (field, typing) in fields.iter_mut() {
                match (*typing, found.get(field.name())) {
                    (_, None | Some((_, Typing::Empty))) => {}
                    (Typing::Empty, Some(other)) => (*field, *typing) = other.clone(),
                    (Typing::Shaped, Some((other, _))) => {
                        if let Some(wider) = widen_axes(field.data_type(), other.data_type()) {
                            field.set_data_type(wider);
                        }
                    }
                    _ => {}
                }
            }
        }
    }
    Ok(step > 1)
}

/// Reads every file if objects leave a type open, as integers may be followed by floats.
fn widen_objects(
    fields: &mut Fields,
    first: &Input,
    request: &PlanRequest,
    open: impl Fn(&Input, &Context) -> Result<Fields>,
) -> Result<()> {
    let is_open = |(field, typing): &(Field, Typing)| {
        *typing == Typing::Inferred && !matches!(field.data_type(), DataType::Utf8View | DataType::BinaryView)
    };
    if !fields.iter().any(is_open) {
        return Ok(());
    }
    let mut add = |input: &Input| {
        let found = by_name(open(input, request.context)?);
        for (field, _) in fields.iter_mut().filter(|(_, typing)| *typing == Typing::Inferred) {
            if let Some((other, Typing::Declared | Typing::Inferred | Typing::Shaped)) = found.get(field.name()) {
                let wider = widen(field.data_type(), other.data_type());
                field.set_data_type(wider.ok_or_else(|| disagree(field, other, first.name()).in_file(input.name()))?);
            }
        }
        Ok::<_, Error>(())
    };
    for input in request.inputs.iter().filter(|&input| !std::ptr::eq(input, first)) {
        request.context.check_interrupt()?;
        add(input)?;
    }
    for input in request.other_splits() {
        request.context.check_interrupt()?;
        // A split that is not read must not fail the read.
        let _ = add(&input);
    }
    Ok(())
}

impl Agreement {
    pub fn new(layout: &Layout) -> Result<Self> {
        let Details { first_file, widened, shaped, is_narrowed, is_union } = layout.details()?;
        let positions =
            layout.schema.fields().iter().enumerate().map(|(position, field)| (field.name().clone(), position));
        Ok(Self {
            schema: layout.schema.clone(),
            positions: positions.collect(),
            widened: widened.into_iter().collect(),
            shaped: shaped.into_iter().collect(),
            first_file,
            is_narrowed,
            is_union,
        })
    }

    /// Returns the position of each agreed column among the `names` of a file.
    pub fn locate<'a>(&self, names: impl Iterator<Item = &'a String> + Clone) -> Result<Vec<usize>> {
        check_unique(names.clone())?;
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
        if differences.is_empty() {
            return Ok(found.into_iter().flatten().collect());
        }
        Err(Error::disagreement(format!(
            "its columns are not those of {}: it {}",
            self.first_file,
            differences.join(" and ")
        )))
    }

    /// Returns the positions among a file's `fields` of the agreed columns in `projection`, and checks their types.
    pub fn choose(&self, fields: &[(&Field, Typing)], projection: &[usize]) -> Result<Vec<usize>> {
        let positions = self.locate(fields.iter().map(|(field, _)| field.name()))?;
        let check = |position: usize| self.check(fields[position].0, fields[position].1).map(|()| position);
        projection.iter().map(|&column| check(positions[column])).collect()
    }

    /// Works as [`choose`](Self::choose) for a table. A column that it may lack has no position.
    pub fn choose_in(&self, schema: &Schema, projection: &[usize], is_selection: bool) -> Result<Vec<Option<usize>>> {
        let names = schema.fields().iter().map(|field| field.name());
        if !self.is_union {
            let fields = Vec::from_iter(schema.fields().iter().map(|field| (&**field, Typing::Declared)));
            return Ok(self.choose(&fields, projection)?.into_iter().map(Some).collect());
        }
        check_unique(names.clone())?;
        if let Some(name) =
            names.clone().find(|name| !(self.is_narrowed || is_selection || self.positions.contains_key(*name)))
        {
            return Err(
                Error::drift(format!("it has the column {name:?}, which the others lack")).with_hint(SAMPLED_COLUMNS)
            );
        }
        let positions: HashMap<_, _> = names.zip(0..).collect();
        let choose = |&column: &usize| {
            let position = positions.get(self.schema.field(column).name()).copied();
            position.map_or(Ok(()), |position| self.check(schema.field(position), Typing::Declared)).map(|()| position)
        };
        projection.iter().map(choose).collect()
    }

    pub fn check(&self, found: &Field, typing: Typing) -> Result<()> {
        let Some(wanted) = self.positions.get(found.name()).map(|&column| self.schema.field(column)) else {
            return Ok(());
        };
        let is_flexible = self.widened.contains(found.name()) || found.data_type().is_null();
        let holds = |wider: Option<DataType>| wider.as_ref() == Some(wanted.data_type());
        let is_shaped = self.shaped.contains(found.name());
        if is_same(wanted, found)
            || (typing == Typing::Empty && matches!(wanted.data_type(), DataType::LargeList(_)))
            || (is_flexible && holds(widen(wanted.data_type(), found.data_type())))
            || (is_shaped && holds(widen_axes(wanted.data_type(), found.data_type())))
        {
            return Ok(());
        }
        let error = disagree(wanted, found, &self.first_file);
        let hint = "a lazy scan takes the axes from a sample of the files, while reading or converting looks at all";
        Err(match (is_shaped, self.is_union && widen_declared(wanted, found).is_some()) {
            (true, _) => error.or_drift().with_hint(hint),
            (_, true) => error.or_drift().with_hint(SAMPLED_COLUMNS),
            _ => error,
        })
    }
}

/// Returns the columns at these positions, with nulls for those that have none.
pub(crate) fn pick(batch: &RecordBatch, positions: &[Option<usize>]) -> Vec<ArrayRef> {
    let nulls = || Arc::new(NullArray::new(batch.num_rows())) as ArrayRef;
    positions.iter().map(|position| position.map_or_else(nulls, |position| batch.column(position).clone())).collect()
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
    Error::disagreement(format!(
        "column {:?} is {} here, but {} in {first_file}",
        found.name(),
        describe(found),
        describe(wanted)
    ))
}
