//! Lets a verb that writes remove its temporary files when it is told to stop.

use std::ffi::c_int;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::flag;

use crate::base::error::Result;

/// The command exits with this code when it is interrupted.
pub(super) const INTERRUPTED: u8 = 130;

/// Catches signals, and returns a function that says whether one has come. A second one ends the process at once.
pub(super) fn catch() -> Result<impl Fn() -> bool + Send + Sync + 'static> {
    let is_interrupted = Arc::new(AtomicBool::new(false));
    for signal in [SIGINT, SIGTERM] {
        flag::register_conditional_shutdown(signal, INTERRUPTED.into(), Arc::clone(&is_interrupted))?;
        flag::register(signal, Arc::clone(&is_interrupted))?;
    }
    // A terminal that closes may send SIGHUP twice, so the second must not cut the cleaning short.
    if let Some(signal) = hang_up() {
        flag::register(signal, Arc::clone(&is_interrupted))?;
    }
    Ok(move || is_interrupted.load(Ordering::Relaxed))
}

/// Returns SIGHUP, unless it is ignored, as it is under `nohup`.
#[cfg(unix)]
fn hang_up() -> Option<c_int> {
    // SAFETY: all zeros are a valid `sigaction`, and without a new action the call only fills in the current one.
    let current = unsafe {
        let mut current: libc::sigaction = std::mem::zeroed();
        libc::sigaction(libc::SIGHUP, std::ptr::null(), &raw mut current);
        current
    };
    (current.sa_sigaction != libc::SIG_IGN).then_some(libc::SIGHUP)
}

#[cfg(not(unix))]
fn hang_up() -> Option<c_int> {
    None
}
