//! Describes how features become columns.

use std::sync::Arc;

use arrow_schema::{DataType, FieldRef, Schema, SchemaRef};
use serde::{Deserialize, Serialize};

use super::{Kind, RecordType, Section};
use crate::base::error::{Error, Place, Result};
use crate::base::hint::option;
use crate::columns::dtype;
use crate::numpy::serialized::Encoding;

/// The most values in one row of an Array. A null row takes this room too, with no input behind it.
const MAX_ARRAY_VALUES: usize = 1 << 28;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct RecordLayout {
    pub asked: RecordType,
    /// This is never `Auto`.
    pub found: RecordType,
    pub ignore_extra: bool,
    /// The sample was every record.
    pub is_complete: bool,
    pub has_records: bool,
    pub sampled_records: u64,
    pub sampled_bytes: u64,
    /// The user has said that these columns have no nulls.
    pub required: Vec<String>,
    /// The columns that users get.
    pub fields: Vec<FieldRef>,
    /// The features that they are made of, in order: several for a Struct.
    pub columns: Vec<ColumnSpec>,
}

impl RecordLayout {
    pub fn schema(&self) -> SchemaRef {
        Arc::new(Schema::new(self.fields.clone()))
    }

    /// Reads a context feature as a list of the kind that `origin` says, whether the sample had it or not, and gives its position.
    /// No column may be a Struct.
    pub fn require(&mut self, feature: &str, data_type: DataType, origin: &str) -> Result<usize> {
        let field = Arc::new(arrow_schema::Field::new(feature, data_type, true));
        let position = self.columns.iter().position(|spec| spec.feature == feature).unwrap_or(self.columns.len());
        let wanted = match dtype::list_item(field.data_type()).map(|item| item.data_type()) {
            Some(DataType::Int64) => Kind::Int64,
            Some(DataType::Float32) => Kind::Float,
            _ => Kind::Bytes,
        };
        if let Some((found, place)) =
            self.columns.get(position).and_then(|spec| spec.kind.clone()).filter(|(found, _)| *found != wanted)
        {
            return Err(
                Error::schema(format!("feature {feature:?} holds {found}, but {origin} says {wanted}")).at(place)
            );
        }
        let kind = Some((wanted, Place { file: Some(origin.into()), ..Place::default() }));
        let spec = ColumnSpec { field: field.clone(), kind, ..ColumnSpec::kindless(feature) };
        let old = position..self.columns.len().min(position + 1);
        self.fields.splice(old.clone(), [field]);
        self.columns.splice(old, [spec]);
        Ok(position)
    }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct ColumnSpec {
    pub field: FieldRef,
    pub section: Section,
    pub feature: String,
    /// The kind that the sample showed, and where.
    pub kind: Option<(Kind, Place)>,
    /// The user chose the type, so that more inference cannot change it.
    pub declared: bool,
    /// The sample has the feature, so `section` is no guess.
    pub seen: bool,
    /// It was written as raw little-endian values, even if it is a single one.
    pub is_raw: bool,
    /// This many sampled records have the feature.
    pub present: Option<u64>,
    pub has_invalid_utf8: bool,
    pub serialized: Option<Serialized>,
}

/// Says that the values of a feature are TensorProtos or npy files.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub(crate) struct Serialized {
    pub encoding: Encoding,
    /// This many Lists of the column are around the arrays: one for steps, and one for several values.
    pub lists: usize,
}

/// A column's type, taken apart.
pub(super) struct Shape {
    /// For a feature list, this is how many steps make a row.
    pub steps: Option<Count>,
    /// This is how many values make a feature.
    pub values: Count,
    /// The Lists and Arrays around the leaf, outermost first, without the one for steps.
    pub wrappers: Vec<DataType>,
    /// The Arrays around a List divide each feature into this many Lists. It is one if there are no such Arrays.
    pub lists_per_cell: usize,
    pub leaf: FieldRef,
    is_raw: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Count {
    Exactly(usize),
    MultipleOf(usize),
}

impl ColumnSpec {
    /// Describes a context feature that has no kind, as the one does that marks a struct of nulls.
    pub(super) fn kindless(name: &str) -> Self {
        Self {
            field: Arc::new(arrow_schema::Field::new(name, DataType::Null, true)),
            section: Section::Context,
            feature: name.into(),
            kind: None,
            declared: true,
            seen: true,
            is_raw: false,
            present: None,
            has_invalid_utf8: false,
            serialized: None,
        }
    }

    pub(super) fn shape(&self) -> Result<Shape> {
        let refuse = |reason: &str| {
            let target = dtype::name(self.field.data_type());
            Error::schema(format!("{} cannot be read as {target}: {reason}", self.label()))
        };
        let (mut leaf, mut wrappers, mut counts) = (self.stored_field(), Vec::new(), Vec::new());
        loop {
            let (inner, count) = match leaf.data_type() {
                DataType::List(inner) | DataType::LargeList(inner) => (inner, Count::MultipleOf(1)),
                DataType::FixedSizeList(inner, size @ 1..) => (inner, Count::Exactly(*size as usize)),
                DataType::FixedSizeList(..) => return Err(refuse("an Array needs a width of at least one")),
                _ => break,
            };
            wrappers.push(leaf.data_type().clone());
            counts.push(count);
            leaf = inner.clone();
        }
        let fixed_values = counts.iter().fold(1_usize, |product, count| product.saturating_mul(count.unit()));
        if fixed_values > MAX_ARRAY_VALUES
            || (self.serialized.is_some() && dtype::null_bytes(self.field.data_type()) > 8 * MAX_ARRAY_VALUES)
        {
            return Err(refuse("the Array is too large"));
        }
        let steps = match self.section {
            Section::Context => None,
            Section::FeatureLists if counts.is_empty() => return Err(refuse("its steps need a List or an Array")),
            Section::FeatureLists => {
                wrappers.remove(0);
                Some(counts.remove(0))
            }
        };
        let is_list = |count: &Count| matches!(count, Count::MultipleOf(_));
        let list_axis = counts.iter().position(is_list);
        if counts.iter().filter(|count| is_list(count)).count() > 1 {
            return Err(refuse("a feature is one flat list, so only one of its axes can be a List"));
        }
        if steps.is_some() && list_axis > Some(0) {
            return Err(refuse("only Arrays can go inside the values of a step"));
        }
        let product = |counts: &[Count]| counts.iter().map(|count| count.unit()).product();
        let values = if list_axis.is_some() { Count::MultipleOf } else { Count::Exactly }(product(&counts));
        let lists_per_cell = product(&counts[..list_axis.unwrap_or(0)]);
        let shape = Shape { steps, values, wrappers, lists_per_cell, leaf, is_raw: self.is_raw };
        if super::values::Values::new(&shape.leaf, None).is_none() {
            return Err(refuse("features do not convert to that type"));
        }
        Ok(shape)
    }

    /// Fails unless values of `kind`, found at `place`, can go into this column.
    pub(super) fn check_kind(&self, shape: &Shape, kind: Kind, place: Place) -> Result<()> {
        if shape.takes(kind) {
            return Ok(());
        }
        let target = dtype::name(self.field.data_type());
        let error = Error::schema(format!("{} holds {kind}, which cannot be read as {target}", self.label()));
        Err(match kind {
            Kind::Bytes => error.with_hint("a List or an Array of numbers reads bytes as raw values"),
            _ => error,
        }
        .at(place))
    }

    pub(super) fn label(&self) -> String {
        format!("{} {:?}", self.section, self.feature)
    }

    /// Returns the error for two kinds under one name.
    pub(super) fn conflict(&self, first: &(Kind, Place), second: &(Kind, Place)) -> Error {
        let common = if first.0 == Kind::Bytes || second.0 == Kind::Bytes { "String" } else { "Float64" };
        Error::schema(format!("{} holds {} here, but {} in {}", self.label(), second.0, first.0, first.1))
            .at(second.1.clone())
            .with_hint(format!(
                "to take both, make it {common} in {}, or List({common}) if it has several values",
                option("schema_overrides")
            ))
    }
}

impl Count {
    pub fn unit(self) -> usize {
        let (Self::Exactly(unit) | Self::MultipleOf(unit)) = self;
        unit
    }

    /// Returns the fewest items that a row takes, even a null one.
    pub fn least(self) -> usize {
        match self {
            Self::Exactly(count) => count,
            Self::MultipleOf(_) => 0,
        }
    }
}

impl Shape {
    /// Returns the memory that one value takes while it is decoded.
    pub fn value_bytes(&self) -> usize {
        match self.leaf.data_type() {
            DataType::Boolean => 1,
            leaf => leaf.primitive_width().unwrap_or(size_of::<u128>()),
        }
    }

    /// Returns the sizes that each of several bytes values may have, if numbers are read from bytes. They are the size
    /// of one item of the outermost List or Array, where it is fixed, and the size of one number.
    pub fn raw_item_bytes(&self) -> Option<[usize; 2]> {
        let len =
            |array: &DataType| if let DataType::FixedSizeList(_, len) = array { Some(*len as usize) } else { None };
        let inner = self.wrappers.iter().skip(1).map(len).product::<Option<usize>>().unwrap_or(1);
        let is_number = self.leaf.data_type().is_primitive() || *self.leaf.data_type() == DataType::Boolean;
        (is_number && !self.leaf.data_type().is_decimal()).then(|| [inner * self.value_bytes(), self.value_bytes()])
    }

    /// Returns the bytes of memory that even a null takes.
    pub fn least_row_bytes(&self) -> usize {
        let offsets = if self.wrappers.is_empty() { 1 } else { self.lists_per_cell * size_of::<i64>() };
        let cell = (self.values.least() * self.value_bytes()).max(offsets);
        self.steps.map_or(cell, |steps| (steps.least() * cell).max(size_of::<i64>()))
    }

    fn takes(&self, kind: Kind) -> bool {
        match self.leaf.data_type() {
            DataType::Null => false,
            DataType::Utf8 | DataType::LargeUtf8 | DataType::Utf8View => true,
            DataType::Binary | DataType::LargeBinary | DataType::BinaryView => kind == Kind::Bytes,
            DataType::Dictionary(..) => kind != Kind::Float,
            leaf if leaf.is_decimal() => kind != Kind::Float,
            _ => kind != Kind::Bytes || !self.wrappers.is_empty() || self.is_raw,
        }
    }

    /// Returns whether a user's choice of this type lets one feature have both kinds.
    pub fn mixes(&self, first: Kind, second: Kind) -> bool {
        match self.leaf.data_type() {
            DataType::Utf8 | DataType::LargeUtf8 | DataType::Utf8View => true,
            DataType::Float64 => first != Kind::Bytes && second != Kind::Bytes,
            _ => false,
        }
    }
}
