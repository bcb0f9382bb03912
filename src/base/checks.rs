//! Checks of bytes, for which the feature `perf` has quicker crates.

#[inline]
pub(crate) fn crc32c(bytes: &[u8]) -> u32 {
    cfg_select! {
        feature = "perf" => { crc_fast::crc32_iscsi(bytes) }
        _ => { crc32c::crc32c(bytes) }
    }
}

#[inline]
pub(crate) fn is_utf8(bytes: &[u8]) -> bool {
    cfg_select! {
        feature = "perf" => { simdutf8::basic::from_utf8(bytes).is_ok() }
        _ => { str::from_utf8(bytes).is_ok() }
    }
}
