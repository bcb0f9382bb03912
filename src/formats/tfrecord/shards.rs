//! Encodes and writes shards.

use std::fs::File;
use std::path::{Path, PathBuf};

use arrow_array::RecordBatch;
use arrow_buffer::Buffer;

use super::frame::{FOOTER, HEADER};
use super::writer::{PIECE_BYTES, put_frames};
use super::{Compression, WriteOptions, sidecar};
use crate::base::context::Context;
use crate::base::error::Result;
use crate::base::parallel::Weigh;
use crate::columns::text::is_text;
use crate::io::compression::Compressor;
use crate::io::output::{Companion, Encoder, FileFeed, Piece, PieceSize, Writing, Written};
use crate::io::source::shards::ShardName;
use crate::records::example::{RecordEncoder, StoredSchema};

pub(crate) struct Shards {
    records: RecordEncoder,
    compression: Compression,
    level: Option<i32>,
    context: Context,
    sidecar: Option<StoredSchema>,
}

pub(crate) struct Frames(Buffer);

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
                // In `train.tfrecord.gz@4` the extension stands before the number of the shard.
                let first = writing.targets.path(0, Some(1));
                let set =
                    ShardName::of(&first).filter(|name| name.suffix.is_empty()).map(|name| Path::new(name.prefix));
                Compression::from_extension(set.unwrap_or(&first)).unwrap_or(Compression::None)
            }
            named => named,
        };
        Compressor::new(std::io::sink(), compression, options.compression_level, 1)?;
        // A scan takes records with such keys for another message, unless a sidecar says what they are.
        let odd_name = records.feature_specs().into_iter().map(|spec| spec.name).find(|name| !is_text(name.as_bytes()));
        let has_sidecar = options.write_schema.unwrap_or(writing.is_sharded || odd_name.is_some());
        if let Some(name) = odd_name.filter(|_| !has_sidecar) {
            writing.context.warn(format!(
                "the name {name:?} has a control character; without a sidecar, read the records with `record_type=\"sequence_example\"`"
            ));
        }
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

    fn encode(&self, piece: Piece, _: usize) -> Result<Frames> {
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
