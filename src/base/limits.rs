//! Bounds the memory that an input may ask for.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::error::{Error, Result};
use super::hint;

/// Any input may grow to this many times its size before `max_expansion_bytes` counts.
const FREE_EXPANSION: u64 = 64;

/// Limits bound what an input may ask for, and are checked before anything is allocated.
///
/// A read that exceeds a limit fails with an error that names the limit.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Limits {
    pub(crate) max_record_bytes: u64,
    pub(crate) max_features: usize,
    pub(crate) max_nesting: usize,
    pub(crate) max_header_bytes: usize,
    pub(crate) max_expansion_bytes: u64,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            max_record_bytes: 1 << 30,
            max_features: 100_000,
            max_nesting: 64,
            max_header_bytes: 16 << 20,
            max_expansion_bytes: 1 << 30,
        }
    }
}

impl Limits {
    /// Sets the largest size of a record, a row of an array, or a pickled npz member. The default is 1 GiB.
    pub fn with_max_record_bytes(mut self, bytes: u64) -> Self {
        self.max_record_bytes = bytes;
        self
    }

    /// Sets the largest number of distinct features, fields or members in one dataset. The default is 100,000.
    pub fn with_max_features(mut self, features: usize) -> Self {
        self.max_features = features;
        self
    }

    /// Sets how deeply values may be nested. The default is 64.
    pub fn with_max_nesting(mut self, depth: usize) -> Self {
        self.max_nesting = depth;
        self
    }

    /// Sets the largest size of an npy header. The default is 16 MiB.
    pub fn with_max_header_bytes(mut self, bytes: usize) -> Self {
        self.max_header_bytes = bytes;
        self
    }

    /// Sets how far values may expand beyond 64 times their stored size, as when a pickle refers to one object many
    /// times. The default is 1 GiB.
    pub fn with_max_expansion_bytes(mut self, bytes: u64) -> Self {
        self.max_expansion_bytes = bytes;
        self
    }

    pub(crate) fn allowed_expansion(&self, stored: usize) -> usize {
        let allowed = (stored as u64).saturating_mul(FREE_EXPANSION).saturating_add(self.max_expansion_bytes);
        allowed.try_into().unwrap_or(usize::MAX)
    }

    pub(crate) fn check_expansion(&self, decoded: usize, stored: usize, subject: impl fmt::Display) -> Result<()> {
        let allowed = self.allowed_expansion(stored);
        if decoded > allowed {
            let message = format!("{subject} would expand {stored} bytes to more than {allowed}");
            return Err(Error::unsupported(message).with_hint(hint::limit("max_expansion_bytes")));
        }
        Ok(())
    }

    pub(crate) fn check_features(&self, count: usize, noun: &str) -> Result<()> {
        if count > self.max_features {
            let message = format!("there are more than {} {noun}", self.max_features);
            return Err(Error::unsupported(message).with_hint(hint::limit("max_features")));
        }
        Ok(())
    }
}
