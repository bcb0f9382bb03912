//! The build without features: `cargo test --no-default-features --test light`.
#![cfg(not(feature = "zstd"))]

use std::path::Path;

use shardframe::tfrecord::ReadOptions;
use shardframe::{Convert, Result, Scan, Sink};

const SHARD: &str = "examples/data/clicks-00000-of-00002";

#[track_caller]
fn assert_names<T>(result: Result<T>, feature: &str) {
    let error = result.map(drop).unwrap_err().to_string();
    assert!(error.ends_with(&format!("feature `{feature}`")), "{error}");
}

#[test]
fn it_has_at_most_70_crates() {
    let arguments =
        "tree --locked --no-default-features --edges normal,build --prefix none --target x86_64-unknown-linux-gnu";
    let tree = std::process::Command::new(env!("CARGO")).args(arguments.split(' ')).output().unwrap().stdout;
    let tree = String::from_utf8(tree).unwrap();
    let crates = std::collections::BTreeSet::from_iter(tree.lines().map(|line| line.split(" (").next()));
    assert!((2..=70).contains(&crates.len()), "{}", crates.len());
}

#[test]
fn it_reads_and_writes_tfrecord_and_numpy() -> Result<()> {
    let folder = tempfile::tempdir()?;
    for name in ["a.tfrecord.gz", "b.npy", "c.npz", "d.arrow"] {
        Convert::new(Scan::new(SHARD).with_columns(["user", "label"]), Sink::new(folder.path().join(name))).run()?;
        let (_, batches) = Scan::new(folder.path().join(name)).collect()?;
        assert_eq!(batches.iter().map(|batch| batch.num_rows()).sum::<usize>(), 100);
    }
    Ok(())
}

#[test]
fn what_was_left_out_is_named_with_its_feature() -> Result<()> {
    let heads: [(&str, &[u8], &str); 5] = [
        ("parquet", b"PAR1", "parquet"),
        ("array_record", b"\x83\xaf\x70\xd1\x0d\x88\x4a\x3f", "array-record"),
        ("tfrecord.zst", b"\x28\xb5\x2f\xfd", "zstd"),
        ("tfrecord.bz2", b"BZh9", "bzip2"),
        ("tfrecord.snappy", b"\0\0\0\x40\x40", "snappy"),
    ];
    for (extension, head, feature) in heads {
        let (folder, content) = (tempfile::tempdir()?, [head, &[1; 64]].concat());
        let read = |path: &Path| Scan::new(path).collect();
        for name in ["bare".into(), format!("named.{extension}")] {
            std::fs::write(folder.path().join(&name), &content)?;
            assert_names(read(&folder.path().join(&name)), feature);
            assert_names(read(folder.path()), feature);
            std::fs::remove_file(folder.path().join(name))?;
        }
        let out = folder.path().join(format!("out.{extension}"));
        if extension.starts_with("tfrecord") {
            std::fs::write(&out, &content)?;
            std::fs::copy(SHARD, folder.path().join("first.tfrecord"))?;
            assert_names(read(folder.path()), feature);
        }
        if !["bzip2", "snappy"].contains(&feature) {
            assert_names(Convert::new(Scan::new(SHARD), Sink::new(out).with_overwrite(true)).run(), feature);
        }
    }
    let options = ReadOptions::new().with_message("ExampleListWithContext");
    assert_names(Scan::new(SHARD).with_tfrecord_options(options).plan(), "protobuf");
    Ok(())
}
