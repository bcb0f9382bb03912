//! Frames the records of any payload, and compresses them into shards.

use std::fs::File;
use std::path::{Path, PathBuf};

use arrow_array::RecordBatch;
use arrow_buffer::Buffer;

use super::Compression;
use super::frame::{FOOTER, HEADER, put_frame};
use crate::base::context::Context;
use crate::base::error::Result;
use crate::interface::encode::EncodeRequest;
use crate::io::compression::Compressor;
use crate::io::output::{Companion, Encoder, FileWriter, Piece, PieceSize, Written};
use crate::io::source::shards::ShardName;
use crate::records::payload::PayloadEncoder;

pub(crate) struct FrameEncoder {
    payload: Box<dyn PayloadEncoder>,
    compression: Compression,
    level: Option<i32>,
    context: Context,
}

impl FrameEncoder {
    pub fn new(
        payload: Box<dyn PayloadEncoder>,
        mut compression: Compression,
        level: Option<i32>,
        request: &EncodeRequest,
    ) -> Result<Self> {
        if compression == Compression::Auto {
            // In `train.tfrecord.gz@4` the extension stands before the number of the shard.
            let set =
                ShardName::of(request.path).filter(|name| name.suffix.is_empty()).map(|name| Path::new(name.prefix));
            compression = Compression::from_extension(set.unwrap_or(request.path)).unwrap_or(Compression::None);
        }
        // A wrong codec or level must be refused before any file is made.
        Compressor::new(std::io::sink(), compression, level, &request.context.with_max_threads(1))?;
        Ok(Self { payload, compression, level, context: request.context.clone() })
    }
}

impl Encoder for FrameEncoder {
    type Gathered = Vec<RecordBatch>;
    type Encoded = Buffer;

    fn piece_size(&self) -> PieceSize {
        self.payload.piece_size()
    }

    fn encode(&self, piece: Piece, _: &Context) -> Result<Buffer> {
        let mut frames = Vec::with_capacity(piece.bytes);
        self.payload.encode_piece(piece, &mut |len, append| put_frame(&mut frames, len, append))?;
        Ok(frames.into())
    }

    fn open(&self, file: File) -> Result<Box<dyn FileWriter<Buffer>>> {
        Ok(Box::new(Compressor::new(file, self.compression, self.level, &self.context)?))
    }

    fn split_off(frames: &mut Buffer, bytes: usize) -> Option<(Buffer, usize)> {
        let (mut end, mut rows) = (0, 0);
        while end < bytes {
            end += HEADER + u64::from_le_bytes(*frames[end..].first_chunk()?) as usize + FOOTER;
            rows += 1;
        }
        let rest = frames.slice(end);
        if rest.is_empty() {
            return None;
        }
        *frames = frames.slice_with_length(0, end);
        Some((rest, rows))
    }

    fn warn(&self) {
        self.payload.warn();
    }

    fn companions(&self, files: &[Written], stale: &[PathBuf], context: &Context) -> Result<Vec<Companion>> {
        self.payload.companions(files, stale, context)
    }
}

impl FileWriter<Buffer> for Compressor<File> {
    fn write(&mut self, frames: Buffer) -> Result<()> {
        Compressor::write(self, &frames)
    }

    fn finish(self: Box<Self>) -> Result<()> {
        Compressor::finish(*self).map(drop)
    }
}
