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
    total: usize,
    free: Mutex<usize>,
    released: Condvar,
}

/// A permit is the right to compute on some threads. Dropping it gives them back.
pub(crate) struct Permit<'a> {
    budget: &'a ThreadBudget,
    threads: usize,
}

impl ThreadBudget {
    pub fn new(threads: usize) -> Self {
        Self { total: threads, free: Mutex::new(threads), released: Condvar::new() }
    }

    pub fn acquire(&self, threads: usize) -> Permit<'_> {
        let threads = threads.min(self.total);
        let free = self.released.wait_while(lock(&self.free), |free| *free < threads);
        *free.unwrap_or_else(PoisonError::into_inner) -= threads;
        Permit { budget: self, threads }
    }
}

impl Drop for Permit<'_> {
    fn drop(&mut self) {
        *lock(&self.budget.free) += self.threads;
        self.budget.released.notify_all();
    }
}
