//! TensorBoard's event files behind the format trait.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::tfrecord::chunks::Opener;
use super::{Format, Layout, PartReader, Planning, Reading};
use crate::context::Context;
use crate::error::{Error, Result};
use crate::events::decoder::Decoder;
use crate::events::{self, ReadOptions};
use crate::parallel::Task;
use crate::sink::{WriteSummary, Writing};
use crate::source::{Input, Listing, Pass};
use crate::tfrecord::chunk::Pace;
use crate::tfrecord::frame::{HEADER, starts_with_header};
use crate::{tfrecord, unify};

pub(super) struct Events;

/// A log that is shorter has only just been begun.
const FIRST_RECORD_BYTES: usize = 40;
const JOB: &str = "reading event files";

fn has_the_name(input: &Input) -> bool {
    input
        .path()
        .and_then(Path::file_name)
        .is_some_and(|name| name.to_string_lossy().split('.').any(|piece| piece == "tfevents"))
}

fn head(input: &Input, context: &Context) -> Result<Vec<u8>> {
    let mut log = input.clone();
    log.may_grow = true;
    log.head(context).map_err(|error| error.in_file(input.name()))
}

/// Whether there are event files among `inputs`, and no other records that reading those would pass over.
pub(crate) fn is_logdir(inputs: &[Input], context: &Context) -> bool {
    let holds = |input: &Input, test: fn(&[u8]) -> bool| head(input, context).is_ok_and(|head| test(&head));
    inputs
        .iter()
        .any(|input| has_the_name(input) && holds(input, |head| Events.sniff(head) || head.len() < FIRST_RECORD_BYTES))
        && !inputs.iter().any(|input| {
            !has_the_name(input) && holds(input, |head| tfrecord::detect::sniff(head) && !Events.sniff(head))
        })
}

/// Leaves only event files. One that has the name stays whatever it holds, so that damage is reported.
pub(crate) fn keep_logs(listing: &mut Listing, context: &Context) -> Result<()> {
    let mut logs = Vec::new();
    for mut input in std::mem::take(&mut listing.inputs) {
        input.may_grow = true;
        if has_the_name(&input) || input.path().is_none() || Events.sniff(&head(&input, context)?) {
            logs.push(input);
        }
    }
    // A run may be named like a hive partition, and is a column already.
    (listing.inputs, listing.is_one_folder) = (logs, false);
    match (listing.inputs.is_empty(), &listing.root) {
        (true, Some(root)) => Err(Error::not_found("the sources have no event files").in_file(root.display())),
        _ => Ok(()),
    }
}

/// The folder of a file below `root`, with slashes; `.` for `root` itself.
fn run_of(input: &Input, root: Option<&Path>) -> String {
    let folder =
        input.path().and_then(Path::parent).zip(root).and_then(|(folder, root)| folder.strip_prefix(root).ok());
    let steps: Vec<_> = folder.into_iter().flatten().map(|step| step.to_string_lossy()).collect();
    if steps.is_empty() { ".".into() } else { steps.join("/") }
}

impl Format for Events {
    fn name(&self) -> &str {
        "events"
    }

    fn extensions(&self) -> Vec<String> {
        Vec::new()
    }

    fn sniff(&self, head: &[u8]) -> bool {
        starts_with_header(head) && events::is_first_event(&head[HEADER..])
    }

    fn layout(&self, planning: &Planning) -> Result<Layout> {
        Layout::new(events::schema(planning.options.parse::<ReadOptions>(JOB)?.kind), false, &planning.root)
    }

    fn reader(&self, reading: &Reading) -> Result<PartReader> {
        let options: ReadOptions = reading.options.parse(JOB)?;
        let (kind, root) = (options.kind, reading.layout.details::<Option<PathBuf>>()?);
        let (schema, projection) =
            (Arc::new(reading.layout.schema.project(reading.projection)?), reading.projection.to_vec());
        let (opener, context) = (Opener::new(&options.for_records(), reading.context, 0), reading.context.clone());
        // Most events may give no row, so a row limit only makes the first blocks small.
        let pace = Pace::new(reading.size.block_bytes(), reading.n_rows.map(|_| u64::MAX));
        Ok(Box::new(move |input| {
            let mut decoder = Decoder::new(kind, run_of(input, root.as_deref()), &projection, context.clone());
            let (schema, projection, context) = (schema.clone(), projection.clone(), context.clone());
            // What a tag means carries over from chunk to chunk, so each file is one task.
            let batches = opener.open(input, Pass::Last, pace)?.filter_map(|pending| pending.read().transpose()).map(
                move |chunk| {
                    let chunk = chunk?;
                    (0..chunk.len()).try_for_each(|index| {
                        decoder.push(chunk.record(index)?).map_err(|error| error.at(chunk.place(index)))
                    })?;
                    match chunk.error {
                        Some(error) if error.is_cut() => context.warn(format!(
                            "{error}; the log may still be being written, and its whole records were read"
                        )),
                        error => error.map_or(Ok(()), Err)?,
                    }
                    let (columns, rows) = decoder.finish(&projection);
                    unify::batch(schema.clone(), columns, rows)
                },
            );
            Ok(Box::new(std::iter::once(batches).map(|batches| -> Task<_> { Box::new(batches) })))
        }))
    }

    fn verify(&self, planning: &Planning, fault: &mut dyn FnMut(Error)) -> Result<u64> {
        let options = tfrecord::ReadOptions::new().with_record_type(tfrecord::RecordType::Raw);
        super::tfrecord::verify::verify(&planning.inputs[0], &options, planning.context, fault)
    }

    fn write(&self, _: Writing) -> Result<WriteSummary> {
        Err(Error::unsupported("event files cannot be written"))
    }
}
