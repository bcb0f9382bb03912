//! Runs the tasks that a writer pushes, on threads that start when they are needed and end with the pool.

use std::sync::mpsc::{Receiver, Sender, channel};
use std::sync::{Arc, Mutex};

use super::{catch_panic, thread};
use crate::base::context::Context;
use crate::base::error::{Error, Result};
use crate::base::sync::lock;

type QueuedTask = Box<dyn FnOnce() + Send>;

pub(crate) struct Pool {
    tasks: Sender<QueuedTask>,
    queue: Arc<Mutex<Receiver<QueuedTask>>>,
    unstarted_threads: usize,
    context: Context,
}

/// This is a handle to the result of a task that may still be running.
pub(crate) struct Pending<T>(Mutex<Receiver<Result<T>>>);

impl Pool {
    pub fn new(context: &Context) -> Self {
        let (tasks, queue) = channel();
        Self {
            tasks,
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
                let next_task = || lock(&queue).recv();
                while let Ok(task) = next_task() {
                    let _permit = context.permit();
                    task();
                }
            })?;
            self.unstarted_threads -= 1;
        }
        let (sender, result) = channel();
        // The pool holds the queue, so this cannot fail.
        let _ = self.tasks.send(Box::new(move || drop(sender.send(catch_panic(work)))));
        Ok(Pending(Mutex::new(result)))
    }
}

impl<T> Pending<T> {
    pub fn wait(self) -> Result<T> {
        lock(&self.0).recv().unwrap_or_else(|_| Err(Error::failed_earlier()))
    }
}
