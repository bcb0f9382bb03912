//! Replaces the columns whose values change on their way into features, before the encoder sees them.

use std::sync::Arc;

use arrow_array::{ArrayRef, RecordBatch, new_empty_array};
use arrow_schema::{Field, FieldRef, Schema, SchemaRef};

use super::{EncodeOptions, Float64};
use crate::base::context::Context;
use crate::base::error::Result;
use crate::columns::arrays::new_batch;
use crate::columns::dtype::axes;
use crate::columns::structs;
use crate::records::example::form::{Storage, StoredForm, without_form};
use crate::records::example::{Kind, lower};

pub(super) struct StoredColumns {
    pub schema: SchemaRef,
    /// This is what is left of the form, for the columns of `schema`.
    pub form: StoredForm,
    /// A column that is replaced has its flat columns here, each with the part of its storage that changes values.
    changes: Vec<Option<Vec<(Field, Storage)>>>,
}

impl StoredColumns {
    pub fn new(schema: &Schema, options: &EncodeOptions, context: &Context) -> Result<Self> {
        let (mut form, mut fields, mut changes) = (StoredForm::of_fields(schema.fields())?, Vec::new(), Vec::new());
        for field in schema.fields() {
            let change_of = |leaf: Field| {
                let Storage { kind, tensor, encoding, .. } = form.get(leaf.name());
                let is_double = *axes(leaf.data_type()).1 == arrow_schema::DataType::Float64;
                let is_asked = options.encodings.contains_key(leaf.name())
                    || (is_double && options.doubles.float64 == Float64::Bytes);
                let is_new = |kind: &Kind| Kind::of_column(&leaf) != Some(*kind) && !leaf.data_type().is_null();
                let kind = kind.filter(|kind| encoding.is_none() && !is_asked && is_new(kind));
                (leaf, Storage { kind, tensor: tensor.filter(|_| !is_asked), ..Storage::default() })
            };
            let leaves = Vec::from_iter(structs::leaves(field)?.into_iter().map(change_of));
            if leaves.iter().all(|(_, change)| *change == Storage::default()) {
                fields.push(without_form(field));
                changes.push(None);
                continue;
            }
            for (leaf, change) in &leaves {
                if *change == Storage::default() {
                    fields.push(without_form(&Arc::new(leaf.clone())));
                    continue;
                }
                let lowered = lower(leaf, change, &new_empty_array(leaf.data_type()), context);
                for (name, column) in lowered.map_err(|bad| bad.of_column(leaf.name()))? {
                    let stored = Field::new(name, column.data_type().clone(), true);
                    if change.tensor.is_some() {
                        form.set(stored.name(), Storage { kind: Kind::of_column(&stored), ..Storage::default() });
                    }
                    fields.push(FieldRef::new(stored));
                }
            }
            changes.push(Some(leaves));
        }
        Ok(Self { schema: Arc::new(Schema::new(fields)), form, changes })
    }

    pub fn of(&self, batch: &RecordBatch, first_row: usize, context: &Context) -> Result<RecordBatch> {
        if self.changes.iter().all(Option::is_none) {
            return Ok(batch.clone());
        }
        let mut columns = Vec::<ArrayRef>::new();
        for (column, changes) in batch.columns().iter().zip(&self.changes) {
            let Some(changes) = changes else {
                columns.push(column.clone());
                continue;
            };
            for ((leaf, change), flat) in changes.iter().zip(structs::split(column)?) {
                let lowered = lower(leaf, change, &flat, context).map_err(|bad| bad.in_column(leaf.name(), first_row));
                columns.extend(lowered?.into_iter().map(|(_, column)| column));
            }
        }
        // The lists of a Struct's fields are built anew, so their items may be named otherwise than in the schema.
        let retyped =
            |(field, column): (&FieldRef, &ArrayRef)| Field::new(field.name(), column.data_type().clone(), true);
        let schema = Schema::new(Vec::from_iter(self.schema.fields().iter().zip(&columns).map(retyped)));
        Ok(new_batch(Arc::new(schema), columns, batch.num_rows())?)
    }
}
