//! Gets the row indexes of a plan's inputs, from the format or else by reading them.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;

use super::Plan;
use crate::base::context::Context;
use crate::base::error::{Error, Result};
use crate::base::fork::Global;
use crate::base::options::FormatOptions;
use crate::base::{hint, parallel};
use crate::interface::format::{FormatReader, skips_damage};
use crate::interface::request::ReadRequest;
use crate::interface::row_index::{Effort, IndexRequest, LEAST_ROW_BYTES, RowIndex};
use crate::io::input::{Input, Span};

/// A training loop may open its files anew for each epoch, so the process keeps its latest indexes of blocks.
static RECENT: Global<VecDeque<(String, Arc<[RowIndex]>)>> = Global::new(VecDeque::new());
const RECENT_PLANS: usize = 4;

/// Counts an input as far as `enough` rows from its start, if that needs no decoding and leaves it to be read again.
pub(super) fn count_quickly(
    reader: &dyn FormatReader,
    options: &FormatOptions,
    input: &Input,
    enough: u64,
    context: &Context,
) -> Result<Option<RowIndex>> {
    match input.described_rows() {
        // No read would open a shard that is said to be empty, so that is checked here.
        Some(0) if let Some(index) = reader.index(input, &IndexRequest::new(Effort::Count, context))? => {
            input.check_rows(index.rows).map(|()| Some(RowIndex::streamed(0, 0)))
        }
        Some(rows) => Ok(Some(RowIndex::streamed(rows, 0))),
        None if input.size().is_none() || skips_damage(options) => Ok(None),
        None => reader.index(input, &IndexRequest::new(Effort::Count, context).until_row(enough)),
    }
}

/// Returns the rows that are read of an input.
pub(super) fn wanted_rows(input: &Input, index: &RowIndex) -> Range<u64> {
    let wanted = input.wanted_rows(None);
    wanted.start.min(index.rows)..wanted.end.min(index.rows)
}

impl Plan {
    /// Asks the format for the index of an input.
    pub(super) fn index(&self, number: usize, request: &IndexRequest) -> Result<Option<RowIndex>> {
        let input = &self.inputs[number];
        let index = if skips_damage(&self.options) { Ok(None) } else { self.format_reader()?.index(input, request) };
        index.map_err(|error| error.in_file(input.name()))
    }

    /// Counts an input as far as `enough` rows from its start, and reads it for that if there is no quicker way.
    pub(super) fn count(&self, number: usize, enough: u64, context: &Context) -> Result<RowIndex> {
        let input = &self.inputs[number];
        let index = count_quickly(&**self.format_reader()?, &self.options, input, enough, context);
        if let Some(index) = index.map_err(|error| error.in_file(input.name()))? {
            return Ok(index);
        }
        let mut alone = self.of_inputs(number..number + 1);
        alone.inputs = [input.whole()].into();
        (alone.rows.n_rows, alone.predicates) = ((enough < u64::MAX).then_some(enough as usize), Vec::new());
        Ok(RowIndex::streamed(alone.num_rows(context)?, 0))
    }

    /// Counts the rows that are read of an input, before any row limit or predicate.
    pub(crate) fn count_wanted(&self, number: usize, context: &Context) -> Result<u64> {
        let input = &self.inputs[number];
        let rows = wanted_rows(input, &self.count(number, input.wanted_rows(None).end, context)?);
        Ok(rows.end - rows.start)
    }

    /// Indexes every row, so that a dataset can read any at little cost.
    pub(super) fn indexed_for_dataset(self, context: &Context) -> Result<Self> {
        self.refuse_streams()?;
        let indexes = self.index_inputs(self.rows.n_rows.map(|rows| rows as u64), context, |number, _, request| {
            self.checked_index(number, request)?.filter(|index| index.is_seekable).ok_or_else(|| {
                Error::unsupported("its rows cannot be read one by one, as when a file is compressed, or Parquet")
                    .with_hint("convert it to plain TFRecord, ArrayRecord, npy or stored npz, or shuffle it in batches")
            })
        })?;
        Ok(Self { indexes: Some(indexes), ..self })
    }

    /// Indexes no more than the first `rows` rows, in whatever way each input allows. A stream is taken to have them.
    pub(super) fn indexed_up_to(self, rows: u64, context: &Context) -> Result<Self> {
        let indexes = self.index_inputs(Some(rows), context, |number, rows_left, request| {
            let end = self.inputs[number].wanted_rows(None).start.saturating_add(rows_left);
            if self.inputs[number].size().is_none() {
                return Ok(RowIndex::streamed(end.saturating_add(1), 0));
            }
            match self.checked_index(number, request.until_row(end))? {
                Some(index) => Ok(index),
                None => self.count(number, end, request.context),
            }
        })?;
        Ok(Self { indexes: Some(indexes), ..self })
    }

    /// Indexes blocks of rows for an epoch, until the inputs have `n_rows`.
    pub(super) fn indexed_in_blocks(
        self,
        block_bytes: u64,
        n_rows: Option<usize>,
        is_reordered: bool,
        context: &Context,
    ) -> Result<Self> {
        self.refuse_streams().and_then(|()| self.check_numbered())?;
        let is_settled = self.inputs.iter().all(|input| input.stamp().is_some() && !input.may_grow);
        let key = (
            &self.format,
            &self.options,
            &self.inputs,
            &self.layout.schema,
            &self.rows.columns,
            block_bytes,
            n_rows,
            is_reordered,
        );
        let key = is_settled.then(|| serde_json::to_string(&key).ok()).flatten();
        let find = |key: &String| RECENT.with(|all| all.iter().find(|(other, _)| other == key).map(|it| it.1.clone()));
        if let Some(indexes) = key.as_ref().and_then(find) {
            return Ok(Self { indexes: Some(indexes), ..self });
        }
        let indexes = self.index_inputs(n_rows.map(|rows| rows as u64), context, |number, _, request| {
            // Rows in file order need only their count, and a dataset that states it saves a pass.
            let is_stated = !is_reordered && self.inputs[number].described_rows().is_some();
            let effort = if is_stated { Effort::Stated } else { Effort::Measure };
            Ok(match self.checked_index(number, IndexRequest { effort, ..request })? {
                Some(index) => index.into_blocks(block_bytes),
                None => {
                    let size = self.inputs[number].files().filter_map(Input::size).sum();
                    RowIndex::streamed(self.count(number, u64::MAX, request.context)?.rows, size)
                }
            })
        })?;
        if let Some(key) = key {
            RECENT.with(|recent| {
                recent.truncate(RECENT_PLANS - 1);
                recent.push_front((key, Arc::clone(&indexes)));
            });
        }
        Ok(Self { indexes: Some(indexes), ..self })
    }

    fn refuse_streams(&self) -> Result<()> {
        let Some(stream) = self.inputs.iter().find(|input| input.size().is_none()) else { return Ok(()) };
        let error = Error::invalid("a stream can be read only once, in order, so it cannot be counted or shuffled");
        Err(error.in_file(stream.name()).with_hint("convert it to files first, which can shuffle it too"))
    }

    /// Refuses a plan whose rows have no numbers before they are read.
    fn check_numbered(&self) -> Result<()> {
        if !self.predicates.is_empty() {
            return Err(Error::invalid("rows have no numbers once a predicate leaves some out")
                .with_hint("convert the rows that pass to files first"));
        }
        if skips_damage(&self.options) {
            return Err(Error::invalid("rows have no numbers once some are skipped")
                .with_hint(format!("convert the intact rows to files first, and {}", hint::remove("on_corrupt"))));
        }
        Ok(())
    }

    /// Indexes the inputs on threads, until they have `enough` rows. `index` also gets how many rows are still missing.
    fn index_inputs(
        &self,
        enough: Option<u64>,
        context: &Context,
        index: impl Fn(usize, u64, IndexRequest) -> Result<RowIndex> + Sync,
    ) -> Result<Arc<[RowIndex]>> {
        self.check_numbered()?;
        context.suppress(&self.warned);
        let ((_, projection), threads) = (self.projected()?, context.for_waiting(self.is_remote()).threads());
        let (numbers, mut indexes, mut rows) = (Vec::from_iter(0..self.inputs.len()), Vec::new(), 0_u64);
        let (mut left, most) = (numbers.as_slice(), enough.unwrap_or(u64::MAX));
        while rows < most && !left.is_empty() {
            // More inputs are indexed at once each time, so that a few rows cost little and many use all threads.
            let at_once = if enough.is_some() { indexes.len().clamp(1, threads) } else { usize::MAX };
            let index_one = |&number: &usize, context: &Context| {
                let read = ReadRequest::new(&self.layout, &projection, context);
                let request = IndexRequest { read: Some(&read), ..IndexRequest::new(Effort::Locate, context) };
                // Errors wait, so that the first in reading order is reported, and none past the rows that are wanted.
                Ok(index(number, most - rows, request).map_err(|error| error.in_file(self.inputs[number].name())))
            };
            let now = left.split_off(..at_once.min(left.len())).unwrap_or_default();
            for index in parallel::map(now, threads, context, index_one)? {
                if rows < most {
                    let index = index?;
                    let wanted = wanted_rows(&self.inputs[indexes.len()], &index);
                    rows = rows
                        .checked_add(wanted.end - wanted.start)
                        .filter(|&rows| rows <= u64::MAX / LEAST_ROW_BYTES)
                        .ok_or_else(|| Error::unsupported("the files state more rows than can be numbered"))?;
                    indexes.push(index);
                }
            }
        }
        Ok(indexes.into())
    }

    /// Asks the format for an index. A seekable one is checked now, since no read will see the end of its input.
    fn checked_index(&self, number: usize, request: IndexRequest) -> Result<Option<RowIndex>> {
        let (input, index) = (&self.inputs[number], self.index(number, &request)?);
        if let Some(index) = index.as_ref().filter(|index| index.is_seekable) {
            if index.rows != request.until.row {
                input.check_rows(index.rows)?;
            }
            let size: u64 = input.files().filter_map(Input::size).sum();
            let least = index.rows.saturating_mul(LEAST_ROW_BYTES).try_into().unwrap_or(usize::MAX);
            request.context.limits.check_expansion(least, size as usize, "numbering its rows")?;
        }
        Ok(index)
    }

    /// Returns the indexes that the plan keeps.
    pub(super) fn indexes(&self) -> &[RowIndex] {
        self.indexes.as_deref().unwrap_or_default()
    }

    /// Returns the rows that are read of each indexed input, before the row limit.
    pub(super) fn spans(&self) -> impl Iterator<Item = Range<u64>> {
        self.inputs.iter().zip(self.indexes()).map(|(input, index)| wanted_rows(input, index))
    }

    /// Keeps as many of these rows of each input as the row limit allows.
    pub(super) fn limited(&self, spans: impl Iterator<Item = Range<u64>>) -> Vec<Range<u64>> {
        let mut left = self.rows.n_rows.map_or(u64::MAX, |rows| rows as u64);
        let limit = |rows: Range<u64>| {
            let len = rows.end.saturating_sub(rows.start).min(left);
            left -= len;
            rows.start..rows.start + len
        };
        spans.map(limit).collect()
    }

    /// Returns an indexed input with just these rows. If they are its last, it is read to its end and compared with what
    /// its dataset states, so that no row past the index goes unnoticed.
    pub(super) fn input_with_rows(&self, number: usize, rows: Range<u64>) -> Input {
        let (mut input, index) = (self.inputs[number].clone(), &self.indexes()[number]);
        let is_to_end = rows.end == index.rows && !rows.is_empty() && !input.may_grow;
        input.expected_rows = input.described_rows().filter(|_| is_to_end);
        let (near, end) = (index.position_before(rows.start), if is_to_end { u64::MAX } else { rows.end });
        input.span = Some(Span { rows: rows.start..end, near, is_slice: true, ..Span::default() });
        input
    }
}
