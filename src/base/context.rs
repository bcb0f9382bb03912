//! Holds the state of one run: what it has read, listed and warned of. Every public call starts a new run.

use std::any::Any;
use std::collections::HashSet;
use std::io::Write;
use std::num::NonZeroUsize;
use std::ops::Deref;
use std::sync::atomic::AtomicU64;
use std::sync::{Arc, Mutex, OnceLock};
use std::time::{Duration, Instant};

use super::error::{Error, ErrorKind, Result, Warning};
use super::settings::{Interrupt, Settings};
use super::sync::{Permit, ThreadBudget, lock};

/// A waiting thread checks for an interrupt at this interval.
pub(crate) const INTERRUPT_POLL: Duration = Duration::from_millis(50);

/// A context holds the settings and the state of a run. Clones belong to the same run.
#[derive(Clone, Default)]
pub(crate) struct Context {
    settings: Settings,
    /// This counts the bytes read from inputs, before decompression.
    pub bytes_read: Arc<AtomicU64>,
    warned: Arc<Mutex<HashSet<Warning>>>,
    /// The storage layer keeps what it has listed here. This layer does not know its type.
    #[cfg_attr(not(feature = "object-store"), expect(dead_code))]
    listings: Arc<OnceLock<Box<dyn Any + Send + Sync>>>,
    /// It keeps its connections here, so that each run signs in anew.
    #[cfg_attr(not(feature = "object-store"), expect(dead_code))]
    connections: Arc<OnceLock<Box<dyn Any + Send + Sync>>>,
    budget: Option<Arc<ThreadBudget>>,
    /// Finding the default reads several files of the system, which takes longer than reading a row.
    default_threads: Arc<OnceLock<usize>>,
}

impl Deref for Context {
    type Target = Settings;

    fn deref(&self) -> &Settings {
        &self.settings
    }
}

impl Context {
    pub fn new(settings: &Settings) -> Self {
        let bytes_read = settings.meter.as_ref().map(|meter| Arc::clone(&meter.done)).unwrap_or_default();
        Self { settings: settings.clone(), bytes_read, ..Self::default() }
    }

    pub fn threads(&self) -> usize {
        self.n_threads.map_or_else(|| *self.default_threads.get_or_init(|| self.settings.threads()), NonZeroUsize::get)
    }

    /// Continues the run with changed settings.
    pub fn with_settings(&self, change: impl FnOnce(&mut Settings)) -> Self {
        let mut context = self.clone();
        change(&mut context.settings);
        context
    }

    /// Returns a context for workers, since only the calling thread may ask whether to stop.
    pub fn uninterrupted(&self) -> Self {
        self.with_settings(|settings| (settings.should_stop, settings.should_not_commit) = (None, None))
    }

    pub fn with_interrupt(&self, should_stop: impl Fn() -> bool + Send + Sync + 'static) -> Self {
        self.with_settings(|settings| settings.should_stop = Some(Arc::new(should_stop)))
    }

    /// Returns a context that heeds an interrupt only after some time, for work that should not be left half done.
    pub fn with_grace(&self, grace: Duration) -> Self {
        let (start, outer) = (Instant::now(), self.clone());
        self.uninterrupted().with_interrupt(move || start.elapsed() > grace && outer.check_interrupt().is_err())
    }

    /// Sends all warnings to `handler`, including those that the run has already given.
    pub fn with_warning_handler(&self, handler: impl Fn(&Warning) + Send + Sync + 'static) -> Self {
        Self { warned: Arc::default(), ..self.with_settings(|settings| settings.on_warning = Some(Arc::new(handler))) }
    }

    pub fn with_max_threads(&self, most: usize) -> Self {
        if most >= self.threads() {
            return self.clone();
        }
        let threads = NonZeroUsize::new(most.max(1));
        self.with_settings(|settings| settings.n_threads = threads)
    }

    /// Adds threads for work that mostly waits for a store, unless the user has given their number.
    pub fn for_waiting(&self, is_remote: bool) -> Self {
        if !is_remote || self.n_threads.is_some() {
            return self.clone();
        }
        let threads = NonZeroUsize::new((8 * self.threads()).min(32).max(self.threads()));
        self.with_settings(|settings| settings.n_threads = threads)
    }

    /// Makes all stages that share the result run on [`threads`](Settings::threads) threads together.
    pub fn with_thread_budget(&self) -> Self {
        Self { budget: Some(Arc::new(ThreadBudget::new(self.threads()))), ..self.clone() }
    }

    /// Returns a context for a stage that waits for input or for another stage, and so must hold no permit.
    pub fn without_thread_budget(&self) -> Self {
        Self { budget: None, ..self.clone() }
    }

    /// Waits until the budget, if there is one, lets one more thread compute.
    pub fn permit(&self) -> Option<Permit<'_>> {
        self.budget.as_ref().map(|budget| budget.acquire())
    }

    /// Returns a permit if there is a budget, and it has one to spare.
    pub fn spare_permit(&self) -> Option<Permit<'_>> {
        self.budget.as_ref()?.spare()
    }

    /// Returns a context whose reads do not count toward the progress of this one.
    pub fn counting_apart(&self) -> Self {
        Self { bytes_read: Arc::default(), ..self.clone() }
    }

    /// Returns a context that asks a store again, instead of relying on what the run has listed.
    pub fn without_listings(&self) -> Self {
        Self { listings: Arc::default(), ..self.clone() }
    }

    #[cfg(feature = "object-store")]
    pub fn listings<T: Any + Default + Send + Sync>(&self) -> &T {
        self.listings.get_or_init(|| Box::new(T::default())).downcast_ref().expect("listings have one type")
    }

    #[cfg(feature = "object-store")]
    pub fn connections<T: Any + Default + Send + Sync>(&self) -> &T {
        self.connections.get_or_init(|| Box::new(T::default())).downcast_ref().expect("connections have one type")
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

    /// Reports only the first warning of a run that has this topic.
    pub fn warn_once(&self, topic: &str, message: impl FnOnce() -> String) {
        if lock(&self.warned).insert(Warning(topic.into())) {
            self.warn(message());
        }
    }

    pub fn warnings(&self) -> Vec<String> {
        lock(&self.warned).iter().map(ToString::to_string).collect()
    }

    /// Keeps the run from repeating warnings that the user has seen.
    pub fn suppress(&self, warnings: &[String]) {
        lock(&self.warned).extend(warnings.iter().cloned().map(Warning));
    }

    pub fn check_interrupt(&self) -> Result<()> {
        ask(&self.should_stop)
    }

    /// Every change to a folder starts with this, so that tests can make any one of them fail.
    pub fn fail_point(&self) -> Result<()> {
        #[cfg(test)]
        if self.should_fail.as_ref().is_some_and(|should_fail| should_fail()) {
            return Err(std::io::Error::other("a planned failure").into());
        }
        Ok(())
    }

    /// Looks for an interrupt once more. Ctrl-C also ends whatever feeds a pipe, so the rows may be only a part.
    pub fn check_before_commit(&self) -> Result<()> {
        ask(&self.should_not_commit).and_then(|()| self.check_interrupt())
    }
}

fn ask(should_stop: &Option<Interrupt>) -> Result<()> {
    match should_stop {
        Some(should_stop) if should_stop() => Err(Error::new(ErrorKind::Interrupted, "interrupted")),
        _ => Ok(()),
    }
}
