//! Runs the splits of a plan on rayon, as a pipeline with an engine of its own would.

use arrow_array::cast::AsArray;
use arrow_array::types::Int64Type;
use rayon::prelude::*;
use shardframe::{Plan, Result, Scan, Split};

fn count_clicks(plan: &Plan, split: &Split) -> Result<i64> {
    let mut clicks = 0;
    for batch in plan.read(split)? {
        clicks += batch?.column(0).as_primitive::<Int64Type>().iter().flatten().sum::<i64>();
    }
    Ok(clicks)
}

fn main() -> Result<()> {
    let plan = Scan::new("examples/data/clicks@2").with_columns(["label"]).plan()?;
    // With several splits for each thread, one that finishes early finds more work.
    let splits = plan.splits(4 * rayon::current_num_threads())?;
    let clicks: i64 = splits.par_iter().map(|split| count_clicks(&plan, split)).sum::<Result<_>>()?;
    println!("{clicks} clicks in {} splits", splits.len());
    Ok(())
}
