//! A scan with its files listed and its schema agreed, ready to run in any process.

use std::collections::HashSet;
use std::sync::{Arc, OnceLock};

use arrow_array::{RecordBatch, UInt32Array};
use arrow_schema::{Schema, SchemaRef};
use serde::{Deserialize, Serialize};

use super::added::{Added, Origin};
use super::batches::{Batches, DecodedBatches, ScanReader};
use crate::base::context::Context;
use crate::base::error::{Result, closest};
use crate::base::options::FormatOptions;
use crate::base::parallel::{self, Ordered, Tasks, map_results};
use crate::columns::batching::{RowOptions, projection};
use crate::columns::polars_types;
use crate::formats::registry;
use crate::interface::format::FormatReader;
use crate::interface::request::{Decoded, Layout, ReadRequest, name_errors};
use crate::io::input::Input;

/// Pickled plans store this, so its serde names must stay.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct ScanPlan {
    pub(super) format: String,
    pub(super) options: FormatOptions,
    /// A deserialized plan makes this from `format` and `options`, when it is first needed.
    #[serde(skip)]
    pub(super) reader: OnceLock<Arc<dyn FormatReader>>,
    #[serde(rename = "parts")]
    pub inputs: Arc<[Input]>,
    pub(super) layout: Layout,
    pub(super) added: Added,
    pub(super) rows: RowOptions,
    /// Planning gave these warnings, so no run repeats them.
    pub(super) warned: Vec<String>,
}

/// Narrows one run of a plan.
#[derive(Debug, Clone)]
pub(crate) struct Query {
    pub columns: Option<Vec<String>>,
    pub n_rows: Option<usize>,
    /// For each input, this says whether it is read.
    pub inputs: Option<Vec<bool>>,
    /// This many decoded bytes may wait for the consumer.
    pub read_ahead: usize,
    /// The columns get types that Polars can take.
    pub is_for_polars: bool,
    /// The consumer keeps all batches.
    pub is_collected: bool,
    /// The read starts no threads, and reads nothing ahead.
    pub on_calling_thread: bool,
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
            inputs: None,
            on_calling_thread: false,
            read_ahead: 128 << 20,
            is_for_polars: false,
            is_collected: false,
        }
    }
}

impl ScanPlan {
    pub(super) fn format_reader(&self) -> Result<&Arc<dyn FormatReader>> {
        if let Some(reader) = self.reader.get() {
            return Ok(reader);
        }
        let reader = registry::by_name(&self.format)?.reader(&self.options)?;
        Ok(self.reader.get_or_init(|| reader))
    }

    /// Returns the same read of other inputs.
    pub(super) fn with_inputs(&self, inputs: Arc<[Input]>, added: Added) -> Self {
        Self {
            format: self.format.clone(),
            options: self.options.clone(),
            reader: self.reader.clone(),
            inputs,
            layout: self.layout.clone(),
            added,
            rows: self.rows.clone(),
            warned: self.warned.clone(),
        }
    }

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

    /// Returns the schema of a run with `query`, and where each of its columns comes from.
    pub fn select(&self, query: &Query) -> Result<(SchemaRef, Vec<Origin>)> {
        let (schema, origins) = self.select_as_stored(query)?;
        if !query.is_for_polars {
            return Ok((schema, origins));
        }
        let schema = polars_types::schema(&schema).map_err(|error| match self.inputs.first() {
            Some(first) => error.in_file(first.name()),
            None => error,
        });
        Ok((schema?, origins))
    }

    fn select_as_stored(&self, query: &Query) -> Result<(SchemaRef, Vec<Origin>)> {
        let (fields, origins): (Vec<_>, Vec<_>) =
            self.added.around(&self.layout.schema, &self.inputs)?.into_iter().unzip();
        let all = Schema::new(fields);
        let Some(names) = query.columns.as_ref().or(self.rows.columns.as_ref()) else {
            return Ok((Arc::new(all), origins));
        };
        let positions = projection(&all, names)?;
        Ok((Arc::new(all.project(&positions)?), positions.iter().map(|&position| origins[position].clone()).collect()))
    }

    /// Returns the columns that have one value for each input, with a row for each input. There are no columns if
    /// leaving inputs out would change other rows.
    #[cfg(feature = "python")]
    pub fn partitions(&self) -> Result<RecordBatch> {
        let (schema, origins) = self.select(&Query::for_polars())?;
        let counts_rows =
            self.rows.n_rows.is_some() || origins.iter().any(|origin| matches!(origin, Origin::RowIndex { .. }));
        let per_input = if counts_rows { Vec::new() } else { origins }.into_iter().enumerate();
        let (positions, values): (Vec<_>, _) = per_input
            .filter_map(|(position, origin)| match origin {
                Origin::PerInput(values) => Some((position, values)),
                // A null there may stand for an empty string too.
                Origin::StoredKey(_, values) if values.null_count() == 0 => Some((position, values)),
                _ => None,
            })
            .unzip();
        crate::columns::unify::batch(Arc::new(schema.project(&positions)?), values, self.inputs.len())
    }

    /// Returns what `select` does, and the projection that the format must read. Positions in the origins refer to that
    /// projection.
    fn project(&self, query: &Query, context: &Context) -> Result<(SchemaRef, Vec<Origin>, Vec<usize>)> {
        let (schema, mut origins) = self.select(query)?;
        context.suppress(&self.warned);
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
        let request = ReadRequest::new(&self.layout, &projection, context);
        let (data, inputs) = self.format_reader()?.take(&request, &self.inputs, rows)?;
        let inputs = inputs.into();
        let columns = origins.iter().zip(schema.fields()).map(|(origin, field)| {
            origin.values(field, data.columns(), || UInt32Array::clone(&inputs), rows.iter().copied())
        });
        crate::columns::unify::batch(schema.clone(), columns.collect::<Result<_>>()?, rows.len())
    }

    /// Starts a run. It gives batches as they are decoded, each with the number of its input.
    pub fn batches(&self, query: &Query, context: &Context) -> Result<Batches> {
        let (schema, origins, projection) = self.project(query, context)?;
        let n_rows = query.n_rows.into_iter().chain(self.rows.n_rows).min();
        let request = ReadRequest {
            is_selection: query.columns.is_some(),
            collected_bytes: query.is_collected.then(|| self.inputs.iter().filter_map(Input::size).sum()),
            n_rows,
            size: self.rows.size,
            ..ReadRequest::new(&self.layout, &projection, context)
        };
        let open_input = self.format_reader()?.open(&request)?;
        let adapter = if query.is_for_polars {
            polars_types::Adapter::new(&*request.schema()?, context)?.map(Arc::new)
        } else {
            None
        };

        let is_read = |number: usize| query.inputs.as_ref().and_then(|inputs| inputs.get(number)) != Some(&false);
        let inputs: Arc<[_]> =
            self.inputs.iter().enumerate().map(|(number, input)| is_read(number).then(|| input.clone())).collect();
        let for_threads = Arc::clone(&inputs);
        let open = move |number: usize| match &for_threads[number] {
            Some(input) => name_errors(input, open_input(input).map(|tasks| finish(tasks, input, adapter.clone()))),
            None => Ok(Box::new(std::iter::empty()) as Tasks<Decoded>),
        };
        let decoded: DecodedBatches = if query.on_calling_thread {
            Box::new(parallel::in_turn(inputs.len(), open))
        } else {
            let context = context.for_waiting(n_rows.is_none() && self.inputs.iter().any(Input::is_remote));
            Box::new(Ordered::new(inputs.len(), query.read_ahead, &context, open))
        };
        Ok(Batches::new(schema, origins, inputs, decoded, n_rows))
    }

    /// Starts a run whose batches have the size that was asked for.
    pub fn reader(&self, query: &Query, context: &Context) -> Result<ScanReader> {
        let mut reader = ScanReader::new(self.batches(query, context)?, self.rows.size);
        reader.batches.joins_single_rows = self.inputs.len() > 1;
        Ok(reader)
    }
}

/// Cuts the batches of `input` to its rows and changes their types for Polars, on the threads that decode them.
fn finish(tasks: Tasks<Decoded>, input: &Input, adapter: Option<Arc<polars_types::Adapter>>) -> Tasks<Decoded> {
    let rows = input.wanted_rows(None);
    map_results(tasks, move |decoded| {
        let mut decoded = decoded?.within(&rows);
        if let Some(adapter) = &adapter {
            decoded.batch = adapter.adapt(&decoded.batch)?;
        }
        Ok(decoded)
    })
}
