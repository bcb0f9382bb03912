//! Reads one archive as Arrow batches.

use std::fmt;
use std::io::{Read, Seek};
use std::sync::Arc;

use arrow_array::{RecordBatch, RecordBatchReader};
use arrow_schema::{ArrowError, Schema, SchemaRef};

use super::table::Table;
use super::{Archive, ReadOptions};
use crate::batching::{Rebatch, RowOptions};
use crate::context::Context;
use crate::error::Result;
use crate::parallel::Tasks;
use crate::source::RandomAccess;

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

    /// How the archive becomes columns.
    pub fn with_options(mut self, options: ReadOptions) -> Self {
        self.options = options;
        self
    }

    crate::batching::reader_setters!();

    /// Reads the directory and the headers of the members.
    pub fn build(self, reader: impl Read + Seek + Send + 'static) -> Result<Reader> {
        let archive = Archive::from_file(RandomAccess::seekable(reader)?, &self.context.limits)?;
        let table = Table::new(archive, "<stream>", &self.options, self.rows.columns.as_deref(), &self.context)?;
        let all = Schema::new(table.fields()?.into_iter().map(|(field, _)| field).collect::<Vec<_>>());
        let schema = Arc::new(all.project(&self.rows.projection(&all)?)?);
        let tasks = table.read(schema.clone(), self.rows.size, self.rows.n_rows, |_| Ok(()))?;
        Ok(Reader { schema, batches: Rebatch::new(tasks.flatten(), self.rows.size, self.rows.n_rows) })
    }
}

/// The batches of one archive. [`Error::from`](crate::Error) unwraps its errors.
///
/// A member's CRC is checked before its last rows are given.
pub struct Reader {
    schema: SchemaRef,
    batches: Rebatch<std::iter::Flatten<Tasks<RecordBatch>>>,
}

impl Iterator for Reader {
    type Item = Result<RecordBatch, ArrowError>;

    fn next(&mut self) -> Option<Self::Item> {
        self.batches.next().map(|batch| Ok(batch?))
    }
}

impl RecordBatchReader for Reader {
    fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }
}

impl fmt::Debug for Reader {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Reader").field("schema", &self.schema).finish_non_exhaustive()
    }
}
