//! Running a request in the background, so that the thread of an interpreter can show progress and handle interrupts.

use std::ops::ControlFlow;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::mpsc::{Receiver, sync_channel};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use rayon::{ThreadPool, ThreadPoolBuilder};

use super::call::RunOptions;
use super::context::Context;
use crate::base::error::{Error, Result};
use crate::base::parallel::Progress;

/// The stack size of a worker, which equals that of a main thread on Linux.
const STACK_BYTES: usize = 8 << 20;

struct CachedPool {
    /// A forked process inherits the pool but not its threads.
    process_id: u32,
    thread_count: usize,
    pool: ThreadPool,
}

/// The pool of the last job that finished. A running job owns its pool, so a cancelled one delays no other.
static CACHED_POOL: Mutex<Option<CachedPool>> = Mutex::new(None);

#[derive(Default)]
struct JobState {
    is_cancelled: bool,
    progress: Option<(&'static str, Progress)>,
    warnings: Vec<String>,
}

/// A task that runs on a thread pool of this process. Dropping it cancels the task at its next report of progress.
///
/// ```
/// use std::time::Duration;
/// use esem::interface::{Call, Job};
///
/// let call = Call::new("power", serde_json::from_str(r#"{"df": 24, "n": 301}"#)?)?;
/// let mut job = Job::spawn(call.run_options, move |context| call.run(context)?.values())?;
/// let values = loop {
///     if let Some(result) = job.wait(Duration::from_millis(100)) {
///         break result?;
///     }
/// };
/// assert!(values.get("required_n").is_ok());
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct Job<T> {
    state: Arc<Mutex<JobState>>,
    receiver: Receiver<Result<T>>,
    pool: Option<CachedPool>,
}

impl<T: Send + 'static> Job<T> {
    /// Starts `task`. A panic in it becomes an error.
    ///
    /// # Errors
    /// If the number of threads is invalid, or they cannot be created.
    pub fn spawn(
        options: RunOptions,
        task: impl FnOnce(&mut Context<'_>) -> Result<T> + Send + 'static,
    ) -> Result<Self> {
        let pool = acquire_pool(options.resolve_threads()?)?;
        let state = Arc::new(Mutex::new(JobState::default()));
        let (sender, receiver) = sync_channel(1);
        let shared = Arc::clone(&state);
        pool.pool.spawn(move || {
            let mut context = Context::default()
                .seed(options.seed)
                .on_warning(|warning| lock(&shared).warnings.push(warning.message))
                .on_progress(|task_name, progress| {
                    let mut state = lock(&shared);
                    state.progress = Some((task_name, progress));
                    if state.is_cancelled { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
                });
            let result = catch_unwind(AssertUnwindSafe(|| task(&mut context)))
                .unwrap_or_else(|_| Err(Error::Other("an internal error occurred; please report it".into())));
            // The receiver is gone if the job was cancelled.
            let _ = sender.send(result);
        });
        Ok(Self { state, receiver, pool: Some(pool) })
    }

    /// Returns the result, or `None` if the task is still running after `timeout`. The result is returned once.
    pub fn wait(&mut self, timeout: Duration) -> Option<Result<T>> {
        let result = self.receiver.recv_timeout(timeout).ok()?;
        if let Ok(mut cached) = CACHED_POOL.try_lock() {
            discard_pool(std::mem::replace(&mut cached, self.pool.take()));
        }
        Some(result)
    }

    /// The name and progress of the current long task, if one has started.
    pub fn progress(&self) -> Option<(&'static str, Progress)> {
        lock(&self.state).progress
    }

    /// Removes and returns the warnings so far.
    pub fn take_warnings(&self) -> Vec<String> {
        std::mem::take(&mut lock(&self.state).warnings)
    }
}

impl<T> Drop for Job<T> {
    fn drop(&mut self) {
        lock(&self.state).is_cancelled = true;
    }
}

fn lock(state: &Mutex<JobState>) -> MutexGuard<'_, JobState> {
    state.lock().unwrap_or_else(PoisonError::into_inner)
}

fn acquire_pool(thread_count: usize) -> Result<CachedPool> {
    let process_id = std::process::id();
    // A fork can copy the mutex while it is locked, so nothing waits for it.
    match CACHED_POOL.try_lock().ok().and_then(|mut cached| cached.take()) {
        Some(cached) if cached.process_id == process_id && cached.thread_count == thread_count => return Ok(cached),
        other => discard_pool(other),
    }
    let pool = ThreadPoolBuilder::new().num_threads(thread_count).stack_size(STACK_BYTES).build();
    Ok(CachedPool {
        process_id,
        thread_count,
        pool: pool.map_err(|error| Error::argument("threads", error.to_string()))?,
    })
}

/// Ends the threads of `pool`. One inherited through a fork is leaked, since its locks may be held by absent threads.
fn discard_pool(pool: Option<CachedPool>) {
    if pool.as_ref().is_some_and(|cached| cached.process_id != std::process::id()) {
        std::mem::forget(pool);
    }
}

#[cfg(test)]
mod tests {
    use std::sync::mpsc::channel;

    use super::*;

    const TIMEOUT: Duration = Duration::from_secs(60);

    #[test]
    fn panic_becomes_error() {
        let mut job = Job::<()>::spawn(RunOptions::default(), |_| panic!("test")).unwrap();
        assert!(job.wait(TIMEOUT).unwrap().unwrap_err().to_string().contains("internal error"));
    }

    #[test]
    fn dropping_job_stops_its_task() {
        let (sender, receiver) = channel();
        let job = Job::spawn(RunOptions::default(), move |context| {
            let mut report_progress = context.track_progress("Test");
            while report_progress(Progress { done: 0, total: 1 }).is_continue() {}
            sender.send(()).map_err(|error| Error::Other(error.into()))
        });
        drop(job);
        assert_eq!(receiver.recv_timeout(TIMEOUT), Ok(()));
    }
}
