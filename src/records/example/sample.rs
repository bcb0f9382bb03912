//! Surveys the records of many shards: a sample spread over them, or all.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use super::options::SampleSize;
use super::skim::skim;
use super::{RecordType, Survey};
use crate::base::context::Context;
use crate::base::error::{Error, ErrorKind, Result};
use crate::base::parallel::{self, MemorySize, Ordered, one_task, task};
use crate::interface::request::{PlanRequest, name_errors};
use crate::io::input::{Input, Pass, Position};
use crate::io::source::shards::ShardName;
use crate::records::block::BlockLimits;
use crate::records::container::{self, Container};

const SAMPLED_SHARDS: usize = 16;
/// Of each further file, this many records are taken, unless they start past this many bytes.
const FIRST_RECORDS: u64 = 4;
const FIRST_BYTES: usize = 4 << 10;
/// A thread takes this many of those files at a time, and gives them up after this many bytes of huge records or chunks.
const GROUP_FILES: usize = 64;
const GROUP_BYTES: usize = 64 << 20;
const BUDGET: usize = 64 << 20;

/// A survey of some records, and the damage that ended it.
struct Surveyed {
    survey: Survey,
    bytes: u64,
    error: Option<Error>,
}

impl MemorySize for Surveyed {
    fn memory_size(&self) -> usize {
        self.survey.memory_size()
    }
}

/// The inputs of a scan, as a source of samples.
pub(super) struct Sampling<'a> {
    pub container: &'a Arc<dyn Container>,
    pub request: &'a PlanRequest<'a>,
    pub record_type: RecordType,
}

impl Sampling<'_> {
    fn new_survey(&self) -> Survey {
        Survey::new(self.record_type, self.request.context.limits)
    }

    /// Surveys each block of `inputs` on threads.
    fn run(&self, inputs: Vec<Input>, pass: Pass, limits: BlockLimits) -> Ordered<Surveyed> {
        let context = self.request.context.for_waiting(inputs.iter().any(Input::is_remote));
        let (container, empty, for_workers) = (Arc::clone(self.container), self.new_survey(), context.uninterrupted());
        Ordered::new(inputs.len(), BUDGET, &context, move |number| {
            let (input, empty) = (&inputs[number], empty.clone());
            let blocks = match container.blocks(input, pass, limits.clone(), &for_workers) {
                Ok(blocks) => blocks,
                Err(error) => {
                    let failed = Surveyed { survey: empty, bytes: 0, error: Some(error.in_file(input.name())) };
                    return Ok(one_task(std::iter::once(Ok(failed))));
                }
            };
            let tasks = container::tasks(blocks, move |block| {
                let mut survey = empty.clone();
                task(move || {
                    let error = survey.add_block(&block, usize::MAX).err();
                    Ok(Surveyed { survey, bytes: block.bytes(0..block.len()) as u64, error: error.or(block.error) })
                })
            });
            name_errors(input, Ok(tasks))
        })
    }

    /// Surveys every record, or at least the first `n_rows`. It also returns the count for each input.
    pub fn everything(&self, pass: Pass) -> Result<(Survey, Vec<u64>)> {
        let limit = self.request.n_rows.map(|rows| rows.max(1) as u64);
        let limits = BlockLimits::first(limit);
        let (mut all, mut counts) = (self.new_survey(), vec![0; self.request.inputs.len()]);
        for result in self.run(self.request.inputs.to_vec(), pass, limits) {
            let (number, Surveyed { survey, error, .. }) = result?;
            counts[number] += survey.records;
            all.merge(survey)?;
            if limit.is_some_and(|limit| all.records >= limit) {
                break;
            }
            if let Some(error) = error {
                return Err(error);
            }
        }
        Ok((all, counts))
    }

    /// Surveys every record of the splits that are not read. Their damage is no concern of this read.
    pub fn other_splits(&self) -> Result<Survey> {
        let mut all = self.new_survey();
        for result in self.run(self.request.other_splits(), Pass::Peek, BlockLimits::default()) {
            all.merge(result?.1.survey)?;
        }
        Ok(all)
    }

    /// Surveys the starts of a few shards of all splits, of more if those are short, and a few records of the rest. It
    /// also returns whether it saw every record.
    pub fn spread(&self, size: SampleSize) -> Result<(Survey, bool)> {
        let mut unseen: Vec<&Input> = self.request.every_split.iter().filter(|input| input.size() != Some(0)).collect();
        // By default a store is not asked for more shards. Compressed ones can be empty without looking it.
        let is_remote = unseen.iter().any(|input| input.is_remote());
        let least = if is_remote && size.least_records < size.records { 1 } else { size.least_records };
        let (mut all, mut is_whole, mut bytes_left) = (self.new_survey(), true, size.bytes);
        while all.records < least && !unseen.is_empty() {
            let shards = choose_shards(&mut unseen);
            let mut open: Vec<_> = shards.iter().map(|&shard| (shard, Position::default())).collect();
            if bytes_left > 0 {
                let shared = self.share(&shards, (size.records - all.records, bytes_left), all.records > 0)?;
                bytes_left = if shared.open.is_empty() { bytes_left.saturating_sub(shared.survey.bytes) } else { 0 };
                (is_whole, open) = (is_whole && shared.is_intact, shared.open);
                all.merge(shared.survey)?;
            }
            is_whole &= open.is_empty();
            let before = all.records;
            self.skim_evenly(open.clone(), least, &mut all)?;
            if !open.is_empty() && all.records == before {
                break;
            }
        }
        all.merge(self.first_records(&unseen, size.files)?)?;
        Ok((all, is_whole && unseen.is_empty()))
    }

    /// Skims equal shares of `open` until `all` has `least` records. What short shards leave over goes to the others.
    fn skim_evenly(&self, mut open: Vec<(&Input, Position)>, least: u64, all: &mut Survey) -> Result<()> {
        let context = self.request.context;
        while all.records < least && !open.is_empty() {
            let (left, shards) = (least - all.records, open.len() as u64);
            let counts = (0..shards).map(|number| left / shards + u64::from(number < left % shards));
            let shares = Vec::from_iter(open.drain(..).zip(counts));
            let one = |&((shard, mut start), count): &((_, Position), u64), context: &Context| {
                let survey = skim(&**self.container, shard, &mut start, count, all, context);
                Ok((survey.map_err(|error| error.in_file(shard.name()))?, (shard, start)))
            };
            for ((survey, next), &(_, count)) in
                parallel::map(&shares, context.threads(), context, one)?.into_iter().zip(&shares)
            {
                open.extend((survey.records == count).then_some(next));
                all.merge(survey)?;
            }
        }
        Ok(())
    }

    /// Surveys the first few records of up to `most` local files, since a feature often comes with one day or one writer.
    /// Their damage is for the read to report.
    fn first_records(&self, inputs: &[&Input], most: usize) -> Result<Survey> {
        let local = Vec::from_iter(inputs.iter().filter(|input| !input.is_remote() && input.size().is_some()));
        let count = local.len().min(most);
        let chosen = Vec::from_iter((0..count).map(|step| local[step * local.len() / count].whole()));
        let mut limits = BlockLimits::new(FIRST_BYTES, Some(FIRST_RECORDS));
        limits.max_bytes = FIRST_BYTES as u64;
        let survey_all = |inputs: &&[Input], context: &Context| {
            let (mut survey, mut bytes) = (self.new_survey(), 0);
            for input in *inputs {
                context.check_interrupt()?;
                let blocks = self.container.blocks(input, Pass::Peek, limits.clone(), context);
                let Ok(Some(Ok(block))) = blocks.map(|blocks| container::in_order(blocks).next()) else { continue };
                match survey.add_block(&block, FIRST_RECORDS as usize) {
                    Err(error) if error.kind() != ErrorKind::CorruptData => return Err(error),
                    _ => bytes += block.data().len(),
                }
                if bytes > GROUP_BYTES {
                    break;
                }
            }
            Ok(survey)
        };
        let (context, mut all) = (self.request.context, self.new_survey());
        for survey in
            parallel::map(&Vec::from_iter(chosen.chunks(GROUP_FILES)), context.threads(), context, survey_all)?
        {
            all.merge(survey)?;
        }
        Ok(all)
    }

    /// Gives each shard an equal share of `size` records and bytes. What short shards leave over goes to the others.
    fn share<'a>(&self, shards: &[&'a Input], size: (u64, u64), has_earlier_records: bool) -> Result<Shared<'a>> {
        let nothing = || Surveyed { survey: self.new_survey(), bytes: 0, error: None };
        let mut found: Vec<_> = shards.iter().map(|_| nothing()).collect();
        let mut open: Vec<usize> = (0..shards.len()).collect();
        let (mut records_left, mut bytes_left) = size;
        while !open.is_empty() {
            let share_of = |left: u64| left.div_ceil(open.len() as u64).max(1);
            let mut limits = BlockLimits::first(Some(share_of(records_left)));
            limits.max_bytes = share_of(bytes_left);
            for &shard in &open {
                found[shard] = nothing();
            }
            let inputs = open.iter().map(|&shard| shards[shard].clone()).collect();
            for result in self.run(inputs, Pass::Peek, limits.clone()) {
                let (number, Surveyed { survey, bytes, error }) = result?;
                let total = &mut found[open[number]];
                if total.error.is_none() {
                    total.survey.merge(survey)?;
                    (total.bytes, total.error) = (total.bytes + bytes, error);
                }
            }
            let is_short = |shard: &mut usize| {
                found[*shard].survey.records < limits.max_records && found[*shard].bytes < limits.max_bytes
            };
            let short: Vec<_> = open.extract_if(.., is_short).collect();
            if short.is_empty() {
                break;
            }
            for shard in short {
                records_left = records_left.saturating_sub(found[shard].survey.records);
                bytes_left = bytes_left.saturating_sub(found[shard].bytes);
            }
        }

        let next =
            |shard: usize| (shards[shard], Position { row: found[shard].survey.records, byte: found[shard].bytes });
        let mut shared =
            Shared { survey: self.new_survey(), open: open.into_iter().map(next).collect(), is_intact: true };
        let has_records = has_earlier_records || found.iter().any(|shard| shard.survey.records > 0);
        for (Surveyed { survey, error, .. }, shard) in found.into_iter().zip(shards) {
            shared.survey.merge(survey)?;
            let Some(error) = error else { continue };
            // A read may never reach the damage, and reports it if it does.
            let is_read = self.request.inputs.iter().any(|input| input.name() == shard.name() && input.span.is_none());
            let may_be_passed = has_earlier_records
                || (self.request.n_rows.is_some() && shared.survey.records > 0)
                || (self.request.may_prune && has_records);
            if is_read && !(error.kind() == ErrorKind::CorruptData && may_be_passed) {
                return Err(error);
            }
            shared.is_intact = false;
        }
        Ok(shared)
    }
}

/// Takes some shards out of `unseen`, in order: evenly spaced ones, and one of each set or folder if those are few.
pub(crate) fn choose_shards<'a>(unseen: &mut Vec<&'a Input>) -> Vec<&'a Input> {
    let (count, last) = (unseen.len().min(SAMPLED_SHARDS), unseen.len().saturating_sub(1));
    let mut chosen: BTreeSet<_> = (0..count).map(|step| step * last / (count - 1).max(1)).collect();
    let set_of =
        |input: &'a Input| input.path().map(|path| (path.parent(), ShardName::of(path).map(|name| name.prefix)));
    let mut firsts = HashMap::new();
    for (number, &input) in unseen.iter().enumerate() {
        firsts.entry(set_of(input)).or_insert(number);
        if firsts.len() > SAMPLED_SHARDS {
            break;
        }
    }
    if firsts.len() <= SAMPLED_SHARDS {
        for &number in &chosen {
            firsts.remove(&set_of(unseen[number]));
        }
        chosen.extend(firsts.into_values());
    }
    let mut numbers = 0..;
    unseen.extract_if(.., |_| numbers.next().is_some_and(|number| chosen.contains(&number))).collect()
}

/// The result of sampling some shards.
struct Shared<'a> {
    survey: Survey,
    /// The shards that may have more records, each with the position of the next.
    open: Vec<(&'a Input, Position)>,
    is_intact: bool,
}
