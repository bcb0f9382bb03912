//! Slices, predicates and counts of a scan.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use arrow_array::cast::AsArray;
use arrow_array::types::Int64Type;
use arrow_array::{BooleanArray, RecordBatch};
use shardframe::{Convert, ErrorKind, Result, Scan, Source};

use crate::support::{numbers, write_shard};

fn multiples_of(step: i64, scan: Scan) -> Scan {
    scan.with_predicate(["n"], move |batch: &RecordBatch| {
        Ok(BooleanArray::from_unary(batch.column(0).as_primitive::<Int64Type>(), |n| n % step == 0))
    })
}

#[test]
fn slices_count_from_either_end() -> Result<()> {
    let folder = tempfile::tempdir()?;
    for (name, rows) in [("a", 0..10), ("b", 10..10), ("c", 10..30)] {
        write_shard(folder.path().join(name), rows);
    }
    for (offset, len, expected) in [(8, 4, 8..12), (10, 99, 10..30), (-3, 2, 27..29), (-35, 7, 0..2), (40, 1, 0..0)] {
        let scan = Scan::new(folder.path()).with_slice(offset, len);
        assert_eq!(numbers(scan.collect()?.1), Vec::from_iter(expected.clone()));
        assert_eq!(scan.num_rows()?, expected.clone().count() as u64);
        let plan: shardframe::Plan = serde_json::from_str(&serde_json::to_string(&scan.plan()?).unwrap()).unwrap();
        let batches = plan.splits(3)?.into_iter().flat_map(|split| plan.read(&split).unwrap().map(Result::unwrap));
        assert_eq!(numbers(batches), Vec::from_iter(expected));
    }
    Ok(())
}

#[test]
fn a_predicate_applies_after_the_slice_and_the_row_index() -> Result<()> {
    let folder = tempfile::tempdir()?;
    let path = write_shard(folder.path().join("a"), 100..200);
    for source in [Source::from(&path), Source::reader("pipe", std::fs::File::open(&path)?)] {
        let scan = multiples_of(7, Scan::new(source).with_slice(10, 20)).with_row_index("i", 0).with_columns(["i"]);
        let (_, batches) = scan.collect()?;
        assert_eq!(batches[0].column(0).as_primitive::<arrow_array::types::UInt32Type>().values(), &[12, 19, 26]);
    }
    let (scan, out) = (multiples_of(50, Scan::new(&path)), folder.path().join("b.tfrecord"));
    Convert::new(scan.clone(), &out).run()?;
    assert_eq!(numbers(Scan::new(out).collect()?.1), [100, 150]);
    assert!(serde_json::to_string(&scan.plan()?).is_err());
    assert_eq!(scan.take(&[0]).unwrap_err().kind(), ErrorKind::InvalidArgument);
    Ok(())
}

#[test]
fn hive_keys_are_tested_once_for_each_file() -> Result<()> {
    let folder = tempfile::tempdir()?;
    for day in 0..3 {
        std::fs::create_dir(folder.path().join(format!("day={day}")))?;
        write_shard(folder.path().join(format!("day={day}/a")), day * 10..day * 10 + 10);
    }
    let tested = Arc::new(AtomicUsize::new(0));
    let counter = Arc::clone(&tested);
    let scan = Scan::new(folder.path()).with_columns(["n"]).with_predicate(["day"], move |batch| {
        counter.fetch_add(batch.num_rows(), Ordering::Relaxed);
        Ok(BooleanArray::from(vec![Some(false), Some(true), None]))
    });
    assert_eq!(numbers(scan.collect()?.1), Vec::from_iter(10..20));
    assert_eq!(tested.load(Ordering::Relaxed), 3);
    Ok(())
}

#[test]
fn a_mask_of_another_length_is_an_error() -> Result<()> {
    let scan = Scan::new("examples/data/clicks@2").with_predicate(["label"], |_| Ok(BooleanArray::from(vec![true])));
    assert_eq!(scan.collect().unwrap_err().kind(), ErrorKind::Handler);
    Ok(())
}
