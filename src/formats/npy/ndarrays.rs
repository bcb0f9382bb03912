//! Converts arrays to and from those of the ndarray crate.

use arrow_buffer::Buffer;
use ndarray::{ArrayRef, Dimension, IxDyn};

use super::{Array, Element, header_for};
use crate::base::error::{Error, Result};
use crate::numpy::Order;

impl Array {
    /// Returns a copy as an ndarray in standard layout, from any order and byte order.
    ///
    /// ```
    /// use shardframe::npy::Array;
    ///
    /// let mut file = Vec::new();
    /// Array::from_ndarray(&ndarray::array![[1, 2, 3], [4, 5, 6]].t())?.write(&mut file)?;
    /// let matrix: ndarray::Array2<i32> = Array::read(file.as_slice())?.to_ndarray()?;
    /// assert_eq!(matrix[[2, 1]], 6);
    /// # Ok::<(), shardframe::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// Fails if the dtype or the rank is not the one asked for.
    pub fn to_ndarray<T: Element, D: Dimension>(&self) -> Result<ndarray::Array<T, D>> {
        let header = self.header();
        let shape = D::from_dimension(&IxDyn(header.shape())).ok_or_else(|| {
            Error::schema(format!("the array is {header}, but one of rank {} was asked for", D::NDIM.unwrap_or(0)))
        })?;
        ndarray::Array::from_shape_vec(shape, self.to_vec()?)
            .map_err(|error| Error::unsupported(format!("ndarray cannot hold {header}: {error}")))
    }

    /// Copies an ndarray or a view of any layout, in C order.
    ///
    /// # Errors
    ///
    /// Fails if it has more axes than NumPy allows.
    pub fn from_ndarray<T: Element, D: Dimension>(array: &ArrayRef<T, D>) -> Result<Self> {
        let standard = array.as_standard_layout();
        let items = standard.as_slice().unwrap_or_default();
        let bytes = Buffer::from_slice_ref(bytemuck::cast_slice::<T, u8>(items));
        Self::from_bytes(header_for(array.shape(), Order::C, items)?, bytes)
    }
}
