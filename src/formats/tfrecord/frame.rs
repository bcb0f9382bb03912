//! Encodes and decodes TFRecord frames, with no I/O. A frame is a length, its checksum, the payload, and its checksum.

use std::sync::{Arc, LazyLock};

use crate::base::checks::crc32c;
use crate::base::error::{Error, Place, Result};
use crate::base::hint;
use crate::base::limits::Limits;

pub(crate) const HEADER: usize = 12;
pub(crate) const FOOTER: usize = 4;

/// Returns the CRC-32C of `bytes`, masked as TensorFlow does it.
#[inline]
pub(crate) fn checksum(bytes: &[u8]) -> [u8; 4] {
    crc32c(bytes).rotate_right(15).wrapping_add(0xa282_ead8).to_le_bytes()
}

/// The checksums of small lengths are cached, because calling the library is much of the cost of a small frame.
static LENGTH_CHECKSUMS: LazyLock<[[u8; 4]; 4096]> =
    LazyLock::new(|| std::array::from_fn(|len| checksum(&(len as u64).to_le_bytes())));

#[inline]
pub(crate) fn length_checksum(length: [u8; 8]) -> [u8; 4] {
    let known = usize::try_from(u64::from_le_bytes(length)).ok().and_then(|len| LENGTH_CHECKSUMS.get(len));
    known.copied().unwrap_or_else(|| checksum(&length))
}

#[inline]
pub(crate) fn starts_with_header(bytes: &[u8]) -> bool {
    bytes.split_first_chunk().is_some_and(|(&length, rest)| rest.first_chunk() == Some(&length_checksum(length)))
}

/// Returns the payload of a whole frame.
#[inline]
pub(crate) fn payload(frame: &[u8], verify_crc: bool) -> Result<&[u8]> {
    let (payload, stored) = frame[HEADER..].split_at(frame.len() - HEADER - FOOTER);
    if verify_crc && checksum(payload) != stored {
        return Err(Error::corrupt("the checksum of the record's data does not match"));
    }
    Ok(payload)
}

/// Appends the frame of a record of `len` bytes, which `append` writes.
#[inline]
pub(crate) fn put_frame(out: &mut Vec<u8>, len: usize, append: &mut dyn FnMut(&mut Vec<u8>)) {
    let length = (len as u64).to_le_bytes();
    out.reserve(HEADER + len + FOOTER);
    out.extend_from_slice(&length);
    out.extend_from_slice(&length_checksum(length));
    let start = out.len();
    append(out);
    debug_assert_eq!(out.len() - start, len);
    let sum = checksum(&out[start..]);
    out.extend_from_slice(&sum);
}

/// Walks from frame to frame over slices that the caller supplies.
#[derive(Debug, Clone)]
pub(crate) struct FrameDecoder {
    pub verify_crc: bool,
    pub max_record_bytes: u64,
    pub file: Option<Arc<str>>,
    /// The size of the whole input, where it is known.
    pub input_len: Option<u64>,
    /// The number and the offset of the next record.
    pub record: u64,
    pub offset: u64,
}

impl FrameDecoder {
    pub fn new(verify_crc: bool, limits: &Limits, file: Option<Arc<str>>) -> Self {
        Self { verify_crc, max_record_bytes: limits.max_record_bytes, file, input_len: None, record: 0, offset: 0 }
    }

    /// Returns how many bytes the next frame needs, as far as its start tells. Once `bytes` has that many, the result
    /// is the length of the frame.
    #[inline]
    pub fn needs(&self, bytes: &[u8]) -> Result<usize> {
        let length = match bytes.first_chunk() {
            Some(&length) if bytes.len() >= HEADER => length,
            _ => return Ok(HEADER),
        };
        if self.verify_crc && !starts_with_header(bytes) {
            return Err(Error::corrupt("the checksum of the record's length does not match").at(self.place()));
        }
        let length = u64::from_le_bytes(length);
        let frame = usize::try_from(length).ok().and_then(|length| length.checked_add(HEADER + FOOTER));
        match frame {
            Some(frame) if length <= self.max_record_bytes => Ok(frame),
            _ => Err(self.too_large(length)),
        }
    }

    #[inline]
    pub fn advance(&mut self, frame_len: usize) {
        self.record += 1;
        self.offset += frame_len as u64;
    }

    /// Checks that the input may end here, with `leftover` bytes after the last whole frame.
    pub fn finish(&self, leftover: &[u8]) -> Result<()> {
        let (have, need) = (leftover.len(), self.needs(leftover)?);
        let part = match have {
            0 => return Ok(()),
            1..HEADER => "a record's header",
            _ => "the record",
        };
        Err(Error::cut(format!("the data is truncated: it ends after {have} of the {need} bytes of {part}"))
            .at(self.place()))
    }

    pub fn place(&self) -> Place {
        Place { file: self.file.clone(), record: Some(self.record), offset: Some(self.offset) }
    }

    #[cold]
    fn too_large(&self, length: u64) -> Error {
        let message = format!("the record declares {length} bytes, over the limit of {}", self.max_record_bytes);
        match self.input_len {
            Some(len) if length > len.saturating_sub(self.offset) => {
                Error::corrupt(format!("{message} (max_record_bytes) and more than the file holds"))
            }
            _ => Error::unsupported(message).with_hint(hint::limit("max_record_bytes")),
        }
        .at(self.place())
    }
}
