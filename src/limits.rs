//! Bounds on what an input may ask for.

use serde::{Deserialize, Serialize};

/// Bounds that are checked before anything is allocated.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Limits {
    pub(crate) max_record_bytes: u64,
    pub(crate) max_features: usize,
    pub(crate) max_nesting: usize,
}

impl Default for Limits {
    fn default() -> Self {
        Self { max_record_bytes: 1 << 30, max_features: 100_000, max_nesting: 64 }
    }
}

impl Limits {
    /// The largest record. The default is 1 GiB.
    pub fn with_max_record_bytes(mut self, bytes: u64) -> Self {
        self.max_record_bytes = bytes;
        self
    }

    /// The most distinct features in one dataset. The default is 100,000.
    pub fn with_max_features(mut self, features: usize) -> Self {
        self.max_features = features;
        self
    }

    /// The deepest nesting of values. The default is 64.
    pub fn with_max_nesting(mut self, depth: usize) -> Self {
        self.max_nesting = depth;
        self
    }
}
