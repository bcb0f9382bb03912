//! Formats that users bring.

use std::fmt;
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::mpsc::{SyncSender, TrySendError, sync_channel};
use std::thread::JoinHandle;
use std::time::Duration;

use arrow_array::{RecordBatch, RecordBatchIterator, RecordBatchReader, RecordBatchWriter};
use arrow_schema::{ArrowError, SchemaRef};

use crate::base::error::{Error, ErrorKind, Result};
use crate::base::options::{FormatOptions, NoOptions};
use crate::base::parallel;
use crate::columns::unify::Typing;
use crate::interface::encode::EncodeRequest;
use crate::interface::format::{Format, FormatReader};
use crate::interface::sequential::Sequential;
use crate::io::input::RandomAccess;
use crate::io::output::{DynEncoder, Serial};

const SEND_POLL: Duration = Duration::from_micros(100);

/// A format of your own, for [`register`](crate::format::register).
///
/// A handler reads and writes one file at a time, on any thread. The library takes care of sources, projection, added
/// columns and shards, and makes outputs appear whole. A handler's errors and panics reach the caller as
/// [`ErrorKind::Handler`], except for I/O errors and this crate's own.
pub trait Handler: Send + Sync + 'static {
    /// Returns the name by which `with_format` selects this format.
    fn name(&self) -> &str;

    /// Returns the format's extensions, without dots. Outputs get the first.
    fn extensions(&self) -> Vec<String>;

    /// Says whether a file is of this format. `head` holds its first 512 bytes, or all of a shorter file.
    fn sniff(&self, head: &[u8]) -> bool;

    /// Reads one file. The first file of a scan is opened twice, once for its schema.
    ///
    /// # Errors
    ///
    /// An error fails the scan. The default implementation always fails, for a format that can only be written.
    fn read(&self, file: InputFile) -> Result<Box<dyn RecordBatchReader + Send>, ArrowError> {
        let _ = file;
        Err(Error::unsupported(format!("{} files cannot be read", self.name())).into())
    }

    /// Writes one file, and must consume all of `batches`.
    ///
    /// # Errors
    ///
    /// An error fails the write. The default implementation always fails, for a format that can only be read.
    fn write(&self, batches: Box<dyn RecordBatchReader + Send>, file: OutputFile) -> Result<(), ArrowError> {
        let _ = (batches, file);
        Err(Error::unsupported(format!("{} files cannot be written", self.name())).into())
    }
}

/// The file that a [`Handler`] reads. It is not buffered. The bytes of a pipe are held in memory.
pub struct InputFile(RandomAccess);

/// The file that a [`Handler`] writes. It is not buffered.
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

    fn reader(&self, options: &FormatOptions) -> Result<Arc<dyn FormatReader>> {
        let handler = Arc::clone(&self.handler);
        options.resolve::<NoOptions>(self.name(), &format!("reading {}", self.name()))?;
        Ok(Arc::new(Sequential::new(Typing::Declared, move |input, pass, context| {
            let file = InputFile(input.open(pass, context)?.into_random()?);
            let mut reader = call(|| handler.read(file))?;
            Ok((reader.schema(), Box::new(std::iter::from_fn(move || call(|| reader.next().transpose()).transpose()))))
        })))
    }

    fn encoder(&self, request: EncodeRequest) -> Result<Arc<dyn DynEncoder>> {
        request.options.resolve::<NoOptions>(&self.name, &format!("writing {}", self.name))?;
        let (handler, schema) = (Arc::clone(&self.handler), request.schema.clone());
        Ok(Arc::new(Serial(move |file| HandlerWriter::start(Arc::clone(&handler), schema.clone(), file))))
    }
}

/// Lets a write push batches to a handler, which pulls them on a thread of its own.
struct HandlerWriter {
    /// The channel has no room, so a batch that is sent has been taken. `None` marks the end of the rows.
    batches: SyncSender<Option<RecordBatch>>,
    thread: Option<JoinHandle<Result<()>>>,
}

impl HandlerWriter {
    fn start(handler: Arc<dyn Handler>, schema: SchemaRef, file: File) -> Result<Self> {
        let (batches, inbox) = sync_channel(0);
        // A write that fails elsewhere must not look like the end of the rows.
        let next = move || inbox.recv().map_err(|_| Error::failed_earlier().into()).transpose();
        let reader = Box::new(RecordBatchIterator::new(std::iter::from_fn(next).fuse(), schema));
        let thread = parallel::thread().spawn(move || call(|| handler.write(reader, OutputFile(file))))?;
        Ok(Self { batches, thread: Some(thread) })
    }

    /// Closes the channel, and waits for the handler to return.
    fn join(&mut self) -> Result<()> {
        self.batches = sync_channel(0).0;
        self.thread.take().and_then(|thread| thread.join().ok()).unwrap_or_else(|| Err(Error::failed_earlier()))
    }

    /// Sends a message, and says whether the handler took it before it returned.
    fn send(&self, mut message: Option<RecordBatch>) -> bool {
        // A handler may keep its reader after it has returned, so a blocking send could wait for ever.
        loop {
            match self.batches.try_send(message) {
                Ok(()) => return true,
                Err(TrySendError::Full(unsent)) if self.thread.as_ref().is_some_and(|thread| !thread.is_finished()) => {
                    message = unsent;
                    std::thread::sleep(SEND_POLL);
                }
                Err(_) => return false,
            }
        }
    }
}

impl RecordBatchWriter for HandlerWriter {
    fn write(&mut self, batch: &RecordBatch) -> Result<(), ArrowError> {
        if self.send(Some(batch.clone())) {
            return Ok(());
        }
        self.join()?;
        Err(Error::new(ErrorKind::Handler, "the format's writer did not take all the rows").into())
    }

    fn close(mut self) -> Result<(), ArrowError> {
        self.send(None);
        Ok(self.join()?)
    }
}

impl Drop for HandlerWriter {
    /// No handler may still run when the write has returned, since a Python interpreter may then end.
    fn drop(&mut self) {
        let _ = self.join();
    }
}
