//! A scan with its files listed and its schema agreed, ready to run in any process.

use std::sync::Arc;

use arrow_schema::{Schema, SchemaRef};
use serde::{Deserialize, Serialize};

use super::added::{Added, Origin};
use super::batches::{Batches, ScanReader};
use super::{Found, Scan};
use crate::batching::{RowOptions, projection};
use crate::context::{Context, lock};
use crate::error::{Result, Warning};
use crate::format::{self, Layout, Reading};
use crate::options::Options;
use crate::parallel::Ordered;
use crate::source::Input;

/// Each input is one part. A format splits a part further, between threads, as it reads.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Plan {
    format: String,
    options: Options,
    parts: Arc<[Input]>,
    layout: Layout,
    added: Added,
    rows: RowOptions,
    /// What planning warned of, which no run repeats.
    warned: Vec<String>,
}

/// Narrows one run of a plan.
#[derive(Debug, Clone)]
pub(crate) struct Query {
    pub columns: Option<Vec<String>>,
    pub n_rows: Option<usize>,
    /// Decoded bytes that may wait for the consumer.
    pub read_ahead: usize,
}

impl Default for Query {
    fn default() -> Self {
        Self { columns: None, n_rows: None, read_ahead: 128 << 20 }
    }
}

impl Scan {
    pub(crate) fn plan(&self, Found { listing, format }: &Found, is_thorough: bool) -> Result<Plan> {
        let added = Added::new(&self.options, listing)?;
        let wanted: Option<Vec<_>> = self
            .rows
            .columns
            .as_ref()
            .map(|names| names.iter().filter(|name| !added.contains(name)).cloned().collect());
        let layout = format.layout(&self.planning(&listing.inputs, wanted.as_deref(), is_thorough))?;
        added.check_names(&layout.schema)?;
        Ok(Plan {
            format: format.name().into(),
            options: self.format_options.clone(),
            parts: listing.inputs.as_slice().into(),
            layout,
            added,
            rows: self.rows.clone(),
            warned: lock(&self.context.warned).iter().map(ToString::to_string).collect(),
        })
    }
}

impl Plan {
    pub fn is_guess(&self) -> bool {
        self.layout.is_guess
    }

    /// The schema of a run with `query`, and where each of its columns comes from.
    pub fn select(&self, query: &Query) -> Result<(SchemaRef, Vec<Origin>)> {
        let (fields, origins): (Vec<_>, Vec<_>) =
            self.added.around(&self.layout.schema, &self.parts)?.into_iter().unzip();
        let all = Schema::new(fields);
        let Some(names) = query.columns.as_ref().or(self.rows.columns.as_ref()) else {
            return Ok((Arc::new(all), origins));
        };
        let positions = projection(&all, names)?;
        Ok((Arc::new(all.project(&positions)?), positions.iter().map(|&position| origins[position].clone()).collect()))
    }

    /// Batches as they are decoded, each with the number of its part.
    pub fn batches(&self, query: &Query, context: &Context) -> Result<Batches> {
        let (schema, mut origins) = self.select(query)?;
        lock(&context.warned).extend(self.warned.iter().cloned().map(Warning));
        let mut projection = Vec::new();
        for origin in &mut origins {
            if let Origin::Data(position) = origin {
                projection.push(std::mem::replace(position, projection.len()));
            }
        }
        let n_rows = query.n_rows.into_iter().chain(self.rows.n_rows).min();
        let reading = Reading {
            layout: &self.layout,
            options: &self.options,
            projection: &projection,
            n_rows,
            size: self.rows.size,
            context,
        };
        let open = format::by_name(&self.format)?.reader(&reading)?;
        let parts = Arc::clone(&self.parts);
        let decoded = Ordered::new(parts.len(), query.read_ahead, context, move |part| {
            format::naming(&parts[part], open(&parts[part]))
        });
        Ok(Batches::new(schema, origins, decoded, n_rows))
    }

    pub fn reader(&self, query: &Query, context: &Context) -> Result<ScanReader> {
        let mut reader = ScanReader::new(self.batches(query, context)?, self.rows.size);
        reader.batches.joins_single_rows = self.parts.len() > 1;
        Ok(reader)
    }
}
