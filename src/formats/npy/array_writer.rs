//! Writes arrays from slices.

use std::io::{BufWriter, Seek, SeekFrom, Write};
use std::marker::PhantomData;

use super::Element;
use crate::base::error::{Error, Result};
use crate::numpy::{Header, Order};

/// Writes an npy file of any rank. `items` must already be in `order`.
///
/// # Errors
///
/// Fails if `shape` is too large or does not match the number of items, or if `writer` fails.
pub fn write_array<T: Element>(mut writer: impl Write, shape: &[usize], order: Order, items: &[T]) -> Result<()> {
    writer.write_all(&header_for(shape, order, items)?.to_bytes())?;
    writer.write_all(bytemuck::cast_slice(items))?;
    Ok(writer.flush()?)
}

pub(crate) fn header_for<T: Element>(shape: &[usize], order: Order, items: &[T]) -> Result<Header> {
    let header = Header::new(T::dtype(), shape, order)?;
    if header.items() != items.len() {
        return Err(Error::invalid(format!("{header} needs {} items, not {}", header.items(), items.len())));
    }
    Ok(header)
}

/// An npy file in C order, whose count of rows is filled in at the end.
#[derive(Debug)]
pub(super) struct GrowingFile<W: Write> {
    writer: BufWriter<W>,
    start: u64,
    pub header: Header,
    pub rows: usize,
    has_failed: bool,
}

impl<W: Write + Seek> GrowingFile<W> {
    pub fn new(mut writer: W, header: Header) -> Result<Self> {
        let start = writer.stream_position()?;
        let mut writer = BufWriter::with_capacity(64 << 10, writer);
        // The header is all zeros until `finish`, so that an unfinished file cannot pass for an empty array.
        writer.write_all(&vec![0; header.to_bytes().len()])?;
        Ok(Self { writer, start, header, rows: 0, has_failed: false })
    }

    pub fn write(&mut self, bytes: &[u8], rows: usize) -> Result<()> {
        self.writer.write_all(bytes).inspect_err(|_| self.has_failed = true)?;
        self.rows += rows;
        Ok(())
    }

    pub fn finish(mut self) -> Result<W> {
        if self.has_failed {
            return Err(Error::failed_earlier());
        }
        let end = self.writer.stream_position()?;
        self.writer.seek(SeekFrom::Start(self.start))?;
        self.writer.write_all(&self.header.with_rows(self.rows)?.to_bytes())?;
        self.writer.seek(SeekFrom::Start(end))?;
        self.writer.flush()?;
        Ok(self.writer.into_inner().map_err(|error| error.into_error())?)
    }
}

/// Appends along the first axis, without knowing the final count. The file is valid only after
/// [`finish`](Self::finish).
///
/// ```
/// use shardframe::npy::{ArrayWriter, Header};
///
/// let mut writer = ArrayWriter::new(std::io::Cursor::new(Vec::new()), &[2])?;
/// writer.write(&[1_i32, 2, 3, 4])?;
/// writer.write(&[5, 6])?;
/// let file = writer.finish()?.into_inner();
/// assert_eq!(Header::read(file.as_slice())?.shape(), [3, 2]);
/// # Ok::<(), shardframe::Error>(())
/// ```
#[derive(Debug)]
pub struct ArrayWriter<W: Write, T> {
    file: GrowingFile<W>,
    element: PhantomData<fn(&T)>,
}

impl<W: Write + Seek, T: Element> ArrayWriter<W, T> {
    /// Starts a file at the current position of `writer`. `row_shape` has the axes after the first.
    ///
    /// # Errors
    ///
    /// Fails if `row_shape` is too large, or if `writer` fails.
    pub fn new(writer: W, row_shape: &[usize]) -> Result<Self> {
        let header = Header::new(T::dtype(), &[&[0], row_shape].concat(), Order::C)?;
        Ok(Self { file: GrowingFile::new(writer, header)?, element: PhantomData })
    }

    /// Appends whole rows, in C order.
    ///
    /// # Errors
    ///
    /// Fails if `items` is not a whole number of rows, or if the underlying writer fails.
    pub fn write(&mut self, items: &[T]) -> Result<()> {
        let per_row: usize = self.file.header.row_shape().iter().product();
        if !items.len().is_multiple_of(per_row) {
            return Err(Error::invalid(format!("{} items are no whole number of rows of {per_row}", items.len())));
        }
        self.file.write(bytemuck::cast_slice(items), items.len() / per_row.max(1))
    }

    /// Writes the header, and returns the underlying writer.
    ///
    /// # Errors
    ///
    /// Fails if the underlying writer fails now, or has failed in an earlier write.
    pub fn finish(self) -> Result<W> {
        self.file.finish()
    }
}
