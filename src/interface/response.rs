//! [`Request`] and [`Response`]: the traits through which the command, R and Python run every procedure.

use std::io::{self, Write};
use std::sync::Arc;

use super::context::Context;
use super::input::Inputs;
use super::value::Record;
use crate::analysis::Fit;
use crate::base::error::Result;
use crate::report::Report;

/// The options of one procedure.
pub trait Request: Send + Sync {
    /// Validates the options and runs the procedure on `inputs`.
    ///
    /// # Errors
    /// If an input is absent or unreadable, options are incompatible, or the procedure fails.
    fn run(&self, inputs: &Inputs, context: &mut Context<'_>) -> Result<Box<dyn Response>>;

    /// The columns of the data that [`run`](Self::run) reads, or `None` if it may read any. A front end need not convert others.
    fn list_columns(&self, _inputs: &Inputs) -> Option<Vec<String>> {
        None
    }
}

/// Whether a procedure that returned a result also reached its goal.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Status {
    /// The result is complete.
    Success,
    /// A model that the result depends on did not converge.
    NotConverged,
    /// Some rows of a batch are invalid, and the result covers the others.
    InvalidRows,
}

impl Status {
    pub(super) fn from_convergence(is_converged: bool) -> Self {
        if is_converged { Self::Success } else { Self::NotConverged }
    }
}

/// The result of a [`Request`]. Each representation is computed when it is requested.
pub trait Response: Send + Sync {
    /// The result as named values and tables. It serialises as the command's JSON.
    ///
    /// # Errors
    /// If a value cannot be computed from the inputs.
    fn values(&self) -> Result<Record>;

    /// Tidy tables that repeat parts of [`values`](Self::values) in the shape of a data frame.
    ///
    /// # Errors
    /// As [`values`](Self::values).
    fn tables(&self) -> Result<Record> {
        Ok(Record::default())
    }

    /// The report for a console.
    fn report(&self) -> Report;

    /// The report for a file or a notebook, which may be longer and may run a simulation.
    fn document(&self, _context: &mut Context<'_>) -> Report {
        self.report()
    }

    /// Whether the procedure produces CSV or model syntax, which [`write_text`](Self::write_text) writes.
    fn has_text_output(&self) -> bool {
        false
    }

    /// Writes the CSV or model syntax that the procedure produces, or else the report.
    ///
    /// # Errors
    /// If `output` fails.
    fn write_text(&self, output: &mut dyn Write) -> io::Result<()> {
        write!(output, "{}", self.report())
    }

    /// The fits within the result, each with its name.
    fn fits(&self) -> Vec<(String, Arc<Fit>)> {
        Vec::new()
    }

    /// Whether the procedure reached its goal.
    fn status(&self) -> Status {
        Status::Success
    }
}
