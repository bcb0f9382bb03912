//! The one step that a job cannot do without, alone and on all cores, with the libraries that shardframe uses.

use std::fs::File;
use std::hint::black_box;
use std::io::{Read, Write};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use arrow_array::RecordBatch;
use parquet::arrow::ArrowWriter;
use parquet::basic::{Compression, ZstdLevel};
use parquet::file::properties::WriterProperties;
use shardframe::Scan;

use crate::{Work, files, on_threads};

const BLOCK: usize = 1 << 20;

pub fn prepare(job: &str, workload: &Path, out: PathBuf) -> Work {
    let (paths, name) = (files(workload), workload.file_name().unwrap().to_str().unwrap());
    match (job, name) {
        ("load", "gzip" | "text_gzip" | "pileups") => inflate(paths),
        ("load" | "raw" | "messages" | "arrays", _) => copy(paths, true),
        ("project", _) => copy(paths, false),
        ("convert", _) => encode(paths, out),
        ("write_arrays", "deflated.npz") => deflate(&workload.with_file_name("stored.npz")),
        _ => write(paths, out),
    }
}

/// From the page cache into memory that is mapped already: all of it, or a block at a time.
fn copy(paths: Vec<PathBuf>, is_kept: bool) -> Work {
    let files: Vec<_> = paths.iter().map(|path| File::open(path).unwrap()).collect();
    let mut contents: Vec<_> = paths.iter().map(|path| std::fs::read(path).unwrap()).collect();
    Box::new(move || {
        let blocks = files.iter().zip(&mut contents).flat_map(|(file, content)| {
            content.chunks_mut(BLOCK).enumerate().map(move |(number, block)| (file, (number * BLOCK) as u64, block))
        });
        thread_local!(static SCRATCH: std::cell::RefCell<Vec<u8>> = vec![0; BLOCK].into());
        on_threads(blocks, |(file, offset, block)| {
            let read = |scratch: &mut Vec<u8>| {
                let len = block.len();
                file.read_exact_at(if is_kept { block } else { &mut scratch[..len] }, offset)
            };
            SCRATCH.with_borrow_mut(read).map(|()| 0).unwrap()
        })
    })
}

fn inflate(paths: Vec<PathBuf>) -> Work {
    let contents: Vec<_> = paths.iter().map(|path| std::fs::read(path).unwrap()).collect();
    Box::new(move || {
        on_threads(contents.iter(), |content| {
            let (mut stream, mut block) = (flate2::bufread::GzDecoder::new(content.as_slice()), vec![0; BLOCK]);
            while stream.read(black_box(&mut block)).unwrap() > 0 {}
            0
        })
    })
}

fn deflate(path: &Path) -> Work {
    let content = std::fs::read(path).unwrap();
    Box::new(move || {
        on_threads(content.chunks(2 * BLOCK), |block| {
            let mut stream = flate2::write::DeflateEncoder::new(Vec::new(), flate2::Compression::new(5));
            stream.write_all(block).and_then(|()| black_box(stream.finish())).map(|_| 0).unwrap()
        })
    })
}

/// The Parquet writer of arrow-rs, on batches that are decoded already, and a column at a time as shardframe does.
fn encode(paths: Vec<PathBuf>, out: PathBuf) -> Work {
    let shards: Vec<(_, Vec<RecordBatch>)> = paths.iter().map(|path| Scan::new(path).collect().unwrap()).collect();
    Box::new(move || {
        on_threads(shards.iter().enumerate(), |(number, (schema, batches))| {
            let codec = Compression::ZSTD(ZstdLevel::try_new(1).unwrap());
            let properties = WriterProperties::builder().set_compression(codec).build();
            let file = File::create(out.join(number.to_string())).unwrap();
            for column in 0..schema.fields().len() {
                let alone = schema.project(&[column]).unwrap().into();
                let mut writer = ArrowWriter::try_new(&file, alone, Some(properties.clone())).unwrap();
                batches.iter().for_each(|batch| writer.write(&batch.project(&[column]).unwrap()).unwrap());
                writer.close().unwrap();
            }
            0
        })
    })
}

/// Bytes that are encoded already, into new files.
fn write(paths: Vec<PathBuf>, out: PathBuf) -> Work {
    let contents: Vec<_> = paths.iter().map(|path| std::fs::read(path).unwrap()).collect();
    Box::new(move || {
        on_threads(contents.iter().enumerate(), |(number, content)| {
            std::fs::write(out.join(number.to_string()), content).map(|()| 0).unwrap()
        })
    })
}
