//! Implements [`Container`] for the chunks of ArrayRecord and plain Riegeli files.

use super::buffer::RecordBuffer;
use super::codec::Codec;
use super::file::ChunkFile;
use super::salvage::{Salvage, Step, Walker};
use super::{row_file, runs};
use crate::base::context::Context;
use crate::base::error::{Error, ErrorKind, Place, Result};
use crate::base::hint;
use crate::formats::tfrecord::Framing;
use crate::interface::row_index::{Effort, IndexRequest, RowIndex};
use crate::interface::row_reader::RowFile;
use crate::io::compression::Compression;
use crate::io::input::{Input, Pass};
use crate::records::block::BlockLimits;
use crate::records::container::{Blocks, Container, DamageOptions, OnCorrupt, Visit, index_by_reading};

/// The options for reading chunks, which do not depend on the payload.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Chunking {
    checks_hashes: bool,
    on_corrupt: OnCorrupt,
}

impl Chunking {
    pub fn new(Framing { compression, damage: DamageOptions { verify_crc, on_corrupt } }: Framing) -> Result<Self> {
        if compression != Compression::Auto {
            let error = Error::invalid("each chunk of an ArrayRecord file names its own codec");
            return Err(error.with_hint(hint::remove("compression")));
        }
        Ok(Self { checks_hashes: verify_crc || on_corrupt == OnCorrupt::Skip, on_corrupt })
    }

    fn open(&self, input: &Input, pass: Pass, context: &Context) -> Result<ChunkFile> {
        ChunkFile::open(input, pass, self.checks_hashes, context)
    }
}

impl Container for Chunking {
    fn blocks(&self, input: &Input, pass: Pass, limits: BlockLimits, context: &Context) -> Result<Blocks> {
        let (file, wanted) = (self.open(input, pass, context)?, limits.wanted_records(input));
        match self.on_corrupt {
            OnCorrupt::Raise => runs::blocks(file, wanted, limits),
            OnCorrupt::Skip => Salvage::blocks(file, wanted, limits),
        }
    }

    fn compression(&self, input: &Input, context: &Context) -> Result<String> {
        let codec = match self.open(input, Pass::Peek, context)?.codec() {
            // The read reports damage, with its place.
            Err(error) if error.kind() == ErrorKind::CorruptData => Codec::None,
            codec => codec?,
        };
        Ok(codec.name())
    }

    fn walk(&self, input: &Input, context: &Context, visit: Visit, fault: &mut dyn FnMut(Error)) -> Result<()> {
        let mut walker = Walker::new(ChunkFile::open(input, Pass::Last, true, context)?)?;
        let mut records = RecordBuffer::default();
        while let Some(step) = walker.next(&mut records)? {
            match step {
                Step::Records(first) => {
                    for index in 0..records.len() {
                        let record = first.record.map(|first| first + index as u64);
                        visit(records.record(index), Place { record, ..first.clone() })?;
                    }
                    records.truncate(0);
                }
                Step::Damage(error, _) => fault(error),
            }
        }
        Ok(())
    }

    fn index(&self, input: &Input, request: &IndexRequest) -> Result<Option<RowIndex>> {
        let file = self.open(input, Pass::Peek, request.context)?;
        match (file.footer()?, request.effort) {
            // With no offsets, a plan cuts the file by its rows, and so also within a chunk.
            (Some(footer), Effort::Stated | Effort::Count) => Ok(Some(RowIndex::streamed(footer.records(), 0))),
            (Some(footer), _) => Ok(Some(row_file::index(&footer, file.data_end()))),
            (None, Effort::Locate) => file.check_missing_footer().map(|()| None),
            (None, _) => index_by_reading(self, input, request),
        }
    }

    fn open_rows(&self, input: &Input, context: &Context) -> Result<Option<Box<dyn RowFile>>> {
        let bytes = input.open(Pass::Last, context)?.into_random()?;
        Ok(Some(Box::new(row_file::IndexedFile { bytes, checks_hashes: self.checks_hashes, limits: context.limits })))
    }
}
