//! One tensor of a dataset, from the flat features that store it.
//!
//! An *element* is one tensor of the declared shape. A row has one, or with Sequences around it any number.

use std::io::Read;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::{Int64Type, UInt64Type};
use arrow_array::{Array, ArrayRef, DictionaryArray, FixedSizeListArray, Int64Array, LargeListArray, StringViewArray};
use arrow_buffer::{NullBuffer, OffsetBuffer};
use arrow_cast::{cast, cast_with_options};
use arrow_schema::{DataType, Field};
use serde::{Deserialize, Serialize};

use crate::base::error::{Error, Result};
use crate::base::hint::option;
use crate::base::limits::Limits;
use crate::columns::arrays::{STRICT, list_parts, with_nulls_between};
use crate::columns::dtype::{self, list_of};
use crate::io::compression::{Compression, Decompressor};
use crate::numpy::Dtype;
use crate::numpy::decode::Decoder;
use crate::numpy::dtype::Class;

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(crate) enum Encoding {
    None,
    Bytes,
    Zlib,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Leaf {
    pub key: String,
    /// The type of one value.
    pub value: Field,
    pub shape: Vec<Option<usize>>,
    pub encoding: Encoding,
    /// This many Sequences are around the tensor.
    pub depth: usize,
    /// Its values are Float32, and raw bytes hold only their upper halves.
    pub is_bfloat16: bool,
    /// The outermost Sequence has this many items in every row. Only a write checks that.
    #[serde(skip)]
    pub length: Option<usize>,
    /// The tensor is a ClassLabel, and a file of this name may name its classes.
    #[serde(skip)]
    pub labels_file: Option<String>,
    #[serde(skip)]
    pub semantic_type: Option<crate::columns::media::SemanticType>,
}

fn mismatch(what: &str) -> Error {
    Error::schema(format!("{what}, which features.json does not allow"))
}

fn item(field: &Field) -> Arc<Field> {
    Arc::new(field.clone().with_name("item"))
}

fn lists(
    item_field: &Field,
    lengths: impl IntoIterator<Item = usize>,
    items: ArrayRef,
    nulls: Option<NullBuffer>,
) -> Result<(Field, ArrayRef)> {
    let lists = LargeListArray::try_new(item(item_field), OffsetBuffer::from_lengths(lengths), items, nulls)?;
    Ok((Field::new("", lists.data_type().clone(), true), Arc::new(lists)))
}

fn lengths_of(bounds: &[usize]) -> impl Iterator<Item = usize> {
    bounds.windows(2).map(|pair| pair[1] - pair[0])
}

fn sizes(values: &ArrayRef) -> Result<Vec<usize>> {
    let sizes =
        values.as_primitive::<Int64Type>().values().iter().map(|&size| u32::try_from(size).map(|size| size as usize));
    sizes.collect::<Result<_, _>>().map_err(|_| mismatch("a length is negative or huge"))
}

impl Leaf {
    /// Returns `None` for a form that TFDS itself cannot store.
    pub fn new(key: &str, value: Field, shape: Vec<Option<usize>>, encoding: Encoding, depth: usize) -> Option<Self> {
        let leaf = Self {
            key: key.into(),
            value,
            shape,
            encoding,
            depth,
            is_bfloat16: false,
            length: None,
            labels_file: None,
            semantic_type: None,
        };
        let is_stored = match (encoding, leaf.unknown_axes()) {
            (Encoding::None, unknown) => unknown == 0 || (unknown == 1 && depth == 0),
            (_, unknown) => unknown <= 1 || depth <= 1,
        };
        let known_axes: Vec<_> = leaf.shape.iter().flatten().copied().collect();
        if is_stored && crate::numpy::dtype::checked_product(&known_axes).is_some() { Some(leaf) } else { None }
    }

    pub fn rank(&self) -> usize {
        self.depth + self.shape.len()
    }

    pub(super) fn unknown_axes(&self) -> usize {
        self.shape.iter().filter(|axis| axis.is_none()).count()
    }

    pub fn element_field(&self) -> Field {
        let around = |inner: Field, axis: &Option<usize>| {
            Field::new(
                "",
                axis.map_or_else(
                    || DataType::LargeList(item(&inner)),
                    |len| DataType::FixedSizeList(item(&inner), len as i32),
                ),
                true,
            )
        };
        self.shape.iter().rev().fold(self.value.clone(), around)
    }

    /// Returns the features that `decode` takes, in order, and the types to read them as.
    pub fn stored(&self) -> Vec<(String, DataType)> {
        let values = list_of(match self.value.data_type() {
            bytes if self.encoding != Encoding::None || bytes.is_string() || bytes.is_binary() => DataType::BinaryView,
            float if float.is_floating() => DataType::Float32,
            _ => DataType::Int64,
        });
        let (key, sizes) = (&self.key, list_of(DataType::Int64));
        match self.depth {
            _ if self.unknown_axes() > 1 => vec![(format!("{key}/value"), values), (format!("{key}/shape"), sizes)],
            0 | 1 => vec![(key.clone(), values)],
            _ => {
                let lengths =
                    (0..self.depth - 1).map(|level| (format!("{key}/ragged_row_lengths_{level}"), sizes.clone()));
                [(format!("{key}/ragged_flat_values"), values)].into_iter().chain(lengths).collect()
            }
        }
    }

    pub fn decode(&self, stored: &[ArrayRef], limits: &Limits) -> Result<ArrayRef> {
        self.rows(stored, limits).map_err(|error| error.about(format!("feature {:?}", self.key)))
    }

    fn rows(&self, stored: &[ArrayRef], limits: &Limits) -> Result<ArrayRef> {
        let parts: Vec<_> = stored.iter().filter_map(list_parts).collect();
        let (mut array, mut counts) = self.elements(&parts, stored[0].nulls(), limits)?;
        if self.depth == 0 {
            if counts.iter().any(|&count| count > 1) {
                return Err(mismatch("a record has several of it"));
            }
            if !counts.contains(&0) {
                return Ok(array);
            }
            limits.check_expansion(
                dtype::null_bytes(array.data_type()).saturating_mul(counts.len()),
                crate::columns::arrays::array_bytes(&array),
                "its nulls",
            )?;
            return with_nulls_between(&array, counts.iter().map(|&count| count == 1).collect());
        }
        let mut field = self.element_field();
        for (lengths, bounds) in parts[1..].iter().take(self.depth - 1).rev() {
            let lengths = sizes(lengths)?;
            if !bounds.windows(2).map(|row| lengths[row[0]..row[1]].iter().sum::<usize>()).eq(counts) {
                return Err(mismatch("the row lengths of a record do not add up to its values"));
            }
            (field, array) = lists(&field, lengths, array, None)?;
            counts = lengths_of(bounds).collect();
        }
        Ok(lists(&field, counts, array, stored[0].nulls().cloned())?.1)
    }

    /// Returns all elements, and how many of them each row has.
    fn elements(
        &self,
        parts: &[(ArrayRef, Vec<usize>)],
        nulls: Option<&NullBuffer>,
        limits: &Limits,
    ) -> Result<(ArrayRef, Vec<usize>)> {
        let (stored, bounds) = &parts[0];
        let known: usize = self.shape.iter().flatten().product();
        let (values, sizes_each, counts): (_, Vec<_>, Vec<_>) = match (self.encoding, self.unknown_axes()) {
            (Encoding::None, 0) if lengths_of(bounds).all(|len| len.is_multiple_of(known)) => (
                self.convert(stored)?,
                vec![known; stored.len() / known],
                lengths_of(bounds).map(|len| len / known).collect(),
            ),
            (Encoding::None, 0) => return Err(mismatch("a record has values that do not fill its shape")),
            (Encoding::None, _) => {
                let is_valid = |row: usize| nulls.is_none_or(|nulls| nulls.is_valid(row));
                let present = lengths_of(bounds).enumerate().filter(|(row, _)| is_valid(*row));
                (
                    self.convert(stored)?,
                    present.map(|(_, len)| len).collect(),
                    (1..bounds.len()).map(|row| is_valid(row - 1).into()).collect(),
                )
            }
            _ => {
                let (values, sizes_each) = self.unpack(stored, limits)?;
                (values, sizes_each, lengths_of(bounds).collect())
            }
        };
        let stored_shapes = if self.unknown_axes() > 1 {
            if !lengths_of(&parts[1].1).eq(counts.iter().map(|count| count * self.shape.len())) {
                return Err(mismatch("a record does not have one shape for each tensor"));
            }
            Some(sizes(&parts[1].0)?)
        } else {
            None
        };
        let (mut lengths, mut shape, mut made) = (vec![Vec::new(); self.shape.len()], Vec::new(), 0_usize);
        // Plain values of a fixed shape were checked above, and need no list lengths.
        let is_fixed = self.encoding == Encoding::None && self.unknown_axes() == 0;
        let unchecked = if is_fixed { &[][..] } else { &sizes_each[..] };
        for (element, &size) in unchecked.iter().enumerate() {
            shape.clear();
            match &stored_shapes {
                Some(shapes) => shape.extend(&shapes[element * self.shape.len()..][..self.shape.len()]),
                None => shape.extend(self.shape.iter().map(|axis| axis.unwrap_or(size / known))),
            }
            let agrees = self.shape.iter().zip(&shape).all(|(axis, len)| axis.is_none_or(|axis| axis == *len));
            if !agrees || crate::numpy::dtype::checked_product(&shape) != Some(size) {
                return Err(mismatch(&format!("a tensor has {size} values for the shape {shape:?}")));
            }
            let mut count = 1;
            for ((lengths, axis), &len) in lengths.iter_mut().zip(&self.shape).zip(&shape) {
                made = made.saturating_add(if axis.is_none() { count } else { 0 });
                limits.check_expansion(made.saturating_mul(8), values.len() + sizes_each.len(), "its lists")?;
                lengths.extend(std::iter::repeat_n(len, if axis.is_none() { count } else { 0 }));
                count *= len;
            }
        }
        let (mut field, mut array) = (self.value.clone(), values);
        for (axis, lengths) in self.shape.iter().zip(lengths).rev() {
            (field, array) = match axis {
                None => lists(&field, lengths, array, None)?,
                Some(len) => {
                    let arrays = FixedSizeListArray::try_new(item(&field), *len as i32, array, None)?;
                    (Field::new("", arrays.data_type().clone(), true), Arc::new(arrays) as ArrayRef)
                }
            };
        }
        Ok((array, counts))
    }

    /// Converts values from the type that a feature stores to their declared type.
    fn convert(&self, stored: &ArrayRef) -> Result<ArrayRef> {
        let target = self.value.data_type();
        if let Some(labels) = dtype::enum_labels(&self.value) {
            // -1 is an example without a label.
            let keys: Int64Array =
                stored.as_primitive::<Int64Type>().values().iter().map(|&key| (key != -1).then_some(key)).collect();
            let labelled = DictionaryArray::try_new(keys, Arc::new(StringViewArray::from(labels)))
                .map_err(|_| mismatch("a label is out of range"))?;
            return Ok(cast_with_options(&labelled, target, &STRICT)?);
        }
        match target {
            // TFDS stores the bits of a UInt64 in an Int64.
            DataType::UInt64 => {
                Ok(Arc::new(stored.as_primitive::<Int64Type>().unary::<_, UInt64Type>(|bits| bits as u64)))
            }
            DataType::Utf8View => cast_with_options(stored, target, &STRICT).map_err(|_| {
                Error::drift("it has bytes that are not UTF-8")
                    .with_hint(format!("{} keeps them Binary", option("strings").variant("never")))
            }),
            float if float.is_floating() => Ok(cast(stored, target)?),
            _ => crate::columns::unify::conform(stored, target)
                .map_err(|_| mismatch(&format!("a value is no {}", dtype::name(target)))),
        }
    }

    /// Returns the values of tensors that are stored as raw bytes, and how many each tensor has.
    fn unpack(&self, stored: &ArrayRef, limits: &Limits) -> Result<(ArrayRef, Vec<usize>)> {
        let (data_type, mut bytes, mut sizes) = (self.value.data_type(), Vec::new(), Vec::new());
        let width = if self.is_bfloat16 { 2 } else { data_type.primitive_width().unwrap_or(1) };
        let input_bytes = crate::columns::arrays::array_bytes(stored);
        for tensor in stored.as_binary_view().bytes_iter() {
            let codec = if self.encoding == Encoding::Zlib { Compression::Zlib } else { Compression::None };
            let room = limits.allowed_expansion(input_bytes).saturating_sub(bytes.len()) as u64;
            let len = Decompressor::new(tensor, codec)?.take(room.saturating_add(1)).read_to_end(&mut bytes)?;
            limits.check_expansion(bytes.len(), input_bytes, "a batch of it")?;
            if !len.is_multiple_of(width) {
                return Err(mismatch("a tensor ends within a value"));
            }
            sizes.push(len / width);
        }
        let class = match data_type {
            _ if self.is_bfloat16 => Class::Void,
            DataType::Boolean => Class::Bool,
            float if float.is_floating() => Class::Float,
            int if int.is_signed_integer() => Class::Int,
            _ => Class::UInt,
        };
        let count = bytes.len() / width;
        let values = Decoder { bfloat16: self.is_bfloat16 }.items(
            &Dtype::scalar(class, width).with_big_endian(false),
            bytes.into(),
            count,
        );
        Ok((values.map_err(|bad| Error::schema(bad.reason))?, sizes))
    }
}
