//! Walks through an npy file, which may hold several arrays one after another.

use std::io::Read;
use std::ops::Range;
use std::sync::Arc;

use arrow_array::ArrayRef;
use arrow_schema::{Field, SchemaRef};
use arrow_select::concat::concat;

use super::ReadOptions;
use super::columns::Columns;
use super::rows::{Body, Rows, TakenRows, batch_rows};
use super::seekable::SeekableArray;
use crate::base::context::Context;
use crate::base::error::{Error, Result};
use crate::base::hint::{self, option};
use crate::columns::batching::BatchSize;
use crate::columns::unify::{self, Typing};
use crate::interface::request::Decoded;
use crate::io::input::{Opened, RandomAccess, read_exactly, read_up_to};
use crate::numpy::header::MAGIC;
use crate::numpy::{Header, Order};

/// The rows of an array and the bytes that follow it. The latter are `None` while the rows own the stream.
type OpenArray<R> = (Rows<R>, Option<Opened<R>>);

/// Opens the data of the array whose header was just read.
pub(crate) fn open_array<R: Read>(rest: Opened<R>, columns: Columns, context: &Context) -> Result<OpenArray<R>> {
    let header = &columns.header;
    if header.dtype().has_objects() {
        let bytes = match rest {
            Opened::Random(file) => file.buffer(file.position, usize::MAX)?,
            Opened::Stream(mut stream) => {
                // It may be decompressed, and so of any length.
                let most = usize::try_from(context.limits.max_record_bytes).unwrap_or(usize::MAX);
                let bytes = read_up_to(&mut stream, most.saturating_add(1))?;
                if bytes.len() > most {
                    let error = Error::unsupported(format!("its pickle is over the limit of {most} bytes"));
                    return Err(error.with_hint(hint::limit("max_record_bytes")));
                }
                bytes.into()
            }
        };
        let (arrays, used) = columns.unpickle(&bytes, bytes.len(), &context.limits)?;
        let body = Body::Decoded(arrays);
        return Ok((Rows::new(columns, body), Some(Opened::Random(RandomAccess::memory(bytes.slice(used))))));
    }
    let (body, rest) = match rest {
        Opened::Stream(stream) if header.order() == Order::C => (Body::Stream(stream), None),
        Opened::Stream(mut stream) => {
            let mut bytes = Vec::new();
            if !read_exactly(&mut stream, &mut bytes, header.data_bytes())? {
                return Err(header.short_data(bytes.len() as u64));
            }
            (Body::Random(RandomAccess::memory(bytes.into()), 0), Some(Opened::Stream(stream)))
        }
        Opened::Random(mut file) => {
            let (start, found) = (file.position, file.len().saturating_sub(file.position));
            if found < header.data_bytes() as u64 {
                return Err(header.short_data(found));
            }
            file.position += header.data_bytes() as u64;
            (Body::Random(file.clone(), start), Some(Opened::Random(file)))
        }
    };
    Ok((Rows::new(columns, body), rest))
}

/// Reads the consecutive arrays of one file for as long as they agree in type.
pub(crate) struct NpyFile<R> {
    /// This is `None` after the last array.
    current: Option<OpenArray<R>>,
    /// These are the columns of the first array, before projection.
    pub columns: Arc<Columns>,
    pub fields: Vec<Field>,
    projection: Option<Vec<usize>>,
    options: ReadOptions,
    name: String,
    context: Context,
}

impl<R: Read> NpyFile<R> {
    pub fn open(mut rest: Opened<R>, name: &str, options: &ReadOptions, context: &Context) -> Result<Self> {
        let header = Header::read_with_limits(&mut rest, &context.limits)?;
        let (rows, rest) = open_array(rest, Columns::new(header, options, &context.limits)?, context)?;
        Ok(Self {
            fields: rows.fields()?,
            columns: Arc::clone(&rows.columns),
            current: Some((rows, rest)),
            projection: None,
            options: options.clone(),
            name: name.into(),
            context: context.clone(),
        })
    }

    pub fn typed_fields(&self) -> impl Iterator<Item = (&Field, Typing)> {
        self.fields.iter().zip(self.columns.members()).map(|(field, member)| (field, self.columns.typing(member)))
    }

    /// Keeps these columns, in this order.
    pub fn project(&mut self, projection: &[usize]) {
        if let Some((rows, _)) = &mut self.current {
            rows.project(projection);
            rows.columns.warn_of_opaque(&self.context);
        }
        self.projection = Some(projection.to_vec());
    }

    /// Returns the first array, if any of its rows can be read on their own.
    pub fn seekable(&self) -> Option<SeekableArray> {
        let (rows, _) = self.current.as_ref()?;
        let Body::Random(file, start) = &rows.body else { return None };
        Some(SeekableArray::Stored(Arc::clone(&rows.columns), file.clone(), *start))
    }

    /// Takes the next batch, of at most `limit` rows.
    pub fn take(&mut self, size: &BatchSize, limit: usize) -> Result<Option<TakenRows>> {
        while let Some((mut rows, rest)) = self.current.take() {
            if rows.left() > 0 {
                let taken = rows
                    .take(batch_rows(&rows.columns.header, rows.row_weight(), size.block_bytes(), size).min(limit))?;
                self.current = Some((rows, rest));
                return Ok(Some(taken));
            }
            self.current = match (rows.body, rest) {
                (Body::Stream(stream), _) => self.next_array(Opened::Stream(stream))?,
                (_, Some(rest)) => self.next_array(rest)?,
                (_, None) => None,
            };
        }
        Ok(None)
    }

    pub fn skip(&mut self, mut rows: usize) -> Result<()> {
        while rows > 0
            && let Some(taken) = self.take(&BatchSize::default(), rows)?
        {
            rows -= taken.rows.len();
        }
        Ok(())
    }

    fn next_array(&self, mut rest: Opened<R>) -> Result<Option<OpenArray<R>>> {
        match read_up_to(&mut rest, MAGIC.len())? {
            nothing if nothing.is_empty() => return Ok(None),
            // An interrupted append leaves such bytes, and the header tells of the rows from before it.
            other if other != MAGIC => {
                self.context
                    .warn(format!("{}: the array is followed by trailing bytes, which were not read", self.name));
                return Ok(None);
            }
            _ => {}
        }
        let header = Header::read_after_magic(&mut rest, &self.context.limits)?;
        let first = &self.columns.header;
        let different = Error::schema(format!("the array is followed by one of another type, {header} after {first}"))
            .with_hint(format!("{} of at most {} reads the first alone", option("n_rows"), first.rows()));
        let Ok(columns) = Columns::new(header, &self.options, &self.context.limits) else { return Err(different) };
        let (mut rows, rest) = open_array(rest, columns, &self.context)?;
        if rows.left() == 0 {
            return Ok(Some((rows, rest)));
        }
        let fits = |(first, next): (&Field, Field)| {
            let is_narrower = || {
                first.name() == next.name()
                    && unify::widen(first.data_type(), next.data_type()).as_ref() == Some(first.data_type())
            };
            *first == next
                || (rows.columns.header.dtype().has_objects() && !self.options.arrays.row_per_file && is_narrower())
        };
        if rows.columns.members().len() != self.fields.len() || !self.fields.iter().zip(rows.fields()?).all(fits) {
            return Err(different);
        }
        if let Some(projection) = &self.projection {
            rows.project(projection);
        }
        rows.columns.warn_of_opaque(&self.context);
        Ok(Some((rows, rest)))
    }

    /// Reads the whole file as one row.
    pub fn take_as_row(&mut self) -> Result<Vec<ArrayRef>> {
        let Some((rows, _)) = &mut self.current else { return Ok(Vec::new()) };
        let columns = Arc::clone(&rows.columns);
        let mut decoded = vec![rows.take(usize::MAX)?.decode()?];
        while let Some(more) = self.take(&BatchSize::default(), usize::MAX)? {
            if self.columns.header.shape().is_empty() {
                return Err(Error::schema("the file holds several single items")
                    .with_hint(format!("read it without {}", option("row_per_file"))));
            }
            decoded.push(more.decode()?);
        }
        let column = |column: usize| {
            let whole = concat(&decoded.iter().map(|arrays| arrays[column].as_ref()).collect::<Vec<_>>())?;
            Ok(columns.present(column, whole)?.1)
        };
        (0..columns.members().len()).map(column).collect()
    }

    /// Returns a task for each batch of `schema`, which has the projected columns. The file must already be at
    /// `rows.start`.
    pub fn into_work(self, schema: SchemaRef, size: BatchSize, rows: Range<usize>) -> Work<R> {
        Work { file: self, schema, size, rows }
    }
}

/// Yields a task for each batch. The iterator does the serial work, and the task does the rest when it is called.
pub(crate) struct Work<R> {
    file: NpyFile<R>,
    schema: SchemaRef,
    size: BatchSize,
    rows: Range<usize>,
}

impl<R: Read> Iterator for Work<R> {
    type Item = Box<dyn FnOnce() -> Result<Decoded> + Send>;

    fn next(&mut self) -> Option<Self::Item> {
        let (schema, first_row) = (self.schema.clone(), self.rows.start as u64);
        if self.rows.is_empty() {
            return None;
        }
        if self.file.options.arrays.row_per_file {
            self.rows = 0..0;
            let row = self.file.take_as_row();
            return Some(Box::new(move || Ok(Decoded::new(unify::batch(schema, row?, 1)?, 0))));
        }
        let taken = self.file.take(&self.size, self.rows.len()).transpose()?;
        let rows = taken.as_ref().map_or(self.rows.len(), |taken| taken.rows.len());
        self.rows.start += rows;
        Some(Box::new(move || Ok(Decoded::new(unify::batch(schema, taken?.finish()?, rows)?, first_row))))
    }
}
