//! Copies two columns of a shard into a gzip file, under tokio.

use futures_util::TryStreamExt;
use shardframe::tfrecord::{Compression, ReaderBuilder, WriteOptions, WriterBuilder};
use tokio::fs::File;
use tokio_util::compat::{TokioAsyncReadCompatExt, TokioAsyncWriteCompatExt};

#[tokio::main(flavor = "current_thread")]
async fn main() -> shardframe::Result<()> {
    let folder = tempfile::tempdir()?;
    let input = File::open("examples/data/clicks-00000-of-00002").await?.compat();
    let output = File::create(folder.path().join("labels.gz")).await?.compat_write();

    let mut batches = ReaderBuilder::new().with_columns(["user", "label"]).build_async(input).await?;
    let options = WriteOptions::new().with_compression(Compression::Gzip);
    let mut writer = WriterBuilder::new().with_options(options).build_async(output, batches.schema())?;
    while let Some(batch) = batches.try_next().await? {
        writer.write(&batch).await?;
    }
    println!("{} bytes", writer.finish().await?.into_inner().metadata().await?.len());
    Ok(())
}
