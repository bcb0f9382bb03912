//! Starts the threads that work.

use std::panic::{AssertUnwindSafe, catch_unwind};

use crate::base::error::{Error, ErrorKind, Result};

/// Arrow and Parquet recurse over nested types, and the deepest message needs more than the default stack.
const STACK_BYTES: usize = 16 << 20;

pub(crate) fn thread() -> std::thread::Builder {
    std::thread::Builder::new().name("shardframe".into()).stack_size(STACK_BYTES)
}

/// Turns a panic into an error, because a worker that died would leave the consumer waiting for ever.
pub(super) fn catch_panic<R>(work: impl FnOnce() -> Result<R>) -> Result<R> {
    catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|_| {
        Err(Error::new(ErrorKind::Internal, "a worker thread panicked, which is a bug in shardframe"))
    })
}
