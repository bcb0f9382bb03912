//! Reads one epoch of a loader.

use arrow_array::RecordBatch;

use super::gathering::GatheredBatches;
use super::in_order;
use super::loader::Loader;
use super::schedule::Stride;
use super::source::RowSource;
use crate::base::context::Context;
use crate::base::error::Result;
use crate::base::parallel::{MemorySize, Ordered, map_results};
use crate::columns::batching::{BatchSize, Rebatch};
use crate::jobs::scan::{ReadMode, ScanReader};

/// Gathered batches of up to this size together wait for the consumer, and cover the time that reading a window takes.
const READ_AHEAD: u64 = 32 << 20;

pub(crate) type Epoch<T> = Box<dyn Iterator<Item = Result<T>> + Send>;

impl Loader {
    /// Reads the epoch on threads, in bounded memory.
    ///
    /// # Errors
    ///
    /// Fails as [`num_batches`](Self::num_batches) does. Damage is an error of a batch that is near it.
    pub fn reader(&self) -> Result<ScanReader> {
        Ok(ScanReader::as_given(self.plan.selected()?.schema, self.run(Stride::ALL, Ok)?))
    }

    /// Starts the epoch, and passes the batches of `stride` through `finish`. The workers of a stride divide the threads.
    pub(crate) fn run<T: MemorySize + Send + 'static>(
        &self,
        stride: Stride,
        finish: impl Fn(RecordBatch) -> Result<T> + Send + Sync + 'static,
    ) -> Result<Epoch<T>> {
        let context = self.plan.context()?;
        let context = context.with_max_threads(context.threads() / stride.step as usize);
        if self.plan.indexes.is_none() {
            return Ok(Box::new(self.as_scanned(&context)?.map(move |batch| finish(batch?))));
        }
        let schedule = self.schedule(&context)?;
        let is_one_run =
            schedule.shares.seeds.is_none() && schedule.shares.chosen.is_none() && schedule.rows.segments().len() <= 1;
        if is_one_run && stride == Stride::ALL {
            return Ok(Box::new(in_order::batches(&self.plan, schedule, &context)?.map(move |batch| finish(batch?))));
        }
        let tasks = GatheredBatches::new(RowSource::new(&self.plan, &context)?, schedule, stride);
        let tasks = map_results(Box::new(tasks), move |batch| finish(batch?));
        Ok(Box::new(Ordered::single(tasks, READ_AHEAD as usize, &context).map(|next| Ok(next?.1))))
    }

    /// Reads rows that are not counted.
    fn as_scanned(&self, context: &Context) -> Result<Epoch<RecordBatch>> {
        let share = self.share(context)?.map(|share| self.plan.of_split(&share)).transpose()?;
        let plan = share.as_ref().unwrap_or(&self.plan);
        if plan.rows.size.rows.is_none() {
            return Ok(Box::new(plan.reader(ReadMode::STREAM, context)?.batches));
        }
        let batches = plan.batches(ReadMode::STREAM, context)?.map(|next| Ok(next?.1));
        Ok(Box::new(Rebatch::new(batches, BatchSize { bytes: usize::MAX, ..plan.rows.size }, None)))
    }
}
