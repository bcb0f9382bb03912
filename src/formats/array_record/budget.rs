//! Bounds what one chunk may expand to.

use super::codec::{Compressed, Decompressor};
use crate::base::error::{Error, Result};
use crate::base::hint;
use crate::base::limits::Limits;

/// Counts what one chunk expands to, and refuses it before that exceeds the limits.
pub(super) struct Budget<'a> {
    pub limits: &'a Limits,
    pub decompressor: &'a mut Decompressor,
    pub stored: usize,
    pub used: usize,
}

impl Budget<'_> {
    /// Checks that the chunk may expand to `len` bytes, without counting them.
    pub fn check(&self, len: u64) -> Result<()> {
        self.limits.check_expansion(len.try_into().unwrap_or(usize::MAX), self.stored, "the chunk")
    }

    pub fn spend(&mut self, len: usize) -> Result<()> {
        self.used = self.used.saturating_add(len);
        self.check(self.used as u64)
    }

    pub fn decompress(&mut self, buffer: &Compressed, out: &mut Vec<u8>) -> Result<()> {
        self.spend(buffer.len)?;
        self.decompressor.append(buffer, self.limits, out)
    }

    pub fn check_record(&self, len: usize) -> Result<()> {
        let limit = self.limits.max_record_bytes;
        if len as u64 > limit {
            let message = format!("a record of the chunk has {len} bytes, over the limit of {limit}");
            return Err(Error::unsupported(message).with_hint(hint::limit("max_record_bytes")));
        }
        Ok(())
    }
}
