//! Compresses and decompresses whole files.

mod compressor;
pub(crate) mod deflate;
mod describe;
mod inflate;
#[cfg(feature = "snappy")]
mod snappy;
mod sniffing;

use std::fmt;
use std::io::{self, BufReader, Read};

use flate2::Decompress;
use serde::{Deserialize, Serialize};

use crate::base::error::{Error, Result};
use crate::io::compression::inflate::Inflate;

pub(crate) use compressor::Compressor;
pub(crate) use describe::{describe, unsupported};

const INPUT_BUFFER: usize = 64 << 10;

/// This names the codec with which a file is compressed as a whole.
///
/// All codecs can be read. Bzip2 and Snappy cannot be written.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Compression {
    /// Detected from the content of each file. For an output, its extension decides.
    #[default]
    Auto,
    /// Not compressed.
    #[serde(alias = "uncompressed")]
    None,
    /// One or more gzip members.
    Gzip,
    /// One or more zlib streams.
    Zlib,
    /// One or more Zstandard frames.
    Zstd,
    /// One or more bzip2 streams.
    Bzip2,
    /// Snappy, as TensorFlow or Hadoop frames it.
    Snappy,
}

impl Compression {
    pub(crate) fn from_extension(path: &std::path::Path) -> Option<Self> {
        Some(match path.extension()?.to_str()?.to_ascii_lowercase().as_str() {
            "gz" | "gzip" => Self::Gzip,
            "z" | "zz" | "zlib" | "deflate" => Self::Zlib,
            "zst" | "zstd" => Self::Zstd,
            "bz2" => Self::Bzip2,
            "snappy" => Self::Snappy,
            _ => return None,
        })
    }

    /// The Cargo feature of a codec has its name.
    fn left_out(self) -> Error {
        Error::left_out(format_args!("the codec {self}"), &self.to_string())
    }

    /// Returns the codec whose magic bytes start `head`.
    pub(crate) fn from_magic(head: &[u8]) -> Option<Self> {
        match *head {
            [0x1f, 0x8b, 8, ..] | [0x1f, 0x8b] => Some(Self::Gzip),
            // The second form is a skippable frame, with which pzstd starts.
            [0x28, 0xb5, 0x2f, 0xfd, ..] | [0x50..=0x5f, 0x2a, 0x4d, 0x18, ..] => Some(Self::Zstd),
            [b'B', b'Z', b'h', b'1'..=b'9', ..] => Some(Self::Bzip2),
            [method, flags, ..]
                if method & 0x8f == 8 && flags & 0x20 == 0 && u16::from_be_bytes([method, flags]) % 31 == 0 =>
            {
                Some(Self::Zlib)
            }
            _ => (sniffing::is_snappy(head) && !sniffing::is_hadoop_lz4(head)).then_some(Self::Snappy),
        }
    }
}

impl fmt::Display for Compression {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&format!("{self:?}").to_lowercase())
    }
}

/// This reader decompresses another. A stream that is damaged or cut anywhere is an error.
///
/// After `WouldBlock` it goes on where it was.
pub(crate) struct Decompressor<R> {
    compression: Compression,
    codec: Codec<Tagged<R>>,
}

enum Codec<R> {
    None(R),
    Deflate(Box<Inflate<BufReader<R>>>),
    #[cfg(feature = "zstd")]
    Zstd(zstd::Decoder<'static, BufReader<R>>),
    #[cfg(feature = "bzip2")]
    Bzip2(bzip2::bufread::MultiBzDecoder<BufReader<R>>),
    #[cfg(feature = "snappy")]
    Snappy(snappy::Snappy<BufReader<R>>),
}

impl<R: Read> Decompressor<R> {
    pub fn new(reader: R, compression: Compression) -> Result<Self> {
        let reader = Tagged(reader);
        let buffered = |reader| BufReader::with_capacity(INPUT_BUFFER, reader);
        let codec = match compression {
            Compression::Auto | Compression::None => Codec::None(reader),
            Compression::Gzip => Codec::Deflate(Box::new(Inflate::new(buffered(reader), || Decompress::new_gzip(15)))),
            Compression::Zlib => Codec::Deflate(Box::new(Inflate::new(buffered(reader), || Decompress::new(true)))),
            #[cfg(feature = "zstd")]
            Compression::Zstd => Codec::Zstd(zstd::Decoder::with_buffer(buffered(reader))?),
            #[cfg(feature = "bzip2")]
            Compression::Bzip2 => Codec::Bzip2(bzip2::bufread::MultiBzDecoder::new(buffered(reader))),
            #[cfg(feature = "snappy")]
            Compression::Snappy => Codec::Snappy(snappy::Snappy::new(buffered(reader))),
            #[allow(unreachable_patterns)]
            other => return Err(other.left_out()),
        };
        Ok(Self { compression, codec })
    }

    #[cfg(feature = "async")]
    pub fn get_mut(&mut self) -> &mut R {
        match &mut self.codec {
            Codec::None(reader) => &mut reader.0,
            Codec::Deflate(stream) => &mut stream.input.get_mut().0,
            #[cfg(feature = "zstd")]
            Codec::Zstd(stream) => &mut stream.get_mut().get_mut().0,
            #[cfg(feature = "snappy")]
            Codec::Snappy(stream) => &mut stream.input.get_mut().0,
            #[cfg(feature = "bzip2")]
            Codec::Bzip2(stream) => &mut stream.get_mut().get_mut().0,
        }
    }

    /// Reads deflate with no header, as in a zip entry.
    pub fn raw_deflate(reader: R) -> Self {
        let stream = Inflate::raw(BufReader::with_capacity(INPUT_BUFFER, Tagged(reader)));
        Self { compression: Compression::Zlib, codec: Codec::Deflate(Box::new(stream)) }
    }
}

impl<R: Read> Read for Decompressor<R> {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        let result = match &mut self.codec {
            Codec::None(reader) => reader.read(out),
            Codec::Deflate(reader) => reader.read(out),
            #[cfg(feature = "zstd")]
            Codec::Zstd(reader) => reader.read(out),
            #[cfg(feature = "bzip2")]
            Codec::Bzip2(reader) => reader.read(out),
            #[cfg(feature = "snappy")]
            Codec::Snappy(reader) => reader.read(out),
        };
        result.map_err(|error| {
            let codec = self.compression;
            match error.kind() {
                _ if error.get_ref().is_some_and(|inner| inner.is::<Error>()) => error,
                io::ErrorKind::WouldBlock => error,
                io::ErrorKind::UnexpectedEof => Error::corrupt(format!("the {codec} stream is truncated")).into(),
                _ => Error::corrupt(format!("the {codec} stream is damaged ({error})")).into(),
            }
        })
    }
}

/// This wrapper marks the errors of the underlying reader, to tell them from those of a codec.
struct Tagged<R>(R);

impl<R: Read> Read for Tagged<R> {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        loop {
            match self.0.read(out) {
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => return Err(error),
                result => return result.map_err(|error| Error::from(error).into()),
            }
        }
    }
}
