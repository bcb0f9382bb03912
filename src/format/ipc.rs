//! Arrow IPC behind the format trait.

use arrow_array::RecordBatchReader;
use arrow_ipc::reader::{FileReader, StreamReader};
use arrow_schema::{ArrowError, SchemaRef};

use super::sequential::{self, Batches};
use super::{Format, Layout, PartReader, Planning, Reading};
use crate::context::Context;
use crate::error::{Error, Result};
use crate::ipc;
use crate::sink::{Serial, WriteSummary, Writing};
use crate::source::{Input, Pass};

pub(super) struct Ipc;

const FILE_MAGIC: &[u8] = b"ARROW1";
const STREAM_MAGIC: &[u8] = &[0xff; 4];

fn damaged(error: ArrowError) -> Error {
    match error {
        ArrowError::IoError(_, error) if error.kind() != std::io::ErrorKind::UnexpectedEof => error.into(),
        other => Error::corrupt(format!("not an Arrow IPC file, or a damaged one: {other}")),
    }
}

fn open(input: &Input, pass: Pass, context: &Context) -> Result<(SchemaRef, Batches)> {
    let head = input.head(context)?;
    let opened = input.open(pass, context)?;
    let reader: Box<dyn RecordBatchReader + Send> = match head.starts_with(STREAM_MAGIC) {
        true => Box::new(StreamReader::try_new_buffered(opened, None).map_err(damaged)?),
        false => Box::new(FileReader::try_new(opened.into_random()?, None).map_err(damaged)?),
    };
    Ok((reader.schema(), Box::new(reader.map(|batch| batch.map_err(damaged)))))
}

impl Format for Ipc {
    fn name(&self) -> &str {
        "ipc"
    }

    fn extensions(&self) -> Vec<String> {
        ["arrow", "ipc", "feather"].map(String::from).into()
    }

    /// A stream starts with the length of its schema, which is padded to eight bytes.
    fn sniff(&self, head: &[u8]) -> bool {
        head.starts_with(FILE_MAGIC)
            || matches!(head.strip_prefix(STREAM_MAGIC), Some(&[low, _, _, 0, ..]) if low % 8 == 0)
    }

    fn layout(&self, planning: &Planning) -> Result<Layout> {
        sequential::layout(self.name(), planning, false, open)
    }

    fn reader(&self, reading: &Reading) -> Result<PartReader> {
        sequential::reader(reading, open)
    }

    fn write(&self, writing: Writing) -> Result<WriteSummary> {
        let options = writing.options.parse::<ipc::WriteOptions>("writing Arrow IPC")?.to_arrow()?;
        let (schema, spool) = (writing.schema.clone(), writing.spool.clone());
        writing.run(Serial(Box::new(move |file, batches| {
            ipc::write(file, &schema, batches, options.clone(), spool.clone())
        })))
    }
}
