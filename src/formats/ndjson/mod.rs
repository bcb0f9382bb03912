//! Writes JSON lines. Polars reads them, so this format has no reader.

mod rows;

use std::fs::File;
use std::io::Write;
use std::sync::Arc;

use arrow_array::RecordBatch;
use arrow_buffer::Buffer;

use crate::base::context::Context;
use crate::base::error::{Error, Result};
use crate::base::limits::Limits;
use crate::base::options::{FormatOptions, NoOptions};
use crate::interface::encode::EncodeRequest;
use crate::interface::format::{Conventions, Format, FormatReader};
use crate::io::output::{DynEncoder, Encoder, FileWriter, Piece, PieceSize};
pub(crate) use rows::put_rows;

pub(crate) struct Ndjson;

impl Format for Ndjson {
    fn name(&self) -> &str {
        "ndjson"
    }

    fn extensions(&self) -> Vec<String> {
        ["ndjson", "jsonl"].map(String::from).into()
    }

    fn sniff(&self, _: &[u8]) -> bool {
        false
    }

    fn conventions(&self) -> Conventions {
        Conventions { is_table: true, streams: true, ..Conventions::default() }
    }

    fn reader(&self, _: &FormatOptions) -> Result<Arc<dyn FormatReader>> {
        Err(Error::unsupported("JSON lines are only written"))
    }

    fn encoder(&self, request: EncodeRequest) -> Result<Arc<dyn DynEncoder>> {
        request.options.resolve::<NoOptions>(self.name(), "writing JSON lines")?;
        let limits = request.context.limits;
        put_rows(&mut Vec::new(), &RecordBatch::new_empty(request.schema.clone()), &limits)?;
        Ok(Arc::new(LineEncoder(limits)))
    }
}

struct LineEncoder(Limits);

impl Encoder for LineEncoder {
    type Gathered = Vec<RecordBatch>;
    type Encoded = Buffer;

    fn piece_size(&self) -> PieceSize {
        PieceSize { rows: 8192, bytes: 1 << 20, row_overhead: 0 }
    }

    fn encode(&self, piece: Piece, _: &Context) -> Result<Buffer> {
        let mut lines = Vec::new();
        piece.batches.iter().try_for_each(|batch| put_rows(&mut lines, batch, &self.0))?;
        Ok(lines.into())
    }

    fn open(&self, file: File) -> Result<Box<dyn FileWriter<Buffer>>> {
        Ok(Box::new(file))
    }
}

impl FileWriter<Buffer> for File {
    fn write(&mut self, lines: Buffer) -> Result<()> {
        Ok(self.write_all(&lines)?)
    }

    fn finish(self: Box<Self>) -> Result<()> {
        Ok(())
    }
}
