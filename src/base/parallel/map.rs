//! Runs a few tasks that borrow their data in parallel, and waits for all of them.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::mpsc::{RecvTimeoutError, channel};

use super::worker::{catch_panic, thread};
use crate::base::context::{Context, INTERRUPT_POLL};
use crate::base::error::Result;

/// Runs `work` for each item, and keeps their order. The first error interrupts the others.
pub(crate) fn map<T: Sync, R: Send>(
    items: &[T],
    threads: usize,
    context: &Context,
    work: impl Fn(&T, &Context) -> Result<R> + Sync,
) -> Result<Vec<R>> {
    let (next, is_stopped) = (AtomicUsize::new(0), Arc::new(AtomicBool::new(false)));
    let for_workers = Arc::clone(&is_stopped);
    let inner = context.with_interrupt(move || for_workers.load(Ordering::Relaxed));
    let one = || {
        let number = next.fetch_add(1, Ordering::Relaxed);
        if is_stopped.load(Ordering::Relaxed) {
            return None;
        }
        let item = items.get(number)?;
        Some((number, catch_panic(|| work(item, &inner))))
    };
    std::thread::scope(|scope| {
        let gather = || {
            let ((done, inbox), mut results) = (channel(), Vec::from_iter(items.iter().map(|_| None)));
            for done in std::iter::repeat_n(done, threads.min(items.len())) {
                let worker = move || std::iter::from_fn(one).try_for_each(|result| done.send(result).ok());
                thread().spawn_scoped(scope, worker)?;
            }
            loop {
                context.check_interrupt()?;
                match inbox.recv_timeout(INTERRUPT_POLL) {
                    Ok((number, result)) => results[number] = Some(result?),
                    Err(RecvTimeoutError::Timeout) => {}
                    Err(RecvTimeoutError::Disconnected) => return Ok(results.into_iter().flatten().collect()),
                }
            }
        };
        gather().inspect_err(|_| is_stopped.store(true, Ordering::Relaxed))
    })
}

/// This many small requests run at once.
const REQUESTS: usize = 16;

/// Runs small tasks in turn, or in parallel if they wait for a store.
pub(crate) fn for_each<T: Sync, R: Send>(
    items: &[T],
    is_remote: bool,
    context: &Context,
    work: impl Fn(&T, &Context) -> Result<R> + Sync,
) -> Result<Vec<R>> {
    if is_remote && items.len() > 1 {
        map(items, REQUESTS, context, work)
    } else {
        items.iter().map(|item| work(item, context)).collect()
    }
}
