//! Rust Polars. `python/tests/test_polars.py` runs the first query too, against the same Parquet file.

use std::fs::File;
use std::path::Path;

use polars::prelude::*;
use shardframe::npy::{self, Order};
use shardframe::polars::{read, read_npz, scan_npy, scan_tfrecord, write_npz, write_tfrecord};
use shardframe::{Scan, Sink};

use crate::support::write_with_a_bad_column;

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
fn a_query_decodes_only_its_columns() -> PolarsResult<()> {
    const ROWS: i64 = 3000;
    let folder = tempfile::tempdir()?;
    let scan = scan_tfrecord(write_with_a_bad_column(&folder.path().join("a"), ROWS))?;
    assert!(on_both_engines(scan.clone()).is_err_and(|error| error.to_string().contains("bad")));

    let memory = df!("n" => Vec::from_iter(0..ROWS), "key" => Vec::from_iter((0..ROWS).map(|n| n % 7)))?.lazy();
    let queries: [fn(LazyFrame) -> LazyFrame; 9] = [
        |rows| rows.select([col("n"), col("key")]),
        |rows| rows.select([col("key"), col("n")]).filter(col("n").gt(lit(9))).select([col("key")]),
        |rows| rows.group_by([col("key")]).agg([col("n").sum()]).sort(["key"], Default::default()),
        |rows| rows.clone().inner_join(rows, col("n"), col("key")).select([col("n").sum(), col("n_right").sum()]),
        |rows| {
            concat([rows.clone().select([col("n")]), rows.select([col("key").alias("n")])], UnionArgs::default())
                .unwrap()
        },
        |rows| rows.select([len()]),
        |rows| rows.select([col("key").count(), lit(1)]),
        |rows| rows.with_row_index("row", None).select([col("row"), col("key")]).tail(2),
        |rows| rows.select([col("n")]).limit(3),
    ];
    for query in queries {
        let (expected, query) = (query(memory.clone()).collect()?, query(scan.clone()));
        let found = on_both_engines(query.clone()).unwrap_or_else(|error| panic!("{error} for {expected}"));
        for found in found.into_iter().chain([sink_parquet(query, &folder.path().join("b"))?]) {
            assert_eq!(found, expected);
        }
    }
    Ok(())
}

#[test]
fn columns_of_any_name_are_scanned() -> PolarsResult<()> {
    let frame = df!("shardframe slot" => [1_i64], "distinct" => [2_i64], "^.*$" => [3_i64], "*" => [4_i64])?;
    let folder = tempfile::tempdir()?;
    write_tfrecord(&frame, folder.path().join("a@1"))?;
    for found in on_both_engines(scan_tfrecord(folder.path().join("a@1"))?)? {
        assert_eq!(found, frame);
    }
    Ok(())
}

#[test]
fn a_filter_must_judge_each_row_alone() {
    let price = || col("price");
    for filter in
        [price().gt(price().mean()), price().shift(lit(1)).is_null(), len().gt(lit(1)), all().as_expr().is_null()]
    {
        let error = Scan::new(CLICKS).with_filter(filter).num_rows().unwrap_err();
        assert!(error.to_string().ends_with("apply it to the LazyFrame instead"), "{error}");
    }
}

#[test]
fn a_filtered_scan_joins_itself() -> PolarsResult<()> {
    let folder = tempfile::tempdir()?;
    let filter = col("key").eq(lit(0)).and((col("n") * lit(2)).lt(col("n") + lit(700)));
    let scan = scan_tfrecord(write_with_a_bad_column(&folder.path().join("a"), 3000).with_filter(filter))?;
    let query = scan.clone().inner_join(scan, col("key"), col("key")).select([len()]);
    for _ in 0..20 {
        for found in on_both_engines(query.clone())? {
            assert_eq!(found.column("len")?.idx()?.get(0), Some(100 * 100));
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
