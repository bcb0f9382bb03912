//! Encodes and writes shards.

use std::fs::File;
use std::path::PathBuf;

use arrow_array::RecordBatch;
use arrow_buffer::Buffer;

use crate::context::Context;
use crate::error::Result;
use crate::example::{RecordEncoder, StoredSchema};
use crate::parallel::Weigh;
use crate::sink::{Companion, Compressor, Encoder, FileFeed, Piece, PieceSize, Writing, Written};
use crate::tfrecord::frame::{FOOTER, HEADER};
use crate::tfrecord::writer::{PIECE_BYTES, put_frames};
use crate::tfrecord::{Compression, WriteOptions, sidecar};

pub(super) struct Shards {
    records: RecordEncoder,
    compression: Compression,
    level: Option<i32>,
    context: Context,
    sidecar: Option<StoredSchema>,
}

pub(super) struct Frames(Buffer);

impl Weigh for Frames {
    fn weight(&self) -> usize {
        self.0.len()
    }
}

impl Shards {
    pub fn new(writing: &Writing) -> Result<Self> {
        let options: WriteOptions = writing.options.parse("writing TFRecord")?;
        let records = RecordEncoder::new(&writing.schema, &options.records, writing.context)?;
        let compression = match options.compression {
            Compression::Auto => {
                Compression::from_extension(&writing.targets.path(0, None)).unwrap_or(Compression::None)
            }
            named => named,
        };
        Compressor::new(std::io::sink(), compression, options.compression_level, 1)?;
        let has_sidecar = options.write_schema.unwrap_or(writing.is_sharded);
        let sidecar = records.stored_schema().or(options.copied_schema).filter(|_| has_sidecar);
        Ok(Self { records, compression, level: options.compression_level, context: writing.context.clone(), sidecar })
    }
}

impl Encoder for Shards {
    type Gathered = Vec<RecordBatch>;
    type Encoded = Frames;

    fn piece_size(&self) -> PieceSize {
        PieceSize { rows: usize::MAX, bytes: PIECE_BYTES, row_overhead: self.records.row_overhead() }
    }

    fn encode(&self, piece: Piece) -> Result<Frames> {
        let (mut frames, mut first_row) = (Vec::with_capacity(piece.bytes), piece.first_row);
        for batch in piece.batches {
            put_frames(&self.records, &batch, first_row, &mut frames)?;
            first_row += batch.num_rows();
        }
        Ok(Frames(frames.into()))
    }

    fn write(&self, file: File, mut pieces: FileFeed<Self>) -> Result<()> {
        let mut output = Compressor::new(file, self.compression, self.level, self.context.threads())?;
        pieces.try_for_each(|frames| output.write(&frames?.0))?;
        output.finish().map(drop)
    }

    fn split_off(Frames(frames): &mut Frames, bytes: usize) -> Option<(Frames, usize)> {
        let (mut end, mut rows) = (0, 0);
        while end < bytes {
            end += HEADER + u64::from_le_bytes(*frames[end..].first_chunk()?) as usize + FOOTER;
            rows += 1;
        }
        let rest = Some(frames.slice(end)).filter(|rest| !rest.is_empty())?;
        *frames = frames.slice_with_length(0, end);
        Some((Frames(rest), rows))
    }

    fn warn(&self) {
        self.records.finish();
    }

    fn companions(&self, files: &[Written], stale: &[PathBuf]) -> Result<Vec<Companion>> {
        sidecar::companions(self.sidecar.as_ref(), files, stale, &self.context)
    }
}
