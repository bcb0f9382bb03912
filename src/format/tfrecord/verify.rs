//! Checks every checksum of one file, and that its payloads are all of one kind.

use std::sync::Arc;

use crate::context::Context;
use crate::error::{Error, ErrorKind, Result};
use crate::example::{Section, Survey};
use crate::source::{Input, Pass};
use crate::tfrecord::frame::{FOOTER, FrameDecoder, HEADER};
use crate::tfrecord::walker::Step;
use crate::tfrecord::{ReadOptions, salvage};

/// Payloads that are no Examples are faults only if most are, so no more than this many are remembered.
const MAX_ODD_RECORDS: usize = 10_000;

pub(in crate::format) fn verify(
    input: &Input,
    options: &ReadOptions,
    context: &Context,
    fault: &mut dyn FnMut(Error),
) -> Result<u64> {
    let frames = FrameDecoder::new(true, &context.limits, Some(Arc::clone(input.name())));
    let mut walker = salvage::walk(input.open(Pass::Last, context)?, options.compression, frames)?;
    let (mut survey, mut odd) = (Survey::new(options.columns.record_type, context.limits), Vec::new());
    let odd_count = |survey: &Survey| survey.foreign.as_ref().map_or(0, |(count, _)| *count);
    while let Some(step) = walker.next()? {
        let (frame, place) = match step {
            Step::Frame(frame, place) => (frame, place),
            Step::Damage(error, _) => {
                fault(error);
                continue;
            }
        };
        let before = odd_count(&survey);
        match survey.add(&frame[HEADER..frame.len() - FOOTER], frame, || place.clone()) {
            Err(error) if error.kind() == ErrorKind::CorruptData => fault(error),
            result => result?,
        }
        odd.extend((odd_count(&survey) > before && odd.len() < MAX_ODD_RECORDS).then_some(place));
    }
    let has_values =
        Section::BOTH.iter().flat_map(|&section| survey.features(section)).any(|stats| !stats.kinds.is_empty());
    if has_values && 2 * odd_count(&survey) < survey.records {
        odd.into_iter().for_each(|place| {
            fault(Error::corrupt("the record is no Example or SequenceExample, as most are").at(place))
        });
    }
    Ok(survey.records)
}
