//! What the TFRecord writer makes, as prost reads it.

use std::io::Read;
use std::sync::Arc;

use arrow_array::types::Int32Type;
use arrow_array::{ArrayRef, BooleanArray, ListArray, RecordBatch, RecordBatchIterator};
use prost::Message;
use shardframe::tfrecord::{Compression, RecordReader, WriteOptions, WriterBuilder, feature_spec};
use shardframe::{Result, Scan, Sink, ipc, npy, npz};

use crate::proto;

/// A slice, so that no offset starts at zero.
fn batch() -> RecordBatch {
    let ids = [Some(vec![None]), Some(vec![Some(-1), Some(300)]), None, Some(vec![])];
    let ids: ArrayRef = Arc::new(ListArray::from_iter_primitive::<Int32Type, _, _>(ids));
    let flags: ArrayRef = Arc::new(BooleanArray::from(vec![None, Some(true), Some(false), None]));
    RecordBatch::try_from_iter([("ids", ids), ("flag", flags)]).unwrap().slice(1, 3)
}

#[test]
fn a_gzip_stream_of_examples() -> Result<()> {
    let options = WriteOptions::new().with_compression(Compression::Gzip);
    let specs = feature_spec(&batch().schema(), &options)?;
    assert_eq!((specs[0].dtype.as_str(), &specs[0].shape[..], &specs[1].shape[..]), ("int64", &[None][..], &[][..]));
    let mut writer = WriterBuilder::new().with_options(options).build(Vec::new(), batch().schema())?;
    writer.write(&batch())?;
    let mut plain = Vec::new();
    flate2::read::GzDecoder::new(writer.finish()?.as_slice()).read_to_end(&mut plain)?;

    let mut records = RecordReader::new(plain.as_slice());
    for features in [vec![("flag", vec![1]), ("ids", vec![-1, 300])], vec![("flag", vec![0])], vec![("ids", vec![])]] {
        let found = proto::SequenceExample::decode(records.read()?.unwrap()).unwrap().context.unwrap().feature;
        let ints = |value| proto::Feature { kind: Some(proto::Kind::Int64(proto::Int64List { value })) };
        assert_eq!(found, features.into_iter().map(|(name, value)| (name.into(), ints(value))).collect());
    }
    assert_eq!(records.read()?, None);
    Ok(())
}

#[test]
fn shards_come_back_with_their_types() -> Result<()> {
    let folder = tempfile::tempdir()?;
    let summary =
        Sink::new(folder.path().join("a@2")).write(RecordBatchIterator::new([Ok(batch())], batch().schema()))?;
    assert!(summary.files[1].ends_with("a-00001-of-00002"));
    let (schema, batches) = Scan::new(folder.path()).collect()?;
    assert_eq!(arrow_select::concat::concat_batches(&schema, &batches)?, batch());
    Ok(())
}

#[test]
fn options_go_to_their_own_format_alone() -> Result<()> {
    let folder = tempfile::tempdir()?;
    let write = |sink: Sink| sink.write(RecordBatchIterator::new([Ok(batch())], batch().schema()));
    let path = folder.path().join("a.arrow");
    let foreign = Sink::new(&path).with_tfrecord_options(WriteOptions::new().with_compression(Compression::Zstd));
    assert!(write(foreign).unwrap_err().to_string().contains("options for tfrecord"));

    const LZ4_MAGIC: [u8; 4] = [0x04, 0x22, 0x4d, 0x18];
    let wide: ArrayRef = Arc::new(BooleanArray::from(vec![true; 100_000]));
    let wide = RecordBatch::try_from_iter([("flag", wide)])?;
    let sink = Sink::new(&path).with_ipc_options(ipc::WriteOptions::new().with_compression(ipc::Compression::Lz4));
    sink.write(RecordBatchIterator::new([Ok(wide.clone())], wide.schema()))?;
    assert!(std::fs::read(&path)?.windows(4).any(|bytes| bytes == LZ4_MAGIC));

    let both = Scan::new("tests/data/cube.npy")
        .with_npy_options(npy::ReadOptions::new().with_row_per_file(true))
        .with_npz_options(npz::ReadOptions::new());
    assert!(both.collect().unwrap_err().to_string().contains("options for npz"));
    Ok(())
}
