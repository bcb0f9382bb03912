//! Holds a whole array, either copied or memory-mapped.

use std::fmt;
use std::io::{Read, Write};

use arrow_buffer::Buffer;

use super::{Element, View};
use crate::base::error::{Error, Result};
use crate::io::input::read_exactly;
use crate::numpy::dtype::Class;
use crate::numpy::rearrange::{swap_bytes, to_c_order};
use crate::numpy::{Header, Order};

/// An array, as a header and the bytes of its items.
///
/// It cannot hold Python objects. Use [`Reader`](super::Reader) for those.
#[derive(Clone)]
pub struct Array {
    header: Header,
    data: Buffer,
}

impl Array {
    /// Creates an array of any dtype from the bytes of its items.
    ///
    /// # Errors
    ///
    /// Fails if the dtype has Python objects, or if `data` is not [`Header::data_bytes`] long.
    pub fn from_bytes(header: Header, data: impl Into<Buffer>) -> Result<Self> {
        let data = data.into();
        refuse_objects(&header)?;
        if data.len() != header.data_bytes() {
            return Err(Error::invalid(format!("{header} needs {} bytes, not {}", header.data_bytes(), data.len())));
        }
        Ok(Self { header, data })
    }

    /// Reads a copy of one array, and leaves `reader` just after it.
    ///
    /// # Errors
    ///
    /// Fails if [`Header::read`] does, if the data is truncated or cannot be read, or if the dtype has Python objects.
    pub fn read(mut reader: impl Read) -> Result<Self> {
        let header = Header::read(&mut reader)?;
        Self::read_data(header, &mut reader)
    }

    pub(crate) fn read_data(header: Header, reader: &mut impl Read) -> Result<Self> {
        refuse_objects(&header)?;
        let mut bytes = Vec::new();
        if !read_exactly(reader, &mut bytes, header.data_bytes())? {
            return Err(header.short_data(bytes.len() as u64));
        }
        let is_aligned = bytes.as_ptr().cast::<u64>().is_aligned();
        Ok(Self { header, data: if is_aligned { bytes.into() } else { Buffer::from_slice_ref(bytes) } })
    }

    /// Returns the dtype, shape and order of the array.
    pub fn header(&self) -> &Header {
        &self.header
    }

    /// Returns the bytes of the items as they are stored.
    pub fn as_bytes(&self) -> &[u8] {
        &self.data
    }

    /// Returns a view of the items, without copying them.
    ///
    /// # Errors
    ///
    /// Fails if the dtype, byte order, rank or order is not the one asked for, if the data is not aligned for `T`, or
    /// if a Boolean is neither 0 nor 1.
    pub fn view<T: Element, const RANK: usize>(&self, order: Order) -> Result<View<'_, T, RANK>> {
        View::new(&self.header, &self.data, order)
    }

    /// Returns a copy of the items in C order, from any order, byte order and alignment.
    ///
    /// # Errors
    ///
    /// Fails if the dtype differs from `T` in more than its byte order.
    pub fn to_vec<T: Element>(&self) -> Result<Vec<T>> {
        let (found, wanted) = (self.header.dtype(), T::dtype());
        if (found.class(), found.item_size()) != (wanted.class(), wanted.item_size()) {
            return Err(Error::schema(format!("the array is {found}, but {wanted} was asked for")));
        }
        let mut bytes = self.data.clone();
        if self.header.order() == Order::Fortran {
            bytes = to_c_order(&bytes, self.header.shape(), found.item_size()).into();
        }
        if found.is_swapped() {
            bytes = swap_bytes(&bytes, found.word_size()).into();
        } else if found.class() == Some(Class::Bool) {
            bytes = bytes.iter().map(|&byte| u8::from(byte != 0)).collect();
        }
        Ok(bytes.chunks_exact(size_of::<T>()).map(bytemuck::checked::pod_read_unaligned).collect())
    }

    /// Writes the array as an npy file, and flushes `writer`.
    ///
    /// # Errors
    ///
    /// Fails if `writer` does.
    pub fn write(&self, mut writer: impl Write) -> Result<()> {
        writer.write_all(&self.header.to_bytes())?;
        writer.write_all(&self.data)?;
        Ok(writer.flush()?)
    }
}

pub(super) fn refuse_objects(header: &Header) -> Result<()> {
    if header.dtype().has_objects() {
        return Err(Error::unsupported(format!(
            "{header} holds Python objects, which can be read only as Arrow batches"
        )));
    }
    Ok(())
}

impl fmt::Debug for Array {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Array({})", self.header)
    }
}
