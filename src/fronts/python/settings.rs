//! The part of a context that travels with a plan to other processes.

use std::collections::BTreeMap;
use std::hash::{BuildHasher, RandomState};
use std::num::NonZeroUsize;
use std::sync::{Arc, LazyLock, Mutex};

use serde::{Deserialize, Serialize};

use crate::base::context::{Context, lock};
use crate::base::error::{Error, Result};
use crate::base::limits::Limits;
use crate::base::storage_options::StorageOptions;
use crate::io::storage;

/// The options that pickles were made without. Only this process and its forks can put them back.
static WITHHELD: Mutex<BTreeMap<u64, Arc<StorageOptions>>> = Mutex::new(BTreeMap::new());
static TOKENS: LazyLock<RandomState> = LazyLock::new(RandomState::new);

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Settings {
    limits: Limits,
    n_threads: Option<NonZeroUsize>,
    storage_options: Arc<StorageOptions>,
    withheld: Option<u64>,
}

impl Settings {
    pub fn of(context: &Context) -> Self {
        let Context { limits, n_threads, storage_options, .. } = context.clone();
        Self { limits, n_threads, storage_options, withheld: None }
    }

    pub fn without_secrets(&self) -> Self {
        let public = Arc::new(self.storage_options.public());
        if public == self.storage_options {
            return self.clone();
        }
        let token = TOKENS.hash_one(&self.storage_options);
        lock(&WITHHELD).insert(token, Arc::clone(&self.storage_options));
        Self { storage_options: public, withheld: Some(token), ..self.clone() }
    }

    /// Ray gives a task one core.
    pub fn for_task(&self) -> Self {
        Self { n_threads: self.n_threads.or(NonZeroUsize::new(1)), ..self.clone() }
    }

    pub fn apply(&self, context: Context) -> Result<Context> {
        let storage_options = match self.withheld.map(|token| lock(&WITHHELD).get(&token).cloned()) {
            Some(Some(whole)) => whole,
            Some(None) if storage::remote::environment().is_empty() => {
                return Err(Error::invalid(
                    "a pickled scan has no secrets, and this process's environment has none either",
                )
                .with_hint("open the scan in this process, or set the store's environment variables"));
            }
            _ => Arc::clone(&self.storage_options),
        };
        Ok(Context { limits: self.limits, n_threads: self.n_threads, storage_options, ..context })
    }
}
