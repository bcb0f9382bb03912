//! Datasets and loaders.

use std::io::Write;
use std::path::Path;

use shardframe::{Balance, ErrorKind, Loader, LoaderOptions, Result, Scan, Sink, npy};

use crate::support::{numbered, numbers, write_shard};

fn write_uneven(folder: &Path) -> Scan {
    for (name, rows) in [("a", 0..3000), ("b", 3000..3000), ("c", 3000..3010), ("d", 3010..5000)] {
        write_shard(folder.join(format!("{name}.tfrecord")), rows);
    }
    Scan::new(folder)
}

fn rows(loader: Loader) -> Vec<i64> {
    numbers(loader.reader().unwrap().map(Result::unwrap))
}

/// Returns the first rows, and a checksum of all.
fn fingerprint(loader: Loader) -> (Vec<i64>, u32) {
    let rows = rows(loader);
    (rows[..4].to_vec(), crc32c::crc32c(&Vec::from_iter(rows.iter().flat_map(|row| row.to_le_bytes()))))
}

/// Users' checkpoints depend on these orders. If this fails, mend the code and not the numbers.
#[test]
fn the_order_for_a_seed_never_changes() -> Result<()> {
    let (plain, others) = (tempfile::tempdir()?, tempfile::tempdir()?);
    let records = write_uneven(plain.path());
    for name in ["a", "c", "d"] {
        // Stored blocks have the same size whatever the version of the compressor.
        let file = std::fs::File::create(others.path().join(format!("{name}.gz")))?;
        let mut encoder = flate2::write::GzEncoder::new(file, flate2::Compression::none());
        encoder.write_all(&std::fs::read(plain.path().join(format!("{name}.tfrecord")))?)?;
        encoder.finish()?;
    }
    Sink::new(others.path().join("a.npy")).write(numbered(0..5000))?;
    let array = Scan::new(others.path().join("a.npy")).with_npy_options(npy::ReadOptions::new().with_column_name("n"));

    let shuffled = LoaderOptions::new().with_shuffle(true);
    let small = shuffled.clone().with_seed(7).with_shuffle_buffer_bytes(20_000);
    let mut found = Vec::new();
    for scan in [records, Scan::new(others.path().join("*.gz")), array] {
        found.push(fingerprint(scan.loader(shuffled.clone())?));
        found.push(fingerprint(scan.loader(small.clone())?.with_epoch(2).with_shard(1, 3)));
        found.push(fingerprint(scan.loader(small.clone().with_balance(Balance::Bytes))?.with_shard(2, 3)));
    }
    let expected = [
        ([2835, 1134, 2457, 341], 1167946984),
        ([2811, 4522, 168, 4471], 1310822842),
        ([1963, 3190, 2081, 1441], 3544147924),
        ([543, 2514, 3256, 3201], 3031150014),
        ([80, 17, 4790, 4741], 1060304493),
        ([3355, 3348, 3589, 3387], 1472382671),
        ([1807, 1826, 4142, 3523], 2069604664),
        ([2763, 4606, 3756, 1030], 2635042865),
        ([2278, 4037, 65, 2483], 901020679),
    ];
    assert_eq!(found, expected.map(|(first, checksum)| (first.to_vec(), checksum)));
    Ok(())
}

#[test]
fn shards_have_equal_steps_and_resume_exactly() -> Result<()> {
    let folder = tempfile::tempdir()?;
    let options = LoaderOptions::new().with_shuffle(true).with_shuffle_buffer_bytes(9000);
    let loader = write_uneven(folder.path()).with_batch_size(119).loader(options)?;
    let mut all = Vec::new();
    // Two of these shards have 715 rows and five have 714, which is six full batches.
    for index in 0..7 {
        let shard = loader.clone().with_shard(index, 7);
        assert_eq!((shard.num_batches()?, shard.reader()?.count()), (7, 7));
        let whole = rows(shard.clone());
        assert_eq!(rows(shard.with_start_batch(2)), whole[2 * 119..]);
        all.extend(whole);
    }
    all.sort();
    assert_eq!(all, Vec::from_iter(0..5000));
    Ok(())
}

struct Endless<I>(I);

impl<I: Iterator<Item = u8>> std::io::Read for Endless<I> {
    fn read(&mut self, out: &mut [u8]) -> std::io::Result<usize> {
        Ok(out.iter_mut().zip(&mut self.0).map(|(place, byte)| *place = byte).count())
    }
}

#[test]
fn rows_are_taken_from_a_stream() -> Result<()> {
    let folder = tempfile::tempdir()?;
    let file = std::fs::File::open(write_shard(folder.path().join("a.tfrecord"), 0..50))?;
    assert_eq!(numbers([Scan::new(shardframe::Source::reader("pipe", file)).take(&[49, 2, 49])?]), [49, 2, 49]);
    // A stream that never ends is read only as far as the rows go.
    let record = std::fs::read(write_shard(folder.path().join("b.tfrecord"), 7..8))?;
    let endless = shardframe::Source::reader("pipe", Endless(record.into_iter().cycle()));
    assert_eq!(numbers([Scan::new(endless).take(&[20_000])?]), [7]);
    let short = shardframe::Source::reader("pipe", std::fs::File::open(folder.path().join("a.tfrecord"))?);
    assert_eq!(Scan::new(short).take(&[50]).unwrap_err().kind(), ErrorKind::InvalidArgument);
    Ok(())
}

#[test]
fn a_dataset_gives_any_rows() -> Result<()> {
    let folder = tempfile::tempdir()?;
    let scan = write_uneven(folder.path());
    let dataset = scan.dataset()?;
    assert_eq!(dataset.num_rows(), 5000);
    assert_eq!(numbers([dataset.take(&[4999, 3000, 0, 3000])?]), [4999, 3000, 0, 3000]);
    assert_eq!(dataset.take(&[5000]).unwrap_err().kind(), ErrorKind::InvalidArgument);
    assert_eq!(numbers([scan.with_slice(2999, 3).dataset()?.take(&[2, 0])?]), [3001, 2999]);
    Ok(())
}
