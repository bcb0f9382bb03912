//! Rust Polars. `python/tests/test_polars.py` runs the first query too, against the same Parquet file.

use std::fs::File;
use std::path::Path;

use polars::prelude::*;
use shardframe::npy::{self, Order};
use shardframe::polars::{read, read_npz, scan_npy, scan_tfrecord, write_npz, write_tfrecord};
use shardframe::{Scan, Sink};

const CLICKS: &str = "examples/data/clicks@2";

fn on_both_engines(query: LazyFrame) -> PolarsResult<[DataFrame; 2]> {
    let [first, second] = [Engine::InMemory, Engine::Streaming].map(|engine| query.clone().collect_with_engine(engine));
    Ok([first?.unwrap_single(), second?.unwrap_single()])
}

fn sink_parquet(query: LazyFrame, path: &Path) -> PolarsResult<DataFrame> {
    let target = SinkDestination::File { target: SinkTarget::Path(PlRefPath::try_from_path(path)?) };
    query
        .sink(target, FileWriteFormat::Parquet(Default::default()), Default::default())?
        .collect_with_engine(Engine::Streaming)?;
    ParquetReader::new(File::open(path)?).finish()
}

#[test]
fn a_join_gives_the_frame_that_python_gives() -> PolarsResult<()> {
    let users = scan_npy(Scan::new("examples/data/users.npy").with_row_index("user", 0))?
        .with_column(col("user").cast(DataType::Int64));
    let query = scan_tfrecord(Scan::new(CLICKS).with_row_index("row", 0))?
        .filter(col("label").eq(lit(1)))
        .inner_join(users, col("user"), col("user"))
        .sort(["row"], Default::default());
    let expected = ParquetReader::new(File::open("tests/data/clicked.parquet")?).finish()?;
    let folder = tempfile::tempdir()?;
    for found in on_both_engines(query.clone())?.into_iter().chain([sink_parquet(query, &folder.path().join("a"))?]) {
        assert_eq!(found.schema(), expected.schema());
        assert!(found.equals_missing(&expected));
    }
    Ok(())
}

#[test]
fn many_slots_keep_their_rows_however_they_are_run() -> PolarsResult<()> {
    const ROWS: usize = 50_000;
    let folder = tempfile::tempdir()?;
    let items: Vec<_> = (0..ROWS as i64).flat_map(|row| [row; 128]).collect();
    npy::write_array(File::create(folder.path().join("a.npy"))?, &[ROWS, 128], Order::C, &items).unwrap();
    let scan = scan_npy(Scan::new(folder.path()).with_row_index("row", 0))?;
    let rows = |range: std::ops::Range<usize>| range.map(|row| row as u32);

    let twice = concat([scan.clone(), scan.clone().filter(col("row").gt_eq(lit(10)))], UnionArgs::default())?;
    for (query, expected) in [
        (scan.clone().limit(3), rows(0..3).collect::<Vec<_>>()),
        (scan.clone(), rows(0..ROWS).collect()),
        (scan.clone().tail(2), rows(ROWS - 2..ROWS).collect()),
        (scan.clone().select([len().alias("row")]), vec![ROWS as u32]),
        (twice, rows(0..ROWS).chain(rows(10..ROWS)).collect()),
    ] {
        for found in on_both_engines(query)? {
            assert!(found.column("row")?.u32()?.into_no_null_iter().eq(expected.iter().copied()));
        }
    }
    Ok(())
}

#[test]
fn damage_is_an_error_on_every_engine() -> PolarsResult<()> {
    let shard = std::fs::read("examples/data/clicks-00000-of-00002")?;
    let options = shardframe::tfrecord::ReadOptions::new().with_infer_schema_length(Some(20));
    let query = scan_tfrecord(
        Scan::new(shardframe::Source::bytes(shard[..shard.len() - 1].to_vec())).with_tfrecord_options(options),
    )?;
    for engine in [Engine::InMemory, Engine::Streaming, Engine::Streaming] {
        assert!(query.clone().collect_with_engine(engine).is_err_and(|error| error.to_string().contains("record 99")));
    }
    Ok(())
}

#[test]
fn frames_are_written_whatever_their_chunks() -> PolarsResult<()> {
    let mut numbers = Series::new("n".into(), [1_u8]);
    numbers.append(&Series::new("n".into(), [2_u8, 3]))?;
    let frame = DataFrame::new(3, vec![numbers.into(), Column::new("s".into(), ["a", "é", "c"])])?;
    let folder = tempfile::tempdir()?;
    write_npz(&frame, folder.path().join("a"))?;
    assert_eq!(
        shardframe::npz::Archive::open(folder.path().join("a")).unwrap().read("n").unwrap().as_bytes(),
        [1, 2, 3]
    );
    assert_eq!(read_npz(folder.path().join("a"))?, frame);
    assert_eq!(write_tfrecord(&frame, Sink::new(folder.path().join("b")).with_max_rows_per_file(2))?.files.len(), 2);
    assert_eq!(read(folder.path().join("b@2"))?, frame);
    Ok(())
}

#[test]
fn arrays_cross_without_a_copy() -> PolarsResult<()> {
    let file = arrow_buffer::Buffer::from_slice_ref(std::fs::read("tests/data/cube.npy")?);
    let frame = read(Scan::new(shardframe::Source::bytes(file.clone())))?;
    let values = frame.column("data")?.as_materialized_series().get_leaf_array();
    assert_eq!(values.i32()?.cont_slice()?.as_ptr().cast(), file[128..].as_ptr());
    Ok(())
}
