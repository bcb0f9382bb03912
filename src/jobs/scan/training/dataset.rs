//! Reads any rows of a scan by their numbers.

use std::fmt;
use std::ops::Range;
use std::sync::{Arc, RwLock};

use arrow_array::RecordBatch;
use arrow_schema::SchemaRef;

use super::Mapped;
use super::source::{Pick, RowSource};
use crate::base::context::Context;
use crate::base::error::{Error, Result};
use crate::base::hint;
use crate::base::settings::Settings;
use crate::io::storage;
use crate::jobs::scan::{Query, Scan};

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
    pub(crate) mapped: Mapped,
    schema: SchemaRef,
    settings: Settings,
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
        if self.options.shard.is_some() {
            return Err(Error::invalid("rows are taken from the whole scan").with_hint(hint::remove("shard")));
        }
        let run = self.start();
        Dataset::new(Mapped::for_dataset(run.plan(&run.find()?, false)?, &run.context)?, self.settings.clone())
    }
}

impl Dataset {
    pub(crate) fn new(mapped: Mapped, settings: Settings) -> Result<Self> {
        let (spans, mut end) = (mapped.limited(mapped.spans()), 0_u64);
        let ends = spans.iter().map(|rows| {
            end = end.saturating_add(rows.end - rows.start);
            end
        });
        let (ends, (schema, _)) = (ends.collect(), mapped.plan.select(&Query::default())?);
        Ok(Self { mapped, schema, settings, spans, ends, source: RwLock::default() })
    }

    /// Returns the schema of every batch.
    pub fn schema(&self) -> SchemaRef {
        self.schema.clone()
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
        let places = rows.iter().map(|&row| self.place(row)).collect::<Result<Vec<_>>>()?;
        // Rows of one chunk share a read.
        let read_for = |&(input, row): &(usize, u64)| (input, self.mapped.maps[input].around(row..row + 1).rows.start);
        let mut reads = Vec::from_iter(places.iter().map(read_for));
        reads.sort_unstable();
        reads.dedup();
        let source = self.source()?;
        let context = source.context.with_settings(|settings| settings.should_stop = self.settings.should_stop.clone());
        let held = storage::for_each(&reads, source.is_remote(), &context, |&(input, row), context| {
            context.check_interrupt()?;
            source.read(input, row..row + 1)
        })?;
        let pick = |place @ &(input, row): &(usize, u64)| {
            let wanted = read_for(place);
            Pick { input, held: &held[reads.partition_point(|&read| read < wanted)][0], row }
        };
        source.gather(&Vec::from_iter(places.iter().map(pick)))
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
        let source = Arc::new(RowSource::new(&self.mapped, &Context::new(&self.settings))?);
        if let Ok(mut kept) = self.source.try_write() {
            // The parent's connections are still in use there, so a fork must not close them.
            std::mem::forget(kept.replace((process, Arc::clone(&source))).filter(|(owner, _)| *owner != process));
        }
        Ok(source)
    }
}

impl fmt::Debug for Dataset {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Dataset").field("schema", &self.schema).field("rows", &self.num_rows()).finish_non_exhaustive()
    }
}
