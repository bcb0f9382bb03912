//! The requests that a job sends a format when it plans or reads, and the answers to them.

use std::collections::HashSet;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use arrow_array::RecordBatch;
use arrow_schema::SchemaRef;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::base::context::Context;
use crate::base::error::{Error, Result};
use crate::base::parallel::{MemorySize, Tasks, map_results};
use crate::columns::batching::BatchSize;
use crate::columns::media::SemanticTypes;
use crate::io::input::Input;

/// The request that a format gets when a scan is planned.
pub(crate) struct PlanRequest<'a> {
    pub inputs: &'a [Input],
    /// These are the whole inputs of all splits of the dataset. Inferred types must suit them all, so that the splits
    /// agree.
    pub every_split: &'a [Input],
    /// The folder that holds all sources.
    pub root: Option<&'a Path>,
    /// A query may never open some inputs, so damage in them is left for the read to find.
    pub may_prune: bool,
    /// If this is set, no other columns will ever be read.
    pub columns: Option<&'a [String]>,
    pub n_rows: Option<usize>,
    /// A sample proved too small, so every row counts.
    pub is_thorough: bool,
    /// Records are copied, so the layout gets them undecoded as its last column, beside those that a filter tests.
    pub with_records: bool,
    pub context: &'a Context,
}

impl PlanRequest<'_> {
    /// Returns the inputs of the splits that are not read.
    pub fn other_splits(&self) -> Vec<Input> {
        let read: HashSet<_> = self.inputs.iter().filter(|input| input.span.is_none()).map(Input::name).collect();
        self.every_split.iter().filter(|input| !read.contains(input.name())).cloned().collect()
    }
}

/// A schema, with whatever else the format needs to read any input to it in any process.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Layout {
    pub schema: SchemaRef,
    /// The schema comes from a sample, so a thorough look may widen it.
    pub is_guess: bool,
    /// The option `columns` may have dotted paths, and the schema has just what they select.
    #[serde(skip)]
    pub has_nested_paths: bool,
    /// The rows are records that have no place for another column, as raw ones and messages are.
    #[serde(skip)]
    pub is_closed: bool,
    /// The dataset's description says that these columns are images, sounds or classes.
    #[serde(skip)]
    pub semantic_types: SemanticTypes,
    /// The last column has the undecoded records. Only a plan with a predicate has that, which is never stored.
    #[serde(skip)]
    pub has_records: bool,
    details: Arc<serde_json::Value>,
}

impl Layout {
    /// Plans store `details`, so a change to its fields needs a step in `jobs/migration.rs`.
    pub fn new(schema: SchemaRef, is_guess: bool, details: &impl Serialize) -> Result<Self> {
        let details = serde_json::to_value(details).map_err(|error| Error::unsupported(error.to_string()))?;
        let (semantic_types, details) = (SemanticTypes::new(), Arc::new(details));
        Ok(Self {
            schema,
            is_guess,
            has_nested_paths: false,
            is_closed: false,
            has_records: false,
            semantic_types,
            details,
        })
    }

    pub fn details<T: DeserializeOwned>(&self) -> Result<T> {
        T::deserialize(&*self.details).map_err(|error| Error::invalid(format!("the plan is damaged: {error}")))
    }
}

/// The request that a format gets when a plan is run.
pub(crate) struct ReadRequest<'a> {
    pub layout: &'a Layout,
    /// These are positions in the layout's schema. There are none if rows are only counted.
    pub projection: &'a [usize],
    /// A query chose at most half of the columns, so it has no use for one that the schema lacks.
    pub is_selection: bool,
    /// This is the stored size of the inputs, if all their rows will be held at once.
    pub collected_bytes: Option<u64>,
    /// No input needs to give more rows than this. See [`Input::wanted_rows`].
    pub n_rows: Option<usize>,
    pub size: BatchSize,
    /// A format that ignores this gives all columns for all rows, which is always right.
    pub filter_columns: Option<&'a FilterColumns>,
    pub context: &'a Context,
}

/// A filter needs only the first columns of the projection. A batch may have just those, if it has the [`Rest`].
#[derive(Clone)]
pub(crate) struct FilterColumns {
    pub count: usize,
    /// While this is set, so many rows pass that decoding all columns at once is quicker.
    pub is_dense: Arc<AtomicBool>,
}

impl<'a> ReadRequest<'a> {
    /// Asks for all rows of these columns, in batches of the default size.
    pub fn new(layout: &'a Layout, projection: &'a [usize], context: &'a Context) -> Self {
        let size = BatchSize::default();
        Self {
            layout,
            projection,
            is_selection: false,
            collected_bytes: None,
            n_rows: None,
            size,
            filter_columns: None,
            context,
        }
    }

    /// Returns the schema that the batches must have.
    pub fn schema(&self) -> Result<SchemaRef> {
        Ok(Arc::new(self.layout.schema.project(self.projection)?))
    }
}

/// A batch, and the rows of its input that it covers.
pub(crate) struct Decoded {
    pub batch: RecordBatch,
    /// The number of its first row in the input, counted from zero.
    pub first_row: u64,
    /// This is set if the batch has only the [`FilterColumns`].
    pub rest: Option<Rest>,
}

/// The undecoded bytes behind a batch.
pub(crate) struct Rest {
    pub bytes: usize,
    pub decode: DecodeRows,
}

/// Decodes all projected columns of the rows that have these ascending numbers in their input.
pub(crate) type DecodeRows = Box<dyn FnOnce(&[u64]) -> Result<RecordBatch> + Send>;

impl Decoded {
    pub fn new(batch: RecordBatch, first_row: u64) -> Self {
        Self { batch, first_row, rest: None }
    }

    /// Cuts off the rows that lie outside `rows` of the input.
    pub fn within(self, rows: &std::ops::Range<u64>) -> Self {
        let end = self.first_row + self.batch.num_rows() as u64;
        let [from, to] = [rows.start, rows.end.max(rows.start)].map(|row| row.clamp(self.first_row, end));
        if (from, to) == (self.first_row, end) {
            return self;
        }
        Self {
            batch: self.batch.slice((from - self.first_row) as usize, (to - from) as usize),
            first_row: from,
            ..self
        }
    }
}

impl MemorySize for Decoded {
    fn memory_size(&self) -> usize {
        self.batch.memory_size() + self.rest.as_ref().map_or(0, |rest| rest.bytes)
    }
}

/// Numbers batches that follow each other, of which the first starts at `first_row`.
pub(crate) fn number_rows(
    batches: impl Iterator<Item = Result<RecordBatch>>,
    mut first_row: u64,
) -> impl Iterator<Item = Result<Decoded>> {
    batches.map(move |batch| {
        let decoded = Decoded::new(batch?, first_row);
        first_row += decoded.batch.num_rows() as u64;
        Ok(decoded)
    })
}

/// Opens an input, and divides it into tasks that threads can run side by side.
///
/// The batches must cover [`Input::wanted_rows`] in order. They may cover more, which the scan cuts off.
pub(crate) type OpenInput = Box<dyn Fn(&Input) -> Result<Tasks<Decoded>> + Send + Sync>;

/// Names `input` in every error of its tasks.
pub(crate) fn name_errors<T: 'static>(input: &Input, tasks: Result<Tasks<T>>) -> Result<Tasks<T>> {
    let name = Arc::clone(input.name());
    let tasks = tasks.map_err(|error| error.in_file(&name))?;
    Ok(map_results(tasks, move |result| result.map_err(|error| error.in_file(&name))))
}
