//! DataFusion, with its own table in memory as the judge.

use std::sync::Arc;

use arrow_array::{ArrayRef, Int64Array, RecordBatch};
use datafusion::arrow::util::pretty::pretty_format_batches;
use datafusion::error::Result;
use datafusion::prelude::{SessionConfig, SessionContext};
use shardframe::Sink;
use shardframe::datafusion::table;

use crate::support::{numbered, write_shard, write_with_a_bad_column};

fn session() -> SessionContext {
    SessionContext::new_with_config(SessionConfig::new().with_target_partitions(4))
}

async fn answer(session: &SessionContext, query: &str) -> Result<String> {
    Ok(pretty_format_batches(&session.sql(query).await?.collect().await?)?.to_string())
}

#[tokio::test]
async fn queries_decode_only_their_columns_and_agree_with_memory() -> Result<()> {
    let (folder, ours, memory) = (tempfile::tempdir()?, session(), session());
    ours.register_table("t", table(write_with_a_bad_column(&folder.path().join("a"), 3000))?)?;
    let column = |modulus: i64| Arc::new(Int64Array::from_iter_values((0..3000).map(|n| n % modulus))) as ArrayRef;
    memory.register_batch("t", RecordBatch::try_from_iter([("n", column(3000)), ("key", column(7))])?)?;
    assert!(answer(&ours, "SELECT * FROM t").await.is_err_and(|error| error.to_string().contains("bad")));
    for query in [
        "SELECT n, key FROM t ORDER BY n",
        "SELECT count(*) FROM t",
        "SELECT count(*) FROM t WHERE key = 3 AND n > 100",
        "SELECT n FROM t WHERE key + n = 12 OR n IS NULL ORDER BY n",
        "SELECT n FROM t LIMIT 3 OFFSET 2",
        "SELECT count(*), min(key) FROM (SELECT key FROM t WHERE key = 6 LIMIT 400)",
        "SELECT key, sum(n) FROM t GROUP BY key ORDER BY key",
        "SELECT sum(a.n), count(*) FROM t a JOIN t b ON a.key = b.n WHERE b.key > 2",
        "SELECT count(*) FROM t WHERE n > (SELECT avg(n) FROM t) AND key IN (SELECT n FROM t WHERE n < 2)",
        "SELECT count(*) FROM t WHERE n < 0",
    ] {
        assert_eq!(answer(&ours, query).await?, answer(&memory, query).await?, "{query}");
    }
    Ok(())
}

#[tokio::test]
async fn filters_and_limits_leave_files_unread() -> Result<()> {
    let (folder, session) = (tempfile::tempdir()?, session());
    write_shard(folder.path().join("day=1/a.tfrecord"), 0..100);
    let second = write_shard(folder.path().join("day=2/a.tfrecord"), 100..200);
    session.register_table("t", table(folder.path())?)?;
    std::fs::write(second, "damaged")?;
    assert!(answer(&session, "SELECT sum(n) FROM t").await.is_err());
    assert!(answer(&session, "SELECT sum(n) FROM t WHERE day = 1").await?.contains("4950"));
    assert!(answer(&session, "SELECT sum(n) FROM (SELECT n FROM t LIMIT 10)").await?.contains("45"));
    Ok(())
}

#[tokio::test]
async fn splits_are_partitions_with_counts() -> Result<()> {
    let (folder, session) = (tempfile::tempdir()?, session());
    Sink::new(folder.path().join("a.npy")).write(numbered(0..5000))?;
    session.register_table("t", table(folder.path().join("a.npy"))?)?;
    session.sql("SET datafusion.explain.show_statistics = true").await?;
    let plan = answer(&session, "EXPLAIN FORMAT indent SELECT * FROM t").await?;
    assert!(plan.contains("splits=4") && plan.contains("Rows=Inexact(5000)"), "{plan}");
    Ok(())
}

#[test]
fn a_partition_that_waits_holds_no_thread() -> Result<()> {
    let (folder, session) = (tempfile::tempdir()?, session());
    let scan = shardframe::Scan::new(write_shard(folder.path().join("a"), 0..100)).with_batch_size(1);
    tokio::runtime::Builder::new_current_thread().max_blocking_threads(1).enable_time().build()?.block_on(async {
        session.register_table("t", table(scan)?)?;
        let mut paused = session.sql("SELECT n FROM t").await?.execute_stream_partitioned().await?;
        let other = answer(&session, "SELECT sum(n) FROM t");
        let other = tokio::time::timeout(std::time::Duration::from_secs(60), other).await;
        paused.clear();
        assert!(other.expect("the query hangs")?.contains("4950"));
        Ok(())
    })
}
