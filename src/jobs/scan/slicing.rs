//! Narrows a plan to a slice of its rows.

use std::ops::Range;
use std::sync::Arc;

use super::Plan;
use super::indexing::wanted_rows;
use crate::base::context::Context;
use crate::base::error::{Error, Result};
use crate::base::hint;
use crate::interface::row_index::RowIndex;
use crate::io::input::Span;
use crate::io::storage;

/// The rows that a plan reads of one input, as far as they were counted.
struct InputRows {
    number: usize,
    rows: Range<u64>,
    index: RowIndex,
}

impl InputRows {
    fn len(&self) -> u64 {
        self.rows.end - self.rows.start
    }
}

impl Plan {
    /// Says whether a row index column is read or tested, for which the rows before each row must be counted.
    pub(super) fn needs_row_numbers(&self) -> bool {
        let mut row_indexes = self.virtual_columns.row_index.iter().chain(&self.virtual_columns.query_row_index);
        row_indexes.any(|(name, _)| {
            self.rows.columns.as_ref().is_none_or(|columns| columns.contains(name))
                || self.predicates.iter().any(|predicate| predicate.columns.contains(name))
        })
    }

    /// Returns the plan that reads up to `len` rows from `offset`, which counts from the end if it is negative. As in
    /// Polars, a slice that starts before the first row loses that part.
    pub(super) fn slice(self, offset: i64, len: Option<usize>, context: &Context) -> Result<Self> {
        let (limit, is_stream) = (self.rows.n_rows.map(|rows| rows as u64), self.has_stream());
        let (distance, mut len) = (offset.unsigned_abs(), len.map(|len| len as u64));
        let (mut plan, rows_before) = match offset {
            0.. if is_stream || offset == 0 => (Self { dropped_rows: self.dropped_rows + distance, ..self }, distance),
            _ if is_stream => {
                return Err(Error::invalid("the end of a stream is not known before it is read")
                    .with_hint(hint::check("offset")));
            }
            0.. => {
                let start = distance.min(limit.unwrap_or(u64::MAX));
                (self.starting_at(&self.count_inputs(false, start.saturating_add(1), context)?, start), start)
            }
            _ => {
                let counted = match limit {
                    None if !self.needs_row_numbers() => self.count_inputs(true, distance, context)?,
                    _ => self.count_inputs(false, limit.unwrap_or(u64::MAX), context)?,
                };
                let total = counted.iter().map(InputRows::len).sum::<u64>().min(limit.unwrap_or(u64::MAX));
                // A log may grow after it is counted.
                len = Some(
                    len.unwrap_or(u64::MAX).saturating_sub(distance.saturating_sub(total)).min(total.min(distance)),
                );
                let start = total.saturating_sub(distance);
                (self.starting_at(&counted, start), start)
            }
        };
        plan.rows.n_rows =
            len.into_iter().chain(limit.map(|limit| limit.saturating_sub(rows_before))).min().map(|rows| rows as usize);
        plan.rows_before += rows_before;
        Ok(plan)
    }

    /// Counts inputs from the first or from the last, until they have `enough` rows. They are returned in their order.
    fn count_inputs(&self, from_end: bool, enough: u64, context: &Context) -> Result<Vec<InputRows>> {
        let mut numbers = Vec::from_iter(0..self.inputs.len());
        if from_end {
            numbers.reverse();
        }
        let is_remote = self.is_remote();
        let (mut left, mut counted, mut total) = (numbers.as_slice(), Vec::new(), 0);
        while total < enough && !left.is_empty() {
            // A store is asked for more inputs at once each time, which at most doubles the work.
            let at_once = if is_remote { counted.len().clamp(1, left.len()) } else { 1 };
            let (now, most) =
                (left.split_off(..at_once).unwrap_or_default(), if from_end { u64::MAX } else { enough - total });
            for input in
                storage::for_each(now, is_remote, context, |&number, context| self.input_rows(number, most, context))?
            {
                total += input.len();
                counted.push(input);
            }
        }
        counted.sort_by_key(|input| input.number);
        Ok(counted)
    }

    fn input_rows(&self, number: usize, most: u64, context: &Context) -> Result<InputRows> {
        let input = &self.inputs[number];
        let index = self.count(number, input.wanted_rows(usize::try_from(most).ok()).end, context)?;
        Ok(InputRows { number, rows: wanted_rows(input, &index), index })
    }

    /// Leaves out the first `rows` rows of the `counted` inputs, and all inputs before those.
    fn starting_at(&self, counted: &[InputRows], mut rows: u64) -> Self {
        let first = counted.iter().find(|input| {
            let is_within = rows < input.len();
            rows -= if is_within { 0 } else { input.len() };
            is_within
        });
        let mut plan = self.of_inputs(first.map_or(self.inputs.len(), |first| first.number)..self.inputs.len());
        if let Some(first) = first.filter(|_| rows > 0) {
            let (input, row) = (&mut Arc::make_mut(&mut plan.inputs)[0], first.rows.start + rows);
            let (rows, near) = (row..input.wanted_rows(None).end, first.index.position_before(row));
            input.span = Some(Span { rows, near, is_slice: true, ..Span::default() });
        }
        plan
    }
}
