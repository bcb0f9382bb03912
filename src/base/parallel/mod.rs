//! Runs work on threads and hands back the results in order, within a memory budget.
//!
//! Work is grouped by *input*. An input gives out *tasks* one at a time, which is the serial share of its work
//! (inflating a gzip stream). Tasks run in parallel (decoding). A worker takes its next task from the earliest
//! input that is free, so threads share one input before they start on the next.
//!
//! Threads belong to one run. With no global pool, a forked process has nothing stale to wait for.

mod map;
mod pool;
mod spare;
mod worker;

use std::collections::VecDeque;
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};

use arrow_array::RecordBatch;

use super::context::{Context, INTERRUPT_POLL};
use super::error::{Error, Result};
use super::sync::{Permit, lock};

use arrow_buffer::Buffer;
pub(crate) use map::{for_each, map};
pub(crate) use pool::{Pending, Pool};
pub(crate) use spare::with_spare_threads;
use worker::catch_panic;
pub(crate) use worker::thread;

/// A task is work for one thread. It starts when it is first polled.
pub(crate) type Task<T> = Box<dyn Iterator<Item = Result<T>> + Send>;
pub(crate) type Tasks<T> = Box<dyn Iterator<Item = Task<T>> + Send>;

/// Makes a task with one result.
pub(crate) fn task<T: 'static>(work: impl FnOnce() -> Result<T> + Send + 'static) -> Task<T> {
    Box::new(std::iter::once_with(work))
}

/// Makes a single task, for an input that cannot be shared between threads.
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
    input_count: usize,
    open: impl Fn(usize) -> Result<Tasks<T>> + Send,
) -> impl Iterator<Item = Result<(usize, T)>> + Send {
    (0..input_count).flat_map(move |input| {
        let tasks =
            open(input).unwrap_or_else(|error| Box::new(std::iter::once(error).map(|error| task(|| Err(error)))));
        tasks.flatten().map(move |result| Ok((input, result?)))
    })
}

/// A result reports how many bytes it holds while it waits for the consumer.
pub(crate) trait MemorySize {
    fn memory_size(&self) -> usize;
}

impl MemorySize for RecordBatch {
    fn memory_size(&self) -> usize {
        self.get_array_memory_size()
    }
}

impl MemorySize for Buffer {
    fn memory_size(&self) -> usize {
        self.len()
    }
}

impl MemorySize for u64 {
    fn memory_size(&self) -> usize {
        size_of::<Self>()
    }
}

/// Even an empty result counts as this many bytes, so that workers cannot run ahead without bound.
const LEAST_WEIGHT: usize = 16 << 10;

type Open<T> = dyn Fn(usize) -> Result<Tasks<T>> + Send + Sync;

/// This iterator yields the results of all inputs in order, each with the number of its input. An error ends it.
pub(crate) struct Ordered<T> {
    shared: Arc<Shared<T>>,
    context: Context,
    started: bool,
    /// A fork copies neither the threads nor their place in the files, so only this process can go on.
    process: u32,
}

struct Shared<T> {
    open: Box<Open<T>>,
    input_count: usize,
    state: Mutex<State<T>>,
    workers: Condvar,
    consumer: Condvar,
}

struct State<T> {
    /// These inputs are opened and not yet consumed. The front one has the number `first_input`.
    inputs: VecDeque<InputState<T>>,
    first_input: usize,
    waiting_bytes: usize,
    /// Workers take no new task while this many bytes wait. It may grow up to `largest_budget`.
    budget: usize,
    largest_budget: usize,
    /// The consumer has found no result, and waits.
    is_starved: bool,
    stopped: bool,
}

struct InputState<T> {
    /// This is `None` while a worker is taking a task, and after the last task.
    tasks: Option<Tasks<T>>,
    exhausted: bool,
    /// Each task that is taken and not yet consumed has a slot. The front one has the number `first_slot`.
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
        input_count: usize,
        budget: usize,
        context: &Context,
        open: impl Fn(usize) -> Result<Tasks<T>> + Send + Sync + 'static,
    ) -> Self {
        let state = State {
            inputs: VecDeque::new(),
            first_input: 0,
            waiting_bytes: 0,
            budget,
            largest_budget: budget,
            is_starved: false,
            stopped: false,
        };
        Self {
            shared: Arc::new(Shared {
                open: Box::new(open),
                input_count,
                state: Mutex::new(state),
                workers: Condvar::new(),
                consumer: Condvar::new(),
            }),
            context: context.clone(),
            started: false,
            process: std::process::id(),
        }
    }

    /// Lets the budget grow to `bytes`, as far as the consumer would otherwise wait beside idle workers. That happens
    /// when the front input is slow by itself, as a gzip stream is, and later ones must be read at the same time.
    pub fn growing_to(self, bytes: usize) -> Self {
        lock(&self.shared.state).largest_budget = bytes;
        self
    }

    /// Runs the tasks of one input.
    pub fn single(tasks: Tasks<T>, budget: usize, context: &Context) -> Self {
        let tasks = Mutex::new(Some(tasks));
        Self::new(1, budget, context, move |_| Ok(lock(&tasks).take().unwrap_or_else(|| Box::new(std::iter::empty()))))
    }

    fn advance(&mut self) -> Result<Option<(usize, T)>> {
        if self.process != std::process::id() {
            return Err(Error::invalid("a read cannot go on in a forked process")
                .with_hint("pass on the object that was opened, and make its iterator in the new process"));
        }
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
            state.is_starved = next.is_none();
            shared.workers.notify_all();
            match next {
                Some((input, result)) => return result.map(|value| Some((input, value))),
                None if state.first_input == shared.input_count => return Ok(None),
                None => drop(shared.consumer.wait_timeout(state, INTERRUPT_POLL)),
            }
        }
    }
}

impl<T> Ordered<T> {
    /// Tells the workers to end after their current step. They are not joined, as one may be blocked on a pipe.
    pub fn stop(&self) {
        // A fork may have copied the lock while a worker held it.
        if self.process == std::process::id() {
            lock(&self.shared.state).stopped = true;
            self.shared.workers.notify_all();
        }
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
    fn input(&mut self, number: usize) -> &mut InputState<T> {
        &mut self.inputs[number - self.first_input]
    }

    fn slot(&mut self, input: usize, slot: usize) -> &mut Slot<T> {
        let input = self.input(input);
        &mut input.slots[slot - input.first_slot]
    }

    /// Takes the next result in order, if it is ready.
    fn pop(&mut self) -> Option<(usize, Result<T>)> {
        loop {
            let input = self.inputs.front_mut()?;
            match input.slots.front_mut() {
                Some(slot) => {
                    if let Some((result, weight)) = slot.results.pop_front() {
                        input.waiting_bytes -= weight;
                        self.waiting_bytes -= weight;
                        return Some((self.first_input, result));
                    }
                    if !slot.done {
                        return None;
                    }
                    input.slots.pop_front();
                    input.first_slot += 1;
                }
                None if input.exhausted => {
                    self.inputs.pop_front();
                    self.first_input += 1;
                }
                None => return None,
            }
        }
    }

    /// Says whether another result may be made, and widens the budget if that is what the consumer waits for.
    fn is_within_budget(&mut self) -> bool {
        if self.is_starved && self.waiting_bytes < self.largest_budget {
            self.budget = self.budget.max(self.waiting_bytes + 1);
        }
        self.waiting_bytes < self.budget
    }

    /// Checks the memory budget. The front input has an allowance of its own, or later inputs could starve it.
    fn has_room(&mut self, input: usize) -> bool {
        self.is_within_budget() || (input == self.first_input && self.inputs[0].waiting_bytes <= self.budget / 4)
    }
}

impl<T: MemorySize + 'static> Shared<T> {
    fn work(&self, context: &Context) {
        while let Some((input, tasks)) = self.claim() {
            // A later task may wait for the first step of this one, so one permit covers taking it and that step.
            let permit = context.permit();
            let step = catch_panic(|| {
                let mut tasks = tasks.map_or_else(|| (self.open)(input), Ok)?;
                Ok(tasks.next().map(|task| (task, tasks)))
            });
            let (task, tasks) = match step {
                Ok(Some((task, tasks))) => (Some(task), Some(tasks)),
                Ok(None) => (None, None),
                Err(error) => (Some(task(|| Err(error))), None),
            };
            let slot = self.hand_back(input, tasks);
            self.run(task, (input, slot), permit, context);
        }
    }

    /// Waits for the right to take a task from an input. An input that is not yet open comes without its tasks.
    fn claim(&self) -> Option<(usize, Option<Tasks<T>>)> {
        let mut state = lock(&self.state);
        while !state.stopped {
            let unopened = state.first_input + state.inputs.len();
            if let Some(index) = state.inputs.iter().position(|input| input.tasks.is_some()) {
                let number = state.first_input + index;
                if state.has_room(number) {
                    return Some((number, state.inputs[index].tasks.take()));
                }
            } else if unopened < self.input_count {
                if state.is_within_budget() {
                    state.inputs.push_back(InputState {
                        tasks: None,
                        exhausted: false,
                        slots: VecDeque::new(),
                        first_slot: 0,
                        waiting_bytes: 0,
                    });
                    return Some((unopened, None));
                }
            } else if state.inputs.iter().all(|input| input.exhausted) {
                break;
            }
            state = self.wait(state);
        }
        None
    }

    /// Frees the input for other workers, and reserves a slot for the task just taken.
    fn hand_back(&self, input: usize, tasks: Option<Tasks<T>>) -> usize {
        let mut state = lock(&self.state);
        let input = state.input(input);
        input.exhausted = tasks.is_none();
        input.tasks = tasks;
        input.slots.push_back(Slot { results: VecDeque::new(), done: false });
        self.workers.notify_all();
        input.first_slot + input.slots.len() - 1
    }

    fn run<'a>(
        &self,
        mut task: Option<Task<T>>,
        (input, slot): (usize, usize),
        mut permit: Option<Permit<'a>>,
        context: &'a Context,
    ) {
        while let Some(running) = &mut task {
            // A task that has nothing left needs no permit to say so, and must not keep the consumer waiting for one.
            let is_exhausted = running.size_hint().1 == Some(0);
            let step = if is_exhausted { None } else { permit.take().or_else(|| context.permit()) };
            let Some(result) = catch_panic(|| running.next().transpose()).transpose() else { break };
            drop(step);
            let weight = result.as_ref().map_or(0, T::memory_size).max(LEAST_WEIGHT);
            if result.is_err() {
                task = None;
            }
            let mut state = lock(&self.state);
            while !(state.stopped || state.slot(input, slot).results.is_empty() || state.is_within_budget()) {
                state = self.wait(state);
            }
            if state.stopped {
                return;
            }
            state.waiting_bytes += weight;
            state.input(input).waiting_bytes += weight;
            state.slot(input, slot).results.push_back((result, weight));
            // The consumer looks again, and says so if it still has nothing.
            state.is_starved = false;
            self.consumer.notify_one();
        }
        lock(&self.state).slot(input, slot).done = true;
        self.consumer.notify_one();
    }

    fn wait<'a>(&self, state: MutexGuard<'a, State<T>>) -> MutexGuard<'a, State<T>> {
        self.workers.wait(state).unwrap_or_else(PoisonError::into_inner)
    }
}

#[cfg(test)]
mod tests {
    use std::num::NonZeroUsize;
    use std::sync::atomic::{AtomicUsize, Ordering};

    use super::*;
    use crate::base::error::ErrorKind;

    impl MemorySize for usize {
        fn memory_size(&self) -> usize {
            LEAST_WEIGHT
        }
    }

    fn with_threads(threads: usize) -> Context {
        Context::default().with_settings(|settings| settings.n_threads = NonZeroUsize::new(threads))
    }

    /// Makes inputs of 100 numbers, each in 20 tasks of 5. `made` counts the numbers that were produced.
    fn numbers(threads: usize, budget: usize, made: Arc<AtomicUsize>) -> Ordered<usize> {
        Ordered::new(30, budget, &with_threads(threads), move |input| {
            let made = Arc::clone(&made);
            Ok(Box::new((0..20).map(move |step| -> Task<usize> {
                let made = Arc::clone(&made);
                Box::new((0..5).map(move |item| {
                    made.fetch_add(1, Ordering::Relaxed);
                    std::thread::yield_now();
                    Ok(input * 100 + step * 5 + item)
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

    /// The first input ends only once the other has made all its results, for which the first budget is too small.
    #[test]
    fn the_budget_grows_while_the_consumer_waits() {
        let made = Arc::new(AtomicUsize::new(0));
        let results = Ordered::new(2, LEAST_WEIGHT, &with_threads(2), move |input| {
            let (made, start) = (Arc::clone(&made), std::time::Instant::now());
            while input == 0 && made.load(Ordering::Relaxed) < 50 && start.elapsed().as_secs() < 60 {
                std::thread::yield_now();
            }
            let count = if input == 0 { 1 } else { 50 };
            Ok(one_task((0..count).map(move |_| Ok(made.fetch_add(1, Ordering::Relaxed)))))
        });
        assert_eq!(results.growing_to(64 * LEAST_WEIGHT).next().unwrap().unwrap(), (0, 50));
    }

    #[test]
    fn a_slow_consumer_does_not_make_the_budget_grow() {
        let made = Arc::new(AtomicUsize::new(0));
        let mut results = numbers(1, 8 * LEAST_WEIGHT, Arc::clone(&made)).growing_to(usize::MAX);
        results.next();
        std::thread::sleep(std::time::Duration::from_millis(50));
        assert!(made.load(Ordering::Relaxed) <= 20);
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
        assert_eq!(pending.into_iter().filter_map(|task| task.wait().ok()).count(), 50);
        assert!(observed.load(Ordering::SeqCst) <= 2);
    }

    #[test]
    fn a_panic_becomes_an_error_in_its_place() {
        let results: Vec<_> = Ordered::new(3, usize::MAX, &with_threads(2), |input| {
            Ok(Box::new((0..1).map(move |_| task(move || if input == 1 { panic!() } else { Ok(input) }))))
        })
        .collect();
        assert!(matches!(&results[..], [Ok((0, 0)), Err(error)] if error.kind() == ErrorKind::Internal));
    }
}
