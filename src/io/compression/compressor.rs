//! Compresses a file as one stream, on several threads.
//!
//! The output depends only on the bytes and the level, not on how they arrive or on the threads.

use std::collections::VecDeque;
use std::io::Write;

use flate2::Crc;
use zlib_rs::adler32::{adler32, adler32_combine};

use super::{Compression, deflate};
use crate::base::context::Context;
use crate::base::error::{Error, Result};
use crate::base::hint;
use crate::base::parallel::{Pending, Pool};

const BLOCK_BYTES: usize = 1 << 20;
/// This header has no file name and no time.
const GZIP_HEADER: [u8; 10] = [0x1f, 0x8b, 8, 0, 0, 0, 0, 0, 0, 0xff];
const ZLIB_HEADER: [u8; 2] = [0x78, 0x9c];
#[cfg(feature = "zstd")]
const ZSTD_LEVEL: i32 = 3;

pub(crate) enum Compressor<W: Write> {
    None(W),
    Deflate(Box<Blocks<W>>),
    #[cfg(feature = "zstd")]
    Zstd(zstd::Encoder<'static, W>),
}

impl<W: Write> Compressor<W> {
    pub fn new(mut writer: W, compression: Compression, level: Option<i32>, context: &Context) -> Result<Self> {
        Ok(match compression {
            Compression::Auto | Compression::None if level.is_some() => return Err(Error::bad_level("no levels")),
            Compression::Auto | Compression::None => Self::None(writer),
            Compression::Gzip | Compression::Zlib => {
                let (level, is_gzip) = (deflate::check_level(level)?, compression == Compression::Gzip);
                writer.write_all(if is_gzip { &GZIP_HEADER } else { &ZLIB_HEADER })?;
                Self::Deflate(Box::new(Blocks {
                    writer,
                    level,
                    pool: Pool::new(context),
                    max_running: context.threads(),
                    block: Vec::new(),
                    running: VecDeque::new(),
                    sum: Checksum::of(&[], is_gzip),
                }))
            }
            Compression::Zstd if level.is_some_and(|level| !(1..=22).contains(&level)) => {
                return Err(Error::bad_level("levels 1 to 22"));
            }
            #[cfg(feature = "zstd")]
            Compression::Zstd => {
                let mut encoder = zstd::Encoder::new(writer, level.unwrap_or(ZSTD_LEVEL))?;
                encoder.include_checksum(true)?;
                encoder.multithread(context.threads() as u32)?;
                Self::Zstd(encoder)
            }
            #[cfg(not(feature = "zstd"))]
            Compression::Zstd => return Err(compression.left_out()),
            other => {
                return Err(Error::invalid(format!("{other} can be read but not written"))
                    .with_hint(hint::check("compression")));
            }
        })
    }

    pub fn write(&mut self, bytes: &[u8]) -> Result<()> {
        match self {
            Self::None(writer) => Ok(writer.write_all(bytes)?),
            Self::Deflate(blocks) => blocks.write(bytes),
            #[cfg(feature = "zstd")]
            Self::Zstd(encoder) => Ok(encoder.write_all(bytes)?),
        }
    }

    #[cfg(feature = "async")]
    pub fn get_mut(&mut self) -> &mut W {
        match self {
            Self::None(writer) => writer,
            Self::Deflate(blocks) => &mut blocks.writer,
            #[cfg(feature = "zstd")]
            Self::Zstd(encoder) => encoder.get_mut(),
        }
    }

    pub fn finish(self) -> Result<W> {
        let mut writer = match self {
            Self::None(writer) => writer,
            Self::Deflate(blocks) => blocks.finish()?,
            #[cfg(feature = "zstd")]
            Self::Zstd(encoder) => encoder.finish()?,
        };
        writer.flush()?;
        Ok(writer)
    }
}

/// This is the checksum of gzip, or that of zlib with the length that it covers.
enum Checksum {
    Crc(Crc),
    Adler(u32, u64),
}

impl Checksum {
    fn of(bytes: &[u8], is_gzip: bool) -> Self {
        if is_gzip { Self::Crc(deflate::crc(bytes)) } else { Self::Adler(adler32(1, bytes), bytes.len() as u64) }
    }
}

type Deflated = (Vec<u8>, Checksum);

pub(crate) struct Blocks<W> {
    writer: W,
    level: u32,
    pool: Pool,
    max_running: usize,
    block: Vec<u8>,
    running: VecDeque<Pending<Deflated>>,
    sum: Checksum,
}

impl<W: Write> Blocks<W> {
    fn write(&mut self, mut bytes: &[u8]) -> Result<()> {
        while let Some(fitting) = bytes.split_off(..BLOCK_BYTES - self.block.len()) {
            self.block.extend_from_slice(fitting);
            self.start_block()?;
            self.wait_for(self.max_running)?;
        }
        self.block.extend_from_slice(bytes);
        Ok(())
    }

    fn start_block(&mut self) -> Result<()> {
        let (block, level, is_gzip) =
            (std::mem::take(&mut self.block), self.level, matches!(self.sum, Checksum::Crc(_)));
        let work = move || Ok((deflate::piece(&block, level)?, Checksum::of(&block, is_gzip)));
        self.running.push_back(self.pool.spawn(work)?);
        Ok(())
    }

    /// Writes blocks until no more than `running` are left.
    fn wait_for(&mut self, running: usize) -> Result<()> {
        for block in self.running.drain(..self.running.len().saturating_sub(running)) {
            let (bytes, sum) = block.wait()?;
            self.writer.write_all(&bytes)?;
            match (&mut self.sum, sum) {
                (Checksum::Crc(all), Checksum::Crc(next)) => all.combine(&next),
                (Checksum::Adler(all, _), Checksum::Adler(next, len)) => *all = adler32_combine(*all, next, len),
                _ => {}
            }
        }
        Ok(())
    }

    fn finish(mut self) -> Result<W> {
        self.start_block()?;
        self.wait_for(0)?;
        self.writer.write_all(&deflate::END)?;
        match self.sum {
            Checksum::Crc(crc) => {
                self.writer.write_all([crc.sum().to_le_bytes(), crc.amount().to_le_bytes()].as_flattened())?
            }
            Checksum::Adler(sum, _) => self.writer.write_all(&sum.to_be_bytes())?,
        }
        Ok(self.writer)
    }
}
