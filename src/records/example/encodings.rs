//! Reads features whose bytes are whole arrays, as the option `encodings` or a sidecar says.

use std::sync::Arc;

use arrow_array::ArrayRef;
use arrow_array::cast::AsArray;
use arrow_schema::{DataType, Field, FieldRef};

use super::spec::{ColumnSpec, Serialized};
use super::survey::FeatureStats;
use super::{Kind, Section};
use crate::base::error::{Error, Result};
use crate::base::hint::{self, option};
use crate::base::limits::Limits;
use crate::columns::arrays::{list_parts, with_items};
use crate::columns::dtype::{self, list_item, list_of};
use crate::columns::retype;
use crate::numpy::serialized::Encoding;
use crate::numpy::serialized::parse::parse_column;

impl ColumnSpec {
    /// Makes the column read its feature as arrays. Unless the user has given a type, the sample does.
    pub(super) fn set_encoding(
        &mut self,
        encoding: Encoding,
        stats: Option<&FeatureStats>,
        is_whole_record: bool,
    ) -> Result<()> {
        let refuse = |reason: String| Error::schema(format!("{} cannot be read as {encoding}: {reason}", self.label()));
        if let Some((kind, _)) = self.kind.as_ref().filter(|(kind, _)| *kind != Kind::Bytes) {
            return Err(refuse(format!("it holds {kind}")).with_hint(hint::check("encodings")));
        }
        let has_several = !is_whole_record && stats.is_some_and(|stats| stats.values.greatest() > 1);
        let lists = usize::from(self.section == Section::FeatureLists) + usize::from(has_several);
        if !self.declared {
            let arrays = stats.and_then(|stats| stats.bytes.contents.arrays.as_ref());
            let array = match (encoding, arrays.filter(|arrays| arrays.encoding == encoding)) {
                (Encoding::Raw, _) if has_several => Err("it has several values in a record"),
                (Encoding::Raw, _) => Ok(list_of(DataType::UInt8)),
                (_, None) => Err("no sampled value is one"),
                (_, Some(arrays)) => arrays.column_type().ok_or("its arrays have no plain dtype and rank in common"),
            };
            let hint = format!("check {}, or give its type in {}", option("encodings"), option("schema_overrides"));
            let array = array.map_err(|reason| refuse(reason.into()).with_hint(hint))?;
            self.field =
                Arc::new(Field::new(self.field.name(), (0..lists).fold(array, |inner, _| list_of(inner)), true));
        }
        self.is_raw = encoding == Encoding::Raw;
        self.serialized = (!self.is_raw).then_some(Serialized { encoding, lists });
        Ok(())
    }

    /// Returns how the feature holds arrays, if it does.
    pub(super) fn encoding(&self) -> Option<Encoding> {
        let holds_bytes = self.is_raw || matches!(self.kind, Some((Kind::Bytes, _)));
        let is_raw = || holds_bytes && self.shape().is_ok_and(|shape| shape.raw_item_bytes().is_some());
        self.serialized.map(|serialized| serialized.encoding).or_else(|| is_raw().then_some(Encoding::Raw))
    }

    /// Returns the field that the feature is decoded to, before any arrays in it are parsed.
    pub(super) fn stored_field(&self) -> FieldRef {
        let Some(Serialized { lists, .. }) = self.serialized else { return self.field.clone() };
        Arc::new(Field::new(self.field.name(), (0..lists).fold(DataType::BinaryView, |inner, _| list_of(inner)), true))
    }

    /// Turns values of the [stored field](Self::stored_field) into those of the column.
    pub(super) fn parse_arrays(&self, stored: ArrayRef, limits: &Limits) -> Result<ArrayRef> {
        let Some(Serialized { encoding, .. }) = self.serialized else { return Ok(stored) };
        let is_tensor = dtype::tensor_shape(&self.field)?.is_some();
        let parse = |values: &ArrayRef, target: &DataType| {
            let flattens = is_tensor || (self.declared && matches!(target, DataType::LargeList(_)));
            parse_column(values.as_binary_view(), encoding, target, flattens, limits)
        };
        let parsed = within_lists(&stored, &with_large_lists(self.field.data_type()), &parse).map_err(|error| {
            let is_guessed = !self.declared && error.kind() == crate::base::error::ErrorKind::Schema;
            let hint = format!(
                "{} infers from every record, and {} sets its type",
                option("infer_schema_length").unlimited(),
                option("schema_overrides")
            );
            if is_guessed { error.or_drift().with_hint(hint) } else { error }.about(self.label())
        })?;
        retype::array(&parsed, self.field.data_type(), limits)
    }
}

fn with_large_lists(data_type: &DataType) -> DataType {
    let inner = |item: &FieldRef| dtype::item(with_large_lists(item.data_type()));
    match data_type {
        DataType::List(item) | DataType::LargeList(item) => DataType::LargeList(inner(item)),
        DataType::FixedSizeList(item, len) => DataType::FixedSizeList(inner(item), *len),
        other => other.clone(),
    }
}

/// Applies `parse` to the values inside the lists of `stored`, for which `target` has Lists too.
fn within_lists(
    stored: &ArrayRef,
    target: &DataType,
    parse: &dyn Fn(&ArrayRef, &DataType) -> Result<ArrayRef>,
) -> Result<ArrayRef> {
    let Some((values, _)) = list_parts(stored) else { return parse(stored, target) };
    let item =
        list_item(target).ok_or_else(|| Error::schema("it has several arrays in a record, which need a List"))?;
    let lists = with_items(stored, item.clone(), within_lists(&values, item.data_type(), parse)?)?;
    Ok(arrow_cast::cast_with_options(&lists, target, &crate::columns::arrays::STRICT)?)
}
