//! Sinks: the names and sizes of shards, and outputs that appear whole or not at all.

use arrow_array::{RecordBatchIterator, RecordBatchReader};
use arrow_schema::ArrowError;
use shardframe::tfrecord::RecordReader;
use shardframe::{ErrorKind, Result, Sink};

use crate::support::{file_names, numbered};

fn count_records(path: &std::path::Path) -> usize {
    let mut records = RecordReader::new(std::fs::File::open(path).unwrap());
    std::iter::from_fn(|| records.read().unwrap().map(drop)).count()
}

#[test]
fn each_way_of_sharding_has_its_sizes() -> Result<()> {
    let folder = tempfile::tempdir()?;
    let sizes = |sink: Sink| -> Result<Vec<_>> {
        Ok(sink.write(numbered(0..10))?.files.iter().map(|path| count_records(path)).collect())
    };
    assert_eq!(sizes(Sink::new(folder.path().join("a@2")))?, [5, 5]);
    assert_eq!(sizes(Sink::new(folder.path().join("b.tfrecord")).with_max_rows_per_file(4))?, [4, 4, 2]);
    assert_eq!(sizes(Sink::new(folder.path().join("c.tfrecord")).with_approximate_bytes_per_file(1))?, [1; 10]);
    Ok(())
}

#[test]
fn the_format_decides_where_the_number_of_a_shard_goes() -> Result<()> {
    let folder = tempfile::tempdir()?;
    let first = |name: &str| -> Result<_> {
        let summary = Sink::new(folder.path().join(name)).with_max_rows_per_file(5).write(numbered(0..10))?;
        Ok(summary.files[0].file_name().unwrap().to_owned())
    };
    assert_eq!(first("a.tfrecord")?, "a.tfrecord-00000-of-00002");
    assert_eq!(first("a.npy")?, "a-00000-of-00002.npy");
    Ok(())
}

#[test]
fn an_output_is_replaced_only_on_request() -> Result<()> {
    let folder = tempfile::tempdir()?;
    let path = folder.path().join("a.tfrecord");
    Sink::new(&path).write(numbered(0..3))?;
    assert_eq!(Sink::new(&path).write(numbered(0..5)).unwrap_err().kind(), ErrorKind::AlreadyExists);
    assert_eq!(count_records(&path), 3);
    Sink::new(&path).with_overwrite(true).write(numbered(0..5))?;
    assert_eq!(count_records(&path), 5);
    Ok(())
}

#[test]
fn a_failing_source_leaves_nothing_behind() -> Result<()> {
    let folder = tempfile::tempdir()?;
    let rows = numbered(0..10);
    let schema = rows.schema();
    let failing = RecordBatchIterator::new(rows.chain([Err(ArrowError::ComputeError("no more".into()))]), schema);
    let error = Sink::new(folder.path().join("a.tfrecord")).with_max_rows_per_file(2).write(failing).unwrap_err();
    assert!(error.to_string().contains("no more"), "{error}");
    assert_eq!(file_names(folder.path()), [""; 0]);
    Ok(())
}
