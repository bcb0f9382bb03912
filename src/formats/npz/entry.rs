//! Reads one zip entry, and checks it against its size and CRC.

use std::io::{self, Read};

use flate2::Crc;
use rawzip::{CompressionMethod, ZipArchiveEntryWayfinder, ZipFileHeaderRecord};

use crate::base::error::{Error, Result};
use crate::io::compression::{Compression, Decompressor};
use crate::io::input::RandomAccess;

#[derive(Clone)]
pub(crate) struct Entry {
    /// This is the name as NumPy gives it.
    pub name: String,
    pub(super) stored_name: Box<[u8]>,
    pub(super) wayfinder: ZipArchiveEntryWayfinder,
    pub(super) header_offset: u64,
    pub(super) method: CompressionMethod,
    pub(super) size: u64,
    is_encrypted: bool,
    crc: u32,
}

impl Entry {
    pub(super) fn new(record: &ZipFileHeaderRecord) -> Self {
        let stored_name = record.file_path().as_bytes();
        Self {
            name: str::from_utf8(stored_name).map_or_else(|_| stored_name.escape_ascii().to_string(), str::to_owned),
            stored_name: stored_name.into(),
            wayfinder: record.wayfinder(),
            header_offset: record.local_header_offset(),
            method: record.compression_method(),
            size: record.uncompressed_size_hint(),
            is_encrypted: record.flags().is_encrypted(),
            crc: record.crc32(),
        }
    }

    pub fn in_member(&self, error: Error) -> Error {
        error.about(format!("member {:?}", self.name))
    }

    pub fn codec(&self) -> String {
        match self.method {
            CompressionMethod::STORE => "none".into(),
            other => other.name().map_or_else(|| other.as_u16().to_string(), str::to_lowercase),
        }
    }
}

pub(crate) struct EntryReader {
    content: Content,
    crc: Crc,
    pub position: u64,
    size: u64,
    expected_crc: u32,
}

enum Content {
    Stored(RandomAccess),
    Compressed(Decompressor<RandomAccess>),
}

impl EntryReader {
    pub fn new(entry: &Entry, stored: RandomAccess) -> Result<Self> {
        let content = match entry.method {
            _ if entry.is_encrypted => return Err(Error::unsupported("it is encrypted")),
            CompressionMethod::STORE => Content::Stored(stored),
            CompressionMethod::DEFLATE => Content::Compressed(Decompressor::raw_deflate(stored)),
            CompressionMethod::BZIP2 => Content::Compressed(Decompressor::new(stored, Compression::Bzip2)?),
            CompressionMethod::ZSTD => Content::Compressed(Decompressor::new(stored, Compression::Zstd)?),
            _ => {
                return Err(Error::unsupported(format!(
                    "it is compressed with {}, which cannot be read",
                    entry.codec()
                )));
            }
        };
        Ok(Self { content, crc: Crc::new(), position: 0, size: entry.size, expected_crc: entry.crc })
    }

    /// Reads to the end and checks the entry. Returns the number of bytes that were left.
    pub fn finish(&mut self) -> Result<u64> {
        let rest = io::copy(self, &mut io::sink())?;
        if self.position != self.size {
            return Err(Error::corrupt(format!(
                "it has {} bytes, but the directory says {}",
                self.position, self.size
            )));
        }
        if self.crc.sum() != self.expected_crc {
            return Err(Error::corrupt("its CRC does not match"));
        }
        Ok(rest)
    }
}

impl Read for EntryReader {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        // Reads are kept short, because bytes that are still in the cache are quick to check.
        let wanted = out.len().min(256 << 10);
        let len = match &mut self.content {
            Content::Stored(file) => file.read(&mut out[..wanted]),
            Content::Compressed(stream) => stream.read(&mut out[..wanted]),
        }?;
        self.crc.update(&out[..len]);
        self.position += len as u64;
        if self.position > self.size {
            return Err(
                Error::corrupt(format!("it has more than the {} bytes that the directory says", self.size)).into()
            );
        }
        Ok(len)
    }
}
