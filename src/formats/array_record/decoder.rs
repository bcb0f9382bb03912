//! Turns the data of a chunk of any type into records, within the limits.

use super::buffer::RecordBuffer;
use super::chunk::{Header, SIMPLE, TRANSPOSED};
use super::codec::{Compressed, Decompressor};
use super::{simple, transposed};
use crate::base::error::{Error, Result};
use crate::base::hint;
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

/// Counts what one chunk expands to, and refuses it before that exceeds the limits.
pub(super) struct Budget<'a> {
    limits: &'a Limits,
    decompressor: &'a mut Decompressor,
    stored: usize,
    used: usize,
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

/// Makes the error for a chunk whose data disagrees with its header.
pub(super) fn mismatch(header: &Header) -> Error {
    let Header { records, decoded_len, .. } = header;
    Error::corrupt(format!("the chunk does not hold the {records} records of {decoded_len} bytes that it declares"))
}
