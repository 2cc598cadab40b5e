//! Errors in a study's design or output directory.

use std::path::PathBuf;

use super::Error;

/// A study cannot be run, stored or merged.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum StudyError {
    /// The error occurs in a line of a design file.
    #[error("line {line} of the design: {cause}\n    {text}")]
    #[non_exhaustive]
    Line {
        /// The line, counted from 1.
        line: usize,
        /// The text of the line.
        text: String,
        /// The error in that line.
        cause: Box<Error>,
    },
    /// The error occurs in one condition of the design.
    #[error("{}where {levels}: {cause}", model.as_ref().map_or_default(|name| format!("for the model {name} ")))]
    #[non_exhaustive]
    Condition {
        /// The condition, as `n = 100, correlation = 0.3`.
        levels: String,
        /// The model's name, or `None` if the error is in the population.
        model: Option<String>,
        /// The error in that condition.
        cause: Box<Error>,
    },
    /// An output directory has unexpected contents. Nothing in it was changed.
    #[error("{}: {reason}", path.display())]
    #[non_exhaustive]
    Directory {
        /// The directory, or a file in it.
        path: PathBuf,
        /// The unexpected contents, and the remedy.
        reason: String,
    },
}
