//! Reads one npy stream as Arrow batches.

use std::fmt;
use std::io::Read;
use std::iter::Map;
use std::sync::Arc;

use arrow_array::{RecordBatch, RecordBatchReader};
use arrow_schema::{ArrowError, Schema, SchemaRef};

use super::ReadOptions;
use super::file::{NpyFile, Rest, Work};
use crate::batching::{Rebatch, RowOptions};
use crate::context::Context;
use crate::error::Result;

/// Makes a [`Reader`].
#[derive(Debug, Clone, Default)]
pub struct ReaderBuilder {
    options: ReadOptions,
    rows: RowOptions,
    context: Context,
}

impl ReaderBuilder {
    /// Reads every row and column, with the default [`ReadOptions`].
    pub fn new() -> Self {
        Self::default()
    }

    /// How the array becomes columns.
    pub fn with_options(mut self, options: ReadOptions) -> Self {
        self.options = options;
        self
    }

    crate::batching::reader_setters!();

    /// Reads the header. A stream in Fortran order, or of objects, is read into memory at once.
    pub fn build<R: Read>(self, reader: R) -> Result<Reader<R>> {
        let mut file = NpyFile::open(Rest::Stream(reader), "<stream>", &self.options, &self.context)?;
        let all = Schema::new(file.fields.clone());
        let projection = self.rows.projection(&all)?;
        file.project(&projection);
        let schema = Arc::new(all.project(&projection)?);
        let run: Run<R> = |work| work();
        let batches = file.into_work(schema.clone(), self.rows.size, self.rows.n_rows).map(run);
        Ok(Reader { schema, batches: Rebatch::new(batches, self.rows.size, None) })
    }
}

type Run<R> = fn(<Work<R> as Iterator>::Item) -> Result<RecordBatch>;

/// The batches of one npy stream. [`Error::from`](crate::Error) unwraps its errors.
pub struct Reader<R: Read> {
    schema: SchemaRef,
    batches: Rebatch<Map<Work<R>, Run<R>>>,
}

impl<R: Read> Iterator for Reader<R> {
    type Item = Result<RecordBatch, ArrowError>;

    fn next(&mut self) -> Option<Self::Item> {
        self.batches.next().map(|batch| Ok(batch?))
    }
}

impl<R: Read> RecordBatchReader for Reader<R> {
    fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }
}

impl<R: Read> fmt::Debug for Reader<R> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Reader").field("schema", &self.schema).finish_non_exhaustive()
    }
}
