//! The binary. The Python tests go further with the same code.

use std::fs::File;
use std::process::Command;

use parquet::arrow::arrow_reader::ParquetRecordBatchReaderBuilder;

const SAMPLE: &str = "examples/data/clicks@2";

fn run(arguments: &[&str]) -> (i32, String) {
    let output = Command::new(env!("CARGO_BIN_EXE_shardframe")).args(arguments).output().unwrap();
    (output.status.code().unwrap(), String::from_utf8([output.stdout, output.stderr].concat()).unwrap())
}

#[test]
fn convert_writes_parquet_once() {
    let folder = tempfile::tempdir().unwrap();
    let out = folder.path().join("out.parquet");
    let arguments = ["convert", SAMPLE, out.to_str().unwrap(), "--row-group-size", "150"];
    assert_eq!(run(&arguments).0, 0);
    let reader = ParquetRecordBatchReaderBuilder::try_new(File::open(&out).unwrap()).unwrap();
    assert_eq!(reader.metadata().row_groups().iter().map(|group| group.num_rows()).collect::<Vec<_>>(), [150, 50]);
    let (code, message) = run(&arguments);
    assert!(code == 1 && message.contains("--overwrite"), "{message}");
}

#[test]
fn inspect_counts_features() {
    let report: serde_json::Value = serde_json::from_str(&run(&["inspect", SAMPLE, "--json"]).1).unwrap();
    assert_eq!(report["records"], 200);
    assert_eq!(report["features"][2]["name"], "price");
    assert_eq!(report["features"][2]["present"], 180);
}

#[test]
fn exit_codes() {
    assert_eq!(run(&["head", SAMPLE]).0, 0);
    assert_eq!(run(&["head", "Cargo.toml"]).0, 1);
    assert_eq!(run(&["head", "no such file"]).0, 1);
    assert_eq!(run(&["head", SAMPLE, "--no-such-flag"]).0, 2);
    assert_eq!(run(&["convert", SAMPLE, "out.unknown"]).0, 2);
}
