//! Views the items of an array as a Rust type.

use std::ops::Deref;

use bytemuck::{CheckedBitPattern, NoUninit};

use crate::base::error::{Error, Result};
use crate::numpy::dtype::Class;
use crate::numpy::header::orders_differ;
use crate::numpy::{Dtype, Header, Order};

mod sealed {
    pub trait Sealed {}
}

/// A Rust type that NumPy has too. `[f32; 2]` and `[f64; 2]` stand for complex numbers.
pub trait Element: sealed::Sealed + NoUninit + CheckedBitPattern {
    /// Returns the dtype of this type, in the machine's byte order.
    fn dtype() -> Dtype;
}

macro_rules! elements {
    ($($class:ident: $($element:ty),*;)*) => {$($(
        impl sealed::Sealed for $element {}
        impl Element for $element {
            fn dtype() -> Dtype {
                Dtype::scalar(Class::$class, size_of::<Self>())
            }
        }
    )*)*};
}
elements! {
    Bool: bool;
    Int: i8, i16, i32, i64;
    UInt: u8, u16, u32, u64;
    Float: half::f16, f32, f64;
    Complex: [f32; 2], [f64; 2];
}

/// The items of an array with `RANK` axes. It derefs to a slice of them, in the order asked for.
#[derive(Debug, Clone, Copy)]
pub struct View<'a, T, const RANK: usize> {
    axes: Axes<RANK>,
    items: &'a [T],
}

#[derive(Debug, Clone, Copy)]
pub(super) struct Axes<const RANK: usize> {
    pub shape: [usize; RANK],
    pub order: Order,
}

impl<const RANK: usize> Axes<RANK> {
    pub fn check<T: Element>(header: &Header, order: Order) -> Result<Self> {
        let fits = *header.dtype() == T::dtype() && (order == header.order() || !orders_differ(header.shape()));
        match header.shape().try_into() {
            Ok(shape) if fits => Ok(Self { shape, order }),
            _ => {
                let (found, rank, wanted) = (header.dtype(), header.shape().len(), T::dtype());
                Err(Error::schema(format!(
                    "the array is {found} of rank {rank} in {:?} order, but the view is {wanted} of rank {RANK} in {order:?} order",
                    header.order()
                )))
            }
        }
    }

    pub fn position(&self, index: [usize; RANK]) -> Option<usize> {
        let step = |position: usize, (index, len): (usize, usize)| (index < len).then(|| position * len + index);
        let mut axes = index.into_iter().zip(self.shape);
        if self.order == Order::C { axes.try_fold(0, step) } else { axes.try_rfold(0, step) }
    }
}

pub(super) fn uncastable(error: bytemuck::checked::CheckedCastError) -> Error {
    let reason = match error {
        bytemuck::checked::CheckedCastError::InvalidBitPattern => "it has Booleans other than 0 and 1",
        _ => "its data is not aligned",
    };
    Error::unsupported(format!("the array cannot be viewed in place: {reason}")).with_hint("Array::to_vec gives a copy")
}

impl<'a, T: Element, const RANK: usize> View<'a, T, RANK> {
    pub(super) fn new(header: &Header, bytes: &'a [u8], order: Order) -> Result<Self> {
        let axes = Axes::check::<T>(header, order)?;
        let items =
            if bytes.is_empty() { &[] } else { bytemuck::checked::try_cast_slice(bytes).map_err(uncastable)? };
        Ok(Self { axes, items })
    }

    /// Returns the length of each axis.
    pub fn shape(&self) -> [usize; RANK] {
        self.axes.shape
    }

    /// Returns the item at `index`, or `None` if it is out of bounds.
    pub fn get(&self, index: [usize; RANK]) -> Option<&'a T> {
        self.items.get(self.axes.position(index)?)
    }

    /// Returns the order that the view was created with.
    pub fn order(&self) -> Order {
        self.axes.order
    }

    /// Returns all items, borrowed for as long as the array lives.
    pub fn as_slice(&self) -> &'a [T] {
        self.items
    }
}

impl<T, const RANK: usize> Deref for View<'_, T, RANK> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        self.items
    }
}
