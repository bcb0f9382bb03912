//! The journal of a conversion, in `.shardframe-resume/` in the destination. It records what the conversion set out to
//! do, and which outputs it has made.
//!
//! An output is put in place before its receipt is written, so a kill between the two costs only that
//! output's work. `job.json` is written first and removed last.

use std::collections::{HashMap, HashSet};
use std::hash::{BuildHasher, RandomState};
use std::path::{Path, PathBuf};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::base::context::Context;
use crate::base::error::{Error, ErrorKind, Result};
use crate::base::hint::option;
use crate::columns::schema_json::Column;
use crate::io::input::Fingerprint;
use crate::io::output::write_whole;
use crate::io::source::TEMPORARY_PREFIX;
use crate::io::storage::{self, Mode, Stamp};
use crate::jobs::migration::{self, JOURNAL_VERSION};

const JOB: &str = "job.json";

pub(super) fn start_again() -> String {
    format!("{} starts the conversion again", option("overwrite").flag(true))
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Job {
    version: u64,
    /// The id tells this attempt's receipts from those of an attempt with another schema.
    pub id: String,
    /// Each option's name starts with `read.` or `write.`.
    options: serde_json::Map<String, Value>,
    inputs: Vec<(String, Stamp)>,
    /// The paths are relative to the destination.
    outputs: Vec<String>,
    /// The sample proved too small, so the schema comes from all rows.
    pub is_widened: bool,
    pub columns: Vec<Column>,
    /// This says how a file without a receipt is treated.
    pub mode: Mode,
}

/// Records that one output is complete.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Receipt {
    pub job: String,
    pub number: usize,
    pub rows: u64,
    pub stamp: Stamp,
    pub fingerprint: Fingerprint,
    pub warnings: Vec<String>,
}

impl Job {
    pub fn new(
        options: serde_json::Map<String, Value>,
        inputs: Vec<(String, Stamp)>,
        outputs: Vec<String>,
        mode: Mode,
    ) -> Self {
        let (id, columns) = (String::new(), Vec::new());
        Self { version: JOURNAL_VERSION, id, options, inputs, outputs, is_widened: false, columns, mode }
    }

    pub fn attempt(&self, is_widened: bool, columns: Vec<Column>) -> Self {
        Self { id: format!("{:016x}", RandomState::new().hash_one(())), is_widened, columns, ..self.clone() }
    }

    /// Returns the paths of the outputs. A name that leads out of `dest` is left out, whatever the journal says.
    pub fn outputs(&self, dest: &Path) -> Vec<PathBuf> {
        self.outputs.iter().filter(|name| storage::stays_inside(name)).map(|name| dest.join(name)).collect()
    }

    /// Returns the difference that keeps `now` from resuming this job, if there is one.
    pub fn difference(&self, now: &Self) -> Option<String> {
        let mut names = self.options.keys().chain(now.options.keys());
        if let Some(name) = names.find(|&name| self.options.get(name) != now.options.get(name)) {
            return Some(format!("the option {} has changed", name.split_once('.').map_or(&**name, |(_, name)| name)));
        }
        let [old, new] =
            [self, now].map(|job| job.inputs.iter().map(|(path, stamp)| (path, stamp)).collect::<HashMap<_, _>>());
        let mut paths = self.inputs.iter().chain(&now.inputs).map(|(path, _)| path);
        let input = paths.find_map(|path| match (old.get(path), new.get(path)) {
            (None, _) => Some(format!("the input {path} is new")),
            (_, None) => Some(format!("the input {path} is gone")),
            (old, new) => (old != new).then(|| format!("the input {path} has changed")),
        });
        if input.is_none() && (self.inputs != now.inputs || self.outputs != now.outputs) {
            return Some("the inputs are named differently".into());
        }
        input
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Journal(PathBuf);

impl Journal {
    pub fn of(dest: &Path) -> Result<Self> {
        Ok(Self(storage::absolute(&dest.join(format!("{TEMPORARY_PREFIX}resume")))?))
    }

    pub fn job(&self, context: &Context) -> Result<Option<Job>> {
        let path = self.0.join(JOB);
        let refuse = |error: Error| error.in_file(path.display()).with_hint(start_again());
        let damaged = |error| refuse(Error::corrupt(format!("the resume state is damaged: {error}")));
        let Some(json) = read::<Value>(&path, context)?.transpose().map_err(damaged)? else { return Ok(None) };
        Job::deserialize(migration::journal(json).map_err(refuse)?).map(Some).map_err(damaged)
    }

    pub fn begin(&self, job: &Job, context: &Context) -> Result<()> {
        write(&self.0.join(JOB), job, context)
    }

    /// Returns the stamp of the journal, which changes when another conversion takes the folder over.
    pub fn stamp(&self, context: &Context) -> Result<Option<Stamp>> {
        storage::find_file(&self.0.join(JOB), &context.without_listings())
    }

    /// Fails unless the journal is still the one with this stamp.
    pub fn check(&self, stamp: Option<&Stamp>, context: &Context) -> Result<()> {
        if self.stamp(context)?.as_ref() == stamp {
            return Ok(());
        }
        let error =
            Error::new(ErrorKind::AlreadyExists, "another write into this folder has taken the place of this one");
        Err(error.in_file(self.0.with_file_name("").display()))
    }

    pub fn record(&self, receipt: &Receipt, context: &Context) -> Result<()> {
        write(&self.0.join(format!("{}.json", receipt.number)), receipt, context)
    }

    /// Returns the receipts of `job`. A receipt that cannot be parsed counts as absent.
    pub fn receipts(&self, job: &Job, context: &Context) -> Result<Vec<Receipt>> {
        let paths = storage::paths_in(&self.0, context)?;
        let read = |path: &PathBuf, context: &Context| Ok(read::<Receipt>(path, context)?.and_then(Result::ok));
        let receipts = storage::for_each(&paths, storage::is_url(&self.0), context, read)?.into_iter().flatten();
        Ok(receipts.filter(|receipt| receipt.job == job.id && receipt.number < job.outputs.len()).collect())
    }

    /// Returns the numbers of the outputs that any attempt has written.
    pub fn written(&self, context: &Context) -> Result<HashSet<usize>> {
        let number = |path: &PathBuf| path.file_stem()?.to_str()?.parse().ok();
        Ok(storage::paths_in(&self.0, &context.without_listings())?.iter().filter_map(number).collect())
    }

    pub fn remove(&self, context: &Context) -> Result<()> {
        storage::forget_listings(context);
        let (job, others): (Vec<_>, Vec<_>) =
            storage::paths_in(&self.0, context)?.into_iter().partition(|path| path.ends_with(JOB));
        storage::remove(&others, context)?;
        storage::remove(&job, context)?;
        storage::remove_folder(&self.0, context);
        Ok(())
    }
}

fn read<T: DeserializeOwned>(path: &Path, context: &Context) -> Result<Option<serde_json::Result<T>>> {
    Ok(storage::read(path, context)?.map(|json| serde_json::from_slice(&json)))
}

fn write(path: &Path, content: &impl Serialize, context: &Context) -> Result<()> {
    let json = serde_json::to_vec(content).map_err(|error| Error::unsupported(error.to_string()))?;
    write_whole(path, json.as_slice(), Mode::Replace, context).map(drop)
}
