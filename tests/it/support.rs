//! Small datasets of numbered rows, which the tests of jobs share.

use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::Int64Type;
use arrow_array::{ArrayRef, Int64Array, RecordBatch, RecordBatchIterator, RecordBatchReader};

use crate::proto::{framed, int_example};

/// Writes a TFRecord file with prost, in which the feature `n` has these numbers.
pub fn write_shard(path: impl AsRef<Path>, numbers: Range<i64>) -> PathBuf {
    let path = path.as_ref();
    std::fs::create_dir_all(path.parent().unwrap()).unwrap();
    std::fs::write(path, framed(numbers.map(|n| int_example("n", vec![n])))).unwrap();
    path.into()
}

/// Makes one batch, in which the column `n` has these numbers.
pub fn numbered(numbers: Range<i64>) -> impl RecordBatchReader + Send + 'static {
    let batch =
        RecordBatch::try_from_iter([("n", Arc::new(Int64Array::from_iter_values(numbers)) as ArrayRef)]).unwrap();
    RecordBatchIterator::new([Ok(batch.clone())], batch.schema())
}

pub fn numbers(batches: impl IntoIterator<Item = RecordBatch>) -> Vec<i64> {
    batches.into_iter().flat_map(|batch| batch["n"].as_primitive::<Int64Type>().values().to_vec()).collect()
}

pub fn file_names(folder: &Path) -> Vec<String> {
    let mut names: Vec<_> =
        folder.read_dir().unwrap().map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
    names.sort();
    names
}

/// Writes rows with `n` from 0, `key` as `n % 7`, and `bad`, whose last value fails whoever decodes it as a number.
#[cfg(any(feature = "datafusion", feature = "polars"))]
pub fn write_with_a_bad_column(path: &Path, rows: i64) -> shardframe::Scan {
    // Protobuf merges messages that follow each other.
    let record = |n: i64| {
        let bad = if n + 1 == rows { vec![1, 2] } else { vec![1] };
        [int_example("n", vec![n]), int_example("key", vec![n % 7]), int_example("bad", bad)].concat()
    };
    std::fs::write(path, framed((0..rows).map(record))).unwrap();
    let options = shardframe::tfrecord::ReadOptions::new().with_infer_schema_length(Some(10));
    shardframe::Scan::new(path).with_tfrecord_options(options)
}
