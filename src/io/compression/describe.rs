//! Says what a foreign file looks like.

use std::io::Read;

use super::sniffing::is_hadoop_lz4;
use super::{Compression, Decompressor};
use crate::base::error::Error;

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

/// Returns an error if `head` starts data of a known kind that cannot be read.
pub(crate) fn unsupported(head: &[u8]) -> Option<Error> {
    let foreign = |kind| Error::unsupported(format!("it looks like {kind}, which cannot be read"));
    unsupported_kind(head).map(foreign).or_else(|| Decompressor::new(head, Compression::from_magic(head)?).err())
}

fn unsupported_kind(head: &[u8]) -> Option<&'static str> {
    const MAGIC: [(&[u8], &str); 4] = [
        (b"\x89HDF", "an HDF5 file"),
        (b"Obj\x01", "an Avro file"),
        (b"\xfd7zXZ", "xz-compressed data"),
        (b"\x04\x22\x4d\x18", "LZ4-compressed data"),
    ];
    match MAGIC.iter().find(|(magic, _)| head.starts_with(magic)) {
        Some((_, name)) => Some(name),
        None if head.get(257..262) == Some(b"ustar") => Some("a tar archive"),
        None => is_hadoop_lz4(head).then_some("data in Hadoop's LZ4 framing"),
    }
}

fn describe_plain(head: &[u8]) -> Option<String> {
    const MAGIC: [(&[u8], &str); 9] = [
        (b"\x83\xaf\x70\xd1\x0d\x88\x4a\x3f", "an ArrayRecord or Riegeli file"),
        (b"PAR1", "a Parquet file"),
        (b"\x93NUMPY", "an npy file"),
        (b"PK\x03\x04", "a zip or npz archive"),
        (b"PK\x05\x06", "a zip or npz archive"),
        (b"ARROW1", "an Arrow IPC file"),
        (b"version https://git-lfs", "a Git LFS pointer (`git lfs pull` fetches the data)"),
        (b"\x89PNG", "a PNG image"),
        (b"\xff\xd8\xff", "a JPEG image"),
    ];
    let known = MAGIC.iter().find(|(magic, _)| head.starts_with(magic)).map(|(_, name)| *name);
    if let Some(name) = known.or_else(|| unsupported_kind(head)) {
        return Some(name.into());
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
