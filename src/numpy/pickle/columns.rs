//! Converts Python values to one Arrow array.
//!
//! Values are sorted into groups that each have an obvious type. The groups then get the one type
//! that holds them all, and are put back in order.

use std::sync::Arc;

use arrow_array::builder::{BinaryViewBuilder, StringViewBuilder};
use arrow_array::types::*;
use arrow_array::*;
use arrow_buffer::{Buffer, OffsetBuffer};
use arrow_cast::cast_with_options;
use arrow_schema::DataType;
use arrow_select::interleave::interleave;
use foldhash::HashMap;

use super::objects::{NdArray, Object, Objects, Value, malformed};
use crate::base::error::{Error, Result};
use crate::base::hint;
use crate::columns::arrays::STRICT;
use crate::columns::bad_value::BadValue;
use crate::columns::dtype::{self, item};
use crate::columns::unify::{conform, widen};
use crate::numpy::decode::{Decoder, nest, structure};
use crate::numpy::dtype::{Class, Form, decoded_size};
use crate::numpy::rearrange::to_c_order;
use crate::numpy::{Dtype, Order};

/// A value, and the row that it lies in.
pub(super) type Cell<'a> = (Value<'a>, usize);

/// A value takes this much memory on its way into a column.
const CELL_BYTES: usize = size_of::<Cell>();
/// A value takes at most this much in its array, apart from long text and the items of a list.
const VALUE_BYTES: usize = 16;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Kind<'s> {
    Null,
    NotANumber,
    Bool,
    Int,
    UInt,
    Float,
    Complex,
    Text,
    Bytes,
    Ambiguous,
    Date,
    Datetime,
    Duration,
    Time,
    Decimal,
    Sequence,
    Dict,
    /// The values are NumPy scalars, or arrays with no axes.
    Items(&'s Dtype),
    /// The values are arrays with these axes after the first.
    Arrays(&'s Dtype, &'s [usize]),
}

fn in_row(row: usize, message: impl std::fmt::Display) -> Error {
    Error::schema(format!("row {row}: {message}"))
}

impl<'a> Objects<'a> {
    /// Returns the items of an array in C order. Errors count rows along its first axis.
    pub fn items(&self, array: &NdArray<'a>) -> Result<ArrayRef> {
        let (dtype, per_row) = (array.header.dtype(), array.header.row_shape().iter().product::<usize>().max(1));
        self.array_items(dtype, &[(array, 0)], &|_, index| index / per_row, 0)
    }

    /// Returns the columns of a matrix of objects.
    pub fn columns(&self, array: &NdArray<'a>) -> Result<Vec<ArrayRef>> {
        let (Some(items), &[width]) = (self.sequence(array.data), array.header.row_shape()) else {
            return Err(malformed("a matrix holds no objects"));
        };
        self.spend(items.len().saturating_mul(CELL_BYTES))?;
        let column = |column: usize| {
            let cells: Vec<_> = items.iter().copied().skip(column).step_by(width).zip(0..).collect();
            self.typed_column(array.header.dtype(), &cells, 0).map_err(|error| error.about(format!("column {column}")))
        };
        (0..width).map(column).collect()
    }

    pub fn column(&self, cells: &[Cell<'a>], depth: usize) -> Result<ArrayRef> {
        if depth > self.limits.max_nesting {
            let message =
                format!("the pickle has a value that holds itself, or lies more than {} deep", self.limits.max_nesting);
            return Err(Error::unsupported(message).with_hint(hint::limit("max_nesting")));
        }
        self.spend(cells.len().saturating_mul(VALUE_BYTES))?;
        if let Some(kind) = self.only_kind(cells)? {
            return self.group(kind, cells, depth);
        }
        // Each value is copied into its group, which may have room for as many more, and into the joined array.
        self.spend(cells.len().saturating_mul(2 * CELL_BYTES + size_of::<(usize, usize)>() + 2 * VALUE_BYTES))?;
        let (mut groups, mut numbers) = (Vec::<(Kind, Vec<Cell>)>::new(), HashMap::default());
        let (mut order, mut last) = (Vec::with_capacity(cells.len()), None);
        for &cell in cells {
            let kind = self.kind(cell)?;
            let number = match last {
                Some((same, number)) if same == kind => number,
                _ => *numbers.entry(kind).or_insert_with(|| {
                    groups.push((kind, Vec::new()));
                    groups.len() - 1
                }),
            };
            last = Some((kind, number));
            order.push((number, groups[number].1.len()));
            groups[number].1.push(cell);
        }
        let mut arrays =
            groups.iter().map(|(kind, cells)| self.group(*kind, cells, depth)).collect::<Result<Vec<_>>>()?;
        let is_text = arrays.iter().any(|array| matches!(array.data_type(), DataType::Utf8View | DataType::BinaryView));
        if is_text && let Some(&number) = numbers.get(&Kind::NotANumber) {
            arrays[number] = Arc::new(NullArray::new(arrays[number].len()));
        }
        let mut target = DataType::Null;
        for (array, (_, cells)) in arrays.iter().zip(&groups) {
            target = widen(&target, array.data_type()).ok_or_else(|| {
                let (earlier, this) = (dtype::name(&target), dtype::name(array.data_type()));
                in_row(cells[0].1, format!("the objects mix {earlier:.200} with {this:.200}, and no type holds both"))
            })?;
        }
        if groups.len() > 1 {
            // Even a null takes the room of a wide type.
            let null_bytes = dtype::null_bytes(&target);
            self.spend(null_bytes.saturating_mul(cells.len()))?;
        }
        let arrays = arrays.iter().map(|array| conform(array, &target)).collect::<Result<Vec<_>>>()?;
        match arrays.as_slice() {
            [] => Ok(new_empty_array(&target)),
            [only] => Ok(only.clone()),
            _ => Ok(interleave(&arrays.iter().map(AsRef::as_ref).collect::<Vec<_>>(), &order)?),
        }
    }

    fn only_kind(&self, cells: &[Cell<'a>]) -> Result<Option<Kind<'_>>> {
        let mut only = None;
        for &cell in cells {
            let kind = self.kind(cell)?;
            if *only.get_or_insert(kind) != kind {
                return Ok(None);
            }
        }
        Ok(only)
    }

    fn kind(&self, (value, row): Cell<'a>) -> Result<Kind<'_>> {
        let typed = |dtype: &Dtype| self.spend(8 * dtype.parts);
        Ok(match (value, self.get(value)) {
            (Value::None, _) => Kind::Null,
            (Value::Bool(_), _) => Kind::Bool,
            (Value::Int(_), _) => Kind::Int,
            (Value::UInt(_), _) => Kind::UInt,
            (Value::Float(float), _) if float.is_nan() => Kind::NotANumber,
            (Value::Float(_), _) => Kind::Float,
            (Value::Complex(..), _) => Kind::Complex,
            (Value::Text(_), _) => Kind::Text,
            (Value::Bytes(_), _) | (_, Some(Object::Bytes(_))) => Kind::Bytes,
            (Value::Ambiguous(_), _) => Kind::Ambiguous,
            (Value::Date(_), _) => Kind::Date,
            (Value::Datetime(_), _) => Kind::Datetime,
            (Value::Duration(_), _) => Kind::Duration,
            (Value::Time(_), _) => Kind::Time,
            (Value::Decimal(_), _) => Kind::Decimal,
            (_, Some(Object::Sequence(_))) => Kind::Sequence,
            (_, Some(Object::Dict(_))) => Kind::Dict,
            (_, Some(Object::Scalar(dtype, _))) => typed(dtype).map(|()| Kind::Items(dtype))?,
            (_, Some(Object::Array(Some(array)))) => {
                typed(array.header.dtype()).map(|()| match array.header.shape() {
                    [] => Kind::Items(array.header.dtype()),
                    // `np.array([])` is float64 whatever its neighbours are.
                    [0] => Kind::Sequence,
                    [_, axes @ ..] => Kind::Arrays(array.header.dtype(), axes),
                })?
            }
            _ => return Err(in_row(row, "the object is a class or a dtype, and not a value")),
        })
    }

    fn group(&self, kind: Kind, cells: &[Cell<'a>], depth: usize) -> Result<ArrayRef> {
        macro_rules! primitive {
            ($arrow:ty, $pattern:pat => $native:expr) => {
                Arc::new(PrimitiveArray::<$arrow>::from_iter_values(cells.iter().filter_map(
                    |(value, _)| match *value {
                        $pattern => Some($native),
                        _ => None,
                    },
                ))) as ArrayRef
            };
        }
        let placed = |bad: BadValue| in_row(cells.get(bad.index).map_or(0, |cell| cell.1), bad.reason);
        Ok(match kind {
            Kind::Null => Arc::new(NullArray::new(cells.len())),
            Kind::Bool => {
                Arc::new(BooleanArray::from_iter(cells.iter().map(|(value, _)| matches!(value, Value::Bool(true)))))
            }
            Kind::Int => primitive!(Int64Type, Value::Int(int) => int),
            Kind::UInt => primitive!(UInt64Type, Value::UInt(int) => int),
            Kind::Float | Kind::NotANumber => primitive!(Float64Type, Value::Float(float) => float),
            Kind::Date => primitive!(Date32Type, Value::Date(days) => days),
            Kind::Datetime => primitive!(TimestampMicrosecondType, Value::Datetime(micros) => micros),
            Kind::Duration => primitive!(DurationMicrosecondType, Value::Duration(micros) => micros),
            Kind::Time => primitive!(Time64NanosecondType, Value::Time(micros) => micros * 1000),
            Kind::Complex => {
                let real = primitive!(Float64Type, Value::Complex(real, _) => real);
                let imag = primitive!(Float64Type, Value::Complex(_, imag) => imag);
                structure(["real", "imag"].into_iter(), vec![real, imag], cells.len()).map_err(placed)?
            }
            Kind::Text => self.text(cells)?,
            Kind::Bytes => self.binary(cells)?,
            Kind::Ambiguous => self.text(cells).or_else(|_| self.binary(cells))?,
            Kind::Decimal => decimals(&self.text(cells)?).map_err(placed)?,
            Kind::Dict if self.have_names_as_keys(cells)? => self.dicts(cells, depth)?,
            Kind::Dict => self.entries(cells, depth)?,
            Kind::Sequence => {
                let sequence = |&(value, _): &Cell| self.sequence(value).unwrap_or_default();
                let count: usize = cells.iter().map(|cell| sequence(cell).len()).sum();
                self.spend(count.saturating_mul(CELL_BYTES))?;
                let mut items = Vec::with_capacity(count);
                items.extend(cells.iter().flat_map(|cell| sequence(cell).iter().map(|&value| (value, cell.1))));
                list(cells.iter().map(|cell| sequence(cell).len()), self.column(&items, depth + 1)?)?
            }
            Kind::Items(dtype) if !dtype.has_objects() => {
                self.spend(dtype.decoded_size().max(dtype.item_size()).saturating_mul(cells.len()))?;
                let data = cells.iter().filter_map(|&(value, _)| match self.get(value)? {
                    Object::Scalar(_, data) => self.bytes(*data),
                    _ => self.bytes(self.array(value)?.data),
                });
                plain_items(dtype, data.collect::<Vec<_>>().concat(), cells.len())?.map_err(placed)?
            }
            Kind::Items(dtype) | Kind::Arrays(dtype, _) => {
                let arrays = cells.iter().map(|&(value, row)| self.array(value).map(|array| (array, row)));
                let arrays: Vec<_> =
                    arrays.collect::<Option<_>>().ok_or_else(|| malformed("a scalar holds objects"))?;
                let items = self.array_items(dtype, &arrays, &|row, _| row, depth + 1)?;
                let Kind::Arrays(_, axes) = kind else { return Ok(items) };
                let lengths = arrays.iter().map(|(array, _)| array.header.rows());
                list(lengths.clone(), nest(items, axes, lengths.sum()).map_err(placed)?)?
            }
        })
    }

    fn text(&self, cells: &[Cell<'a>]) -> Result<ArrayRef> {
        let mut values = StringViewBuilder::with_capacity(cells.len());
        for &(value, row) in cells {
            let (Value::Text(bytes) | Value::Ambiguous(bytes) | Value::Decimal(bytes)) = value else { continue };
            self.spend(bytes.len())?;
            values
                .try_append_value(str::from_utf8(bytes).map_err(|_| in_row(row, "the text is not valid Unicode"))?)?;
        }
        Ok(Arc::new(values.finish()))
    }

    fn binary(&self, cells: &[Cell<'a>]) -> Result<ArrayRef> {
        let mut values = BinaryViewBuilder::with_capacity(cells.len());
        for bytes in cells.iter().filter_map(|&(value, _)| self.bytes(value)) {
            self.spend(bytes.len())?;
            values.try_append_value(bytes)?;
        }
        Ok(Arc::new(values.finish()))
    }

    /// Returns the keys and values of a dict, alternating.
    fn pairs(&self, dict: Value<'a>) -> &[Value<'a>] {
        if let Some(Object::Dict(pairs)) = self.get(dict) { pairs } else { &[] }
    }

    pub fn have_names_as_keys(&self, cells: &[Cell<'a>]) -> Result<bool> {
        for &key in cells.iter().flat_map(|&(dict, _)| self.pairs(dict).iter().step_by(2)) {
            let Some(name) = self.name(key) else { return Ok(false) };
            self.spend(name.len() / 8 + 1)?;
        }
        Ok(true)
    }

    /// Converts dicts with keys of any kind to lists of their entries.
    fn entries(&self, cells: &[Cell<'a>], depth: usize) -> Result<ArrayRef> {
        let lengths = || cells.iter().map(|&(dict, _)| self.pairs(dict).len() / 2);
        self.spend(lengths().sum::<usize>().saturating_mul(2 * CELL_BYTES))?;
        let side = |side: usize| {
            let entries =
                cells.iter().flat_map(|&(dict, row)| self.pairs(dict).chunks(2).map(move |pair| (pair[side], row)));
            self.column(&entries.collect::<Vec<_>>(), depth + 1)
        };
        let entries = structure(["key", "value"].into_iter(), vec![side(0)?, side(1)?], lengths().sum());
        list(lengths(), entries.map_err(|bad| Error::schema(bad.reason))?)
    }

    /// Converts dicts with names as keys to a struct. A key that a dict lacks is null.
    fn dicts(&self, cells: &[Cell<'a>], depth: usize) -> Result<ArrayRef> {
        let (mut names, mut fields, mut numbers) = (Vec::new(), Vec::<Vec<Cell>>::new(), HashMap::default());
        for (index, &(value, row)) in cells.iter().enumerate() {
            for pair in self.pairs(value).chunks(2) {
                let name = self.name(pair[0]).unwrap_or_default();
                let number = *numbers.entry(name).or_insert(names.len());
                if number == names.len() {
                    self.limits.check_features(number + 1, "distinct dict keys")?;
                    self.spend(CELL_BYTES * cells.len())?;
                    names.push(name);
                    fields.push(cells.iter().map(|&(_, row)| (Value::None, row)).collect());
                }
                if !matches!(std::mem::replace(&mut fields[number][index].0, pair[1]), Value::None) {
                    return Err(in_row(
                        row,
                        format!(
                            "a dict has the key {} both as text and as bytes",
                            crate::columns::show::show_text(name)
                        ),
                    ));
                }
            }
        }
        let arrays = fields.into_iter().map(|field| self.column(&field, depth + 1)).collect::<Result<_>>()?;
        structure(names.into_iter(), arrays, cells.len()).map_err(|bad| Error::schema(bad.reason))
    }

    /// Returns the items of arrays of one dtype, in C order. `row_of` gets an array's row and an item's index.
    fn array_items(
        &self,
        dtype: &Dtype,
        arrays: &[(&NdArray<'a>, usize)],
        row_of: &dyn Fn(usize, usize) -> usize,
        depth: usize,
    ) -> Result<ArrayRef> {
        for (NdArray { header, .. }, _) in arrays {
            let cost =
                if dtype.has_objects() { header.items().saturating_mul(CELL_BYTES) } else { header.data_bytes() };
            self.spend(cost.max(decoded_size(dtype, header.shape())))?;
        }
        if !dtype.has_objects() {
            let (mut bytes, mut count) = (Vec::new(), 0);
            for (NdArray { header, data }, _) in arrays {
                let data = self.bytes(*data).unwrap_or_default();
                match header.order() {
                    Order::C => bytes.extend_from_slice(data),
                    Order::Fortran => bytes.extend(to_c_order(data, header.shape(), dtype.item_size())),
                }
                count += header.items();
            }
            return plain_items(dtype, bytes, count)?.map_err(|bad| {
                let mut rows = arrays
                    .iter()
                    .flat_map(|&(array, row)| (0..array.header.items()).map(move |index| row_of(row, index)));
                in_row(rows.nth(bad.index).unwrap_or(0), bad.reason)
            });
        }
        let cells = arrays.iter().flat_map(|&(array, row)| {
            let items = self.sequence(array.data).unwrap_or_default().iter().take(array.header.items());
            items.enumerate().map(move |(index, &value)| (value, row_of(row, index)))
        });
        self.typed_column(dtype, &cells.collect::<Vec<_>>(), depth)
    }

    /// Converts the items of a dtype with objects in it. Even its plain fields come as Python values.
    fn typed_column(&self, dtype: &Dtype, cells: &[Cell<'a>], depth: usize) -> Result<ArrayRef> {
        let misplaced = |bad: BadValue| Error::schema(bad.reason);
        if let Form::Record(members) = &dtype.form {
            self.spend((CELL_BYTES * cells.len()).saturating_mul(members.len()))?;
            let field = |(index, member): (usize, &crate::numpy::dtype::Member)| {
                let field = cells.iter().map(|&(record, row)| Some((*self.sequence(record)?.get(index)?, row)));
                let field: Vec<_> = field.collect::<Option<_>>().ok_or_else(|| malformed("a record lacks a field"))?;
                self.typed_column(&member.dtype, &field, depth + 1)
                    .map_err(|error| error.about(format!("field {:?}", member.name)))
            };
            let arrays = members.iter().enumerate().map(field).collect::<Result<_>>()?;
            return structure(members.iter().map(|member| member.name.as_str()), arrays, cells.len())
                .map_err(misplaced);
        }
        let values = self.column(cells, depth)?;
        if dtype.has_objects() {
            return Ok(values);
        }
        let declared = plain_items(dtype, Vec::new(), 0)?.map_err(misplaced)?;
        match dtype.class() {
            // Python has no class for such times, so they come as ticks.
            Some(Class::Datetime(step) | Class::Timedelta(step))
                if values.data_type().is_integer() && !step.is_arrow_unit() =>
            {
                Err(Error::unsupported(format!("{dtype} beside objects has no exact unit")))
            }
            _ => {
                self.spend(dtype.decoded_size().saturating_mul(cells.len()))?;
                Ok(cast_with_options(&values, declared.data_type(), &STRICT)?)
            }
        }
    }
}

/// Decodes items without objects. Void and long double are refused, because there is no way to warn from here.
fn plain_items(dtype: &Dtype, bytes: Vec<u8>, count: usize) -> Result<Result<ArrayRef, BadValue>> {
    if dtype.any(&Dtype::is_opaque) {
        return Err(Error::unsupported(format!(
            "the pickle holds values of {dtype:.200}, which no column type stands for"
        )));
    }
    Ok(Decoder::default().items(dtype, Buffer::from_vec(bytes), count))
}

fn list(lengths: impl Iterator<Item = usize>, items: ArrayRef) -> Result<ArrayRef> {
    Ok(Arc::new(LargeListArray::try_new(
        item(items.data_type().clone()),
        OffsetBuffer::from_lengths(lengths),
        items,
        None,
    )?))
}

/// Parses decimals, using the scale of the value that has the most decimal places.
fn decimals(text: &ArrayRef) -> Result<ArrayRef, BadValue> {
    let scale = |number: &str| {
        let (digits, exponent) = number.split_once('E').unwrap_or((number, "0"));
        let decimals = digits.split_once('.').map_or(0, |(_, decimals)| decimals.len()) as i64;
        i8::try_from(decimals.saturating_sub(exponent.parse().ok()?).max(0)).ok().filter(|&scale| scale <= 38)
    };
    let numbers: Vec<&str> = cast::AsArray::as_string_view(text).iter().flatten().collect();
    let mismatch = |index: usize| {
        BadValue::new(
            index,
            format!("the Decimal {:.60} is no number of at most 38 digits", numbers[index].escape_debug().to_string()),
        )
    };
    let scales = numbers.iter().enumerate().map(|(index, number)| scale(number).ok_or_else(|| mismatch(index)));
    let scale = scales.collect::<Result<Vec<_>, _>>()?.into_iter().max().unwrap_or(0);
    let parse = |(index, number): (usize, &&str)| {
        arrow_cast::parse::parse_decimal::<Decimal128Type>(number, 38, scale).map_err(|_| mismatch(index))
    };
    let values = numbers.iter().enumerate().map(parse).collect::<Result<Vec<_>, _>>()?;
    Ok(Arc::new(Decimal128Array::from(values).with_precision_and_scale(38, scale)?))
}
