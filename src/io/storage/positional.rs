//! Reads a file at an offset, so that threads and forks can share it.

use std::fs::File;
use std::io;

#[cfg(unix)]
pub(super) fn read_at(file: &File, out: &mut [u8], offset: u64) -> io::Result<usize> {
    std::os::unix::fs::FileExt::read_at(file, out, offset)
}

#[cfg(windows)]
pub(super) fn read_at(file: &File, out: &mut [u8], offset: u64) -> io::Result<usize> {
    std::os::windows::fs::FileExt::seek_read(file, out, offset)
}

#[cfg(feature = "object-store")]
pub(super) fn read_exact_at(file: &File, mut out: &mut [u8], mut offset: u64) -> io::Result<()> {
    while !out.is_empty() {
        match read_at(file, out, offset)? {
            0 => return Err(io::ErrorKind::UnexpectedEof.into()),
            len => (out, offset) = (&mut out[len..], offset + len as u64),
        }
    }
    Ok(())
}
