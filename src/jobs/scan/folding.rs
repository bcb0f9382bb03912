//! Passes all rows of a scan through a summary, for the charts of a report.

use arrow_array::RecordBatch;

use super::{ReadMode, Scan, ScanRun};
use crate::base::error::Result;

impl Scan {
    /// Adds the batches of all splits to the summary that `start` makes. If the schema must widen, it starts again.
    pub(crate) fn fold<T>(&self, start: impl Fn() -> T, add: impl Fn(&mut T, &RecordBatch) -> Result<()>) -> Result<T> {
        let mut run = ScanRun { keeps_splits_apart: true, ..self.start() };
        run.scan.options.hive_partitioning = Some(false);
        run.widening(&run.find()?, |plan| {
            let mut summary = start();
            for batch in plan.with_small_batches().reader(ReadMode::STREAM, &run.context)?.batches {
                add(&mut summary, &batch?)?;
            }
            Ok(summary)
        })
    }
}
