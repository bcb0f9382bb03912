//! Times two columns of tabular through a Rust LazyFrame: `cargo bench --features polars --bench projection -- FOLDER`.

use std::time::Instant;

use polars::prelude::*;
use shardframe::Scan;

const COLUMNS: [&str; 2] = ["label", "int_0"];
const RUNS: usize = 9;

fn main() -> PolarsResult<()> {
    let source = std::env::args().nth(1).expect("the folder of the workload");
    println!("\n| Two columns in Rust Polars | `select` | `with_columns` | Ratio |\n|-|-|-|-|");
    for engine in [Engine::InMemory, Engine::Streaming] {
        let (all, mut best) = (Scan::new(&source), [f64::MAX; 2]);
        for _ in 0..RUNS {
            for (scan, best) in [all.clone(), all.clone().with_columns(COLUMNS)].into_iter().zip(&mut best) {
                let start = Instant::now();
                shardframe::polars::scan(scan)?.select(COLUMNS.map(col)).collect_with_engine(engine)?;
                *best = best.min(start.elapsed().as_secs_f64());
            }
        }
        println!("| {engine:?} | {:.3} s | {:.3} s | {:.2} |", best[0], best[1], best[0] / best[1]);
    }
    Ok(())
}
