//! Joins shards with a Parquet table in DataFusion's SQL.
//!
//! It takes other shards with the features `label` and `price` as its argument.

use datafusion::prelude::SessionContext;

#[tokio::main(flavor = "current_thread")]
async fn main() -> datafusion::error::Result<()> {
    let (session, folder) = (SessionContext::new(), tempfile::tempdir()?);
    let labels = folder.path().join("labels.parquet").display().to_string();
    let rows = session.sql("SELECT * FROM (VALUES (0, 'ignored'), (1, 'clicked')) AS t(label, outcome)").await?;
    rows.write_parquet(&labels, Default::default(), None).await?;

    let shards = std::env::args().nth(1).unwrap_or("examples/data/clicks@2".into());
    session.register_table("clicks", shardframe::datafusion::table(shards)?)?;
    session.register_parquet("labels", &labels, Default::default()).await?;
    let query = "SELECT outcome, count(*) AS clicks, max(price) AS dearest
                 FROM clicks JOIN labels USING (label) WHERE price > 10 GROUP BY outcome ORDER BY outcome";
    session.sql(query).await?.show().await
}
