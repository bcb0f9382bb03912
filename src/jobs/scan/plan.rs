//! A scan with its files listed and its schema agreed, ready to run in any process.

use std::collections::HashSet;
use std::sync::Arc;

use arrow_array::{RecordBatch, UInt32Array};
use arrow_schema::{Schema, SchemaRef};
use serde::{Deserialize, Serialize};

use super::added::{Added, Origin};
use super::batches::{Batches, ScanReader};
use super::{Found, Scan};
use crate::base::context::{Context, lock};
use crate::base::error::{Result, Warning, closest};
use crate::base::options::Options;
use crate::base::parallel::{Ordered, Task};
use crate::columns::batching::{RowOptions, projection};
use crate::columns::polars_types;
use crate::formats::registry;
use crate::interface::{Layout, PartReader, Planning, Reading};
use crate::io::input::Input;
use crate::io::source::splits;

/// Each input is one part. A format splits a part further, between threads, as it reads.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Plan {
    pub(super) format: String,
    pub(super) options: Options,
    pub parts: Arc<[Input]>,
    pub(super) layout: Layout,
    pub(super) added: Added,
    pub(super) rows: RowOptions,
    /// What planning warned of, which no run repeats.
    pub(super) warned: Vec<String>,
}

/// Narrows one run of a plan.
#[derive(Debug, Clone)]
pub(crate) struct Query {
    pub columns: Option<Vec<String>>,
    pub n_rows: Option<usize>,
    /// For each part, whether it is read.
    pub parts: Option<Vec<bool>>,
    /// Decoded bytes that may wait for the consumer.
    pub read_ahead: usize,
    /// The columns get types that Polars can take.
    pub is_for_polars: bool,
    /// The consumer keeps all batches.
    pub is_collected: bool,
}

impl Query {
    #[cfg(any(feature = "python", feature = "polars"))]
    pub fn for_polars() -> Self {
        Self { is_for_polars: true, ..Self::default() }
    }
}

impl Default for Query {
    fn default() -> Self {
        Self {
            columns: None,
            n_rows: None,
            parts: None,
            read_ahead: 128 << 20,
            is_for_polars: false,
            is_collected: false,
        }
    }
}

impl Scan {
    pub(crate) fn plan(&self, found: &Found, is_thorough: bool) -> Result<Plan> {
        let Found { listing, format, .. } = found;
        if self.options.split.is_none()
            && !self.keeps_splits_apart
            && listing.is_one_folder
            && let Some(warning) = splits::mixture(listing)
        {
            self.context.warn(warning);
        }
        let mut added = Added::new(&self.options, listing)?;
        let wanted: Option<Vec<_>> = self
            .rows
            .columns
            .as_ref()
            .map(|names| names.iter().filter(|name| !added.contains(name)).cloned().collect());
        let layout = format.layout(&Planning {
            may_prune: added.has_hive_keys(),
            ..self.planning(found, wanted.as_deref(), is_thorough)
        })?;
        added.settle_names(&layout.schema, self.options.hive_schema.as_deref())?;
        let plan = Plan {
            format: format.name().into(),
            options: self.format_options.clone(),
            parts: listing.inputs.as_slice().into(),
            layout,
            added,
            rows: self.rows.clone(),
            warned: lock(&self.context.warned).iter().map(ToString::to_string).collect(),
        };
        match self.options.shard {
            Some((index, count)) => plan.shard(index, count, &self.context),
            None => Ok(plan),
        }
    }
}

impl Plan {
    pub fn is_guess(&self) -> bool {
        self.layout.is_guess
    }

    /// Warns of the names in `columns` that the sample lacks, and that look like typing errors.
    pub fn warn_of_mistyped(&self, context: &Context) {
        let known = || self.layout.schema.fields().iter().map(|field| field.name().as_str());
        let present: HashSet<_> = known().collect();
        for name in self.rows.columns.iter().flatten() {
            if !present.contains(name.as_str())
                && !self.added.contains(name)
                && let Some(meant) = closest(name, known())
            {
                context.warn(format!(
                    "no sampled record has {name:?} (did you mean {meant:?}?), so all records are searched for it"
                ));
            }
        }
    }

    /// The schema of a run with `query`, and where each of its columns comes from.
    pub fn select(&self, query: &Query) -> Result<(SchemaRef, Vec<Origin>)> {
        let (schema, origins) = self.select_as_stored(query)?;
        if !query.is_for_polars {
            return Ok((schema, origins));
        }
        let schema = polars_types::schema(&schema).map_err(|error| match self.parts.first() {
            Some(first) => error.in_file(first.name()),
            None => error,
        });
        Ok((schema?, origins))
    }

    fn select_as_stored(&self, query: &Query) -> Result<(SchemaRef, Vec<Origin>)> {
        let (fields, origins): (Vec<_>, Vec<_>) =
            self.added.around(&self.layout.schema, &self.parts)?.into_iter().unzip();
        let all = Schema::new(fields);
        let Some(names) = query.columns.as_ref().or(self.rows.columns.as_ref()) else {
            return Ok((Arc::new(all), origins));
        };
        let positions = projection(&all, names)?;
        Ok((Arc::new(all.project(&positions)?), positions.iter().map(|&position| origins[position].clone()).collect()))
    }

    /// The columns that have one value for each part, with a row for each. There are none if leaving
    /// parts out would change other rows.
    #[cfg(feature = "python")]
    pub fn partitions(&self) -> Result<RecordBatch> {
        let (schema, origins) = self.select(&Query::for_polars())?;
        let counts_rows =
            self.rows.n_rows.is_some() || origins.iter().any(|origin| matches!(origin, Origin::RowIndex { .. }));
        let per_part = origins.into_iter().enumerate().filter(|_| !counts_rows);
        let (positions, values): (Vec<_>, _) = per_part
            .filter_map(|(position, origin)| match origin {
                Origin::PerPart(values) => Some((position, values)),
                // A null there may stand for an empty string too.
                Origin::StoredKey(_, values) if values.null_count() == 0 => Some((position, values)),
                _ => None,
            })
            .unzip();
        crate::columns::unify::batch(Arc::new(schema.project(&positions)?), values, self.parts.len())
    }

    /// As `select`, and what the format must read for it. The origins count in that.
    fn project(&self, query: &Query, context: &Context) -> Result<(SchemaRef, Vec<Origin>, Vec<usize>)> {
        let (schema, mut origins) = self.select(query)?;
        lock(&context.warned).extend(self.warned.iter().cloned().map(Warning));
        let mut projection = Vec::new();
        for origin in &mut origins {
            if let Origin::Data(position) | Origin::StoredKey(position, _) = origin {
                projection.push(std::mem::replace(position, projection.len()));
            }
        }
        Ok((schema, origins, projection))
    }

    pub fn take(&self, rows: &[u64], context: &Context) -> Result<RecordBatch> {
        let (schema, origins, projection) = self.project(&Query::default(), context)?;
        let reading = Reading {
            layout: &self.layout,
            options: &self.options,
            projection: &projection,
            is_selection: false,
            collected_bytes: None,
            n_rows: None,
            size: self.rows.size,
            context,
        };
        let (data, parts) = registry::by_name(&self.format)?.take(&reading, &self.parts, rows)?;
        let parts = parts.into();
        let columns = origins.iter().zip(schema.fields()).map(|(origin, field)| {
            origin.values(field, data.columns(), || UInt32Array::clone(&parts), rows.iter().copied())
        });
        crate::columns::unify::batch(schema.clone(), columns.collect::<Result<_>>()?, rows.len())
    }

    /// Batches as they are decoded, each with the number of its part.
    pub fn batches(&self, query: &Query, context: &Context) -> Result<Batches> {
        let (schema, origins, projection) = self.project(query, context)?;
        let n_rows = query.n_rows.into_iter().chain(self.rows.n_rows).min();
        let format = registry::by_name(&self.format)?;
        let has_spans_to_cut = !format.heeds_spans() && self.parts.iter().any(|input| input.span.is_some());
        let reading = Reading {
            layout: &self.layout,
            options: &self.options,
            projection: &projection,
            is_selection: query.columns.is_some(),
            collected_bytes: query.is_collected.then(|| self.parts.iter().filter_map(Input::size).sum()),
            n_rows: n_rows.filter(|_| !has_spans_to_cut),
            size: self.rows.size,
            context,
        };
        let mut open = format.reader(&reading)?;
        if query.is_for_polars {
            open = adapt_for_polars(open, &self.layout.schema.project(&projection)?, context)?;
        }
        let is_read = |part: usize| query.parts.as_ref().and_then(|parts| parts.get(part)) != Some(&false);
        let parts: Arc<[_]> =
            self.parts.iter().enumerate().map(|(part, input)| is_read(part).then(|| input.clone())).collect();
        let for_threads = Arc::clone(&parts);
        let context = context.for_waiting(n_rows.is_none() && self.parts.iter().any(Input::is_remote));
        let decoded = Ordered::new(parts.len(), query.read_ahead, &context, move |part| match &for_threads[part] {
            Some(input) => crate::interface::naming(input, open(input)),
            None => Ok(Box::new(std::iter::empty())),
        });
        let mut batches = Batches::new(schema, origins, parts, decoded, n_rows);
        batches.cuts_spans = has_spans_to_cut;
        Ok(batches)
    }

    pub fn reader(&self, query: &Query, context: &Context) -> Result<ScanReader> {
        let mut reader = ScanReader::new(self.batches(query, context)?, self.rows.size);
        reader.batches.joins_single_rows = self.parts.len() > 1;
        Ok(reader)
    }
}

/// Changes the batches of `open`, which have the schema `stored`, on the threads that decode them.
fn adapt_for_polars(open: PartReader, stored: &Schema, context: &Context) -> Result<PartReader> {
    let Some(adapter) = polars_types::Adapter::new(stored, context)?.map(Arc::new) else { return Ok(open) };
    Ok(Box::new(move |input| {
        let adapter = Arc::clone(&adapter);
        Ok(Box::new(open(input)?.map(move |task| -> Task<_> {
            let adapter = Arc::clone(&adapter);
            Box::new(task.map(move |batch| adapter.adapt(&batch?)))
        })))
    }))
}
