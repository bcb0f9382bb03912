//! Reads one run of rows in file order, as a scan of just those rows.

use std::num::NonZeroUsize;

use arrow_array::RecordBatch;

use super::order::{self, Unit};
use super::schedule::Schedule;
use crate::base::context::Context;
use crate::base::error::{Error, Result};
use crate::columns::batching::{BatchSize, Rebatch};
use crate::jobs::scan::{Plan, ReadMode};

/// Starts the batches of a schedule that has no shuffle, no chosen rows and at most one segment.
pub(super) fn batches(
    plan: &Plan,
    Schedule { shares, rows, steps, first, .. }: Schedule,
    context: &Context,
) -> Result<impl Iterator<Item = Result<RecordBatch>> + use<>> {
    // The rows that `drop_last` leaves out are read too, since only the end of a file shows a wrong count.
    let (rest, dropped) = (rows.slice(steps.start(first)..rows.len()).next(), rows.len() - steps.rows);
    let units = rest.map(|rest| order::cut(&shares.units(rest.share), rest.rows)).unwrap_or_default();
    let batches = plan_of(plan, &units).batches(ReadMode::STREAM, context)?.map(|next| Ok(next?.1));
    let mut batches = Rebatch::new(batches, BatchSize { rows: None, bytes: usize::MAX }, None);
    let mut next = move |number: u64| {
        let len = (steps.start(number + 1) - steps.start(number)) as usize;
        batches.size.rows = NonZeroUsize::new(len);
        let batch = batches.next().transpose()?.filter(|batch| batch.num_rows() == len);
        let is_last = batch.is_none() || number + 1 == steps.count;
        let is_miscounted =
            is_last && batches.try_fold(0, |rest, more| more.map(|more| rest + more.num_rows() as u64))? != dropped;
        batch.filter(|_| !is_miscounted).ok_or_else(Error::file_changed)
    };
    let until_error =
        move |has_failed: &mut bool, number| (!*has_failed).then(|| next(number).inspect_err(|_| *has_failed = true));
    Ok((first..steps.count).scan(false, until_error))
}

/// Returns the plan that reads just these units, which are in file order.
fn plan_of(whole: &Plan, units: &[Unit]) -> Plan {
    let (Some(first), Some(last)) = (units.first(), units.last()) else { return whole.of_inputs(0..0) };
    let (numbers, mut spans) = (first.input..last.input + 1, vec![0..0; last.input + 1]);
    for run in units.chunk_by(|a, b| a.input == b.input) {
        spans[run[0].input] = run[0].rows.start..run[run.len() - 1].rows.end;
    }
    let mut plan = whole.of_inputs(numbers.clone());
    plan.inputs = numbers.map(|number| whole.input_with_rows(number, spans[number].clone())).collect();
    for (number, rows) in whole.spans().enumerate().take(first.input + 1) {
        plan.rows_before += if number == first.input { first.rows.start } else { rows.end } - rows.start;
    }
    plan.rows.n_rows = None;
    plan
}
