//! Reads any rows of a scan by their numbers.

use std::fmt;
use std::ops::Range;
use std::sync::{Arc, RwLock};

use arrow_array::RecordBatch;
use arrow_schema::SchemaRef;

use super::source::{Pick, RowSource};
use crate::base::context::Context;
use crate::base::error::{Error, Result};
use crate::base::hint;
use crate::interface::row_index::Section;
use crate::io::storage;
use crate::jobs::scan::{Plan, Scan};

/// Rows of an object that lie at most this far apart are fetched together, since the gap costs less than a request.
const REMOTE_GAP_BYTES: u64 = 256 << 10;
const MAX_READ_BYTES: u64 = 4 << 20;

/// Gives any rows of a [`Scan`] by their numbers. It plans once, and keeps about 8 bytes for each record.
///
/// It reads plain TFRecord, ArrayRecord, npy and stored npz. Threads may share it, and it still works after a fork.
///
/// ```
/// let dataset = shardframe::Scan::new("examples/data/clicks@2").with_columns(["user"]).dataset()?;
/// assert_eq!(dataset.num_rows(), 200);
/// assert_eq!(dataset.take(&[150, 3, 3])?.num_rows(), 3);
/// # Ok::<(), shardframe::Error>(())
/// ```
pub struct Dataset {
    pub(crate) plan: Plan,
    /// These are the rows that are read of each input.
    spans: Vec<Range<u64>>,
    /// The rows of each input end before this number.
    ends: Vec<u64>,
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
        let (spans, mut end) = (plan.limited(plan.spans()), 0_u64);
        let ends = spans.iter().map(|rows| {
            end = end.saturating_add(rows.end - rows.start);
            end
        });
        Self { ends: ends.collect(), plan, spans, source: RwLock::default() }
    }

    /// Returns the schema of every batch.
    pub fn schema(&self) -> SchemaRef {
        self.plan.schema()
    }

    /// Returns the count of rows in all files.
    pub fn num_rows(&self) -> u64 {
        self.ends.last().copied().unwrap_or(0)
    }

    /// Reads the rows with these numbers, in this order. It starts threads only to ask a store for several at once.
    ///
    /// # Errors
    ///
    /// Fails if a number is past the last row, if a row is damaged or does not fit the schema, or if a file has changed.
    pub fn take(&self, rows: &[u64]) -> Result<RecordBatch> {
        self.take_from(&*self.source()?, rows)
    }

    fn take_from(&self, source: &RowSource, rows: &[u64]) -> Result<RecordBatch> {
        let places = rows.iter().map(|&row| self.place(row)).collect::<Result<Vec<_>>>()?;
        let mut sorted = places.clone();
        sorted.sort_unstable();
        sorted.dedup();
        let wanted = Vec::from_iter(sorted.iter().map(|&(_, row)| row));
        let context = source.context.with_settings(|it| it.should_stop = self.plan.handlers.should_stop.clone());
        let reads = self.reads(&sorted, source.is_remote);
        let blocks = storage::for_each(&reads, source.is_remote, &context, |read, context| {
            context.check_interrupt()?;
            source.read_only(sorted[read.start].0, &wanted[read.clone()], context)
        })?;
        let pick = |place @ &(input, row): &(usize, u64)| {
            let blocks = &blocks[reads.partition_point(|read| sorted[read.start] <= *place) - 1];
            Pick { input, block: &blocks[blocks.partition_point(|block| block.rows().end <= row)], row }
        };
        source.gather(&Vec::from_iter(places.iter().map(pick)))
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

    /// Returns the input that has a row, and the number of the row in it.
    fn place(&self, row: u64) -> Result<(usize, u64)> {
        let input = self.ends.partition_point(|&end| end <= row);
        match self.spans.get(input) {
            Some(span) => Ok((input, span.end - (self.ends[input] - row))),
            None => Err(Error::invalid(format!("there is no row {row}: the files have {}", self.num_rows()))),
        }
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
