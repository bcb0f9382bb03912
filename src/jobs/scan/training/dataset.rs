//! Reads any rows of a scan by their numbers.

use std::fmt;
use std::ops::Range;
use std::sync::{Arc, RwLock};

use arrow_array::RecordBatch;
use arrow_schema::SchemaRef;

use super::selection::{Numbering, RowNumbers, no_row};
use super::source::{Pick, RowSource};
use crate::base::context::Context;
use crate::base::error::{Error, Result};
use crate::base::{hint, parallel};
use crate::interface::row_index::Section;
use crate::io::storage;
use crate::jobs::scan::{Plan, Scan};

/// Rows of an object that lie at most this far apart are fetched together, since the gap costs less than a request.
const REMOTE_GAP_BYTES: u64 = 256 << 10;
const MAX_READ_BYTES: u64 = 4 << 20;
const READS_IN_TASK: usize = 16;
/// Starting a thread takes as long as some dozens of small reads.
const READS_FOR_THREAD: usize = 96;

/// Gives any rows of a [`Scan`] by their numbers. It plans once, and keeps about 8 bytes for each record.
///
/// It reads plain TFRecord, ArrayRecord, npy, stored npz and plain IPC. Threads may share it, and it still works after a fork.
///
/// ```
/// let dataset = shardframe::Scan::new("examples/data/clicks@2").with_columns(["user"]).dataset()?;
/// assert_eq!(dataset.num_rows(), 200);
/// assert_eq!(dataset.take(&[150, 3, 3])?.num_rows(), 3);
/// # Ok::<(), shardframe::Error>(())
/// ```
pub struct Dataset {
    pub(crate) plan: Plan,
    /// If this is set, the dataset has only these rows of the plan.
    pub(crate) chosen: Option<RowNumbers>,
    numbering: Numbering,
    /// Open files and connections belong to the process that has this id.
    source: RwLock<Option<(u32, Arc<RowSource>)>>,
}

impl Scan {
    /// Prepares to read rows by their numbers.
    ///
    /// It finds them from an index, a footer or a header, and otherwise by one pass over the lengths of the records.
    ///
    /// # Errors
    ///
    /// Fails as [`reader`](Self::reader) does. It also refuses a file that is compressed or columnar, a stream, a shard,
    /// a predicate, and skipping damage.
    pub fn dataset(&self) -> Result<Dataset> {
        self.refuse_shard()?;
        let run = self.start();
        Dataset::new(run.plan_from_sample()?, &run.context)
    }

    /// Reads the rows with these numbers, counted over all files, in this order. It plans anew at each call, which a
    /// [`dataset`](Self::dataset) does once.
    ///
    /// It also takes the files that a dataset refuses for being compressed or columnar. Those are counted, and then read
    /// from their start or from that of a row group. A stream is read into memory for that, unless it is the last source.
    ///
    /// # Errors
    ///
    /// Fails if a number is past the last row, or if the scan leaves out any rows.
    pub fn take(&self, rows: &[u64]) -> Result<RecordBatch> {
        if self.rows.n_rows.is_some() {
            return Err(Error::invalid("a row limit does not apply to taking rows").with_hint(hint::remove("n_rows")));
        }
        if self.options.offset != 0 || !self.predicates.is_empty() {
            return Err(Error::invalid("rows are taken from the whole scan, with no slice or predicate"));
        }
        self.refuse_shard()?;
        let (run, end) = (self.start(), rows.iter().max().map_or(0, |last| last.saturating_add(1)));
        let mut found = run.find()?;
        found.listing.inputs.iter_mut().rev().skip(1).try_for_each(|input| input.buffer_stream(&run.context))?;
        run.widening(&found, |plan| {
            let dataset = Dataset::of_indexed(plan.clone().indexed_up_to(end, &run.context)?);
            dataset.take_from(&RowSource::new(&dataset.plan, &run.context)?, rows)
        })
    }

    fn refuse_shard(&self) -> Result<()> {
        match self.options.shard {
            Some(_) => Err(Error::invalid("rows are taken from the whole scan").with_hint(hint::remove("shard"))),
            None => Ok(()),
        }
    }
}

impl Dataset {
    pub(crate) fn new(plan: Plan, context: &Context) -> Result<Self> {
        plan.indexed_for_dataset(context).map(Self::of_indexed)
    }

    pub(crate) fn of_indexed(plan: Plan) -> Self {
        Self { numbering: Numbering::new(plan.limited(plan.spans())), plan, chosen: None, source: RwLock::default() }
    }

    /// Keeps only the rows with these numbers, in this order, as a fold or a filter does.
    ///
    /// # Errors
    ///
    /// Fails if a number is past the last row.
    pub fn with_rows(self, rows: impl IntoIterator<Item = u64>) -> Result<Self> {
        let chosen = rows.into_iter().map(|row| self.number_in_plan(row)).collect::<Result<_>>()?;
        Ok(Self { chosen: Some(chosen), ..self })
    }

    fn number_in_plan(&self, row: u64) -> Result<u64> {
        match self.num_rows() {
            rows if row >= rows => Err(no_row(row, rows)),
            _ => Ok(self.chosen.as_ref().map_or(row, |chosen| chosen[row as usize])),
        }
    }

    /// Returns the schema of every batch.
    pub fn schema(&self) -> SchemaRef {
        self.plan.schema()
    }

    /// Returns the count of rows.
    pub fn num_rows(&self) -> u64 {
        self.chosen.as_ref().map_or(self.numbering.rows(), |chosen| chosen.len() as u64)
    }

    /// Reads the rows with these numbers, in this order. It starts threads only for hundreds of rows, or for a store.
    ///
    /// # Errors
    ///
    /// Fails if a number is past the last row, if a row is damaged or does not fit the schema, or if a file has changed.
    pub fn take(&self, rows: &[u64]) -> Result<RecordBatch> {
        self.take_from(&*self.source()?, rows)
    }

    fn take_from(&self, source: &RowSource, rows: &[u64]) -> Result<RecordBatch> {
        let places =
            rows.iter().map(|&row| self.numbering.place(self.number_in_plan(row)?)).collect::<Result<Vec<_>>>()?;
        let mut sorted = places.clone();
        sorted.sort_unstable();
        sorted.dedup();
        let wanted = Vec::from_iter(sorted.iter().map(|&(_, row)| row));
        let context = source.context.with_settings(|it| it.should_stop = self.plan.handlers.should_stop.clone());
        let reads = self.reads(&sorted, source.is_remote);
        let are_together = |a: &Range<usize>, b: &Range<usize>| {
            let input = sorted[a.start].0;
            input == sorted[b.start].0 && !source.is_remote && !self.has_large_groups(input)
        };
        let tasks = Vec::from_iter(reads.chunk_by(are_together).flat_map(|reads| reads.chunks(READS_IN_TASK)));
        let read = |reads: &&[Range<usize>], context: &Context| {
            context.check_interrupt()?;
            let (input, runs) =
                (sorted[reads[0].start].0, Vec::from_iter(reads.iter().map(|read| &wanted[read.clone()])));
            Ok(Vec::from_iter(source.read_only(input, &runs, context)?.into_iter().map(|block| (input, block))))
        };
        let blocks = match (reads.len() / READS_FOR_THREAD).min(context.threads()) {
            threads @ 2.. if !source.is_remote => {
                let helpers = context.with_max_threads(threads - 1).with_thread_budget();
                parallel::with_spare_threads(tasks.iter(), &helpers, |task| read(task, &context))?
            }
            _ => storage::for_each(&tasks, source.is_remote, &context, read)?,
        };
        let blocks = Vec::from_iter(blocks.into_iter().flatten());
        let ends = Vec::from_iter(blocks.iter().map(|(input, block)| (*input, block.rows().end)));
        let pick = |place @ &(input, row): &(usize, u64)| {
            let block = &blocks[ends.partition_point(|end| end <= place)].1;
            Pick { input, block, position: block.position_of(row) }
        };
        source.gather(&Vec::from_iter(places.iter().map(pick)))
    }

    /// A task holds all its groups before it picks rows from them, so it takes several only if each is one record.
    fn has_large_groups(&self, input: usize) -> bool {
        let index = &self.plan.indexes()[input];
        index.groups() as u64 != index.rows
    }

    /// Divides ascending places into the runs that share a read: those of one group, and those whose groups lie close.
    fn reads(&self, places: &[(usize, u64)], is_remote: bool) -> Vec<Range<usize>> {
        let (mut reads, max_gap) = (Vec::<Range<usize>>::new(), if is_remote { REMOTE_GAP_BYTES } else { 0 });
        let mut covered = (usize::MAX, Section { rows: 0..0, bytes: 0..0 });
        for (position, &(input, row)) in places.iter().enumerate() {
            let (index, (open_input, open)) = (&self.plan.indexes()[input], &mut covered);
            let own = index.around(row..row + 1);
            let is_close =
                || own.bytes.start - open.bytes.end <= max_gap && own.bytes.end - open.bytes.start <= MAX_READ_BYTES;
            match reads.last_mut() {
                Some(read) if *open_input == input && (row < open.rows.end || (index.has_offsets() && is_close())) => {
                    (read.end, open.rows.end, open.bytes.end) = (position + 1, own.rows.end, own.bytes.end);
                }
                _ => {
                    reads.push(position..position + 1);
                    covered = (input, own);
                }
            }
        }
        reads
    }

    /// A fork may have copied the lock while another thread held it, so this never waits for it.
    fn source(&self) -> Result<Arc<RowSource>> {
        let process = std::process::id();
        if let Ok(Some((owner, source))) = self.source.try_read().as_deref()
            && *owner == process
        {
            return Ok(Arc::clone(source));
        }
        let source = Arc::new(RowSource::new(&self.plan, &self.plan.context()?)?);
        if let Ok(mut kept) = self.source.try_write() {
            // The parent's connections are still in use there, so a fork must not close them.
            std::mem::forget(kept.replace((process, Arc::clone(&source))).filter(|(owner, _)| *owner != process));
        }
        Ok(source)
    }
}

impl fmt::Debug for Dataset {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Dataset")
            .field("schema", &self.schema())
            .field("rows", &self.num_rows())
            .finish_non_exhaustive()
    }
}
