//! Lists the classes that a pickle may name, and builds the values that they would have made.

use super::objects::{Class, NdArray, Object, Objects, Value, malformed};
use crate::base::error::{Error, Result};
use crate::numpy::dtype::{Class as Scalar, Member};
use crate::numpy::header::check_complexity;
use crate::numpy::time::{TimeStep, days_since_epoch};
use crate::numpy::{Dtype, Header, Order, descr};

pub(crate) fn look_up(module: &str, name: &str) -> Result<Value<'static>> {
    let within_numpy = module.strip_prefix("numpy.core.").or_else(|| module.strip_prefix("numpy._core."));
    let module_today = if module == "__builtin__" { "builtins" } else { module };
    Ok(Value::Class(match (within_numpy, module_today, name) {
        (_, "numpy", "ndarray" | "recarray" | "matrix") | (_, "numpy.rec", "recarray") => Class::NdArray,
        (_, "numpy", "dtype") => Class::Dtype,
        (_, "numpy", "record") => Class::Record,
        (Some("multiarray" | "_internal"), _, "_reconstruct") => Class::Reconstruct,
        (Some("multiarray"), _, "scalar") => Class::Scalar,
        (Some("numeric"), _, "_frombuffer") => Class::FromBuffer,
        (Some("_internal"), _, "_convert_to_stringdtype_kwargs") => Class::StringDtype,
        (_, "pandas" | "pandas._libs.missing", "NA") => return Ok(Value::None),
        (_, "pandas._libs.tslibs.nattype", "_nat_unpickle" | "__nat_unpickle") => Class::NotATime,
        (_, "builtins", "bytes" | "bytearray") => Class::Bytes,
        (_, "builtins", "complex") => Class::Complex,
        (_, "builtins", "set" | "frozenset") => Class::Set,
        (_, "_codecs", "encode") => Class::Encode,
        (_, "collections", "OrderedDict") => Class::OrderedDict,
        (_, "collections", "defaultdict") => Class::DefaultDict,
        (_, "collections", "Counter") => Class::Counter,
        (_, "builtins", "list" | "dict" | "tuple" | "int" | "long" | "float" | "str" | "unicode" | "bool") => {
            Class::Factory
        }
        (_, "datetime", "date") => Class::Date,
        (_, "datetime", "datetime") => Class::Datetime,
        (_, "datetime", "time") => Class::Time,
        (_, "datetime", "timedelta") => Class::Timedelta,
        (_, "decimal", "Decimal") => Class::Decimal,
        _ => {
            let class: String = format!("{module:.200}.{name:.200}").escape_debug().collect();
            return Err(Error::unsupported(format!(
                "the pickle names {class}, which is not plain data; nothing was run"
            )));
        }
    }))
}

/// Returns the value that calling `class` would give, without calling anything.
pub(crate) fn make<'a>(objects: &mut Objects<'a>, class: Value<'a>, arguments: Value<'a>) -> Result<Value<'a>> {
    let (Value::Class(class), Some(arguments)) = (class, objects.sequence(arguments)) else {
        return Err(malformed("it calls what is no class"));
    };
    let wrong = || malformed(&format!("a {class:?} has arguments that it cannot take"));
    let bytes = |value| objects.bytes(value).ok_or_else(wrong);
    let object = match (class, arguments) {
        (Class::Reconstruct, [Value::Class(Class::NdArray), ..]) => Object::Array(None),
        (Class::FromBuffer, &[data, dtype, shape, order]) if matches!(objects.name(order), Some("C" | "F")) => {
            Object::Array(Some(array(objects, shape, dtype, objects.name(order) == Some("F"), data)?))
        }
        (Class::FromBuffer, &[data, dtype, shape, order, axes]) if objects.name(order) == Some("K") => {
            let stored = array(objects, shape, dtype, false, data)?;
            let axes = self::shape(objects, axes).ok_or_else(wrong)?;
            objects.spend(stored.header.data_bytes())?;
            let (header, bytes) = transposed(&stored.header, bytes(data)?, &axes).ok_or_else(wrong)?;
            Object::Array(Some(Box::new(NdArray { header, data: objects.add(Object::Bytes(bytes)) })))
        }
        (Class::Scalar, &[dtype, data]) => match objects.dtype(dtype) {
            // It is Python's own float, so its NaN among text is a null too.
            Some(dtype) if *dtype == Dtype::scalar(Scalar::Float, 8) => {
                return Ok(Value::Float(f64::from_ne_bytes(bytes(data)?.try_into().map_err(|_| wrong())?)));
            }
            Some(dtype) if bytes(data)?.len() == dtype.item_size() => Object::Scalar(dtype.clone(), data),
            _ => return Err(wrong()),
        },
        (Class::Dtype, [Value::Class(Class::Record), ..]) => Object::Dtype(Dtype::scalar(Scalar::Void, 0)),
        (Class::Dtype, &[code, ..]) => {
            let code = objects.name(code).filter(|code| code.len() < 32).ok_or_else(wrong)?;
            Object::Dtype(descr::from_text(code)?)
        }
        (Class::StringDtype, _) => Object::Dtype(Dtype::scalar(Scalar::Object, 8)),
        (Class::NotATime, _) => return Ok(Value::None),
        (Class::Bytes, []) => return Ok(Value::Bytes(&[])),
        (Class::Bytes, &[content]) => return bytes(content).map(|_| content),
        (Class::Bytes | Class::Encode, &[text, codec]) if matches!(objects.name(codec), Some("latin1" | "latin-1")) => {
            let text = objects.name(text).ok_or_else(wrong)?;
            objects.spend(text.len())?;
            Object::Bytes(text.chars().map(u8::try_from).collect::<Result<_, _>>().map_err(|_| wrong())?)
        }
        (Class::Complex, &[Value::Float(real), Value::Float(imag)]) => return Ok(Value::Complex(real, imag)),
        (Class::Set, &[items]) => return objects.sequence(items).map(|_| items).ok_or_else(wrong),
        (Class::OrderedDict, []) | (Class::DefaultDict, [] | [Value::Class(_) | Value::None]) => {
            Object::Dict(Vec::new())
        }
        (Class::Counter, &[counts]) if matches!(objects.get(counts), Some(Object::Dict(_))) => return Ok(counts),
        (Class::Factory, _) => {
            return Err(Error::unsupported(
                "the pickle calls a built-in type, which is not plain data; nothing was run",
            ));
        }
        // Python 2 passes a list of pairs.
        (Class::OrderedDict, &[pairs]) => {
            let pairs = objects.sequence(pairs).ok_or_else(wrong)?;
            objects.spend(2 * size_of_val(pairs))?;
            let pairs = pairs.iter().map(|&pair| objects.sequence(pair).filter(|pair| pair.len() == 2));
            Object::Dict(pairs.collect::<Option<Vec<_>>>().ok_or_else(wrong)?.concat())
        }
        (Class::Date, &[state]) => return date(bytes(state)?).map(|days| Value::Date(days as i32)).ok_or_else(wrong),
        (Class::Time, &[state]) => return time(bytes(state)?).map(Value::Time).ok_or_else(wrong),
        (Class::Datetime, &[state]) => {
            let (day, clock) = bytes(state)?.split_at_checked(4).ok_or_else(wrong)?;
            return date(day)
                .zip(time(clock))
                .map(|(days, micros)| Value::Datetime(days * DAY + micros))
                .ok_or_else(wrong);
        }
        (Class::Timedelta, &[Value::Int(days), Value::Int(seconds), Value::Int(micros)]) => {
            let total = i128::from(days) * i128::from(DAY) + i128::from(seconds) * 1_000_000 + i128::from(micros);
            return total
                .try_into()
                .map(Value::Duration)
                .map_err(|_| Error::schema("a timedelta overflows Duration(us)"));
        }
        (Class::Decimal, &[Value::Text(digits) | Value::Ambiguous(digits)]) => return Ok(Value::Decimal(digits)),
        _ => return Err(wrong()),
    };
    Ok(objects.add(object))
}

/// Computes `np.transpose(array, axes)` in C order. Returns `None` unless `axes` has each axis once.
fn transposed(header: &Header, data: &[u8], axes: &[usize]) -> Option<(Header, Vec<u8>)> {
    let (shape, item_size) = (header.shape(), header.dtype().item_size());
    if axes.len() != shape.len() || !(0..shape.len()).all(|axis| axes.contains(&axis)) || header.dtype().has_objects() {
        return None;
    }
    let new_shape: Vec<_> = axes.iter().map(|&axis| shape[axis]).collect();
    let mut bytes = Vec::with_capacity(data.len());
    if !data.is_empty() {
        let strides: Vec<_> =
            axes.iter().map(|&axis| shape[axis + 1..].iter().product::<usize>() * item_size).collect();
        for item in 0..header.items() {
            let (mut rest, mut offset) = (item, 0);
            for (len, stride) in new_shape.iter().zip(&strides).rev() {
                (rest, offset) = (rest / len, offset + rest % len * stride);
            }
            bytes.extend_from_slice(&data[offset..offset + item_size]);
        }
    }
    Some((Header::new(header.dtype().clone(), &new_shape, Order::C).ok()?, bytes))
}

const DAY: i64 = 86_400_000_000;

fn date(state: &[u8]) -> Option<i64> {
    let &[high, low, month, day] = state else { return None };
    // The top bit of the month is the fold of a datetime, which means nothing without a time zone.
    Some(days_since_epoch(u16::from_be_bytes([high, low]).into(), (month & 0x7f).into(), day.into()) as i64)
}

fn time(state: &[u8]) -> Option<i64> {
    let &[hour, minute, second, a, b, c] = state else { return None };
    let seconds = i64::from(hour & 0x7f) * 3600 + i64::from(minute) * 60 + i64::from(second);
    Some(seconds * 1_000_000 + i64::from(u32::from_be_bytes([0, a, b, c]))).filter(|&micros| micros < DAY)
}

/// Fills in an array or a dtype, which a pickle first makes empty.
pub(crate) fn set_state<'a>(objects: &mut Objects<'a>, target: Value<'a>, state: Value<'a>) -> Result<()> {
    let filled = match (objects.get(target), objects.sequence(state)) {
        (Some(Object::Array(None)), Some(&[.., shape, dtype, is_fortran, data])) => Object::Array(Some(array(
            objects,
            shape,
            dtype,
            matches!(is_fortran, Value::Bool(true) | Value::Int(1)),
            data,
        )?)),
        (Some(Object::Dtype(bare)), Some(state)) => {
            let dtype =
                dtype(objects, bare, state).ok_or_else(|| malformed("a dtype has a state that it cannot take"))??;
            check_complexity(&dtype, &objects.limits)?;
            Object::Dtype(dtype)
        }
        _ => return Err(malformed("it sets the state of what has none")),
    };
    if let Some(object) = objects.get_mut(target) {
        *object = filled;
    }
    Ok(())
}

fn size(value: Value) -> Option<usize> {
    if let Value::Int(size) = value { size.try_into().ok() } else { None }
}

fn shape(objects: &Objects, value: Value) -> Option<Vec<usize>> {
    objects.sequence(value).filter(|axes| axes.len() <= 64)?.iter().map(|&len| size(len)).collect()
}

fn array<'a>(
    objects: &Objects<'a>,
    axes: Value,
    dtype: Value,
    is_fortran: bool,
    data: Value<'a>,
) -> Result<Box<NdArray<'a>>> {
    let (axes, dtype) =
        shape(objects, axes).zip(objects.dtype(dtype)).ok_or_else(|| malformed("an array has no shape or dtype"))?;
    // Walking a dtype costs as much as its parts, for each array that shares it.
    objects.spend(8 * (axes.len() + dtype.parts))?;
    let header = Header::new(dtype.clone(), &axes, if is_fortran { Order::Fortran } else { Order::C })?;
    let fits = if dtype.has_objects() {
        objects.sequence(data).is_some_and(|items| items.len() == header.items())
    } else {
        objects.bytes(data).is_some_and(|bytes| bytes.len() == header.data_bytes())
    };
    if fits { Ok(Box::new(NdArray { header, data })) } else { Err(malformed("an array's data does not fit its shape")) }
}

fn dtype<'a>(objects: &Objects<'a>, bare: &Dtype, state: &[Value<'a>]) -> Option<Result<Dtype>> {
    let &[_, order, sub_array, names, fields, item_size, ref more @ ..] = state else { return None };
    if let Some(&[base, axes]) = objects.sequence(sub_array) {
        return Some(objects.dtype(base)?.repeated(&shape(objects, axes)?));
    }
    if let (Some(names), Some(Object::Dict(fields))) = (objects.sequence(names), objects.get(fields)) {
        let name_bytes = names.iter().chain(fields).map(|&name| 64 + objects.name(name).map_or(0, str::len));
        if let Err(error) = name_bytes.into_iter().try_for_each(|bytes| objects.spend(bytes)) {
            return Some(Err(error));
        }
        let fields: foldhash::HashMap<_, _> = fields.chunks(2).map(|pair| (objects.name(pair[0]), pair[1])).collect();
        let member = |&name: &Value<'a>| {
            let name = objects.name(name)?;
            let &[dtype, offset, ..] = objects.sequence(*fields.get(&Some(name))?)? else { return None };
            Some(Member { name: name.into(), offset: size(offset)?, dtype: objects.dtype(dtype)?.clone() })
        };
        return Some(Dtype::record(names.iter().map(member).collect::<Option<_>>()?, size(item_size)?));
    }
    let step = || {
        let &[unit, multiple, ..] = objects.sequence(*objects.sequence(*more.get(2)?)?.get(1)?)? else { return None };
        TimeStep::new(objects.name(unit)?, size(multiple)?.try_into().ok()?)
    };
    let scalar = match bare.class()? {
        Scalar::Datetime(_) => Dtype::scalar(Scalar::Datetime(step()?), 8),
        Scalar::Timedelta(_) => Dtype::scalar(Scalar::Timedelta(step()?), 8),
        _ => bare.clone(),
    };
    Some(Ok(scalar.with_big_endian(objects.name(order)? == ">")))
}
