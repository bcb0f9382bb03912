//! Bounds the memory that an input may ask for.

use std::fmt;

use super::error::{Error, Result};
use super::hint;
use crate::base::options::options;

/// Any input may grow to this many times its size before `max_expansion_bytes` counts.
const FREE_EXPANSION: u64 = 64;
const MAX_TYPE_DEPTH: usize = 128;

options! {
    /// Limits bound what an input may ask for, and are checked before anything is allocated.
    ///
    /// A read that exceeds a limit fails with an error that names the limit.
    #[derive(Copy, PartialEq, Eq)]
    #[serde(deny_unknown_fields)]
    pub struct Limits {
        /// The largest record, row of an array, or pickled npz member. Default: 1 GiB.
        pub(crate) max_record_bytes: u64 = 1 << 30, with_max_record_bytes(bytes: u64);

        /// The most distinct features, fields or members in one dataset. Default: 100000.
        pub(crate) max_features: usize = 100_000, with_max_features(features: usize);

        /// The deepest nesting of values. Default: 64.
        pub(crate) max_nesting: usize = 64, with_max_nesting(depth: usize);

        /// The largest npy header. Default: 16 MiB.
        pub(crate) max_header_bytes: usize = 16 << 20, with_max_header_bytes(bytes: usize);

        /// How far values may expand beyond 64 times their stored size, as when a pickle refers to one object many
        /// times. Default: 1 GiB.
        pub(crate) max_expansion_bytes: u64 = 1 << 30, with_max_expansion_bytes(bytes: u64);
    }
    setters: Self
}

impl Limits {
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

    /// Arrow handles nested types by recursion, so no setting lets them be deeper than this.
    fn deepest_type(&self) -> usize {
        self.max_nesting.min(MAX_TYPE_DEPTH)
    }

    pub(crate) fn check_nesting(&self, depth: usize) -> Result<()> {
        if depth <= self.deepest_type() {
            return Ok(());
        }
        let error = Error::unsupported(format!("a column is nested more than {} deep", self.deepest_type()));
        Err(if self.max_nesting < MAX_TYPE_DEPTH { error.with_hint(hint::limit("max_nesting")) } else { error })
    }

    pub(crate) fn check_features(&self, count: usize, noun: &str) -> Result<()> {
        if count > self.max_features {
            let message = format!("there are more than {} {noun}", self.max_features);
            return Err(Error::unsupported(message).with_hint(hint::limit("max_features")));
        }
        Ok(())
    }
}
