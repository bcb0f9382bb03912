//! Writes an index file beside each TFRecord shard.

use super::{Scan, ScanRun};
use crate::base::error::{Error, Result};
use crate::base::hint;
use crate::formats::tfrecord::ReadOptions;
use crate::io::output::{WriteSummary, write_whole};
use crate::io::storage::Mode;

const FORMAT: &str = "tfrecord";

impl Scan {
    /// Writes `<shard>.idx` beside each plain TFRecord file, in the form that DALI reads. It replaces an old index.
    ///
    /// # Errors
    ///
    /// Fails for a file that is compressed, damaged or of another format. The indexes before it stay.
    pub fn index(&self) -> Result<WriteSummary> {
        let mut run = ScanRun { keeps_splits_apart: true, ..self.start() };
        let named = run.scan.options.format.get_or_insert_with(|| FORMAT.into());
        if named != FORMAT {
            return Err(
                Error::invalid(format!("only {FORMAT} is indexed, not {named}")).with_hint(hint::remove("format"))
            );
        }
        let (found, mut summary) = (run.find()?.of_whole_files()?, WriteSummary::default());
        let ReadOptions { framing, .. } = self.format_options.resolve(FORMAT, "indexing TFRecord")?;
        for input in &found.listing.inputs {
            let (path, text, rows) =
                framing.index_file(input, &run.context).map_err(|error| error.in_file(input.name()))?;
            summary.bytes += write_whole(&path, text.as_bytes(), Mode::Replace, &run.context)?;
            summary.rows += rows;
            summary.files.push(path);
        }
        Ok(summary)
    }
}
