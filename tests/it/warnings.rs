//! Each run gives its own warnings, once, however often its builder was used before.

use std::io::Cursor;
use std::sync::{Arc, Mutex};

use arrow_array::{ArrayRef, Float64Array, RecordBatch, RecordBatchIterator, TimestampMillisecondArray};
use shardframe::tfrecord::{OnCorrupt, ReadOptions};
use shardframe::{Convert, Result, Scan, Sink, Source, Warning, npy, npz, tfrecord};

use crate::proto::{framed, int_example};

#[derive(Clone, Default)]
struct Log(Arc<Mutex<Vec<String>>>);

impl Log {
    fn handler(&self) -> impl Fn(&Warning) + Send + Sync + use<> {
        let log = self.clone();
        move |warning| log.0.lock().unwrap().push(warning.to_string())
    }

    /// Runs `job` twice, and expects one warning with `text` from each run.
    #[track_caller]
    fn expect_in_each_run<T>(&self, text: &str, job: impl Fn() -> Result<T>) {
        for _ in 0..2 {
            job().unwrap();
            let warnings = std::mem::take(&mut *self.0.lock().unwrap());
            assert_eq!(warnings.iter().filter(|warning| warning.contains(text)).count(), 1, "{warnings:?}");
        }
    }
}

fn batch(column: impl arrow_array::Array + 'static) -> RecordBatch {
    RecordBatch::try_from_iter([("x", Arc::new(column) as ArrayRef)]).unwrap()
}

fn write(sink: &Sink, batch: &RecordBatch) -> Result<shardframe::WriteSummary> {
    sink.write(RecordBatchIterator::new([Ok(batch.clone())], batch.schema()))
}

#[test]
fn rounding_is_reported_by_every_write() -> Result<()> {
    let (log, folder, doubles) = (Log::default(), tempfile::tempdir()?, batch(Float64Array::from(vec![0.1, 0.2])));
    let options = tfrecord::WriteOptions::new().with_float64(tfrecord::Float64::Warn);
    let sink = Sink::new(folder.path().join("a@2")).with_overwrite(true).with_warning_handler(log.handler());
    let sink = sink.with_tfrecord_options(options.clone());
    log.expect_in_each_run("Float64", || write(&sink, &doubles));
    let builder = tfrecord::WriterBuilder::new().with_options(options).with_warning_handler(log.handler());
    log.expect_in_each_run("Float64", || {
        let mut writer = builder.clone().build(Vec::new(), doubles.schema())?;
        writer.write(&doubles)?;
        writer.finish()
    });
    write(&Sink::new(folder.path().join("a.npy")), &doubles)?;
    let convert = Convert::new(Scan::new(folder.path().join("a.npy")), sink);
    log.expect_in_each_run("Float64", || convert.run());
    Ok(())
}

#[test]
fn a_dropped_time_zone_is_reported_by_every_write() -> Result<()> {
    let (log, folder) = (Log::default(), tempfile::tempdir()?);
    let times = batch(TimestampMillisecondArray::from(vec![1, 2]).with_timezone("Asia/Tokyo"));
    for name in ["a@2.npy", "a@2.npz"] {
        let sink = Sink::new(folder.path().join(name)).with_overwrite(true).with_warning_handler(log.handler());
        log.expect_in_each_run("zone", || write(&sink, &times));
    }
    let builder = npy::WriterBuilder::new().with_warning_handler(log.handler());
    log.expect_in_each_run("zone", || builder.clone().build(Cursor::new(Vec::new()), times.schema()));
    let builder = npz::WriterBuilder::new().with_warning_handler(log.handler());
    log.expect_in_each_run("zone", || builder.clone().build(Vec::new(), times.schema()));
    Ok(())
}

#[test]
fn skipped_records_are_reported_by_every_read() {
    let mut data = framed((0..3).map(|n| int_example("a", vec![n])));
    *data.last_mut().unwrap() ^= 1;
    let (log, options) = (Log::default(), ReadOptions::new().with_on_corrupt(OnCorrupt::Skip));
    let scan = Scan::new(Source::bytes(data.clone())).with_tfrecord_options(options.clone());
    let scan = scan.with_warning_handler(log.handler());
    log.expect_in_each_run("checksum", || scan.reader().map(Iterator::count));
    log.expect_in_each_run("checksum", || scan.collect());
    log.expect_in_each_run("checksum", || scan.inspect());
    let builder = tfrecord::ReaderBuilder::new().with_options(options).with_warning_handler(log.handler());
    log.expect_in_each_run("checksum", || builder.clone().build(data.as_slice()).map(Iterator::count));
}

#[test]
fn trailing_bytes_are_reported_by_every_read() -> Result<()> {
    let (log, mut file) = (Log::default(), Vec::new());
    npy::write_array(&mut file, &[1], npy::Order::C, &[1_u8])?;
    file.extend(b"more");
    let builder = npy::ReaderBuilder::new().with_warning_handler(log.handler());
    log.expect_in_each_run("trailing", || builder.clone().build(file.as_slice()).map(Iterator::count));
    Ok(())
}
