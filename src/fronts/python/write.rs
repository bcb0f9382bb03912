//! Writes data that Python supplies.
//!
//! The job runs on a thread of its own and asks the calling thread for each batch. Python code thus
//! runs only where it was called, and no worker can be inside the interpreter when that ends.

use std::ffi::OsString;
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{Receiver, RecvTimeoutError, Sender, channel};
use std::sync::{Arc, Mutex};

use arrow_array::{RecordBatch, RecordBatchIterator};
use arrow_schema::ArrowError;
use pyo3::prelude::*;
use pyo3::types::PyIterator;

use super::call::{Call, parse_options, to_python};
use super::stream::ArrowStream;
use crate::base::context::INTERRUPT_POLL;
use crate::base::error::{Error, ErrorKind};
use crate::base::settings::Settings;
use crate::base::sync::lock;
use crate::io::output::{WriteSummary, write_whole};
use crate::jobs::write::Sink;

/// Becomes a dict of the keywords of Python's `WriteSummary`.
#[derive(IntoPyObject)]
pub(super) struct Summary {
    files: Vec<OsString>,
    rows: u64,
    bytes: u64,
    rows_left_out: u64,
}

pub(super) fn summary(WriteSummary { files, rows, bytes, rows_left_out }: WriteSummary) -> Summary {
    Summary { files: files.into_iter().map(PathBuf::into_os_string).collect(), rows, bytes, rows_left_out }
}

type Reply = Option<Result<RecordBatch, ArrowError>>;

enum Request {
    Batch(Sender<Reply>),
    End,
}

/// Ends the wait of the calling thread even if the job panics.
struct EndOnDrop(Sender<Request>);

impl Drop for EndOnDrop {
    fn drop(&mut self) {
        let _ = self.0.send(Request::End);
    }
}

/// Writes `first` and each item of `rest`. All must have `__arrow_c_stream__`, and the same schema.
///
/// With `splits`, a `None` among the items ends each split.
#[pyfunction]
pub(super) fn write(
    first: &Bound<PyAny>,
    rest: Bound<PyIterator>,
    is_in_memory: bool,
    dest: PathBuf,
    options: &str,
    splits: Option<Vec<String>>,
) -> PyResult<Summary> {
    let py = first.py();
    let (call, stream) = (Call::with_progress(py, "Writing", "rows")?, ArrowStream::new(first)?);
    let is_stopped = Arc::new(AtomicBool::new(false));
    let for_job = Arc::clone(&is_stopped);
    let handlers = Settings {
        should_stop: Some(Arc::new(move || for_job.load(Ordering::Relaxed))),
        meter: None,
        ..call.handlers()
    };
    let sink = parse_options(options).and_then(|options| Sink::from_options(&dest, options, handlers));
    let mut sink = sink.map_err(|error| to_python(py, error))?;
    sink.is_in_memory = is_in_memory;

    let (requests, inbox) = channel();
    let end = EndOnDrop(requests.clone());
    let ask = move || {
        let (reply, answer) = channel();
        let _ = requests.send(Request::Batch(reply));
        // A missing answer must not pass for the end of the data, which would complete the file.
        answer.recv().unwrap_or_else(|_| Some(Err(Error::new(ErrorKind::Interrupted, "interrupted").into())))
    };
    let schema = stream.schema.clone();
    let batches = move || RecordBatchIterator::new(std::iter::from_fn(ask.clone()).fuse(), schema.clone());
    let job = crate::base::parallel::thread().spawn(move || {
        let _end = end;
        // Python's writers have no option to choose, and a log is there to be added to.
        let adds = sink.appends() || sink.names_log();
        match splits {
            Some(splits) => sink.write_splits(splits.into_iter().map(|split| (split, batches()))),
            None => sink.with_append(adds).write(batches()),
        }
    })?;

    let served = serve(&call, Mutex::new(inbox), stream, rest);
    is_stopped.store(served.is_err(), Ordering::Relaxed);
    let result = py.detach(|| job.join()).unwrap_or_else(|panic| std::panic::resume_unwind(panic));
    let finished = call.run(py, || result.map(summary));
    served.and(finished)
}

fn serve(
    call: &Call,
    inbox: Mutex<Receiver<Request>>,
    mut stream: ArrowStream,
    mut rest: Bound<PyIterator>,
) -> PyResult<()> {
    let py = rest.py();
    loop {
        let request = py.detach(|| lock(&inbox).recv_timeout(INTERRUPT_POLL));
        py.check_signals()?;
        call.emit_warnings(py)?;
        call.show_progress(py)?;
        match request {
            Ok(Request::End) | Err(RecvTimeoutError::Disconnected) => return Ok(()),
            Err(RecvTimeoutError::Timeout) => {}
            Ok(Request::Batch(reply)) => {
                let mut batch = py.detach(|| stream.next());
                while batch.is_none() {
                    let Some(data) = rest.next().transpose()?.filter(|data| !data.is_none()) else { break };
                    stream = ArrowStream::new(&data)?;
                    batch = py.detach(|| stream.next());
                }
                // Ctrl-C may be what ended the stream, which would then pass for all the rows.
                py.check_signals()?;
                if let (Some(Ok(batch)), Some(meter)) = (&batch, call.meter()) {
                    meter.done.fetch_add(batch.num_rows() as u64, Ordering::Relaxed);
                }
                let _ = reply.send(batch);
            }
        }
    }
}

/// Returns the name of the format that `dest` would get.
#[pyfunction]
pub(super) fn output_format(py: Python, dest: PathBuf, options: &str) -> PyResult<String> {
    let call = Call::new(py)?;
    call.run(py, || {
        Ok(Sink::from_options(&dest, parse_options(options)?, call.handlers())?.start().format()?.name().into())
    })
}

/// Replaces a file, which appears whole or not at all.
#[pyfunction]
pub(super) fn write_bytes(py: Python, dest: PathBuf, content: &[u8], options: &str) -> PyResult<(OsString, u64)> {
    let call = Call::new(py)?;
    call.run(py, || {
        let sink = Sink::from_options(&dest, parse_options(options)?, call.handlers())?;
        let sink = sink.with_format("pickle").with_overwrite(true).start();
        let targets = sink.targets(None, std::iter::empty())?;
        let path = targets.first();
        if path != sink.sink.dest || sink.is_per_input()? {
            return Err(Error::invalid("a pickle is one file, and no folder or set of shards"));
        }
        sink.prepare(&targets)?;
        Ok((path.clone().into(), write_whole(&path, content, targets.mode, &sink.context)?))
    })
}
