//! Runs indexed jobs on several threads, and consumes their results in index order.
//!
//! Threads claim one job at a time and store its result in a ring buffer. The calling thread drains the buffer in
//! order, and runs jobs itself in between. A worker that finds the buffer full exits, and the caller spawns another
//! later. Blocking instead could deadlock when jobs use rayon too: work stealing can put the worker on the stack above
//! the job whose result the buffer is waiting for.

use std::ops::ControlFlow;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::thread::{self, Thread};

use serde::{Deserialize, Serialize};

use crate::base::error::Result;
use crate::base::limits::THREAD_BYTES;

/// The capacity of the result buffer per thread, which bounds how far workers can run ahead of a slow job.
const BUFFER_SLOTS_PER_THREAD: usize = 512;

/// The progress of a long run.
///
/// A run reports it on the calling thread, before the first job and after each. If the callback returns
/// [`ControlFlow::Break`], the run ends with the jobs that are done.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Progress {
    /// The number of finished jobs.
    pub done: usize,
    /// The number of requested jobs.
    pub total: usize,
}

impl Progress {
    /// Whether some of the jobs are not done.
    pub fn is_partial(self) -> bool {
        self.done < self.total
    }
}

/// Runs `job` for each index below `count`, passes the results to `consume` in order, and returns the final progress.
///
/// `init` creates a state at most once for each thread. For identical results on any number of threads, a job's result
/// must depend only on its index, and not on the state that earlier jobs left. An error of `consume` ends the run.
pub(crate) fn run_jobs<S: Send, T: Send>(
    count: usize,
    init: impl Fn() -> S + Sync,
    job: impl Fn(&mut S, usize) -> T + Sync,
    consume: impl FnMut(usize, T) -> Result<()>,
    on_progress: &mut dyn FnMut(Progress) -> ControlFlow<()>,
) -> Result<Progress> {
    run_large_jobs(count, 0, init, job, consume, on_progress)
}

/// [`run_jobs`] for states of about `state_bytes` each, on as many threads as fit the budget [`THREAD_BYTES`].
pub(crate) fn run_large_jobs<S: Send, T: Send>(
    count: usize,
    state_bytes: usize,
    init: impl Fn() -> S + Sync,
    job: impl Fn(&mut S, usize) -> T + Sync,
    mut consume: impl FnMut(usize, T) -> Result<()>,
    on_progress: &mut dyn FnMut(Progress) -> ControlFlow<()>,
) -> Result<Progress> {
    let mut progress = Progress { done: 0, total: count };
    if on_progress(progress).is_break() || count == 0 {
        return Ok(progress);
    }
    let thread_count = (THREAD_BYTES / state_bytes.max(1)).clamp(1, rayon::current_num_threads().min(count));
    let buffer = ResultBuffer::new(count, thread_count);
    let worker_count = AtomicUsize::new(0);
    let state_pool = Mutex::new(Vec::new());
    let run_next_job = |state: &mut Option<S>| {
        let Some(index) = buffer.claim_job() else { return false };
        buffer.store_result(index, job(state.get_or_insert_with(&init), index));
        true
    };
    let run_worker = || {
        let stop_on_panic = StopGuard(&buffer);
        let mut state = lock(&state_pool).pop();
        while run_next_job(&mut state) {}
        lock(&state_pool).extend(state);
        worker_count.fetch_sub(1, SeqCst);
        std::mem::forget(stop_on_panic);
    };
    rayon::in_place_scope(|scope| {
        let _stop_on_exit = StopGuard(&buffer);
        let mut state = None;
        while progress.is_partial() && !buffer.is_stopped.load(SeqCst) {
            while buffer.can_start(buffer.claimed_count.load(SeqCst)) && worker_count.load(SeqCst) + 1 < thread_count {
                worker_count.fetch_add(1, SeqCst);
                scope.spawn(|_| run_worker());
            }
            if let Some(result) = buffer.take_result(progress.done) {
                consume(progress.done, result)?;
                progress.done += 1;
                if on_progress(progress).is_break() {
                    break;
                }
            } else if !run_next_job(&mut state) {
                // The timeout guards against an unpark token that `job`, `consume` or `on_progress` has consumed.
                thread::park_timeout(std::time::Duration::from_millis(50));
            }
        }
        Ok(progress)
    })
}

/// [`run_jobs`], collecting the results. They are those of the first `done` indices.
pub(crate) fn collect_jobs<S: Send, T: Send>(
    count: usize,
    init: impl Fn() -> S + Sync,
    job: impl Fn(&mut S, usize) -> T + Sync,
    on_progress: &mut dyn FnMut(Progress) -> ControlFlow<()>,
) -> (Vec<T>, Progress) {
    let mut results = Vec::new();
    let push_result = |_, result| {
        results.push(result);
        Ok(())
    };
    let progress = run_jobs(count, init, job, push_result, on_progress).expect("pushing a result cannot fail");
    (results, progress)
}

/// [`run_jobs`] for jobs that can fail. Returns all results, or the error of the lowest index.
pub(crate) fn try_map_jobs<S: Send, T: Send>(
    count: usize,
    init: impl Fn() -> S + Sync,
    job: impl Fn(&mut S, usize) -> Result<T> + Sync,
) -> Result<Vec<T>> {
    let mut results = Vec::with_capacity(count);
    let push_result = |_, result: Result<T>| {
        results.push(result?);
        Ok(())
    };
    run_jobs(count, init, job, push_result, &mut |_| ControlFlow::Continue(()))?;
    Ok(results)
}

/// A ring buffer of the results that are not yet consumed, with the counters that schedule the jobs.
struct ResultBuffer<T> {
    slots: Vec<Mutex<Option<T>>>,
    job_count: usize,
    claimed_count: AtomicUsize,
    consumed_count: AtomicUsize,
    is_stopped: AtomicBool,
    caller: Thread,
}

impl<T> ResultBuffer<T> {
    fn new(count: usize, thread_count: usize) -> Self {
        let slots = (0..count.min(thread_count * BUFFER_SLOTS_PER_THREAD)).map(|_| Mutex::new(None)).collect();
        Self {
            slots,
            job_count: count,
            claimed_count: 0.into(),
            consumed_count: 0.into(),
            is_stopped: false.into(),
            caller: thread::current(),
        }
    }

    /// Whether job `index` exists and has a free slot for its result, and the run has not stopped.
    fn can_start(&self, index: usize) -> bool {
        index < self.job_count
            && index < self.consumed_count.load(SeqCst) + self.slots.len()
            && !self.is_stopped.load(SeqCst)
    }

    fn claim_job(&self) -> Option<usize> {
        self.claimed_count.try_update(SeqCst, SeqCst, |next| self.can_start(next).then(|| next + 1)).ok()
    }

    fn store_result(&self, index: usize, result: T) {
        *lock(&self.slots[index % self.slots.len()]) = Some(result);
        self.caller.unpark();
    }

    fn take_result(&self, index: usize) -> Option<T> {
        let result = lock(&self.slots[index % self.slots.len()]).take()?;
        self.consumed_count.store(index + 1, SeqCst);
        Some(result)
    }
}

/// Stops the run when it is dropped, so that no thread waits for one that has exited or panicked.
struct StopGuard<'a, T>(&'a ResultBuffer<T>);

impl<T> Drop for StopGuard<'_, T> {
    fn drop(&mut self) {
        self.0.is_stopped.store(true, SeqCst);
        self.0.caller.unpark();
    }
}

/// Locks `mutex`, ignoring poisoning: no lock is held while a job runs, so the value is always consistent.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::error::Error;

    fn run_in_pool<T: Send>(threads: usize, run: impl FnOnce() -> T + Send) -> T {
        rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap().install(run)
    }

    fn ignore_progress(_: Progress) -> ControlFlow<()> {
        ControlFlow::Continue(())
    }

    #[test]
    fn results_are_in_order_with_one_state_per_thread() {
        for threads in [1, 2, 5] {
            let state_count = AtomicUsize::new(0);
            let (squares, progress) = run_in_pool(threads, || {
                collect_jobs(20_000, || state_count.fetch_add(1, SeqCst), |_, i| i * i, &mut ignore_progress)
            });
            assert!(squares.into_iter().eq((0..20_000).map(|i| i * i)));
            assert!(!progress.is_partial());
            assert!(state_count.into_inner() <= threads);
        }
        assert_eq!(collect_jobs(0, || (), |(), i| i, &mut ignore_progress), (vec![], Progress { done: 0, total: 0 }));
    }

    #[test]
    fn memory_budget_limits_the_state_count() {
        for (bytes, max_state_count) in [(THREAD_BYTES / 2, 2), (usize::MAX, 1)] {
            let state_count = AtomicUsize::new(0);
            let init = || state_count.fetch_add(1, SeqCst);
            let job_duration = std::time::Duration::from_millis(1);
            let run = || {
                run_large_jobs(
                    50,
                    bytes,
                    init,
                    |_, _| thread::sleep(job_duration),
                    |_, ()| Ok(()),
                    &mut ignore_progress,
                )
            };
            assert_eq!(run_in_pool(5, run).unwrap().done, 50);
            assert!(state_count.into_inner() <= max_state_count);
        }
    }

    #[test]
    fn break_on_the_calling_thread_keeps_the_finished_results() {
        let caller = thread::current().id();
        let (results, progress) = collect_jobs(usize::MAX, || (), |(), i| i, &mut |progress| {
            assert_eq!(thread::current().id(), caller);
            if progress.done == 3 { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        });
        assert_eq!((results, progress.done, progress.is_partial()), (vec![0, 1, 2], 3, true));
    }

    #[test]
    fn slow_consumer_applies_backpressure_and_its_error_ends_the_run() {
        let started = AtomicUsize::new(0);
        let failing_consumer = |_, _| {
            thread::sleep(std::time::Duration::from_millis(30));
            Err(Error::argument("disk", "full"))
        };
        let result = run_in_pool(3, || {
            run_jobs(usize::MAX, || (), |(), _| started.fetch_add(1, SeqCst), failing_consumer, &mut ignore_progress)
        });
        assert!(result.is_err());
        assert!(started.into_inner() <= 3 * BUFFER_SLOTS_PER_THREAD + 1);
    }

    #[test]
    fn jobs_run_concurrently() {
        let barrier = std::sync::Barrier::new(2);
        let (is_leader, _) =
            run_in_pool(2, || collect_jobs(2, || (), |(), _| barrier.wait().is_leader(), &mut ignore_progress));
        assert_ne!(is_leader[0], is_leader[1]);
    }

    #[test]
    fn runs_can_be_nested() {
        for threads in [1, 2, 4] {
            let sum =
                |count| collect_jobs(count % 7, || (), |(), i| i + 1, &mut ignore_progress).0.iter().sum::<usize>();
            let (sums, _) = run_in_pool(threads, || collect_jobs(3_000, || (), |(), i| sum(i), &mut ignore_progress));
            assert!(sums.into_iter().eq((0..3_000).map(|i| (i % 7) * (i % 7 + 1) / 2)));
        }
    }

    #[test]
    #[should_panic(expected = "this job")]
    fn panic_in_a_job_propagates_to_the_caller() {
        run_in_pool(3, || collect_jobs(10_000, || (), |(), i| assert!(i != 5_000, "this job"), &mut ignore_progress));
    }
}
