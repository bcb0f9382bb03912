//! Checks every checksum of one file, and that its payloads are all of one kind.

use std::sync::Arc;

use super::chunk::Pace;
use super::chunks::{self, Opener};
use super::frame::{FOOTER, FrameDecoder, HEADER};
use super::walker::Step;
use super::{OnCorrupt, ReadOptions, RecordType, salvage};
use crate::base::context::Context;
use crate::base::error::{Error, ErrorKind, Place, Result};
use crate::base::parallel::{Ordered, Weigh, task};
use crate::columns::batching::BatchSize;
use crate::io::input::{Input, Pass};
use crate::records::example::{Section, Survey, agree, is_canonical};

/// Payloads that are no Examples are faults only if most are, so no more than this many are remembered.
const MAX_ODD_RECORDS: usize = 10_000;
const BUDGET: usize = 16 << 20;

/// What some intact records hold.
struct Tally {
    asked: RecordType,
    /// Of the records that are not plainly in order.
    survey: Survey,
    surveys_all: bool,
    records: u64,
    has_values: bool,
    odd_count: u64,
    odd: Vec<Place>,
    faults: Vec<Error>,
}

impl Tally {
    fn new(asked: RecordType, context: &Context) -> Self {
        let survey = Survey::new(asked, context.limits);
        let (odd, faults) = (Vec::new(), Vec::new());
        Self { asked, survey, surveys_all: false, records: 0, has_values: false, odd_count: 0, odd, faults }
    }

    fn add(&mut self, record: &[u8], place: impl Fn() -> Place) -> Result<()> {
        if self.asked == RecordType::Raw || (self.has_values && !self.surveys_all && is_canonical(record)) {
            self.records += 1;
            return Ok(());
        }
        self.survey.foreign = None;
        match self.survey.add(record, record, place) {
            Err(error) if error.kind() == ErrorKind::CorruptData => self.faults.push(error),
            result => result.map(|()| self.records += 1)?,
        }
        if let Some((_, place)) = self.survey.foreign.take() {
            self.odd_count += 1;
            self.odd.extend((self.odd.len() < MAX_ODD_RECORDS).then_some(place));
        } else if !self.has_values {
            let mut features = Section::BOTH.iter().flat_map(|&section| self.survey.features(section));
            self.has_values = features.any(|stats| !stats.kinds.is_empty());
        }
        Ok(())
    }

    fn merge(&mut self, later: Self) {
        self.records += later.records;
        self.has_values |= later.has_values;
        self.odd_count += later.odd_count;
        self.odd.extend(later.odd.into_iter().take(MAX_ODD_RECORDS - self.odd.len()));
        self.faults.extend(later.faults);
    }
}

impl Weigh for Tally {
    fn weight(&self) -> usize {
        self.survey.weight() + self.odd.len() * size_of::<Place>()
    }
}

pub(crate) fn verify(
    input: &Input,
    options: &ReadOptions,
    context: &Context,
    fault: &mut dyn FnMut(Error),
) -> Result<u64> {
    // Most files are whole. Only one that is not, or that cannot be read twice, needs the walk.
    let tally = match input.size().map(|_| on_threads(input, options, context)) {
        Some(Ok(tally)) => tally,
        Some(Err(error)) if error.kind() == ErrorKind::Interrupted => return Err(error),
        _ => walk(input, options, context, fault)?,
    };
    tally.faults.into_iter().for_each(&mut *fault);
    if tally.has_values && 2 * tally.odd_count < tally.records {
        tally.odd.into_iter().for_each(|place| {
            fault(Error::corrupt("the record is no Example or SequenceExample, as most are").at(place))
        });
    }
    Ok(tally.records)
}

/// Ends at the first damage.
fn on_threads(input: &Input, options: &ReadOptions, context: &Context) -> Result<Tally> {
    let (asked, for_tasks) = (options.columns.record_type, context.clone());
    let strict = options.clone().with_verify_crc(true).with_on_corrupt(OnCorrupt::Raise);
    let pace = Pace::new(BatchSize::default().block_bytes(), None);
    let tasks = chunks::tasks(Opener::new(&strict, context, 0).open(input, Pass::Last, pace)?, move |chunk| {
        let mut tally = Tally::new(asked, &for_tasks);
        task(move || {
            (0..chunk.len()).try_for_each(|index| tally.add(chunk.record(index)?, || chunk.place(index)))?;
            chunk.error.map_or(Ok(tally), Err)
        })
    });
    let mut all = Tally::new(asked, context);
    Ordered::single(tasks, BUDGET, context).try_for_each(|tally| tally.map(|(_, tally)| all.merge(tally)))?;
    Ok(all)
}

fn walk(input: &Input, options: &ReadOptions, context: &Context, fault: &mut dyn FnMut(Error)) -> Result<Tally> {
    let frames = FrameDecoder::new(true, &context.limits, Some(Arc::clone(input.name())));
    let mut walker = salvage::walk(input.open(Pass::Last, context)?, options.compression, frames)?;
    let mut tally = Tally::new(options.columns.record_type, context);
    // A pipe cannot also be read as a table, which is how features that fit no column are found otherwise.
    tally.surveys_all = input.size().is_none();
    while let Some(step) = walker.next()? {
        match step {
            Step::Frame(frame, place) => tally.add(&frame[HEADER..frame.len() - FOOTER], || place.clone())?,
            Step::Damage(error, _) => fault(error),
        }
    }
    if tally.surveys_all && tally.odd_count == 0 {
        tally.faults.extend(agree(&tally.survey, &options.columns, None, true).err());
    }
    Ok(tally)
}
