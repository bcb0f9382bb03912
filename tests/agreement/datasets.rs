//! Makes random datasets in every registered format and codec. The column `step` numbers their rows.

use std::fs;
use std::io::Read;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use arrow_array::{ArrayRef, Float32Array, Int64Array, RecordBatch, RecordBatchIterator, StringArray};
use proptest::prelude::RngExt;
use proptest::test_runner::TestRng;
use shardframe::{Result, Scan, Sink, array_record, ipc, npz, tfrecord};

/// A format with one choice of options for writing.
pub struct Variant {
    pub format: String,
    pub name: String,
    /// The names of its files end in this.
    suffix: String,
    configure: Box<dyn Fn(Sink) -> Sink + Sync>,
}

impl Variant {
    pub fn has_plain_frames(&self) -> bool {
        ["tfrecord", "tfds"].contains(&&*self.name)
    }

    /// Says whether its rows can be read one by one.
    pub fn is_seekable(&self) -> bool {
        ["tfrecord", "npy", "npz", "tfds"].contains(&&*self.name) || self.format == "array_record"
    }
}

/// Returns every format with its default options, and those that are built in with each of their codecs.
pub fn variants() -> Vec<Variant> {
    let mut all = Vec::new();
    // JSON lines are only written.
    for info in shardframe::format::list().into_iter().filter(|info| info.name != "ndjson") {
        let extension = info.extensions.first().map_or(String::new(), |extension| format!(".{extension}"));
        let mut add = |codec: &str, end: &str, configure: Box<dyn Fn(Sink) -> Sink + Sync>| {
            let (name, suffix) = (format!("{} {codec}", info.name).trim().into(), format!("{extension}{end}"));
            all.push(Variant { format: info.name.clone(), name, suffix, configure });
        };
        add("", "", Box::new(|sink| sink));
        match &*info.name {
            "tfrecord" => [".gz", ".zlib", ".zst", ".bz2", ".snappy"]
                .into_iter()
                .for_each(|end| add(end, end, Box::new(|sink| sink))),
            "npy" => [".gz", ".zst"].into_iter().for_each(|end| add(end, end, Box::new(|sink| sink))),
            "npz" => {
                add("deflated", "", Box::new(|it| it.with_npz_options(npz::WriteOptions::new().with_compressed(true))))
            }
            "array_record" => {
                use array_record::Compression::{None, Snappy, Zstd};
                for (codec, group) in [(None, 1), (Snappy, 7), (Zstd, 64)] {
                    let options = array_record::WriteOptions::new().with_compression(codec).with_group_size(group);
                    add(&format!("{codec:?}"), "", Box::new(move |it| it.with_array_record_options(options.clone())));
                }
            }
            "ipc" => {
                for codec in [ipc::Compression::Lz4, ipc::Compression::Zstd] {
                    let options = ipc::WriteOptions::new().with_compression(codec);
                    add(&format!("{codec:?}"), "", Box::new(move |it| it.with_ipc_options(options.clone())));
                }
            }
            #[cfg(feature = "parquet")]
            "parquet" => {
                use shardframe::parquet::Compression::{Gzip, Lz4, None, Snappy};
                for codec in [None, Snappy, Gzip, Lz4] {
                    let options =
                        shardframe::parquet::WriteOptions::new().with_compression(codec).with_row_group_size(50);
                    add(&format!("{codec:?}"), "", Box::new(move |it| it.with_parquet_options(options.clone())));
                }
            }
            _ => {}
        }
    }
    all
}

pub struct Dataset {
    pub scan: Scan,
    /// These are the numbers of its rows, in order.
    pub steps: Vec<i64>,
    pub skips_damage: bool,
    /// It is all one split of this name.
    pub split: Option<&'static str>,
    pub description: String,
}

impl Dataset {
    pub fn random(variant: &Variant, root: &Path, rng: &mut TestRng) -> Result<Self> {
        let (files, is_tfds, is_log) = (rng.random_range(1..6), variant.format == "tfds", variant.format == "events");
        let is_hive = !is_tfds && !is_log && rng.random_bool(0.3);
        let mut lengths =
            Vec::from_iter((0..files).map(|_| [0, 1, rng.random_range(2..300)][rng.random_range(0..5).min(2)]));
        lengths[rng.random_range(0..files)] += 3;
        let (mut paths, mut total) = (Vec::new(), 0);
        for (number, length) in lengths.iter().enumerate() {
            let name = match (is_tfds, is_hive) {
                (true, _) => format!("d-train.tfrecord-{number:05}-of-{files:05}"),
                (_, true) => format!("day={number}/data{}", variant.suffix),
                _ => format!("train/{number}{}", variant.suffix),
            };
            paths.extend(write(variant, &root.join(name), total..total + length)?);
            total += length;
        }
        if is_tfds {
            let lengths = Vec::from_iter(lengths.iter().map(i64::to_string));
            let info = format!(r#"{{"name": "d", "splits": [{{"name": "train", "shardLengths": {lengths:?}}}]}}"#);
            fs::write(root.join("dataset_info.json"), info)?;
        }
        let scan = Scan::new(root).with_format(&variant.format).with_warning_handler(|_| {});
        let (mut scan, mut steps) = (scan.with_n_threads(rng.random_range(1..4)), Vec::from_iter(0..total));
        if rng.random_bool(0.5) {
            scan = scan.with_batch_bytes(rng.random_range(200..5000));
        }
        let is_framed = variant.has_plain_frames();
        let (is_indexed, skips_damage) = (is_framed && rng.random_bool(0.3), is_framed && rng.random_bool(0.4));
        if is_indexed {
            Scan::new(root).index()?;
        }
        if skips_damage {
            let lost = rng.random_range(0..steps.len());
            steps.remove(lost);
            damage_record(&paths, lost)?;
            scan = scan.with_tfrecord_options(tfrecord::ReadOptions::new().with_on_corrupt(tfrecord::OnCorrupt::Skip));
        }
        let description = format!("{lengths:?}, hive: {is_hive}, indexed: {is_indexed}, damaged: {skips_damage}");
        Ok(Self { scan, steps, skips_damage, split: (!is_hive).then_some("train"), description })
    }
}

fn write(variant: &Variant, path: &Path, steps: Range<i64>) -> Result<Vec<PathBuf>> {
    // Only Python writes pickles.
    if variant.format == "pickle" {
        let numbers = steps.flat_map(|step| [&b"J"[..], &(step as i32).to_le_bytes()].concat());
        fs::create_dir_all(path.with_file_name(""))?;
        fs::write(path, [&b"\x80\x02}X\x04\0\0\0step]("[..], &Vec::from_iter(numbers), b"es."].concat())?;
        return Ok(vec![path.into()]);
    }
    // NumPy needs text of one width in all files. Other records differ in size, as real ones do.
    let width = |step: i64| if variant.format.starts_with("np") { 3 } else { 1 + (step * step % 97) as usize };
    let batch = RecordBatch::try_from_iter([
        ("step", Arc::new(Int64Array::from_iter_values(steps.clone())) as ArrayRef),
        ("tag", Arc::new(StringArray::from_iter_values(steps.clone().map(|step| "x".repeat(width(step)))))),
        ("value", Arc::new(Float32Array::from_iter_values(steps.map(|step| step as f32)))),
    ])?;
    // These codecs are only read.
    if variant.name.ends_with(".bz2") || variant.name.ends_with(".snappy") {
        let mut writer = tfrecord::WriterBuilder::new().build(Vec::new(), batch.schema())?;
        writer.write(&batch)?;
        fs::create_dir_all(path.with_file_name(""))?;
        fs::write(path, compress(&writer.finish()?, variant.name.ends_with(".bz2"))?)?;
        return Ok(vec![path.into()]);
    }
    let sink = Sink::new(path).with_format(if variant.format == "tfds" { "tfrecord" } else { &variant.format });
    Ok((variant.configure)(sink).write(RecordBatchIterator::new([Ok(batch.clone())], batch.schema()))?.files)
}

/// Compresses with bzip2, or else with Snappy in blocks that each follow their size, as TensorFlow does.
fn compress(plain: &[u8], is_bzip2: bool) -> std::io::Result<Vec<u8>> {
    let mut stored = Vec::new();
    if is_bzip2 {
        bzip2::read::BzEncoder::new(plain, bzip2::Compression::fast()).read_to_end(&mut stored)?;
        return Ok(stored);
    }
    for block in plain.chunks(4096) {
        let block = snap::raw::Encoder::new().compress_vec(block)?;
        stored.extend((block.len() as u32).to_be_bytes().into_iter().chain(block));
    }
    Ok(stored)
}

/// Flips a bit in the data of one record, which is counted over all files.
fn damage_record(paths: &[PathBuf], mut number: usize) -> Result<()> {
    for path in paths {
        let (mut bytes, mut start) = (fs::read(path)?, 0);
        while let Some(length) = bytes[start..].first_chunk().map(|length| u64::from_le_bytes(*length) as usize) {
            if number == 0 {
                bytes[start + 12 + length / 2] ^= 1;
                // A sidecar would no longer describe the file.
                let name = path.file_name().unwrap().to_string_lossy();
                let _ = fs::remove_file(path.with_file_name(format!("_{name}.schema.json")));
                return Ok(fs::write(path, bytes)?);
            }
            (number, start) = (number - 1, start + length + 16);
        }
    }
    unreachable!("the files have fewer records")
}
