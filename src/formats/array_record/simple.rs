//! Encodes and decodes simple chunks, which hold one buffer with the sizes of the records and one with their bytes.

use std::ops::Range;

use super::budget::Budget;
use super::buffer::RecordBuffer;
use super::chunk::{HEADER, Header, SIMPLE, mismatch};
use super::codec::{Codec, Compressed, Compressor, take_size};
use crate::base::error::Result;
use crate::base::wire::put_varint;

const MAX_VARINT_BYTES: u64 = 10;

pub(super) fn decode(
    header: &Header,
    mut data: &[u8],
    budget: &mut Budget,
    scratch: &mut Vec<u8>,
    out: &mut RecordBuffer,
) -> Result<()> {
    let codec = Codec::take(&mut data)?;
    let stored_len = take_size(&mut data)?;
    let (sizes, values) = (Compressed::take(codec, &mut data, stored_len)?, Compressed::parse(codec, data)?);
    if sizes.len as u64 > header.records * MAX_VARINT_BYTES || values.len as u64 != header.decoded_len {
        return Err(mismatch(header));
    }
    scratch.clear();
    budget.decompress(&sizes, scratch)?;

    let (mut sizes, mut start, mut left) = (scratch.as_slice(), out.data.len(), values.len);
    for _ in 0..header.records {
        let size = take_size(&mut sizes).map_err(|_| mismatch(header))?;
        left = left.checked_sub(size).ok_or_else(|| mismatch(header))?;
        budget.check_record(size)?;
        let end = start.saturating_add(size);
        out.ranges.push(start..end);
        start = end;
    }
    if left > 0 || !sizes.is_empty() {
        return Err(mismatch(header));
    }
    budget.decompress(&values, &mut out.data)
}

pub(super) struct SimpleEncoder {
    compressor: Compressor,
    sizes: Vec<u8>,
    compressed_sizes: Vec<u8>,
}

impl SimpleEncoder {
    pub fn new(compressor: Compressor) -> Self {
        Self { compressor, sizes: Vec::new(), compressed_sizes: Vec::new() }
    }

    /// Appends the header and the data of a chunk. Its `records` must follow each other in `data`, and be at least one.
    pub fn encode(&mut self, data: &[u8], records: &[Range<usize>], out: &mut Vec<u8>) -> Result<()> {
        let values = &data[records[0].start..records[records.len() - 1].end];
        self.sizes.clear();
        for record in records {
            put_varint(&mut self.sizes, record.len() as u64);
        }
        self.compressed_sizes.clear();
        self.compressor.append(&self.sizes, &mut self.compressed_sizes)?;

        let start = out.len();
        out.extend_from_slice(&[0; HEADER]);
        out.push(self.compressor.codec() as u8);
        put_varint(out, self.compressed_sizes.len() as u64);
        out.extend_from_slice(&self.compressed_sizes);
        self.compressor.append(values, out)?;
        let (header, data) = out[start..].split_at_mut(HEADER);
        header.copy_from_slice(&Header::new(SIMPLE, data, records.len() as u64, values.len() as u64).to_bytes());
        Ok(())
    }
}
