//! Provides locks, and the budget that bounds how many threads of a run compute at once.

use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};

/// Locks without passing on a panic: a worker's panic already reaches the caller as an error.
pub(crate) fn lock<T: ?Sized>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// The budget is a semaphore that the reading, encoding and compressing threads of a run share.
///
/// Each stage has its own threads, because a task of one stage may wait for the stage before it. A thread must not
/// hold a permit during such a wait.
pub(crate) struct ThreadBudget {
    free: Mutex<Free>,
    released: Condvar,
}

struct Free {
    permits: usize,
    /// This many threads wait for one.
    waiting: usize,
}

/// A permit is the right to compute on one thread. Dropping it gives that back.
pub(crate) struct Permit<'a>(&'a ThreadBudget);

impl ThreadBudget {
    pub fn new(threads: usize) -> Self {
        Self { free: Mutex::new(Free { permits: threads, waiting: 0 }), released: Condvar::new() }
    }

    pub fn acquire(&self) -> Permit<'_> {
        let mut free = lock(&self.free);
        free.waiting += 1;
        free = self.released.wait_while(free, |free| free.permits == 0).unwrap_or_else(PoisonError::into_inner);
        (free.permits, free.waiting) = (free.permits - 1, free.waiting - 1);
        Permit(self)
    }

    /// Returns a permit only if no other thread has a use for it.
    pub fn spare(&self) -> Option<Permit<'_>> {
        let mut free = lock(&self.free);
        (free.permits > free.waiting).then(|| {
            free.permits -= 1;
            Permit(self)
        })
    }
}

impl Drop for Permit<'_> {
    fn drop(&mut self) {
        lock(&self.0.free).permits += 1;
        self.0.released.notify_one();
    }
}
