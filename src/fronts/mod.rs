//! The front ends. Each takes arguments in its own terms, runs a job, and gives the result back.

#[cfg(feature = "cli")]
pub mod cli;
#[cfg(feature = "datafusion")]
pub mod datafusion;
#[cfg(feature = "cli")]
mod display;
#[cfg(feature = "cli")]
mod options;
#[cfg(feature = "polars")]
pub mod polars;
#[cfg(feature = "python")]
mod python;
mod rust;
#[cfg(feature = "serde_arrow")]
mod structs;
