//! Finds the columns of an array, and decodes their values for a range of rows.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, LargeListArray};
use arrow_buffer::{Buffer, OffsetBuffer};
use arrow_schema::Field;

use super::options::{ArrayOptions, ReadOptions, SplitColumns};
use crate::base::context::Context;
use crate::base::error::{Error, Result};
use crate::base::hint::{self, option};
use crate::base::limits::Limits;
use crate::columns::bad_value::BadValue;
use crate::columns::dtype::{EXTENSION_METADATA, EXTENSION_NAME, TENSOR, item};
use crate::columns::unify::Typing;
use crate::numpy::decode::{Decoder, nest, split_records};
use crate::numpy::dtype::{Class, Form, Member, decoded_size};
use crate::numpy::{Header, Order, pickle};

#[derive(Clone)]
pub(crate) struct Columns {
    pub header: Header,
    /// Each column is a field of a record of `record_size` bytes.
    members: Vec<Member>,
    record_size: usize,
    /// A row is an array of records with this shape.
    axes: Vec<usize>,
    spread: Spread,
    options: ArrayOptions,
}

#[derive(Clone, Copy)]
enum Spread {
    Whole,
    Fields,
    SecondAxis,
}

impl Columns {
    /// Treats the whole array as one column.
    pub fn whole(header: Header, name: &str, options: ArrayOptions, limits: &Limits) -> Result<Self> {
        let decoded = decoded_size(header.dtype(), header.shape());
        if !header.shape().is_empty() && header.rows() > 0 {
            limits.check_expansion(decoded, header.data_bytes(), &header)?;
        }
        if header.rows() > 0 && header.row_bytes() as u64 > limits.max_record_bytes {
            let message = format!("a row of {header} is over the limit of {} bytes", limits.max_record_bytes);
            return Err(Error::unsupported(message).with_hint(hint::limit("max_record_bytes")));
        }
        limits.check_expansion(header.dtype().decoded_size(), header.dtype().item_size(), &header)?;
        Ok(Self {
            members: vec![Member { name: name.into(), offset: 0, dtype: header.dtype().clone() }],
            record_size: header.dtype().item_size(),
            axes: header.row_shape().to_vec(),
            spread: Spread::Whole,
            options,
            header,
        })
    }

    pub fn new(header: Header, options: &ReadOptions, limits: &Limits) -> Result<Self> {
        let name = options.column_name.as_deref();
        let mut columns = Self::whole(header, name.unwrap_or("data"), options.arrays, limits)?;
        let (header, dtype) = (&columns.header, columns.header.dtype());
        if options.column_per_file {
            return Ok(columns);
        }
        // `np.array([])` has one axis, whatever it stands for.
        if options.split_columns == SplitColumns::Flag(false) || (header.shape() == [0] && !options.arrays.row_per_file)
        {
            if let Form::Record(members) = &dtype.form {
                (columns.members, columns.spread) = (members.to_vec(), Spread::Fields);
            }
            return Ok(columns);
        }
        let mismatch = |wanted: &str| {
            Error::schema(format!("the array is {header}"))
                .with_hint(format!("{} needs {wanted}", option("split_columns")))
        };
        let &[_, width] = header.shape() else { return Err(mismatch("two axes")) };
        let names = match &options.split_columns {
            SplitColumns::Names(names) if names.len() != width => return Err(mismatch(&format!("{width} names"))),
            SplitColumns::Names(names) if names.iter().collect::<std::collections::HashSet<_>>().len() != width => {
                return Err(mismatch("names that differ"));
            }
            SplitColumns::Names(names) => names.clone(),
            SplitColumns::Flag(_) if width > limits.max_features => {
                return Err(mismatch(&format!("no more columns than {}", option("max_features"))));
            }
            SplitColumns::Flag(_) => (0..width).map(|index| format!("{}_{index}", name.unwrap_or("column"))).collect(),
        };
        let member = |(index, name)| Member { name, offset: index * dtype.item_size(), dtype: dtype.clone() };
        columns.members = names.into_iter().enumerate().map(member).collect();
        (columns.record_size, columns.axes, columns.spread) = (header.row_bytes(), Vec::new(), Spread::SecondAxis);
        Ok(columns)
    }

    /// Keeps these columns, in this order.
    pub fn project(&mut self, projection: &[usize]) {
        self.members = projection.iter().map(|&index| self.members[index].clone()).collect();
    }

    pub fn members(&self) -> &[Member] {
        &self.members
    }

    pub fn axes(&self) -> &[usize] {
        &self.axes
    }

    pub fn typing(&self, member: &Member) -> Typing {
        let has_rows = self.header.rows() > 0;
        match self.options.row_per_file {
            false if !has_rows => Typing::NoRows,
            true if !has_rows => Typing::Empty,
            _ if member.dtype.has_objects() => Typing::Inferred,
            true if !self.axes.is_empty() => Typing::Shaped,
            _ => Typing::Declared,
        }
    }

    fn decoder(&self) -> Decoder {
        Decoder { bfloat16: self.options.dtype.is_some() }
    }

    /// Warns about void and long double columns, which can be read only as Binary.
    pub fn warn_of_opaque(&self, context: &Context) {
        let is_bfloat16 = |scalar: &crate::numpy::Dtype| scalar.class() == Some(Class::Void) && scalar.item_size() == 2;
        for Member { name, dtype, .. } in &self.members {
            if dtype.any(&|scalar| scalar.is_opaque() && !(is_bfloat16(scalar) && self.decoder().bfloat16)) {
                let hint = if dtype.any(&is_bfloat16) {
                    format!("; {} reads V2 as Float32", option("dtype").variant("bfloat16"))
                } else {
                    String::new()
                };
                context.warn(format!("column {name:?} is {dtype}, and void and long double are read as Binary{hint}"));
            }
        }
    }

    /// Estimates the memory that a row takes while it is decoded.
    pub fn row_weight(&self) -> usize {
        decoded_size(self.header.dtype(), self.header.row_shape()).max(self.header.row_bytes()).max(1)
    }

    /// Returns true if rows at `address` become columns without a copy.
    pub fn is_zero_copy(&self, address: usize) -> bool {
        let dtype = self.header.dtype();
        matches!(dtype.class(), Some(Class::Int | Class::UInt | Class::Float))
            && matches!(self.spread, Spread::Whole)
            && !(dtype.is_swapped() || dtype.is_opaque() || self.axes.contains(&0))
            && self.header.order() == Order::C
            && address.is_multiple_of(dtype.item_size())
    }

    /// Decodes the columns from `bytes`, which holds `rows` in C order.
    pub fn decode(&self, bytes: Buffer, rows: &Range<usize>) -> Result<Vec<ArrayRef>> {
        let buffers = self.members.iter().zip(split_records(&self.members, self.record_size, bytes));
        let column = |(member, buffer): (&Member, Buffer)| {
            let decoded = self.decoder().arrays(&member.dtype, &self.axes, buffer, rows.len());
            decoded.map_err(|bad| bad.in_column(&member.name, rows.start))
        };
        buffers.map(column).collect()
    }

    /// Returns the columns of an array of objects, and the length of its pickle. The pickle takes `stored_bytes` in its
    /// file.
    pub fn unpickle(&self, bytes: &[u8], stored_bytes: usize, limits: &Limits) -> Result<(Vec<ArrayRef>, usize)> {
        if matches!(self.spread, Spread::SecondAxis) {
            return pickle::read_columns(bytes, stored_bytes, &self.header, limits);
        }
        let (items, used) = pickle::read_array(bytes, stored_bytes, &self.header, limits)?;
        Ok((self.spread_items(&items)?, used))
    }

    /// Builds the columns of a whole array from its items in C order.
    fn spread_items(&self, items: &ArrayRef) -> Result<Vec<ArrayRef>> {
        let rows = self.header.rows();
        let fields: HashMap<_, _> = match items.as_struct_opt() {
            Some(all) => all.column_names().into_iter().zip(all.columns()).collect(),
            None => HashMap::new(),
        };
        let column = |member: &Member| -> Result<_, BadValue> {
            let items = match self.spread {
                Spread::Fields => {
                    Arc::clone(fields.get(member.name.as_str()).ok_or_else(|| BadValue::new(0, "it is missing"))?)
                }
                _ => items.clone(),
            };
            nest(items, &self.axes, rows)
        };
        self.members.iter().map(|member| column(member).map_err(|bad| bad.in_column(&member.name, 0))).collect()
    }

    /// Returns the fields of the columns. Those of objects depend on the `unpickled` arrays.
    pub fn fields(&self, unpickled: Option<&[ArrayRef]>) -> Result<Vec<Field>> {
        let arrays = unpickled.map_or_else(|| self.decode(Buffer::default(), &(0..0)), |arrays| Ok(arrays.to_vec()))?;
        arrays.iter().enumerate().map(|(column, array)| Ok(self.present(column, array.slice(0, 0))?.0)).collect()
    }

    /// Gives a column its final form: a tensor, or one row for the whole file, if the options ask for that.
    pub fn present(&self, column: usize, mut array: ArrayRef) -> Result<(Field, ArrayRef)> {
        let mut metadata = HashMap::new();
        let (mut shape, mut flat) = (Vec::new(), array.clone());
        while self.options.fixed_shape_tensor
            && let Some(level) = flat.as_fixed_size_list_opt()
        {
            shape.push(level.value_length() as usize);
            flat = level.values().clone();
        }
        let name = &self.members[column].name;
        if !shape.is_empty() {
            array = nest(flat, &[shape.iter().product()], array.len()).map_err(|bad| bad.in_column(name, 0))?;
            metadata.insert(EXTENSION_NAME.to_owned(), TENSOR.to_owned());
            metadata.insert(EXTENSION_METADATA.to_owned(), serde_json::json!({ "shape": shape }).to_string());
        }
        if self.options.row_per_file && !self.header.shape().is_empty() {
            let inner =
                Arc::unwrap_or_clone(item(array.data_type().clone())).with_metadata(std::mem::take(&mut metadata));
            array = Arc::new(LargeListArray::try_new(
                Arc::new(inner),
                OffsetBuffer::from_lengths([array.len()]),
                array,
                None,
            )?);
        }
        Ok((Field::new(name, array.data_type().clone(), true).with_metadata(metadata), array))
    }
}
