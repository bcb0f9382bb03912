//! Reads each shard of a TFDS folder with the container of its file format.

use crate::base::context::Context;
use crate::base::error::{Error, Result};
use crate::formats::ARRAY_RECORD;
use crate::formats::tfrecord::Framing;
use crate::formats::tfrecord::frame::starts_with_header;
use crate::interface::format::Format;
use crate::interface::row_index::{IndexRequest, RowIndex};
use crate::interface::row_reader::RowFile;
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
                head if ARRAY_RECORD.sniff(&head) => "array_record",
                head if head.starts_with(b"PAR1") && !starts_with_header(&head) => "parquet",
                _ => "tfrecord",
            },
        };
        match file_format {
            "tfrecord" => Ok(Box::new(self.0)),
            "parquet" => self.parquet(),
            #[cfg(feature = "array-record")]
            _ => Ok(Box::new(crate::formats::array_record::container::Chunking::new(self.0)?)),
            #[cfg(not(feature = "array-record"))]
            _ => Err(ARRAY_RECORD.error()),
        }
    }

    #[cfg(feature = "parquet")]
    fn parquet(&self) -> Result<Box<dyn Container>> {
        use crate::base::hint;

        if self.0.compression != crate::io::compression::Compression::Auto {
            return Err(Error::invalid("a Parquet file names its own codec").with_hint(hint::remove("compression")));
        }
        if self.0.damage.on_corrupt == crate::records::container::OnCorrupt::Skip {
            return Err(Error::invalid("damage in Parquet cannot be skipped").with_hint(hint::remove("on_corrupt")));
        }
        Ok(Box::new(crate::formats::parquet::container::RecordColumn("data")))
    }

    #[cfg(not(feature = "parquet"))]
    fn parquet(&self) -> Result<Box<dyn Container>> {
        Err(crate::formats::left_out::PARQUET.error())
    }
}

impl Container for Shards {
    fn blocks(&self, input: &Input, pass: Pass, limits: BlockLimits, context: &Context) -> Result<Blocks> {
        self.of(input, context)?.blocks(input, pass, limits, context)
    }

    fn compression(&self, input: &Input, context: &Context) -> Result<String> {
        self.of(input, context)?.compression(input, context)
    }

    fn index(&self, input: &Input, request: &IndexRequest) -> Result<Option<RowIndex>> {
        self.of(input, request.context)?.index(input, request)
    }

    fn walk(&self, input: &Input, context: &Context, visit: Visit, fault: &mut dyn FnMut(Error)) -> Result<()> {
        self.of(input, context)?.walk(input, context, visit, fault)
    }

    fn open_rows(&self, input: &Input, context: &Context) -> Result<Option<Box<dyn RowFile>>> {
        self.of(input, context)?.open_rows(input, context)
    }

    fn cursor(&self, input: &Input, start: Position, context: &Context) -> Result<Option<Box<dyn RecordCursor>>> {
        self.of(input, context)?.cursor(input, start, context)
    }
}
