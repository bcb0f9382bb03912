//! Opens and reads an input, which is one file, buffer or stream.

mod replay;
mod window;

use std::fs::File;
use std::io::{self, Read};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use arrow_buffer::Buffer;
use serde::{Deserialize, Serialize};

use super::compression::{Compression, Decompressor};
use super::storage::{self, Entry, Stamp};
use crate::base::as_base64;
use crate::base::context::Context;
use crate::base::error::{Error, Result};

pub(crate) use super::storage::{Fingerprint, RandomAccess, read_up_to};
pub(crate) use replay::Pass;
use replay::Replay;
pub(crate) use window::FileWindow;

const HEAD_BYTES: usize = 512;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Input {
    /// The name is spelled as the user would write it.
    name: Arc<str>,
    content: Content,
    /// The dataset's own description says that the input has this many rows.
    pub expected_rows: Option<u64>,
    /// The input is a log, and each read takes it as it is by then.
    pub may_grow: bool,
    pub span: Option<Span>,
    /// These files give further columns of the same rows.
    pub beside: Vec<Input>,
    /// The input was found in a folder or by a glob, and not named, so it may be no data at all.
    #[serde(skip)]
    pub is_found: bool,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
enum Content {
    File {
        /// The path is absolute, so that a plan outlives a change of working directory.
        path: PathBuf,
        stamp: Stamp,
    },
    Memory(#[serde(with = "as_base64")] Buffer),
    #[serde(skip)]
    Stream(Replay),
}

/// A span selects the rows of an input that are read.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub(crate) struct Span {
    pub rows: Range<u64>,
    /// The rows lie in these bytes, if the format can seek to them.
    pub bytes: Option<Range<u64>>,
    /// For a slice of a dataset's split, this counts the rows of the whole input.
    pub of_rows: Option<u64>,
    /// The search for the first row may start here.
    pub near: Option<Position>,
    /// No other read covers the rows before it, so nobody expects them to be checked.
    pub is_slice: bool,
}

/// A position lies between two rows of an input.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Position {
    /// This is the number of the row that follows.
    pub row: u64,
    /// That row starts at this offset.
    pub byte: u64,
}

impl Position {
    /// This lies past every row.
    pub const END: Self = Self { row: u64::MAX, byte: u64::MAX };
}

pub(crate) enum Opened<R = Box<dyn Read + Send>> {
    Random(RandomAccess),
    Stream(R),
}

impl Input {
    pub fn file(path: &Path, entry: Entry) -> Result<Self> {
        let (given, path) = (storage::with_slashes(path), storage::absolute(path)?);
        let name = given.to_string_lossy();
        Ok(match entry {
            Entry::File(stamp) => Self::new(&name, Content::File { path, stamp }),
            _ => Self::stream(&name, Box::new(Pipe { path, file: None })),
        })
    }

    pub fn memory(bytes: Buffer) -> Self {
        Self::new("<bytes>", Content::Memory(bytes))
    }

    /// Gives an input another name, where that decides how it is read.
    #[cfg(any(test, fuzzing))]
    pub fn named(self, name: &str) -> Self {
        Self { name: name.into(), ..self }
    }

    pub fn stream(name: &str, reader: Box<dyn Read + Send>) -> Self {
        Self::new(name, Content::Stream(Replay::new(reader)))
    }

    fn new(name: &str, content: Content) -> Self {
        let (name, beside) = (name.into(), Vec::new());
        Self { name, content, expected_rows: None, may_grow: false, span: None, beside, is_found: false }
    }

    /// Returns the same input with all its rows.
    pub fn whole(&self) -> Self {
        Self { span: None, ..self.clone() }
    }

    /// Returns the rows that a read needs, if it stops after `n_rows`. Their end may lie past the last row.
    pub fn wanted_rows(&self, n_rows: Option<usize>) -> Range<u64> {
        let rows = self.span.as_ref().map_or(0..u64::MAX, |span| span.rows.clone());
        rows.start..rows.end.min(rows.start.saturating_add(n_rows.map_or(u64::MAX, |rows| rows as u64)))
    }

    /// Returns the rows of the whole input, if its dataset states them.
    pub fn described_rows(&self) -> Option<u64> {
        self.expected_rows.or(self.span.as_ref().and_then(|span| span.of_rows))
    }

    /// Compares the rows of an input that was read to its end with those that its dataset states.
    pub fn check_rows(&self, rows: u64) -> Result<()> {
        match self.expected_rows {
            Some(expected) if expected != rows => {
                Err(Error::corrupt(format!("it has {rows} records, but dataset_info.json says {expected}"))
                    .in_file(&self.name))
            }
            _ => Ok(()),
        }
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

    pub fn stamp(&self) -> Option<&Stamp> {
        if let Content::File { stamp, .. } = &self.content { Some(stamp) } else { None }
    }

    pub fn is_remote(&self) -> bool {
        self.path().is_some_and(storage::is_url)
    }

    /// Returns the size in bytes, or `None` for a stream. Only an input with a size can be read twice.
    pub fn size(&self) -> Option<u64> {
        match &self.content {
            Content::File { stamp, .. } => Some(stamp.len),
            Content::Memory(bytes) => Some(bytes.len() as u64),
            Content::Stream(_) => None,
        }
    }

    pub fn open(&self, pass: Pass, context: &Context) -> Result<Opened> {
        let mut bytes = match &self.content {
            Content::Stream(replay) => return Ok(Opened::Stream(replay.reader(pass, context)?)),
            Content::Memory(bytes) => RandomAccess::memory(bytes.clone()),
            Content::File { path, .. } if self.is_remote() && self.may_grow => {
                RandomAccess::open(path, &context.without_listings())?
            }
            Content::File { path, stamp } if self.is_remote() => RandomAccess::object(path, stamp, context)?,
            Content::File { path, stamp } => {
                let file = File::open(path)?;
                let now = Stamp::from(&file.metadata()?);
                if now != *stamp && !(self.may_grow && now.len >= stamp.len) {
                    return Err(Error::file_changed());
                }
                let mut bytes = match context.memory_map {
                    // SAFETY: whoever asks for a map vouches for the file. In Rust the setter of this setting is unsafe.
                    #[cfg(feature = "mmap")]
                    true => RandomAccess::memory(unsafe { storage::map_file(&file) }?),
                    _ => RandomAccess::file(file)?,
                };
                bytes.stamp = if self.may_grow { None } else { Some(now) };
                bytes
            }
        };
        bytes.bytes_read = Arc::clone(&context.bytes_read);
        Ok(Opened::Random(bytes))
    }

    /// Reads a stream into memory, so that it can be read more than once.
    pub fn buffer_stream(&mut self, context: &Context) -> Result<()> {
        if self.size().is_none() {
            self.content = Content::Memory(self.open(Pass::Last, context)?.into_random()?.buffer(0, usize::MAX)?);
        }
        Ok(())
    }

    /// Returns the first bytes, which are enough to tell formats apart.
    pub fn head(&self, context: &Context) -> Result<Vec<u8>> {
        read_up_to(&mut self.open(Pass::Peek, context)?, HEAD_BYTES)
    }

    /// Returns the first bytes after decompression.
    pub fn inner_head(&self, compression: Compression, context: &Context) -> Result<Vec<u8>> {
        read_up_to(&mut Decompressor::new(self.open(Pass::Peek, context)?, compression)?, HEAD_BYTES)
    }

    /// Returns this file and the files beside it.
    pub fn files(&self) -> impl Iterator<Item = &Self> + Clone {
        std::iter::once(self).chain(&self.beside)
    }
}

/// Appends `len` bytes, and says whether there were that many. Memory grows with what is supplied.
pub(crate) fn read_exactly(reader: &mut impl Read, out: &mut Vec<u8>, len: usize) -> Result<bool> {
    const FIRST_STEP: usize = 8 << 20;
    let mut left = len;
    while left > 0 {
        let step = left.min((len - left).max(FIRST_STEP));
        out.try_reserve_exact(step).map_err(io::Error::from)?;
        if reader.take(step as u64).read_to_end(out)? < step {
            return Ok(false);
        }
        left -= step;
    }
    Ok(true)
}

/// A pipe is opened by its first read, since opening waits for a writer.
struct Pipe {
    path: PathBuf,
    file: Option<File>,
}

impl Read for Pipe {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        match &mut self.file {
            Some(file) => file.read(out),
            none => none.insert(File::open(&self.path)?).read(out),
        }
    }
}

impl Opened {
    /// Gives random access to the bytes. A stream is read into memory for that.
    pub fn into_random(self) -> Result<RandomAccess> {
        Ok(match self {
            Self::Random(file) => file,
            Self::Stream(mut stream) => RandomAccess::memory(read_up_to(&mut stream, usize::MAX)?.into()),
        })
    }
}

impl<R: Read> Read for Opened<R> {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        match self {
            Self::Random(random) => random.read(out),
            Self::Stream(stream) => stream.read(out),
        }
    }
}
