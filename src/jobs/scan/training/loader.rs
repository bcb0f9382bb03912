//! Gives epochs of batches that are shuffled, equal between shards, and resumable.

use std::fmt;
use std::num::NonZeroUsize;
use std::ops::Range;

use arrow_array::RecordBatch;
use arrow_schema::SchemaRef;
use serde::{Deserialize, Serialize};

use super::options::{LoaderOptions, Progress, progress_setters};
use super::order::{self, Seeds, Steps, Unit, Windows};
use super::shuffle::ShuffledBatches;
use super::source::RowSource;
use crate::base::context::Context;
use crate::base::error::{Error, Result};
use crate::base::hint::{self, option};
use crate::base::parallel::{MemorySize, Ordered, map_results};
use crate::columns::batching::{BatchSize, Rebatch};
use crate::interface::row_index::share;
use crate::io::input::Input;
use crate::jobs::scan::splitting::check_shard;
use crate::jobs::scan::{Plan, ReadMode, Scan, ScanReader, Split};

/// Rows that keep their order are indexed in blocks of this size, so a start reads no more than that in vain.
const ORDERED_BLOCK_BYTES: u64 = 2 << 20;
/// Shuffled batches of up to this size together wait for the consumer, and cover the time that reading a window takes.
const READ_AHEAD: u64 = 32 << 20;
/// Without a batch size, a batch has about this many bytes, and at most this many rows.
const DEFAULT_BATCH_BYTES: u64 = 4 << 20;
const DEFAULT_BATCH_ROWS: u64 = 1 << 16;

pub(crate) type Epoch<T> = Box<dyn Iterator<Item = Result<T>> + Send>;

/// Gives epochs of batches for a training loop. It has counted the rows, so cloning it for each worker or epoch is cheap.
///
/// ```
/// use shardframe::{LoaderOptions, Scan};
///
/// let scan = Scan::new("examples/data/clicks@2").with_batch_size(32);
/// let loader = scan.loader(LoaderOptions::new().with_shuffle(true).with_seed(7))?;
/// for rank in 0..3 {
///     let mine = loader.clone().with_shard(rank, 3).with_epoch(2);
///     assert_eq!(mine.num_batches()?, 3);
///     assert_eq!(mine.with_start_batch(1).reader()?.count(), 2);
/// }
/// # Ok::<(), shardframe::Error>(())
/// ```
#[derive(Clone)]
pub struct Loader {
    /// It has no indexes as long as nothing needs a count, which only Python's loaders allow.
    pub(crate) plan: Plan,
    pub(crate) state: LoaderState,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct LoaderState {
    pub(super) options: LoaderOptions,
    pub(super) progress: Progress,
    /// The share by bytes is kept once it is found, since that may take a pass over a file.
    pub(super) share: Option<Split>,
}

impl Scan {
    /// Counts the rows for a training loop, from an index, a footer, a header or TFDS, and otherwise by one pass.
    ///
    /// Batches have exactly the scan's batch size, whatever their bytes. If shards are shuffled or balanced by rows, a
    /// row limit or a slice applies to all of them together.
    ///
    /// # Errors
    ///
    /// Fails as [`reader`](Self::reader) does. It also refuses a stream, a predicate, and skipping damage.
    pub fn loader(&self, options: LoaderOptions) -> Result<Loader> {
        let mut run = self.start();
        let progress = Progress { shard: run.scan.options.shard.take(), ..Progress::default() };
        Loader { plan: run.plan_from_sample()?, state: LoaderState { options, progress, share: None } }
            .counted(&run.context)
    }
}

impl Loader {
    progress_setters!(self, self.state.progress);

    /// Gives only share `index` of `count`. The shares of an epoch are disjoint and complete.
    pub fn with_shard(mut self, index: usize, count: usize) -> Self {
        (self.state.progress.shard, self.state.share) = (Some((index, count)), None);
        self
    }

    /// Returns the schema of every batch.
    pub fn schema(&self) -> SchemaRef {
        self.plan.schema()
    }

    /// Returns how many batches the shard has in the whole epoch, with those before the start.
    ///
    /// # Errors
    ///
    /// Fails if there are more shards than rows, if they cannot have equally many batches, or if the start is past the end.
    pub fn num_batches(&self) -> Result<u64> {
        Ok(self.epoch(&self.plan.context()?)?.1.count)
    }

    /// Reads the epoch on threads, in bounded memory.
    ///
    /// # Errors
    ///
    /// Fails as [`num_batches`](Self::num_batches) does. Damage is an error of a batch that is near it.
    pub fn reader(&self) -> Result<ScanReader> {
        Ok(ScanReader::as_given(self.plan.selected()?.schema, self.run(Ok)?))
    }

    pub(super) fn counted(self, context: &Context) -> Result<Self> {
        let options = &self.state.options;
        options.check()?;
        if options.drop_last && self.plan.rows.size.rows.is_none() {
            let error = Error::invalid("no batch is short unless batches have a size");
            return Err(error.with_hint(format!("give {}", option("batch_size"))));
        }
        let (n_rows, block_bytes) =
            (self.plan.rows.n_rows.filter(|_| !options.shards_as_scans_do()), self.block_bytes());
        Ok(Self { plan: self.plan.indexed_in_blocks(block_bytes, n_rows, context)?, ..self })
    }

    /// Starts the epoch, and passes each batch through `finish`.
    pub(crate) fn run<T: MemorySize + Send + 'static>(
        &self,
        finish: impl Fn(RecordBatch) -> Result<T> + Send + Sync + 'static,
    ) -> Result<Epoch<T>> {
        let context = self.plan.context()?;
        let Some(seeds) = self.seeds() else {
            return Ok(Box::new(self.in_order(&context)?.map(move |batch| finish(batch?))));
        };
        let ((units, steps), source) = (self.epoch(&context)?, RowSource::new(&self.plan, &context)?);
        let windows = Windows::new(units, self.block_bytes(), self.state.options.buffer_bytes());
        let tasks = ShuffledBatches::new(source, windows, seeds, steps, self.state.progress.start_batch);
        let tasks = map_results(Box::new(tasks), move |batch| finish(batch?));
        Ok(Box::new(Ordered::single(tasks, READ_AHEAD as usize, &context).map(|next| Ok(next?.1))))
    }

    /// Reads rows that keep their order as a scan of just those rows.
    fn in_order(&self, context: &Context) -> Result<Epoch<RecordBatch>> {
        if self.plan.indexes.is_none() {
            let share = self.share(context)?.map(|share| self.plan.of_split(&share)).transpose()?;
            return Ok(Box::new(share.as_ref().unwrap_or(&self.plan).reader(ReadMode::STREAM, context)?.batches));
        }
        let ((units, steps), first) = (self.epoch(context)?, self.state.progress.start_batch);
        // The rows that `drop_last` leaves out are read too, since only the end of a file shows a wrong count.
        let rows = units.iter().map(Unit::len).sum();
        let (units, dropped) = (order::cut(units, steps.start(first)..rows), rows - steps.start(steps.count));
        let batches = self.plan_of(&units).batches(ReadMode::STREAM, context)?.map(|next| Ok(next?.1));
        let mut batches = Rebatch::new(batches, BatchSize { rows: None, bytes: usize::MAX }, None);
        let mut next = move |number: u64| {
            let len = (steps.start(number + 1) - steps.start(number)) as usize;
            batches.size.rows = NonZeroUsize::new(len);
            let batch = batches.next().transpose()?.filter(|batch| batch.num_rows() == len);
            let is_last = batch.is_none() || number + 1 == steps.count;
            let is_miscounted =
                is_last && batches.try_fold(0, |rest, more| more.map(|more| rest + more.num_rows() as u64))? != dropped;
            batch.filter(|_| !is_miscounted).ok_or_else(Error::file_changed)
        };
        let until_error = move |has_failed: &mut bool, number| {
            (!*has_failed).then(|| next(number).inspect_err(|_| *has_failed = true))
        };
        Ok(Box::new((first..steps.count).scan(false, until_error)))
    }

    /// Returns the plan that reads just these units, which are in file order.
    fn plan_of(&self, units: &[Unit]) -> Plan {
        let (Some(first), Some(last)) = (units.first(), units.last()) else { return self.plan.of_inputs(0..0) };
        let (numbers, mut spans) = (first.input..last.input + 1, vec![0..0; last.input + 1]);
        for run in units.chunk_by(|a, b| a.input == b.input) {
            spans[run[0].input] = run[0].rows.start..run[run.len() - 1].rows.end;
        }
        let mut plan = self.plan.of_inputs(numbers.clone());
        plan.inputs = numbers.map(|number| self.plan.input_with_rows(number, spans[number].clone())).collect();
        for (number, rows) in self.plan.spans().enumerate().take(first.input + 1) {
            plan.rows_before += if number == first.input { first.rows.start } else { rows.end } - rows.start;
        }
        plan.rows.n_rows = None;
        plan
    }

    fn seeds(&self) -> Option<Seeds> {
        let LoaderState { options, progress, .. } = &self.state;
        let shard = progress.shard.map_or(0, |(index, _)| index as u64);
        options.shuffle.then_some(Seeds { seed: options.seed, epoch: progress.epoch, shard })
    }

    /// Returns the units of the shard in order, and the sizes of its batches.
    pub(super) fn epoch(&self, context: &Context) -> Result<(Vec<Unit>, Steps)> {
        let LoaderState { options, progress, .. } = &self.state;
        let (index, count) = progress.shard.unwrap_or((0, 1));
        check_shard(index, count)?;
        let mut units = order::units(self.plan.indexes(), &self.spans(context)?);
        if let Some(seeds) = self.seeds() {
            seeds.for_units().shuffle(&mut units);
        }
        let (all, index, count) = (units.iter().map(Unit::len).sum(), index as u64, count as u64);
        let rows = match options.balances_rows() {
            true if all < count && count > 1 => {
                return Err(Error::invalid(format!("there are {count} shards, but only {all} rows"))
                    .with_hint(format!("give {} fewer ranks or workers", option("shard"))));
            }
            true => order::equal_rows(all, index, count),
            false if options.shuffle => order::equal_weights(&units, index, count),
            false => 0..all,
        };
        let len = rows.end - rows.start;
        let lengths = if options.balances_rows() { [all / count, all.div_ceil(count)] } else { [len; 2] };
        let steps = Steps::new(len, lengths, self.batch_size(), options.drop_last)?;
        if progress.start_batch > steps.count {
            let message = format!("there is no batch {}: the epoch has {}", progress.start_batch, steps.count);
            return Err(Error::invalid(message).with_hint(hint::check("start_batch")));
        }
        Ok((order::cut(units, rows), steps))
    }

    /// Returns the split of the plan that is this loader's shard, if shards are those of a plain scan.
    pub(super) fn share(&self, context: &Context) -> Result<Option<Split>> {
        let LoaderState { options, progress, share } = &self.state;
        let shard = progress.shard.filter(|_| options.shards_as_scans_do());
        shard.map(|(index, count)| share.clone().map_or_else(|| self.plan.share(index, count, context), Ok)).transpose()
    }

    /// Returns the rows of each input that take part.
    fn spans(&self, context: &Context) -> Result<Vec<Range<u64>>> {
        let Some(share) = self.share(context)? else { return Ok(self.plan.limited(self.plan.spans())) };
        Ok(self.plan.limited(self.plan.spans().enumerate().map(|(input, rows)| share.narrow_rows(input, rows))))
    }

    fn batch_size(&self) -> u64 {
        let (size, indexes) = (self.plan.rows.size, self.plan.indexes());
        let rows = indexes.iter().map(|index| index.rows).fold(0, u64::saturating_add);
        let bytes = indexes.iter().map(|index| index.weight(0..index.groups())).fold(0, u64::saturating_add);
        // Shards that differ by a row can have equally many batches only if those may have two.
        let by_default = || share(rows, DEFAULT_BATCH_BYTES.min(size.bytes as u64), bytes).clamp(2, DEFAULT_BATCH_ROWS);
        size.rows.map_or_else(by_default, |rows| rows.get() as u64)
    }

    fn block_bytes(&self) -> u64 {
        let (options, files) = (&self.state.options, self.plan.inputs.iter().flat_map(Input::files));
        let stored = files.filter_map(Input::size).sum();
        if options.shuffle { order::block_bytes(options.buffer_bytes(), stored) } else { ORDERED_BLOCK_BYTES }
    }
}

impl fmt::Debug for Loader {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Loader")
            .field("schema", &self.schema())
            .field("options", &self.state.options)
            .field("progress", &self.state.progress)
            .finish_non_exhaustive()
    }
}
