//! Reads text and integers as decimals, exactly or not at all.

use std::sync::Arc;

use arrow_array::types::{
    Decimal32Type, Decimal64Type, Decimal128Type, Decimal256Type, DecimalType, validate_decimal_precision_and_scale,
};
use arrow_array::{ArrayRef, PrimitiveArray};
use arrow_buffer::NullBuffer;
use arrow_cast::parse::parse_decimal;
use arrow_schema::DataType;

use super::Kind;
use super::canonical::List;
use super::convert::{Convert, Fault};
use crate::base::error::Result;

pub(super) fn converter(target: &DataType) -> Option<Box<dyn Convert>> {
    fn of<T: DecimalType>(precision: u8, scale: i8) -> Option<Box<dyn Convert>> {
        validate_decimal_precision_and_scale::<T>(precision, scale).ok()?;
        Some(Box::new(Decimals::<T> { values: Vec::new(), precision, scale }))
    }
    match *target {
        DataType::Decimal32(precision, scale) => of::<Decimal32Type>(precision, scale),
        DataType::Decimal64(precision, scale) => of::<Decimal64Type>(precision, scale),
        DataType::Decimal128(precision, scale) => of::<Decimal128Type>(precision, scale),
        DataType::Decimal256(precision, scale) => of::<Decimal256Type>(precision, scale),
        _ => None,
    }
}

struct Decimals<T: DecimalType> {
    values: Vec<T::Native>,
    precision: u8,
    scale: i8,
}

/// Splits a number into its sign, whole part and fraction, without redundant zeros. Zero is never negative.
fn shortest(number: &str) -> (bool, &str, &str) {
    let digits = number.trim_start_matches(['+', '-']);
    let (whole, fraction) = digits.split_once('.').unwrap_or((digits, ""));
    let (whole, fraction) = (whole.trim_start_matches('0'), fraction.trim_end_matches('0'));
    (number.starts_with('-') && whole.len() + fraction.len() > 0, whole, fraction)
}

impl<T: DecimalType> Convert for Decimals<T> {
    fn push_ints(&mut self, ints: &[i64]) -> Result<(), Fault> {
        ints.iter().try_for_each(|int| self.push_bytes(int.to_string().as_bytes()))
    }

    fn push_floats(&mut self, _: List) -> Result<(), Fault> {
        Err(Fault::Kind(Kind::Float))
    }

    fn push_bytes(&mut self, bytes: &[u8]) -> Result<(), Fault> {
        let text = str::from_utf8(bytes).map_err(|_| Fault::NotText)?;
        let is_exact =
            |value: &T::Native| shortest(&T::format_decimal(*value, self.precision, self.scale)) == shortest(text);
        let value = parse_decimal::<T>(text, self.precision, self.scale).ok().filter(is_exact);
        self.values
            .push(value.ok_or_else(|| Fault::value(format!("the value {}", crate::columns::show::show_text(text))))?);
        Ok(())
    }

    fn len(&self) -> usize {
        self.values.len()
    }

    fn resize(&mut self, len: usize) {
        self.values.resize(len, T::Native::default());
    }

    fn finish(self: Box<Self>, nulls: Option<NullBuffer>) -> Result<ArrayRef> {
        Ok(Arc::new(
            PrimitiveArray::<T>::try_new(self.values.into(), nulls)?
                .with_precision_and_scale(self.precision, self.scale)?,
        ))
    }
}
