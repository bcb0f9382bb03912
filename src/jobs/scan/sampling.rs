//! Reads a bounded sample of a scan's rows, for the charts of a report.

use arrow_array::RecordBatch;

use super::{Query, ReadMode, Scan, ScanRun};
use crate::base::error::Result;
use crate::columns::arrays::logical_bytes;
use crate::io::source::Source;

const FILES: usize = 8;
const ROWS: usize = 4096;
const BYTES: usize = 64 << 20;

impl Scan {
    /// Reads the first rows of a few evenly spaced files. A stream gives none, since the report has used it up.
    ///
    /// It reads up to `most_columns`, of those that are or hold one of the flat columns in `features`.
    pub(crate) fn sample(&self, features: &[&str], most_columns: usize) -> Result<Vec<RecordBatch>> {
        if self.sources.iter().any(Source::is_stream) {
            return Ok(Vec::new());
        }
        // The report has given the warnings.
        let mut run = ScanRun { keeps_splits_apart: true, ..self.clone().with_warning_handler(|_| {}).start() };
        let most_rows = self.rows.n_rows.unwrap_or(ROWS).min(ROWS);
        (run.scan.rows.n_rows, run.scan.rows.size.bytes) = (Some(most_rows), BYTES / FILES);
        run.scan.options.hive_partitioning = Some(false);
        let mut found = run.find()?;
        let inputs = std::mem::take(&mut found.listing.inputs);
        let count = inputs.len().min(FILES);
        let spaced = (0..count).map(|step| inputs[step * inputs.len() / count].clone());
        found.listing.inputs = spaced.filter(|input| input.size().is_some()).collect();
        if found.listing.inputs.is_empty() {
            return Ok(Vec::new());
        }
        run.widening(&found, |plan| {
            let is_wanted = |name: &&String| {
                features.iter().any(|feature| {
                    feature.strip_prefix(*name).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
                })
            };
            let names = plan.layout.schema.fields().iter().map(|field| field.name());
            let columns = Some(names.filter(is_wanted).take(most_columns).cloned().collect());
            let query = Query { columns, n_rows: Some(most_rows.div_ceil(count)), ..Query::default() };
            let plan = plan.narrow(query, &run.context)?;
            let mut batches = Vec::new();
            for number in 0..plan.inputs.len() {
                let (mut rest, mut bytes) =
                    (plan.of_inputs(number..number + 1).batches(ReadMode::Inline, &run.context)?, 0);
                while bytes < BYTES / count
                    && let Some((_, batch)) = rest.next().transpose()?
                {
                    bytes += logical_bytes(&batch);
                    batches.push(batch);
                }
            }
            Ok(batches)
        })
    }
}
