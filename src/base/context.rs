//! What every layer of a job shares: limits, threads, and the way back to the caller.

use std::collections::HashSet;
use std::fmt;
use std::io::Write;
use std::num::NonZeroUsize;
use std::sync::atomic::AtomicU64;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use super::error::{Error, ErrorKind, Result, Warning};
use super::limits::Limits;
use super::storage_options::StorageOptions;
use crate::io::storage::remote;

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
    pub storage_options: Arc<StorageOptions>,
    pub seen: Arc<Mutex<remote::Seen>>,
}

impl Context {
    /// Takes `n_threads`, `limits` and `storage_options` out of options by name.
    #[cfg(feature = "cli")]
    pub fn configure(&mut self, options: &mut crate::base::options::Options) -> Result<()> {
        #[derive(Default, serde::Serialize, serde::Deserialize)]
        #[serde(default)]
        struct Resources {
            n_threads: Option<NonZeroUsize>,
            limits: Limits,
            storage_options: Arc<StorageOptions>,
        }
        Resources { n_threads: self.n_threads, limits: self.limits, storage_options: self.storage_options } =
            options.take()?;
        Ok(())
    }

    /// The same settings, with nothing yet read, listed or warned of. Every public call starts with this,
    /// or a builder that is used twice would keep quiet the second time.
    pub fn new_run(&self) -> Self {
        Self { bytes_read: Arc::default(), warned: Arc::default(), seen: Arc::default(), ..self.clone() }
    }

    /// With no more than `most` threads.
    pub fn with_at_most(&self, most: usize) -> Self {
        Self { n_threads: NonZeroUsize::new(self.threads().min(most).max(1)), ..self.clone() }
    }

    pub fn threads(&self) -> usize {
        self.n_threads
            .or_else(|| std::env::var("POLARS_MAX_THREADS").ok()?.parse().ok())
            .or_else(|| std::thread::available_parallelism().ok())
            .map_or(1, NonZeroUsize::get)
    }

    /// With more threads if some of them will wait for a store, unless their number was given.
    pub fn for_waiting(&self, is_remote: bool) -> Self {
        let more = NonZeroUsize::new((4 * self.threads()).min(32).max(self.threads())).filter(|_| is_remote);
        Self { n_threads: self.n_threads.or(more), ..self.clone() }
    }

    pub fn forget_listings(&self) {
        *lock(&self.seen) = remote::Seen::default();
    }

    /// Moves the secrets of a URL to `storage_options`.
    pub fn conceal(&mut self, path: &mut std::path::PathBuf) {
        Arc::make_mut(&mut self.storage_options).conceal(path, &HashSet::new());
    }

    /// Reports each distinct warning once in a run.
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
            .field("storage_options", &self.storage_options)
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

macro_rules! storage_setter {
    () => {
        /// Adds settings for object stores, under the names that Polars and the object_store crate use.
        pub fn with_storage_options(
            mut self,
            options: impl IntoIterator<Item = (impl Into<String>, impl Into<String>)>,
        ) -> Self {
            std::sync::Arc::make_mut(&mut self.context.storage_options).extend(options);
            self
        }
    };
}
pub(crate) use storage_setter;

/// Locks without passing on a panic: a worker's panic already reaches the caller as an error.
pub(crate) fn lock<T: ?Sized>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
