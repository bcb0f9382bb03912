//! Holds what a user sets on a builder, whatever the format. Using a builder never changes its settings.

use std::collections::HashSet;
use std::fmt;
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use super::error::Warning;
use super::limits::Limits;
use super::storage_options::StorageOptions;

pub(crate) type WarningHandler = Arc<dyn Fn(&Warning) + Send + Sync>;
pub(crate) type Interrupt = Arc<dyn Fn() -> bool + Send + Sync>;

#[derive(Clone, Default)]
pub(crate) struct Settings {
    pub limits: Limits,
    pub n_threads: Option<NonZeroUsize>,
    pub storage_options: Arc<StorageOptions>,
    /// These are the caller's own stores, by the URLs of their buckets.
    #[cfg(feature = "object-store")]
    pub object_stores: std::collections::BTreeMap<String, Arc<dyn object_store::ObjectStore>>,
    pub on_warning: Option<WarningHandler>,
    /// The thread that waits for results polls this.
    pub should_stop: Option<Interrupt>,
    /// This is asked once before a commit, for a front whose `should_stop` may answer from an earlier look.
    pub should_not_commit: Option<Interrupt>,
    #[cfg(test)]
    pub should_fail: Option<Interrupt>,
    pub meter: Option<Arc<Meter>>,
    /// The user vouches that no file changes, so formats may map them. No safe Rust call sets this.
    pub memory_map: bool,
}

#[cfg(feature = "cli")]
super::options::options! {
    /// The settings that Python and the command give by name.
    pub(crate) struct RunOptions {
        /// Settings for `s3://`, `gs://`, `az://`, `hf://` and `https://`, under the names that Polars takes.
        #[option(rust = "with_storage_options")]
        storage_options: Arc<StorageOptions>;

        /// How many threads work. Default: POLARS_MAX_THREADS, or one for each core.
        #[option(rust = "with_n_threads")]
        n_threads: Option<NonZeroUsize>;

        /// Bounds on what the input may ask for.
        #[option(rust = "with_limits")]
        limits: Limits;
    }
    setters: None
}

super::options::options! {
    /// Reads use the setting of the same name. These exist so that the formats which gain by it, and no others, accept it.
    #[derive(Copy)]
    pub(crate) struct MapOptions {
        /// Map local files, so that values are views of them. That holds for long bytes and text in plain TFRecord, and for
        /// NumPy's numbers if they are aligned, in C order and in the machine's byte order. Changing a file while rows from
        /// it live changes them, and cutting it ends the process.
        #[option(rust = "with_memory_map")]
        memory_map: bool;
    }
    setters: None
}

/// A front that shows progress has a run count its bytes of input here.
#[derive(Default)]
pub(crate) struct Meter {
    pub done: Arc<AtomicU64>,
    /// This is zero while it is unknown.
    pub total: AtomicU64,
}

impl Meter {
    pub fn set_total(&self, total: Option<u64>) {
        self.total.store(total.unwrap_or(0), Ordering::Relaxed);
    }
}

impl Settings {
    /// Moves the settings out of the options that Python or the command gave by name.
    #[cfg(feature = "cli")]
    pub fn take_from(mut self, options: &mut super::options::NamedOptions) -> super::error::Result<Self> {
        RunOptions { n_threads: self.n_threads, limits: self.limits, storage_options: self.storage_options } =
            options.take()?;
        // `memory_map` stays among the options, so that a format which cannot map files refuses it.
        self.memory_map = options.get("memory_map") == Some(&true.into());
        Ok(self)
    }

    pub fn threads(&self) -> usize {
        self.n_threads
            .or_else(|| std::env::var("POLARS_MAX_THREADS").ok()?.parse().ok())
            .or_else(|| std::thread::available_parallelism().ok())
            .map_or(1, NonZeroUsize::get)
    }

    /// Moves the secrets of a URL into `storage_options`, so that no message or file name can show them.
    pub fn redact(&mut self, path: &mut PathBuf) {
        Arc::make_mut(&mut self.storage_options).redact(path, &HashSet::new());
    }

    pub fn add_storage_options(&mut self, options: impl IntoIterator<Item = (impl Into<String>, impl Into<String>)>) {
        Arc::make_mut(&mut self.storage_options).extend(options);
    }
}

impl fmt::Debug for Settings {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Settings")
            .field("limits", &self.limits)
            .field("n_threads", &self.n_threads)
            .field("storage_options", &self.storage_options)
            .finish_non_exhaustive()
    }
}

/// Defines `with_warning_handler` for a builder that has a field `settings`.
macro_rules! warning_setter {
    () => {
        /// Passes each warning to `handler`, which may be called on any thread. By default warnings go to
        /// standard error.
        pub fn with_warning_handler(
            mut self,
            handler: impl Fn(&crate::base::error::Warning) + Send + Sync + 'static,
        ) -> Self {
            self.settings.on_warning = Some(std::sync::Arc::new(handler));
            self
        }
    };
}
pub(crate) use warning_setter;

/// Defines the setters for object stores for a builder that has a field `settings`.
macro_rules! storage_setter {
    () => {
        /// Adds settings for object stores, under the names that Polars and the object_store crate use.
        pub fn with_storage_options(
            mut self,
            options: impl IntoIterator<Item = (impl Into<String>, impl Into<String>)>,
        ) -> Self {
            self.settings.add_storage_options(options);
            self
        }

        /// Reaches the URLs that start with `bucket`, such as `s3://logs`, through a store of your own. Any scheme
        /// will do, and storage options do not apply to it.
        ///
        /// This is the way to sign in with a `CredentialProvider`. The store's requests run on shardframe's runtime.
        #[cfg(feature = "object-store")]
        pub fn with_object_store(mut self, bucket: &str, store: std::sync::Arc<dyn object_store::ObjectStore>) -> Self {
            self.settings.object_stores.insert(bucket.trim_end_matches('/').replacen("gcs://", "gs://", 1), store);
            self
        }
    };
}
pub(crate) use storage_setter;
