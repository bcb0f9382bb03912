//! Deflates blocks independently, so that threads can share the work and the results join into one stream.

use flate2::{Compress, Compression, Crc, FlushCompress};

use crate::base::error::{Error, Result};

/// This empty final block ends a stream of compressed blocks.
pub(crate) const END: [u8; 2] = [0x03, 0x00];

pub(crate) fn piece(bytes: &[u8], level: u32) -> Result<Vec<u8>> {
    let mut compress = Compress::new(Compression::new(level), false);
    let mut out = Vec::with_capacity(bytes.len() / 2 + 1024);
    loop {
        // A sync flush ends on a byte boundary, without ending the stream.
        let rest = &bytes[compress.total_in() as usize..];
        compress
            .compress_vec(rest, &mut out, FlushCompress::Sync)
            .map_err(|error| Error::unsupported(error.to_string()))?;
        if compress.total_in() as usize == bytes.len() && out.len() < out.capacity() {
            return Ok(out);
        }
        out.reserve(out.len());
    }
}

/// Returns a checksum that can be combined with those of other blocks.
pub(crate) fn crc(bytes: &[u8]) -> Crc {
    let mut crc = Crc::new();
    crc.update(bytes);
    crc
}

pub(crate) fn check_level(level: Option<i32>) -> Result<u32> {
    let level = u32::try_from(level.unwrap_or(6)).ok().filter(|&level| level <= 9);
    level.ok_or_else(|| Error::bad_level("levels 0 to 9"))
}
