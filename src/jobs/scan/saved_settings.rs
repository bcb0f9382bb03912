//! The settings that travel with a plan to other processes.

use std::collections::BTreeMap;
use std::hash::{BuildHasher, RandomState};
use std::num::NonZeroUsize;
use std::sync::{Arc, LazyLock};

use serde::{Deserialize, Serialize};

use crate::base::error::{Error, Result};
use crate::base::fork::{self, Global};
use crate::base::limits::Limits;
use crate::base::settings::Settings;
use crate::base::storage_options::StorageOptions;
use crate::io::storage;

/// This keeps the options that plans were serialized without. Only this process and its forks can put them back.
static WITHHELD: Global<BTreeMap<u64, Arc<StorageOptions>>> = Global::new(BTreeMap::new());
static TOKENS: LazyLock<RandomState> = LazyLock::new(RandomState::new);

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct SavedSettings {
    limits: Limits,
    n_threads: Option<NonZeroUsize>,
    pub storage_options: Arc<StorageOptions>,
    /// If secrets were left out of the storage options, this is their key in `WITHHELD`.
    pub withheld: Option<u64>,
    pub memory_map: bool,
}

impl SavedSettings {
    pub fn of(settings: &Settings) -> Self {
        let Settings { limits, n_threads, storage_options, memory_map, .. } = settings.clone();
        Self { limits, n_threads, storage_options, memory_map, withheld: None }
    }

    pub fn without_secrets(&self) -> Self {
        let public = Arc::new(self.storage_options.public());
        if public == self.storage_options {
            return self.clone();
        }
        let token = fork::held_off(|| TOKENS.hash_one(&self.storage_options));
        WITHHELD.with(|all| all.insert(token, Arc::clone(&self.storage_options)));
        Self { storage_options: public, withheld: Some(token), ..self.clone() }
    }

    /// Defaults to one thread, because Ray gives a task one core.
    #[cfg(feature = "python")]
    pub fn for_task(&self) -> Self {
        Self { n_threads: self.n_threads.or(NonZeroUsize::new(1)), ..self.clone() }
    }

    /// Joins these settings with the handlers of the process that runs the plan.
    pub fn restore(&self, handlers: Settings) -> Result<Settings> {
        let storage_options = match self.withheld.map(|token| WITHHELD.with(|all| all.get(&token).cloned())) {
            Some(Some(whole)) => whole,
            Some(None) if !storage::remote::has_variables_of_clouds() => {
                let error =
                    Error::invalid("a pickled scan has no secrets, and this process's environment has none either");
                return Err(error.with_hint("open the scan in this process, or set the store's environment variables"));
            }
            _ => Arc::clone(&self.storage_options),
        };
        let Self { limits, n_threads, memory_map, .. } = *self;
        Ok(Settings { limits, n_threads, storage_options, memory_map, ..handlers })
    }
}
