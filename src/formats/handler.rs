//! Formats that users bring.

use std::fmt;
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use arrow_array::{RecordBatchIterator, RecordBatchReader};
use arrow_schema::ArrowError;

use crate::base::context::Context;
use crate::base::error::{Error, ErrorKind, Result};
use crate::interface::sequential::{self, Batches, NoOptions, Open};
use crate::interface::{Format, Layout, PartReader, Planning, Reading};
use crate::io::input::{Input, Pass, RandomAccess};
use crate::io::output::{Serial, WriteSummary, Writing};

/// A format of your own, for [`register`](super::register).
///
/// It reads and writes one file at a time, on any thread. Sources, projection, added columns, shards
/// and outputs that appear whole are done for it. Its errors and panics reach the caller as
/// [`ErrorKind::Handler`], except for I/O errors and this crate's own.
pub trait Handler: Send + Sync + 'static {
    /// What `with_format` will take.
    fn name(&self) -> &str;

    /// Without dots. Outputs get the first.
    fn extensions(&self) -> Vec<String>;

    /// Whether a file is of this format, from its first 512 bytes or all that it has.
    fn sniff(&self, head: &[u8]) -> bool;

    /// Reads one file. The first of a scan is opened twice, once for its schema.
    fn read(&self, file: InputFile) -> Result<Box<dyn RecordBatchReader + Send>, ArrowError> {
        let _ = file;
        Err(Error::unsupported(format!("{} files cannot be read", self.name())).into())
    }

    /// Writes one file, from all of `batches`.
    fn write(&self, batches: Box<dyn RecordBatchReader + Send>, file: OutputFile) -> Result<(), ArrowError> {
        let _ = (batches, file);
        Err(Error::unsupported(format!("{} files cannot be written", self.name())).into())
    }
}

/// The bytes that a [`Handler`] reads, without a buffer. Those of a pipe are in memory.
pub struct InputFile(RandomAccess);

/// The file that a [`Handler`] writes, without a buffer.
#[derive(Debug)]
pub struct OutputFile(File);

impl Read for InputFile {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        self.0.read(out)
    }
}

impl Seek for InputFile {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        self.0.seek(to)
    }
}

impl fmt::Debug for InputFile {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("InputFile").field("len", &self.0.len()).finish_non_exhaustive()
    }
}

impl Write for OutputFile {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}

impl Seek for OutputFile {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        self.0.seek(to)
    }
}

pub(crate) struct Custom {
    name: String,
    extensions: Vec<String>,
    handler: Arc<dyn Handler>,
}

impl Custom {
    pub fn new(handler: impl Handler) -> Self {
        let extensions = handler
            .extensions()
            .iter()
            .map(|extension| extension.trim_start_matches('.').to_ascii_lowercase())
            .collect();
        Self { name: handler.name().into(), extensions, handler: Arc::new(handler) }
    }

    fn opener(&self) -> impl Open {
        let handler = Arc::clone(&self.handler);
        move |input: &Input, pass: Pass, context: &Context| {
            let file = InputFile(input.open(pass, context)?.into_random()?);
            let mut reader = call(|| handler.read(file))?;
            let schema = reader.schema();
            let batches = std::iter::from_fn(move || call(|| reader.next().transpose()).transpose());
            Ok((schema, Box::new(batches) as Batches))
        }
    }
}

/// Runs a handler's code. Our own errors and those of I/O pass through it unchanged.
fn call<T>(work: impl FnOnce() -> Result<T, ArrowError>) -> Result<T> {
    match catch_unwind(AssertUnwindSafe(work)) {
        Ok(Ok(value)) => Ok(value),
        Ok(Err(ArrowError::IoError(_, error))) => Err(error.into()),
        Ok(Err(ArrowError::ExternalError(inner))) if inner.is::<Error>() => {
            Err(ArrowError::ExternalError(inner).into())
        }
        Ok(Err(error)) => Err(Error::new(ErrorKind::Handler, format!("the format's handler failed: {error}"))),
        Err(_) => Err(Error::new(ErrorKind::Handler, "the format's handler panicked")),
    }
}

impl Format for Custom {
    fn name(&self) -> &str {
        &self.name
    }

    fn extensions(&self) -> Vec<String> {
        self.extensions.clone()
    }

    fn sniff(&self, head: &[u8]) -> bool {
        self.handler.sniff(head)
    }

    fn layout(&self, planning: &Planning) -> Result<Layout> {
        sequential::layout(&self.name, planning, false, self.opener())
    }

    fn reader(&self, reading: &Reading) -> Result<PartReader> {
        sequential::reader(reading, self.opener())
    }

    fn write(&self, writing: Writing) -> Result<WriteSummary> {
        writing.options.parse::<NoOptions>(&format!("writing {}", self.name))?;
        let (handler, schema) = (Arc::clone(&self.handler), writing.schema.clone());
        writing.run(Serial(Box::new(move |file, batches| {
            let batches = RecordBatchIterator::new(batches.map(|batch| Ok(batch?)), schema.clone());
            call(|| handler.write(Box::new(batches), OutputFile(file)))
        })))
    }
}
