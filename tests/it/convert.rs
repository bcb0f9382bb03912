//! Conversions: their outputs, widening, copying and resuming.

use std::fs::File;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use arrow_ipc::reader::FileReader;
use shardframe::tfrecord::ReadOptions;
use shardframe::{Convert, ErrorKind, Result, Scan, Sink};

use crate::proto::{framed, int_example};
use crate::support::{file_names, numbers, write_shard};

fn open_ipc(path: impl AsRef<std::path::Path>) -> FileReader<File> {
    FileReader::try_new(File::open(path).unwrap(), None).unwrap()
}

#[test]
fn a_folder_gets_a_file_for_each_input() -> Result<()> {
    let folder = tempfile::tempdir()?;
    let (source, dest) = (folder.path().join("in"), folder.path().join("out/"));
    write_shard(source.join("train/a.tfrecord"), 0..3);
    write_shard(source.join("test/a.tfrecord"), 3..5);
    assert_eq!(Convert::new(Scan::new(&source), Sink::new(&dest).with_format("ipc")).run()?.rows, 5);
    assert_eq!(numbers(open_ipc(dest.join("train/a.arrow")).flatten()), [0, 1, 2]);
    assert_eq!(numbers(open_ipc(dest.join("test/a.arrow")).flatten()), [3, 4]);
    Ok(())
}

#[test]
fn a_sample_that_is_too_small_is_widened() -> Result<()> {
    let folder = tempfile::tempdir()?;
    let (source, dest) = (folder.path().join("a.tfrecord"), folder.path().join("a.arrow"));
    std::fs::write(&source, framed([int_example("n", vec![1]), int_example("late", vec![2])]))?;
    let scan = Scan::new(source).with_tfrecord_options(ReadOptions::new().with_infer_schema_length(Some(1)));
    Convert::new(scan, &dest).run()?;
    assert!(open_ipc(dest).schema().field_with_name("late").is_ok());
    Ok(())
}

#[test]
fn records_are_copied_byte_for_byte() -> Result<()> {
    let folder = tempfile::tempdir()?;
    let (source, dest) = (folder.path().join("a.tfrecord"), folder.path().join("b.tfrecord"));
    // Our encoder would merge the two messages of this record into one.
    let records = framed([[int_example("b", vec![1]), int_example("a", vec![2])].concat()]);
    std::fs::write(&source, &records)?;
    Convert::new(Scan::new(source), &dest).run()?;
    assert_eq!(std::fs::read(dest)?, records);
    Ok(())
}

#[test]
fn an_input_is_never_replaced() -> Result<()> {
    let folder = tempfile::tempdir()?;
    let path = write_shard(folder.path().join("a.tfrecord"), 0..3);
    let error = Convert::new(Scan::new(&path), Sink::new(&path).with_overwrite(true)).run().unwrap_err();
    assert_eq!(error.kind(), ErrorKind::InvalidArgument);
    Ok(())
}

#[test]
fn an_interrupted_conversion_resumes() -> Result<()> {
    let folder = tempfile::tempdir()?;
    let (source, dest) = (folder.path().join("in"), folder.path().join("out/"));
    for shard in 0..40 {
        write_shard(source.join(format!("{shard:02}.tfrecord")), shard..shard + 1);
    }
    let convert = |scan| Convert::new(scan, Sink::new(&dest).with_format("ipc")).with_resume(true);
    let has_output = Arc::new(AtomicBool::new(false));
    let should_stop = Arc::clone(&has_output);
    let stopped = convert(Scan::new(&source).with_interrupt(move || should_stop.load(Ordering::SeqCst)))
        .with_progress(move |_, _| has_output.store(true, Ordering::SeqCst))
        .run();
    assert_eq!(stopped.unwrap_err().kind(), ErrorKind::Interrupted);
    let written = dest.join("00.arrow").metadata()?.modified()?;

    let summary = convert(Scan::new(&source)).run()?;
    assert_eq!(dest.join("00.arrow").metadata()?.modified()?, written);
    assert_eq!(numbers(summary.files.iter().flat_map(open_ipc).flatten()), Vec::from_iter(0..40));
    assert_eq!(file_names(&dest).len(), 40);
    Ok(())
}

#[test]
fn a_mirror_keeps_the_records_that_pass() -> shardframe::Result<()> {
    use arrow_array::cast::AsArray;

    let (folder, source) = (tempfile::tempdir()?, "examples/data/clicks@2");
    let clicked = |scan: Scan| {
        scan.with_predicate(["label"], |batch| {
            let labels = batch.column(0).as_primitive::<arrow_array::types::Int64Type>();
            Ok(arrow_array::BooleanArray::from_unary(labels, |label| label == 1))
        })
    };
    let summary = Convert::new(clicked(Scan::new(source)), Sink::new(folder.path()).with_format("same")).run()?;
    assert_eq!((summary.rows, summary.rows_left_out), (50, 150));
    assert_eq!(summary.files[1], folder.path().join("clicks-00001-of-00002"));
    assert_eq!(clicked(Scan::new(folder.path())).num_rows()?, 50);
    let compared = Scan::new(folder.path()).verify_against([source])?;
    assert_eq!((compared.records, compared.against_records, compared.faults.is_empty()), (50, Some(200), false));
    Ok(())
}
