//! Sums a column over shards: `cargo run --example scan`.

use arrow_array::cast::AsArray;
use arrow_array::types::Int64Type;
use shardframe::Scan;

fn main() -> shardframe::Result<()> {
    let (mut rows, mut clicks) = (0, 0);
    for batch in Scan::new("examples/data/clicks@2").with_columns(["label"]).reader()? {
        let batch = batch?;
        rows += batch.num_rows();
        clicks += batch.column(0).as_primitive::<Int64Type>().iter().flatten().sum::<i64>();
    }
    println!("{clicks} clicks in {rows} rows");
    Ok(())
}
