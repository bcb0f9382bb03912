//! Provides what every layer needs: errors, settings, the state of a run, threads, and protobuf's wire format.

pub(crate) mod as_base64;
pub(crate) mod checks;
pub(crate) mod context;
pub(crate) mod error;
pub(crate) mod fork;
pub(crate) mod hint;
pub(crate) mod limits;
pub(crate) mod options;
pub(crate) mod parallel;
pub(crate) mod rng;
pub(crate) mod settings;
pub(crate) mod storage_options;
pub(crate) mod sync;
pub(crate) mod url;
pub(crate) mod wire;
