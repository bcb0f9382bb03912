//! Reads each shard of a TFDS folder with the container of its file format.

use std::path::PathBuf;

use crate::base::context::Context;
use crate::base::error::{Error, Result};
use crate::formats::array_record::chunk::has_signature;
use crate::formats::array_record::container::Chunking;
use crate::formats::tfrecord::container::Framing;
use crate::formats::tfrecord::frame::starts_with_header;
use crate::interface::random::{Purpose, RowFile};
use crate::interface::request::Counted;
use crate::interface::row_map::RowMap;
use crate::io::input::{Input, Pass, Position};
use crate::io::source::names::has_extension;
use crate::records::block::BlockLimits;
use crate::records::container::{Blocks, Container, RecordCursor, Visit};

/// These are the values of `fileFormat` that can be read. Each is also the extension of its shards.
pub(super) const FILE_FORMATS: [&str; 4] = ["tfrecord", "array_record", "riegeli", "parquet"];

pub(super) struct Shards(pub Framing);

/// Returns the format that reads a shard, if its extension tells.
pub(super) fn format_by_name(input: &Input) -> Option<&'static str> {
    match FILE_FORMATS.into_iter().find(|extension| has_extension(input.name(), extension))? {
        "riegeli" => Some("array_record"),
        name => Some(name),
    }
}

impl Shards {
    /// Goes by the extension, which costs no read. A template may leave it out, and then the content decides.
    fn of(&self, input: &Input, context: &Context) -> Result<Box<dyn Container>> {
        let file_format = match format_by_name(input) {
            Some(name) => name,
            None => match input.head(context)? {
                head if has_signature(&head) => "array_record",
                head if head.starts_with(b"PAR1") && !starts_with_header(&head) => "parquet",
                _ => "tfrecord",
            },
        };
        match file_format {
            "tfrecord" => Ok(Box::new(self.0)),
            "parquet" => self.parquet(),
            _ => Ok(Box::new(Chunking::new(self.0)?)),
        }
    }

    #[cfg(feature = "parquet")]
    fn parquet(&self) -> Result<Box<dyn Container>> {
        use crate::base::hint;

        if self.0.compression != crate::io::compression::Compression::Auto {
            return Err(Error::invalid("a Parquet file names its own codec").with_hint(hint::remove("compression")));
        }
        if self.skips_damage() {
            return Err(Error::invalid("damage in Parquet cannot be skipped").with_hint(hint::remove("on_corrupt")));
        }
        Ok(Box::new(crate::formats::parquet::container::RecordColumn("data")))
    }

    #[cfg(not(feature = "parquet"))]
    fn parquet(&self) -> Result<Box<dyn Container>> {
        Err(Error::unsupported("reading Parquet needs the crate's feature `parquet`"))
    }
}

impl Container for Shards {
    fn blocks(&self, input: &Input, pass: Pass, limits: BlockLimits, context: &Context) -> Result<Blocks> {
        self.of(input, context)?.blocks(input, pass, limits, context)
    }

    fn compression(&self, input: &Input, context: &Context) -> Result<String> {
        self.of(input, context)?.compression(input, context)
    }

    fn skips_damage(&self) -> bool {
        self.0.skips_damage()
    }

    fn count(&self, input: &Input, context: &Context) -> Result<u64> {
        self.of(input, context)?.count(input, context)
    }

    fn fetch(&self, input: &Input, wanted: &[u64], context: &Context, visit: Visit) -> Result<u64> {
        self.of(input, context)?.fetch(input, wanted, context, visit)
    }

    fn walk(&self, input: &Input, context: &Context, visit: Visit, fault: &mut dyn FnMut(Error)) -> Result<()> {
        self.of(input, context)?.walk(input, context, visit, fault)
    }

    fn stated_rows(&self, input: &Input, context: &Context) -> Result<Option<u64>> {
        self.of(input, context)?.stated_rows(input, context)
    }

    fn count_rows(&self, input: &Input, enough: u64, context: &Context) -> Result<Option<Counted>> {
        self.of(input, context)?.count_rows(input, enough, context)
    }

    fn locate(&self, input: &Input, offsets: &[u64], context: &Context) -> Result<Option<Vec<Position>>> {
        self.of(input, context)?.locate(input, offsets, context)
    }

    fn map_rows(&self, input: &Input, purpose: Purpose, context: &Context) -> Result<Option<RowMap>> {
        self.of(input, context)?.map_rows(input, purpose, context)
    }

    fn open_rows(&self, input: &Input, context: &Context) -> Result<Option<Box<dyn RowFile>>> {
        self.of(input, context)?.open_rows(input, context)
    }

    fn cursor(&self, input: &Input, start: Position, context: &Context) -> Result<Option<Box<dyn RecordCursor>>> {
        self.of(input, context)?.cursor(input, start, context)
    }

    fn index(&self, input: &Input, context: &Context) -> Result<(PathBuf, Vec<u8>, u64)> {
        self.of(input, context)?.index(input, context)
    }
}
