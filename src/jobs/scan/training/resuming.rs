//! Takes the checkpoint of a loader, and resumes from one that fits its data.

use std::path::Path;

use super::checkpoint::{Checkpoint, Content, Shuffle};
use super::loader::Loader;
use super::stages::Stage;
use crate::base::checks::crc32c;
use crate::base::context::Context;
use crate::base::error::{Error, Result};
use crate::base::hint::{self, option};
use crate::base::rng::Rng;
use crate::io::input::Pass;
use crate::io::storage::Fingerprint;
use crate::jobs::migration::CHECKPOINT_VERSION;

impl Loader {
    /// Returns the state after each shard has taken `steps` batches from this loader, counted from where it starts.
    ///
    /// ```
    /// use shardframe::{LoaderOptions, Scan};
    ///
    /// let scan = Scan::new("examples/data/clicks@2").with_batch_size(10);
    /// let loader = scan.loader(LoaderOptions::new().with_shuffle(true))?;
    /// let state = loader.clone().with_shard(0, 4).checkpoint(2)?;
    /// // Four ranks have seen 80 of the 200 rows, and six share the others.
    /// assert_eq!(loader.with_shard(0, 6).with_checkpoint(state).num_batches()?, 2);
    /// # Ok::<(), shardframe::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// Fails if the epoch has fewer batches left, or if shards are balanced by bytes.
    pub fn checkpoint(&self, steps: u64) -> Result<Checkpoint> {
        let context = self.plan.context()?;
        self.refuse_unequal_shards()?;
        let (mut stages, mut last) = self.stages(&context)?;
        let mut rows = self.num_rows();
        for (number, stage) in stages.iter().enumerate() {
            rows = stage.left(rows, number > 0)?.iter().map(|rows| rows.end - rows.start).sum();
        }
        last.steps = last.steps.saturating_add(self.state.progress.start_batch);
        let left = last.share(rows, 0, !stages.is_empty())?.1.count.saturating_sub(last.steps);
        if steps > left {
            return Err(Error::invalid(format!("there is no step {steps}: these batches are only {left}"))
                .with_hint("count the steps since the epoch began, or since it was resumed"));
        }
        stages.push(Stage { steps: last.steps + steps, ..last });
        let (epoch, shuffle, data) = (self.state.progress.epoch, self.shuffle(), self.digest(&context)?);
        Ok(Checkpoint(Content { version: CHECKPOINT_VERSION, epoch, shuffle, data, stages }))
    }

    /// Goes to the epoch of a checkpoint, and gives the rows that were not yet seen. Other epochs stay whole.
    ///
    /// Under the same count of shards and batch size, the batches are those of an unbroken run. Reading fails if the
    /// checkpoint is of other files, or of another shuffle.
    pub fn with_checkpoint(mut self, checkpoint: Checkpoint) -> Self {
        let progress = &mut self.state.progress;
        (progress.epoch, progress.start_batch, progress.checkpoint) = (checkpoint.epoch(), 0, Some(checkpoint));
        self
    }

    /// Returns the stages that have ended, and the one that this loader reads, with the steps that a checkpoint has of it.
    pub(super) fn stages(&self, context: &Context) -> Result<(Vec<Stage>, Stage)> {
        let (progress, drop_last) = (&self.state.progress, self.state.options.drop_last);
        let own = Stage { shards: self.shard()?.1, batch_size: self.batch_size(), drop_last, steps: 0 };
        let Some(Checkpoint(stored)) = progress.checkpoint.as_ref().filter(|it| it.epoch() == progress.epoch) else {
            return Ok((Vec::new(), own));
        };
        self.refuse_unequal_shards()?;
        if stored.shuffle != self.shuffle() {
            let made_with =
                stored.shuffle.map_or(option("shuffle").flag(false).to_string(), |Shuffle { seed, buffer_bytes }| {
                    format!(
                        "a shuffle, a {} of {seed} and {buffer_bytes} for {}",
                        option("seed"),
                        option("shuffle_buffer_bytes")
                    )
                });
            return Err(
                Error::invalid("the checkpoint is of another order").with_hint(format!("it was made with {made_with}"))
            );
        }
        if stored.data != self.digest(context)? {
            return Err(Error::invalid("the checkpoint is of other files, or of other rows of them")
                .with_hint(format!("open the same data, or start a new {}", option("epoch"))));
        }
        let mut stages = Vec::from_iter(stored.stages.iter().copied().filter(|stage| stage.steps > 0));
        let last = stages.pop_if(|last| Stage { steps: 0, ..*last } == own).unwrap_or(own);
        Ok((stages, last))
    }

    fn refuse_unequal_shards(&self) -> Result<()> {
        if self.balances_rows() || self.shard()?.1 == 1 {
            return Ok(());
        }
        Err(Error::invalid("shards that are balanced by bytes take unequal steps, so they have no checkpoint")
            .with_hint(hint::remove("balance")))
    }

    fn shuffle(&self) -> Option<Shuffle> {
        let options = &self.state.options;
        options.shuffle.then(|| Shuffle { seed: options.seed, buffer_bytes: options.buffer_bytes() })
    }

    /// Covers all that the order depends on, and a little content. Folders and times are left out, so data may be moved.
    fn digest(&self, context: &Context) -> Result<String> {
        if let Some(digest) = self.state.digest.get() {
            return Ok(digest.clone());
        }
        let (plan, options, mut keys) = (&self.plan, &self.state.options, Vec::new());
        for ((input, index), rows) in plan.inputs.iter().zip(plan.indexes()).zip(plan.limited(plan.spans())) {
            let name = input.path().and_then(Path::file_name).unwrap_or_default().as_encoded_bytes();
            keys.extend([crc32c(name).into(), input.size().unwrap_or(0), rows.start, rows.end]);
            if options.shuffle {
                keys.extend([index.is_seekable.into(), index.groups() as u64, index.bytes]);
            }
        }
        for input in [plan.inputs.first(), plan.inputs.last()].into_iter().flatten().filter(|it| it.path().is_some()) {
            keys.push(Fingerprint::of(&input.open(Pass::Peek, context)?.into_random()?)?.ends_crc32c.into());
        }
        keys.extend(options.rows.as_deref().map(|rows| Rng::new(rows).at(rows.len() as u64)));
        let digest = format!("{:016x}", Rng::new(&keys).at(0));
        let _ = self.state.digest.set(digest.clone());
        Ok(digest)
    }
}
