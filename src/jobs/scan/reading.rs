//! Starts a run of a plan: it leaves out the inputs, rows and columns that a query does not need.

use std::collections::HashMap;
use std::sync::Arc;

use arrow_array::RecordBatch;
use arrow_buffer::BooleanBuffer;
use arrow_schema::{Schema, SchemaRef};

use super::added::Origin;
use super::batches::{Batches, DecodedBatches, ScanReader, Window};
use super::filter::{Predicate, RowFilter, Selected};
use super::slicing::count_quickly;
use super::training::{Dataset, Mapped};
use super::{Query, ScanPlan};
use crate::base::context::Context;
use crate::base::error::Result;
use crate::base::parallel::{self, Ordered, Tasks, map_results, one_task};
use crate::base::settings::Settings;
use crate::columns::polars_types::Adapter;
use crate::columns::unify;
use crate::interface::request::{Decoded, FilterColumns, OpenInput, ReadRequest, name_errors};
use crate::io::input::Input;

/// Rows that are only counted come in batches of this many, which bounds the columns that a scan adds.
const COUNTED_ROWS: u64 = 1 << 19;

/// Returns the projection that the format must read for `selections`, and makes their origins refer to it.
fn project<'a>(selections: impl IntoIterator<Item = &'a mut Selected>, projection: &mut Vec<usize>) {
    let mut places: HashMap<_, _> = projection.iter().copied().zip(0..).collect();
    for origin in selections.into_iter().flat_map(|selected| &mut selected.origins) {
        if let Origin::Data(position) | Origin::StoredKey(position, _) = origin {
            *position = *places.entry(*position).or_insert_with(|| {
                projection.push(*position);
                projection.len() - 1
            });
        }
    }
}

impl ScanPlan {
    fn selected(&self, columns: Option<&[String]>, query: &Query) -> Result<Selected> {
        let (schema, origins) = self.select_named(columns, query)?;
        Ok(Selected { schema, origins })
    }

    /// Returns all columns of the scan, and the projection that the format must read for them.
    pub(super) fn projected(&self) -> Result<(Selected, Vec<usize>)> {
        let (mut selected, mut projection) = (self.selected(None, &Query::default())?, Vec::new());
        project([&mut selected], &mut projection);
        Ok((selected, projection))
    }

    pub fn take(&self, rows: &[u64], context: &Context) -> Result<RecordBatch> {
        context.suppress(&self.warned);
        let (selected, projection) = self.projected()?;
        let request = ReadRequest::new(&self.layout, &projection, context);
        match self.format_reader()?.take(&request, &self.inputs, rows)? {
            Some((data, inputs)) => selected.build(&data, || inputs.clone().into(), rows.iter().copied()),
            None => Dataset::new(Mapped::for_dataset(self.clone(), context)?, Settings::clone(context))?.take(rows),
        }
    }

    /// Starts a run whose batches have the size that was asked for.
    pub fn reader(&self, query: &Query, context: &Context) -> Result<ScanReader> {
        let mut reader = ScanReader::new(self.batches(query, context)?, self.rows.size);
        reader.batches.joins_single_rows = self.inputs.len() > 1;
        Ok(reader)
    }

    /// Starts a run. It gives batches as they are decoded, each with the number of its input.
    pub fn batches(&self, query: &Query, context: &Context) -> Result<Batches> {
        context.suppress(&self.warned);
        let mut selected = self.selected(query.columns.as_deref(), query)?;
        let mut predicates = Vec::new();
        for predicate in self.predicates.iter().chain(&query.predicates) {
            predicates.push((predicate.clone(), self.selected(Some(&predicate.columns), query)?));
        }
        let has_row_index =
            |selected: &Selected| selected.origins.iter().any(|origin| matches!(origin, Origin::RowIndex { .. }));
        let needs_numbers = has_row_index(&selected) || predicates.iter().any(|(_, tested)| has_row_index(tested));
        if query.offset != 0 {
            let sliced = self.slice(query.offset, query.n_rows, needs_numbers, context)?;
            return sliced.batches(&Query { offset: 0, n_rows: None, ..query.clone() }, context);
        }
        let n_rows = query.n_rows.into_iter().chain(self.rows.n_rows).min();
        let mut inputs: Vec<_> = self.inputs.iter().cloned().map(Some).collect();
        // Leaving an input out would change the numbers of later rows.
        if n_rows.is_none() && self.dropped_rows == 0 && !needs_numbers {
            let passes = self.prune(&mut predicates)?;
            (!&passes).set_indices().for_each(|number| inputs[number] = None);
        }

        let mut projection = Vec::new();
        project(predicates.iter_mut().map(|(_, tested)| tested), &mut projection);
        let filter_columns = FilterColumns { count: projection.len(), is_dense: Arc::default() };
        project([&mut selected], &mut projection);
        let is_staged = !predicates.is_empty() && filter_columns.count < projection.len();
        let keeps_all = query.is_collected && predicates.is_empty();
        // Whoever keeps most columns means to keep the rows whole, and would miss a column that the schema lacks.
        let stored = selected.origins.iter().filter(|origin| matches!(origin, Origin::Data(_) | Origin::StoredKey(..)));
        let is_selection = query.columns.is_some() && 2 * stored.count() <= self.layout.schema.fields().len();
        let request = ReadRequest {
            is_selection,
            collected_bytes: keeps_all.then(|| self.inputs.iter().filter_map(Input::size).sum()),
            n_rows: n_rows.map(|rows| rows.saturating_add(self.dropped_rows as usize)),
            size: self.rows.size,
            filter_columns: is_staged.then_some(&filter_columns),
            ..ReadRequest::new(&self.layout, &projection, context)
        };
        let inputs: Arc<[_]> = inputs.into();
        let decoded = self.decode(&request, Arc::clone(&inputs), query)?;
        let filter = (!predicates.is_empty()).then(|| RowFilter::new(predicates, filter_columns, context.threads()));
        let window = Window {
            dropped: self.dropped_rows,
            next: self.rows_before,
            left: n_rows.map_or(u64::MAX, |rows| rows as u64),
        };
        Ok(Batches::new(selected, filter, inputs, decoded, window))
    }

    /// Takes out the predicates whose columns have one value for each input, and says which inputs pass them.
    fn prune(&self, predicates: &mut Vec<(Predicate, Selected)>) -> Result<BooleanBuffer> {
        let per_input = |origin: &Origin| match origin {
            Origin::PerInput(values) => Some(values.clone()),
            // A null there may stand for an empty string too.
            Origin::StoredKey(_, values) if values.null_count() == 0 => Some(values.clone()),
            _ => None,
        };
        let mut passes = BooleanBuffer::new_set(self.inputs.len());
        for (predicate, tested) in std::mem::take(predicates) {
            match tested.origins.iter().map(per_input).collect::<Option<Vec<_>>>() {
                Some(columns) if !columns.is_empty() => {
                    passes = &passes & &predicate.evaluate(&unify::batch(tested.schema, columns, passes.len())?)?;
                }
                _ => predicates.push((predicate, tested)),
            }
        }
        Ok(passes)
    }

    fn decode(&self, request: &ReadRequest, inputs: Arc<[Option<Input>]>, query: &Query) -> Result<DecodedBatches> {
        let context = request.context.for_waiting(request.n_rows.is_none() && self.inputs.iter().any(Input::is_remote));
        let mut open_input = self.format_reader()?.open(request)?;
        if request.is_selection && request.projection.is_empty() {
            // The files share the threads out between them.
            let threads = if query.on_calling_thread { 1 } else { context.threads().div_ceil(inputs.len().max(1)) };
            open_input =
                self.counting(open_input, request.n_rows, context.uninterrupted().with_max_threads(threads))?;
        }
        let adapter = |columns: usize| -> Result<_> {
            let schema = request.layout.schema.project(&request.projection[..columns])?;
            Ok(if query.is_for_polars { Adapter::new(&schema, &context)?.map(Arc::new) } else { None })
        };
        let adapters = Adapters {
            all: adapter(request.projection.len())?,
            first: adapter(request.filter_columns.map_or(0, |filter| filter.count))?,
        };
        let count = inputs.len();
        let open = move |number: usize| match &inputs[number] {
            Some(input) => name_errors(input, open_input(input).map(|tasks| finish(tasks, input, adapters.clone()))),
            None => Ok(Box::new(std::iter::empty()) as Tasks<Decoded>),
        };
        if query.on_calling_thread {
            return Ok(Box::new(parallel::in_turn(count, open)));
        }
        let mut read_ahead = query.read_ahead;
        if request.filter_columns.is_some() {
            // Blocks wait for the filter. If few do, their memory is used again, which is much quicker than fresh pages.
            read_ahead = read_ahead.min(2 * context.threads() * request.size.block_bytes());
        }
        Ok(Box::new(Ordered::new(count, read_ahead, &context, open)))
    }

    /// Makes `open_input` give batches with no columns from a count, wherever there is a quick one.
    fn counting(&self, open_input: OpenInput, n_rows: Option<usize>, context: Context) -> Result<OpenInput> {
        let (reader, no_columns) = (Arc::clone(self.format_reader()?), SchemaRef::new(Schema::empty()));
        Ok(Box::new(move |input| {
            let (wanted, schema) = (input.wanted_rows(n_rows), no_columns.clone());
            let Some(counted) = count_quickly(&*reader, input, wanted.end, &context)? else { return open_input(input) };
            let end = counted.rows.min(wanted.end);
            Ok(one_task((wanted.start..end).step_by(COUNTED_ROWS as usize).map(move |start| {
                Ok(Decoded::new(
                    unify::batch(schema.clone(), Vec::new(), COUNTED_ROWS.min(end - start) as usize)?,
                    start,
                ))
            })))
        }))
    }
}

/// These change the types for Polars, in batches of all columns and in those of the filter's columns.
#[derive(Clone)]
struct Adapters {
    all: Option<Arc<Adapter>>,
    first: Option<Arc<Adapter>>,
}

/// Cuts the batches of `input` to its rows and changes their types for Polars, on the threads that decode them.
fn finish(tasks: Tasks<Decoded>, input: &Input, adapters: Adapters) -> Tasks<Decoded> {
    let rows = input.wanted_rows(None);
    map_results(tasks, move |decoded| {
        let mut decoded = decoded?.within(&rows);
        if let Some(adapter) = if decoded.rest.is_some() { &adapters.first } else { &adapters.all } {
            decoded.batch = adapter.adapt(&decoded.batch)?;
        }
        if let Some(adapter) = adapters.all.clone()
            && let Some(mut rest) = decoded.rest.take()
        {
            let decode = rest.decode;
            rest.decode = Box::new(move |rows| adapter.adapt(&decode(rows)?));
            decoded.rest = Some(rest);
        }
        Ok(decoded)
    })
}
