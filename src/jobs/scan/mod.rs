//! Reads many files as one table. A [`Scan`] holds the settings, a run of it makes a [`Plan`], and all rows are read from that.

mod batches;
mod builder;
mod comparing;
mod feature_spec;
mod filter;
mod finding;
mod folder;
#[cfg(feature = "cli")]
mod folding;
mod horizontal;
mod index_files;
mod indexing;
mod inspecting;
mod narrowing;
mod options;
mod pairing;
mod plan;
mod planning;
mod reading;
mod run;
pub(crate) mod saved_settings;
mod slicing;
mod splitting;
pub(crate) mod stored;
pub(crate) mod training;
mod verify;
mod virtual_columns;

pub(crate) use batches::Batches;
pub use batches::ScanReader;
pub use builder::Scan;
#[cfg(feature = "python")]
pub(crate) use feature_spec::spec_of_rows;
pub(crate) use filter::Predicate;
pub(crate) use finding::FoundFiles;
pub use options::How;
#[cfg(feature = "cli")]
pub(crate) use options::ScanOptions;
pub use plan::Plan;
pub(crate) use plan::Query;
pub(crate) use reading::ReadMode;
pub(crate) use run::ScanRun;
pub use splitting::Split;
