//! Reads the rows of a plan in order, and leaves out the inputs and columns that it does not need.

use std::collections::HashMap;
use std::sync::Arc;

use arrow_array::RecordBatch;
use arrow_buffer::BooleanBuffer;
use arrow_schema::{Schema, SchemaRef};

use super::batches::{Batches, DecodedBatches, ScanReader, Window};
use super::filter::{Predicate, RowFilter, Selected};
use super::indexing::count_quickly;
use super::virtual_columns::Origin;
use super::{Plan, Query, Scan};
use crate::base::context::Context;
use crate::base::error::{Error, Result};
use crate::base::parallel::{self, Ordered, Tasks, map_results, one_task};
use crate::columns::polars_types::Adapter;
use crate::columns::unify;
use crate::interface::request::{Decoded, FilterColumns, OpenInput, ReadRequest, name_errors};
use crate::io::input::Input;

/// Rows that are only counted come in batches of this many, which bounds the columns that a scan adds.
const COUNTED_ROWS: u64 = 1 << 19;
/// For each thread, this many bytes of batches may wait for the consumer, and up to the second figure if it waits too.
const READ_AHEAD: usize = 16 << 20;
const MOST_READ_AHEAD: usize = 64 << 20;

/// How the consumer takes the batches of a read.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum ReadMode {
    /// Threads decode until this many bytes for each of them wait for the consumer.
    Ahead(usize),
    /// The consumer keeps all batches.
    Collect,
    /// The consumer's thread does all the work, and reads nothing ahead.
    Inline,
}

impl ReadMode {
    pub const STREAM: Self = Self::Ahead(READ_AHEAD);
}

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

impl Scan {
    /// Infers the schema, and streams the rows in bounded memory.
    ///
    /// # Errors
    ///
    /// Fails if the sources match nothing, if an option does not apply to their format, or if no schema fits the
    /// sample. Later damage, and a row that does not fit the inferred schema, are errors of the batch that reaches them.
    pub fn reader(&self) -> Result<ScanReader> {
        let run = self.start();
        run.plan(&run.find()?, false)?.reader(ReadMode::STREAM, &run.context)
    }

    /// Reads all rows into memory. If the sample proves too small, it infers from all rows and starts again.
    ///
    /// # Errors
    ///
    /// Fails as [`reader`](Self::reader) does, at the first fault in reading order.
    pub fn collect(&self) -> Result<(SchemaRef, Vec<RecordBatch>)> {
        let run = self.start();
        run.widening(&run.find()?, |plan| {
            let reader = plan.reader(ReadMode::Collect, &run.context)?;
            Ok((reader.schema.clone(), reader.batches.collect::<Result<_>>()?))
        })
    }

    /// Returns how many rows a read would give, and decodes no column but those of a predicate.
    ///
    /// The count comes from a header, a footer, an index or TFDS's lengths, and otherwise from the lengths of records.
    ///
    /// # Errors
    ///
    /// Fails as [`reader`](Self::reader) does, but damage to what it does not read goes unseen.
    pub fn num_rows(&self) -> Result<u64> {
        let run = self.start();
        run.widening(&run.find()?, |plan| plan.num_rows(&run.context))
    }
}

impl Plan {
    /// Returns the columns of a read, and the projection that the format must read for them.
    pub(super) fn projected(&self) -> Result<(Selected, Vec<usize>)> {
        let (mut selected, mut projection) = (self.selected()?, Vec::new());
        project([&mut selected], &mut projection);
        Ok((selected, projection))
    }

    /// Returns what gives these columns of the format the types for Polars, if the plan is for Polars and they need it.
    pub(super) fn adapter(&self, projection: &[usize], context: &Context) -> Result<Option<Adapter>> {
        if self.is_for_polars { Adapter::new(&self.layout.schema.project(projection)?, context) } else { Ok(None) }
    }

    pub(crate) fn with_small_batches(&self) -> Self {
        let mut plan = self.clone();
        plan.rows.size.shrink(self.layout.schema.fields().len());
        plan
    }

    /// Counts the rows that a read would give.
    pub(super) fn num_rows(&self, context: &Context) -> Result<u64> {
        let plan = self.narrow(Query { columns: Some(Vec::new()), ..Query::default() }, context)?;
        plan.batches(ReadMode::STREAM, context)?.map(|next| Ok(next?.1.num_rows() as u64)).sum()
    }

    /// Starts a read whose batches have the size that was asked for.
    pub(crate) fn reader(&self, mode: ReadMode, context: &Context) -> Result<ScanReader> {
        let mut reader = ScanReader::new(self.batches(mode, context)?, self.rows.size, self.filtered_limit);
        reader.batches.joins_single_rows = self.inputs.len() > 1;
        Ok(reader)
    }

    /// Starts a read. It gives batches as they are decoded, each with the number of its input.
    pub(crate) fn batches(&self, mode: ReadMode, context: &Context) -> Result<Batches> {
        context.suppress(&self.warned);
        let (mut selected, n_rows) = (self.selected()?, self.rows.n_rows);
        let (mut predicates, passes) = self.prune()?;
        let inputs = self.inputs.iter().zip(&passes).map(|(input, passes)| passes.then(|| input.clone()));

        let mut projection = Vec::new();
        project(predicates.iter_mut().map(|(_, tested)| tested), &mut projection);
        let filter_columns = FilterColumns { count: projection.len(), is_dense: Arc::default() };
        project([&mut selected], &mut projection);
        let is_staged = !predicates.is_empty() && filter_columns.count < projection.len();
        let keeps_all = mode == ReadMode::Collect && predicates.is_empty();
        // Whoever keeps most columns means to keep the rows whole, and would miss a column that the schema lacks.
        let stored = selected.origins.iter().filter(|origin| matches!(origin, Origin::Data(_) | Origin::StoredKey(..)));
        let is_selection = self.has_query_columns && 2 * stored.count() <= self.layout.schema.fields().len();
        let request = ReadRequest {
            is_selection,
            collected_bytes: keeps_all.then(|| self.inputs.iter().filter_map(Input::size).sum()),
            n_rows: n_rows.map(|rows| rows.saturating_add(self.dropped_rows as usize)),
            size: self.rows.size,
            filter_columns: is_staged.then_some(&filter_columns),
            ..ReadRequest::new(&self.layout, &projection, context)
        };
        let inputs: Arc<[_]> = inputs.collect();
        let decoded = self.decode(&request, Arc::clone(&inputs), mode)?;
        let filter = (!predicates.is_empty()).then(|| RowFilter::new(predicates, filter_columns, context.threads()));
        let window = Window {
            dropped: self.dropped_rows,
            next: self.rows_before,
            left: n_rows.map_or(u64::MAX, |rows| rows as u64),
        };
        Ok(Batches::new(selected, filter, inputs, decoded, window))
    }

    /// Returns the predicates that must be tested row by row. The others have columns with one value for each input, so
    /// this also says which inputs pass those.
    pub(super) fn prune(&self) -> Result<(Vec<(Predicate, Selected)>, BooleanBuffer)> {
        // Leaving an input out would change the numbers of later rows.
        let may_prune = self.rows.n_rows.is_none() && self.dropped_rows == 0 && !self.needs_row_numbers();
        let per_input = |origin: &Origin| match origin {
            Origin::PerInput(values) => Some(values.clone()),
            // A null there may stand for an empty string too.
            Origin::StoredKey(_, values) if values.null_count() == 0 => Some(values.clone()),
            _ => None,
        };
        let (mut predicates, mut passes) = (Vec::new(), BooleanBuffer::new_set(self.inputs.len()));
        for predicate in &self.predicates {
            let tested = self.select(Some(&predicate.columns))?;
            match tested.origins.iter().map(per_input).collect::<Option<Vec<_>>>() {
                Some(columns) if may_prune && !columns.is_empty() => {
                    passes = &passes & &predicate.evaluate(&unify::batch(tested.schema, columns, passes.len())?)?;
                }
                _ => predicates.push((predicate.clone(), tested)),
            }
        }
        Ok((predicates, passes))
    }

    fn decode(&self, request: &ReadRequest, inputs: Arc<[Option<Input>]>, mode: ReadMode) -> Result<DecodedBatches> {
        let context = request.context.for_waiting(request.n_rows.is_none() && self.is_remote());
        let (mut open_input, is_wanted) = (self.format_reader()?.open(request)?, Arc::new(()));
        if request.is_selection && request.projection.is_empty() {
            // The files share the threads out between them.
            let threads = if mode == ReadMode::Inline { 1 } else { context.threads().div_ceil(inputs.len().max(1)) };
            // A count gives nothing before the end of its file, so its thread must look whether it is still wanted.
            let wanted = Arc::downgrade(&is_wanted);
            let counting = context.uninterrupted().with_interrupt(move || wanted.strong_count() == 0);
            let counting = if mode == ReadMode::Inline { &context } else { &counting };
            open_input = self.counting(open_input, request.n_rows, counting.with_max_threads(threads))?;
        }
        let adapter =
            |columns: usize| Ok::<_, Error>(self.adapter(&request.projection[..columns], &context)?.map(Arc::new));
        let adapters = Adapters {
            all: adapter(request.projection.len())?,
            first: adapter(request.filter_columns.map_or(0, |filter| filter.count))?,
        };
        let count = inputs.len();
        let open = move |number: usize| match &inputs[number] {
            Some(input) => name_errors(input, open_input(input).map(|tasks| finish(tasks, input, adapters.clone()))),
            None => Ok(Box::new(std::iter::empty()) as Tasks<Decoded>),
        };
        let (mut read_ahead, most) = match mode {
            ReadMode::Inline => return Ok(Box::new(parallel::in_turn(count, open))),
            ReadMode::Ahead(bytes) => (bytes, MOST_READ_AHEAD * request.context.threads()),
            ReadMode::Collect if request.collected_bytes.is_some() => (READ_AHEAD, usize::MAX),
            ReadMode::Collect => (READ_AHEAD, MOST_READ_AHEAD * request.context.threads()),
        };
        if request.filter_columns.is_some() {
            // Blocks wait for the filter. If few do, their memory is used again, which is much quicker than fresh pages.
            read_ahead = read_ahead.min(2 * request.size.block_bytes());
        }
        let batches = Ordered::new(count, read_ahead * request.context.threads(), &context, open).growing_to(most);
        Ok(Box::new(Wanted { _token: is_wanted, batches }))
    }

    /// Makes `open_input` give batches with no columns from a count, wherever there is a quick one.
    fn counting(&self, open_input: OpenInput, n_rows: Option<usize>, context: Context) -> Result<OpenInput> {
        let (reader, no_columns) = (Arc::clone(self.format_reader()?), SchemaRef::new(Schema::empty()));
        let options = self.options.clone();
        Ok(Box::new(move |input| {
            let (wanted, schema) = (input.wanted_rows(n_rows), no_columns.clone());
            let Some(index) = count_quickly(&*reader, &options, input, wanted.end, &context)? else {
                return open_input(input);
            };
            let end = index.rows.min(wanted.end);
            Ok(one_task((wanted.start..end).step_by(COUNTED_ROWS as usize).map(move |start| {
                Ok(Decoded::new(
                    unify::batch(schema.clone(), Vec::new(), COUNTED_ROWS.min(end - start) as usize)?,
                    start,
                ))
            })))
        }))
    }
}

/// Batches whose threads can tell that they were dropped, since the token goes first.
struct Wanted {
    _token: Arc<()>,
    batches: Ordered<Decoded>,
}

impl Iterator for Wanted {
    type Item = Result<(usize, Decoded)>;

    fn next(&mut self) -> Option<Self::Item> {
        self.batches.next()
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
