//! Scans and readers: order, splitting between threads, limits.

use arrow_array::cast::AsArray;
use arrow_array::types::Int64Type;
use arrow_array::{RecordBatch, RecordBatchReader};
use proptest::collection::vec;
use proptest::prelude::*;
use shardframe::tfrecord::{ReadOptions, ReaderBuilder, RecordType};
use shardframe::{Error, ErrorKind, Scan, Source};

use crate::proto::{framed, int_example};

fn raw_records(batches: &[RecordBatch]) -> Vec<Vec<u8>> {
    batches
        .iter()
        .flat_map(|batch| batch.column(0).as_binary_view().iter().map(|record| record.unwrap().to_vec()))
        .collect()
}

proptest! {
    #![proptest_config(crate::seeded(200))]

    #[test]
    fn any_split_gives_the_same_records(
        // Some records hold frames themselves, which must not pass for records.
        records in vec(prop_oneof![vec(any::<u8>(), 0..300), vec(vec(any::<u8>(), 0..9), 0..9).prop_map(framed)], 0..40),
        batch_bytes in 1..10_000_usize,
        threads in 1..5_usize,
        is_stream in any::<bool>(),
    ) {
        let data = framed(&records);
        let source = if is_stream { Source::reader("stream", std::io::Cursor::new(data)) } else { Source::bytes(data) };
        let scan = Scan::new(source).with_tfrecord_options(ReadOptions::new().with_record_type(RecordType::Raw));
        let (_, batches) = scan.with_batch_bytes(batch_bytes).with_n_threads(threads).collect().unwrap();
        prop_assert_eq!(raw_records(&batches), records);
    }

    #[test]
    fn shards_join_up_to_all_records(
        records in vec(prop_oneof![vec(any::<u8>(), 0..300), vec(vec(any::<u8>(), 0..9), 0..9).prop_map(framed)], 0..40),
        batch_bytes in 1..10_000_usize,
        count in 1..9_usize,
    ) {
        let scan = Scan::new(Source::bytes(framed(&records))).with_format("tfrecord").with_batch_bytes(batch_bytes);
        let scan = scan.with_tfrecord_options(ReadOptions::new().with_record_type(RecordType::Raw));
        let shards = (0..count).flat_map(|index| scan.clone().with_shard(index, count).collect().unwrap().1);
        prop_assert_eq!(raw_records(&shards.collect::<Vec<_>>()), records);
    }
}

#[test]
fn the_reader_projects_limits_and_sizes() {
    let data = framed((0..10).map(|n| [int_example("a", vec![n]), int_example("b", vec![n, n])].concat()));
    let reader =
        ReaderBuilder::new().with_columns(["a"]).with_n_rows(7).with_batch_size(3).build(data.as_slice()).unwrap();
    assert_eq!(reader.schema().fields().len(), 1);
    let values: Vec<_> =
        reader.map(|batch| batch.unwrap().column(0).as_primitive::<Int64Type>().values().to_vec()).collect();
    assert_eq!(values, [vec![0, 1, 2], vec![3, 4, 5], vec![6]]);
}

#[test]
fn rows_before_damage_come_first_and_the_error_last() {
    let mut data = framed((0..100).map(|n| int_example("a", vec![n])));
    data.pop();
    let options = ReadOptions::new().with_infer_schema_length(Some(1));
    let scan = Scan::new(Source::bytes(data.clone())).with_tfrecord_options(options).with_batch_bytes(1000);
    let readers: [Box<dyn RecordBatchReader>; 2] =
        [Box::new(scan.reader().unwrap()), Box::new(ReaderBuilder::new().build(data.as_slice()).unwrap())];
    for reader in readers {
        let mut results: Vec<_> = reader.collect();
        let error = Error::from(results.pop().unwrap().unwrap_err());
        assert_eq!((error.kind(), error.record()), (ErrorKind::CorruptData, Some(99)));
        assert_eq!(results.into_iter().map(|batch| batch.unwrap().num_rows()).sum::<usize>(), 99);
    }
}

#[test]
fn an_interrupt_ends_the_scan() {
    let error = Scan::new("examples/data/clicks@2").with_interrupt(|| true).collect().unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Interrupted);
}
