//! Maps the array of a file into memory, to read it or to change it in place.

use std::fmt;
use std::fs::File;
use std::ops::{Deref, DerefMut, Range};
use std::path::Path;

use memmap2::MmapMut;

use super::array::refuse_objects;
use super::view::{Axes, uncastable};
use super::{Array, Element};
use crate::base::error::{Error, Result};
use crate::io::storage::map_file;
use crate::numpy::{Header, Order};

impl Array {
    /// Maps the first array of a file, in constant time.
    ///
    /// # Errors
    ///
    /// Fails if the file cannot be opened or mapped, and wherever [`read`](Self::read) would.
    ///
    /// # Safety
    ///
    /// Nothing may change or cut the file while the array is alive.
    pub unsafe fn map(path: impl AsRef<Path>) -> Result<Self> {
        let open = || {
            // SAFETY: the caller vouches for the file.
            let file = unsafe { map_file(&File::open(&path)?) }?;
            let (header, data) = locate(&file)?;
            Self::from_bytes(header, file.slice_with_length(data.start, data.len()))
        };
        open().map_err(|error: Error| error.in_file(path.as_ref().display()))
    }
}

/// The first array of a file, mapped so that changes go to the file.
pub struct ArrayMut {
    header: Header,
    data: Range<usize>,
    file: MmapMut,
}

impl ArrayMut {
    /// Maps a file for reading and writing.
    ///
    /// # Errors
    ///
    /// Fails if the file cannot be opened for writing or mapped, and wherever [`Array::read`] would.
    ///
    /// # Safety
    ///
    /// Nothing else may change or cut the file, or hold a map of it, while the array is alive.
    pub unsafe fn map(path: impl AsRef<Path>) -> Result<Self> {
        let open = || {
            // SAFETY: the caller vouches for the file.
            let file = unsafe { MmapMut::map_mut(&File::options().read(true).write(true).open(&path)?) }?;
            let (header, data) = locate(&file)?;
            Ok(Self { header, data, file })
        };
        open().map_err(|error: Error| error.in_file(path.as_ref().display()))
    }

    /// Returns the dtype, shape and order of the array.
    pub fn header(&self) -> &Header {
        &self.header
    }

    /// Returns the bytes of the items as they are stored.
    pub fn as_bytes_mut(&mut self) -> &mut [u8] {
        &mut self.file[self.data.clone()]
    }

    /// Returns a mutable view of the items.
    ///
    /// # Errors
    ///
    /// Fails wherever [`Array::view`] would.
    pub fn view_mut<T: Element, const RANK: usize>(&mut self, order: Order) -> Result<ViewMut<'_, T, RANK>> {
        ViewMut::new(&self.header, &mut self.file[self.data.clone()], order)
    }

    /// Waits until the changes are on disk.
    ///
    /// # Errors
    ///
    /// Fails if the operating system cannot write them.
    pub fn flush(&self) -> Result<()> {
        Ok(self.file.flush()?)
    }
}

fn locate(file: &[u8]) -> Result<(Header, Range<usize>)> {
    let mut rest = file;
    let header = Header::read(&mut rest)?;
    refuse_objects(&header)?;
    if rest.len() < header.data_bytes() {
        return Err(header.short_data(rest.len() as u64));
    }
    let start = file.len() - rest.len();
    let data = start..start + header.data_bytes();
    Ok((header, data))
}

impl fmt::Debug for ArrayMut {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "ArrayMut({})", self.header)
    }
}

/// A [`View`](super::View) whose items can be changed.
#[derive(Debug)]
pub struct ViewMut<'a, T, const RANK: usize> {
    axes: Axes<RANK>,
    items: &'a mut [T],
}

impl<'a, T: Element, const RANK: usize> ViewMut<'a, T, RANK> {
    pub(super) fn new(header: &Header, bytes: &'a mut [u8], order: Order) -> Result<Self> {
        let axes = Axes::check::<T>(header, order)?;
        let items = if bytes.is_empty() {
            &mut []
        } else {
            bytemuck::checked::try_cast_slice_mut(bytes).map_err(uncastable)?
        };
        Ok(Self { axes, items })
    }

    /// Returns the length of each axis.
    pub fn shape(&self) -> [usize; RANK] {
        self.axes.shape
    }

    /// Returns the order that the view was created with.
    pub fn order(&self) -> Order {
        self.axes.order
    }

    /// Returns the item at `index`, or `None` if it is out of bounds.
    pub fn get(&self, index: [usize; RANK]) -> Option<&T> {
        self.items.get(self.axes.position(index)?)
    }

    /// Returns the item at `index`, or `None` if it is out of bounds.
    pub fn get_mut(&mut self, index: [usize; RANK]) -> Option<&mut T> {
        self.items.get_mut(self.axes.position(index)?)
    }
}

impl<T, const RANK: usize> Deref for ViewMut<'_, T, RANK> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        self.items
    }
}

impl<T, const RANK: usize> DerefMut for ViewMut<'_, T, RANK> {
    fn deref_mut(&mut self) -> &mut [T] {
        self.items
    }
}
