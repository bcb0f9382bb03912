//! Surveys the records of many shards: a sample spread over them, or all.

use super::chunks::{self, Opener};
use crate::batching::BatchSize;
use crate::error::{Error, ErrorKind, Result};
use crate::example::Survey;
use crate::format::{Planning, naming};
use crate::parallel::{Ordered, Weigh, task};
use crate::source::{Input, Pass};
use crate::tfrecord::ReadOptions;
use crate::tfrecord::chunk::Pace;

const SAMPLED_SHARDS: usize = 16;
const BUDGET: usize = 64 << 20;

/// A survey of some records, and the damage that ended it.
struct Surveyed {
    survey: Survey,
    bytes: u64,
    error: Option<Error>,
}

impl Weigh for Surveyed {
    fn weight(&self) -> usize {
        self.survey.weight()
    }
}

fn new_survey(planning: &Planning, options: &ReadOptions) -> Survey {
    Survey::new(options.columns.record_type, planning.context.limits)
}

fn run(planning: &Planning, options: &ReadOptions, inputs: Vec<Input>, pass: Pass, pace: Pace) -> Ordered<Surveyed> {
    let opener = Opener::new(options, planning.context, 0);
    let empty = new_survey(planning, options);
    let context = planning.context.for_waiting(inputs.iter().any(Input::is_remote));
    Ordered::new(inputs.len(), BUDGET, &context, move |part| {
        let empty = empty.clone();
        let chunks = match opener.open(&inputs[part], pass, pace) {
            Ok(chunks) => chunks,
            Err(error) => {
                let failed = Surveyed { survey: empty, bytes: 0, error: Some(error.in_file(inputs[part].name())) };
                return Ok(Box::new(std::iter::once(failed).map(|failed| task(|| Ok(failed)))));
            }
        };
        let tasks = chunks::tasks(chunks, move |chunk| {
            let mut survey = empty.clone();
            task(move || {
                let error = chunk.survey(&mut survey, usize::MAX).err();
                Ok(Surveyed { survey, bytes: chunk.bytes(&(0..chunk.len())) as u64, error: error.or(chunk.error) })
            })
        });
        naming(&inputs[part], Ok(tasks))
    })
}

/// Surveys every record, or at least the first `n_rows`. Also gives the count for each input.
pub(super) fn everything(planning: &Planning, options: &ReadOptions, pass: Pass) -> Result<(Survey, Vec<u64>)> {
    let limit = planning.n_rows.map(|rows| rows.max(1) as u64);
    let pace = Pace::new(BatchSize::default().block_bytes(), limit);
    let (mut all, mut counts) = (new_survey(planning, options), vec![0; planning.inputs.len()]);
    for result in run(planning, options, planning.inputs.to_vec(), pass, pace) {
        let (part, Surveyed { survey, error, .. }) = result?;
        counts[part] += survey.records;
        all.merge(survey)?;
        if limit.is_some_and(|limit| all.records >= limit) {
            break;
        }
        error.map_or(Ok(()), Err)?;
    }
    Ok((all, counts))
}

/// Surveys `size` records and bytes from the starts of a few shards, and says if that was all.
pub(super) fn spread(planning: &Planning, options: &ReadOptions, size: (u64, u64)) -> Result<(Survey, bool)> {
    let mut unseen: Vec<&Input> = planning.inputs.iter().filter(|input| input.size() != Some(0)).collect();
    loop {
        let count = unseen.len().min(SAMPLED_SHARDS);
        let last = unseen.len().saturating_sub(1);
        let mut shards: Vec<_> = (0..count).rev().map(|step| unseen.remove(step * last / (count - 1).max(1))).collect();
        shards.reverse();
        let (survey, is_whole) = share(planning, options, &shards, size)?;
        // Compressed shards can be empty without looking it.
        if survey.records > 0 || unseen.is_empty() {
            return Ok((survey, is_whole && unseen.is_empty()));
        }
    }
}

/// Gives each shard an equal share. What short shards leave over goes to the others.
fn share(planning: &Planning, options: &ReadOptions, shards: &[&Input], size: (u64, u64)) -> Result<(Survey, bool)> {
    let nothing = || Surveyed { survey: new_survey(planning, options), bytes: 0, error: None };
    let mut found: Vec<_> = shards.iter().map(|_| nothing()).collect();
    let mut open: Vec<usize> = (0..shards.len()).collect();
    let (mut records_left, mut bytes_left) = size;
    while !open.is_empty() {
        let share_of = |left: u64| left.div_ceil(open.len() as u64).max(1);
        let mut pace = Pace::new(BatchSize::default().block_bytes(), Some(share_of(records_left)));
        pace.max_bytes = share_of(bytes_left);
        for &shard in &open {
            found[shard] = nothing();
        }
        let inputs = open.iter().map(|&shard| shards[shard].clone()).collect();
        for result in run(planning, options, inputs, Pass::Peek, pace) {
            let (part, Surveyed { survey, bytes, error }) = result?;
            let total = &mut found[open[part]];
            if total.error.is_none() {
                total.survey.merge(survey)?;
                (total.bytes, total.error) = (total.bytes + bytes, error);
            }
        }
        let is_short =
            |shard: &mut usize| found[*shard].survey.records < pace.max_records && found[*shard].bytes < pace.max_bytes;
        let short: Vec<_> = open.extract_if(.., is_short).collect();
        if short.is_empty() {
            break;
        }
        for shard in short {
            records_left = records_left.saturating_sub(found[shard].survey.records);
            bytes_left = bytes_left.saturating_sub(found[shard].bytes);
        }
    }

    let (mut all, mut is_whole) = (new_survey(planning, options), open.is_empty());
    let has_records = found.iter().any(|shard| shard.survey.records > 0);
    for Surveyed { survey, error, .. } in found {
        all.merge(survey)?;
        // A read may never get there, and reports it if it does.
        let may_be_passed = (planning.n_rows.is_some() && all.records > 0) || (planning.may_prune && has_records);
        match error {
            Some(error) if error.kind() == ErrorKind::CorruptData && may_be_passed => is_whole = false,
            Some(error) => return Err(error),
            None => {}
        }
    }
    Ok((all, is_whole))
}
