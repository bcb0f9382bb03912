//! Reads one archive as Arrow batches.

use std::io::{Read, Seek};
use std::sync::Arc;

use arrow_array::RecordBatch;
use arrow_schema::{Schema, SchemaRef};

use super::Archive;
use super::table::Selection;
use crate::base::context::Context;
use crate::base::error::Result;
use crate::base::parallel::Task;
use crate::columns::batching::Rebatch;
use crate::io::input::RandomAccess;

crate::columns::batching::reader_builder!();

impl ReaderBuilder {
    /// Reads the directory and the headers of the members, and returns a reader.
    ///
    /// # Errors
    ///
    /// Fails if the archive cannot be read, is damaged or exceeds a limit, if a chosen member or column is missing, or
    /// if the members differ in length.
    pub fn build(self, reader: impl Read + Seek + Send + 'static) -> Result<Reader> {
        let archive = Archive::from_file(RandomAccess::seekable(reader)?, &self.settings.limits)?;
        let context = Context::new(&self.settings);
        let selection = Selection::new(archive, "<stream>", &self.options, self.rows.columns.as_deref(), &context)?;
        let all = Schema::new(selection.fields()?.into_iter().map(|(field, _)| field).collect::<Vec<_>>());
        let schema = Arc::new(all.project(&self.rows.projection(&all)?)?);
        let wanted = 0..self.rows.n_rows.map_or(u64::MAX, |rows| rows as u64);
        let tasks = selection.read(schema.clone(), self.rows.size, (wanted, false), |_, _| Ok(()))?;
        Ok(Reader {
            schema,
            batches: Rebatch::new(
                Box::new(tasks.flatten().map(|decoded| Ok(decoded?.batch))),
                self.rows.size,
                self.rows.n_rows,
            ),
        })
    }
}

/// An iterator over the batches of one archive. [`Error::from`](crate::Error) unwraps its errors.
///
/// A member's CRC is checked before its last rows are given.
pub struct Reader {
    schema: SchemaRef,
    batches: Rebatch<Task<RecordBatch>>,
}

crate::columns::batching::batch_reader!(Reader);
