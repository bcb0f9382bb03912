//! Counts the rows of a plan without decoding them, and finds where a slice of them starts.

use std::ops::Range;

use super::{Query, ScanPlan};
use crate::base::context::Context;
use crate::base::error::{Error, Result};
use crate::base::hint;
use crate::interface::format::FormatReader;
use crate::interface::request::Counted;
use crate::io::input::{Input, Span};
use crate::io::storage;

/// Counts an input as far as `enough` rows from its start, if that needs no decoding.
pub(super) fn count_quickly(
    reader: &dyn FormatReader,
    input: &Input,
    enough: u64,
    context: &Context,
) -> Result<Option<Counted>> {
    match input.described_rows() {
        Some(rows) => Ok(Some(rows.into())),
        None if input.size().is_none() => Ok(None),
        None => reader.count_rows(input, enough, context),
    }
}

/// The rows that a plan reads of one input, as far as they were counted.
struct InputRows {
    number: usize,
    rows: Range<u64>,
    counted: Counted,
}

impl InputRows {
    fn len(&self) -> u64 {
        self.rows.end - self.rows.start
    }
}

impl ScanPlan {
    /// Returns the plan that reads up to `len` rows from `offset`, which counts from the end if it is negative. As in
    /// Polars, a slice that starts before the first row loses that part.
    ///
    /// Rows before a negative offset are counted only if `needs_numbers`.
    pub(super) fn slice(
        &self,
        offset: i64,
        len: Option<usize>,
        needs_numbers: bool,
        context: &Context,
    ) -> Result<Self> {
        let (limit, is_stream) =
            (self.rows.n_rows.map(|rows| rows as u64), self.inputs.iter().any(|input| input.size().is_none()));
        let (distance, mut len) = (offset.unsigned_abs(), len.map(|len| len as u64));
        let (mut plan, rows_before) = match offset {
            0.. if is_stream || offset == 0 => {
                (Self { dropped_rows: self.dropped_rows + distance, ..self.clone() }, distance)
            }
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
                    None if !needs_numbers => self.count_inputs(true, distance, context)?,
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
        let is_remote = self.inputs.iter().any(Input::is_remote);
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
        let wanted = input.wanted_rows(usize::try_from(most).ok());
        let counted = count_quickly(&**self.format_reader()?, input, wanted.end, context);
        let counted = match counted.map_err(|error| error.in_file(input.name()))? {
            Some(counted) => counted,
            None => {
                let mut alone = self.with_inputs([input.clone()].into(), self.added.slice(&(number..number + 1)));
                (alone.rows.n_rows, alone.predicates) =
                    (usize::try_from(most).ok().filter(|_| most < u64::MAX), Vec::new());
                (wanted.start + alone.num_rows(context)?).into()
            }
        };
        Ok(InputRows { number, rows: wanted.start..counted.rows.clamp(wanted.start, wanted.end), counted })
    }

    /// Leaves out the first `rows` rows of the `counted` inputs, and all inputs before those.
    fn starting_at(&self, counted: &[InputRows], mut rows: u64) -> Self {
        let first = counted.iter().find(|input| {
            let is_within = rows < input.len();
            rows -= if is_within { 0 } else { input.len() };
            is_within
        });
        let kept = first.map_or(self.inputs.len(), |first| first.number)..self.inputs.len();
        let mut inputs = self.inputs[kept.clone()].to_vec();
        if let Some(first) = first.filter(|_| rows > 0) {
            let (row, marks) = (first.rows.start + rows, &first.counted.marks);
            let near = marks[..marks.partition_point(|mark| mark.row <= row)].last().copied();
            let span = Span { rows: row..inputs[0].wanted_rows(None).end, near, is_slice: true, ..Span::default() };
            inputs[0].span = Some(span);
        }
        self.with_inputs(inputs.into(), self.added.slice(&kept))
    }

    /// Counts the rows that a read would give.
    pub fn num_rows(&self, context: &Context) -> Result<u64> {
        let batches = self.batches(&Query { columns: Some(Vec::new()), ..Query::default() }, context)?;
        batches.map(|next| Ok(next?.1.num_rows() as u64)).sum()
    }
}
