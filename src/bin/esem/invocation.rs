//! One run of a subcommand: its parsed flags, its threads, and the terminal's progress bar and warnings.

use std::io::{self, Write};
use std::ops::ControlFlow;

use clap::{ArgMatches, Command, FromArgMatches};
use esem::interface::{self, Call, Context, RunOptions};
use esem::run::Progress;
use esem::{Error, Result};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

pub struct Invocation<'a> {
    definition: &'a Command,
    pub matches: &'a ArgMatches,
}

impl<'a> Invocation<'a> {
    pub fn new(command: &'a Command, matches: &'a ArgMatches) -> Option<Self> {
        let (name, matches) = matches.subcommand()?;
        Some(Self { definition: command.find_subcommand(name)?, matches })
    }

    pub fn subcommand_name(&self) -> &str {
        self.definition.get_name()
    }

    /// Validates the paths, and creates the global thread pool.
    pub fn prepare(&self) -> Result<()> {
        crate::paths::protect_inputs(self.matches)?;
        let thread_count = self.parse::<RunOptions>().resolve_threads()?;
        if thread_count > 0 {
            let mut pool = rayon::ThreadPoolBuilder::new().num_threads(thread_count);
            if thread_count == 1 {
                pool = pool.use_current_thread();
            }
            pool.build_global().map_err(|error| Error::argument("threads", error.to_string()))?;
        }
        Ok(())
    }

    pub fn parse<T: FromArgMatches>(&self) -> T {
        T::from_arg_matches(self.matches).unwrap_or_else(|error| error.exit())
    }

    /// Returns the context of a request. If `shows_report`, the warnings that the report repeats are not printed.
    pub fn create_context(&self, shows_report: bool) -> Context<'_> {
        let context = Context::default().seed(self.parse::<RunOptions>().seed).on_progress(create_progress_handler());
        context.on_warning(move |warning| {
            if !(shows_report && warning.is_in_report) {
                // The result is still printed if standard error is closed.
                let _ = writeln!(io::stderr(), "warning: {}", self.respell_options(&warning.message));
            }
        })
    }

    pub fn format_error(&self, error: &Error) -> String {
        interface::format_error(error, &|name, value| self.spell_option(name, value))
    }

    pub fn respell_options(&self, message: &str) -> String {
        interface::respell_options(message, &|name, value| self.spell_option(name, value))
    }

    /// Returns the flag of an option of this subcommand, or of `fit`, to which the diagnostics of a saved fit refer.
    fn spell_option(&self, name: &str, value: Option<&serde_json::Value>) -> Option<String> {
        let is_flag = self.definition.get_arguments().any(|flag| flag.get_id() == name && !flag.is_positional())
            || Call::list_options("fit").is_ok_and(|options| options.contains_key(name));
        is_flag.then(|| interface::format_flag(name, value))
    }
}

/// Returns a handler that draws a progress bar with the time left, if standard error is a terminal.
fn create_progress_handler() -> impl FnMut(&'static str, Progress) -> ControlFlow<()> {
    let mut current_bar: Option<ProgressBar> = None;
    move |task, progress| {
        let bar = current_bar.get_or_insert_with(|| {
            let style = ProgressStyle::with_template("{msg} [{bar:30}] {percent}%, {eta} left")
                .unwrap_or_else(|_| ProgressStyle::default_bar());
            ProgressBar::new(1)
                .with_style(style.progress_chars("=> "))
                .with_message(task)
                .with_finish(ProgressFinish::AndClear)
        });
        bar.set_length(progress.total as u64);
        bar.set_position(progress.done as u64);
        if !progress.is_partial() {
            current_bar = None;
        }
        ControlFlow::Continue(())
    }
}
