//! Tests of the public interface, in one binary to keep linking short.

mod array_record;
#[cfg(feature = "async")]
mod asynchronous;
#[cfg(feature = "cli")]
mod cli;
mod convert;
mod example;
#[cfg(feature = "polars")]
mod frames;
mod handlers;
mod layers;
mod numpy;
mod options;
mod plan;
mod proto;
mod protobuf;
mod query;
mod records;
mod released;
mod scan;
mod sink;
#[cfg(feature = "datafusion")]
mod sql;
#[cfg(feature = "object-store")]
mod stores;
#[cfg(feature = "serde_arrow")]
mod structs;
mod support;
mod training;
mod warnings;
mod write;

/// A fixed seed, so that a run can fail only because of a change.
fn seeded(cases: u32) -> proptest::test_runner::Config {
    let rng_seed = proptest::test_runner::RngSeed::Fixed(1);
    proptest::test_runner::Config { cases, rng_seed, failure_persistence: None, ..Default::default() }
}
