//! Hands dense arrays to NumPy.

use std::hash::BuildHasher;
use std::sync::Mutex;

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef};
use arrow_buffer::{ArrowNativeType, ScalarBuffer};
use arrow_data::MAX_INLINE_VIEW_LEN;
use arrow_schema::DataType;
use foldhash::fast::FixedState;
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyDict, PyString};
use rust_numpy::{Element, PyArray1};

use super::call::to_python;
use crate::base::error::Error;
use crate::base::sync::lock;
use crate::columns::dtype;
use crate::numpy::dense::DenseArray;
use crate::numpy::time::NOT_A_TIME;

/// Categories repeat, and making an object costs more than decoding it. So short values share the objects of recent ones,
/// found by their views, which hold all their bytes. The lock is only taken with the GIL, so no fork finds it held.
type Recent = Mutex<Vec<Option<(u128, Py<PyAny>)>>>;

const RECENT_VALUES: usize = 8192;
static RECENT_TEXT: Recent = Mutex::new(Vec::new());
static RECENT_BYTES: Recent = Mutex::new(Vec::new());

/// Makes a dict of writable arrays. An array with no axes becomes a scalar.
pub(super) fn to_dict(py: Python, arrays: Vec<DenseArray>) -> PyResult<Bound<PyDict>> {
    let dict = PyDict::new(py);
    for DenseArray { name, shape, values } in arrays {
        dict.set_item(name, values.map(|values| to_numpy(py, values, &shape)).transpose()?)?;
    }
    Ok(dict)
}

fn to_numpy<'py>(py: Python<'py>, values: ArrayRef, shape: &[usize]) -> PyResult<Bound<'py, PyAny>> {
    use DataType::*;
    let times = |values: ArrayRef, name: String| {
        let ticks = match values.data_type() {
            Date32 => arrow_cast::cast(&values, &Int32).and_then(|days| arrow_cast::cast(&days, &Int64)),
            _ => arrow_cast::cast(&values, &Int64),
        };
        let ticks = ticks.map_err(|error| to_python(py, error.into()))?;
        let ticks = ticks.as_primitive::<arrow_array::types::Int64Type>().iter().map(|tick| tick.unwrap_or(NOT_A_TIME));
        shaped(py, ticks.collect(), shape)?.call_method1("view", (name,))
    };
    match values.data_type().clone() {
        Int8 => numbers::<i8>(py, values, shape),
        Int16 => numbers::<i16>(py, values, shape),
        Int32 => numbers::<i32>(py, values, shape),
        Int64 => numbers::<i64>(py, values, shape),
        UInt8 => numbers::<u8>(py, values, shape),
        UInt16 => numbers::<u16>(py, values, shape),
        UInt32 => numbers::<u32>(py, values, shape),
        UInt64 => numbers::<u64>(py, values, shape),
        Float16 => numbers::<half::f16>(py, values, shape),
        Float32 => numbers::<f32>(py, values, shape),
        Float64 => numbers::<f64>(py, values, shape),
        Boolean => shaped(py, values.as_boolean().values().iter().collect(), shape),
        Date32 => times(values, "M8[D]".into()),
        Date64 => times(values, "M8[ms]".into()),
        Timestamp(unit, _) => times(values, format!("M8[{}]", dtype::unit_name(&unit))),
        Duration(unit) => times(values, format!("m8[{}]", dtype::unit_name(&unit))),
        Utf8View => {
            let text = values.as_string_view();
            objects(py, text.views(), &RECENT_TEXT, |item| PyString::new(py, text.value(item)).into_any(), shape)
        }
        BinaryView => {
            let bytes = values.as_binary_view();
            objects(py, bytes.views(), &RECENT_BYTES, |item| PyBytes::new(py, bytes.value(item)).into_any(), shape)
        }
        other => Err(to_python(py, Error::schema(format!("NumPy has no dtype for {}", dtype::name(&other))))),
    }
}

/// NumPy takes the buffer over if nothing else has it, and otherwise gets a copy, since its arrays are writable.
fn numbers<'py, T: ArrowNativeType + Element>(
    py: Python<'py>,
    values: ArrayRef,
    shape: &[usize],
) -> PyResult<Bound<'py, PyAny>> {
    let buffer = values.to_data().buffers()[0].clone();
    drop(values);
    shaped(py, Vec::from(ScalarBuffer::<T>::from(buffer)), shape)
}

/// Text and bytes are Python's own, because NumPy's types for them drop zeros at the end.
fn objects<'py>(
    py: Python<'py>,
    views: &[u128],
    recent: &Recent,
    make: impl Fn(usize) -> Bound<'py, PyAny>,
    shape: &[usize],
) -> PyResult<Bound<'py, PyAny>> {
    if shape.is_empty() {
        return Ok(make(0));
    }
    let (hasher, mut recent) = (FixedState::default(), lock(recent));
    recent.resize_with(RECENT_VALUES, || None);
    let object = |(item, &view): (usize, &u128)| {
        if view as u32 > MAX_INLINE_VIEW_LEN {
            return make(item).unbind();
        }
        match &mut recent[hasher.hash_one(view) as usize % RECENT_VALUES] {
            Some((known, object)) if *known == view => object.clone_ref(py),
            slot => slot.insert((view, make(item).unbind())).1.clone_ref(py),
        }
    };
    let items = views.iter().enumerate().map(object).collect();
    drop(recent);
    shaped(py, items, shape)
}

fn shaped<'py, T: Element>(py: Python<'py>, items: Vec<T>, shape: &[usize]) -> PyResult<Bound<'py, PyAny>> {
    let flat = PyArray1::from_vec(py, items);
    match shape {
        [] => flat.as_any().get_item(0),
        [_] => Ok(flat.into_any()),
        _ => flat.as_any().call_method1("reshape", (shape,)),
    }
}
