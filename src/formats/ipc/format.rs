//! Arrow IPC behind the format trait.

use std::io::{BufReader, BufWriter, Read};
use std::sync::Arc;

use arrow_ipc::reader::{FileReader, StreamReader};
use arrow_ipc::writer::{FileWriter, StreamWriter};
use arrow_schema::{ArrowError, SchemaRef};

use super::WriteOptions;
use super::messages::{FILE_MAGIC, STREAM_MAGIC, damaged, footer};
use super::reader::IpcReader;
use super::writer::IpcWriter;
use crate::base::context::Context;
use crate::base::error::{Error, Result, parsing};
use crate::base::options::NamedOptions;
use crate::base::options::{FormatOptions, NoOptions};
use crate::columns::dtype;
use crate::columns::unify::Typing;
use crate::interface::encode::EncodeRequest;
use crate::interface::format::mirror_codec;
use crate::interface::format::{Conventions, Format, FormatReader, Identify};
use crate::interface::sequential::{Batches, Sequential};
use crate::io::input::{Input, Opened, Pass, read_up_to};
use crate::io::output::{DynEncoder, Serial};

#[derive(Clone, Copy)]
pub(crate) struct Ipc(pub Identify);

/// Every message is padded to a multiple of this many bytes.
const ALIGNMENT: u64 = 8;

fn open(format: Ipc, input: &Input, pass: Pass, context: &Context) -> Result<(SchemaRef, Batches)> {
    let is_stream = input.head(context)?.starts_with(STREAM_MAGIC);
    let opened = input.open(pass, context)?;
    let (schema, mut batches) = parsing(|| if is_stream { stream(opened) } else { file(opened) })
        .map_err(|error| format.0.explain(error, &format, input, context))?;
    schema.fields().iter().try_for_each(|field| context.limits.check_nesting(dtype::depth(field.data_type())))?;
    Ok((schema, Box::new(std::iter::from_fn(move || parsing(|| batches.next().transpose()).transpose()))))
}

fn file(opened: Opened) -> Result<(SchemaRef, Batches)> {
    let bytes = opened.into_random()?;
    if footer(&bytes)?.is_none() {
        return Err(damaged(ArrowError::IpcError("its footer is missing, or does not match the file".into())));
    }
    let mut reader = FileReader::try_new(bytes, None).map_err(damaged)?;
    // The reader takes a message of no type for the end.
    let (schema, count) = (reader.schema(), reader.num_batches());
    let missing = || ArrowError::IpcError("a batch that the footer lists is missing".into());
    Ok((schema, Box::new((0..count).map(move |_| reader.next().unwrap_or_else(|| Err(missing())).map_err(damaged)))))
}

fn stream(opened: Opened) -> Result<(SchemaRef, Batches)> {
    let mut reader = StreamReader::try_new(BufReader::new(opened).take(u64::MAX), None).map_err(damaged)?;
    let schema = reader.schema();
    let mut next = move || {
        let batch = reader.next().transpose().map_err(damaged)?;
        if batch.is_none() && !(u64::MAX - reader.get_ref().limit()).is_multiple_of(ALIGNMENT) {
            return Err(Error::corrupt("the data is truncated: it ends within a message"));
        }
        if batch.is_none() && read_up_to(reader.get_mut(), 8)?.iter().any(|&byte| byte != 0) {
            let error = Error::corrupt("the stream is followed by more data, as when files are joined");
            return Err(error.with_hint("keep each stream in a file of its own"));
        }
        Ok(batch)
    };
    Ok((schema, Box::new(std::iter::from_fn(move || next().transpose()))))
}

/// Names the codec of the first batch. The read reports any damage, so here it only ends the search.
fn compression(input: &Input, context: &Context) -> Result<String> {
    let mut file = BufReader::new(input.open(Pass::Peek, context)?);
    let mut next_message = || {
        // A file starts with its magic and some padding, and then holds a stream.
        let mut words = std::iter::from_fn(|| read_up_to(&mut file, 4).ok()?.try_into().ok());
        words.by_ref().take(32).find(|word: &[u8; 4]| word == STREAM_MAGIC)?;
        let len = u32::from_le_bytes(words.next()?) as usize;
        read_up_to(&mut file, len.min(context.limits.max_header_bytes)).ok()
    };
    let message = next_message().and_then(|_schema| next_message()).unwrap_or_default();
    let message = arrow_ipc::root_as_message(&message).ok();
    let batch = message.and_then(|message| {
        message.header_as_record_batch().or(message.header_as_dictionary_batch().and_then(|labels| labels.data()))
    });
    Ok(match batch.and_then(|batch| batch.compression()).map(|compression| compression.codec()) {
        Some(arrow_ipc::CompressionType::ZSTD) => "zstd",
        Some(_) => "lz4",
        None => "none",
    }
    .into())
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

    fn conventions(&self) -> Conventions {
        Conventions { is_table: true, streams: true, ..Conventions::default() }
    }

    fn mirror(&self, input: &Input, options: &FormatOptions, context: &Context) -> Result<(String, NamedOptions)> {
        let (name, mirrored) = mirror_codec(self, input, options, context)?;
        Ok((name, mirrored.with("is_stream", input.head(context)?.starts_with(STREAM_MAGIC))))
    }

    fn reader(&self, options: &FormatOptions) -> Result<Arc<dyn FormatReader>> {
        let format = *self;
        options.resolve::<NoOptions>(self.name(), "reading ipc")?;
        let reader = Sequential::new(Typing::Declared, move |input, pass, context| open(format, input, pass, context));
        Ok(Arc::new(IpcReader(reader.with_compression(compression))))
    }

    fn encoder(&self, request: EncodeRequest) -> Result<Arc<dyn DynEncoder>> {
        let options: WriteOptions = request.options.resolve(self.name(), "writing Arrow IPC")?;
        let is_stream = request.is_stream || options.is_stream;
        let (schema, options) = (options.file_schema(&request.schema)?, options.to_arrow()?);
        let (spool, limits) = (request.spool.clone(), request.context.limits);
        if is_stream {
            return Ok(Arc::new(Serial(move |file| {
                let writer = StreamWriter::try_new_with_options(BufWriter::new(file), &schema, options.clone())?;
                Ok(IpcWriter::new(writer, schema.clone(), None, limits))
            })));
        }
        Ok(Arc::new(Serial(move |file| {
            let writer = FileWriter::try_new_with_options(BufWriter::new(file), &schema, options.clone())?;
            Ok(IpcWriter::new(writer, schema.clone(), Some(spool.clone()), limits))
        })))
    }
}
