//! TensorBoard's event files behind the format trait.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use serde::{Deserialize, Serialize};

use super::ReadOptions;
use super::decoder::{Decoder, Earlier, Plugins, note_plugins};
use crate::base::context::Context;
use crate::base::error::{Error, Result};
use crate::base::parallel::Task;
use crate::columns::batching::BatchSize;
use crate::columns::unify;
use crate::formats::tfrecord::chunk::Pace;
use crate::formats::tfrecord::chunks::Opener;
use crate::formats::tfrecord::frame::{HEADER, starts_with_header};
use crate::formats::{events, tfrecord};
use crate::interface::{Format, Layout, PartReader, Planning, Reading};
use crate::io::input::{Input, Pass};
use crate::io::output::{WriteSummary, Writing};
use crate::io::source::Listing;

pub(crate) struct Events;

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

#[derive(Serialize, Deserialize)]
#[serde(untagged)]
enum Details {
    /// All files of the scan, since a part of it needs those that come before in their run.
    Files { root: Option<PathBuf>, files: Vec<Input> },
    /// What older pickled plans have.
    Root(Option<PathBuf>),
}

/// The plugins that each file names. A file is read for them only when a later one of its run has a tag without.
struct History {
    runs: HashMap<PathBuf, Vec<(Input, OnceLock<Plugins>)>>,
    opener: Opener,
}

impl History {
    fn new(files: Vec<Input>, opener: Opener) -> Self {
        let mut runs = HashMap::<_, Vec<_>>::new();
        for file in files {
            let folder = file.path().and_then(Path::parent).map(Path::to_owned).unwrap_or_default();
            runs.entry(folder).or_default().push((file, OnceLock::new()));
        }
        Self { runs, opener }
    }

    fn before(self: &Arc<Self>, input: &Input) -> Option<Earlier> {
        let (history, folder) = (Arc::clone(self), input.path()?.parent()?.to_owned());
        let count = self.runs.get(&folder)?.iter().position(|(file, _)| file.path() == input.path())?;
        Some(Box::new(move |tag| {
            let mut earlier = history.runs[&folder][..count].iter().rev();
            earlier.find_map(|(file, plugins)| plugins.get_or_init(|| history.read(file)).get(tag).cloned())
        }))
    }

    /// Damage ends it quietly, as the read of that file reports it.
    fn read(&self, file: &Input) -> Plugins {
        let mut plugins = Plugins::default();
        let chunks = self.opener.open(file, Pass::Peek, Pace::new(BatchSize::default().block_bytes(), None));
        let _: Result<()> =
            chunks.into_iter().flatten().filter_map(|pending| pending.read().transpose()).try_for_each(|chunk| {
                let chunk = chunk?;
                (0..chunk.len()).try_for_each(|index| note_plugins(chunk.record(index)?, &mut plugins))
            });
        plugins
    }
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
        let files = planning.every_split.iter().filter(|input| input.path().is_some()).cloned().collect();
        let details = Details::Files { root: planning.root.map(Path::to_owned), files };
        Layout::new(events::schema(planning.options.parse::<ReadOptions>(JOB)?.kind), false, &details)
    }

    fn reader(&self, reading: &Reading) -> Result<PartReader> {
        let options: ReadOptions = reading.options.parse(JOB)?;
        let (kind, (root, files)) = match reading.layout.details()? {
            Details::Files { root, files } => (options.kind, (root, files)),
            Details::Root(root) => (options.kind, (root, Vec::new())),
        };
        let (schema, projection) =
            (Arc::new(reading.layout.schema.project(reading.projection)?), reading.projection.to_vec());
        let (opener, context) = (Opener::new(&options.for_records(), reading.context, 0), reading.context.clone());
        // Most events may give no row, so a row limit only makes the first blocks small.
        let pace = Pace::new(reading.size.block_bytes(), reading.n_rows.map(|_| u64::MAX));
        let history = Arc::new(History::new(files, opener.clone()));
        Ok(Box::new(move |input| {
            let mut decoder = Decoder::new(kind, run_of(input, root.as_deref()), &projection, context.clone());
            decoder.earlier = history.before(input);
            // A span counts rows, and most records give none, so the scan cuts it from the whole file.
            let mut input = input.clone();
            input.span = None;
            let (schema, projection, context) = (schema.clone(), projection.clone(), context.clone());
            // What a tag means carries over from chunk to chunk, so each file is one task.
            let batches = opener.open(&input, Pass::Last, pace)?.filter_map(|pending| pending.read().transpose()).map(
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

    fn is_verified_by_reading(&self) -> bool {
        false
    }

    fn verify(&self, planning: &Planning, fault: &mut dyn FnMut(Error)) -> Result<u64> {
        let options = tfrecord::ReadOptions::new().with_record_type(tfrecord::RecordType::Raw);
        crate::formats::tfrecord::verify::verify(&planning.inputs[0], &options, planning.context, fault)
    }

    fn write(&self, _: Writing) -> Result<WriteSummary> {
        Err(Error::unsupported("event files cannot be written"))
    }
}
