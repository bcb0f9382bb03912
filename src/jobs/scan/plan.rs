//! A scan with its files listed and its schema agreed, ready to run in any process.

use std::collections::HashSet;
use std::fmt;
use std::ops::Range;
use std::sync::{Arc, OnceLock};

use arrow_schema::{Schema, SchemaRef};

use super::filter::{Predicate, Selected};
use super::horizontal::Horizontal;
use super::saved_settings::SavedSettings;
use super::virtual_columns::VirtualColumns;
use crate::base::context::Context;
use crate::base::error::{Error, Result, Warning, closest};
use crate::base::options::FormatOptions;
use crate::base::settings::Settings;
use crate::columns::batching::{RowOptions, projection};
use crate::columns::polars_types;
use crate::formats::registry;
use crate::interface::format::{Format, FormatReader};
use crate::interface::request::Layout;
use crate::interface::row_index::RowIndex;
use crate::io::input::Input;

/// A scan whose files are listed and whose schema is settled, for a pipeline that runs it on its own engine.
///
/// Divide it with [`splits`](Self::splits), and [`read`](Self::read) each split wherever you like. The splits
/// together give the rows of [`Scan::reader`](crate::Scan::reader), in order.
///
/// ```
/// use shardframe::Scan;
///
/// let plan = Scan::new("examples/data/clicks@2").plan()?;
/// let mut rows = 0;
/// for split in plan.splits(4)? {
///     for batch in plan.read(&split)? {
///         rows += batch?.num_rows();
///     }
/// }
/// assert_eq!(rows, 200);
/// # Ok::<(), shardframe::Error>(())
/// ```
///
/// An engine narrows it for each query with [`with_predicate`](Self::with_predicate),
/// [`with_columns`](Self::with_columns) and [`with_limit`](Self::with_limit).
///
/// # Other processes
///
/// A plan and its splits serialize with any serde format, and later releases can read them. A plan over a
/// [stream](crate::Source::reader), or with a predicate, cannot be serialized. Secrets among the storage options are left out, so
/// another process needs them in its environment or from [`with_storage_options`](Self::with_storage_options).
/// A deserialized plan maps no files, and has no warning handler and no store of your own.
#[derive(Clone)]
pub struct Plan {
    pub(crate) format: String,
    pub(super) options: FormatOptions,
    /// A deserialized plan makes this from `format` and `options`, when it is first needed.
    pub(super) reader: OnceLock<Arc<dyn FormatReader>>,
    pub(crate) inputs: Arc<[Input]>,
    /// A dataset or a loader keeps the row index of each input here, as far as its row limit reaches.
    pub(super) indexes: Option<Arc<[RowIndex]>>,
    pub(crate) layout: Layout,
    pub(crate) virtual_columns: VirtualColumns,
    pub(super) rows: RowOptions,
    /// A slice has left out this many rows, which a row index column still counts.
    pub(super) rows_before: u64,
    /// A stream cannot be counted first, so this many of those rows are still to be read and dropped.
    pub(super) dropped_rows: u64,
    pub(crate) predicates: Vec<Predicate>,
    /// At most this many rows pass the predicates. Without any, `rows` has the limit.
    pub(super) filtered_limit: Option<usize>,
    /// Public splits carry this digest of the inputs, which takes a pass over their list.
    pub(super) inputs_digest: OnceLock<u32>,
    /// A query chose the columns, and not the user's option.
    pub(super) has_query_columns: bool,
    /// The columns get types that Polars can take.
    pub(crate) is_for_polars: bool,
    /// Planning gave these warnings, so no run repeats them.
    pub(super) warned: Vec<String>,
    pub(crate) settings: SavedSettings,
    /// This holds what cannot be serialized, such as the warning handler and the caller's own stores.
    pub(crate) handlers: Settings,
}

/// What an engine asks of a plan.
#[derive(Debug, Default)]
pub(crate) struct Query {
    pub columns: Option<Vec<String>>,
    /// With `n_rows`, this is a slice of the rows before the predicates. A negative one counts from the end.
    pub offset: i64,
    pub n_rows: Option<usize>,
    pub predicates: Vec<Predicate>,
    /// A further column with this name counts rows from this value, for `columns` and predicates to name.
    pub row_index: Option<(String, u32)>,
}

impl Plan {
    /// Returns the schema of every batch.
    pub fn schema(&self) -> SchemaRef {
        self.selected().expect("the columns of a plan are checked before a user gets it").schema
    }

    /// Adds settings for object stores, such as the secrets that serializing left out.
    pub fn with_storage_options(
        mut self,
        options: impl IntoIterator<Item = (impl Into<String>, impl Into<String>)>,
    ) -> Self {
        Arc::make_mut(&mut self.settings.storage_options).extend(options);
        self.settings.withheld = None;
        self
    }

    /// Passes the warnings of each read to `handler`, in place of the scan's.
    pub fn with_warning_handler(mut self, handler: impl Fn(&Warning) + Send + Sync + 'static) -> Self {
        self.handlers.on_warning = Some(Arc::new(handler));
        self
    }

    /// Starts a run.
    pub(crate) fn context(&self) -> Result<Context> {
        Ok(Context::new(&self.settings.restore(self.handlers.clone())?))
    }

    /// Returns the plan that reads only what `query` needs. A slice may have to count rows for that.
    pub(crate) fn narrow(&self, query: Query, context: &Context) -> Result<Self> {
        let mut plan = self.clone();
        if query.columns.is_some() {
            (plan.rows.columns, plan.has_query_columns) = (query.columns, true);
        }
        plan.predicates.extend(query.predicates);
        plan.virtual_columns.query_row_index = query.row_index.or(plan.virtual_columns.query_row_index);
        plan.slice(query.offset, query.n_rows, context)
    }

    /// Returns the same read of some of the inputs.
    pub(super) fn of_inputs(&self, numbers: Range<usize>) -> Self {
        let (inputs, virtual_columns) = (self.inputs[numbers.clone()].into(), self.virtual_columns.slice(&numbers));
        Self { inputs, virtual_columns, indexes: None, ..self.clone() }
    }

    pub(super) fn format_reader(&self) -> Result<&Arc<dyn FormatReader>> {
        if let Some(reader) = self.reader.get() {
            return Ok(reader);
        }
        let format =
            if self.format == Horizontal.name() { Arc::new(Horizontal) } else { registry::by_name(&self.format)? };
        let reader = format.reader(&self.options)?;
        Ok(self.reader.get_or_init(|| reader))
    }

    pub(crate) fn is_remote(&self) -> bool {
        self.inputs.iter().any(Input::is_remote)
    }

    /// Says whether an input can be read only once.
    pub(crate) fn has_stream(&self) -> bool {
        self.inputs.iter().any(|input| input.size().is_none())
    }

    /// Warns of the names in `columns` that the sample lacks, and that look like typing errors.
    pub(crate) fn warn_of_mistyped(&self, context: &Context) {
        let known = || self.layout.schema.fields().iter().map(|field| field.name().as_str());
        let present: HashSet<_> = known().collect();
        for name in self.rows.columns.iter().flatten() {
            if !present.contains(name.as_str())
                && !self.virtual_columns.contains(name)
                && let Some(meant) = closest(name, known())
            {
                context.warn(format!(
                    "no sampled record has {name:?} (did you mean {meant:?}?), so all records are searched for it"
                ));
            }
        }
    }

    /// Returns the columns that a read gives.
    pub(crate) fn selected(&self) -> Result<Selected> {
        self.select(self.rows.columns.as_deref())
    }

    /// Returns the columns with these names, or all.
    pub(super) fn select(&self, names: Option<&[String]>) -> Result<Selected> {
        let columns = self.virtual_columns.around(&self.layout.schema, &self.inputs)?;
        let (fields, mut origins): (Vec<_>, Vec<_>) = columns.into_iter().unzip();
        let mut schema = Arc::new(Schema::new(fields));
        if let Some(names) = names {
            let positions = projection(&schema, names).or_else(|error| {
                // The error lists the columns, and users know nothing of the undecoded records.
                let records = self.layout.schema.fields().last().filter(|_| self.layout.has_records);
                let known = schema.fields().iter().filter(|field| Some(*field) != records).cloned();
                projection(&Schema::new(Vec::from_iter(known)), names).and(Err(error))
            })?;
            origins = positions.iter().map(|&position| origins[position].clone()).collect();
            schema = Arc::new(schema.project(&positions)?);
        }
        if self.is_for_polars {
            let in_first = |error| self.inputs.iter().take(1).fold(error, |error: Error, it| error.in_file(it.name()));
            schema = polars_types::schema(&schema).map_err(in_first)?;
        }
        Ok(Selected { schema, origins })
    }
}

impl fmt::Debug for Plan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Plan")
            .field("schema", &self.schema())
            .field("files", &self.inputs.len())
            .finish_non_exhaustive()
    }
}
