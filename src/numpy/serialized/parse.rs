//! Parses serialized tensors and npy files into a column of one type.

use std::sync::Arc;

use arrow_array::{Array, ArrayRef, BinaryViewArray, FixedSizeListArray, LargeListArray, new_empty_array};
use arrow_buffer::OffsetBuffer;
use arrow_cast::cast_with_options;
use arrow_schema::DataType;
use arrow_select::concat::concat;

use super::Encoding;
use super::tensor::{self, Tensor};
use crate::base::error::{Error, Result};
use crate::base::limits::Limits;
use crate::columns::arrays::{STRICT, with_nulls_between};
use crate::columns::dtype::{self, list_item};
use crate::numpy::decode::Decoder;
use crate::numpy::dtype::{Class, decoded_size};
use crate::numpy::rearrange::to_c_order;
use crate::numpy::{Header, Order};

/// Parses each value into a row of `target`, which has a `LargeList` or an Array for each axis.
///
/// With `flattens`, a target of one axis takes the items of any shape.
pub(crate) fn parse_column(
    values: &BinaryViewArray,
    encoding: Encoding,
    target: &DataType,
    flattens: bool,
    limits: &Limits,
) -> Result<ArrayRef> {
    let mut levels: Vec<_> =
        std::iter::successors(Some(target), |outer| list_item(outer).map(|item| item.data_type())).collect();
    if levels.iter().any(|level| matches!(level, DataType::FixedSizeList(_, 0))) {
        return Err(Error::schema("an Array needs a width of at least one; a List takes an axis of length zero"));
    }
    let leaf = levels.pop().unwrap_or(target);
    let (mut items, mut lengths) = (vec![new_empty_array(leaf)], vec![Vec::new(); levels.len()]);
    let (mut read, mut made) = (0, dtype::null_bytes(target).saturating_mul(values.null_count()));
    for bytes in values.iter().flatten() {
        let Tensor { mut shape, items: own } = match encoding {
            Encoding::Tensor => tensor::parse(bytes, limits)?,
            Encoding::Npy => parse_npy(bytes, leaf.is_binary(), limits)?,
            Encoding::Raw => return Err(Error::invalid("raw bytes do not say what they hold")),
        };
        if flattens && levels.len() == 1 {
            shape = vec![own.len()];
        }
        let fits = |(level, &len): (&&DataType, &usize)| !matches!(level, DataType::FixedSizeList(_, width) if *width as usize != len);
        if shape.len() != levels.len() || !levels.iter().zip(&shape).all(fits) {
            return Err(Error::schema(format!("an array of the shape {shape:?} is no {}", dtype::name(target))));
        }
        let lists = shape.iter().scan(1_usize, |count, &len| Some(std::mem::replace(count, count.saturating_mul(len))));
        (read, made) =
            (read + bytes.len(), lists.clone().fold(made, |made, count| made.saturating_add(count.saturating_mul(8))));
        made = made.saturating_add(crate::columns::arrays::array_bytes(&own));
        limits.check_expansion(made, read, "the arrays")?;
        for ((lengths, &len), count) in lengths.iter_mut().zip(&shape).zip(lists) {
            lengths.extend(std::iter::repeat_n(len, count));
        }
        items.push(exactly(&own, leaf)?);
    }
    limits.check_expansion(made, read, "the arrays")?;
    let mut array = concat(&items.iter().map(AsRef::as_ref).collect::<Vec<_>>())?;
    for (level, lengths) in levels.into_iter().zip(lengths).rev() {
        array = match level {
            DataType::FixedSizeList(item, width) => {
                Arc::new(FixedSizeListArray::try_new_with_length(item.clone(), *width, array, None, lengths.len())?)
            }
            _ => Arc::new(LargeListArray::try_new(
                dtype::item(array.data_type().clone()),
                OffsetBuffer::from_lengths(lengths),
                array,
                None,
            )?),
        };
    }
    let Some(nulls) = values.nulls().filter(|nulls| nulls.null_count() > 0) else { return Ok(array) };
    with_nulls_between(&array, nulls.clone())
}

fn parse_npy(mut bytes: &[u8], is_binary: bool, limits: &Limits) -> Result<Tensor> {
    let header = Header::read_with_limits(&mut bytes, limits)?;
    let dtype = header.dtype();
    limits.check_expansion(decoded_size(dtype, header.shape()), bytes.len(), &header)?;
    let (items, used) = if dtype.has_objects() {
        crate::numpy::pickle::read_array(bytes, bytes.len(), &header, limits)?
    } else {
        let data = bytes.get(..header.data_bytes()).ok_or_else(|| header.short_data(bytes.len() as u64))?;
        let in_order = if header.order() == Order::C {
            data.to_vec()
        } else {
            to_c_order(data, header.shape(), dtype.item_size())
        };
        // Whoever asks for numbers from `V2` knows it to be bfloat16.
        let decoder = Decoder { bfloat16: !is_binary && dtype.class() == Some(Class::Void) };
        (decoder.items(dtype, in_order.into(), header.items()).map_err(|bad| Error::schema(bad.reason))?, data.len())
    };
    match bytes.len() - used {
        0 => Ok(Tensor { shape: header.shape().to_vec(), items }),
        trailing => Err(Error::corrupt(format!("the array is followed by {trailing} more bytes"))),
    }
}

/// Changes the type only if no value changes.
pub(crate) fn exactly(items: &ArrayRef, target: &DataType) -> Result<ArrayRef> {
    let own = items.data_type();
    let is_number = |data_type: &DataType| data_type.is_numeric() || *data_type == DataType::Boolean;
    let is_bytes = |data_type: &DataType| data_type.is_binary() || data_type.is_string();
    let is_akin = (is_number(own) && is_number(target))
        || (is_bytes(own) && is_bytes(target))
        || std::mem::discriminant(own) == std::mem::discriminant(target);
    if own == target {
        return Ok(items.clone());
    }
    if own.is_null() {
        return Ok(arrow_array::new_null_array(target, items.len()));
    }
    let is_exact = |cast: &ArrayRef| cast_with_options(cast, own, &STRICT).is_ok_and(|back| &back == items);
    if is_akin
        && !own.is_nested()
        && let Ok(cast) = cast_with_options(items, target, &STRICT)
        && is_exact(&cast)
    {
        return Ok(cast);
    }
    let reason = if is_akin && !own.is_nested() { "not exact" } else { "not read" };
    Err(Error::schema(format!("an array holds {}, which is {reason} as {}", dtype::name(own), dtype::name(target))))
}
