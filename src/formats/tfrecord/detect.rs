//! Tells from its first bytes whether, and how, a TFRecord stream is compressed.

use std::io::{Chain, Cursor, Read};

use super::frame::{HEADER, starts_with_header};
use crate::base::error::{Error, Place, Result};
use crate::io::compression::{Compression, Decompressor, describe, unsupported};
use crate::io::input::read_up_to;

pub(crate) const HEAD: usize = 512;

/// Hadoop writes an empty Snappy file as these bytes. A truncated plain file can be these bytes too.
pub(crate) const EMPTY_SNAPPY: [u8; 4] = [0; 4];

pub(crate) type Rewound<R> = Chain<Cursor<Vec<u8>>, R>;
/// A stream of frames.
pub(crate) type Frames<R> = Rewound<Decompressor<Rewound<R>>>;

/// Resolves the compression of a stream. The checksum is tried first, as a plain file can start with any magic bytes.
pub(crate) fn compression(head: &[u8], asked: Compression) -> Compression {
    match asked {
        _ if head.is_empty() => Compression::None,
        Compression::Auto if starts_with_header(head) => Compression::None,
        Compression::Auto => Compression::from_magic(head).unwrap_or(Compression::None),
        named => named,
    }
}

/// Resolves the compression of a file. Only the name tells an empty Snappy file from a truncated plain one.
pub(crate) fn compression_of(name: &str, head: &[u8], asked: Compression) -> Compression {
    if head == EMPTY_SNAPPY && name.ends_with(".snappy") { Compression::Snappy } else { compression(head, asked) }
}

/// Returns whether a file that starts with `head` appears to hold records.
pub(crate) fn sniff(head: &[u8]) -> bool {
    match compression(head, Compression::Auto) {
        Compression::None => super::walker::repaired_len(head).is_some() || head == EMPTY_SNAPPY,
        codec => match Decompressor::new(head, codec).and_then(|mut stream| read_up_to(&mut stream, HEADER)) {
            Ok(start) => start.is_empty() || starts_with_header(&start),
            // Some codecs give nothing before a whole block. Text can pass for a zlib header.
            Err(_) => !crate::columns::text::is_text(head),
        },
    }
}

/// Refuses a file that is plainly something else. `head` is taken after decompression.
pub(crate) fn check_start(head: &[u8], compression: Compression, verify_crc: bool) -> Result<()> {
    // With checksums off they may be anything, but a real length has its top bytes clear.
    if head.is_empty() || starts_with_header(head) || (!verify_crc && head.get(4..8) == Some(&[0; 4])) {
        return Ok(());
    }
    if let Some(error) = unsupported(head) {
        return Err(error);
    }
    let subject = match compression {
        Compression::None => "it".into(),
        codec => format!("after {codec} decompression it"),
    };
    let message = match describe(head) {
        Some(kind) => format!("not a TFRecord file: {subject} looks like {kind}"),
        None if head.len() < HEADER => return Ok(()),
        None => format!(
            "not a TFRecord file, or a damaged one: {subject} starts with \"{}\", where the checksum of the first length does not match",
            head[..HEADER].escape_ascii()
        ),
    };
    Err(Error::corrupt(message).at(Place::start()))
}

/// Opens a stream of any compression.
pub(crate) fn open<R: Read>(mut reader: R, asked: Compression, verify_crc: bool) -> Result<Frames<R>> {
    // A pipe that is still being written may have no more than one short record for us yet.
    let head = read_up_to(&mut reader, HEADER)?;
    let compression = compression(&head, asked);
    let mut stream = Decompressor::new(Cursor::new(head).chain(reader), compression)?;
    let mut head = read_up_to(&mut stream, HEADER).map_err(|error| error.at(Place::start()))?;
    if check_start(&head, compression, verify_crc).is_err() {
        // More bytes only improve the message.
        let _ = stream.by_ref().take(HEAD as u64).read_to_end(&mut head);
        check_start(&head, compression, verify_crc)?;
    }
    Ok(Cursor::new(head).chain(stream))
}
