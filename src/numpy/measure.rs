//! Finds the dtype for a column. Text widths and list lengths come from its values.

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, BooleanArray};
use arrow_schema::{DataType, Field, TimeUnit};

use super::Dtype;
use super::dtype::Class;
use super::time::TimeStep;
use crate::base::context::Context;
use crate::base::error::{Error, Result};
use crate::columns::arrays::used_values;
use crate::columns::dtype::{self, tensor_shape};

#[derive(Clone)]
pub(crate) enum Measure {
    Fixed(Dtype),
    /// The width is the most characters or bytes seen so far.
    Text(Class, usize),
    /// The axes are unknown until a list is seen.
    Nested(Option<Vec<usize>>, Box<Measure>),
    Record(Vec<(String, Measure)>),
}

impl Measure {
    /// Starts measuring a column, and refuses a type that NumPy lacks.
    pub fn new(field: &Field, context: &Context) -> Result<Self> {
        let warn = |what: &str| context.warn(format!("column {:?}: {what}", field.name()));
        Self::of(field, &warn).map_err(|error| error.about(format!("column {:?}", field.name())))
    }

    fn of(field: &Field, warn: &dyn Fn(&str)) -> Result<Self> {
        use DataType::*;
        let data_type = field.data_type();
        let fixed = |class, size| Self::Fixed(Dtype::scalar(class, size));
        let step =
            |unit: &str| TimeStep::new(unit, 1).ok_or_else(|| Error::unsupported(format!("there is no unit {unit}")));
        let unit = |unit: &TimeUnit| step(dtype::unit_name(unit));
        let size = data_type.primitive_width().unwrap_or(1);
        Ok(match data_type {
            Boolean => fixed(Class::Bool, 1),
            _ if data_type.is_signed_integer() => fixed(Class::Int, size),
            _ if data_type.is_unsigned_integer() => fixed(Class::UInt, size),
            _ if data_type.is_floating() => fixed(Class::Float, size),
            Date32 => fixed(Class::Datetime(step("D")?), 8),
            Date64 => fixed(Class::Datetime(step("ms")?), 8),
            Duration(time_unit) => fixed(Class::Timedelta(unit(time_unit)?), 8),
            Timestamp(time_unit, zone) => {
                if let Some(zone) = zone {
                    warn(&format!("NumPy has no time zones, so {zone} is dropped, leaving UTC"));
                }
                fixed(Class::Datetime(unit(time_unit)?), 8)
            }
            Utf8 | LargeUtf8 | Utf8View => Self::Text(Class::Unicode, 1),
            Binary | LargeBinary | BinaryView | FixedSizeBinary(_) => Self::Text(Class::Bytes, 1),
            Dictionary(_, values) if !values.is_nested() => {
                Self::of(&Field::new("", DataType::clone(values), true), warn)?
            }
            List(inner) | LargeList(inner) => Self::Nested(None, Box::new(Self::of(inner, warn)?)),
            FixedSizeList(inner, len) => {
                let axes = tensor_shape(field)?.unwrap_or_else(|| vec![*len as usize]);
                Self::Nested(Some(axes), Box::new(Self::of(inner, warn)?))
            }
            Struct(fields) => match &fields[..] {
                [real, imag]
                    if (real.name().as_str(), imag.name().as_str()) == ("real", "imag")
                        && real.data_type() == imag.data_type()
                        && matches!(real.data_type(), Float32 | Float64) =>
                {
                    fixed(Class::Complex, if *real.data_type() == Float32 { 8 } else { 16 })
                }
                _ => {
                    check_names(fields.iter().map(|field| field.name()))?;
                    Self::Record(
                        fields
                            .iter()
                            .map(|field| Ok((field.name().clone(), Self::of(field, warn)?)))
                            .collect::<Result<_>>()?,
                    )
                }
            },
            _ => {
                return Err(Error::schema(format!(
                    "NumPy has no dtype for {}; cast it or leave it out",
                    dtype::name(data_type)
                )));
            }
        })
    }

    /// Measures an array that has been through `encode::plain`. A null will be written as `fill`.
    pub fn add(&mut self, array: &ArrayRef, fill: &str) {
        if let Some(nulls) = array.nulls().filter(|nulls| nulls.null_count() > 0 && array.data_type().is_nested()) {
            // What lies under a null is not written, and must not set a length.
            self.make_room(fill);
            let valid = arrow_select::filter::filter(array, &BooleanArray::new(nulls.inner().clone(), None));
            if let Ok(valid) = valid {
                self.add(&valid, fill);
            }
            return;
        }
        match (self, array.data_type()) {
            (Self::Text(_, width), DataType::LargeUtf8) => {
                for text in array.as_string::<i64>().iter().map(|text| text.unwrap_or(fill)) {
                    if text.len() > *width {
                        *width = text.chars().count().max(*width);
                    }
                }
            }
            (Self::Text(_, width), DataType::LargeBinary) => {
                *width = array
                    .as_binary::<i64>()
                    .iter()
                    .map(|bytes| bytes.map_or(fill.len(), <[u8]>::len))
                    .fold(*width, usize::max);
            }
            (Self::Nested(axes, inner), DataType::LargeList(_)) => {
                let lists = array.as_list::<i64>();
                if axes.is_none() {
                    *axes = lists.iter().flatten().next().map(|first| vec![first.len()]);
                }
                inner.add(&used_values(lists), fill);
            }
            (Self::Nested(_, inner), DataType::FixedSizeList(..)) => {
                inner.add(array.as_fixed_size_list().values(), fill)
            }
            (Self::Record(fields), DataType::Struct(_)) => {
                for ((_, field), column) in fields.iter_mut().zip(array.as_struct().columns()) {
                    field.add(column, fill);
                }
            }
            _ => {}
        }
    }

    fn make_room(&mut self, fill: &str) {
        match self {
            Self::Fixed(_) => {}
            Self::Text(class, width) => {
                *width = (*width).max(if *class == Class::Unicode { fill.chars().count() } else { fill.len() })
            }
            Self::Nested(_, inner) => inner.make_room(fill),
            Self::Record(fields) => fields.iter_mut().for_each(|(_, field)| field.make_room(fill)),
        }
    }

    /// Returns true if no further value can change the dtype.
    pub fn is_settled(&self) -> bool {
        match self {
            Self::Fixed(_) => true,
            Self::Text(..) => false,
            Self::Nested(axes, inner) => axes.is_some() && inner.is_settled(),
            Self::Record(fields) => fields.iter().all(|(_, field)| field.is_settled()),
        }
    }

    pub fn dtype(&self) -> Result<Dtype> {
        match self {
            Self::Fixed(dtype) => Ok(dtype.clone()),
            Self::Text(class, width) => {
                Ok(Dtype::scalar(*class, if *class == Class::Unicode { 4 * width } else { *width }))
            }
            Self::Nested(axes, inner) => inner.dtype()?.repeated(axes.as_deref().unwrap_or(&[0])),
            Self::Record(fields) => Dtype::packed(
                fields.iter().map(|(name, field)| Ok((name.clone(), field.dtype()?))).collect::<Result<Vec<_>>>()?,
            ),
        }
    }

    /// Returns true if values of this column can be written as `dtype`, provided that their widths and lengths fit.
    pub fn suits(&self, dtype: &Dtype) -> bool {
        let (base, shape) = dtype.split_shape();
        match (self, &dtype.form) {
            (Self::Fixed(own), _) => (own.class(), own.item_size()) == (dtype.class(), dtype.item_size()),
            (Self::Text(class, _), _) => Some(*class) == dtype.class(),
            (Self::Nested(axes, inner), _) => {
                shape.split_at_checked(axes.as_ref().map_or(1, Vec::len)).is_some_and(|(outer, rest)| {
                    axes.as_ref().is_none_or(|axes| axes == outer)
                        && base.repeated(rest).is_ok_and(|rest| inner.suits(&rest))
                })
            }
            (Self::Record(fields), super::dtype::Form::Record(members)) => {
                fields.len() == members.len()
                    && fields
                        .iter()
                        .zip(members.iter())
                        .all(|((name, field), member)| *name == member.name && field.suits(&member.dtype))
            }
            _ => false,
        }
    }
}

/// Refuses empty and repeated field names, which NumPy would rename or refuse.
pub(crate) fn check_names<'a>(names: impl Iterator<Item = &'a String>) -> Result<()> {
    let mut seen = std::collections::HashSet::new();
    match names.into_iter().find(|name| name.is_empty() || !seen.insert(*name)) {
        Some(name) => {
            Err(Error::schema(format!("the name {name:?} is empty or used twice, which NumPy does not allow")))
        }
        None => Ok(()),
    }
}
