//! Keeps a fork from copying a lock that another thread holds, which nobody in the child would ever release.
//!
//! Whoever forks a process with threads must call `prepare` before and `finish` after, as the Python package does.

use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use super::sync::lock;

/// This counts the threads that hold a fork off, or is `FORKING`. A lock of the standard library will not do, since
/// its queue would name threads that the child lacks.
static HOLDERS: AtomicUsize = AtomicUsize::new(0);
const FORKING: usize = usize::MAX;

fn wait_to_change(change: impl Fn(usize) -> Option<usize>) {
    while HOLDERS.fetch_update(Ordering::Acquire, Ordering::Relaxed, &change).is_err() {
        std::thread::sleep(Duration::from_micros(200));
    }
}

/// Runs `work`, during which no fork happens. It must not wait for Python, whose lock the forking thread holds.
pub(crate) fn held_off<T>(work: impl FnOnce() -> T) -> T {
    struct Holder;
    impl Drop for Holder {
        fn drop(&mut self) {
            HOLDERS.fetch_sub(1, Ordering::Release);
        }
    }
    wait_to_change(|holders| (holders != FORKING).then(|| holders + 1));
    let _holder = Holder;
    work()
}

#[cfg(all(unix, feature = "python"))]
pub(crate) fn prepare() {
    wait_to_change(|holders| (holders == 0).then_some(FORKING));
}

/// Both the parent and the child call this.
#[cfg(all(unix, feature = "python"))]
pub(crate) fn finish() {
    HOLDERS.store(0, Ordering::Release);
}

/// A value that the whole process shares.
pub(crate) struct Global<T>(Mutex<T>);

impl<T> Global<T> {
    pub const fn new(value: T) -> Self {
        Self(Mutex::new(value))
    }

    pub fn with<R>(&self, work: impl FnOnce(&mut T) -> R) -> R {
        held_off(|| work(&mut lock(&self.0)))
    }
}
