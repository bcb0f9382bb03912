//! Opens an input as an npy file, which may be compressed.

use std::io::{self, Read};

use super::ReadOptions;
use super::file::NpyFile;
use crate::base::context::Context;
use crate::base::error::Result;
use crate::io::compression::{Compression, Decompressor};
use crate::io::input::{Input, Opened, Pass, read_up_to};
use crate::io::source::names;
use crate::numpy::header::MAGIC;

/// This is enough to detect a codec, and no longer than the shortest npy file.
const HEAD_BYTES: usize = 16;

pub(crate) type OpenFile = NpyFile<Box<dyn Read + Send>>;

pub(super) fn compression(head: &[u8]) -> Compression {
    if head.starts_with(MAGIC) { Compression::None } else { Compression::from_magic(head).unwrap_or(Compression::None) }
}

pub(crate) fn open(input: &Input, options: &ReadOptions, pass: Pass, context: &Context) -> Result<OpenFile> {
    let mut opened = input.open(pass, context)?;
    let head = read_up_to(&mut opened, HEAD_BYTES)?;
    let rest = match (compression(&head), opened) {
        (Compression::None, Opened::Random(mut file)) => {
            file.position = 0;
            Opened::Random(file)
        }
        (codec, rest) => Opened::Stream(Box::new(Decompressor::new(io::Cursor::new(head).chain(rest), codec)?) as _),
    };
    let column_name = column_name(input, options).or_else(|| options.column_name.clone());
    NpyFile::open(rest, input.name(), &ReadOptions { column_name, ..options.clone() }, context)
}

pub(crate) fn column_name(input: &Input, options: &ReadOptions) -> Option<String> {
    if options.column_per_file { input.path().map(names::stem) } else { None }
}
