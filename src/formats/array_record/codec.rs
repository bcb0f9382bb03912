//! Compresses and decompresses the buffers of a chunk. A compressed buffer starts with its size when decompressed.

use std::io::{self, Cursor, Read};

use brotli_decompressor::BrotliDecoderParameter;

use super::Compression;
use crate::base::error::{Error, Result};
use crate::base::hint;
use crate::base::limits::Limits;
use crate::base::wire::{put_varint, take_varint};

const ZSTD_MAGIC: [u8; 4] = [0x28, 0xb5, 0x2f, 0xfd];
/// These start the header of a zstd frame that has no checksum, and states its size in one or in two bytes.
const ZSTD_SHORT_FRAME: u8 = 0x20;
const ZSTD_MEDIUM_FRAME: u8 = 0x60;
/// zstd cannot shorten fewer bytes than this.
const ZSTD_LEAST_BYTES: usize = 8;
/// These are the defaults of the reference writer.
const ZSTD_LEVEL: i32 = 3;
const ZSTD_WINDOW_LOG: u32 = 20;
/// A byte of each codec decompresses to at most this many.
const ZSTD_MAX_RATIO: usize = 1 << 15;
const SNAPPY_MAX_RATIO: usize = 22;
const BROTLI_LARGEST_WINDOW: usize = 1 << 30;
const BROTLI_INPUT_BYTES: usize = 4096;

/// The data of a chunk starts with one of these bytes.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[repr(u8)]
pub(super) enum Codec {
    None = 0,
    Brotli = b'b',
    Snappy = b's',
    Zstd = b'z',
}

impl Codec {
    pub fn take(data: &mut &[u8]) -> Result<Self> {
        let &byte = data.split_off_first().ok_or_else(|| Error::corrupt("the chunk has no data"))?;
        let known = [Self::None, Self::Brotli, Self::Snappy, Self::Zstd].into_iter().find(|&codec| codec as u8 == byte);
        known.ok_or_else(|| Error::corrupt(format!("the chunk has the unknown codec {byte:#04x}")))
    }

    pub fn name(self) -> String {
        format!("{self:?}").to_lowercase()
    }
}

/// A buffer as it is stored.
pub(super) struct Compressed<'a> {
    codec: Codec,
    /// The buffer declares this size, which the caller must bound before it decompresses.
    pub len: usize,
    stream: &'a [u8],
}

impl<'a> Compressed<'a> {
    pub fn parse(codec: Codec, mut stream: &'a [u8]) -> Result<Self> {
        let len = if codec == Codec::None { stream.len() } else { take_size(&mut stream)? };
        Ok(Self { codec, len, stream })
    }

    /// Takes a buffer that is stored in `stored_len` bytes.
    pub fn take(codec: Codec, data: &mut &'a [u8], stored_len: usize) -> Result<Self> {
        let stored = data.split_off(..stored_len);
        Self::parse(codec, stored.ok_or_else(|| Error::corrupt("a buffer reaches past the end of its chunk"))?)
    }

    fn wrong_size(&self) -> Error {
        let (codec, len) = (self.codec.name(), self.len);
        Error::corrupt(format!("the chunk's {codec} stream does not have the {len} bytes that it declares"))
    }

    fn damaged(&self, reason: impl std::fmt::Display) -> Error {
        Error::corrupt(format!("the chunk's {} stream is damaged ({reason})", self.codec.name()))
    }
}

/// Takes a varint that is a size or a count.
#[inline]
pub(super) fn take_size(bytes: &mut &[u8]) -> Result<usize> {
    let size = take_varint(bytes).and_then(|size| usize::try_from(size).ok());
    size.ok_or_else(|| Error::corrupt("a size in the chunk is missing or malformed"))
}

/// This keeps its zstd context, because making one costs more than decompressing a small record.
#[derive(Default)]
pub(super) struct Decompressor {
    zstd: Option<zstd::bulk::Decompressor<'static>>,
}

impl Decompressor {
    /// Appends exactly the bytes that `buffer` declares. After an error, `out` may have any others.
    pub fn append(&mut self, buffer: &Compressed, limits: &Limits, out: &mut Vec<u8>) -> Result<()> {
        let (&Compressed { codec, len, stream }, start) = (buffer, out.len());
        let reserve = |out: &mut Vec<u8>, max_ratio: usize| {
            if len > stream.len().saturating_mul(max_ratio) {
                return Err(buffer.wrong_size());
            }
            Ok(out.try_reserve(len).map_err(io::Error::from)?)
        };
        match codec {
            Codec::None => out.extend_from_slice(stream),
            Codec::Zstd => {
                if let Some(content) = raw_frame_content(stream) {
                    out.extend_from_slice(content);
                } else {
                    reserve(out, ZSTD_MAX_RATIO)?;
                    self.append_zstd(stream, out).map_err(|error| buffer.damaged(error))?;
                }
            }
            Codec::Snappy => {
                reserve(out, SNAPPY_MAX_RATIO)?;
                out.resize(start + len, 0);
                let filled = snap::raw::Decoder::new().decompress(stream, &mut out[start..]);
                out.truncate(start + filled.map_err(|error| buffer.damaged(error))?);
            }
            Codec::Brotli => {
                let mut reader = brotli_decompressor::Decompressor::new(stream, BROTLI_INPUT_BYTES);
                // The decoder may fill its whole window before it gives a byte.
                let may_be_large = limits.allowed_expansion(stream.len()) >= BROTLI_LARGEST_WINDOW;
                reader.set_parameter(BrotliDecoderParameter::BROTLI_DECODER_PARAM_LARGE_WINDOW, may_be_large.into());
                reader.take((len as u64).saturating_add(1)).read_to_end(out).map_err(|error| buffer.damaged(error))?;
            }
        }
        if out.len() - start == len { Ok(()) } else { Err(buffer.wrong_size()) }
    }

    /// Decompresses into the spare capacity of `out`.
    fn append_zstd(&mut self, stream: &[u8], out: &mut Vec<u8>) -> io::Result<()> {
        let context = match &mut self.zstd {
            Some(context) => context,
            none => none.insert(zstd::bulk::Decompressor::new()?),
        };
        let start = out.len() as u64;
        let mut end = Cursor::new(out);
        end.set_position(start);
        let result = context.decompress_to_buffer(stream, &mut end);
        if result.is_err() {
            // zstd leaves a context undefined after an error.
            self.zstd = None;
        }
        result.map(drop)
    }
}

/// Returns the header of a zstd block that is the last of its frame, and holds `len` bytes as they are.
fn raw_block_header(len: usize) -> [u8; 3] {
    let [header @ .., _] = ((len as u32) << 3 | 1).to_le_bytes();
    header
}

/// Returns the content of a zstd frame that is one raw block, as are the sizes of a small group and short records.
#[inline]
fn raw_frame_content(frame: &[u8]) -> Option<&[u8]> {
    let (len, block) = match *frame.strip_prefix(&ZSTD_MAGIC)? {
        [ZSTD_SHORT_FRAME, len, ref block @ ..] => (usize::from(len), block),
        [ZSTD_MEDIUM_FRAME, low, high, ref block @ ..] => (usize::from(u16::from_le_bytes([low, high])) + 256, block),
        _ => return None,
    };
    let content = block.strip_prefix(&raw_block_header(len))?;
    if content.len() == len { Some(content) } else { None }
}

pub(crate) enum Compressor {
    None,
    Snappy(Box<snap::raw::Encoder>),
    Zstd { context: zstd::bulk::Compressor<'static>, level: i32 },
}

impl Compressor {
    pub fn new(compression: Compression, level: Option<i32>) -> Result<Self> {
        match (compression, level) {
            (Compression::None, None) => Ok(Self::None),
            (Compression::Snappy, None) => Ok(Self::Snappy(Box::new(snap::raw::Encoder::new()))),
            (Compression::None | Compression::Snappy, Some(_)) => Err(Error::bad_level("no levels")),
            (Compression::Zstd, None | Some(1..=22)) => {
                let level = level.unwrap_or(ZSTD_LEVEL);
                let mut context = zstd::bulk::Compressor::new(level)?;
                context.window_log(ZSTD_WINDOW_LOG)?;
                Ok(Self::Zstd { context, level })
            }
            (Compression::Zstd, Some(_)) => Err(Error::bad_level("levels 1 to 22")),
        }
    }

    pub(super) fn codec(&self) -> Codec {
        match self {
            Self::None => Codec::None,
            Self::Snappy(_) => Codec::Snappy,
            Self::Zstd { .. } => Codec::Zstd,
        }
    }

    /// Spells the codec as the options of the reference writer do.
    pub(super) fn options(&self) -> String {
        match self {
            Self::None => "uncompressed".into(),
            Self::Snappy(_) => "snappy".into(),
            Self::Zstd { level, .. } => format!("zstd:{level},window_log:{ZSTD_WINDOW_LOG}"),
        }
    }

    /// Appends `bytes` as a buffer.
    pub(super) fn append(&mut self, bytes: &[u8], out: &mut Vec<u8>) -> Result<()> {
        if self.codec() != Codec::None {
            put_varint(out, bytes.len() as u64);
        }
        let start = out.len();
        match self {
            Self::None => out.extend_from_slice(bytes),
            Self::Snappy(encoder) => {
                out.resize(start + snap::raw::max_compress_len(bytes.len()), 0);
                let len = encoder.compress(bytes, &mut out[start..]).map_err(|error| {
                    Error::unsupported(format!("a chunk cannot be compressed ({error})"))
                        .with_hint(hint::check("group_size"))
                })?;
                out.truncate(start + len);
            }
            Self::Zstd { .. } if bytes.len() < ZSTD_LEAST_BYTES => {
                out.extend_from_slice(&ZSTD_MAGIC);
                out.extend_from_slice(&[ZSTD_SHORT_FRAME, bytes.len() as u8]);
                out.extend_from_slice(&raw_block_header(bytes.len()));
                out.extend_from_slice(bytes);
            }
            Self::Zstd { context, .. } => {
                out.reserve(zstd::zstd_safe::compress_bound(bytes.len()));
                let mut end = Cursor::new(out);
                end.set_position(start as u64);
                context.compress_to_buffer(bytes, &mut end)?;
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::raw_frame_content;

    #[test]
    fn raw_frames_are_taken_as_zstd_takes_them() {
        let noise: Vec<_> = (0..70_000_u64).map(|n| super::super::chunk::hash(&n.to_le_bytes()) as u8).collect();
        for len in [0, 1, 255, 256, 257, 65_791] {
            let frame = zstd::bulk::compress(&noise[..len], 3).unwrap();
            assert_eq!(raw_frame_content(&frame), Some(&noise[..len]));
            assert_eq!(raw_frame_content(&frame[..frame.len() - 1]), None);
            assert_eq!(raw_frame_content(&[&frame[..], &frame].concat()), None);
        }
        assert_eq!(raw_frame_content(&zstd::bulk::compress(&[7; 200], 3).unwrap()), None);
    }
}
