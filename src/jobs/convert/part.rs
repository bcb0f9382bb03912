//! The conversion of one input to its output, which any process can run.

use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use serde::{Deserialize, Serialize};

use super::journal::{Journal, Receipt};
use crate::base::context::Context;
use crate::base::error::{Error, ErrorKind, Result};
use crate::base::options::FormatOptions;
use crate::base::sync::lock;
use crate::formats::registry;
use crate::io::output::{Targets, WriteRequest, WriteStep, Written};
use crate::io::storage::Mode;
use crate::jobs::scan::ScanPlan;

#[derive(Serialize, Deserialize)]
pub(crate) struct Part {
    pub(super) job: String,
    pub(super) number: usize,
    pub(super) plan: ScanPlan,
    pub(super) path: PathBuf,
    pub(super) format: String,
    pub(super) options: FormatOptions,
    /// Without a journal, the output is only compared with the file that is there.
    pub(super) journal: Option<Journal>,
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

pub(super) struct Local {
    /// Each part uses all threads, so more than one helps only while they wait for a store.
    pub at_once: usize,
}

impl Engine for Local {
    fn run(&self, numbers: &[usize], parts: Parts, sides: &Sides, done: &(dyn Fn(Receipt) + Sync)) -> Result<()> {
        let run = |&number: &usize, writing: &Context| {
            parts(number)?.run(&Sides { reading: sides.reading.clone(), writing: writing.clone() }).map(done)
        };
        crate::base::parallel::map(numbers, self.at_once, &sides.writing, run).map(drop)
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
        let mut written = match self.write(self.journal.is_none(), &reading, &writing) {
            // An earlier attempt may have put the output in place, and died before it wrote the receipt.
            Err(taken) if taken.kind() == ErrorKind::AlreadyExists && self.journal.is_some() => {
                self.write(true, &reading, &writing).map_err(|_| taken)?
            }
            written => written?,
        };
        // Without its receipt, the output could later be taken for somebody else's.
        let writing = writing.uninterrupted();
        let gone = || Error::not_found("it was written, but is gone").in_file(self.path.display());
        let Written { rows, fingerprint, .. } = written.pop().ok_or_else(gone)?;
        let receipt = Receipt {
            stamp: crate::io::storage::find_file(&self.path, &writing)?.ok_or_else(gone)?,
            job: self.job.clone(),
            number: self.number,
            rows,
            fingerprint,
            warnings: std::mem::take(&mut lock(&warnings)),
        };
        if let Some(journal) = &self.journal {
            journal.record(&receipt, &writing)?;
        }
        Ok(receipt)
    }

    fn write(&self, is_compared: bool, reading: &Context, writing: &Context) -> Result<Vec<Written>> {
        let batches = super::read(&self.plan, reading)?;
        let (targets, mut written) = (Targets::exactly(self.path.clone(), self.mode), Vec::new());
        registry::output_by_name(&self.format)?.write(WriteRequest {
            step: WriteStep::Part { is_compared, written: &mut written },
            is_sharded: true,
            ..WriteRequest::new(batches.schema.clone(), Box::new(batches), &targets, &self.options, writing)
        })?;
        Ok(written)
    }
}
