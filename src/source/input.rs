//! One file, buffer or stream, and the ways to read it.

use std::fs::{File, Metadata};
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, UNIX_EPOCH};

use arrow_buffer::Buffer;
use serde::{Deserialize, Serialize};

use super::replay::Replay;
use crate::context::Context;
use crate::error::{Error, ErrorKind, Result};

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Input {
    /// As the user would write it.
    name: Arc<str>,
    content: Content,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
enum Content {
    File {
        /// Absolute, so that a plan outlives a change of working directory.
        path: PathBuf,
        stamp: Stamp,
    },
    Memory(#[serde(with = "as_base64")] Buffer),
    #[serde(skip)]
    Stream(Replay),
}

/// Tells whether a file is still the one that was planned.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
struct Stamp {
    len: u64,
    modified: Option<Duration>,
}

impl From<&Metadata> for Stamp {
    fn from(metadata: &Metadata) -> Self {
        let modified = metadata.modified().ok();
        Self { len: metadata.len(), modified: modified.and_then(|time| time.duration_since(UNIX_EPOCH).ok()) }
    }
}

/// Whether another read will follow, for which a stream must keep its bytes.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Pass {
    Peek,
    Last,
}

pub(crate) enum Opened {
    Random(RandomAccess),
    Stream(Box<dyn Read + Send>),
}

impl Input {
    pub fn file(path: &Path, metadata: &Metadata) -> Result<Self> {
        let name = path.to_string_lossy();
        if !metadata.is_file() {
            return Ok(Self::stream(&name, Box::new(File::open(path)?)));
        }
        Ok(Self {
            name: name.into(),
            content: Content::File { path: std::path::absolute(path)?, stamp: metadata.into() },
        })
    }

    pub fn memory(bytes: Buffer) -> Self {
        Self { name: "<bytes>".into(), content: Content::Memory(bytes) }
    }

    pub fn stream(name: &str, reader: Box<dyn Read + Send>) -> Self {
        Self { name: name.into(), content: Content::Stream(Replay::new(reader)) }
    }

    pub fn name(&self) -> &Arc<str> {
        &self.name
    }

    pub fn path(&self) -> Option<&Path> {
        match &self.content {
            Content::File { path, .. } => Some(path),
            _ => None,
        }
    }

    /// `None` for a stream, which is also what cannot be read twice.
    pub fn size(&self) -> Option<u64> {
        match &self.content {
            Content::File { stamp, .. } => Some(stamp.len),
            Content::Memory(bytes) => Some(bytes.len() as u64),
            Content::Stream(_) => None,
        }
    }

    pub fn open(&self, pass: Pass, context: &Context) -> Result<Opened> {
        let (bytes, len) = match &self.content {
            Content::Stream(replay) => return Ok(Opened::Stream(Box::new(replay.reader(pass)?))),
            Content::Memory(bytes) => (Bytes::Memory(bytes.clone()), bytes.len() as u64),
            Content::File { path, stamp } => {
                let file = File::open(path)?;
                if Stamp::from(&file.metadata()?) != *stamp {
                    return Err(changed());
                }
                (Bytes::File(Arc::new(file)), stamp.len)
            }
        };
        Ok(Opened::Random(RandomAccess { bytes, len, position: 0, bytes_read: Arc::clone(&context.bytes_read) }))
    }

    /// The first bytes, enough to tell formats apart.
    pub fn head(&self) -> Result<Vec<u8>> {
        read_up_to(&mut self.open(Pass::Peek, &Context::default())?, 512)
    }
}

pub(crate) fn read_up_to(reader: &mut impl Read, len: usize) -> Result<Vec<u8>> {
    let mut bytes = Vec::with_capacity(len.min(4096));
    reader.take(len as u64).read_to_end(&mut bytes)?;
    Ok(bytes)
}

fn changed() -> Error {
    Error::new(ErrorKind::Io, "the file changed after the scan was made").with_hint("scan it again")
}

impl Read for Opened {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        match self {
            Self::Random(random) => random.read(out),
            Self::Stream(stream) => stream.read(out),
        }
    }
}

/// Bytes of a known length that any thread can read anywhere.
///
/// Files are read, not mapped: cutting a mapped file kills the process that reads it.
#[derive(Clone)]
pub(crate) struct RandomAccess {
    bytes: Bytes,
    len: u64,
    /// Where `Read` goes on.
    position: u64,
    bytes_read: Arc<AtomicU64>,
}

#[derive(Clone)]
enum Bytes {
    File(Arc<File>),
    Memory(Buffer),
}

impl RandomAccess {
    pub fn len(&self) -> u64 {
        self.len
    }

    /// Appends `len` bytes from `offset`, or as many as lie before the end.
    pub fn append_to(&self, out: &mut Vec<u8>, offset: u64, len: usize) -> Result<()> {
        let len = self.available(offset, len);
        out.try_reserve_exact(len).map_err(io::Error::from)?;
        let end = out.len() + len;
        while out.len() < end {
            let wanted = end - out.len();
            let at = offset + (len - wanted) as u64;
            match &self.bytes {
                Bytes::Memory(bytes) => out.extend_from_slice(&bytes[at as usize..][..wanted]),
                Bytes::File(file) => match append_at(file, out, at, wanted) {
                    Ok(0) => return Err(changed()),
                    Err(error) if error.kind() != io::ErrorKind::Interrupted => return Err(error.into()),
                    _ => {}
                },
            }
        }
        self.bytes_read.fetch_add(len as u64, Ordering::Relaxed);
        Ok(())
    }

    fn available(&self, offset: u64, wanted: usize) -> usize {
        self.len.saturating_sub(offset).min(wanted as u64) as usize
    }
}

impl Read for RandomAccess {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        let wanted = self.available(self.position, out.len());
        let out = &mut out[..wanted];
        let len = match &self.bytes {
            Bytes::Memory(bytes) => (&bytes[self.position as usize..]).read(out)?,
            Bytes::File(file) => read_at(file, out, self.position)?,
        };
        if len == 0 && wanted > 0 {
            return Err(changed().into());
        }
        self.position += len as u64;
        self.bytes_read.fetch_add(len as u64, Ordering::Relaxed);
        Ok(len)
    }
}

#[cfg(unix)]
fn read_at(file: &File, out: &mut [u8], offset: u64) -> io::Result<usize> {
    std::os::unix::fs::FileExt::read_at(file, out, offset)
}

#[cfg(windows)]
fn read_at(file: &File, out: &mut [u8], offset: u64) -> io::Result<usize> {
    std::os::windows::fs::FileExt::seek_read(file, out, offset)
}

/// Reads into spare capacity: clearing it first would cost a second pass over the memory.
#[cfg(unix)]
fn append_at(file: &File, out: &mut Vec<u8>, offset: u64, len: usize) -> io::Result<usize> {
    let (filled, _) = rustix::io::pread(file, &mut out.spare_capacity_mut()[..len], offset)?;
    let filled = filled.len();
    // SAFETY: `pread` initialized the first `filled` bytes of the spare capacity.
    unsafe { out.set_len(out.len() + filled) };
    Ok(filled)
}

#[cfg(windows)]
fn append_at(file: &File, out: &mut Vec<u8>, offset: u64, len: usize) -> io::Result<usize> {
    let start = out.len();
    out.resize(start + len, 0);
    let filled = read_at(file, &mut out[start..], offset);
    out.truncate(start + filled.as_ref().map_or(0, |filled| *filled));
    filled
}

mod as_base64 {
    use arrow_buffer::Buffer;
    use base64::prelude::{BASE64_STANDARD, Engine};
    use serde::de::Error;
    use serde::{Deserialize, Deserializer, Serializer};

    pub fn serialize<S: Serializer>(bytes: &Buffer, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&BASE64_STANDARD.encode(bytes.as_slice()))
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Buffer, D::Error> {
        let bytes = BASE64_STANDARD.decode(String::deserialize(deserializer)?);
        bytes.map(Buffer::from_vec).map_err(D::Error::custom)
    }
}
