//! Errors in a model whose syntax is valid: conflicting statements and lack of identification.

use crate::base::text::format_name_list;
use std::fmt;

/// The model is valid syntax, but cannot be fitted.
#[derive(Debug, Clone, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum ModelError {
    /// A statement conflicts with the data, the options or another statement.
    #[error("{location}: {reason}")]
    #[non_exhaustive]
    Statement {
        /// The location of the statement or option.
        location: SyntaxLocation,
        /// The conflict and its remedy.
        reason: String,
    },
    /// A restriction on exploratory factors would not hold after they are rotated.
    #[error(
        "{location}: no rotation of the exploratory block \"{block}\" preserves this restriction. {remedy}, \
         or rewrite the block as ESEM-within-CFA (`within-cfa`), where single factors can be restricted"
    )]
    #[non_exhaustive]
    NotRotatable {
        /// The location of the statement or option.
        location: SyntaxLocation,
        /// The block's name.
        block: String,
        /// A change that makes the restriction invariant under rotation.
        remedy: String,
    },
    /// There are more free parameters than sample moments.
    #[error(
        "the model has {parameters} free parameters but the data give only {moments} moments, so its degrees \
         of freedom are negative. {}{remedy}",
        format_defaults("The defaults added", added_by_defaults)
    )]
    #[non_exhaustive]
    NegativeDf {
        /// The free parameters, net of constraints.
        parameters: usize,
        /// The distinct sample moments.
        moments: usize,
        /// The free parameters that the model does not mention, as one phrase per kind.
        added_by_defaults: Vec<String>,
        /// The likely cause and its remedy.
        remedy: String,
    },
    /// Some parameters are not identified, whatever the data.
    #[error(
        "the model is not identified: these parameters can change together without changing the fit: {}. {}{remedy}",
        format_name_list(parameters),
        format_defaults("Of these, the defaults added", added_by_defaults)
    )]
    #[non_exhaustive]
    NotIdentified {
        /// The parameters involved.
        parameters: Vec<String>,
        /// Those of them that the model does not mention, as one phrase per kind.
        added_by_defaults: Vec<String>,
        /// The likely cause and its remedy.
        remedy: String,
    },
    /// The discrepancy is undefined at every starting value.
    #[error(
        "no starting values give a positive definite covariance matrix. Check the fixed values, bounds and \
         start() values, above all variances fixed at zero"
    )]
    NoFeasibleStart,
}

/// Returns a sentence that lists `phrases` after `prefix`, or an empty string if there are none.
fn format_defaults(prefix: &str, phrases: &[String]) -> String {
    if phrases.is_empty() { String::new() } else { format!("{prefix} {}. ", phrases.join("; ")) }
}

/// The location of an error in a model's syntax or options.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct SyntaxLocation {
    /// The line of the model's syntax, from 1, or `None` for an option or a default.
    pub line: Option<usize>,
    /// The parameter, constraint or option.
    pub text: String,
}

impl SyntaxLocation {
    pub(crate) fn new(line: Option<usize>, text: impl ToString) -> Self {
        Self { line, text: text.to_string() }
    }

    pub(crate) fn into_error(self, reason: impl Into<String>) -> super::Error {
        ModelError::Statement { location: self, reason: reason.into() }.into()
    }
}

impl fmt::Display for SyntaxLocation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(line) = self.line {
            write!(f, "line {line}, ")?;
        }
        write!(f, "`{}`", self.text)
    }
}
