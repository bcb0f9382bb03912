//! Turns the data of a chunk of any type into records, within the limits.

use super::budget::Budget;
use super::buffer::RecordBuffer;
use super::chunk::{Header, SIMPLE, TRANSPOSED};
use super::codec::Decompressor;
use super::{simple, transposed};
use crate::base::error::{Error, Result};
use crate::base::limits::Limits;

/// One thread decodes many chunks with one decoder, which then allocates nothing for a simple chunk.
pub(super) struct ChunkDecoder {
    limits: Limits,
    decompressor: Decompressor,
    scratch: Vec<u8>,
}

impl ChunkDecoder {
    pub fn new(limits: Limits) -> Self {
        Self { limits, decompressor: Decompressor::default(), scratch: Vec::new() }
    }

    /// Appends all records of a chunk, or after an error none.
    pub fn decode(&mut self, header: &Header, data: &[u8], out: &mut RecordBuffer) -> Result<()> {
        let before = out.len();
        let mut budget =
            Budget { limits: &self.limits, decompressor: &mut self.decompressor, stored: data.len(), used: 0 };
        let result = match header.kind {
            SIMPLE => simple::decode(header, data, &mut budget, &mut self.scratch, out),
            TRANSPOSED => transposed::decode(header, data, &mut budget, out),
            // The signature, metadata and padding have no records, and Riegeli lets a reader pass over any such chunk.
            _ if header.records == 0 => Ok(()),
            kind => Err(Error::corrupt(format!("a chunk of the type '{}' declares records", kind.escape_ascii()))),
        };
        if result.is_err() {
            out.truncate(before);
        }
        result
    }
}
