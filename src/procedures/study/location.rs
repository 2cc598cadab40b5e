//! The location of an error in a design: its line, condition and model.

use std::sync::Arc;

use super::Condition;
use crate::base::error::{Error, StudyError};

/// A line of a design file.
#[derive(Debug, Clone)]
pub(super) struct SourceLine {
    pub number: usize,
    pub text: Arc<str>,
}

impl SourceLine {
    /// Adds this line to `error`, unless it already has a line.
    pub fn add_location(&self, error: Error) -> Error {
        match error {
            Error::Study(StudyError::Line { .. }) => error,
            _ => StudyError::Line { line: self.number, text: self.text.to_string(), cause: error.into() }.into(),
        }
    }
}

/// Adds the condition, the model and the line to `error`. The line is outermost, so the message starts with it.
pub(super) fn add_error_context(
    error: Error,
    condition: &Condition<'_>,
    model: Option<&str>,
    line: Option<&SourceLine>,
) -> Error {
    let add_condition = |cause| {
        Error::from(StudyError::Condition { levels: condition.to_string(), model: model.map(str::to_owned), cause })
    };
    match (error, line) {
        (Error::Study(StudyError::Line { line, text, cause }), _) => {
            StudyError::Line { line, text, cause: add_condition(cause).into() }.into()
        }
        (error, Some(line)) => line.add_location(add_condition(error.into())),
        (error, None) => add_condition(error.into()),
    }
}
