//! Asks the Python package for the credentials of a store.

use std::collections::BTreeMap;
use std::sync::Arc;

use pyo3::prelude::*;

use crate::base::error::{Error, ErrorKind, Result};
use crate::io::storage::remote::credentials::{FINDER, Found, Provider, Wanted};

pub(super) fn install() {
    FINDER.get_or_init(|| find);
}

fn in_python<T>(work: impl FnOnce(Python) -> PyResult<T>, kind: ErrorKind) -> Result<T> {
    let result = Python::try_attach(|py| work(py).map_err(|raised| raised.to_string()));
    result.unwrap_or_else(|| Err("the interpreter is exiting".into())).map_err(|reason| Error::new(kind, reason))
}

fn find(Wanted { url, token, profile, has_ambient_secret, options }: Wanted) -> Result<Found> {
    let ask = |py: Python| {
        let found = py
            .import("shardframe._credentials")?
            .call_method1("find", (url, token, profile, has_ambient_secret, options.clone()))?;
        found.extract::<(Option<Py<PyAny>>, BTreeMap<String, String>)>()
    };
    let (function, added) =
        in_python(ask, ErrorKind::InvalidArgument).map_err(|error| error.about("signing in failed"))?;
    let provider = function.map(|function| -> Provider {
        Arc::new(move || in_python(|py| function.bind(py).call0()?.extract(), ErrorKind::Handler))
    });
    Ok((provider, added.into_iter().collect()))
}
