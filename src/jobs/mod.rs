//! The jobs that users ask for, in any format: scans, writes, conversions and expressions.

pub(crate) mod commit;
pub(crate) mod convert;
#[cfg(feature = "plugin")]
pub(crate) mod expressions;
pub(crate) mod migration;
pub(crate) mod scan;
pub(crate) mod write;
