//! Encodes columns as Examples, SequenceExamples or raw records.

mod doubles;
mod feature_spec;
mod options;
mod payloads;
mod plan;
mod records;
mod stored_columns;

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex};

use arrow_array::RecordBatch;
use arrow_schema::{FieldRef, Schema};

use super::{RecordType, Section, StoredForm, StoredSchema};
use crate::base::context::Context;
use crate::base::error::{Error, Result, list_some};
use crate::base::hint::{self, option};
use crate::base::sync::lock;
use crate::columns::structs;
pub use doubles::Float64;
pub use feature_spec::FeatureSpec;
pub(crate) use options::{DoubleOptions, EncodeOptions, double_setters, encode_setters};
use payloads::Payloads;
use plan::Plan;
use stored_columns::StoredColumns;

/// Rows are encoded this many at a time, which keeps their payloads in the cache.
const STEP_ROWS: usize = 1024;

/// Encodes rows as records. All threads of a write share it.
pub(crate) struct RecordEncoder {
    columns: StoredColumns,
    plan: Plan,
    /// The features whose values were rounded.
    rounded: Mutex<BTreeSet<String>>,
    warns_of_rounding: bool,
    context: Context,
}

impl RecordEncoder {
    /// Refuses a schema that records cannot hold.
    pub fn new(schema: &Schema, options: &EncodeOptions, context: &Context) -> Result<Self> {
        let columns = StoredColumns::new(schema, options, context)?;
        Ok(Self {
            plan: Plan::new(&columns.schema, &columns.form, options, context)?,
            columns,
            rounded: Mutex::default(),
            warns_of_rounding: options.doubles.float64 == Float64::Warn,
            context: context.clone(),
        })
    }

    /// Returns about how many bytes a row takes beyond its values.
    pub fn row_overhead(&self) -> usize {
        24 + self.plan.features.iter().map(|feature| feature.key_field.len() + 8).sum::<usize>()
    }

    pub fn feature_specs(&self) -> Vec<FeatureSpec> {
        self.plan.features.iter().filter_map(FeatureSpec::of).collect()
    }

    /// Notes in the [`feature_specs`](Self::feature_specs) which of them have nulls in these rows.
    pub fn note_nulls(&self, batch: &RecordBatch, first_row: usize, specs: &mut [FeatureSpec]) -> Result<()> {
        let stored = self.columns.of(batch, first_row, &self.context)?;
        let flat = stored.columns().iter().map(structs::split).collect::<Result<Vec<_>>>()?.concat();
        let with_kind = self.plan.features.iter().zip(&flat).filter(|(feature, _)| feature.kind.is_some());
        with_kind.zip(specs).for_each(|((_, column), spec)| spec.note_nulls(column));
        Ok(())
    }

    /// Returns the schema for a sidecar, or `None` for raw records, whose content is unknown. Unless this encoder
    /// `has_seen_all` rows, any double may have been rounded.
    pub fn stored_schema(&self, has_seen_all: bool) -> Option<StoredSchema> {
        if self.plan.record_type == RecordType::Raw {
            return None;
        }
        let mut rounded = lock(&self.rounded).clone();
        let doubles = self.plan.features.iter().filter(|feature| feature.float64.is_some() && !feature.is_raw());
        rounded.extend(doubles.filter(|_| !has_seen_all).map(|feature| feature.name.clone()));
        let restore = |field: &FieldRef| Arc::new(doubles::as_floats(field, field.name(), &rounded));
        let mut form = StoredForm::default();
        self.plan.features.iter().for_each(|feature| form.set(&feature.name, feature.storage()));
        Some(StoredSchema::new(self.plan.record_type, &Vec::from_iter(self.plan.restored.iter().map(restore)), form))
    }

    /// Calls `put` for each row, with the length of its record and a function that appends it to a buffer.
    pub fn encode(
        &self,
        batch: &RecordBatch,
        first_row: usize,
        mut put: impl FnMut(usize, &mut dyn FnMut(&mut Vec<u8>)),
    ) -> Result<()> {
        let max_bytes = self.context.limits.max_record_bytes;
        let mut put = |row: usize, len: usize, append: &mut dyn FnMut(&mut Vec<u8>)| {
            if len as u64 > max_bytes {
                let message = format!(
                    "row {}: its record would take {len} bytes, over the limit of {max_bytes}",
                    first_row + row
                );
                return Err(Error::unsupported(message).with_hint(hint::limit("max_record_bytes")));
            }
            put(len, append);
            Ok(())
        };
        if self.plan.record_type == RecordType::Raw {
            return records::raw(batch, first_row, put);
        }
        let batch = self.columns.of(batch, first_row, &self.context)?;
        for start in (0..batch.num_rows()).step_by(STEP_ROWS) {
            let rows = batch.slice(start, STEP_ROWS.min(batch.num_rows() - start));
            let payloads = self.payloads(&rows, first_row + start)?;
            let has_lists = self.plan.record_type == RecordType::SequenceExample;
            records::examples(&payloads, rows.num_rows(), has_lists, |row, len, append| put(start + row, len, append))?;
        }
        Ok(())
    }

    /// Returns the payloads of each feature, in the order in which they are written.
    fn payloads(&self, rows: &RecordBatch, first_row: usize) -> Result<Vec<Payloads<'_>>> {
        let (mut flat, mut of_nulls) = (Vec::new(), Vec::new());
        for (field, column) in rows.schema_ref().fields().iter().zip(rows.columns()) {
            structs::find_structs_of_nulls(field.name(), column, &mut of_nulls)?;
            flat.extend(structs::split(column)?);
        }
        let one = |&index: &usize| {
            let feature = &self.plan.features[index];
            let payloads =
                Payloads::new(feature, &flat[index]).map_err(|bad| bad.in_column(&feature.name, first_row))?;
            if payloads.is_rounded {
                lock(&self.rounded).insert(feature.name.clone());
            }
            Ok(payloads)
        };
        let mut all = self.plan.order.iter().map(one).collect::<Result<Vec<_>>>()?;
        for (name, present) in of_nulls {
            let Some(feature) = self.plan.struct_markers.iter().find(|feature| feature.name == name) else {
                let message = format!(
                    "column {name:?} has a Struct of nulls, and another column has the name that would mark it"
                );
                return Err(Error::schema(message).with_hint("rename one of them"));
            };
            let is_before = |other: &Payloads| other.feature.section == Section::Context && other.feature.key < name;
            all.insert(all.partition_point(is_before), Payloads::kindless(feature, present));
        }
        Ok(all)
    }

    /// Gives the warning that was asked for, once for all its columns.
    pub fn finish(&self) {
        let rounded = lock(&self.rounded);
        if self.warns_of_rounding && !rounded.is_empty() {
            self.context.warn(format!(
                "Float64 values of {} were rounded to Float32; {} keeps them",
                list_some(rounded.iter().map(|name| format!("{name:?}")), rounded.len()),
                option("float64").variant("bytes")
            ));
        }
    }
}
