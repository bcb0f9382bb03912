//! Rust against Rust. Checksums are checked, a thread for each core reads shards, and records are not kept.

use std::fs::File;
use std::hint::black_box;
use std::io::BufReader;
use std::path::{Path, PathBuf};

use ndarray_npy::ReadNpyExt;
use shardframe::Scan;
use shardframe::tfrecord::RecordReader;
use tfrecord::{BytesIter, ExampleIter, RecordReaderConfig};

use crate::{Work, files, on_threads};

fn buffered(path: &Path) -> BufReader<File> {
    BufReader::with_capacity(1 << 20, File::open(path).unwrap())
}

fn count<T, E: std::fmt::Debug>(items: impl Iterator<Item = Result<T, E>>) -> usize {
    items.fold(0, |count, item| black_box(item).map(|_| count + 1).unwrap())
}

pub fn prepare(contender: &str, job: &str, path: PathBuf) -> Work {
    let checked = || RecordReaderConfig { check_integrity: true };
    let each_shard = |path: PathBuf, read: Box<dyn Fn(PathBuf) -> usize + Sync>| -> Work {
        Box::new(move || on_threads(files(&path).into_iter(), &read))
    };
    match (contender, job) {
        ("shardframe", "rust_raw") => each_shard(
            path,
            Box::new(|shard| {
                let mut reader = RecordReader::new(File::open(shard).unwrap());
                count(std::iter::from_fn(|| reader.read().transpose().map(|record| record.map(<[u8]>::len))))
            }),
        ),
        ("tfrecord", "rust_raw") => {
            each_shard(path, Box::new(move |shard| count(BytesIter::from_reader(buffered(&shard), checked()))))
        }
        ("shardframe", "rust_examples") => {
            Box::new(move || Scan::new(&path).reader().unwrap().map(|batch| batch.unwrap().num_rows()).sum())
        }
        ("tfrecord", "rust_examples") => {
            each_shard(path, Box::new(move |shard| count(ExampleIter::from_reader(buffered(&shard), checked()))))
        }
        ("shardframe", "rust_arrays") => {
            Box::new(move || Scan::new(&path).collect().unwrap().1.iter().map(|batch| batch.num_rows()).sum())
        }
        ("npyz", "rust_arrays") => Box::new(move || {
            let file = npyz::NpyFile::new(buffered(&path)).unwrap();
            let rows = file.shape()[0] as usize;
            black_box(file.into_vec::<f32>().unwrap());
            rows
        }),
        ("ndarray-npy", "rust_arrays") => {
            Box::new(move || black_box(ndarray::Array2::<f32>::read_npy(File::open(&path).unwrap()).unwrap()).nrows())
        }
        _ => panic!("{contender} has no job {job}"),
    }
}
