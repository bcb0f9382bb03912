//! Unrolls the types of a message into a tree of the columns that are wanted.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;

use arrow_array::{ArrayRef, StringViewArray};
use arrow_schema::{DataType, Field, FieldRef, Fields};

use super::options::{Enums, Mapping, TimeUnit};
use super::scalars::Scalar;
use super::scatter::Routes;
use super::types::{EnumType, FieldType, Kind, Label, MessageType, Types, WellKnown};
use crate::base::context::Context;
use crate::base::error::{Error, Result, list_some, with_closest};
use crate::base::hint::option;
use crate::columns::batching::projection;
use crate::columns::dtype;
use crate::records::example::{RecordLayout, RecordType, Selection};

/// The tree is built and decoded by recursion, so no limit lets it grow deeper than this.
const MAX_DEPTH: usize = 128;

/// The columns of one message, at one place in the tree.
pub(super) struct Message {
    pub name: String,
    /// The dotted path of the field that holds it, which is empty for the record.
    pub path: String,
    pub columns: Vec<Column>,
    pub fields: Fields,
    pub routes: Routes,
    /// The rows are meant to be kept whole, so an unknown field is a loss.
    pub is_whole: bool,
    /// These are the numbers of all its fields, also of those that are left out.
    pub numbers: Vec<u32>,
    /// The memory that a row takes, apart from the items of its lists.
    pub row_bytes: usize,
}

pub(super) struct Column {
    pub path: String,
    pub declared: FieldType,
    pub arity: Arity,
    /// The type of one value, which for a list is its item.
    pub value: FieldRef,
    pub content: Content,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Arity {
    /// An absent value is null.
    Nullable,
    /// An absent value is the default.
    Defaulted,
    List,
    Map,
}

pub(super) enum Content {
    Scalar(Scalar),
    Enum(Arc<Labels>),
    /// A message with no columns becomes a Boolean.
    Struct(Message),
    Wrapper(Message),
    Time(Message),
    /// A message that contains itself stays as its bytes.
    Serialized,
    Example(Example),
}

pub(super) struct Example {
    pub record_type: RecordType,
    pub wanted: Option<Vec<String>>,
    /// Without a sample to infer its features from, an Example stays as its bytes.
    pub selection: Option<Arc<Selection>>,
}

pub(super) struct Labels {
    pub name: String,
    pub field: Field,
    pub names: ArrayRef,
    /// This has the number of each name.
    numbers: Vec<i32>,
    positions: foldhash::HashMap<i32, usize>,
}

impl Labels {
    fn new(definition: &EnumType) -> Self {
        let mut seen = HashSet::new();
        let (names, numbers): (Vec<_>, Vec<_>) = (definition.values.iter())
            .filter(|(_, number)| seen.insert(*number))
            .map(|(name, number)| (name.as_str(), *number))
            .unzip();
        Self {
            name: definition.name.clone(),
            field: dtype::enum_field(&names),
            names: Arc::new(StringViewArray::from_iter_values(names)),
            positions: numbers.iter().copied().zip(0..).collect(),
            numbers,
        }
    }

    #[inline]
    pub fn position(&self, number: i32) -> Option<usize> {
        // Most enums count up from zero.
        if self.numbers.get(number as usize) == Some(&number) {
            return Some(number as usize);
        }
        self.positions.get(&number).copied()
    }
}

impl Content {
    pub fn message(&self) -> Option<&Message> {
        match self {
            Self::Struct(message) | Self::Wrapper(message) | Self::Time(message) => Some(message),
            _ => None,
        }
    }
}

impl Column {
    pub fn is_list(&self) -> bool {
        matches!(self.arity, Arity::List | Arity::Map)
    }

    fn field(&self) -> Field {
        let name = &self.declared.name;
        if self.is_list() {
            Field::new(name, DataType::LargeList(self.value.clone()), true)
        } else {
            Field::clone(&self.value).with_name(name)
        }
    }

    /// Returns the memory that one value takes, apart from the items of its lists.
    pub fn value_bytes(&self) -> usize {
        dtype::null_bytes(self.value.data_type())
    }
}

impl Message {
    /// Lists the columns at any depth that hold Examples.
    pub fn examples(&self) -> Vec<(&str, &Example)> {
        let mut found = Vec::new();
        for column in &self.columns {
            match &column.content {
                Content::Example(example) => found.push((column.path.as_str(), example)),
                content => found.extend(content.message().into_iter().flat_map(Self::examples)),
            }
        }
        found
    }
}

/// The dotted paths that are wanted within a message, or `None` for all of it.
type Wanted<'a> = Option<Vec<&'a str>>;

/// Everything that decides the tree, besides the columns that are wanted.
pub(super) struct Unroller<'a> {
    types: &'a Types,
    mapping: Mapping,
    strings_are_bytes: bool,
    examples: &'a BTreeMap<String, RecordLayout>,
    context: &'a Context,
    /// The messages from the record down to the current one.
    ancestors: Vec<usize>,
    labels: HashMap<usize, Arc<Labels>>,
    closed: HashMap<usize, Arc<foldhash::HashSet<i32>>>,
    /// This counts the fields met so far. A few messages that each use the next twice unroll to billions.
    field_count: usize,
}

impl<'a> Unroller<'a> {
    pub fn new(
        types: &'a Types,
        mapping: Mapping,
        strings_are_bytes: bool,
        examples: &'a BTreeMap<String, RecordLayout>,
        context: &'a Context,
    ) -> Self {
        let (ancestors, labels, closed) = Default::default();
        Self { types, mapping, strings_are_bytes, examples, context, ancestors, labels, closed, field_count: 0 }
    }

    pub fn unroll(mut self, wanted: Wanted) -> Result<Message> {
        if self.types.root().fields.is_empty() {
            return Err(Error::schema(format!(
                "the message {} has no fields to make columns of",
                self.types.root().name
            )));
        }
        self.message(0, "", wanted)
    }

    fn message(&mut self, position: usize, path: &str, wanted: Wanted) -> Result<Message> {
        let definition = &self.types.messages[position];
        self.field_count += definition.fields.len();
        self.check_size(path)?;
        self.ancestors.push(position);
        let mut chosen = choose(definition, path, wanted)?;
        // The keys decide which entries of a map count.
        if definition.is_map_entry && !path.is_empty() {
            chosen.retain(|(field, inner)| *field != 0 || inner.is_some());
            chosen.insert(0, (0, None));
        }
        let (mut columns, mut slots) = (Vec::new(), HashMap::new());
        for (field, inner) in chosen {
            slots.insert(field, columns.len());
            columns.push(self.column(definition, &definition.fields[field], path, inner)?);
        }
        self.ancestors.pop();
        let mut routes = Routes::default();
        for (field, declared) in definition.fields.iter().enumerate() {
            routes.add(declared, slots.get(&field).copied(), self.closed_numbers(declared.kind));
        }
        let fields: Fields = columns.iter().map(Column::field).collect();
        Ok(Message {
            name: definition.name.clone(),
            path: path.into(),
            is_whole: columns.len() == definition.fields.len(),
            numbers: definition.fields.iter().map(|field| field.number).collect(),
            row_bytes: dtype::null_bytes(&DataType::Struct(fields.clone())),
            columns,
            fields,
            routes,
        })
    }

    fn closed_numbers(&mut self, kind: Kind) -> Option<Arc<foldhash::HashSet<i32>>> {
        let Kind::Enum(position) = kind else { return None };
        let definition = Some(&self.types.enums[position]).filter(|definition| definition.is_closed)?;
        let numbers = || Arc::new(definition.values.iter().map(|(_, number)| *number).collect());
        Some(Arc::clone(self.closed.entry(position).or_insert_with(numbers)))
    }

    fn check_size(&self, path: &str) -> Result<()> {
        let (name, limits) = (&self.types.root().name, &self.context.limits);
        let refuse = |message: String, limit: &str| {
            let hint = format!("choose fields with {}, or raise {}", option("columns"), option(limit));
            Err(Error::unsupported(message).with_hint(hint))
        };
        if self.ancestors.len() > limits.max_nesting.min(MAX_DEPTH) {
            return refuse(format!("the message {name} nests too deeply, at the field {path:?}"), "max_nesting");
        }
        if self.field_count > limits.max_features {
            return refuse(
                format!("the message {name} has more than {} fields in all", limits.max_features),
                "max_features",
            );
        }
        Ok(())
    }

    fn column(&mut self, parent: &MessageType, declared: &FieldType, path: &str, wanted: Wanted) -> Result<Column> {
        let path = join(path, &declared.name);
        let first_wanted = wanted.as_ref().map(|inner| join(&path, inner[0]));
        let (content, value) = match declared.kind {
            Kind::Message(position) | Kind::Group(position) => self.submessage(position, &path, wanted)?,
            Kind::Enum(position) if self.mapping.enums == Enums::Names => {
                let labels =
                    self.labels.entry(position).or_insert_with(|| Labels::new(&self.types.enums[position]).into());
                // Each column repeats the names in its metadata.
                self.field_count += labels.numbers.len() / 100;
                (Content::Enum(Arc::clone(labels)), labels.field.clone())
            }
            Kind::Enum(_) => scalar(Scalar::Int32),
            Kind::Scalar(Scalar::String) if self.strings_are_bytes => scalar(Scalar::Bytes),
            Kind::Scalar(kind) => scalar(kind),
        };
        if let Some(name) = first_wanted
            && !matches!(content, Content::Struct(_) | Content::Example(_))
        {
            let data_type = dtype::name(value.data_type());
            return Err(Error::schema(format!("there is no column {name:?}, as {path:?} is {data_type}")));
        }
        let is_message = declared.kind.scalar().is_none();
        let is_map = matches!(&content, Content::Struct(_))
            && matches!(declared.kind, Kind::Message(entry) if self.types.messages[entry].is_map_entry);
        let arity = match declared.label {
            label if label.is_repeated() && is_map => Arity::Map,
            label if label.is_repeated() => Arity::List,
            Label::Implicit => Arity::Defaulted,
            _ if parent.is_map_entry || (self.mapping.defaults && !is_message) => Arity::Defaulted,
            _ => Arity::Nullable,
        };
        Ok(Column { path, declared: declared.clone(), arity, value: Arc::new(value.with_name("item")), content })
    }

    fn submessage(&mut self, position: usize, path: &str, wanted: Wanted) -> Result<(Content, Field)> {
        let definition = &self.types.messages[position];
        // The entry of a map is only a pair, so it is its value that closes a cycle.
        let is_in_entry = self.ancestors.last().is_some_and(|&parent| self.types.messages[parent].is_map_entry);
        if self.ancestors.contains(&position) && (is_in_entry || !definition.is_map_entry) {
            return Ok((Content::Serialized, unnamed(DataType::BinaryView)));
        }
        let unit = match self.mapping.time_unit {
            TimeUnit::Ns => arrow_schema::TimeUnit::Nanosecond,
            TimeUnit::Us => arrow_schema::TimeUnit::Microsecond,
            TimeUnit::Ms => arrow_schema::TimeUnit::Millisecond,
        };
        Ok(match definition.well_known() {
            Some(WellKnown::Example(record_type)) => self.example(record_type, path, wanted)?,
            Some(WellKnown::Timestamp) => {
                let data_type = DataType::Timestamp(unit, Some("UTC".into()));
                (Content::Time(self.message(position, path, None)?), unnamed(data_type))
            }
            Some(WellKnown::Duration) => {
                (Content::Time(self.message(position, path, None)?), unnamed(DataType::Duration(unit)))
            }
            Some(WellKnown::Wrapper) => {
                let message = self.message(position, path, None)?;
                let value = Field::clone(&message.fields[0]);
                (Content::Wrapper(message), value)
            }
            None => {
                let message = self.message(position, path, wanted)?;
                let value = struct_or_boolean(&message.fields);
                (Content::Struct(message), value)
            }
        })
    }

    fn example(&self, record_type: RecordType, path: &str, wanted: Wanted) -> Result<(Content, Field)> {
        let wanted = wanted.map(|names| Vec::from_iter(names.into_iter().map(String::from)));
        let mut example = Example { record_type, wanted, selection: None };
        let Some(layout) = self.examples.get(path) else {
            return Ok((Content::Example(example), unnamed(DataType::BinaryView)));
        };
        let positions = match &example.wanted {
            Some(names) => projection(&layout.schema(), names).map_err(|error| {
                let all = option("infer_schema_length").unlimited();
                error.about(format!("in the sampled Examples of {path:?}")).with_hint(format!("{all} looks at all"))
            })?,
            None => (0..layout.fields.len()).collect(),
        };
        let selection = example.selection.insert(Selection::new(layout, &positions, self.context)?);
        let value = struct_or_boolean(selection.schema().fields());
        Ok((Content::Example(example), value))
    }
}

fn unnamed(data_type: DataType) -> Field {
    Field::new("", data_type, true)
}

fn scalar(scalar: Scalar) -> (Content, Field) {
    (Content::Scalar(scalar), unnamed(scalar.data_type()))
}

/// Parquet cannot hold a Struct with no fields, and all that such a message tells is whether it is there.
fn struct_or_boolean(fields: &Fields) -> Field {
    unnamed(if fields.is_empty() { DataType::Boolean } else { DataType::Struct(fields.clone()) })
}

pub(super) fn join(path: &str, name: impl std::fmt::Display) -> String {
    if path.is_empty() { name.to_string() } else { format!("{path}.{name}") }
}

/// Returns the positions of the wanted fields in the order of their first mention, each with what is wanted of it.
fn choose<'a>(message: &MessageType, path: &str, wanted: Wanted<'a>) -> Result<Vec<(usize, Wanted<'a>)>> {
    let Some(wanted) = wanted else { return Ok((0..message.fields.len()).map(|field| (field, None)).collect()) };
    let names = || message.fields.iter().map(|field| field.name.as_str());
    let positions: HashMap<_, _> = names().zip(0..).collect();
    let (mut chosen, mut places) = (Vec::<(usize, Wanted)>::new(), HashMap::new());
    for name in wanted {
        // The name of an extension may have dots of its own.
        let splits = name.match_indices('.').map(|(dot, _)| (&name[..dot], Some(&name[dot + 1..])));
        let mut found = splits.chain([(name, None)]).filter_map(|(head, rest)| Some((*positions.get(head)?, rest)));
        let Some((field, rest)) = found.next() else {
            let place = if path.is_empty() { message.name.clone() } else { format!("{path:?}") };
            let name = with_closest(name.split('.').next().unwrap_or(name), names());
            let known = list_some(names().map(|name| format!("{name:?}")), message.fields.len());
            return Err(Error::schema(format!("there is no field {name} in {place}; its fields are {known}")));
        };
        let place = *places.entry(field).or_insert(chosen.len());
        if place == chosen.len() {
            chosen.push((field, Some(Vec::new())));
        }
        match (&mut chosen[place].1, rest) {
            (Some(inner), Some(rest)) => inner.push(rest),
            (inner, _) => *inner = None,
        }
    }
    Ok(chosen)
}
