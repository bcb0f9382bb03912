//! Checks every checksum of one file, and that its payloads are all of one kind.

use super::canonical::is_canonical;
use super::{RecordType, SchemaOptions, Section, Survey, agree};
use crate::base::context::Context;
use crate::base::error::{Error, ErrorKind, Place, Result};
use crate::base::parallel::{MemorySize, Ordered, task};
use crate::io::input::{Input, Pass};
use crate::records::block::BlockLimits;
use crate::records::container::{self, Container};

/// Records that are not Examples are faults only if most records are Examples, so at most this many are remembered.
const MAX_ODD_RECORDS: usize = 10_000;
const BUDGET: usize = 16 << 20;

/// A summary of what some intact records hold.
struct Tally {
    asked: RecordType,
    /// Unless `surveys_all` is set, this leaves out canonical records once one with values has been seen.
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
            if self.odd.len() < MAX_ODD_RECORDS {
                self.odd.push(place);
            }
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

impl MemorySize for Tally {
    fn memory_size(&self) -> usize {
        self.survey.memory_size() + self.odd.len() * size_of::<Place>()
    }
}

pub(super) fn verify(
    container: &dyn Container,
    input: &Input,
    options: &SchemaOptions,
    context: &Context,
    fault: &mut dyn FnMut(Error),
) -> Result<u64> {
    // Most files are whole. Only one that is not, or that cannot be read twice, needs the walk.
    let tally = match input.size().map(|_| on_threads(container, input, options.record_type, context)) {
        Some(Ok(tally)) => tally,
        Some(Err(error)) if error.kind() == ErrorKind::Interrupted => return Err(error),
        _ => walk(container, input, options, context, fault)?,
    };
    for error in tally.faults {
        fault(error);
    }
    if tally.has_values && 2 * tally.odd_count < tally.records {
        for place in tally.odd {
            fault(Error::corrupt("the record is no Example or SequenceExample, as most are").at(place));
        }
    }
    Ok(tally.records)
}

/// Checks a file on all threads, and fails at the first damage.
fn on_threads(container: &dyn Container, input: &Input, asked: RecordType, context: &Context) -> Result<Tally> {
    let for_tasks = context.uninterrupted();
    let blocks = container.blocks(input, Pass::Last, BlockLimits::default(), &for_tasks)?;
    let tasks = container::tasks(blocks, move |block| {
        let mut tally = Tally::new(asked, &for_tasks);
        task(move || {
            for index in 0..block.len() {
                tally.add(block.record(index), || block.place(index))?;
            }
            block.error.map_or(Ok(tally), Err)
        })
    });
    let mut all = Tally::new(asked, context);
    for tally in Ordered::single(tasks, BUDGET, context) {
        all.merge(tally?.1);
    }
    Ok(all)
}

fn walk(
    container: &dyn Container,
    input: &Input,
    options: &SchemaOptions,
    context: &Context,
    fault: &mut dyn FnMut(Error),
) -> Result<Tally> {
    let mut tally = Tally::new(options.record_type, context);
    // A pipe cannot also be read as a table, which is how features that fit no column are found otherwise.
    tally.surveys_all = input.size().is_none();
    container.walk(input, context, &mut |record, place| tally.add(record, || place.clone()), fault)?;
    if tally.surveys_all && tally.odd_count == 0 {
        tally.faults.extend(agree(&tally.survey, options, None, true).err());
    }
    Ok(tally)
}
