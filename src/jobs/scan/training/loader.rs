//! Gives epochs of batches that are shuffled, equal between shards, and resumable.

use std::fmt;
use std::sync::{Arc, OnceLock};

use arrow_schema::SchemaRef;
use serde::{Deserialize, Serialize};

use super::options::{Balance, LoaderOptions, Progress, progress_setters};
use super::order;
use super::selection::{Numbering, RowNumbers};
use crate::base::context::Context;
use crate::base::error::{Error, Result};
use crate::base::hint::option;
use crate::interface::row_index::share;
use crate::io::input::Input;
use crate::jobs::scan::splitting::check_shard;
use crate::jobs::scan::{Plan, Scan, Split};

/// Rows that keep their order are indexed in blocks of this size, so a start reads no more than that in vain.
const ORDERED_BLOCK_BYTES: u64 = 2 << 20;
/// Without a batch size, a batch has about this many bytes, and at most this many rows.
const DEFAULT_BATCH_BYTES: u64 = 4 << 20;
const DEFAULT_BATCH_ROWS: u64 = 1 << 16;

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
    /// Checkpoints hold this, and it takes a few reads.
    #[serde(skip)]
    pub(super) digest: Arc<OnceLock<String>>,
}

impl LoaderState {
    pub(super) fn new(mut options: LoaderOptions, progress: Progress) -> Self {
        if options.shuffle {
            options.rows = options.rows.map(RowNumbers::sorted);
        }
        Self { options, progress, share: None, digest: Arc::default() }
    }
}

impl Scan {
    /// Counts the rows for a training loop, from an index, a footer, a header or TFDS, and otherwise by one pass.
    ///
    /// Batches have exactly the scan's batch size, whatever their bytes. A row limit or a slice applies to all shards
    /// together, unless they are balanced by bytes and not shuffled.
    ///
    /// # Errors
    ///
    /// Fails as [`reader`](Self::reader) does. It also refuses a stream, a predicate, and skipping damage.
    pub fn loader(&self, options: LoaderOptions) -> Result<Loader> {
        let mut run = self.start();
        let progress = Progress { shard: run.scan.options.shard.take(), ..Progress::default() };
        Loader { plan: run.plan_from_sample()?, state: LoaderState::new(options, progress) }.counted(&run.context)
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

    /// Returns how many batches the shard has in the epoch, with those before the start and without those of a checkpoint.
    ///
    /// # Errors
    ///
    /// Fails if there are more shards than rows, if they cannot have equally many batches, or if the start is past the end.
    pub fn num_batches(&self) -> Result<u64> {
        self.schedule(&self.plan.context()?).map(|schedule| schedule.steps.count - schedule.seen)
    }

    pub(super) fn counted(self, context: &Context) -> Result<Self> {
        let options = &self.state.options;
        options.check()?;
        if options.drop_last && self.plan.rows.size.rows.is_none() {
            let error = Error::invalid("no batch is short unless batches have a size");
            return Err(error.with_hint(format!("give {}", option("batch_size"))));
        }
        let (n_rows, block_bytes) = (self.plan.rows.n_rows.filter(|_| !self.shards_as_scans_do()), self.block_bytes());
        let is_reordered = options.shuffle || options.rows.is_some();
        let plan = self.plan.indexed_in_blocks(block_bytes, n_rows, is_reordered, context)?;
        let loader = Self { plan, ..self };
        let options = &loader.state.options;
        options.rows.iter().try_for_each(|rows| rows.check(loader.rows_in_files()))?;
        if options.shuffle
            && let Some((input, weight)) = order::main_stream(&loader.units(context)?.0)
            && weight / 2 > options.buffer_bytes()
        {
            context.warn(format!(
                "{} can only be read from its start and is larger than the shuffle's buffer, so sorted rows stay near each \
                 other; convert it to plain TFRecord or ArrayRecord, or give a larger {}",
                loader.plan.inputs[input].name(),
                option("shuffle_buffer_bytes")
            ));
        }
        Ok(loader)
    }

    /// Returns the number of this shard, and the count of all.
    pub(super) fn shard(&self) -> Result<(u64, u64)> {
        let (index, count) = self.state.progress.shard.unwrap_or((0, 1));
        check_shard(index, count).map(|()| (index as u64, count as u64))
    }

    pub(super) fn balances_rows(&self) -> bool {
        let options = &self.state.options;
        let by_default = options.shuffle || options.rows.is_some() || self.plan.rows.size.rows.is_some();
        options.balance.map_or(by_default, |balance| balance == Balance::Rows)
    }

    /// Says whether a shard has the rows that it has in a plain scan.
    pub(super) fn shards_as_scans_do(&self) -> bool {
        !self.state.options.shuffle && self.state.options.rows.is_none() && !self.balances_rows()
    }

    /// Returns the split of the plan that is this loader's shard, if shards are those of a plain scan.
    pub(super) fn share(&self, context: &Context) -> Result<Option<Split>> {
        let LoaderState { progress, share, .. } = &self.state;
        let shard = progress.shard.filter(|&shard| self.shards_as_scans_do() && shard != (0, 1));
        shard.map(|(index, count)| share.clone().map_or_else(|| self.plan.share(index, count, context), Ok)).transpose()
    }

    fn rows_in_files(&self) -> u64 {
        Numbering::new(self.plan.limited(self.plan.spans())).rows()
    }

    /// Returns the rows of a whole epoch, in all shards.
    pub(super) fn num_rows(&self) -> u64 {
        self.state.options.rows.as_ref().map_or_else(|| self.rows_in_files(), |rows| rows.len() as u64)
    }

    pub(super) fn batch_size(&self) -> u64 {
        let (size, indexes) = (self.plan.rows.size, self.plan.indexes());
        let rows = indexes.iter().map(|index| index.rows).fold(0, u64::saturating_add);
        let bytes = indexes.iter().map(|index| index.weight(0..index.groups())).fold(0, u64::saturating_add);
        // Shards that differ by a row can have equally many batches only if those may have two.
        let by_default = || share(rows, DEFAULT_BATCH_BYTES.min(size.bytes as u64), bytes).clamp(2, DEFAULT_BATCH_ROWS);
        size.rows.map_or_else(by_default, |rows| rows.get() as u64)
    }

    pub(super) fn block_bytes(&self) -> u64 {
        let (options, files) = (&self.state.options, self.plan.inputs.iter().flat_map(Input::files));
        let stored = files.filter_map(Input::size).sum();
        match &options.rows {
            _ if options.shuffle => order::block_bytes(options.buffer_bytes(), stored),
            // Rows that come in any order are read one by one.
            Some(rows) if !rows.is_sorted() => 1,
            _ => ORDERED_BLOCK_BYTES,
        }
    }
}

impl fmt::Debug for Loader {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Loader")
            .field("schema", &self.schema())
            .field("shuffle", &self.state.options.shuffle)
            .field("progress", &self.state.progress)
            .finish_non_exhaustive()
    }
}
