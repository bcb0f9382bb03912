//! ArrayRecord through the typed interface. The Python tests compare it with the reference implementation.

use shardframe::array_record::{Compression, WriteOptions};
use shardframe::{Convert, ErrorKind, Result, Scan, Sink, tfrecord};

use crate::support::{file_names, numbered, numbers, write_shard};

#[test]
fn splits_and_rows_come_from_the_footer() -> Result<()> {
    let folder = tempfile::tempdir()?;
    let path = folder.path().join("a.array_record");
    let options = WriteOptions::new().with_group_size(7).with_compression(Compression::Snappy);
    Sink::new(&path).with_array_record_options(options).write(numbered(0..5000))?;
    let plan = Scan::new(&path).plan()?;
    let (splits, mut all) = (plan.splits(4)?, Vec::new());
    assert_eq!(splits.len(), 4);
    for split in splits {
        let rows = numbers(plan.read(&split)?.map(Result::unwrap));
        assert_eq!(split.num_rows(), Some(rows.len() as u64));
        all.extend(rows);
    }
    assert_eq!(all, Vec::from_iter(0..5000));
    assert_eq!(numbers([Scan::new(&path).take(&[4999, 6, 7, 6])?]), [4999, 6, 7, 6]);
    Ok(())
}

#[test]
fn a_conversion_keeps_the_records_that_prost_made() -> Result<()> {
    let folder = tempfile::tempdir()?;
    let [first, middle, last] = ["a.tfrecord", "b.array_record", "c.tfrecord"].map(|name| folder.path().join(name));
    let sink = Sink::new(&middle).with_array_record_options(WriteOptions::new().with_compression_level(9));
    Convert::new(Scan::new(write_shard(&first, 0..100)), sink).run()?;
    Convert::new(Scan::new(&middle), Sink::new(&last)).run()?;
    assert_eq!(std::fs::read(first)?, std::fs::read(last)?);
    Ok(())
}

#[test]
fn wrong_options_are_refused() -> Result<()> {
    let folder = tempfile::tempdir()?;
    let path = folder.path().join("a.array_record");
    let snappy = WriteOptions::new().with_compression(Compression::Snappy);
    for options in [WriteOptions::new().with_group_size(0), snappy.with_compression_level(1)] {
        let error = Sink::new(&path).with_array_record_options(options).write(numbered(0..1)).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::InvalidArgument);
    }
    assert!(file_names(folder.path()).is_empty());

    Sink::new(&path).write(numbered(0..1))?;
    let gzip = tfrecord::ReadOptions::new().with_compression(tfrecord::Compression::Gzip);
    let error = Scan::new(&path).with_tfrecord_options(gzip).collect().unwrap_err();
    assert_eq!(error.kind(), ErrorKind::InvalidArgument);
    Ok(())
}
