//! What jobs ask of a file format, and the help that several formats share in answering.

pub(crate) mod agreement;
pub mod report;
pub(crate) mod sequential;

use std::collections::HashSet;
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use arrow_array::RecordBatch;
use arrow_schema::SchemaRef;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::base::context::Context;
use crate::base::error::{Error, Result};
use crate::base::options::Options;
use crate::base::parallel::{Task, Tasks};
use crate::columns::batching::BatchSize;
use crate::io::input::{Input, Span};
use crate::io::output::{WriteSummary, Writing};

use report::Report;

/// What a file format does for scans and conversions.
pub(crate) trait Format: Send + Sync {
    fn name(&self) -> &str;

    /// Without dots. Outputs get the first.
    fn extensions(&self) -> Vec<String>;

    /// Whether a file that starts with `head` is of this format.
    fn sniff(&self, head: &[u8]) -> bool;

    /// Joins the files that give columns of the same rows into one input.
    fn group(&self, inputs: Vec<Input>, _: &Options) -> Result<Vec<Input>> {
        Ok(inputs)
    }

    /// Agrees on one schema for all inputs.
    fn layout(&self, planning: &Planning) -> Result<Layout>;

    fn reader(&self, reading: &Reading) -> Result<PartReader>;

    /// Whether its readers keep to the span of an input. If not, the scan drops the other rows.
    fn heeds_spans(&self) -> bool {
        false
    }

    /// The rows that start within `bytes`, if the format can tell where rows lie.
    fn span(&self, _: &Input, _bytes: Range<u64>, _: &Options, _: &Context) -> Result<Option<Span>> {
        Ok(None)
    }

    fn inspect(&self, planning: &Planning) -> Result<Report> {
        sequential::inspect(self, planning)
    }

    /// A report with no features, and as little decoding as the format allows.
    fn count(&self, planning: &Planning) -> Result<Report> {
        Ok(Report { features: Vec::new(), ..self.inspect(planning)? })
    }

    /// Whether a read of all columns checks everything, and gives a row for each record.
    fn is_verified_by_reading(&self) -> bool {
        true
    }

    /// Checks the one input of `planning`, and counts its intact rows. An error is its last fault.
    fn verify(&self, planning: &Planning, _fault: &mut dyn FnMut(Error)) -> Result<u64> {
        sequential::inspect(self, planning).map(|report| report.records)
    }

    /// These rows, counted over all inputs, in this order; and the number of the input of each.
    fn take(&self, _: &Reading, _: &[Input], _rows: &[u64]) -> Result<(RecordBatch, Vec<u32>)> {
        Err(Error::unsupported(format!("rows can be taken from TFRecord files, but not from {}", self.name())))
    }

    /// Refuses a schema that the format cannot hold before it creates a file.
    fn write(&self, writing: Writing) -> Result<WriteSummary>;

    /// May change the options of a conversion within this format, so that nothing is decoded or lost.
    /// `is_whole` says that no column is left out or added.
    fn prepare_copy(
        &self,
        _: &[Input],
        _is_whole: bool,
        _read: &mut Options,
        _write: &mut Options,
        _: &Context,
    ) -> Result<()> {
        Ok(())
    }

    fn append(&self, _: Writing) -> Result<WriteSummary> {
        Err(Error::invalid(format!("{} files cannot be appended to", self.name())).with_hint("remove `append`"))
    }
}

/// What a format is told when a scan is planned.
pub(crate) struct Planning<'a> {
    pub inputs: &'a [Input],
    /// The inputs of all splits, whole. Types that are inferred must suit them all, so that the splits agree.
    pub every_split: &'a [Input],
    /// The folder that holds all sources.
    pub root: Option<&'a Path>,
    /// A query may never open some inputs, so damage in them is left for the read to find.
    pub may_prune: bool,
    pub options: &'a Options,
    /// The only columns that will ever be read.
    pub columns: Option<&'a [String]>,
    pub n_rows: Option<usize>,
    /// A sample proved too small, so every row counts.
    pub is_thorough: bool,
    pub context: &'a Context,
}

impl Planning<'_> {
    /// The inputs of the splits that are not read.
    pub fn other_splits(&self) -> Vec<Input> {
        let read: HashSet<_> = self.inputs.iter().filter(|input| input.span.is_none()).map(Input::name).collect();
        self.every_split.iter().filter(|input| !read.contains(input.name())).cloned().collect()
    }
}

/// A schema, with whatever else the format needs to read any part to it in any process.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Layout {
    pub schema: SchemaRef,
    /// It comes from a sample, so that a thorough look may widen it.
    pub is_guess: bool,
    details: serde_json::Value,
}

impl Layout {
    pub fn new(schema: SchemaRef, is_guess: bool, details: &impl Serialize) -> Result<Self> {
        let details = serde_json::to_value(details).map_err(|error| Error::unsupported(error.to_string()))?;
        Ok(Self { schema, is_guess, details })
    }

    pub fn details<T: DeserializeOwned>(&self) -> Result<T> {
        T::deserialize(&self.details).map_err(|error| Error::invalid(format!("the plan is damaged: {error}")))
    }
}

/// What a format is told when a plan is run.
pub(crate) struct Reading<'a> {
    pub layout: &'a Layout,
    pub options: &'a Options,
    /// Positions in the layout's schema. There may be none, to count rows.
    pub projection: &'a [usize],
    /// A query chose the columns, so it has no use for one that the schema lacks.
    pub is_selection: bool,
    /// The stored size of the inputs, if all their rows will be held at once.
    pub collected_bytes: Option<u64>,
    /// No part needs to give more.
    pub n_rows: Option<usize>,
    pub size: BatchSize,
    pub context: &'a Context,
}

/// Splits the input of a part into tasks, which threads run side by side.
pub(crate) type PartReader = Box<dyn Fn(&Input) -> Result<Tasks<RecordBatch>> + Send + Sync>;

/// Names `input` in every error of its tasks.
pub(crate) fn naming<T: 'static>(input: &Input, tasks: Result<Tasks<T>>) -> Result<Tasks<T>> {
    let name = Arc::clone(input.name());
    Ok(Box::new(tasks.map_err(|error| error.in_file(&name))?.map(move |task| -> Task<T> {
        let name = Arc::clone(&name);
        Box::new(task.map(move |result| result.map_err(|error| error.in_file(&name))))
    })))
}
