//! Runs the core without the GIL, and brings its warnings, errors and Ctrl-C to Python.

use std::sync::atomic::Ordering;
use std::sync::{Arc, Mutex};
use std::thread::ThreadId;
use std::time::{Duration, Instant};

use pyo3::exceptions::{
    PyFileExistsError, PyFileNotFoundError, PyKeyboardInterrupt, PyOSError, PyPermissionError, PyValueError,
};
use pyo3::prelude::*;

use crate::base::error::{Error, ErrorKind, Result};
use crate::base::options::NamedOptions;
use crate::base::settings::{Meter, Settings};
use crate::base::sync::lock;

/// Taking the GIL can cost a switch interval, so signals are not looked for at every batch.
const SIGNAL_POLL: Duration = Duration::from_millis(100);

/// One call from Python, or one stream of batches.
#[derive(Clone)]
pub(super) struct Call(Arc<Shared>);

struct Shared {
    /// Only Python's main thread gets signals.
    main_thread: Option<ThreadId>,
    last_poll: Mutex<Instant>,
    /// This holds the exception that a signal handler or a warning raised.
    raised: Mutex<Option<PyErr>>,
    /// Workers never take the GIL, so their warnings wait here.
    warnings: Mutex<Vec<String>>,
    /// A call that may run long has a line of progress, which is redrawn whenever signals are looked for.
    progress: Option<(Py<PyAny>, Arc<Meter>)>,
}

impl Call {
    pub fn new(py: Python) -> PyResult<Self> {
        Self::with_line(py, None)
    }

    /// `activity` and `unit` say what the call does and counts, as "Reading" and "bytes" do.
    pub fn with_progress(py: Python, activity: &str, unit: &str) -> PyResult<Self> {
        let line = py.import("shardframe._progress")?.call_method1("start", (activity, unit))?;
        Self::with_line(py, (!line.is_none()).then(|| line.unbind()))
    }

    pub fn meter(&self) -> Option<Arc<Meter>> {
        self.0.progress.as_ref().map(|(_, meter)| Arc::clone(meter))
    }

    fn clear_progress(&self, py: Python) -> PyResult<()> {
        self.0.progress.iter().try_for_each(|(line, _)| line.call_method0(py, "clear").map(drop))
    }

    fn with_line(py: Python, line: Option<Py<PyAny>>) -> PyResult<Self> {
        let threading = py.import("threading")?;
        let is_main =
            threading.call_method0("main_thread")?.getattr("ident")?.eq(threading.call_method0("get_ident")?)?;
        Ok(Self(Arc::new(Shared {
            main_thread: is_main.then(|| std::thread::current().id()),
            last_poll: Mutex::new(Instant::now()),
            raised: Mutex::default(),
            warnings: Mutex::default(),
            progress: line.map(|line| (line, Arc::default())),
        })))
    }

    /// Returns the default settings, with handlers that bring warnings and Ctrl-C to Python.
    pub fn handlers(&self) -> Settings {
        let [for_warnings, for_signals, for_commits] = [(); 3].map(|()| self.clone());
        Settings {
            on_warning: Some(Arc::new(move |warning| lock(&for_warnings.0.warnings).push(warning.to_string()))),
            should_stop: Some(Arc::new(move || for_signals.is_interrupted(SIGNAL_POLL))),
            should_not_commit: Some(Arc::new(move || for_commits.is_interrupted(Duration::ZERO))),
            meter: self.meter(),
            ..Settings::default()
        }
    }

    /// Returns settings like those of [`handlers`](Self::handlers), for a call that may run long. A warning on the
    /// calling thread, which does the planning, is shown at once. If a filter makes it an error, the work stops.
    pub fn prompt_handlers(&self) -> Settings {
        let (call, caller) = (self.clone(), std::thread::current().id());
        let on_warning = move |warning: &crate::base::error::Warning| {
            lock(&call.0.warnings).push(warning.to_string());
            if std::thread::current().id() == caller
                && let Err(raised) = Python::attach(|py| call.emit_warnings(py))
            {
                lock(&call.0.raised).get_or_insert(raised);
            }
        };
        Settings { on_warning: Some(Arc::new(on_warning)), ..self.handlers() }
    }

    pub fn run<T: Send>(&self, py: Python, work: impl FnOnce() -> Result<T> + Send) -> PyResult<T> {
        let result = py.detach(work);
        let raised = lock(&self.0.raised).take();
        self.clear_progress(py)?;
        self.emit_warnings(py)?;
        match raised {
            Some(error) => Err(error),
            None => result.map_err(|error| to_python(py, error)),
        }
    }

    pub fn has_warnings(&self) -> bool {
        !lock(&self.0.warnings).is_empty()
    }

    /// Issues the waiting warnings in Python. It fails if a filter turns them into errors.
    pub fn emit_warnings(&self, py: Python) -> PyResult<()> {
        let warnings = std::mem::take(&mut *lock(&self.0.warnings));
        if !warnings.is_empty() {
            self.clear_progress(py)?;
        }
        warnings
            .into_iter()
            .try_for_each(|message| py.import("shardframe._errors")?.call_method1("warn", (message,)).map(drop))
    }

    pub fn show_progress(&self, py: Python) -> PyResult<()> {
        let Some((line, meter)) = &self.0.progress else { return Ok(()) };
        line.call_method1(py, "show", (meter.done.load(Ordering::Relaxed), meter.total.load(Ordering::Relaxed)))
            .map(drop)
    }

    /// Looks for signals, unless the last look was less than `interval` ago.
    fn is_interrupted(&self, interval: Duration) -> bool {
        if lock(&self.0.raised).is_some() {
            return true;
        }
        if self.0.main_thread != Some(std::thread::current().id()) || lock(&self.0.last_poll).elapsed() < interval {
            return false;
        }
        let raised = Python::attach(|py| py.check_signals().and_then(|()| self.show_progress(py))).err();
        *lock(&self.0.last_poll) = Instant::now();
        let Some(error) = raised else { return false };
        *lock(&self.0.raised) = Some(error);
        true
    }
}

pub(super) fn to_python(py: Python, error: Error) -> PyErr {
    let message = error.to_string();
    let class = match error.kind() {
        ErrorKind::CorruptData => "CorruptDataError",
        ErrorKind::Schema => "SchemaError",
        ErrorKind::Unsupported => "UnsupportedError",
        ErrorKind::Handler | ErrorKind::Internal => "ShardframeError",
        ErrorKind::NotFound => return PyFileNotFoundError::new_err(message),
        ErrorKind::AlreadyExists => return PyFileExistsError::new_err(message),
        ErrorKind::InvalidArgument => return PyValueError::new_err(message),
        ErrorKind::Interrupted => return PyKeyboardInterrupt::new_err(()),
        ErrorKind::Io => {
            let cause = std::error::Error::source(&error).and_then(|cause| cause.downcast_ref::<std::io::Error>());
            if let Some(raised) = cause.and_then(|cause| cause.get_ref()?.downcast_ref::<PyErr>()) {
                return raised.clone_ref(py);
            }
            if error.is_denied() && cause.is_none_or(|cause| cause.raw_os_error().is_none()) {
                return PyPermissionError::new_err(message);
            }
            // With a number, Python picks the subclass, such as PermissionError.
            return match cause.and_then(std::io::Error::raw_os_error) {
                Some(number) if cfg!(unix) => PyOSError::new_err((number, message)),
                _ => PyOSError::new_err(message),
            };
        }
    };
    let raise = || {
        py.import("shardframe._errors")?.getattr(class)?.call1((message, error.file(), error.record(), error.offset()))
    };
    raise().map_or_else(|failure| failure, PyErr::from_value)
}

pub(super) fn to_json(value: &impl serde::Serialize) -> Result<String> {
    serde_json::to_string(value).map_err(|error| Error::unsupported(error.to_string()))
}

pub(super) fn parse_options(json: &str) -> Result<NamedOptions> {
    serde_json::from_str(json).map_err(|error| Error::invalid(format!("the options are not valid: {error}")))
}
