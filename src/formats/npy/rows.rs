//! Takes the rows of one array from wherever its data lies.

use std::io::Read;
use std::ops::Range;
use std::sync::Arc;

use arrow_array::ArrayRef;
use arrow_buffer::Buffer;
use arrow_schema::Field;

use super::columns::Columns;
use crate::base::error::Result;
use crate::columns::batching::BatchSize;
use crate::io::input::{RandomAccess, read_exactly};
use crate::numpy::rearrange::{fortran_positions, transpose};
use crate::numpy::{Header, Order};

/// A strip of Fortran data costs a system call, so it should hold about a page.
const STRIP_BYTES: usize = 4 << 10;

pub(crate) enum Body<R> {
    /// The data starts at this offset of the file.
    Random(RandomAccess, u64),
    /// The data is a stream in C order.
    Stream(R),
    /// The data is in Fortran order, with a reader at the start of each strip. A strip is the items along the first
    /// axis.
    #[cfg_attr(not(feature = "perf"), expect(dead_code))]
    Strips(Vec<Box<dyn Read + Send>>),
    /// The columns are already decoded, because those of a pickle are known only together.
    Decoded(Vec<ArrayRef>),
}

pub(crate) struct Rows<R> {
    pub columns: Arc<Columns>,
    pub body: Body<R>,
    next_row: usize,
}

/// Rows whose serial work is done. Any thread can decode them.
pub(crate) struct TakenRows {
    columns: Arc<Columns>,
    pub rows: Range<usize>,
    data: Data,
}

enum Data {
    Unread(RandomAccess, u64),
    Read(Buffer),
    /// The strips follow one another, in C order among themselves.
    Strips(Vec<u8>),
    Decoded(Vec<ArrayRef>),
}

impl<R: Read> Rows<R> {
    pub fn new(columns: Columns, body: Body<R>) -> Self {
        Self { columns: Arc::new(columns), body, next_row: 0 }
    }

    pub fn left(&self) -> usize {
        self.columns.header.rows() - self.next_row
    }

    /// Keeps these columns, in this order.
    pub fn project(&mut self, projection: &[usize]) {
        Arc::make_mut(&mut self.columns).project(projection);
        if let Body::Decoded(arrays) = &mut self.body {
            *arrays = projection.iter().map(|&index| arrays[index].clone()).collect();
        }
    }

    pub fn fields(&self) -> Result<Vec<Field>> {
        self.columns.fields(if let Body::Decoded(arrays) = &self.body { Some(arrays) } else { None })
    }

    /// Estimates the memory that taking a row allocates.
    pub fn row_weight(&self) -> usize {
        match &self.body {
            Body::Random(file, start)
                if file.mapped_address(*start).is_some_and(|at| self.columns.is_zero_copy(at)) =>
            {
                0
            }
            _ => self.columns.row_weight(),
        }
    }

    pub fn take(&mut self, count: usize) -> Result<TakenRows> {
        let header = &self.columns.header;
        let rows = self.next_row..self.next_row + count.min(self.left());
        self.next_row = rows.end;
        let data = match &mut self.body {
            Body::Random(file, start) => Data::Unread(file.clone(), *start),
            Body::Stream(reader) => {
                let mut bytes = Vec::new();
                if !read_exactly(reader, &mut bytes, rows.len() * header.row_bytes())? {
                    return Err(header.short_data((rows.start * header.row_bytes() + bytes.len()) as u64));
                }
                Data::Read(bytes.into())
            }
            Body::Strips(readers) => {
                let mut strips = Vec::with_capacity(rows.len() * header.row_bytes());
                for strip in fortran_positions(header.row_shape()) {
                    if !read_exactly(&mut readers[strip], &mut strips, rows.len() * header.dtype().item_size())? {
                        return Err(header.short_data(0));
                    }
                }
                Data::Strips(strips)
            }
            Body::Decoded(arrays) => {
                Data::Decoded(arrays.iter().map(|array| array.slice(rows.start, rows.len())).collect())
            }
        };
        Ok(TakenRows { columns: Arc::clone(&self.columns), rows, data })
    }
}

/// Returns the number of rows in a batch. `weight` is the memory for one row, including any arrays read beside this
/// one.
pub(crate) fn batch_rows(header: &Header, weight: usize, block_bytes: usize, size: &BatchSize) -> usize {
    let least = if header.order() == Order::C { 1 } else { STRIP_BYTES / header.dtype().item_size().max(1) };
    block_bytes.checked_div(weight).map_or(usize::MAX, |rows| rows.max(least).min(size.bytes / weight).max(1))
}

impl TakenRows {
    /// Takes rows of an array whose data starts at `start` of the file.
    pub fn unread(columns: &Arc<Columns>, file: &RandomAccess, start: u64, rows: Range<usize>) -> Self {
        Self { columns: Arc::clone(columns), rows, data: Data::Unread(file.clone(), start) }
    }

    /// Decodes the columns, without applying `Columns::present`.
    pub fn decode(self) -> Result<Vec<ArrayRef>> {
        let Self { columns, rows, data } = self;
        let (header, item_size) = (&columns.header, columns.header.dtype().item_size());
        let in_c_order = |strips: Vec<u8>| transpose(&strips, header.row_shape().iter().product(), item_size).into();
        let bytes = match data {
            Data::Decoded(arrays) => return Ok(arrays),
            _ if columns.members().is_empty() || rows.len() * header.row_bytes() == 0 => Buffer::default(),
            Data::Read(bytes) => bytes,
            Data::Strips(strips) => in_c_order(strips),
            Data::Unread(file, start) if header.order() == Order::C => {
                file.buffer(start + (rows.start * header.row_bytes()) as u64, rows.len() * header.row_bytes())?
            }
            Data::Unread(file, start) => {
                // With few rows the strips are short, and one read of them all is cheaper.
                let (file, start) = if rows.len() == header.rows() {
                    (RandomAccess::memory(file.buffer(start, header.data_bytes())?), 0)
                } else {
                    (file, start)
                };
                let mut strips = Vec::with_capacity(rows.len() * header.row_bytes());
                let offset = |strip| start + ((strip * header.rows() + rows.start) * item_size) as u64;
                file.append_runs(
                    &mut strips,
                    fortran_positions(header.row_shape()).map(offset),
                    rows.len() * item_size,
                )?;
                in_c_order(strips)
            }
        };
        columns.decode(bytes, &rows)
    }

    /// Decodes the columns and gives them their final form.
    pub fn finish(self) -> Result<Vec<ArrayRef>> {
        let columns = Arc::clone(&self.columns);
        self.decode()?.into_iter().enumerate().map(|(column, array)| Ok(columns.present(column, array)?.1)).collect()
    }
}
