//! The async readers and writers against the blocking ones, over streams that stall.

use std::io::{self, Write};
use std::pin::{Pin, pin};
use std::task::{Context, Poll};

use arrow_array::RecordBatch;
use futures_executor::block_on;
use futures_util::io::{AsyncRead, AsyncWrite};
use futures_util::{FutureExt, StreamExt};
use proptest::prelude::*;
use shardframe::tfrecord::{self, Compression, ReaderBuilder, WriteOptions, WriterBuilder, asynchronous};
use shardframe::{Error, ErrorKind, Limits, Result};

const CLICKS: &[u8] = include_bytes!("../../examples/data/clicks-00000-of-00002");
const RAW: &[u8] = include_bytes!("../data/raw-plain.tfrecord");

/// Moves bytes in pieces of the given sizes, with `Pending` before each.
struct Stalling {
    bytes: Vec<u8>,
    sizes: std::iter::Cycle<std::vec::IntoIter<usize>>,
    has_stalled: bool,
}

impl Stalling {
    fn new(bytes: &[u8], sizes: &[usize]) -> Self {
        Self { bytes: bytes.into(), sizes: Vec::from(sizes).into_iter().cycle(), has_stalled: false }
    }

    fn poll_size(&mut self, cx: &mut Context, most: usize) -> Poll<usize> {
        self.has_stalled = !self.has_stalled;
        cx.waker().wake_by_ref();
        if self.has_stalled { Poll::Pending } else { Poll::Ready(self.sizes.next().unwrap().min(most)) }
    }
}

impl AsyncRead for Stalling {
    fn poll_read(mut self: Pin<&mut Self>, cx: &mut Context, out: &mut [u8]) -> Poll<io::Result<usize>> {
        let most = out.len().min(self.bytes.len());
        self.poll_size(cx, most).map(|len| (&mut *out).write(self.bytes.drain(..len).as_slice()))
    }
}

impl AsyncWrite for Stalling {
    fn poll_write(mut self: Pin<&mut Self>, cx: &mut Context, bytes: &[u8]) -> Poll<io::Result<usize>> {
        self.poll_size(cx, bytes.len()).map(|len| self.bytes.write(&bytes[..len]))
    }

    fn poll_flush(self: Pin<&mut Self>, _: &mut Context) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }

    fn poll_close(self: Pin<&mut Self>, cx: &mut Context) -> Poll<io::Result<()>> {
        self.poll_flush(cx)
    }
}

fn compressed(codec: usize) -> Vec<u8> {
    let read = |mut encoder: Box<dyn io::Read>| {
        let mut bytes = Vec::new();
        encoder.read_to_end(&mut bytes).map(|_| bytes).unwrap()
    };
    match codec {
        0 => CLICKS.into(),
        1 => read(Box::new(flate2::read::GzEncoder::new(CLICKS, Default::default()))).repeat(2),
        2 => read(Box::new(flate2::read::ZlibEncoder::new(CLICKS, Default::default()))),
        3 => zstd::encode_all(CLICKS, 1).unwrap().repeat(2),
        4 => CLICKS
            .chunks(999)
            .flat_map(|chunk| {
                let block = snap::raw::Encoder::new().compress_vec(chunk).unwrap();
                [(block.len() as u32).to_be_bytes().into(), block].concat()
            })
            .collect(),
        _ => read(Box::new(bzip2::read::BzEncoder::new(CLICKS, Default::default()))).repeat(2),
    }
}

fn comparable<T>(results: impl IntoIterator<Item = Result<T>>) -> Vec<Result<T, (ErrorKind, Option<u64>)>> {
    results.into_iter().map(|result| result.map_err(|error| (error.kind(), error.record()))).collect()
}

proptest! {
    #![proptest_config(crate::seeded(150))]

    #[test]
    fn results_are_those_of_the_blocking_readers(
        codec in 0..6_usize,
        sizes in prop_oneof![Just(vec![1]), prop::collection::vec(1..3000_usize, 1..5)],
        cut in prop::option::of(any::<prop::sample::Index>()),
        batch_size in 0..40_usize,
        n_rows in 0..300_usize,
    ) {
        let mut file = compressed(codec);
        file.truncate(cut.map_or(usize::MAX, |cut| cut.index(file.len())));
        let records = block_on(asynchronous::RecordReader::new(Stalling::new(&file, &sizes)).collect::<Vec<_>>());
        prop_assert_eq!(comparable(records), comparable(tfrecord::RecordReader::new(file.as_slice())));

        let builder = ReaderBuilder::new().with_batch_size(batch_size).with_n_rows(n_rows);
        let blocking = builder.clone().build(file.as_slice()).map(|batches| comparable(batches.map(|batch| batch.map_err(Error::from))));
        let stalled = block_on(async { Ok(comparable(builder.build_async(Stalling::new(&file, &sizes)).await?.collect::<Vec<_>>().await)) });
        prop_assert_eq!(comparable([stalled]), comparable([blocking]));
    }
}

#[test]
fn checksums_and_limits() {
    let mut flipped = RAW.to_vec();
    flipped[12] ^= 1;
    let first = |reader: asynchronous::RecordReader<&[u8]>| {
        block_on(pin!(reader).next()).unwrap().map_err(|error| error.kind())
    };
    assert_eq!(first(asynchronous::RecordReader::new(&flipped)), Err(ErrorKind::CorruptData));
    assert_eq!(first(asynchronous::RecordReader::new(flipped.as_slice()).with_verify_crc(false)), Ok(b"girst".into()));
    let limits = Limits::default().with_max_record_bytes(4);
    assert_eq!(first(asynchronous::RecordReader::new(RAW).with_limits(limits)), Err(ErrorKind::Unsupported));
}

/// `now_or_never` polls once and drops the future, so each call is cancelled at every stall.
#[test]
fn cancelled_reads_lose_nothing() -> Result<()> {
    let mut reader = asynchronous::RecordReader::new(Stalling::new(RAW, &[1]));
    assert!(reader.skip_record().now_or_never().is_none());
    assert_eq!(std::iter::repeat_with(|| reader.read_len().now_or_never()).flatten().next().unwrap()?, Some(5));
    assert!(reader.skip_record().now_or_never().is_none());
    let rest =
        std::iter::repeat_with(|| reader.read().now_or_never().map(|record| record.unwrap().map(<[u8]>::to_vec)));
    assert_eq!(rest.flatten().map_while(|record| record).collect::<Vec<_>>(), [vec![], (0..=255).collect()]);

    let mut retried = asynchronous::RecordReader::new(Stalling::new(RAW, &[1]));
    while retried.skip_record().now_or_never().is_none() {}
    assert_eq!(block_on(retried.read_len())?, Some(0));

    let mut cut = asynchronous::RecordReader::new(&RAW[..15]);
    assert_eq!(block_on(cut.skip_record()).unwrap_err().kind(), ErrorKind::CorruptData);
    Ok(())
}

#[test]
fn cancelled_writes_write_nothing_twice() -> Result<()> {
    let records: Vec<_> = (0..40).map(|byte| vec![byte; 5000]).collect();
    let (mut writer, mut blocking) =
        (asynchronous::RecordWriter::new(Stalling::new(&[], &[999])), tfrecord::RecordWriter::new(Vec::new()));
    let mut cancelled = 0;
    for record in &records {
        while writer.write(record).now_or_never().is_none() {
            cancelled += 1;
        }
        blocking.write(record)?;
    }
    assert!(cancelled > 0);
    assert_eq!(block_on(writer.into_inner())?.bytes, blocking.into_inner()?);
    Ok(())
}

#[test]
fn batches_are_written_as_the_blocking_writer_does() -> Result<()> {
    let batches: Vec<RecordBatch> =
        ReaderBuilder::new().with_batch_size(30).build(CLICKS)?.collect::<Result<_, _>>()?;
    for compression in [Compression::None, Compression::Gzip, Compression::Zstd] {
        let builder = WriterBuilder::new().with_options(WriteOptions::new().with_compression(compression));
        let mut writer = builder.clone().build_async(Stalling::new(&[], &[7]), batches[0].schema())?;
        let mut blocking = builder.build(Vec::new(), batches[0].schema())?;
        for batch in &batches {
            while writer.write(batch).now_or_never().is_none() {}
            blocking.write(batch)?;
        }
        assert_eq!(block_on(writer.finish())?.bytes, blocking.finish()?);
    }
    Ok(())
}

#[test]
fn futures_can_move_between_threads() {
    fn is_send(_: impl Send) {}
    is_send(async { ReaderBuilder::new().build_async(RAW).await.unwrap().next().await });
    is_send(async {
        WriterBuilder::new().build_async(Vec::new(), arrow_schema::Schema::empty().into()).unwrap().finish().await
    });
}
