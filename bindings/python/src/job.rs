//! Waiting for the library without the GIL, while handling signals and reporting progress.

use std::time::Duration;

use esem::interface::{Context, Job, RunOptions};
use pyo3::prelude::*;

use crate::error::IntoPyResult;

/// The time between checks for signals, and between reports of progress.
const POLL_INTERVAL: Duration = Duration::from_millis(100);

/// Runs `task` on a thread pool, and returns its result and warnings.
///
/// `on_progress` is called with the task's name, the completed count and the total. An exception from it or from a
/// signal handler cancels the task.
pub fn run_monitored_job<T: Send + 'static>(
    py: Python<'_>,
    options: RunOptions,
    on_progress: Option<&Bound<'_, PyAny>>,
    task: impl FnOnce(&mut Context<'_>) -> esem::Result<T> + Send + 'static,
) -> PyResult<(T, Vec<String>)> {
    let mut job = Job::spawn(options, task).into_py_result()?;
    loop {
        let result = py.detach(|| job.wait(POLL_INTERVAL));
        py.check_signals()?;
        if let (Some(callback), Some((name, progress))) = (on_progress, job.progress()) {
            callback.call1((name, progress.done, progress.total))?;
        }
        if let Some(result) = result {
            return Ok((result.into_py_result()?, job.take_warnings()));
        }
    }
}

/// Runs a `task` that has no progress and no warnings.
pub fn run_job<T: Send + 'static>(
    py: Python<'_>,
    options: RunOptions,
    task: impl FnOnce() -> esem::Result<T> + Send + 'static,
) -> PyResult<T> {
    Ok(run_monitored_job(py, options, None, |_| task())?.0)
}
