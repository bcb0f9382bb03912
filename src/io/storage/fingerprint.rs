//! Recognizes a file by a little of its content.

use serde::{Deserialize, Serialize};

use super::RandomAccess;
use crate::base::checks::crc32c;
use crate::base::error::Result;

/// This many bytes of each end are checked. They include the checksum of the last record, or that of the stream.
const END_BYTES: u64 = 4096;

/// A fingerprint has no time in it, so that it outlasts a copy. Sidecars, resume state and checkpoints store it.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(crate) struct Fingerprint {
    pub bytes: u64,
    pub ends_crc32c: u32,
}

impl Fingerprint {
    pub fn of(file: &RandomAccess) -> Result<Self> {
        let mut ends = Vec::new();
        file.append_runs(&mut ends, [0, file.len().saturating_sub(END_BYTES)], END_BYTES as usize)?;
        Ok(Self { bytes: file.len(), ends_crc32c: crc32c(&ends) })
    }
}
