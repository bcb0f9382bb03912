//! A split of a TFDS folder behind the format trait: TFRecord, with the types of `features.json`.

use std::collections::HashSet;
use std::ops::Range;
use std::sync::Arc;

use arrow_array::RecordBatch;
use arrow_schema::{DataType, Field, Schema, SchemaRef};
use serde::{Deserialize, Serialize};

use super::features::{self, Column, Sampled};
use crate::base::context::Context;
use crate::base::error::{Error, Result};
use crate::base::limits::Limits;
use crate::base::options::Options;
use crate::base::parallel::Task;
use crate::columns::{dtype, structs, unify};
use crate::formats::tfrecord::format::{Details as RecordDetails, TfRecord};
use crate::formats::tfrecord::{ReadOptions, RecordType, Strings};
use crate::interface::report::Report;
use crate::interface::{Format, Layout, PartReader, Planning, Reading};
use crate::io::input::{Input, Span};
use crate::io::output::{WriteSummary, Writing};

pub(crate) struct Tfds;

#[derive(Serialize, Deserialize)]
struct Details {
    stored: Layout,
    /// Each with the positions of its features in `stored`. One with no leaves is given as it is stored.
    columns: Vec<(Column, Vec<usize>)>,
}

/// Turns batches of stored features into the projected columns.
struct Assembly {
    schema: SchemaRef,
    columns: Vec<Column>,
    limits: Limits,
}

impl Assembly {
    fn batch(&self, stored: &RecordBatch) -> Result<RecordBatch> {
        let (mut features, mut arrays) = (stored.columns(), Vec::new());
        for Column { field, leaves } in &self.columns {
            let mut next = |count: usize| features.split_off(..count).unwrap_or_default();
            let flat = leaves
                .iter()
                .map(|leaf| leaf.decode(next(leaf.stored().len()), &self.limits))
                .collect::<Result<Vec<_>>>()?;
            arrays.push(if leaves.is_empty() { next(1)[0].clone() } else { structs::assemble(field, &flat)? });
        }
        unify::batch(self.schema.clone(), arrays, stored.num_rows())
    }
}

/// Runs `read` on the stored features that the projection needs.
fn with_stored<T>(reading: &Reading, read: impl FnOnce(&Reading) -> Result<T>) -> Result<(T, Assembly)> {
    let Details { stored, columns } = reading.layout.details()?;
    let (columns, features): (_, Vec<_>) = reading.projection.iter().map(|&column| columns[column].clone()).unzip();
    let assembly = Assembly {
        schema: Arc::new(reading.layout.schema.project(reading.projection)?),
        columns,
        limits: reading.context.limits,
    };
    Ok((read(&Reading { layout: &stored, projection: &features.concat(), ..*reading })?, assembly))
}

impl Format for Tfds {
    fn name(&self) -> &str {
        "tfds"
    }

    fn extensions(&self) -> Vec<String> {
        Vec::new()
    }

    /// Its folder tells, and no file.
    fn sniff(&self, _: &[u8]) -> bool {
        false
    }

    fn layout(&self, planning: &Planning) -> Result<Layout> {
        let (mut options, asked): (_, ReadOptions) =
            (planning.options.clone(), planning.options.parse("reading TFDS")?);
        if asked.columns.record_type != RecordType::Auto || asked.names_types() {
            return Err(Error::invalid("a TFDS folder has its own types")
                .with_hint("`format=\"tfrecord\"` reads its features as they are stored"));
        }
        options.set(&asked.clone().with_record_type(RecordType::Example));
        let inferred = TfRecord.layout(&Planning { options: &options, columns: None, ..*planning })?;
        let mut details: RecordDetails = inferred.details()?;
        let sampled = |key: &str| {
            let names = [key.into(), format!("{key}/ragged_flat_values")];
            let Some(spec) = details.records.columns.iter().find(|spec| names.contains(&spec.feature)) else {
                return Sampled::Other;
            };
            match dtype::list_item(spec.field.data_type()).unwrap_or(&spec.field).data_type() {
                DataType::Utf8View => Sampled::Text,
                _ if spec.has_invalid_utf8 => Sampled::NotUtf8,
                _ => Sampled::Other,
            }
        };
        let described = planning.root.map(|folder| {
            features::columns(folder, &sampled, asked.columns.strings == Strings::Never, planning.context)
        });

        let (mut columns, mut used) = (Vec::new(), HashSet::new());
        for column in described.transpose()?.flatten().unwrap_or_default() {
            let stored = column.leaves.iter().flat_map(|leaf| leaf.stored());
            let positions = stored
                .map(|(key, data_type)| details.records.require(&key, data_type, "features.json"))
                .collect::<Result<Vec<_>>>()?;
            if details.records.has_records
                && positions.iter().any(|&position| position >= inferred.schema.fields().len())
            {
                planning.context.warn(format!(
                    "no sampled record has all the features of {:?}; what is absent is null",
                    column.field.name()
                ));
            }
            if !positions.iter().all(|&position| used.insert(position)) {
                return Err(Error::schema(format!(
                    "features.json describes a part of {:?} twice",
                    column.field.name()
                )));
            }
            columns.push((column, positions));
        }
        for (position, field) in
            inferred.schema.fields().iter().enumerate().filter(|(position, _)| !used.contains(position))
        {
            columns.push((Column { field: Field::clone(field), leaves: Vec::new() }, vec![position]));
        }
        if !used.is_empty() {
            columns.sort_by(|(a, _), (b, _)| a.field.name().cmp(b.field.name()));
        }
        let schema = Schema::new(columns.iter().map(|(column, _)| column.field.clone()).collect::<Vec<_>>());
        let stored = Layout::new(details.records.schema(), inferred.is_guess, &details)?;
        Layout::new(Arc::new(schema), inferred.is_guess, &Details { stored, columns })
    }

    fn reader(&self, reading: &Reading) -> Result<PartReader> {
        let (open, assembly) = with_stored(reading, |reading| TfRecord.reader(reading))?;
        let assembly = Arc::new(assembly);
        Ok(Box::new(move |input| {
            let assembly = Arc::clone(&assembly);
            Ok(Box::new(open(input)?.map(move |task| -> Task<_> {
                let assembly = Arc::clone(&assembly);
                Box::new(task.map(move |stored| assembly.batch(&stored?)))
            })))
        }))
    }

    fn heeds_spans(&self) -> bool {
        true
    }

    fn span(&self, input: &Input, bytes: Range<u64>, options: &Options, context: &Context) -> Result<Option<Span>> {
        TfRecord.span(input, bytes, options, context)
    }

    fn count(&self, planning: &Planning) -> Result<Report> {
        Ok(Report { format: self.name().into(), ..TfRecord.count(planning)? })
    }

    fn verify(&self, planning: &Planning, fault: &mut dyn FnMut(Error)) -> Result<u64> {
        TfRecord.verify(planning, fault)
    }

    fn take(&self, reading: &Reading, inputs: &[Input], rows: &[u64]) -> Result<(RecordBatch, Vec<u32>)> {
        let ((stored, parts), assembly) = with_stored(reading, |reading| TfRecord.take(reading, inputs, rows))?;
        Ok((assembly.batch(&stored)?, parts))
    }

    fn write(&self, _: Writing) -> Result<WriteSummary> {
        Err(Error::unsupported("TFDS folders cannot be written"))
    }
}
