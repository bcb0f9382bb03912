//! Joins shards with a Parquet table in Rust Polars, and streams the result to Parquet.
//!
//! It takes other shards with a feature `label` as its argument.

use std::fs::File;

use polars::prelude::*;

fn main() -> PolarsResult<()> {
    let folder = tempfile::tempdir()?;
    let path = |name: &str| PlRefPath::try_from_path(&folder.path().join(name));
    let mut labels = df!("label" => [0_i64, 1], "outcome" => ["ignored", "clicked"])?;
    ParquetWriter::new(File::create(folder.path().join("labels.parquet"))?).finish(&mut labels)?;

    let shards = std::env::args().nth(1).unwrap_or("examples/data/clicks@2".into());
    let labels = LazyFrame::scan_parquet(path("labels.parquet")?, Default::default())?;
    let joined = shardframe::polars::scan_tfrecord(shards)?.left_join(labels, col("label"), col("label"));
    let target = SinkDestination::File { target: SinkTarget::Path(path("joined.parquet")?) };
    joined
        .sink(target, FileWriteFormat::Parquet(Default::default()), Default::default())?
        .collect_with_engine(Engine::Streaming)?;

    println!("{} rows", ParquetReader::new(File::open(folder.path().join("joined.parquet"))?).num_rows()?);
    Ok(())
}
