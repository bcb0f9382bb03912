//! Says what a foreign file looks like.

use std::io::Read;

use super::{Compression, Decompressor};

/// Names the kind of file that starts with `head`, if it is a known one.
pub(crate) fn describe(head: &[u8]) -> Option<String> {
    describe_plain(head).or_else(|| {
        let codec = Compression::from_magic(head)?;
        let mut inner = Vec::new();
        // The stream is cut short, so an error is the usual end.
        let _ = Decompressor::new(head, codec).ok()?.take(512).read_to_end(&mut inner);
        Some(format!(
            "{codec}-compressed data{}",
            describe_plain(&inner).map(|kind| format!(" ({kind})")).unwrap_or_default()
        ))
    })
}

fn describe_plain(head: &[u8]) -> Option<String> {
    const MAGIC: [(&[u8], &str); 12] = [
        (b"PAR1", "a Parquet file"),
        (b"\x93NUMPY", "an npy file"),
        (b"PK\x03\x04", "a zip or npz archive"),
        (b"PK\x05\x06", "a zip or npz archive"),
        (b"ARROW1", "an Arrow IPC file"),
        (b"version https://git-lfs", "a Git LFS pointer (`git lfs pull` fetches the data)"),
        (b"\x89HDF", "an HDF5 file"),
        (b"\x89PNG", "a PNG image"),
        (b"\xff\xd8\xff", "a JPEG image"),
        (b"Obj\x01", "an Avro file"),
        (b"\xfd7zXZ", "xz-compressed data"),
        (b"\x04\x22\x4d\x18", "LZ4-compressed data"),
    ];
    if let Some((_, name)) = MAGIC.iter().find(|(magic, _)| head.starts_with(magic)) {
        return Some((*name).into());
    }
    if head.get(257..262) == Some(b"ustar") {
        return Some("a tar archive".into());
    }
    let text = head.strip_prefix(b"\xef\xbb\xbf").unwrap_or(head).trim_ascii_start();
    let lower = text.to_ascii_lowercase();
    if lower.starts_with(b"<!doctype html") || lower.starts_with(b"<html") {
        return Some("an HTML page".into());
    }
    // A single byte could be the start of anything.
    if head.len() > 1 && head.iter().all(|&byte| byte >= b' ' || byte.is_ascii_whitespace()) {
        let start = &text[..text.len().min(24)];
        return Some(format!("text, starting with \"{}\"", start.escape_ascii()));
    }
    None
}
