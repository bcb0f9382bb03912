//! Runs work on threads and hands back the results in order, within a memory budget.
//!
//! Work comes in *parts*. A part gives out *tasks* one at a time, and doing so is its serial share
//! (inflating a gzip stream). Tasks run side by side (decoding). A worker takes its next task from
//! the earliest part that is free, so threads share one file before they start on the next.
//!
//! Threads belong to one run. With no global pool, a forked process has nothing stale to wait for.

mod map;
mod pool;

use std::collections::VecDeque;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};

use arrow_array::RecordBatch;

use super::context::{Context, INTERRUPT_POLL};
use super::error::{Error, ErrorKind, Result};
use super::sync::{Permit, lock};

pub(crate) use map::map;
pub(crate) use pool::{Pending, Pool};

/// Work for one thread. It starts when it is first polled.
pub(crate) type Task<T> = Box<dyn Iterator<Item = Result<T>> + Send>;
pub(crate) type Tasks<T> = Box<dyn Iterator<Item = Task<T>> + Send>;

/// Makes a task with one result.
pub(crate) fn task<T: 'static>(work: impl FnOnce() -> Result<T> + Send + 'static) -> Task<T> {
    Box::new(std::iter::once_with(work))
}

/// Makes the tasks of a part that cannot be shared between threads.
pub(crate) fn one_task<T: 'static>(results: impl Iterator<Item = Result<T>> + Send + 'static) -> Tasks<T> {
    Box::new(std::iter::once(Box::new(results) as Task<T>))
}

/// Passes each result through `change`, on the thread that makes it.
pub(crate) fn map_results<T: 'static, U: 'static>(
    tasks: Tasks<T>,
    change: impl Fn(Result<T>) -> Result<U> + Send + Sync + 'static,
) -> Tasks<U> {
    let change = Arc::new(change);
    Box::new(tasks.map(move |task| -> Task<U> {
        let change = Arc::clone(&change);
        Box::new(task.map(move |result| change(result)))
    }))
}

/// Gives the results that [`Ordered`] would, from the calling thread alone.
pub(crate) fn in_turn<T: 'static>(
    part_count: usize,
    open: impl Fn(usize) -> Result<Tasks<T>> + Send,
) -> impl Iterator<Item = Result<(usize, T)>> + Send {
    (0..part_count).flat_map(move |part| {
        let tasks =
            open(part).unwrap_or_else(|error| Box::new(std::iter::once(error).map(|error| task(|| Err(error)))));
        tasks.flatten().map(move |result| Ok((part, result?)))
    })
}

pub(crate) fn thread() -> std::thread::Builder {
    std::thread::Builder::new().name("shardframe".into())
}

/// The memory that a waiting result holds, in bytes.
pub(crate) trait MemorySize {
    fn memory_size(&self) -> usize;
}

impl MemorySize for RecordBatch {
    fn memory_size(&self) -> usize {
        self.get_array_memory_size()
    }
}

impl MemorySize for u64 {
    fn memory_size(&self) -> usize {
        size_of::<Self>()
    }
}

/// Even an empty result counts, so that workers cannot run ahead without bound.
const LEAST_WEIGHT: usize = 16 << 10;

type Open<T> = dyn Fn(usize) -> Result<Tasks<T>> + Send + Sync;

/// The results of all parts in order, each with the number of its part. An error ends them.
pub(crate) struct Ordered<T> {
    shared: Arc<Shared<T>>,
    context: Context,
    started: bool,
}

struct Shared<T> {
    open: Box<Open<T>>,
    part_count: usize,
    budget: usize,
    state: Mutex<State<T>>,
    workers: Condvar,
    consumer: Condvar,
}

struct State<T> {
    /// The parts that are begun and not yet consumed; the front one is number `first_part`.
    parts: VecDeque<Part<T>>,
    first_part: usize,
    waiting_bytes: usize,
    stopped: bool,
}

struct Part<T> {
    /// `None` while a worker is taking a task, and after the last task.
    tasks: Option<Tasks<T>>,
    exhausted: bool,
    /// One for each task taken and not yet consumed; the front one is number `first_slot`.
    slots: VecDeque<Slot<T>>,
    first_slot: usize,
    waiting_bytes: usize,
}

struct Slot<T> {
    results: VecDeque<(Result<T>, usize)>,
    done: bool,
}

impl<T: MemorySize + Send + 'static> Ordered<T> {
    /// Nothing runs before the first call to `next`.
    pub fn new(
        part_count: usize,
        budget: usize,
        context: &Context,
        open: impl Fn(usize) -> Result<Tasks<T>> + Send + Sync + 'static,
    ) -> Self {
        let state = State { parts: VecDeque::new(), first_part: 0, waiting_bytes: 0, stopped: false };
        Self {
            shared: Arc::new(Shared {
                open: Box::new(open),
                part_count,
                budget,
                state: Mutex::new(state),
                workers: Condvar::new(),
                consumer: Condvar::new(),
            }),
            context: context.clone(),
            started: false,
        }
    }

    /// Runs the tasks of one part.
    pub fn single(tasks: Tasks<T>, budget: usize, context: &Context) -> Self {
        let tasks = Mutex::new(Some(tasks));
        Self::new(1, budget, context, move |_| Ok(lock(&tasks).take().unwrap_or_else(|| Box::new(std::iter::empty()))))
    }

    fn advance(&mut self) -> Result<Option<(usize, T)>> {
        if !std::mem::replace(&mut self.started, true) {
            for _ in 0..self.context.threads() {
                let (shared, context) = (Arc::clone(&self.shared), self.context.uninterrupted());
                thread().spawn(move || shared.work(&context))?;
            }
        }
        let shared = &*self.shared;
        loop {
            if lock(&shared.state).stopped {
                return Ok(None);
            }
            self.context.check_interrupt()?;
            let mut state = lock(&shared.state);
            let next = state.pop();
            shared.workers.notify_all();
            match next {
                Some((part, result)) => return result.map(|value| Some((part, value))),
                None if state.first_part == shared.part_count => return Ok(None),
                None => drop(shared.consumer.wait_timeout(state, INTERRUPT_POLL)),
            }
        }
    }
}

impl<T> Ordered<T> {
    /// Workers are not joined, as one may be blocked on a pipe. Each ends after its current step.
    pub fn stop(&self) {
        lock(&self.shared.state).stopped = true;
        self.shared.workers.notify_all();
    }
}

impl<T: MemorySize + Send + 'static> Iterator for Ordered<T> {
    type Item = Result<(usize, T)>;

    fn next(&mut self) -> Option<Self::Item> {
        let next = self.advance().transpose();
        if !matches!(next, Some(Ok(_))) {
            self.stop();
        }
        next
    }
}

impl<T> Drop for Ordered<T> {
    fn drop(&mut self) {
        self.stop();
    }
}

impl<T> State<T> {
    fn part(&mut self, number: usize) -> &mut Part<T> {
        &mut self.parts[number - self.first_part]
    }

    fn slot(&mut self, part: usize, slot: usize) -> &mut Slot<T> {
        let part = self.part(part);
        &mut part.slots[slot - part.first_slot]
    }

    /// Takes the next result in order, if it is ready.
    fn pop(&mut self) -> Option<(usize, Result<T>)> {
        loop {
            let part = self.parts.front_mut()?;
            match part.slots.front_mut() {
                Some(slot) => {
                    if let Some((result, weight)) = slot.results.pop_front() {
                        part.waiting_bytes -= weight;
                        self.waiting_bytes -= weight;
                        return Some((self.first_part, result));
                    }
                    if !slot.done {
                        return None;
                    }
                    part.slots.pop_front();
                    part.first_slot += 1;
                }
                None if part.exhausted => {
                    self.parts.pop_front();
                    self.first_part += 1;
                }
                None => return None,
            }
        }
    }

    /// The front part has an allowance of its own, or later parts could starve it.
    fn has_room(&self, part: usize, budget: usize) -> bool {
        self.waiting_bytes < budget || (part == self.first_part && self.parts[0].waiting_bytes <= budget / 4)
    }
}

impl<T: MemorySize + 'static> Shared<T> {
    fn work(&self, context: &Context) {
        while let Some((part, tasks)) = self.claim() {
            // A later task may wait for the first step of this one, so one permit covers taking it and that step.
            let permit = context.permit(1);
            let step = catch_panic(|| {
                let mut tasks = tasks.map_or_else(|| (self.open)(part), Ok)?;
                Ok(tasks.next().map(|task| (task, tasks)))
            });
            let (task, tasks) = match step {
                Ok(Some((task, tasks))) => (Some(task), Some(tasks)),
                Ok(None) => (None, None),
                Err(error) => (Some(task(|| Err(error))), None),
            };
            let slot = self.hand_back(part, tasks);
            self.run(task, (part, slot), permit, context);
        }
    }

    /// Waits for the right to take a task from a part. A new part comes without its tasks.
    fn claim(&self) -> Option<(usize, Option<Tasks<T>>)> {
        let mut state = lock(&self.state);
        while !state.stopped {
            let unopened = state.first_part + state.parts.len();
            if let Some(index) = state.parts.iter().position(|part| part.tasks.is_some()) {
                let number = state.first_part + index;
                if state.has_room(number, self.budget) {
                    return Some((number, state.parts[index].tasks.take()));
                }
            } else if unopened < self.part_count {
                if state.waiting_bytes < self.budget {
                    state.parts.push_back(Part {
                        tasks: None,
                        exhausted: false,
                        slots: VecDeque::new(),
                        first_slot: 0,
                        waiting_bytes: 0,
                    });
                    return Some((unopened, None));
                }
            } else if state.parts.iter().all(|part| part.exhausted) {
                break;
            }
            state = self.wait(state);
        }
        None
    }

    /// Frees the part for other workers, and reserves the place of the task just taken.
    fn hand_back(&self, part: usize, tasks: Option<Tasks<T>>) -> usize {
        let mut state = lock(&self.state);
        let part = state.part(part);
        part.exhausted = tasks.is_none();
        part.tasks = tasks;
        part.slots.push_back(Slot { results: VecDeque::new(), done: false });
        self.workers.notify_all();
        part.first_slot + part.slots.len() - 1
    }

    fn run<'a>(
        &self,
        mut task: Option<Task<T>>,
        (part, slot): (usize, usize),
        mut permit: Option<Permit<'a>>,
        context: &'a Context,
    ) {
        while let Some(running) = &mut task {
            // A task that has nothing left needs no permit to say so, and must not keep the consumer waiting for one.
            let is_exhausted = running.size_hint().1 == Some(0);
            let step = if is_exhausted { None } else { permit.take().or_else(|| context.permit(1)) };
            let Some(result) = catch_panic(|| running.next().transpose()).transpose() else { break };
            drop(step);
            let weight = result.as_ref().map_or(0, T::memory_size).max(LEAST_WEIGHT);
            if result.is_err() {
                task = None;
            }
            let mut state = lock(&self.state);
            while !(state.stopped || state.slot(part, slot).results.is_empty() || state.waiting_bytes < self.budget) {
                state = self.wait(state);
            }
            if state.stopped {
                return;
            }
            state.waiting_bytes += weight;
            state.part(part).waiting_bytes += weight;
            state.slot(part, slot).results.push_back((result, weight));
            self.consumer.notify_one();
        }
        lock(&self.state).slot(part, slot).done = true;
        self.consumer.notify_one();
    }

    fn wait<'a>(&self, state: MutexGuard<'a, State<T>>) -> MutexGuard<'a, State<T>> {
        self.workers.wait(state).unwrap_or_else(PoisonError::into_inner)
    }
}

/// Turns a panic into an error, because a worker that died would leave the consumer waiting for ever.
fn catch_panic<R>(work: impl FnOnce() -> Result<R>) -> Result<R> {
    catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|_| {
        Err(Error::new(ErrorKind::Internal, "a worker thread panicked, which is a bug in shardframe"))
    })
}

#[cfg(test)]
mod tests {
    use std::num::NonZeroUsize;
    use std::sync::atomic::{AtomicUsize, Ordering};

    use super::*;

    impl MemorySize for usize {
        fn memory_size(&self) -> usize {
            LEAST_WEIGHT
        }
    }

    fn with_threads(threads: usize) -> Context {
        Context::default().with_settings(|settings| settings.n_threads = NonZeroUsize::new(threads))
    }

    /// Parts of 100 numbers, in 20 tasks of 5, that count how many were made.
    fn numbers(threads: usize, budget: usize, made: Arc<AtomicUsize>) -> Ordered<usize> {
        Ordered::new(30, budget, &with_threads(threads), move |part| {
            let made = Arc::clone(&made);
            Ok(Box::new((0..20).map(move |step| -> Task<usize> {
                let made = Arc::clone(&made);
                Box::new((0..5).map(move |item| {
                    made.fetch_add(1, Ordering::Relaxed);
                    std::thread::yield_now();
                    Ok(part * 100 + step * 5 + item)
                }))
            })))
        })
    }

    #[test]
    fn order_holds_for_any_threads_and_budget() {
        for threads in [1, 2, 7] {
            for budget in [1, 3 * LEAST_WEIGHT, usize::MAX] {
                let results: Vec<_> = numbers(threads, budget, Arc::default()).map(Result::unwrap).collect();
                let expected: Vec<_> = (0..3000).map(|number| (number / 100, number)).collect();
                assert_eq!(results, expected);
            }
        }
    }

    #[test]
    fn workers_stay_within_the_budget() {
        let made = Arc::new(AtomicUsize::new(0));
        for (taken, _) in numbers(4, 8 * LEAST_WEIGHT, Arc::clone(&made)).enumerate() {
            assert!(made.load(Ordering::Relaxed) <= taken + 40);
        }
    }

    #[test]
    fn stages_share_one_thread_budget() {
        let context = with_threads(2).with_thread_budget();
        let (busy, most_busy) = (Arc::new(AtomicUsize::new(0)), Arc::new(AtomicUsize::new(0)));
        let observed = Arc::clone(&most_busy);
        let work = move || {
            most_busy.fetch_max(busy.fetch_add(1, Ordering::SeqCst) + 1, Ordering::SeqCst);
            std::thread::sleep(std::time::Duration::from_millis(1));
            Ok(busy.fetch_sub(1, Ordering::SeqCst))
        };
        let first_stage = Box::new(std::iter::repeat_n(work.clone(), 50).map(task));
        let mut second_stage = Pool::new(&context);
        let results = Ordered::single(first_stage, usize::MAX, &context);
        let pending: Vec<_> = results.map(|_| second_stage.spawn(work.clone()).unwrap()).collect();
        assert_eq!(pending.into_iter().map(|job| job.wait().unwrap()).count(), 50);
        assert!(observed.load(Ordering::SeqCst) <= 2);
    }

    #[test]
    fn a_panic_becomes_an_error_in_its_place() {
        let results: Vec<_> = Ordered::new(3, usize::MAX, &with_threads(2), |part| {
            Ok(Box::new((0..1).map(move |_| task(move || if part == 1 { panic!() } else { Ok(part) }))))
        })
        .collect();
        assert!(matches!(&results[..], [Ok((0, 0)), Err(error)] if error.kind() == ErrorKind::Internal));
    }
}
