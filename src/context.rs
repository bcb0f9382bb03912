//! What every layer of a job shares: limits, threads, and the way back to the caller.

use std::collections::HashSet;
use std::fmt;
use std::io::Write;
use std::num::NonZeroUsize;
use std::sync::atomic::AtomicU64;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use crate::error::{Error, ErrorKind, Result, Warning};
use crate::limits::Limits;

/// How often a thread that waits asks whether to stop.
pub(crate) const INTERRUPT_POLL: std::time::Duration = std::time::Duration::from_millis(50);

type WarningHandler = dyn Fn(&Warning) + Send + Sync;

#[derive(Clone, Default)]
pub(crate) struct Context {
    pub limits: Limits,
    pub n_threads: Option<NonZeroUsize>,
    pub on_warning: Option<Arc<WarningHandler>>,
    /// Polled on the thread that waits for results.
    pub should_stop: Option<Arc<dyn Fn() -> bool + Send + Sync>>,
    /// Bytes taken from inputs, before decompression.
    pub bytes_read: Arc<AtomicU64>,
    pub warned: Arc<Mutex<HashSet<Warning>>>,
}

impl Context {
    /// Takes `n_threads` and `limits` out of options by name.
    #[cfg(feature = "cli")]
    pub fn configure(&mut self, options: &mut crate::options::Options) -> Result<()> {
        #[derive(Default, serde::Serialize, serde::Deserialize)]
        #[serde(default)]
        struct Resources {
            n_threads: Option<NonZeroUsize>,
            limits: Limits,
        }
        Resources { n_threads: self.n_threads, limits: self.limits } = options.take()?;
        Ok(())
    }

    pub fn threads(&self) -> usize {
        self.n_threads
            .or_else(|| std::env::var("POLARS_MAX_THREADS").ok()?.parse().ok())
            .or_else(|| std::thread::available_parallelism().ok())
            .map_or(1, NonZeroUsize::get)
    }

    /// Reports each distinct warning once.
    pub fn warn(&self, message: impl Into<String>) {
        let warning = Warning(message.into());
        if !lock(&self.warned).insert(warning.clone()) {
            return;
        }
        match &self.on_warning {
            Some(handler) => handler(&warning),
            None => drop(writeln!(std::io::stderr(), "shardframe: warning: {warning}")),
        }
    }

    pub fn check_interrupt(&self) -> Result<()> {
        match &self.should_stop {
            Some(should_stop) if should_stop() => Err(Error::new(ErrorKind::Interrupted, "interrupted")),
            _ => Ok(()),
        }
    }
}

impl fmt::Debug for Context {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Context")
            .field("limits", &self.limits)
            .field("n_threads", &self.n_threads)
            .finish_non_exhaustive()
    }
}

/// The setter that all builders share, over their field `context`.
macro_rules! warning_setter {
    () => {
        /// Takes the warnings, on any thread. By default they go to standard error.
        pub fn with_warning_handler(mut self, handler: impl Fn(&crate::Warning) + Send + Sync + 'static) -> Self {
            self.context.on_warning = Some(std::sync::Arc::new(handler));
            self
        }
    };
}
pub(crate) use warning_setter;

/// Locks without passing on a panic: a worker's panic already reaches the caller as an error.
pub(crate) fn lock<T: ?Sized>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
