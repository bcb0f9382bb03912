//! Lets a loader count its rows only once something needs that, so that Python's `open_batches` also reads pipes and
//! skips damage.

use super::loader::{Loader, LoaderState};
use super::options::{Balance, LoaderOptions, Progress};
use super::selection::RowNumbers;
use crate::base::checks::crc32c;
use crate::base::error::{Error, ErrorKind, Result};
use crate::base::hint::{self, option};
use crate::base::options::NamedOptions;
use crate::base::rng::Rng;
use crate::jobs::scan::Plan;

impl Loader {
    pub(crate) fn uncounted(plan: Plan, options: &NamedOptions, rows: Option<RowNumbers>) -> Result<Self> {
        let state = LoaderState::new(LoaderOptions { rows, ..options.parse("batches")? }, Progress::default());
        state.options.check().map(|()| Self { plan, state })
    }

    pub(crate) fn progress(&self) -> &Progress {
        &self.state.progress
    }

    /// Changes the epoch, the shard, the start or the checkpoint. A new epoch starts at its first batch.
    ///
    /// This does the work that all reads need, so that an impossible shard is reported here and not in a worker.
    pub(crate) fn replace(mut self, mut changes: NamedOptions) -> Result<Self> {
        let given = changes.clone();
        let new: Progress = changes.take()?;
        if given.get("epoch").is_some() && new.epoch != self.state.progress.epoch {
            self.state.progress =
                Progress { epoch: new.epoch, shard: self.state.progress.shard, ..Progress::default() };
        }
        if let Some(checkpoint) = new.checkpoint {
            if given.get("epoch").is_some() && new.epoch != checkpoint.epoch() {
                let message = format!("the checkpoint is of epoch {}, and not of {}", checkpoint.epoch(), new.epoch);
                return Err(Error::invalid(message).with_hint(hint::remove("epoch")));
            }
            self = self.with_checkpoint(checkpoint);
        }
        if given.get("start_batch").is_some() {
            self = self.with_start_batch(new.start_batch);
        }
        if let Some((index, count)) = new.shard {
            self = self.with_shard(index, count);
        }
        let context = self.plan.context()?;
        self.state.share = self.share(&context)?;
        let Progress { start_batch, checkpoint, .. } = &self.state.progress;
        if self.has_counting_option() || *start_batch > 0 || checkpoint.is_some() {
            self = self.with_count()?;
        } else if self.balances_rows() && self.shard()?.1 > 1 {
            self = self.with_count().map_err(|error| match error.kind() {
                ErrorKind::InvalidArgument => error.with_hint(format!(
                    "{} needs no count, but ranks may then take unequal steps",
                    option("balance").variant("bytes")
                )),
                _ => error,
            })?;
        }
        if self.plan.indexes.is_some() {
            self.schedule(&context)?;
        }
        Ok(self)
    }

    fn has_counting_option(&self) -> bool {
        let options = &self.state.options;
        options.shuffle || options.drop_last || options.rows.is_some() || options.balance == Some(Balance::Rows)
    }

    /// Counts the rows, unless that was done. It is refused if batches could then differ from those without a count.
    pub(crate) fn with_count(self) -> Result<Self> {
        if self.plan.indexes.is_some() {
            return Ok(self);
        }
        if !self.has_counting_option() && self.plan.rows.size.rows.is_none() {
            return Err(Error::invalid("batches that come as they are decoded cannot be counted or resumed")
                .with_hint(format!("give {}", option("batch_size"))));
        }
        let context = self.plan.context()?;
        self.counted(&context)
    }

    /// Returns a number that two loaders share if they give the same rows in some order, and hardly otherwise.
    pub(crate) fn identity(&self) -> Result<u64> {
        let LoaderState { options, progress, .. } = &self.state;
        let inputs = Vec::from_iter(self.plan.inputs.iter().map(|input| (input.name(), input.wanted_rows(None))));
        let text = format!("{inputs:?} {:?}", (self.shard()?, progress.epoch, progress.start_batch));
        let rows = Rng::new(options.rows.as_deref().unwrap_or_default()).at(0);
        Ok(Rng::new(&[crc32c(text.as_bytes()).into(), rows]).at(0))
    }
}
