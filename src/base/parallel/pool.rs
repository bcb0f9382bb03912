//! Runs jobs that a writer pushes, on threads that start when they are needed and end with the pool.

use std::sync::mpsc::{Receiver, Sender, channel};
use std::sync::{Arc, Mutex};

use super::{catch_panic, thread};
use crate::base::context::Context;
use crate::base::error::{Error, Result};
use crate::base::sync::lock;

type Job = Box<dyn FnOnce() + Send>;

pub(crate) struct Pool {
    jobs: Sender<Job>,
    queue: Arc<Mutex<Receiver<Job>>>,
    unstarted_threads: usize,
    context: Context,
}

/// The result of a job that may still be running.
pub(crate) struct Pending<T>(Mutex<Receiver<Result<T>>>);

impl Pool {
    pub fn new(context: &Context) -> Self {
        let (jobs, queue) = channel();
        Self {
            jobs,
            queue: Arc::new(Mutex::new(queue)),
            unstarted_threads: context.threads(),
            context: context.clone(),
        }
    }

    pub fn spawn<T: Send + 'static>(
        &mut self,
        work: impl FnOnce() -> Result<T> + Send + 'static,
    ) -> Result<Pending<T>> {
        if self.unstarted_threads > 0 {
            let (queue, context) = (Arc::clone(&self.queue), self.context.clone());
            thread().spawn(move || {
                let next_job = || lock(&queue).recv();
                while let Ok(job) = next_job() {
                    let _permit = context.permit(1);
                    job();
                }
            })?;
            self.unstarted_threads -= 1;
        }
        let (sender, result) = channel();
        // The pool holds the queue, so this cannot fail.
        let _ = self.jobs.send(Box::new(move || drop(sender.send(catch_panic(work)))));
        Ok(Pending(Mutex::new(result)))
    }
}

impl<T> Pending<T> {
    pub fn wait(self) -> Result<T> {
        lock(&self.0).recv().unwrap_or_else(|_| Err(Error::failed_earlier()))
    }
}
