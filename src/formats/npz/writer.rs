//! Writes Arrow batches as an archive with a member for each column.

use std::collections::HashSet;
use std::io::Write;
use std::path::PathBuf;
use std::sync::Arc;

use arrow_array::RecordBatch;
use arrow_schema::SchemaRef;

use super::WriteOptions;
use super::archive_writer::{ArchiveWriter, BLOCK_BYTES, Block, check_name};
use crate::base::context::Context;
use crate::base::error::{Error, Result};
use crate::base::hint::option;
use crate::base::parallel::{Ordered, task};
use crate::base::settings::Settings;
use crate::columns::arrays::check_schema;
use crate::formats::npy::options::NullOptions;
use crate::io::compression::deflate;
use crate::io::output::{Spool, SpoolOptions};
use crate::numpy::encode::{encode, plain};
use crate::numpy::measure::Measure;
use crate::numpy::{Header, Order};

/// This many encoded bytes may wait for the writer.
const BUDGET: usize = 32 << 20;

/// Makes a [`Writer`].
#[derive(Debug, Clone, Default)]
pub struct WriterBuilder {
    options: WriteOptions,
    spool: SpoolOptions,
    settings: Settings,
}

impl WriterBuilder {
    /// Creates a builder with the default [`WriteOptions`].
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets how the columns become members.
    pub fn with_options(mut self, options: WriteOptions) -> Self {
        self.options = options;
        self
    }

    /// Sets the folder where rows beyond the first 128 MiB are spooled. The default is the system's folder for
    /// temporary files.
    pub fn with_spool_folder(mut self, folder: impl Into<PathBuf>) -> Self {
        self.spool.folder = Some(folder.into());
        self
    }

    /// Sets how many threads encode and deflate. The default, which zero also selects, is `POLARS_MAX_THREADS` or one
    /// for each core.
    pub fn with_n_threads(mut self, threads: usize) -> Self {
        self.settings.n_threads = std::num::NonZeroUsize::new(threads);
        self
    }

    crate::base::settings::warning_setter!();

    /// Creates a writer for batches of `schema`.
    ///
    /// # Errors
    ///
    /// Fails if the schema has a type or a name that an npz archive cannot hold, or if the compression level is out of
    /// range or is set without compression.
    pub fn build<W: Write>(self, writer: W, schema: SchemaRef) -> Result<Writer<W>> {
        Writer::new(writer, schema, self.options, self.spool, Context::new(&self.settings))
    }
}

impl<W: Write> Writer<W> {
    pub(super) fn new(
        writer: W,
        schema: SchemaRef,
        options: WriteOptions,
        spool: SpoolOptions,
        context: Context,
    ) -> Result<Self> {
        let WriteOptions { compressed, compression_level, nulls: NullOptions { fill_null } } = options;
        if compression_level.is_some() && !compressed {
            return Err(Error::invalid("stored members have no levels")
                .with_hint(format!("{} deflates them", option("compressed").flag(true))));
        }
        let mut names = HashSet::new();
        for name in schema.fields().iter().map(|field| field.name()) {
            check_name(name)?;
            // NumPy would give the member `x.npy` for the key "x.npy".
            if !names.insert(name.clone()) || !names.insert(format!("{name}.npy")) {
                return Err(Error::schema(format!("NumPy could not tell the member {name:?} from another")));
            }
        }
        let mut archive = ArchiveWriter::new(writer);
        let level = deflate::check_level(compression_level.or(Some(super::archive_writer::DEFAULT_LEVEL as i32)))?;
        if compressed {
            archive.level = Some(level);
        }
        let measures = schema.fields().iter().map(|field| Measure::new(field, &context)).collect::<Result<_>>()?;
        Ok(Writer { archive, schema, measures, spool: Some(Spool::new(spool)), fill_null, context })
    }
}

/// Writes batches as an archive. Members follow each other, so rows are spooled until
/// [`finish`](Self::finish).
pub struct Writer<W: Write> {
    archive: ArchiveWriter<W>,
    schema: SchemaRef,
    measures: Vec<Measure>,
    /// This is `None` after an error.
    spool: Option<Spool>,
    fill_null: Option<String>,
    context: Context,
}

impl<W: Write> Writer<W> {
    /// Adds the rows of a batch.
    ///
    /// # Errors
    ///
    /// Fails if the batch does not match the schema, or if spooling fails now or has failed before. Values are checked
    /// only in [`finish`](Self::finish).
    pub fn write(&mut self, batch: &RecordBatch) -> Result<()> {
        check_schema(&self.schema, batch)?;
        let columns = batch.columns().iter().map(plain).collect::<Result<Vec<_>>>()?;
        for (measure, column) in self.measures.iter_mut().zip(&columns) {
            measure.add(column, self.fill_null.as_deref().unwrap_or_default());
        }
        let mut spool = self.spool.take().ok_or_else(Error::failed_earlier)?;
        spool.push(columns)?;
        self.spool = Some(spool);
        Ok(())
    }

    /// Writes the archive, and returns the underlying writer.
    ///
    /// # Errors
    ///
    /// Fails if NumPy cannot hold one of the values, if I/O fails, or if spooling has failed before.
    pub fn finish(mut self) -> Result<W> {
        let spool = self.spool.ok_or_else(Error::failed_earlier)?;
        let (rows, spooled) = (spool.rows(), Arc::new(spool.finish()?));
        let dtypes: Arc<[_]> = self.measures.iter().map(Measure::dtype).collect::<Result<_>>()?;
        let (schema, row_types, level) = (self.schema.clone(), Arc::clone(&dtypes), self.archive.level);
        let fill: Option<Arc<str>> = self.fill_null.map(Arc::from);

        let blocks = Ordered::new(dtypes.len(), BUDGET, &self.context, move |column| {
            let (spooled, field, dtype, fill) =
                (Arc::clone(&spooled), schema.fields()[column].clone(), row_types[column].clone(), fill.clone());
            let step = (BLOCK_BYTES / dtype.item_size().max(1)).max(1);
            let (chunk_rows, mut first_row) = (spooled.chunk_rows().collect::<Vec<_>>(), 0);
            let slices =
                chunk_rows.into_iter().enumerate().flat_map(move |(chunk, rows)| match spooled.column(chunk, column) {
                    Ok(array) => {
                        (0..rows).step_by(step).map(|start| Ok(array.slice(start, step.min(rows - start)))).collect()
                    }
                    Err(error) => vec![Err(error)],
                });
            Ok(Box::new(slices.map(move |slice| {
                let (field, dtype, fill, start) = (field.clone(), dtype.clone(), fill.clone(), first_row);
                first_row += slice.as_ref().map_or(0, |slice| slice.len());
                task(move || {
                    Block::new(
                        encode(&slice?, &dtype, fill.as_deref()).map_err(|bad| bad.in_column(field.name(), start))?,
                        level,
                    )
                })
            })))
        });
        let mut blocks = blocks.peekable();
        for (column, (field, row)) in self.schema.fields().iter().zip(dtypes.iter()).enumerate() {
            let (dtype, row_shape) = row.split_shape();
            let header = Header::new(dtype.clone(), &[&[rows], row_shape].concat(), Order::C)?;
            let own = std::iter::from_fn(|| blocks.next_if(|next| !matches!(next, Ok((owner, _)) if *owner != column)));
            self.archive.write_blocks(field.name(), &header, own.map(|next| next.map(|(_, block)| block)))?;
        }
        self.archive.finish()
    }
}

crate::columns::batching::batch_writer!(schema);
