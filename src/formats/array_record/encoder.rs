//! Groups the records of any payload into chunks, and compresses them on threads.

use std::fs::File;
use std::io::BufWriter;
use std::path::PathBuf;

use arrow_array::RecordBatch;
use arrow_buffer::Buffer;

use super::buffer::RecordBuffer;
use super::chunk::{HEADER, Header};
use super::codec::Compressor;
use super::simple::SimpleEncoder;
use super::writer::ChunkWriter;
use super::{Compression, WriteOptions};
use crate::base::context::Context;
use crate::base::error::{Error, Result};
use crate::base::hint;
use crate::interface::encode::EncodeRequest;
use crate::io::output::{Companion, Encoder, FileWriter, Piece, PieceSize, Written};
use crate::records::payload::PayloadEncoder;

const WRITE_BYTES: usize = 256 << 10;

pub(crate) struct ChunkEncoder {
    payload: Box<dyn PayloadEncoder>,
    grouping: Grouping,
}

#[derive(Clone, Copy)]
struct Grouping {
    group_size: usize,
    compression: Compression,
    level: Option<i32>,
}

impl Grouping {
    fn compressor(&self) -> Result<Compressor> {
        Compressor::new(self.compression, self.level)
    }
}

/// Splits an encoded piece. Its chunks have no block headers yet, since those depend on the offset in the file.
fn each_chunk(mut chunks: &[u8]) -> impl Iterator<Item = &[u8]> {
    std::iter::from_fn(move || chunks.split_off(..HEADER + Header::parse(chunks.get(..HEADER)?).data_len as usize))
}

impl ChunkEncoder {
    pub fn with_defaults(payload: Box<dyn PayloadEncoder>) -> Self {
        let WriteOptions { group_size, compression, compression_level: level, .. } = WriteOptions::default();
        Self { payload, grouping: Grouping { group_size, compression, level } }
    }

    pub fn new(options: WriteOptions, request: &EncodeRequest) -> Result<Self> {
        let WriteOptions { group_size, compression, compression_level: level, payload } = options;
        if group_size == 0 {
            return Err(Error::invalid("a chunk must hold at least one record").with_hint(hint::check("group_size")));
        }
        let grouping = Grouping { group_size, compression, level };
        // A wrong level must be refused before any file is made.
        grouping.compressor()?;
        Ok(Self { payload: payload.into_encoder(request)?, grouping })
    }
}

impl Encoder for ChunkEncoder {
    type Gathered = Vec<RecordBatch>;
    type Encoded = Buffer;

    fn piece_size(&self) -> PieceSize {
        self.payload.piece_size()
    }

    /// The reference reader finds a record by division, so all chunks of a file but the last must have one count.
    fn row_multiple(&self) -> usize {
        self.grouping.group_size
    }

    fn encode(&self, piece: Piece, _: &Context) -> Result<Buffer> {
        let mut records =
            RecordBuffer { data: Vec::with_capacity(piece.bytes), ranges: Vec::with_capacity(piece.rows) };
        self.payload.encode_piece(piece, &mut |_, append| records.push(append))?;
        let (mut encoder, mut chunks) = (SimpleEncoder::new(self.grouping.compressor()?), Vec::new());
        for group in records.ranges.chunks(self.grouping.group_size) {
            encoder.encode(&records.data, group, &mut chunks)?;
        }
        // The budget of waiting pieces counts only their lengths.
        chunks.shrink_to_fit();
        Ok(chunks.into())
    }

    fn open(&self, file: File) -> Result<Box<dyn FileWriter<Buffer>>> {
        let writer = ChunkWriter::new(BufWriter::with_capacity(WRITE_BYTES, file))?;
        Ok(Box::new(Shard { writer, grouping: self.grouping }))
    }

    fn split_off(chunks: &mut Buffer, bytes: usize) -> Option<(Buffer, usize)> {
        let (mut end, mut rows) = (0, 0);
        for chunk in each_chunk(chunks) {
            if end >= bytes {
                break;
            }
            (end, rows) = (end + chunk.len(), rows + Header::parse(chunk).records as usize);
        }
        let rest = chunks.slice(end);
        if rest.is_empty() {
            return None;
        }
        *chunks = chunks.slice_with_length(0, end);
        Some((rest, rows))
    }

    fn warn(&self) {
        self.payload.warn();
    }

    fn companions(&self, files: &[Written], stale: &[PathBuf], context: &Context) -> Result<Vec<Companion>> {
        self.payload.companions(files, stale, context)
    }
}

struct Shard {
    writer: ChunkWriter<BufWriter<File>>,
    grouping: Grouping,
}

impl FileWriter<Buffer> for Shard {
    fn write(&mut self, chunks: Buffer) -> Result<()> {
        each_chunk(&chunks).try_for_each(|chunk| self.writer.write(chunk))
    }

    fn finish(self: Box<Self>) -> Result<()> {
        self.writer.finish(self.grouping.compressor()?, self.grouping.group_size).map(drop)
    }
}
