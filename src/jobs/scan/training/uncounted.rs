//! Lets a loader count its rows only once something needs that, so that Python's `open_batches` also reads pipes and
//! skips damage.

use super::loader::{Loader, LoaderState};
use super::options::Progress;
use super::order;
use crate::base::error::{Error, Result};
use crate::base::hint::option;
use crate::base::options::NamedOptions;
use crate::jobs::scan::Plan;

impl Loader {
    pub(crate) fn uncounted(plan: Plan, options: &NamedOptions) -> Result<Self> {
        let state = LoaderState { options: options.parse("batches")?, progress: Progress::default(), share: None };
        state.options.check().map(|()| Self { plan, state })
    }

    /// Changes the epoch, the shard or the start. A new epoch starts at its first batch.
    ///
    /// This does the work that all reads need, so that an impossible shard is reported here and not in a worker.
    pub(crate) fn replace(mut self, mut changes: NamedOptions) -> Result<Self> {
        let (given, progress) = (changes.clone(), &mut self.state.progress);
        let new: Progress = changes.take()?;
        if given.get("start_batch").is_some() || (given.get("epoch").is_some() && new.epoch != progress.epoch) {
            progress.start_batch = new.start_batch;
        }
        progress.epoch = given.get("epoch").map_or(progress.epoch, |_| new.epoch);
        if new.shard.is_some() {
            (progress.shard, self.state.share) = (new.shard, None);
        }
        let context = self.plan.context()?;
        self.state.share = self.share(&context)?;
        if self.state.options.needs_count() || self.state.progress.start_batch > 0 {
            self = self.with_count()?;
            self.epoch(&context)?;
        }
        Ok(self)
    }

    /// Counts the rows, unless that was done. It is refused if batches could then differ from those without a count.
    pub(crate) fn with_count(self) -> Result<Self> {
        let (context, size) = (self.plan.context()?, self.plan.rows.size);
        let rows = match size.rows {
            _ if self.plan.indexes.is_some() => return Ok(self),
            _ if self.state.options.needs_count() => return self.counted(&context),
            Some(rows) => rows.get() as u64,
            None => {
                return Err(Error::invalid("batches that come as they are decoded cannot be counted or resumed")
                    .with_hint(format!("give {}", option("batch_size"))));
            }
        };
        let loader = self.counted(&context)?;
        let units = order::units(loader.plan.indexes(), &Vec::from_iter(loader.plan.spans()));
        // Rows may be larger in memory than stored, so half of the limit is too near.
        if units.iter().any(|unit| unit.weight_of(rows) > size.bytes as u64 / 2) {
            let (limit, balance) = (option("batch_bytes"), option("balance").variant("rows"));
            return Err(Error::invalid(format!("batches that {limit} may cut short cannot be counted or resumed"))
                .with_hint(format!("give {balance} from the start of the epoch, or a larger {limit}")));
        }
        Ok(loader)
    }
}
