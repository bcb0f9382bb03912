//! Makes predicates of Python functions from a table to a frame of one Boolean column.

use std::sync::{Arc, Mutex};

use arrow_array::cast::AsArray;
use arrow_array::{BooleanArray, RecordBatch};
use arrow_buffer::BooleanBuffer;
use arrow_select::concat::concat_batches;
use pyo3::prelude::*;

use super::capsules::Table;
use super::stream::ArrowStream;
use crate::base::context::Context;
use crate::base::error::{Error, ErrorKind, Result};
use crate::base::sync::lock;
use crate::columns::polars_types::Adapter;
use crate::jobs::scan::Predicate;

/// The function may also give `None`, which lets all rows pass.
fn call(function: &Py<PyAny>, batch: &RecordBatch) -> Result<BooleanArray> {
    let table = Table { schema: batch.schema(), batches: vec![batch.clone()] };
    let call = |py: Python| {
        let mask = function.bind(py).call1((table,))?;
        if mask.is_none() { Ok(None) } else { ArrowStream::new(&mask).map(Some) }
    };
    let Some(mut stream) = Python::attach(call).map_err(|raised: PyErr| std::io::Error::other(raised))? else {
        return Ok(BooleanArray::new(BooleanBuffer::new_set(batch.num_rows()), None));
    };
    let (schema, masks) = (stream.schema.clone(), std::iter::from_fn(|| stream.next()).collect::<Result<Vec<_>, _>>()?);
    let mask = concat_batches(&schema, &masks)?.columns().first().and_then(|mask| mask.as_boolean_opt().cloned());
    mask.ok_or_else(|| Error::invalid("a filter must be Boolean"))
}

/// Makes a predicate that only spares work, since Polars filters the rows again.
pub(super) fn hint(columns: Vec<String>, function: Py<PyAny>) -> Predicate {
    Predicate { columns, test: Arc::new(move |batch| call(&function, batch)), is_hint: true }
}

/// Holds the function of a conversion's filter, which the threads of the encoder call.
///
/// Those may outlive a conversion that fails. Dropping this waits for a call that is running and refuses later ones, so
/// that no thread is inside the interpreter when that ends. It must be dropped while detached.
#[derive(Default)]
pub(super) struct Filter(Arc<Mutex<Option<Py<PyAny>>>>);

impl Filter {
    pub fn predicate(&self, (columns, function): (Vec<String>, Py<PyAny>)) -> Predicate {
        *lock(&self.0) = Some(function);
        let function = Arc::clone(&self.0);
        let test = move |batch: &RecordBatch| {
            let adapter = Adapter::new(&batch.schema(), &Context::default())?;
            let adapted = adapter.map(|adapter| adapter.adapt(batch)).transpose()?;
            let function = lock(&function);
            call(
                function.as_ref().ok_or_else(|| Error::new(ErrorKind::Interrupted, "interrupted"))?,
                adapted.as_ref().unwrap_or(batch),
            )
        };
        Predicate { columns, test: Arc::new(test), is_hint: false }
    }
}

impl Drop for Filter {
    fn drop(&mut self) {
        lock(&self.0).take();
    }
}
