//! Tells the core of the forks of the process.

use crate::base::fork;
use crate::formats::tfrecord::frame::length_checksum;

extern "C" fn before() {
    // The tables of checksums are made at their first use, which another thread may be in the middle of.
    length_checksum([0; 8]);
    fork::prepare();
}

extern "C" fn after() {
    fork::finish();
}

/// `os.register_at_fork` will not do: Python runs more code after its hooks, and so may hand its lock to a thread that
/// then waits for the fork.
pub(super) fn install() {
    // SAFETY: Python never unloads an extension, so the functions stay valid. In the child they only store an atomic.
    unsafe { libc::pthread_atfork(Some(before), Some(after), Some(after)) };
}
