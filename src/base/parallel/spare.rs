//! Shares the work of one task with threads that would otherwise be idle.

use std::sync::Mutex;

use super::worker::{catch_panic, thread};
use crate::base::context::Context;
use crate::base::error::Result;
use crate::base::sync::lock;

/// Runs `work` for each item on the calling thread, and keeps their order. Whenever the run has a thread to spare, that
/// one joins in.
pub(crate) fn with_spare_threads<T: Send, R: Send>(
    items: impl ExactSizeIterator<Item = T> + Send,
    context: &Context,
    work: impl Fn(T) -> Result<R> + Sync,
) -> Result<Vec<R>> {
    let (items, results) = (Mutex::new(items.enumerate()), Mutex::new(Vec::new()));
    let step = || {
        let (number, item) = lock(&items).next()?;
        let result = catch_panic(|| work(item));
        let is_ok = result.is_ok();
        lock(&results).push((number, result));
        is_ok.then_some(())
    };
    std::thread::scope(|scope| {
        loop {
            // One item is for this thread, and one for each that joins.
            let others = lock(&items).len().saturating_sub(1);
            for permit in std::iter::from_fn(|| context.spare_permit()).take(others) {
                let help = move || {
                    let _permit = permit;
                    while step().is_some() {}
                };
                // Without the helper, the work is only slower.
                let _ = thread().spawn_scoped(scope, help);
            }
            if step().is_none() {
                break;
            }
        }
    });
    let mut results = std::mem::take(&mut *lock(&results));
    results.sort_unstable_by_key(|(number, _)| *number);
    results.into_iter().map(|(_, result)| result).collect()
}
