//! Reads one npy stream as Arrow batches.

use std::io::Read;
use std::iter::Map;
use std::sync::Arc;

use arrow_array::RecordBatch;
use arrow_schema::{Schema, SchemaRef};

use super::file::{NpyFile, Work};
use crate::base::context::Context;
use crate::base::error::{Error, Result};
use crate::base::hint;
use crate::columns::batching::Rebatch;
use crate::io::input::Opened;

crate::columns::batching::reader_builder!();

impl ReaderBuilder {
    /// Reads the header and returns a reader. A stream in Fortran order, or of objects, is read into memory at once.
    ///
    /// # Errors
    ///
    /// Fails if the stream cannot be read, is not valid npy or exceeds a limit, if the options or the chosen columns do
    /// not fit the array, or if `column_per_file` is set.
    pub fn build<R: Read>(self, reader: R) -> Result<Reader<R>> {
        if self.options.column_per_file {
            return Err(Error::invalid("one stream is one file").with_hint(hint::remove("column_per_file")));
        }
        let mut file = NpyFile::open(Opened::Stream(reader), "<stream>", &self.options, &Context::new(&self.settings))?;
        let all = Schema::new(file.fields.clone());
        let projection = self.rows.projection(&all)?;
        file.project(&projection);
        let schema = Arc::new(all.project(&projection)?);
        let call: CallTask<R> = |work| Ok(work()?.batch);
        let batches =
            file.into_work(schema.clone(), self.rows.size, 0..self.rows.n_rows.unwrap_or(usize::MAX)).map(call);
        Ok(Reader { schema, batches: Rebatch::new(batches, self.rows.size, None) })
    }
}

type CallTask<R> = fn(<Work<R> as Iterator>::Item) -> Result<RecordBatch>;

/// An iterator over the batches of one npy stream. [`Error::from`](crate::Error) unwraps its errors.
pub struct Reader<R: Read> {
    schema: SchemaRef,
    batches: Rebatch<Map<Work<R>, CallTask<R>>>,
}

crate::columns::batching::batch_reader!(Reader<R>);
