//! Lets any thread read at any offset in bytes of a known length.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::ops::Range;
use std::path::Path;
use std::ptr::NonNull;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};

use arrow_buffer::Buffer;

use super::positional::read_at;
use crate::base::context::Context;
use crate::base::error::{Error, Result};
use crate::base::sync::lock;
use crate::io::storage::{self, Stamp, remote};

/// Files are read, and mapped only on request: cutting a mapped file kills the process that reads it.
#[derive(Clone)]
pub(crate) struct RandomAccess {
    bytes: Bytes,
    /// This section starts at this offset in `bytes`.
    start: u64,
    len: u64,
    /// `Read` continues at this offset.
    pub position: u64,
    pub(crate) bytes_read: Arc<AtomicU64>,
    /// The file must still have this stamp after each read, or old rows could be mixed with new.
    pub(crate) stamp: Option<Stamp>,
}

trait Seekable: Read + Seek + Send {}

impl<T: Read + Seek + Send> Seekable for T {}

#[derive(Clone)]
enum Bytes {
    File(Arc<File>),
    Memory(Buffer),
    Seekable(Arc<Mutex<dyn Seekable>>),
    Remote(Arc<remote::Object>, remote::Window),
}

impl RandomAccess {
    fn new(bytes: Bytes, len: u64) -> Self {
        Self { bytes, start: 0, len, position: 0, bytes_read: Arc::default(), stamp: None }
    }

    pub fn memory(bytes: Buffer) -> Self {
        let len = bytes.len() as u64;
        Self::new(Bytes::Memory(bytes), len)
    }

    pub fn file(file: File) -> Result<Self> {
        let len = file.metadata()?.len();
        Ok(Self::new(Bytes::File(Arc::new(file)), len))
    }

    pub fn open(path: &Path, context: &Context) -> Result<Self> {
        if storage::is_url(path) {
            Self::object(path, &remote::head(path, context)?, context)
        } else {
            Self::file(File::open(path)?)
        }
    }

    pub(crate) fn object(path: &Path, stamp: &Stamp, context: &Context) -> Result<Self> {
        Ok(Self::new(Bytes::Remote(remote::Object::open(path, stamp, context)?, remote::Window::default()), stamp.len))
    }

    /// Returns true if each read costs a request.
    pub fn is_remote(&self) -> bool {
        matches!(self.bytes, Bytes::Remote(..))
    }

    pub fn is_in_memory(&self) -> bool {
        matches!(self.bytes, Bytes::Memory(_))
    }

    pub fn seekable(mut reader: impl Read + Seek + Send + 'static) -> Result<Self> {
        let len = reader.seek(SeekFrom::End(0))?;
        Ok(Self::new(Bytes::Seekable(Arc::new(Mutex::new(reader))), len))
    }

    pub fn len(&self) -> u64 {
        self.len
    }

    /// Returns as much of `range` as lies before the end.
    pub fn section(&self, range: Range<u64>) -> Self {
        let start = range.start.min(self.len);
        Self { start: self.start + start, len: range.end.clamp(start, self.len) - start, position: 0, ..self.clone() }
    }

    /// Returns the address of the byte at `offset`, if it is in memory.
    pub fn mapped_address(&self, offset: u64) -> Option<usize> {
        match &self.bytes {
            Bytes::Memory(bytes) => Some(bytes.as_ptr().addr() + (self.start + offset) as usize),
            _ => None,
        }
    }

    /// Returns `len` bytes from `offset`, or as many as lie before the end. Bytes in memory are not copied.
    pub fn buffer(&self, offset: u64, len: usize) -> Result<Buffer> {
        if let Bytes::Memory(bytes) = &self.bytes {
            let len = self.available(offset, len);
            self.bytes_read.fetch_add(len as u64, Ordering::Relaxed);
            return Ok(bytes.slice_with_length((self.start + offset.min(self.len)) as usize, len));
        }
        let mut bytes = Vec::new();
        self.append_to(&mut bytes, offset, len)?;
        Ok(bytes.into())
    }

    /// Returns a buffer that counts as no larger than its length, where a slice would count as all that it lies in.
    pub fn block(&self, offset: u64, len: usize) -> Result<Buffer> {
        let slice = self.buffer(offset, len)?;
        let (start, len) = (NonNull::from(slice.as_slice()).cast(), slice.len());
        // SAFETY: `slice` keeps these bytes alive, and the buffer keeps `slice`.
        Ok(unsafe { Buffer::from_custom_allocation(start, len, Arc::new(slice)) })
    }

    /// Returns a reader for many small reads, which does not look whether the file has changed. The caller must do
    /// that afterwards, through [`check_unchanged`](Self::check_unchanged) or any read of `self`.
    pub fn unchecked(&self) -> Self {
        Self { stamp: None, ..self.clone() }
    }

    /// Lets the system start to read these bytes from the disk.
    pub fn will_need(&self, range: Range<u64>) {
        #[cfg(target_os = "linux")]
        if let Bytes::File(file) = &self.bytes {
            // Linux takes no more advice at once than the disk takes in a request.
            const STEP: u64 = 256 << 10;
            for at in (range.start..range.end.min(self.len)).step_by(STEP as usize) {
                let len = std::num::NonZeroU64::new(STEP.min(range.end - at));
                let _ = rustix::fs::fadvise(file, self.start + at, len, rustix::fs::Advice::WillNeed);
            }
        }
        #[cfg(not(target_os = "linux"))]
        let _ = range;
    }

    /// Appends `len` bytes from `offset`, or as many as lie before the end.
    pub fn append_to(&self, out: &mut Vec<u8>, offset: u64, len: usize) -> Result<()> {
        self.append_runs(out, [offset], len)
    }

    /// Appends `len` bytes from each offset in turn, or as many as lie before the end.
    pub fn append_runs(&self, out: &mut Vec<u8>, offsets: impl IntoIterator<Item = u64>, len: usize) -> Result<()> {
        if let Bytes::Remote(object, _) = &self.bytes {
            let range = |offset| (self.start + offset)..(self.start + offset + self.available(offset, len) as u64);
            let before = out.len();
            object.append(out, offsets.into_iter().filter(|&offset| offset < self.len).map(range))?;
            self.bytes_read.fetch_add((out.len() - before) as u64, Ordering::Relaxed);
            return Ok(());
        }
        offsets.into_iter().try_for_each(|offset| self.append_range(out, offset, len))?;
        self.check_unchanged()
    }

    pub fn check_unchanged(&self) -> Result<()> {
        match (&self.bytes, &self.stamp) {
            (Bytes::File(file), Some(stamp)) if Stamp::from(&file.metadata()?) != *stamp => Err(Error::file_changed()),
            _ => Ok(()),
        }
    }

    fn append_range(&self, out: &mut Vec<u8>, offset: u64, len: usize) -> Result<()> {
        let len = self.available(offset, len);
        out.try_reserve_exact(len).map_err(io::Error::from)?;
        let end = out.len() + len;
        while out.len() < end {
            let wanted = end - out.len();
            let at = self.start + offset + (len - wanted) as u64;
            let filled = match &self.bytes {
                Bytes::Memory(bytes) => io::Write::write(out, &bytes[at as usize..][..wanted]),
                Bytes::File(file) => append_at(file, out, at, wanted),
                Bytes::Remote(..) => unreachable!("an object's runs are fetched together"),
                Bytes::Seekable(reader) => {
                    let reader = &mut *lock(reader);
                    reader.seek(SeekFrom::Start(at)).and_then(|_| reader.take(wanted as u64).read_to_end(out))
                }
            };
            match filled {
                Ok(0) => return Err(Error::file_changed()),
                Err(error) if error.kind() != io::ErrorKind::Interrupted => return Err(error.into()),
                _ => {}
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
        if wanted == 0 {
            return Ok(0);
        }
        let (out, at) = (&mut out[..wanted], self.start + self.position);
        let len = match &mut self.bytes {
            Bytes::Remote(object, window) => object.read(window, out, at..self.start + self.len)?,
            Bytes::Memory(bytes) => (&bytes[at as usize..]).read(out)?,
            Bytes::File(file) => read_at(file, out, at)?,
            Bytes::Seekable(reader) => {
                let reader = &mut *lock(reader);
                reader.seek(SeekFrom::Start(at)).and_then(|_| reader.read(out))?
            }
        };
        if len == 0 {
            return Err(Error::file_changed().into());
        }
        self.check_unchanged()?;
        self.position += len as u64;
        self.bytes_read.fetch_add(len as u64, Ordering::Relaxed);
        Ok(len)
    }
}

impl Seek for RandomAccess {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        let position = match to {
            SeekFrom::Start(position) => Some(position),
            SeekFrom::End(step) => self.len.checked_add_signed(step),
            SeekFrom::Current(step) => self.position.checked_add_signed(step),
        };
        self.position = position.ok_or_else(|| {
            io::Error::from(crate::base::error::Error::corrupt("the file is too short for what it refers to"))
        })?;
        Ok(self.position)
    }
}

/// # Safety
///
/// Nothing may change or cut the file while the buffer, or a slice of it, is alive.
#[cfg(feature = "mmap")]
pub(crate) unsafe fn map_file(file: &File) -> Result<Buffer> {
    // SAFETY: the caller vouches for the file.
    let map = Arc::new(unsafe { memmap2::Mmap::map(file) }?);
    let (start, len) = (NonNull::from(&map[..]).cast(), map.len());
    // SAFETY: `map` keeps these bytes mapped, and the buffer keeps `map`.
    Ok(unsafe { Buffer::from_custom_allocation(start, len, map) })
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

pub(crate) fn read_up_to(reader: &mut impl Read, len: usize) -> Result<Vec<u8>> {
    let mut bytes = Vec::with_capacity(len.min(4096));
    reader.take(len as u64).read_to_end(&mut bytes)?;
    Ok(bytes)
}
