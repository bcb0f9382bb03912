//! TensorBoard's event files behind the format trait.

use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use arrow_schema::Schema;
use serde::{Deserialize, Serialize};

use super::columns::schema;
use super::decoder::{Decoder, Earlier, Plugins, note_plugins};
use super::messages::is_first_event;
use super::{KINDS, Kind, ReadOptions};
use crate::base::context::Context;
use crate::base::error::{Error, Result};
use crate::base::options::FormatOptions;
use crate::base::options::names_of;
use crate::columns::unify;
use crate::formats::tfrecord;
use crate::formats::tfrecord::frame::{HEADER, starts_with_header};
use crate::interface::encode::{EncodeRequest, LogName};
use crate::interface::folder::FolderFormat;
use crate::interface::format::{Conventions, Format, FormatReader};
use crate::interface::report::LogReport;
use crate::interface::request::{Layout, PlanRequest, ReadRequest};
use crate::io::input::{Input, Pass};
use crate::io::output::DynEncoder;
use crate::io::source::{Listing, names};
use crate::records::block::BlockLimits;
use crate::records::container::{Container, in_order};
use crate::records::payload::{Decoding, Payload};
use crate::records::reader::Records;

pub(crate) struct Events;

/// The payload of event files, for one kind of summary.
struct Summaries(Kind);

/// A log that is shorter than this has only just been begun.
const FIRST_RECORD_BYTES: usize = 40;

fn has_the_name(input: &Input) -> bool {
    input
        .path()
        .filter(|path| !names::is_origin_mark(path))
        .and_then(Path::file_name)
        .is_some_and(|name| name.to_string_lossy().split('.').any(|word| word == "tfevents"))
}

fn head(input: &Input, context: &Context) -> Result<Vec<u8>> {
    let mut log = input.clone();
    log.may_grow = true;
    log.head(context).map_err(|error| error.in_file(input.name()))
}

impl FolderFormat for Events {
    /// A logdir may hold parts of checkpoints, and links to nothing.
    fn tolerates_clutter(&self) -> bool {
        true
    }

    /// A logdir has event files, and no other records that reading those would pass over.
    fn claims(&self, inputs: &[Input], context: &Context) -> bool {
        let holds = |input: &Input, test: fn(&[u8]) -> bool| head(input, context).is_ok_and(|head| test(&head));
        inputs.iter().any(|input| {
            has_the_name(input) && holds(input, |head| Events.sniff(head) || head.len() < FIRST_RECORD_BYTES)
        }) && !inputs.iter().any(|input| {
            !has_the_name(input) && holds(input, |head| tfrecord::detect::sniff(head) && !Events.sniff(head))
        })
    }

    /// Keeps only event files. A file that is named like one stays whatever it holds, so that damage is reported.
    fn choose_files(&self, listing: &mut Listing, context: &Context) -> Result<()> {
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
}

/// Returns the folder of a file below `root`, with slashes; `.` for `root` itself.
fn run_of(input: &Input, root: Option<&Path>) -> String {
    let folder =
        input.path().and_then(Path::parent).zip(root).and_then(|(folder, root)| folder.strip_prefix(root).ok());
    let steps: Vec<_> = folder.into_iter().flatten().map(|step| step.to_string_lossy()).collect();
    if steps.is_empty() { ".".into() } else { steps.join("/") }
}

#[derive(Serialize, Deserialize)]
struct Details {
    root: Option<PathBuf>,
    /// This lists all files of the scan, since a split needs the earlier files of its TensorBoard run.
    files: Vec<Input>,
}

/// Caches the plugins that each file names. A file is read for them only when a later file of its run has a tag with no
/// plugin.
struct History {
    runs: HashMap<PathBuf, Vec<(Input, OnceLock<Plugins>)>>,
    container: Arc<dyn Container>,
    context: Context,
}

impl History {
    fn new(files: Vec<Input>, container: Arc<dyn Container>, context: Context) -> Self {
        let mut runs = HashMap::<_, Vec<_>>::new();
        for file in files {
            let folder = file.path().and_then(Path::parent).map(Path::to_owned).unwrap_or_default();
            runs.entry(folder).or_default().push((file, OnceLock::new()));
        }
        Self { runs, container, context }
    }

    fn before(self: &Arc<Self>, input: &Input) -> Option<Earlier> {
        let (history, folder) = (Arc::clone(self), input.path()?.parent()?.to_owned());
        let count = self.runs.get(&folder)?.iter().position(|(file, _)| file.path() == input.path())?;
        Some(Box::new(move |tag| {
            let mut earlier = history.runs[&folder][..count].iter().rev();
            earlier.find_map(|(file, plugins)| plugins.get_or_init(|| history.read(file)).get(tag).cloned())
        }))
    }

    /// Collects the plugins of a file. Damage ends that quietly, because the read of the file reports it.
    fn read(&self, file: &Input) -> Plugins {
        let mut plugins = Plugins::default();
        let mut collect = || -> Result<()> {
            for block in in_order(self.container.blocks(file, Pass::Peek, BlockLimits::default(), &self.context)?) {
                let block = block?;
                for index in 0..block.len() {
                    note_plugins(block.record(index), &mut plugins)?;
                }
            }
            Ok(())
        };
        let _ = collect();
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
        starts_with_header(head) && is_first_event(&head[HEADER..])
    }

    fn conventions(&self) -> Conventions {
        Conventions { is_often_incidental: true, is_log: true, has_unread_parts: true, ..Conventions::default() }
    }

    fn folder(&self) -> Option<&dyn FolderFormat> {
        Some(self)
    }

    fn read_options(&self) -> Vec<String> {
        names_of::<ReadOptions>()
    }

    fn reader(&self, options: &FormatOptions) -> Result<Arc<dyn FormatReader>> {
        let options: ReadOptions = options.resolve(self.name(), "reading event files")?;
        Ok(Records::reader(
            tfrecord::Framing { damage: options.damage, ..Default::default() },
            Arc::new(Summaries(options.kind)),
        ))
    }

    fn encoder(&self, request: EncodeRequest) -> Result<Arc<dyn DynEncoder>> {
        super::writer::encoder(request)
    }

    fn log_name(&self, schema: &Schema, options: &FormatOptions) -> Result<LogName> {
        super::writer::log_name(schema, options)
    }
}

impl Payload for Summaries {
    fn layout(&self, _: &Arc<dyn Container>, request: &PlanRequest) -> Result<Layout> {
        let files = request.every_split.iter().filter(|input| input.path().is_some()).cloned().collect();
        Layout::new(schema(self.0), false, &Details { root: request.root.map(Path::to_owned), files })
    }

    fn has_row_per_record(&self) -> bool {
        false
    }

    /// A pipe can be read only once, which is for its rows.
    fn logs(&self, container: &Arc<dyn Container>, request: &PlanRequest) -> Result<Vec<LogReport>> {
        let (context, mut counts) = (request.context, BTreeMap::<_, u64>::new());
        let history = Arc::new(History::new(request.inputs.to_vec(), Arc::clone(container), context.clone()));
        let limits = BlockLimits::first(request.n_rows.map(|rows| rows as u64));
        for input in request.inputs.iter().filter(|input| input.size().is_some()) {
            let mut decoder = Decoder::new(self.0, String::new(), &[], context.clone());
            decoder.earlier = history.before(input);
            let mut tags = foldhash::HashMap::<Vec<u8>, [u64; KINDS.len()]>::default();
            // The read of the rows reports any damage.
            for block in
                in_order(container.blocks(&input.whole(), Pass::Peek, limits.clone(), context)?).map_while(Result::ok)
            {
                context.check_interrupt()?;
                for index in 0..block.len() {
                    let _ = decoder.survey(block.record(index), |kind, tag| match tags.get_mut(tag) {
                        Some(counts) => counts[kind as usize] += 1,
                        None => tags.entry(tag.into()).or_default()[kind as usize] += 1,
                    });
                }
            }
            for (tag, of_kinds) in tags {
                for (kind, count) in of_kinds.into_iter().enumerate().filter(|(_, count)| *count > 0) {
                    *counts
                        .entry((run_of(input, request.root), kind, String::from_utf8_lossy(&tag).into_owned()))
                        .or_default() += count;
                }
            }
        }
        let report =
            |((run, kind, tag), count): ((_, usize, _), _)| LogReport { run, kind: KINDS[kind].into(), tag, count };
        Ok(counts.into_iter().map(report).collect())
    }

    /// What a tag means carries over from record to record, so each file has one decoder.
    fn decoding(&self, container: &Arc<dyn Container>, request: &ReadRequest) -> Result<Decoding> {
        let Details { root, files } = request.layout.details()?;
        let (kind, schema, projection) = (self.0, request.schema()?, request.projection.to_vec());
        let context = request.context.uninterrupted();
        let history = Arc::new(History::new(files, Arc::clone(container), context.clone()));
        Ok(Decoding::ByFile(Box::new(move |input| {
            let mut decoder = Decoder::new(kind, run_of(input, root.as_deref()), &projection, context.clone());
            decoder.earlier = history.before(input);
            let (schema, projection, context) = (schema.clone(), projection.clone(), context.clone());
            Box::new(move |block| {
                for index in 0..block.len() {
                    decoder.push(block.record(index)).map_err(|error| error.at(block.place(index)))?;
                }
                match block.error {
                    Some(error) if error.is_cut() => {
                        context.warn(format!(
                            "{error}; the log may still be being written, and its whole records were read"
                        ));
                    }
                    Some(error) => return Err(error),
                    None => {}
                }
                let (columns, rows) = decoder.finish(&projection);
                unify::batch(schema.clone(), columns, rows)
            })
        })))
    }
}
