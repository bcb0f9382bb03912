//! The state of one run of a scan.

use super::Scan;
use crate::base::context::Context;

/// A copy of a scan that a job may adjust, with the state of its run.
#[derive(Clone)]
pub(crate) struct ScanRun {
    pub scan: Scan,
    pub context: Context,
    /// The job treats each file on its own, so it may take all splits of a dataset without being asked to.
    pub keeps_splits_apart: bool,
    /// Predicates may test hive keys, but the rows do not have them.
    pub hides_keys: bool,
    /// Predicates test the columns of records, but the rows are the undecoded records.
    pub gives_records: bool,
}

impl Scan {
    pub(crate) fn start(&self) -> ScanRun {
        ScanRun {
            scan: self.clone(),
            context: Context::new(&self.settings),
            keeps_splits_apart: false,
            hides_keys: false,
            gives_records: false,
        }
    }
}
