//! Writes the members of an archive.

use std::collections::HashSet;
use std::fmt;
use std::io::{BufWriter, Write};

use arrow_buffer::Buffer;
use flate2::Crc;
use rawzip::extra_fields::ExtraFieldId;
use rawzip::path::EntryPath;
use rawzip::{CompressionMethod, DataDescriptorOutput, ZipArchiveWriter};

use super::archive::zip_error;
use crate::base::error::{Error, Result};
use crate::base::parallel::MemorySize;
use crate::formats::npy::{Array, Element, header_for};
use crate::io::compression::deflate;
use crate::numpy::header::ALIGNMENT;
use crate::numpy::{Header, Order};

/// The extra field with which Android's tools pad an entry, and which other readers skip.
const PADDING_FIELD: u16 = 0xd935;
const LOCAL_HEADER_BYTES: usize = 30;
/// On numbers, this level takes half the time of level 6 and costs a few per cent in size.
pub(super) const DEFAULT_LEVEL: u32 = 5;
pub(super) const BLOCK_BYTES: usize = 2 << 20;

/// Some bytes of a member, as they will be stored.
pub(super) struct Block {
    stored: Buffer,
    size: u64,
    crc: Crc,
}

impl Block {
    /// Computes the CRC of `bytes`, and deflates them if there is a level.
    pub fn new(bytes: Buffer, level: Option<u32>) -> Result<Self> {
        let (size, crc) = (bytes.len() as u64, deflate::crc(&bytes));
        let stored = level.map_or(Ok(bytes.clone()), |level| deflate::piece(&bytes, level).map(Buffer::from_vec))?;
        Ok(Self { stored, size, crc })
    }
}

impl MemorySize for Block {
    fn memory_size(&self) -> usize {
        self.stored.len()
    }
}

/// Writes arrays by name. The archive is valid only after [`finish`](Self::finish).
///
/// It uses zip64 where sizes need it, and aligns stored members so that they can be mapped.
pub struct ArchiveWriter<W: Write> {
    zip: ZipArchiveWriter<BufWriter<W>>,
    names: HashSet<String>,
    /// This is true if a member was begun and not ended.
    has_failed: bool,
    pub(super) level: Option<u32>,
}

impl<W: Write> ArchiveWriter<W> {
    /// Creates a writer that stores members without compression.
    pub fn new(writer: W) -> Self {
        Self {
            zip: ZipArchiveWriter::new(BufWriter::new(writer)),
            names: HashSet::new(),
            has_failed: false,
            level: None,
        }
    }

    /// Sets whether the members are deflated.
    pub fn with_compressed(mut self, compressed: bool) -> Self {
        self.level = compressed.then_some(DEFAULT_LEVEL);
        self
    }

    /// Adds an array of any rank. `items` must already be in `order`.
    ///
    /// # Errors
    ///
    /// Fails if `shape` is too large or does not match the number of items, and wherever [`write`](Self::write) would.
    pub fn write_array<T: Element>(&mut self, name: &str, shape: &[usize], order: Order, items: &[T]) -> Result<()> {
        self.write_bytes(name, &header_for(shape, order, items)?, bytemuck::cast_slice(items))
    }

    /// Adds an array of any dtype.
    ///
    /// # Errors
    ///
    /// Fails if `name` is already used or is not safe as a path in a zip archive, if the underlying writer fails, or if
    /// an earlier member was left incomplete.
    pub fn write(&mut self, name: &str, array: &Array) -> Result<()> {
        self.write_bytes(name, array.header(), array.as_bytes())
    }

    fn write_bytes(&mut self, name: &str, header: &Header, data: &[u8]) -> Result<()> {
        let level = self.level;
        self.write_blocks(name, header, data.chunks(BLOCK_BYTES).map(|bytes| Block::new(bytes.into(), level)))
    }

    pub(super) fn write_blocks(
        &mut self,
        name: &str,
        header: &Header,
        blocks: impl Iterator<Item = Result<Block>>,
    ) -> Result<()> {
        check_name(name)?;
        if !self.names.insert(name.into()) {
            return Err(Error::schema(format!("the archive already has a member {name:?}")));
        }
        if std::mem::replace(&mut self.has_failed, true) {
            return Err(Error::failed_earlier());
        }
        let path = format!("{name}.npy");
        let unpadded = (self.zip.stream_offset() % ALIGNMENT as u64) as usize + LOCAL_HEADER_BYTES + path.len() + 6;
        let mut padding = (ALIGNMENT as u16).to_le_bytes().to_vec();
        padding.resize(2 + unpadded.next_multiple_of(ALIGNMENT) - unpadded, 0);
        // Only a conformant path is marked as UTF-8, and it loses what comes before a colon.
        let entry = self.zip.new_file(if path.is_ascii() {
            EntryPath::verbatim(path.as_bytes())
        } else {
            EntryPath::conformant(&path)
        });
        let entry = match self.level {
            Some(_) => entry.compression_method(CompressionMethod::DEFLATE),
            None => entry
                .extra_field(ExtraFieldId::new(PADDING_FIELD), &padding, rawzip::Header::LOCAL)
                .map_err(zip_error)?,
        };
        let (mut entry, _) = entry.start().map_err(zip_error)?;
        let (mut size, mut crc) = (0, Crc::new());
        for block in std::iter::once(Block::new(header.to_bytes().into(), self.level)).chain(blocks) {
            let block = block?;
            entry.write_all(&block.stored)?;
            crc.combine(&block.crc);
            size += block.size;
        }
        if self.level.is_some() {
            entry.write_all(&deflate::END)?;
        }
        entry.finish(DataDescriptorOutput::new(crc.sum(), size)).map_err(zip_error)?;
        self.has_failed = false;
        Ok(())
    }

    /// Writes the directory, and returns the underlying writer.
    ///
    /// # Errors
    ///
    /// Fails if the underlying writer fails, or if a member was left incomplete.
    pub fn finish(self) -> Result<W> {
        if self.has_failed {
            return Err(Error::failed_earlier());
        }
        Ok(self.zip.finish().map_err(zip_error)?.into_inner().map_err(|error| error.into_error())?)
    }
}

/// Refuses a name that would come back changed, or lead an unzip tool out of its folder.
pub(super) fn check_name(name: &str) -> Result<()> {
    let reason = if name.contains(['\0', '\\']) {
        "it has a NUL or a backslash"
    } else if name.starts_with('/') || name.split('/').rev().skip(1).any(|folder| matches!(folder, "" | "." | "..")) {
        "as a path it is not plain and relative"
    } else if name.contains(':') && !name.is_ascii() {
        "it has both a colon and text outside ASCII"
    } else if name.len() > 60_000 {
        "it is too long"
    } else {
        return Ok(());
    };
    Err(Error::schema(format!("{} cannot name an npz member: {reason}", crate::columns::show::show_text(name))))
}

impl<W: Write> fmt::Debug for ArchiveWriter<W> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ArchiveWriter").field("names", &self.names).finish_non_exhaustive()
    }
}
