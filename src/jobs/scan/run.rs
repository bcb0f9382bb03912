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
}

impl Scan {
    pub(crate) fn start(&self) -> ScanRun {
        ScanRun { scan: self.clone(), context: Context::new(&self.settings), keeps_splits_apart: false }
    }
}
