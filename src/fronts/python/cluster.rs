//! Work that Ray's tasks share: the parts of a conversion, and the shards of a dataset.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use pyo3::prelude::*;
use serde::{Deserialize, Serialize};

use super::call::{Call, parse_options, to_json};
use super::write::{Summary, summary};
use crate::base::context::{Context, INTERRUPT_POLL};
use crate::base::error::{Error, ErrorKind, Result};
use crate::io::input::{Fingerprint, RandomAccess};
use crate::io::output::{Staging, Written};
use crate::io::source::TEMPORARY_PREFIX;
use crate::io::storage;
use crate::jobs::commit;
use crate::jobs::convert::journal::Receipt;
use crate::jobs::convert::part::{Engine, Part, Parts, Sides};
use crate::jobs::scan::saved_settings::SavedSettings;
use crate::jobs::write::StagedFiles;
use crate::jobs::write::{Rows, Sink};

#[derive(Serialize, Deserialize)]
struct Assignment {
    part: Part,
    reading: SavedSettings,
    writing: SavedSettings,
}

#[derive(Serialize, Deserialize)]
enum Outcome {
    Done(Receipt),
    /// A wider schema may cure this error. It is an outcome because an exception could not say so.
    Drift {
        message: String,
        exists: bool,
    },
}

fn parse<T: serde::de::DeserializeOwned>(json: &str) -> Result<T> {
    serde_json::from_str(json)
        .map_err(|error| Error::invalid(format!("do all nodes have the same shardframe? {error}")))
}

/// Makes the engine that runs parts on Ray. `connect` must return a `shardframe.ray._tasks.Tasks`.
pub(super) fn engine(connect: Py<PyAny>) -> Arc<dyn Engine> {
    Arc::new(Cluster { connect })
}

struct Cluster {
    connect: Py<PyAny>,
}

/// Runs Python code. An exception travels inside the error, and is raised again as it was.
fn python<T>(work: impl FnOnce(Python) -> PyResult<T>) -> Result<T> {
    Python::attach(work).map_err(|raised| std::io::Error::other(raised).into())
}

impl Engine for Cluster {
    fn run(&self, numbers: &[usize], parts: Parts, sides: &Sides, done: &(dyn Fn(Receipt) + Sync)) -> Result<()> {
        let tasks = python(|py| self.connect.call0(py))?;
        let [reading, writing] = [&sides.reading, &sides.writing].map(|context| SavedSettings::of(context).for_task());
        let (mut waiting, mut left) = (numbers.iter(), numbers.len());
        let mut step = || -> Result<bool> {
            sides.writing.check_interrupt()?;
            for &number in waiting.by_ref().take(python(|py| tasks.call_method0(py, "room")?.extract(py))?) {
                let json =
                    to_json(&Assignment { part: parts(number)?, reading: reading.clone(), writing: writing.clone() })?;
                python(|py| tasks.call_method1(py, "submit", (json,)))?;
            }
            let wait = |py: Python| tasks.call_method1(py, "wait", (INTERRUPT_POLL.as_secs_f64(),))?.extract(py);
            for json in python::<Vec<String>>(wait)? {
                match parse(&json)? {
                    Outcome::Done(receipt) => done(receipt),
                    Outcome::Drift { message, exists } => {
                        let kind = if exists { ErrorKind::AlreadyExists } else { ErrorKind::Schema };
                        return Err(Error::new(kind, message).or_drift());
                    }
                }
                left -= 1;
            }
            Ok(left == 0)
        };
        let result = loop {
            match step() {
                Ok(false) => {}
                ended => break ended,
            }
        };
        // Before a fresh start, no output of the old schema may still be on its way.
        let waits_for_tasks = result.as_ref().is_err_and(Error::is_drift);
        let closed = python(|py| tasks.call_method1(py, "close", (waits_for_tasks,)));
        result.and(closed).map(drop)
    }
}

#[pyfunction]
pub(super) fn run_part(py: Python, json: &str) -> PyResult<String> {
    let call = Call::new(py)?;
    call.run(py, || {
        let Assignment { part, reading, writing } = parse(json)?;
        let reading = Context::new(&reading.restore(call.handlers())?).with_thread_budget();
        let settings = writing.restore(call.handlers())?;
        let writing = reading.with_settings(|own| *own = settings);
        to_json(&match part.run(&Sides { reading, writing }) {
            Err(error) if error.is_drift() => {
                Outcome::Drift { message: error.to_string(), exists: error.kind() == ErrorKind::AlreadyExists }
            }
            receipt => Outcome::Done(receipt?),
        })
    })
}

/// Returns the folder of the shard set `dest`, the name of its first shard, and its count if that is given.
#[pyfunction]
pub(super) fn locate_shards(py: Python, dest: PathBuf, options: &str) -> PyResult<(OsString, OsString, Option<usize>)> {
    let call = Call::new(py)?;
    call.run(py, || {
        let sink = Sink::from_options(&dest, parse_options(options)?, call.handlers())?.start();
        let targets = sink.targets(None, std::iter::empty())?;
        sink.prepare(&targets)?;
        let first = storage::absolute(&targets.first())?;
        Ok((first.with_file_name("").into(), first.file_name().unwrap_or_default().into(), targets.count()))
    })
}

/// Makes `files`, each with its rows, the shards of the set `dest`.
#[pyfunction]
pub(super) fn publish_shards(
    py: Python,
    dest: PathBuf,
    files: Vec<(PathBuf, u64)>,
    schema: &str,
    options: &str,
) -> PyResult<Summary> {
    let call = Call::new(py)?;
    call.run(py, || {
        let sink = Sink::from_options(&dest, parse_options(options)?, call.handlers())?.start();
        let mut targets = sink.targets(None, std::iter::empty())?;
        targets.paths = (0..files.len()).map(|number| targets.path(number, Some(files.len()))).collect();
        let mut rows = sink.fit_in(Rows::elsewhere(parse(schema)?), &targets, &sink.prepare(&targets)?)?;
        let look = |(now, _): &(PathBuf, u64), context: &Context| {
            let found = RandomAccess::open(now, context).and_then(|file| Fingerprint::of(&file));
            found.map_err(|error| error.in_file(now.display()).with_hint("all machines must share the destination"))
        };
        let fingerprints = storage::for_each(&files, storage::is_url(&dest), &sink.context, look)?;
        let (mut staging, mut written) = (Staging::new(&sink.context), Vec::new());
        for (((now, rows), fingerprint), path) in files.iter().zip(fingerprints).zip(&targets.paths) {
            staging.adopt(now, path, fingerprint)?;
            written.push(Written { path: path.clone(), rows: *rows, fingerprint });
        }
        let (folder, encoder) = (targets.folder.clone(), sink.encoder(&mut rows, &targets)?);
        sink.commit(&folder, vec![StagedFiles { targets, encoder, staging, written }], &|_| Ok(())).map(summary)
    })
}

/// Removes a temporary folder of the set `dest`, with what the tasks left in it.
#[pyfunction]
pub(super) fn sweep(py: Python, dest: PathBuf, folder: PathBuf, options: &str) -> PyResult<()> {
    let call = Call::new(py)?;
    call.run(py, || {
        let sink = Sink::from_options(&dest, parse_options(options)?, call.handlers())?.start();
        let (targets, context) = (sink.targets(None, std::iter::empty())?, &sink.context);
        // A commit that has failed halfway still needs the files.
        commit::recover(&targets.folder, &[targets.first()], context)?;
        let is_ours =
            |folder: &Path| folder.file_name().is_some_and(|name| name.to_string_lossy().starts_with(TEMPORARY_PREFIX));
        if is_ours(&folder) {
            storage::remove(&storage::paths_in(&folder, context)?, context)?;
            storage::remove_folder(&folder, context);
        }
        Ok(())
    })
}
