//! Filters a stream down to its intact records, which any reader can then read as usual.

use std::io::{self, Cursor, Read};

use super::Framing;
use super::detect::{self, Frames, HEAD, Rewound};
use super::frame::FrameDecoder;
use super::walker::{Step, Walker, repaired_len};
use super::{Compression, OnCorrupt};
use crate::base::context::Context;
use crate::base::error::Result;
use crate::io::compression::{Decompressor, describe};
use crate::io::input::read_up_to;

/// Opens a walker over a stream of any compression, whose first record may be damaged too.
pub(crate) fn walk<R: Read>(
    mut reader: R,
    asked: Compression,
    frames: FrameDecoder,
) -> Result<Walker<Decompressor<Rewound<R>>>> {
    let head = read_up_to(&mut reader, HEAD)?;
    let is_plain = matches!(asked, Compression::Auto | Compression::None) && repaired_len(&head).is_some();
    let compression = if is_plain {
        Compression::None
    } else {
        detect::compression_of(frames.file.as_deref().unwrap_or_default(), &head, asked)
    };
    if compression == Compression::None && !is_plain && describe(&head).is_some() {
        detect::check_start(&head, compression, true)?;
    }
    Ok(Walker::new(Decompressor::new(Cursor::new(head).chain(reader), compression)?, frames))
}

/// A stream of either all frames or only the intact ones.
pub(crate) enum FrameStream<R> {
    All(Frames<R>),
    Intact(Box<Salvage<R>>),
}

pub(crate) struct Salvage<R> {
    walker: Walker<Decompressor<Rewound<R>>>,
    frame: Cursor<Vec<u8>>,
    /// This is `None` while sampling, because the read will report the same damage.
    context: Option<Context>,
    name: String,
    places: u64,
    bytes: u64,
}

impl<R: Read> FrameStream<R> {
    pub fn open(reader: R, options: &Framing, frames: &FrameDecoder, context: Option<&Context>) -> Result<Self> {
        Ok(match options.damage.on_corrupt {
            OnCorrupt::Raise => Self::All(detect::open(reader, options.compression, options.damage.verify_crc)?),
            OnCorrupt::Skip => Self::Intact(Box::new(Salvage {
                walker: walk(reader, options.compression, frames.clone())?,
                frame: Cursor::default(),
                context: context.cloned(),
                name: frames.file.as_deref().unwrap_or("<stream>").into(),
                places: 0,
                bytes: 0,
            })),
        })
    }
}

impl<R: Read> Read for FrameStream<R> {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        let salvage = match self {
            Self::All(frames) => return frames.read(out),
            Self::Intact(salvage) => &mut **salvage,
        };
        while salvage.frame.position() == salvage.frame.get_ref().len() as u64 {
            match salvage.walker.next()? {
                Some(Step::Frame(frame, _)) => {
                    salvage.frame.set_position(0);
                    frame.clone_into(salvage.frame.get_mut());
                }
                Some(Step::Damage(error, bytes)) => {
                    (salvage.places, salvage.bytes) = (salvage.places + 1, salvage.bytes + bytes);
                    match &salvage.context {
                        // The first place is reported at once, since a read that stops early never gets to the total.
                        Some(context) if salvage.places == 1 => {
                            context.warn(format!("skipped 1 damaged place of {bytes} bytes: {error}"));
                        }
                        // Only damage that costs the rest of the file has a hint.
                        Some(context) if error.hint().is_some() => context.warn(error.to_string()),
                        _ => {}
                    }
                }
                None => {
                    if let Salvage { name, places: places @ 2.., bytes, context: Some(context), .. } = salvage {
                        context.warn(format!("{name}: skipped {places} damaged places of {bytes} bytes in all"));
                    }
                    return Ok(0);
                }
            }
        }
        salvage.frame.read(out)
    }
}
