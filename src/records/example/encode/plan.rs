//! Decides which feature each column becomes.

use std::collections::HashSet;
use std::sync::Arc;

use arrow_schema::{DataType, Field, FieldRef, Schema};

use super::{EncodeOptions, Float64};
use crate::base::context::Context;
use crate::base::error::{Error, Result, with_closest};
use crate::base::hint::{self, option};
use crate::base::wire::put_header;
use crate::columns::dtype::{self, axes, list_item};
use crate::columns::structs;
use crate::numpy::serialized::Encoding;
use crate::numpy::serialized::write::Serializer;
use crate::records::example::canonical::FIRST;
use crate::records::example::form::{self, Storage, StoredForm};
use crate::records::example::kinds::RAW_COLUMN;
use crate::records::example::{Kind, RecordType, Section};

#[derive(Default)]
pub(super) struct Plan {
    /// This is never `Auto`.
    pub record_type: RecordType,
    /// There is one feature for each flat column.
    pub features: Vec<Feature>,
    /// These positions in `features` list the context by name, and then the feature lists.
    pub order: Vec<usize>,
    /// Each struct has a kindless feature of its own name, for the rows in which all its fields are null.
    pub struct_markers: Vec<Feature>,
    /// The columns as a reader can give them back.
    pub restored: Vec<FieldRef>,
}

pub(super) struct Feature {
    /// The name of its flat column.
    pub name: String,
    pub key: String,
    /// The key as a field of its map entry.
    pub key_field: Vec<u8>,
    pub section: Section,
    /// This is `None` for a column of only nulls.
    pub kind: Option<Kind>,
    /// Only a column of Float64 has this.
    pub float64: Option<Float64>,
    pub arrays: Option<Arrays>,
    /// A null step is written as an empty list, and not as a step with no kind.
    pub has_empty_steps: bool,
    pub shape: Vec<Option<usize>>,
}

/// Says how a feature holds whole arrays as values of bytes.
pub(super) struct Arrays {
    pub encoding: Encoding,
    pub serializer: Serializer,
    /// The outermost List of the column, or of a step, holds several arrays.
    pub has_several: bool,
}

impl Plan {
    pub fn new(schema: &Schema, form: &StoredForm, options: &EncodeOptions, context: &Context) -> Result<Self> {
        let is_described = |name: &str| form.get(name) != Storage::default();
        let lone = match schema.fields().as_ref() {
            [only] => Some((only.name(), restore(only).data_type().clone())),
            _ => None,
        };
        let is_raw = match (options.record_type, lone) {
            (RecordType::Raw, Some((_, lone))) if lone.is_binary() || lone.is_string() => true,
            (RecordType::Raw, _) => {
                return Err(Error::schema("raw records need exactly one column, of Binary or String"));
            }
            (RecordType::Auto, Some((name, lone))) if options.encodings.is_empty() => {
                name == RAW_COLUMN && lone.is_binary() && !options.is_never_raw && !is_described(name)
            }
            _ => false,
        };
        if is_raw && !options.feature_lists.is_empty() {
            return Err(Error::invalid("raw records have no feature lists").with_hint(hint::remove("feature_lists")));
        }
        if is_raw && !options.encodings.is_empty() {
            return Err(Error::invalid("raw records are written as they are").with_hint(hint::remove("encodings")));
        }
        if is_raw {
            return Ok(Self { record_type: RecordType::Raw, ..Self::default() });
        }

        let mut leaves = Vec::new();
        for field in schema.fields() {
            let is_named =
                |leaf: &Field| options.feature_lists.iter().any(|name| name == field.name() || name == leaf.name());
            leaves.extend(structs::leaves(field)?.into_iter().map(|leaf| (is_named(&leaf), leaf)));
        }
        let exists = |name: &&String| {
            schema.field_with_name(name).is_ok() || leaves.iter().any(|(_, leaf)| leaf.name() == *name)
        };
        if let Some(name) = options.feature_lists.iter().find(|name| !exists(name)) {
            return Err(Error::schema(format!("there is no column {name:?}")).with_hint(hint::check("feature_lists")));
        }
        let flat_names = || leaves.iter().map(|(_, leaf)| leaf.name().as_str());
        if let Some(name) = options.encodings.keys().find(|name| !flat_names().any(|known| known == *name)) {
            let message = format!("there is no column {}, or it is a Struct", with_closest(name, flat_names()));
            return Err(Error::schema(message).with_hint(hint::check("encodings")));
        }
        let encoding_of = |leaf: &Field| options.encodings.get(leaf.name()).copied().or(form.get(leaf.name()).encoding);
        // Arrays around one List divide a flat feature, if it was read so.
        let is_divided = |leaf: &Field| {
            let (axes, _) = axes(leaf.data_type());
            is_described(leaf.name())
                && axes.first() != Some(&None)
                && axes.iter().filter(|it| it.is_none()).count() == 1
        };
        let needs_steps = |(is_named, leaf): &(bool, Field)| {
            *is_named
                || form.get(leaf.name()).section == Section::FeatureLists
                || (encoding_of(leaf).is_none() && form::needs_steps(leaf.data_type()) && !is_divided(leaf))
        };
        let record_type = match (options.record_type, leaves.iter().find(|leaf| needs_steps(leaf))) {
            (RecordType::Example, Some((_, leaf))) => {
                let message = format!("column {:?} needs a feature list, which an Example lacks", leaf.name());
                return Err(Error::schema(message).with_hint(format!(
                    "{} has them",
                    option("record_type").variant("sequence_example").for_output()
                )));
            }
            (RecordType::SequenceExample, _) | (_, Some(_)) => RecordType::SequenceExample,
            _ => RecordType::Example,
        };

        let (mut features, mut keys) = (Vec::new(), HashSet::new());
        for entry @ (_, leaf) in &leaves {
            let storage = form.get(leaf.name());
            let is_list_of_arrays = matches!(axes(leaf.data_type()).0[..], [None, Some(_), ..]);
            let may_have_steps = record_type == RecordType::SequenceExample && !is_described(leaf.name());
            let feature = match encoding_of(leaf) {
                // A column of nulls is never written, whatever its form.
                _ if leaf.data_type().is_null() && is_described(leaf.name()) => {
                    Feature::new(leaf, false, options.doubles.float64)
                }
                Some(encoding) => Feature::of_arrays(leaf, needs_steps(entry), storage.has_several, encoding, context),
                None if is_divided(leaf) && !needs_steps(entry) => {
                    let flat = dtype::list_of(axes(leaf.data_type()).1.clone());
                    Feature::new(&Field::new(leaf.name(), flat, true), false, options.doubles.float64)
                }
                None => Feature::new(
                    leaf,
                    needs_steps(entry) || (is_list_of_arrays && may_have_steps),
                    options.doubles.float64,
                ),
            };
            let mut feature = feature.map_err(|error| error.about(format!("column {:?}", leaf.name())))?;
            feature.has_empty_steps = storage.has_empty_steps;
            if let Some(key) = storage.key.filter(|_| feature.section == storage.section) {
                (feature.key_field, feature.key) = (key_field(&key), key);
            }
            if !keys.insert((feature.section as u8, feature.key.clone())) {
                return Err(Error::schema(format!("two columns would be the feature {:?}", feature.key)));
            }
            features.push(feature);
        }
        let mut names = HashSet::new();
        if let Some(name) = flat_names().find(|name| !names.insert(*name)) {
            return Err(Error::schema(format!("two columns would be the feature {name:?}")));
        }
        let mut order: Vec<_> = (0..features.len()).collect();
        order.sort_by_key(|&index| (features[index].section as u8, &features[index].key));
        let restored = |field: &FieldRef| match features.iter().find(|feature| feature.name == *field.name()) {
            Some(Feature { arrays: Some(Arrays { encoding: Encoding::Raw, .. }), section, .. }) => {
                Arc::new(without_lost_axes(restore(field), *section))
            }
            _ => Arc::new(restore(field)),
        };
        let restored = if features.iter().all(|feature| feature.arrays.is_none()) {
            schema.fields().iter().map(|field| Arc::new(restore(field))).collect()
        } else {
            schema.fields().iter().map(restored).collect()
        };
        let free =
            schema.fields().iter().flat_map(|field| structs::paths(field)).filter(|name| !names.contains(&**name));
        let marker = |name| Feature::new(&Field::new(name, DataType::Null, true), false, options.doubles.float64);
        let struct_markers = free.map(marker).collect::<Result<_>>()?;
        Ok(Self { record_type, features, order, struct_markers, restored })
    }
}

fn key_field(key: &str) -> Vec<u8> {
    let mut field = Vec::new();
    put_header(&mut field, FIRST, key.len());
    field.extend(key.bytes());
    field
}

fn has_dictionary(data_type: &DataType) -> bool {
    matches!(data_type, DataType::Dictionary(..))
        || list_item(data_type).is_some_and(|item| has_dictionary(item.data_type()))
}

fn restore(field: &Field) -> Field {
    fn readable(data_type: &DataType) -> DataType {
        match data_type {
            DataType::FixedSizeBinary(_) => DataType::BinaryView,
            DataType::Dictionary(_, values) if !values.is_string() => readable(values),
            other => dtype::map_children(other, restore),
        }
    }
    match readable(field.data_type()) {
        // An extension type, such as a UUID, holds only over its own storage.
        DataType::BinaryView if *field.data_type() != DataType::BinaryView => {
            Field::new(field.name(), DataType::BinaryView, true)
        }
        data_type => field.clone().with_data_type(data_type),
    }
}

/// Makes one flat List of an array with several axes of any length, since raw bytes do not keep a shape.
fn without_lost_axes(field: Field, section: Section) -> Field {
    let (axes, values) = axes(field.data_type());
    let has_steps = section == Section::FeatureLists;
    let mut inner = axes.iter().skip(usize::from(has_steps));
    // A reader takes Arrays around a List, but not within a step.
    let is_kept = if has_steps {
        inner.skip(1).all(Option::is_some)
    } else {
        inner.by_ref().filter(|axis| axis.is_none()).count() < 2
    };
    let flat = (0..=usize::from(has_steps)).fold(values.clone(), |inner, _| dtype::list_of(inner));
    if is_kept { field } else { Field::new(field.name(), flat, true) }
}

impl Feature {
    fn of_arrays(
        field: &Field,
        has_steps: bool,
        has_several: bool,
        encoding: Encoding,
        context: &Context,
    ) -> Result<Self> {
        let (mut array, mut stored) = (field, DataType::BinaryView);
        for _ in 0..usize::from(has_steps) + usize::from(has_several) {
            array =
                list_item(array.data_type()).ok_or_else(|| Error::schema("a feature list needs a List or an Array"))?;
            stored = dtype::list_of(stored);
        }
        let (axes, values) = axes(array.data_type());
        let is_plain = values.is_integer() || values.is_floating() || *values == DataType::Boolean;
        let is_bytes = (values.is_string() || values.is_binary()) && !has_dictionary(array.data_type());
        if !(is_plain || is_bytes) || axes.contains(&Some(0)) {
            let name = dtype::name(field.data_type());
            return Err(Error::schema(format!("{name} cannot be written as {encoding}; cast it to numbers or text")));
        }
        let arrays = Some(Arrays { encoding, serializer: Serializer::new(array, encoding, context)?, has_several });
        Ok(Self { arrays, ..Self::new(&Field::new(field.name(), stored, true), has_steps, Float64::Auto)? })
    }

    fn new(field: &Field, has_steps: bool, float64: Float64) -> Result<Self> {
        use DataType::*;
        let refuse =
            |reason: &str| Error::schema(format!("{} cannot be written: {reason}", dtype::name(field.data_type())));
        let (mut shape, leaf) = axes(field.data_type());
        if shape.contains(&Some(0)) {
            return Err(refuse("an Array needs a width of at least one"));
        }
        let is_scalar = shape.is_empty();
        if has_steps && is_scalar {
            return Err(refuse("a feature list needs a List or an Array"));
        }
        shape.drain(..usize::from(has_steps));
        if shape.iter().skip(1).any(Option::is_none) {
            return Err(refuse("records hold no more than two levels of List"));
        }
        if let Some(tensor) = dtype::tensor_shape(field)?
            && !has_steps
            && shape.len() == 1
        {
            shape = tensor.into_iter().map(Some).collect();
        }
        let kind = match leaf {
            Null if is_scalar || (has_steps && shape.is_empty()) => None,
            Float64 if float64 == super::Float64::Bytes => Some(Kind::Bytes),
            _ => Some(
                Kind::of(leaf)
                    .ok_or_else(|| refuse("no kind of feature holds such values; cast it or leave it out"))?,
            ),
        };
        let section = Section::BOTH[usize::from(has_steps)];
        Ok(Self {
            name: field.name().clone(),
            key: field.name().clone(),
            key_field: key_field(field.name()),
            section,
            has_empty_steps: false,
            kind,
            float64: (*leaf == Float64).then_some(float64),
            arrays: None,
            shape,
        })
    }

    pub fn is_raw(&self) -> bool {
        self.float64 == Some(Float64::Bytes)
    }

    pub fn storage(&self) -> Storage {
        Storage {
            key: Some(self.key.clone()),
            section: self.section,
            encoding: self.arrays.as_ref().map(|arrays| arrays.encoding).or(self.is_raw().then_some(Encoding::Raw)),
            has_several: self.arrays.as_ref().is_some_and(|arrays| arrays.has_several),
            has_empty_steps: self.has_empty_steps,
            ..Storage::default()
        }
    }
}
