//! Scans and reports for formats whose files are read from start to end, each as a stream of batches.

use std::sync::Arc;

use arrow_array::{Array, RecordBatch};
use arrow_schema::SchemaRef;
use serde::{Deserialize, Serialize};

use super::agreement::{self, Agreement};
use super::report::{FeatureReport, FileReport, Report};
use super::{Format, Layout, PartReader, Planning, Reading, naming};
use crate::base::context::Context;
use crate::base::error::Result;
use crate::base::parallel::{Ordered, Task};
use crate::columns::arrays::logical_bytes;
use crate::columns::batching::BatchSize;
use crate::columns::dtype;
use crate::columns::show::show_cell;
use crate::columns::unify::{self, Typing};
use crate::io::input::{Input, Pass};

const REPORT_BUDGET: usize = 64 << 20;

pub(crate) type Batches = Box<dyn Iterator<Item = Result<RecordBatch>> + Send>;

/// Opens one file.
pub(crate) trait Open:
    Fn(&Input, Pass, &Context) -> Result<(SchemaRef, Batches)> + Send + Sync + 'static
{
}

impl<F: Fn(&Input, Pass, &Context) -> Result<(SchemaRef, Batches)> + Send + Sync + 'static> Open for F {}

/// The options of a format that has none.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct NoOptions {}

/// `is_inferred` says that types come from values, so that those of several files may widen.
pub(crate) fn layout(name: &str, planning: &Planning, is_inferred: bool, open: impl Open) -> Result<Layout> {
    planning.options.parse::<NoOptions>(&format!("reading {name}"))?;
    agreement::layout(planning, |input, context| {
        let (schema, _) = open(input, Pass::Peek, context)?;
        let typing = if is_inferred { Typing::Inferred } else { Typing::Declared };
        Ok(schema.fields().iter().map(|field| (Arc::unwrap_or_clone(field.clone()), typing)).collect())
    })
}

pub(crate) fn reader(reading: &Reading, open: impl Open) -> Result<PartReader> {
    let agreement = Agreement::new(reading.layout)?;
    let schema = Arc::new(agreement.schema.project(reading.projection)?);
    let (projection, max_bytes, context) = (reading.projection.to_vec(), reading.size.bytes, reading.context.clone());
    Ok(Box::new(move |input| {
        let (own, batches) = open(input, Pass::Last, &context)?;
        let chosen = agreement.choose_in(&own, &projection)?;
        let (schema, limits) = (schema.clone(), context.limits);
        let slices = move |batch: Result<RecordBatch>| -> Result<Vec<RecordBatch>> {
            let batch = batch?;
            crate::columns::arrays::check_schema(&own, &batch)?;
            let rows = batch.num_rows();
            // Nulls have no bytes behind their count.
            limits.check_expansion(rows, logical_bytes(&batch), "a batch")?;
            let batch = unify::batch(
                schema.clone(),
                chosen.iter().map(|&column| batch.column(column).clone()).collect(),
                rows,
            )?;
            let step = (max_bytes / (logical_bytes(&batch) / rows.max(1)).max(1)).max(1);
            Ok((0..rows).step_by(step).map(|start| batch.slice(start, step.min(rows - start))).collect())
        };
        Ok(Box::new(batches.map(slices).map(|slices| -> Task<_> {
            Box::new(
                slices.map_or_else(|error| vec![Err(error)], |slices| slices.into_iter().map(Ok).collect()).into_iter(),
            )
        })))
    }))
}

/// Reads every row.
pub(crate) fn inspect(format: &(impl Format + ?Sized), planning: &Planning) -> Result<Report> {
    let layout = format.layout(planning)?;
    let (name, schema, projection) = (format.name(), &layout.schema, Vec::from_iter(0..layout.schema.fields().len()));
    let (options, context) = (planning.options, planning.context);
    let open = format.reader(&Reading {
        layout: &layout,
        options,
        projection: &projection,
        is_selection: false,
        collected_bytes: None,
        n_rows: None,
        size: BatchSize::default(),
        context,
    })?;
    let file = |input: &Input| FileReport {
        path: input.name().to_string(),
        compression: "none".into(),
        bytes: input.size(),
        records: 0,
    };
    let feature = |field: &arrow_schema::FieldRef| FeatureReport {
        name: field.name().clone(),
        dtype: dtype::name(field.data_type()),
        ..FeatureReport::default()
    };
    let (files, features) = (planning.inputs.iter().map(file).collect(), schema.fields().iter().map(feature).collect());
    let (mut report, inputs) =
        (Report { format: name.into(), files, features, ..Report::default() }, planning.inputs.to_vec());
    for next in Ordered::new(inputs.len(), REPORT_BUDGET, planning.context, move |part| {
        naming(&inputs[part], open(&inputs[part]))
    }) {
        let (part, batch) = next?;
        report.records += batch.num_rows() as u64;
        report.files[part].records += batch.num_rows() as u64;
        for (feature, column) in report.features.iter_mut().zip(batch.columns()) {
            feature.present += (column.len() - column.logical_null_count()) as u64;
            if feature.sample.is_none() && feature.present > 0 {
                feature.sample = Some(show_cell(
                    column,
                    column.logical_nulls().and_then(|nulls| nulls.valid_indices().next()).unwrap_or(0),
                ));
            }
        }
    }
    Ok(report)
}
