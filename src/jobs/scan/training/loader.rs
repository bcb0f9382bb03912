//! Gives epochs of batches that are shuffled, equal between shards, and resumable.

use std::fmt;
use std::ops::Range;

use arrow_array::RecordBatch;
use arrow_schema::SchemaRef;
use serde::{Deserialize, Serialize};

use super::Mapped;
use super::feed::Feed;
use super::order::{self, Seeds, Steps, Unit, Windows};
use super::source::RowSource;
use crate::base::context::Context;
use crate::base::error::{Error, Result};
use crate::base::hint::{self, option};
use crate::base::parallel::{MemorySize, Ordered, map_results};
use crate::base::settings::Settings;
use crate::interface::row_map::share;
use crate::io::input::Input;
use crate::jobs::scan::splitting::check_shard;
use crate::jobs::scan::{Query, Scan, ScanPlan, ScanReader};

const DEFAULT_BUFFER_BYTES: u64 = 64 << 20;
/// Rows that keep their order are read this many bytes at a time, in blocks of this size.
const ORDERED_WINDOW_BYTES: u64 = 32 << 20;
const ORDERED_BLOCK_BYTES: u64 = 2 << 20;
/// Decoded batches of up to this size together wait for the consumer, and cover the time that reading a window takes.
const READ_AHEAD: u64 = 32 << 20;
/// Without a batch size, a batch has about this many bytes, and at most this many rows.
const DEFAULT_BATCH_BYTES: u64 = 4 << 20;
const DEFAULT_BATCH_ROWS: u64 = 1 << 16;

/// What the shards of a [`Loader`] have equally much of.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Balance {
    /// They are about equal in stored bytes, and may differ in their number of batches.
    Bytes,
    /// They differ by at most one row, and have the same number of batches.
    Rows,
}

/// The options of a [`Loader`] that hold for all its epochs.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct LoaderOptions {
    shuffle: bool,
    seed: u64,
    shuffle_buffer_bytes: Option<u64>,
    balance: Option<Balance>,
    drop_last: bool,
}

impl LoaderOptions {
    /// Creates options that keep all rows, in their order.
    pub fn new() -> Self {
        Self::default()
    }

    /// Shuffles blocks from all files, and then the rows within the buffer.
    ///
    /// The order depends only on the data, the seed, the epoch, the shard and the size of the buffer. Later releases
    /// keep it.
    pub fn with_shuffle(mut self, shuffle: bool) -> Self {
        self.shuffle = shuffle;
        self
    }

    /// Sets the seed of the shuffle, which all shards must share. The default is 0.
    pub fn with_seed(mut self, seed: u64) -> Self {
        self.seed = seed;
        self
    }

    /// Sets how many bytes of rows are mixed at a time, counted without compression. The default is 64 MiB.
    pub fn with_shuffle_buffer_bytes(mut self, bytes: u64) -> Self {
        self.shuffle_buffer_bytes = Some(bytes);
        self
    }

    /// Sets what shards have equally much of. The default is rows if they are shuffled, and otherwise bytes.
    pub fn with_balance(mut self, balance: Balance) -> Self {
        self.balance = Some(balance);
        self
    }

    /// Leaves out the rows that would make a last, smaller batch. It needs a batch size.
    pub fn with_drop_last(mut self, drop_last: bool) -> Self {
        self.drop_last = drop_last;
        self
    }

    fn balances_rows(&self) -> bool {
        self.balance.map_or(self.shuffle, |balance| balance == Balance::Rows)
    }

    /// Says whether a shard has the rows that it has in a plain scan.
    fn shards_as_scans_do(&self) -> bool {
        !self.shuffle && !self.balances_rows()
    }

    /// Says whether these options can be met without counting the rows.
    #[cfg(feature = "python")]
    pub(crate) fn suit_a_plain_scan(&self) -> Result<bool> {
        self.check().map(|()| self.shards_as_scans_do() && !self.drop_last)
    }

    fn check(&self) -> Result<()> {
        match self.shuffle_buffer_bytes {
            Some(0) => Err(Error::invalid("the buffer has no room").with_hint(hint::check("shuffle_buffer_bytes"))),
            bytes if !self.shuffle && (bytes.is_some() || self.seed != 0) => {
                let unused = option(if bytes.is_some() { "shuffle_buffer_bytes" } else { "seed" });
                Err(Error::invalid(format!("{unused} applies only to a shuffle"))
                    .with_hint(format!("give {}", option("shuffle").flag(true))))
            }
            _ => Ok(()),
        }
    }

    fn window_bytes(&self) -> u64 {
        if self.shuffle { self.shuffle_buffer_bytes.unwrap_or(DEFAULT_BUFFER_BYTES) } else { ORDERED_WINDOW_BYTES }
    }
}

/// Says which batches of a loader to read.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Progress {
    epoch: u64,
    pub shard: Option<(usize, usize)>,
    pub start_batch: u64,
}

/// A plan whose rows are counted. Pickles store this, so its serde names must stay.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct LoaderPlan {
    pub mapped: Mapped,
    options: LoaderOptions,
}

impl LoaderPlan {
    /// Counts the rows of a plan that has no shard.
    pub fn new(plan: ScanPlan, options: LoaderOptions, context: &Context) -> Result<Self> {
        options.check()?;
        if options.drop_last && plan.rows.size.rows.is_none() {
            let error = Error::invalid("no batch is short unless batches have a size");
            return Err(error.with_hint(format!("give {}", option("batch_size"))));
        }
        let n_rows = plan.rows.n_rows.filter(|_| !options.shards_as_scans_do());
        let block_bytes = block_bytes(&plan, &options);
        Ok(Self { mapped: Mapped::in_blocks(plan, block_bytes, n_rows, context)?, options })
    }

    /// Counts the rows as [`new`](Self::new) does, for options that a plain scan may have served so far.
    ///
    /// Such a scan has the same batches only if their rows alone decide where they end.
    #[cfg(feature = "python")]
    pub fn in_place_of_a_scan(plan: ScanPlan, options: LoaderOptions, context: &Context) -> Result<Self> {
        if !options.suit_a_plain_scan()? {
            return Self::new(plan, options, context);
        }
        let size = plan.rows.size;
        let Some(rows) = size.rows else {
            return Err(Error::invalid("batches that come as they are decoded cannot be counted or resumed")
                .with_hint(format!("give {}", option("batch_size"))));
        };
        let counted = Self::new(plan, options, context)?;
        let units = order::units(&counted.mapped.maps, &Vec::from_iter(counted.mapped.spans()));
        // Rows may be larger in memory than stored, so half of the limit is too near.
        if units.iter().any(|unit| unit.weight_of(rows.get() as u64) > size.bytes as u64 / 2) {
            let (limit, balance) = (option("batch_bytes"), option("balance").variant("rows"));
            return Err(Error::invalid(format!("batches that {limit} may cut short cannot be counted or resumed"))
                .with_hint(format!("give {balance} from the start of the epoch, or a larger {limit}")));
        }
        Ok(counted)
    }

    /// Checks a plan that was deserialized.
    #[cfg(feature = "python")]
    pub fn check(&self) -> Result<()> {
        self.options.check().and_then(|()| self.mapped.check())
    }

    /// Returns the batches of the whole epoch, whichever of them `progress` starts at.
    pub fn num_batches(&self, progress: &Progress, context: &Context) -> Result<u64> {
        Ok(self.epoch(progress, context)?.1.count)
    }

    /// Starts an epoch. The threads that decode each batch pass it through `finish`.
    pub fn run<T: MemorySize + Send + 'static>(
        &self,
        progress: &Progress,
        context: &Context,
        finish: impl Fn(RecordBatch) -> Result<T> + Send + Sync + 'static,
    ) -> Result<Box<dyn Iterator<Item = Result<T>> + Send>> {
        let (options, (units, steps)) = (&self.options, self.epoch(progress, context)?);
        let windows =
            Windows::new(units, block_bytes(&self.mapped.plan, options), options.window_bytes(), options.shuffle);
        let source = RowSource::new(&self.mapped, context)?;
        let feed = Feed::new(source, windows, self.seeds(progress), steps, progress.start_batch);
        let tasks = map_results(Box::new(feed), move |batch| finish(batch?));
        Ok(Box::new(Ordered::single(tasks, READ_AHEAD as usize, context).map(|next| Ok(next?.1))))
    }

    fn seeds(&self, progress: &Progress) -> Option<Seeds> {
        let shard = progress.shard.map_or(0, |(index, _)| index as u64);
        self.options.shuffle.then_some(Seeds { seed: self.options.seed, epoch: progress.epoch, shard })
    }

    /// Returns the units of one shard in order, and the sizes of its batches.
    fn epoch(&self, progress: &Progress, context: &Context) -> Result<(Vec<Unit>, Steps)> {
        let (index, count) = progress.shard.unwrap_or((0, 1));
        check_shard(index, count)?;
        let mut units = order::units(&self.mapped.maps, &self.spans(progress, context)?);
        if let Some(seeds) = self.seeds(progress) {
            seeds.for_units().shuffle(&mut units);
        }
        let (all, index, count) = (units.iter().map(Unit::len).sum(), index as u64, count as u64);
        let rows = match self.options.balances_rows() {
            true if all < count && count > 1 => {
                return Err(Error::invalid(format!("there are {count} shards, but only {all} rows"))
                    .with_hint(format!("give {} fewer ranks or workers", option("shard"))));
            }
            true => order::equal_rows(all, index, count),
            false if self.options.shuffle => order::equal_weights(&units, index, count),
            false => 0..all,
        };
        let len = rows.end - rows.start;
        let lengths = if self.options.balances_rows() { [all / count, all.div_ceil(count)] } else { [len; 2] };
        let steps = Steps::new(len, lengths, self.batch_size(), self.options.drop_last)?;
        if progress.start_batch > steps.count {
            let message = format!("there is no batch {}: the epoch has {}", progress.start_batch, steps.count);
            return Err(Error::invalid(message).with_hint(hint::check("start_batch")));
        }
        Ok((order::cut(units, rows), steps))
    }

    /// Returns the rows of each input that take part.
    fn spans(&self, progress: &Progress, context: &Context) -> Result<Vec<Range<u64>>> {
        let Some((index, count)) = progress.shard.filter(|_| self.options.shards_as_scans_do()) else {
            return Ok(self.mapped.limited(self.mapped.spans()));
        };
        let split = self.mapped.plan.shard_split(index, count, context)?;
        Ok(self.mapped.limited(self.mapped.spans().enumerate().map(|(input, rows)| split.narrow_rows(input, rows))))
    }

    fn batch_size(&self) -> u64 {
        let (size, maps) = (self.mapped.plan.rows.size, &self.mapped.maps);
        let rows = maps.iter().map(|map| map.rows).fold(0, u64::saturating_add);
        let bytes = maps.iter().map(|map| map.weight(0..map.groups())).fold(0, u64::saturating_add);
        // Shards that differ by a row can have equally many batches only if those may have two.
        let by_default = || share(rows, DEFAULT_BATCH_BYTES.min(size.bytes as u64), bytes).clamp(2, DEFAULT_BATCH_ROWS);
        size.rows.map_or_else(by_default, |rows| rows.get() as u64)
    }
}

fn block_bytes(plan: &ScanPlan, options: &LoaderOptions) -> u64 {
    let stored = plan.inputs.iter().flat_map(Input::files).filter_map(Input::size).sum();
    if options.shuffle { order::block_bytes(options.window_bytes(), stored) } else { ORDERED_BLOCK_BYTES }
}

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
    plan: LoaderPlan,
    progress: Progress,
    schema: SchemaRef,
    settings: Settings,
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
        let plan = run.plan(&run.find()?, false)?;
        let (schema, _) = plan.select(&Query::default())?;
        Ok(Loader {
            plan: LoaderPlan::new(plan, options, &run.context)?,
            progress,
            schema,
            settings: self.settings.clone(),
        })
    }
}

impl Loader {
    /// Sets the epoch, counted from zero. Each has its own order if the rows are shuffled.
    pub fn with_epoch(mut self, epoch: u64) -> Self {
        self.progress.epoch = epoch;
        self
    }

    /// Gives only share `index` of `count`. The shares of an epoch are disjoint and complete.
    pub fn with_shard(mut self, index: usize, count: usize) -> Self {
        self.progress.shard = Some((index, count));
        self
    }

    /// Starts at this batch of the epoch. The rows before it are not decoded.
    pub fn with_start_batch(mut self, batch: u64) -> Self {
        self.progress.start_batch = batch;
        self
    }

    /// Returns the schema of every batch.
    pub fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }

    /// Returns how many batches the shard has in the whole epoch, with those before the start.
    ///
    /// # Errors
    ///
    /// Fails if there are more shards than rows, if they cannot have equally many batches, or if the start is past the end.
    pub fn num_batches(&self) -> Result<u64> {
        self.plan.num_batches(&self.progress, &Context::new(&self.settings))
    }

    /// Reads the epoch on threads, in bounded memory.
    ///
    /// # Errors
    ///
    /// Fails as [`num_batches`](Self::num_batches) does. Damage is an error of a batch that is near it.
    pub fn reader(&self) -> Result<ScanReader> {
        Ok(ScanReader::as_given(self.schema(), self.plan.run(&self.progress, &Context::new(&self.settings), Ok)?))
    }
}

impl fmt::Debug for Loader {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Loader")
            .field("schema", &self.schema)
            .field("options", &self.plan.options)
            .field("progress", &self.progress)
            .finish_non_exhaustive()
    }
}
