//! Holds back the writes of a run while one of its locks may have run out.
//!
//! A request is repeated for minutes, and a lock in a store lasts for seconds. Without this, a late retry could replace
//! or delete what the next holder of the lock has written.

use std::sync::{Arc, Mutex, Weak};
use std::time::{Duration, Instant};

use object_store::client::{HttpError, HttpErrorKind};

use super::answers::failure;
use crate::base::context::INTERRUPT_POLL;
use crate::base::sync::lock;

pub(super) const LOST: &str = "the store did not answer in time, so the lock is lost";

/// Until when a lock is surely ours, or `None` once another process has taken it.
pub(super) type Validity = Mutex<Option<Instant>>;

tokio::task_local! {
    static OF_TASK: Fence;
}

/// The locks that a run holds.
#[derive(Clone, Default)]
pub(super) struct Fence(Arc<Mutex<Vec<Weak<Validity>>>>);

impl Fence {
    /// Adds a lock, for as long as it lives.
    pub fn add(&self, validity: &Arc<Validity>) {
        let mut all = lock(&self.0);
        all.retain(|other| other.strong_count() > 0);
        all.push(Arc::downgrade(validity));
    }

    pub async fn around<T>(self, requests: impl Future<Output = T>) -> T {
        OF_TASK.scope(self, requests).await
    }

    /// Waits until the locks of this task's run have been renewed, if they are overdue.
    pub async fn pass(patience: Duration) -> Result<(), HttpError> {
        let (fence, start) = (OF_TASK.try_with(Self::clone).unwrap_or_default(), Instant::now());
        loop {
            let soonest = lock(&fence.0).iter().filter_map(Weak::upgrade).map(|validity| *lock(&validity)).min();
            match soonest {
                None => return Ok(()),
                Some(Some(end)) if Instant::now() < end => return Ok(()),
                Some(Some(_)) if start.elapsed() < patience => tokio::time::sleep(INTERRUPT_POLL).await,
                Some(_) => return Err(failure(HttpErrorKind::Unknown, LOST)),
            }
        }
    }
}
