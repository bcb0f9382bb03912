//! Reads features as a number, Boolean or temporal type that the user chose, checking each value.

use std::ops::RangeInclusive;
use std::sync::Arc;

use arrow_array::types::*;
use arrow_array::{Array, ArrayRef, ArrowPrimitiveType, BooleanArray, PrimitiveArray, make_array};
use arrow_buffer::{BooleanBuffer, NullBuffer};
use arrow_schema::{DataType, TimeUnit};
use half::f16;

use super::canonical::List;
use super::convert::{Convert, Fault, trimmed};
use crate::base::error::Result;

pub(super) fn converter(target: &DataType) -> Option<Box<dyn Convert>> {
    fn of<T: ArrowPrimitiveType<Native: Number>>(
        target: &DataType,
        range: Option<RangeInclusive<i64>>,
    ) -> Box<dyn Convert> {
        Box::new(Numbers::<T> { values: Vec::new(), target: target.clone(), range, rounded: false })
    }
    let day = |per_second: i64| Some(0..=86_400 * per_second - 1);
    Some(match target {
        #[cfg(feature = "chrono-tz")]
        DataType::Timestamp(_, Some(zone)) if zone.parse::<arrow_array::timezone::Tz>().is_err() => return None,
        DataType::Boolean => of::<UInt8Type>(target, Some(0..=1)),
        DataType::Int8 => of::<Int8Type>(target, None),
        DataType::Int16 => of::<Int16Type>(target, None),
        DataType::Int32 | DataType::Date32 => of::<Int32Type>(target, None),
        DataType::Time32(TimeUnit::Second) => of::<Int32Type>(target, day(1)),
        DataType::Time32(TimeUnit::Millisecond) => of::<Int32Type>(target, day(1_000)),
        DataType::Int64 | DataType::Date64 | DataType::Timestamp(..) | DataType::Duration(_) => {
            of::<Int64Type>(target, None)
        }
        DataType::Time64(TimeUnit::Microsecond) => of::<Int64Type>(target, day(1_000_000)),
        DataType::Time64(TimeUnit::Nanosecond) => of::<Int64Type>(target, day(1_000_000_000)),
        DataType::UInt8 => of::<UInt8Type>(target, None),
        DataType::UInt16 => of::<UInt16Type>(target, None),
        DataType::UInt32 => of::<UInt32Type>(target, None),
        DataType::UInt64 => of::<UInt64Type>(target, None),
        DataType::Float16 => of::<Float16Type>(target, None),
        DataType::Float32 => of::<Float32Type>(target, None),
        DataType::Float64 => of::<Float64Type>(target, None),
        _ => return None,
    })
}

trait Number: Copy + Default + std::fmt::Debug {
    /// Returns the same value, if the type has it.
    fn from_int(int: i64) -> Option<Self>;
    /// Returns the same value or, for a float type, the nearest finite one.
    fn from_float(float: f32) -> Option<Self>;
    fn from_le(bytes: &[u8]) -> Self;
    fn to_f64(self) -> f64;
}

macro_rules! integers {
    ($($native:ty),*) => {$(
        impl Number for $native {
            fn from_int(int: i64) -> Option<Self> {
                Self::try_from(i128::from(int)).ok()
            }
            fn from_float(float: f32) -> Option<Self> {
if float.fract() == 0.0 { Self::try_from(float as i128).ok() } else { None }
            }
            fn from_le(bytes: &[u8]) -> Self {
                Self::from_le_bytes(bytes.try_into().unwrap_or_default())
            }
            fn to_f64(self) -> f64 {
                self as f64
            }
        }
    )*};
}
integers!(i8, i16, i32, i64, u8, u16, u32, u64);

macro_rules! floats {
    ($($native:ty: $narrow:expr),*) => {$(
        impl Number for $native {
            fn from_int(int: i64) -> Option<Self> {
                Some($narrow(int as f64)).filter(|&near| f64::from(near) as i128 == i128::from(int))
            }
            fn from_float(float: f32) -> Option<Self> {
                Some($narrow(f64::from(float))).filter(|near: &Self| near.is_finite() == float.is_finite())
            }
            fn from_le(bytes: &[u8]) -> Self {
                Self::from_le_bytes(bytes.try_into().unwrap_or_default())
            }
            fn to_f64(self) -> f64 {
                self.into()
            }
        }
    )*};
}
floats!(f16: f16::from_f64, f32: |wide| wide as f32, f64: std::convert::identity);

/// `T` is the physical type of `target`.
struct Numbers<T: ArrowPrimitiveType> {
    values: Vec<T::Native>,
    target: DataType,
    /// This is set if `target` allows fewer values than `T` does.
    range: Option<RangeInclusive<i64>>,
    rounded: bool,
}

impl<T: ArrowPrimitiveType<Native: Number>> Numbers<T> {
    fn check_range(&self, start: usize) -> Result<(), Fault> {
        let Some(range) = &self.range else { return Ok(()) };
        match self.values[start..].iter().find(|value| !range.contains(&(value.to_f64() as i64))) {
            Some(value) => Err(Fault::value(format!("the value {value:?}"))),
            None => Ok(()),
        }
    }
}

impl<T: ArrowPrimitiveType<Native: Number>> Convert for Numbers<T> {
    fn push_ints(&mut self, ints: &[i64]) -> Result<(), Fault> {
        if let Some(int) = ints.iter().find(|&&int| T::Native::from_int(int).is_none()) {
            return Err(Fault::value(format!("the value {int}")));
        }
        self.values.extend(ints.iter().map(|&int| T::Native::from_int(int).unwrap_or_default()));
        self.check_range(self.values.len() - ints.len())
    }

    fn push_floats(&mut self, list: List) -> Result<(), Fault> {
        let start = self.values.len();
        for float in list.floats() {
            let value = T::Native::from_float(float).ok_or_else(|| Fault::value(format!("the value {float:?}")))?;
            self.rounded |= value.to_f64() != f64::from(float) && !float.is_nan();
            self.values.push(value);
        }
        self.check_range(start)
    }

    fn push_bytes(&mut self, bytes: &[u8]) -> Result<(), Fault> {
        let (start, width) = (self.values.len(), size_of::<T::Native>());
        if !bytes.len().is_multiple_of(width) {
            return Err(Fault::value(format!("{} bytes, no whole number of {width}-byte values", bytes.len())));
        }
        self.values.extend(bytes.chunks_exact(width).map(T::Native::from_le));
        self.check_range(start)
    }

    fn len(&self) -> usize {
        self.values.len()
    }

    fn resize(&mut self, len: usize) {
        self.values.resize(len, T::Native::default());
    }

    fn rounded(&self) -> bool {
        self.rounded
    }

    fn finish(self: Box<Self>, nulls: Option<NullBuffer>) -> Result<ArrayRef> {
        if self.target == DataType::Boolean {
            let bits = BooleanBuffer::collect_bool(self.values.len(), |index| self.values[index].to_f64() != 0.0);
            return Ok(Arc::new(BooleanArray::new(bits, nulls)));
        }
        let physical = PrimitiveArray::<T>::try_new(trimmed(self.values).into(), nulls)?;
        Ok(make_array(physical.into_data().into_builder().data_type(self.target).build()?))
    }
}
