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
/// On numbers it takes half the time of level 6, for a few per cent in size.
pub(super) const DEFAULT_LEVEL: u32 = 5;
pub(super) const PIECE_BYTES: usize = 2 << 20;

/// Some bytes of a member, as they will be stored.
pub(super) struct Piece {
    stored: Buffer,
    size: u64,
    crc: Crc,
}

impl Piece {
    /// Deflates if there is a level.
    pub fn new(bytes: Buffer, level: Option<u32>) -> Result<Self> {
        let (size, crc) = (bytes.len() as u64, deflate::crc(&bytes));
        let stored = level.map_or(Ok(bytes.clone()), |level| deflate::piece(&bytes, level).map(Buffer::from_vec))?;
        Ok(Self { stored, size, crc })
    }
}

impl MemorySize for Piece {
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
    /// A member was begun and not ended.
    has_failed: bool,
    pub(super) level: Option<u32>,
}

impl<W: Write> ArchiveWriter<W> {
    /// Stores members without compression.
    pub fn new(writer: W) -> Self {
        Self {
            zip: ZipArchiveWriter::new(BufWriter::new(writer)),
            names: HashSet::new(),
            has_failed: false,
            level: None,
        }
    }

    /// Whether to deflate the members.
    pub fn with_compressed(mut self, compressed: bool) -> Self {
        self.level = compressed.then_some(DEFAULT_LEVEL);
        self
    }

    /// Adds an array of any rank. `items` are in `order`.
    pub fn write_array<T: Element>(&mut self, name: &str, shape: &[usize], order: Order, items: &[T]) -> Result<()> {
        self.write_bytes(name, &header_for(shape, order, items)?, bytemuck::cast_slice(items))
    }

    /// Adds an array of any dtype.
    pub fn write(&mut self, name: &str, array: &Array) -> Result<()> {
        self.write_bytes(name, array.header(), array.as_bytes())
    }

    fn write_bytes(&mut self, name: &str, header: &Header, data: &[u8]) -> Result<()> {
        let level = self.level;
        self.write_pieces(name, header, data.chunks(PIECE_BYTES).map(|chunk| Piece::new(chunk.into(), level)))
    }

    pub(super) fn write_pieces(
        &mut self,
        name: &str,
        header: &Header,
        pieces: impl Iterator<Item = Result<Piece>>,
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
        for piece in std::iter::once(Piece::new(header.to_bytes().into(), self.level)).chain(pieces) {
            let piece = piece?;
            entry.write_all(&piece.stored)?;
            crc.combine(&piece.crc);
            size += piece.size;
        }
        if self.level.is_some() {
            entry.write_all(&deflate::END)?;
        }
        entry.finish(DataDescriptorOutput::new(crc.sum(), size)).map_err(zip_error)?;
        self.has_failed = false;
        Ok(())
    }

    /// Writes the directory, and gives the underlying writer back.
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
