//! [`Context`]: the random seed of a request, and the callbacks through which it reports progress and warnings.

use std::fmt::Display;
use std::ops::ControlFlow;

use crate::base::parallel::Progress;
use crate::base::rng::DEFAULT_SEED;

type ProgressHandler<'a> = Box<dyn FnMut(&'static str, Progress) -> ControlFlow<()> + 'a>;

/// A message about a result that its reader must know of.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Warning {
    /// The message, which names options as [`respell_options`](super::respell_options) expects.
    pub message: String,
    /// Whether the response's report repeats it.
    pub is_in_report: bool,
}

/// The environment that a front end provides to a [`Request`](super::Request). By default it discards progress and warnings.
#[derive(Default)]
#[must_use]
pub struct Context<'a> {
    pub(super) seed: Option<u64>,
    progress_handler: Option<ProgressHandler<'a>>,
    warning_handler: Option<Box<dyn FnMut(Warning) + 'a>>,
}

impl<'a> Context<'a> {
    /// Sets the seed. With `None`, a saved fit or a design keeps its seed, and anything else has the default seed.
    pub fn seed(mut self, seed: Option<u64>) -> Self {
        self.seed = seed;
        self
    }

    /// Calls `handler` with the name and progress of each long task. [`ControlFlow::Break`] ends the task early.
    pub fn on_progress(mut self, handler: impl FnMut(&'static str, Progress) -> ControlFlow<()> + 'a) -> Self {
        self.progress_handler = Some(Box::new(handler));
        self
    }

    /// Calls `handler` with each warning as it arises.
    pub fn on_warning(mut self, handler: impl FnMut(Warning) + 'a) -> Self {
        self.warning_handler = Some(Box::new(handler));
        self
    }

    pub(super) fn resolve_seed(&self) -> u64 {
        self.seed.unwrap_or(DEFAULT_SEED)
    }

    /// Returns the progress callback of the task called `task`.
    pub(super) fn track_progress(&mut self, task: &'static str) -> impl FnMut(Progress) -> ControlFlow<()> {
        move |progress| match &mut self.progress_handler {
            Some(handler) => handler(task, progress),
            None => ControlFlow::Continue(()),
        }
    }

    pub(super) fn warn(&mut self, warnings: impl IntoIterator<Item: Display>) {
        for warning in warnings {
            self.send_warning(warning.to_string(), true);
        }
    }

    /// Sends warnings that the report does not repeat.
    pub(super) fn warn_unreported(&mut self, warnings: impl IntoIterator<Item: Display>) {
        for warning in warnings {
            self.send_warning(warning.to_string(), false);
        }
    }

    fn send_warning(&mut self, message: String, is_in_report: bool) {
        if let Some(handler) = &mut self.warning_handler {
            handler(Warning { message, is_in_report });
        }
    }
}
