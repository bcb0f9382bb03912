//! The conversion of one input to its output, which any process can run.

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use arrow_schema::{Schema, SchemaRef};
use serde::{Deserialize, Serialize};

use super::journal::{Journal, Receipt};
use crate::base::context::Context;
use crate::base::error::{Error, ErrorKind, Result};
use crate::base::options::FormatOptions;
use crate::base::sync::lock;
use crate::formats::registry;
use crate::interface::encode::EncodeRequest;
use crate::io::output::{SpoolOptions, Staging, Written, sync};
use crate::io::storage::{Fingerprint, Mode, RandomAccess, Stamp};
use crate::jobs::scan::stored::PlanFields;
use crate::jobs::scan::{Batches, Plan, ReadMode};
use crate::jobs::write::Targets;

/// At least this many parts run at once if they wait for a store.
const REMOTE_PARTS: usize = 4;
const COMPARED_BYTES: usize = 8 << 20;
/// Encoding is the slower side, so reading further ahead would only take memory.
const READ_AHEAD: usize = 8 << 20;

#[derive(Serialize, Deserialize)]
pub(crate) struct Part {
    pub(super) job: String,
    pub(super) number: usize,
    #[serde(with = "PlanFields")]
    pub(super) plan: Plan,
    pub(super) path: PathBuf,
    pub(super) format: String,
    pub(super) options: FormatOptions,
    /// These are the columns of the plan, with the stored form that they are written in.
    pub(super) schema: SchemaRef,
    /// The journal comes with its stamp. Without one, the output is only compared with the file that is there.
    pub(super) journal: Option<(Journal, Option<Stamp>)>,
    pub(super) mode: Mode,
}

/// The contexts of a conversion's two sides, which may reach different stores.
#[derive(Clone)]
pub(crate) struct Sides {
    pub reading: Context,
    pub writing: Context,
}

pub(crate) type Parts<'a> = &'a (dyn Fn(usize) -> Result<Part> + Sync);

/// Runs parts, here or elsewhere.
pub(crate) trait Engine: Send + Sync {
    /// Runs the parts with these numbers. When it returns, no part is running any more.
    fn run(&self, numbers: &[usize], parts: Parts, sides: &Sides, done: &(dyn Fn(Receipt) + Sync)) -> Result<()>;
}

/// Runs parts side by side, on the threads of this process.
pub(super) struct Local {
    pub is_remote: bool,
}

impl Engine for Local {
    fn run(&self, numbers: &[usize], parts: Parts, sides: &Sides, done: &(dyn Fn(Receipt) + Sync)) -> Result<()> {
        let threads = sides.writing.threads();
        let at_once = threads.max(if self.is_remote { REMOTE_PARTS } else { 1 }).min(numbers.len()).max(1);
        // Each part may take twice its share of the threads, so that the last ones use those that are free by then.
        let share = |context: &Context| context.with_max_threads((2 * context.threads()).div_ceil(at_once).max(2));
        let run = |&number: &usize, writing: &Context| {
            let (reading, writing) = (share(&sides.reading.for_waiting(self.is_remote)), share(writing));
            parts(number)?.run(&Sides { reading, writing }).map(done)
        };
        crate::base::parallel::map(numbers, at_once, &sides.writing, run).map(drop)
    }
}

impl Part {
    /// Converts the input. If a part is run again, its output is replaced whole or found to be the same.
    pub fn run(&self, sides: &Sides) -> Result<Receipt> {
        let warnings = Arc::<Mutex<Vec<String>>>::default();
        let [reading, writing] = [&sides.reading, &sides.writing].map(|context| {
            let kept = Arc::clone(&warnings);
            context.without_listings().with_warning_handler(move |warning| lock(&kept).push(warning.to_string()))
        });
        let Written { rows, fingerprint, .. } = match self.write(self.journal.is_none(), &reading, &writing) {
            // An earlier attempt may have put the output in place, and died before it wrote the receipt.
            Err(taken) if taken.kind() == ErrorKind::AlreadyExists && self.journal.is_some() => {
                self.write(true, &reading, &writing).map_err(|_| taken)?
            }
            written => written?,
        };
        // Without its receipt, the output could later be taken for somebody else's.
        let writing = writing.uninterrupted();
        let gone = || Error::not_found("it was written, but is gone").in_file(self.path.display());
        let receipt = Receipt {
            stamp: crate::io::storage::find_file(&self.path, &writing)?.ok_or_else(gone)?,
            job: self.job.clone(),
            number: self.number,
            rows,
            fingerprint,
            warnings: std::mem::take(&mut lock(&warnings)),
        };
        if let Some((journal, _)) = &self.journal {
            journal.record(&receipt, &writing)?;
        }
        Ok(receipt)
    }

    /// With `is_compared` this writes nothing, and fails unless the output is there already, byte for byte.
    fn write(&self, is_compared: bool, reading: &Context, writing: &Context) -> Result<Written> {
        let (batches, path) = (read(&self.plan, reading)?, &self.path);
        let encoder = registry::output_by_name(&self.format)?.encoder(EncodeRequest {
            schema: self.schema.clone(),
            options: &self.options,
            path,
            is_stream: false,
            is_dataset: true,
            batches: None,
            semantic_types: Default::default(),
            spool: SpoolOptions::near(path),
            context: writing,
        })?;
        let (mut staging, mut encoded) =
            (Staging::new(writing), Arc::clone(&encoder).start(Box::new(batches), None, writing));
        let mut write = || {
            let file = staging.create(path)?;
            let rows = encoded.write_file(0, file.try_clone()?, &|| {})?;
            let content = RandomAccess::file(file.try_clone()?)?;
            if is_compared {
                compare(&content, path, writing)?
            } else {
                sync(&file, path)?
            }
            Ok(Written { path: path.clone(), rows, fingerprint: Fingerprint::of(&content)? })
        };
        let written = write().map_err(|error: Error| error.in_file(path.display()))?;
        encoder.warn();
        if let Some((journal, stamp)) = &self.journal {
            journal.check(stamp.as_ref(), writing)?;
        }
        writing.check_before_commit()?;
        if !is_compared {
            staging.publish_only(self.mode)?;
        }
        Ok(written)
    }
}

/// Returns the schema of the rows. Files that mirror whole tables keep their metadata, such as that of Hugging Face.
pub(super) fn output_schema(plan: &Plan, targets: &Targets) -> Result<SchemaRef> {
    let (schema, stored) = (plan.selected()?.schema, &plan.layout.schema);
    let is_same = !targets.file_options.is_empty() && schema.fields() == stored.fields();
    Ok(if is_same { Arc::new(Schema::clone(stored)) } else { schema })
}

/// Starts the reading side, which the encoder's threads pull from.
pub(super) fn read(plan: &Plan, context: &Context) -> Result<Batches> {
    let mut context = context.uninterrupted();
    // A thread that waits for a store or a pipe must not keep another from encoding.
    if plan.is_remote() || plan.has_stream() {
        context = context.without_thread_budget();
    }
    // Batches are gathered again for encoding, so small ones cost nothing and are freed sooner.
    plan.with_small_batches().batches(ReadMode::Ahead(READ_AHEAD), &context)
}

fn compare(new: &RandomAccess, path: &Path, context: &Context) -> Result<()> {
    let old = RandomAccess::open(path, context)?;
    for offset in (0..=new.len()).step_by(COMPARED_BYTES) {
        if new.len() != old.len() || new.buffer(offset, COMPARED_BYTES)? != old.buffer(offset, COMPARED_BYTES)? {
            return Err(Error::output_exists().or_drift());
        }
    }
    Ok(())
}
