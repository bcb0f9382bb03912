//! A scan with its files listed and its schema agreed, ready to run in any process.

use std::collections::HashSet;
use std::sync::{Arc, OnceLock};

use arrow_schema::{DataType, Field, Schema, SchemaRef};
use serde::{Deserialize, Serialize};

use super::added::{Added, Origin};
use super::filter::Predicate;
use crate::base::context::Context;
use crate::base::error::{Result, closest};
use crate::base::options::FormatOptions;
use crate::columns::batching::{RowOptions, projection};
use crate::columns::polars_types;
use crate::formats::registry;
use crate::interface::format::FormatReader;
use crate::interface::request::Layout;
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
    /// A slice has left out this many rows, which the row index still counts.
    #[serde(default)]
    pub(super) rows_before: u64,
    /// A stream cannot be counted first, so this many of those rows are still to be read and dropped.
    #[serde(skip)]
    pub(super) dropped_rows: u64,
    #[serde(skip)]
    pub(super) predicates: Vec<Predicate>,
}

/// Narrows one run of a plan.
#[derive(Debug, Clone)]
pub(crate) struct Query {
    pub columns: Option<Vec<String>>,
    /// With `n_rows`, this is a slice of the rows before the predicates. A negative one counts from the end.
    pub offset: i64,
    pub n_rows: Option<usize>,
    pub predicates: Vec<Predicate>,
    /// A further column with this name counts rows from this value, for `columns` and predicates to name.
    pub row_index: Option<(String, u32)>,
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
            offset: 0,
            predicates: Vec::new(),
            row_index: None,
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
            rows_before: self.rows_before,
            dropped_rows: self.dropped_rows,
            predicates: self.predicates.clone(),
        }
    }

    #[cfg(feature = "python")]
    pub fn format_name(&self) -> &str {
        &self.format
    }

    #[cfg(feature = "python")]
    pub fn row_index(&self) -> Option<(String, u32)> {
        self.added.row_index.clone()
    }

    pub fn meanings(&self) -> Result<crate::columns::media::Meanings> {
        self.format_reader()?.meanings(&self.layout)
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
        self.select_named(query.columns.as_deref(), query)
    }

    /// Works as `select`, but for other columns than those of the query.
    pub(super) fn select_named(&self, names: Option<&[String]>, query: &Query) -> Result<(SchemaRef, Vec<Origin>)> {
        let (schema, origins) = self.select_as_stored(names.or(self.rows.columns.as_deref()), query)?;
        if !query.is_for_polars {
            return Ok((schema, origins));
        }
        let schema = polars_types::schema(&schema).map_err(|error| match self.inputs.first() {
            Some(first) => error.in_file(first.name()),
            None => error,
        });
        Ok((schema?, origins))
    }

    fn select_as_stored(&self, names: Option<&[String]>, query: &Query) -> Result<(SchemaRef, Vec<Origin>)> {
        let mut columns = self.added.around(&self.layout.schema, &self.inputs)?;
        if let Some((name, offset)) = &query.row_index {
            columns.push((Arc::new(Field::new(name, DataType::UInt32, true)), Origin::RowIndex { offset: *offset }));
        }
        let (fields, origins): (Vec<_>, Vec<_>) = columns.into_iter().unzip();
        let all = Schema::new(fields);
        let Some(names) = names else {
            return Ok((Arc::new(all), origins));
        };
        let positions = projection(&all, names)?;
        Ok((Arc::new(all.project(&positions)?), positions.iter().map(|&position| origins[position].clone()).collect()))
    }
}
