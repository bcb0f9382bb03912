//! Times one contender on one job, as `contenders/harness.py` does: `CONTENDER JOB WORKLOAD OUT REPEATS`.

mod floors;
mod readers;

use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::time::Instant;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// What is timed. It counts rows, or gives zero if it knows of none.
type Work = Box<dyn FnMut() -> usize>;

fn files(workload: &Path) -> Vec<PathBuf> {
    match workload.read_dir() {
        Ok(entries) => entries.map(|entry| entry.unwrap().path()).collect(),
        Err(_) => vec![workload.into()],
    }
}

/// Shares the items out between a thread for each core, and sums the results.
fn on_threads<T: Send>(items: impl Iterator<Item = T> + Send, work: impl Fn(T) -> usize + Sync) -> usize {
    let items = Mutex::new(items);
    let worker = || std::iter::from_fn(|| items.lock().unwrap().next()).map(&work).sum::<usize>();
    std::thread::scope(|scope| {
        let threads: Vec<_> =
            (0..std::thread::available_parallelism().unwrap().get()).map(|_| scope.spawn(worker)).collect();
        threads.into_iter().map(|thread| thread.join().unwrap()).sum()
    })
}

fn main() {
    let [contender, job, workload, out, repeats] = std::env::args().skip(1).collect::<Vec<_>>().try_into().unwrap();
    let mut work = match contender.as_str() {
        "floor" => floors::prepare(&job, workload.as_ref(), out.clone().into()),
        _ => readers::prepare(&contender, &job, workload.into()),
    };
    let (mut times, mut rows) = (Vec::new(), 0);
    for _ in 0..repeats.parse().unwrap() {
        let _ = std::fs::remove_dir_all(&out);
        std::fs::create_dir(&out).unwrap();
        let start = Instant::now();
        rows = work();
        times.push(start.elapsed().as_secs_f64());
    }
    let (first, best) = (times[0], times.iter().copied().fold(f64::MAX, f64::min));
    println!(r#"{{"first": {first}, "seconds": {best}, "rows": {rows}}}"#);
}
