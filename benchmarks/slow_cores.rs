//! Makes every thread of a Linux process wait for many times as long as it computes. A few real cores then behave as
//! many slow ones. `cores.py` builds this as a shared library, and loads it.
//!
//! All threads are slowed alike, also while they hold a lock, so serial work limits the result as it would on real cores.

use std::collections::HashMap;
use std::ffi::{c_int, c_long};
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

/// A thread gets a signal for each such span of processor time, and waits in the handler.
const QUANTUM: Duration = Duration::from_millis(1);
/// Real-time signals queue, so none is lost.
const SIGNAL: c_int = 40;

static WAITS_PER_QUANTUM: AtomicU64 = AtomicU64::new(0);

unsafe extern "C" {
    safe fn getpid() -> c_int;
    safe fn gettid() -> c_int;
    safe fn tgkill(process: c_int, thread: c_int, signal: c_int) -> c_int;
    safe fn signal(signal: c_int, handler: extern "C" fn(c_int)) -> usize;
    safe fn clock_gettime(clock: c_int, time: &mut [c_long; 2]) -> c_int;
}

extern "C" fn wait(_: c_int) {
    std::thread::sleep(QUANTUM * WAITS_PER_QUANTUM.load(Ordering::Relaxed) as u32);
}

fn processor_time(thread: c_int) -> Option<Duration> {
    let mut time = [0; 2];
    // This is how Linux numbers the clock of a thread.
    (clock_gettime(!thread << 3 | 6, &mut time) == 0).then(|| Duration::new(time[0] as u64, time[1] as u32))
}

fn threads() -> impl Iterator<Item = c_int> {
    let entries = std::fs::read_dir("/proc/self/task").into_iter().flatten().flatten();
    entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok())
}

/// From now on, all work takes `factor` times as long.
#[unsafe(no_mangle)]
pub extern "C" fn slow_down(factor: u64) {
    WAITS_PER_QUANTUM.store(factor - 1, Ordering::Relaxed);
    signal(SIGNAL, wait);
    let mut paid: HashMap<_, _> = threads().filter_map(|thread| Some((thread, processor_time(thread)?))).collect();
    std::thread::spawn(move || {
        loop {
            for thread in threads().filter(|&thread| thread != gettid()) {
                let (used, paid) = (processor_time(thread).unwrap_or_default(), paid.entry(thread).or_default());
                while *paid + QUANTUM <= used {
                    *paid += QUANTUM;
                    tgkill(getpid(), thread, SIGNAL);
                }
            }
            std::thread::sleep(QUANTUM);
        }
    });
}
