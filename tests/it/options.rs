//! Options: each reaches its format, and hints name them as Rust spells them.

use std::collections::BTreeSet;
use std::path::Path;

use arrow_schema::DataType;
use shardframe::tfrecord::{Lists, ReadOptions};
use shardframe::{ErrorKind, Result, Scan, Sink, npy};

use crate::layers::source_files;
use crate::support::{numbered, write_shard};

#[test]
fn later_options_replace_earlier_ones() -> Result<()> {
    let folder = tempfile::tempdir()?;
    let scan = Scan::new(write_shard(folder.path().join("a.tfrecord"), 0..3));
    let lists = scan.with_tfrecord_options(ReadOptions::new().with_lists(Lists::Always));
    assert!(matches!(lists.plan()?.schema().field(0).data_type(), DataType::LargeList(_)));
    assert_eq!(lists.with_tfrecord_options(ReadOptions::new()).plan()?.schema().field(0).data_type(), &DataType::Int64);
    Ok(())
}

#[test]
fn options_for_another_format_are_refused() {
    let error = Scan::new("examples/data/clicks@2").with_npy_options(npy::ReadOptions::new()).plan().unwrap_err();
    assert_eq!(error.kind(), ErrorKind::InvalidArgument);
    assert!(error.to_string().contains("options for npy were given, but the format is tfrecord"), "{error}");
}

#[test]
fn a_hint_names_the_setter() -> Result<()> {
    let folder = tempfile::tempdir()?;
    let sink = Sink::new(folder.path().join("a.npy"));
    sink.write(numbered(0..1))?;
    let error = sink.write(numbered(0..1)).unwrap_err();
    assert!(error.to_string().contains("`with_overwrite(true)`"), "{error}");
    Ok(())
}

/// Hints take names as text, so the compiler cannot check them.
#[test]
fn every_hinted_option_has_a_setter() {
    let files = source_files(&Path::new(env!("CARGO_MANIFEST_DIR")).join("src"));
    let code: String = files.iter().map(|path| std::fs::read_to_string(path).unwrap()).collect();
    let calls = ["option(\"", "hint::remove(\"", "hint::check(\"", "hint::limit(\""];
    let names: BTreeSet<_> =
        calls.iter().flat_map(|call| code.split(call).skip(1)).map(|rest| rest.split('"').next().unwrap()).collect();
    assert!(names.contains("overwrite"));
    // The first three have setters of other names, and the others are Python's alone.
    let is_known = |name: &&str| {
        ["to", "row_index_name", "offset", "engine", "pad_to", "truncate"].contains(name)
            || code.contains(&format!(" with_{name}("))
    };
    assert_eq!(Vec::from_iter(names.into_iter().filter(|name| !is_known(name))), [""; 0]);
}
