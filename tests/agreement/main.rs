//! Every way to get rows agrees with the plain read, in every format.
//!
//! This is a binary of its own, since other tests register formats while they run.

mod datasets;

use std::panic::{AssertUnwindSafe, catch_unwind};

use arrow_array::cast::AsArray;
use arrow_array::types::{Int64Type, UInt32Type};
use arrow_array::{BooleanArray, RecordBatch};
use proptest::prelude::RngExt;
use proptest::test_runner::{RngAlgorithm, TestRng};
use shardframe::{Balance, ErrorKind, LoaderOptions, Result, Scan, ScanReader};

use datasets::{Dataset, Variant};

/// `SHARDFRAME_SEEDS` asks for a longer run.
const SEEDS: u64 = 3;

type Check = fn(&Variant, &Dataset, &mut TestRng) -> Result<()>;

const CHECKS: [(&str, Check); 6] = [
    ("reads and counts", reads_and_counts),
    ("slices and filters", slices_and_filters),
    ("slices of a split", slices_of_a_split),
    ("rows that are taken", rows_that_are_taken),
    ("shares and splits of a plan", shares_and_splits_of_a_plan),
    ("epochs", epochs),
];

/// Runs all checks on one random dataset, and describes those that fail.
fn failures(variant: &Variant, seed: u64) -> Vec<String> {
    let of_name = crc32c::crc32c(variant.name.as_bytes()).into();
    let mut rng = TestRng::from_seed(RngAlgorithm::ChaCha, &[seed, of_name, 0, 0].map(u64::to_le_bytes).concat());
    let folder = tempfile::tempdir().unwrap();
    let dataset = Dataset::random(variant, folder.path(), &mut rng).expect(&variant.name);
    let failure = |(name, check): (&str, Check)| {
        let outcome = catch_unwind(AssertUnwindSafe(|| check(variant, &dataset, &mut rng)));
        let reason = outcome.map_or(Some("see the panic".into()), |result| Some(result.err()?.to_string()))?;
        Some(format!("{name} of {}, seed {seed} ({}): {reason}", variant.name, dataset.description))
    };
    CHECKS.into_iter().filter_map(failure).collect()
}

#[test]
fn all_ways_to_get_rows_agree() {
    let seeds = std::env::var("SHARDFRAME_SEEDS").map_or(SEEDS, |count| count.parse().unwrap());
    let of_variant = |variant: &Variant| {
        // Plain frames have the most cases, with their indexes and their damage.
        let count = if variant.has_plain_frames() { 5 * seeds } else { seeds };
        Vec::from_iter((0..count).flat_map(|seed| failures(variant, seed)))
    };
    let variants = datasets::variants();
    let found = std::thread::scope(|scope| {
        let threads = Vec::from_iter(variants.iter().map(|variant| scope.spawn(move || of_variant(variant))));
        Vec::from_iter(threads.into_iter().flat_map(|thread| thread.join().unwrap()))
    });
    assert!(found.is_empty(), "{}", found.join("\n"));
}

fn steps(batches: impl IntoIterator<Item = RecordBatch>) -> Vec<i64> {
    batches.into_iter().flat_map(|batch| batch["step"].as_primitive::<Int64Type>().values().to_vec()).collect()
}

fn read(scan: &Scan) -> Result<Vec<i64>> {
    Ok(steps(scan.collect()?.1))
}

fn drain(reader: ScanReader) -> Result<Vec<i64>> {
    Ok(steps(reader.collect::<Result<Vec<_>, _>>()?))
}

fn sorted(mut steps: Vec<i64>) -> Vec<i64> {
    steps.sort_unstable();
    steps
}

/// Returns `None` for a refusal, where one `is_allowed`. Any other error stays one.
fn unless_refused<T>(is_allowed: bool, result: Result<T>) -> Result<Option<T>> {
    match result {
        Err(error) if is_allowed && matches!(error.kind(), ErrorKind::Unsupported | ErrorKind::InvalidArgument) => {
            Ok(None)
        }
        result => result.map(Some),
    }
}

fn reads_and_counts(_: &Variant, dataset: &Dataset, rng: &mut TestRng) -> Result<()> {
    let Dataset { scan, steps, .. } = dataset;
    assert_eq!(read(scan)?, *steps);
    assert_eq!(drain(scan.clone().with_batch_size(rng.random_range(1..100)).reader()?)?, *steps);
    assert_eq!(scan.num_rows()?, steps.len() as u64);
    assert_eq!(scan.count()?.records, steps.len() as u64);
    Ok(())
}

fn slices_and_filters(_: &Variant, dataset: &Dataset, rng: &mut TestRng) -> Result<()> {
    let Dataset { scan, steps: all, .. } = dataset;
    let total = all.len() as i64;
    for _ in 0..4 {
        let (offset, len, divisor) =
            (rng.random_range(-total..total + 3), rng.random_range(0..total + 3), rng.random_range(1..5));
        let start = if offset < 0 { total + offset } else { offset };
        let rows = (start..total.min(start + len)).filter(|&row| all[row as usize] % divisor == 0);
        let mut scan = scan.clone().with_slice(offset, len as usize);
        if divisor > 1 {
            scan = scan.with_predicate(["step"], move |batch| {
                Ok(BooleanArray::from_unary(batch["step"].as_primitive::<Int64Type>(), |step| step % divisor == 0))
            });
        }
        let expected = Vec::from_iter(rows.clone().map(|row| all[row as usize]));
        assert_eq!((read(&scan)?, scan.num_rows()?), (expected.clone(), expected.len() as u64));
        let (_, batches) = scan.with_row_index("row", 0).collect()?;
        let numbers = batches.iter().flat_map(|batch| batch["row"].as_primitive::<UInt32Type>().values().to_vec());
        assert_eq!((Vec::from_iter(numbers.map(i64::from)), steps(batches)), (rows.collect(), expected));
    }
    Ok(())
}

fn slices_of_a_split(variant: &Variant, dataset: &Dataset, rng: &mut TestRng) -> Result<()> {
    let Dataset { scan, steps: all, split, skips_damage, .. } = dataset;
    let Some(split) = split else { return Ok(()) };
    let (cut, percent) = (rng.random_range(0..=all.len()), rng.random_range(1..100));
    let of = |expression: String| unless_refused(*skips_damage, read(&scan.clone().with_split(expression)));
    // TFDS cuts by the lengths that it states, so that a lost record moves no row of another shard across the cut.
    let is_exact = !(*skips_damage && variant.format == "tfds");
    if let Some(found) = of(format!("{split}[{cut}:]+{split}[:{cut}]"))?.filter(|_| is_exact) {
        assert_eq!(found, [&all[cut..], &all[..cut]].concat());
    }
    if let Some(found) = of(format!("{split}[:{percent}%]+{split}[{percent}%:]"))? {
        assert_eq!(found, *all);
    }
    Ok(())
}

fn rows_that_are_taken(variant: &Variant, dataset: &Dataset, rng: &mut TestRng) -> Result<()> {
    let Dataset { scan, steps: all, skips_damage, .. } = dataset;
    let rows = Vec::from_iter((0..rng.random_range(0..20)).map(|_| rng.random_range(0..all.len() as u64)));
    let expected = Vec::from_iter(rows.iter().map(|&row| all[row as usize]));
    let may_refuse = *skips_damage || !variant.is_seekable();
    if let Some(batch) = unless_refused(*skips_damage, scan.take(&rows))? {
        assert_eq!(steps([batch]), expected);
        assert!(scan.take(&[all.len() as u64]).is_err());
    }
    if let Some(dataset) = unless_refused(may_refuse, scan.dataset())? {
        assert_eq!((dataset.num_rows(), steps([dataset.take(&rows)?])), (all.len() as u64, expected));
        assert!(dataset.take(&[all.len() as u64]).is_err());
    }
    Ok(())
}

fn shares_and_splits_of_a_plan(_: &Variant, dataset: &Dataset, rng: &mut TestRng) -> Result<()> {
    let Dataset { scan, steps: all, .. } = dataset;
    let (count, plan) = (rng.random_range(1..8), scan.plan()?);
    let shares = (0..count).map(|index| read(&scan.clone().with_shard(index, count)));
    assert_eq!(shares.collect::<Result<Vec<_>>>()?.concat(), *all);
    let mut found = Vec::new();
    for split in plan.splits(count)? {
        let rows = drain(plan.read(&split)?)?;
        assert!(split.num_rows().is_none_or(|stated| stated == rows.len() as u64));
        found.extend(rows);
    }
    assert_eq!(found, *all);
    Ok(())
}

fn epochs(_: &Variant, dataset: &Dataset, rng: &mut TestRng) -> Result<()> {
    let Dataset { scan, steps: all, skips_damage, .. } = dataset;
    let (is_shuffled, ranks, batch_size) = (rng.random_bool(0.7), rng.random_range(1..4), rng.random_range(2..60));
    let mut options = LoaderOptions::new().with_balance([Balance::Rows, Balance::Bytes][rng.random_range(0..2)]);
    if is_shuffled {
        let buffer = rng.random_range(500..50_000);
        options = options.with_shuffle(true).with_seed(rng.random()).with_shuffle_buffer_bytes(buffer);
    }
    let loader = scan.clone().with_batch_size(batch_size).with_batch_bytes(1 << 20).loader(options);
    let Some(loader) = unless_refused(*skips_damage, loader)? else { return Ok(()) };
    let (epoch, mut found) = (rng.random_range(0..3), Vec::new());
    for rank in 0..ranks {
        let share = loader.clone().with_epoch(epoch).with_shard(rank, ranks);
        let batches = share.reader()?.collect::<Result<Vec<_>, _>>()?;
        assert_eq!(share.num_batches()?, batches.len() as u64);
        let done = rng.random_range(0..=batches.len());
        assert_eq!(drain(share.with_start_batch(done as u64).reader()?)?, steps(batches[done..].to_vec()));
        found.extend(steps(batches));
    }
    assert_eq!(if is_shuffled { sorted(found) } else { found }, *all);
    Ok(())
}
