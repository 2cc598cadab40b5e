//! The error types, and the suggestions that their messages make for misspelt names.

mod model;
mod read;
mod rotation;
mod sample;
mod simulation;
mod study;
mod syntax;
mod values;

pub use model::*;
pub use read::*;
pub use rotation::*;
pub use sample::*;
pub use simulation::*;
pub use study::*;
pub use syntax::*;
pub use values::{SuspectReason, SuspectValue};

/// A result whose error is, by default, this crate's [`Error`].
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// No result is possible. The message names the cause and the remedy.
///
/// A condition that still permits a result is reported as a [`Diagnostic`](crate::Diagnostic).
#[derive(thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The model text is not valid syntax.
    #[error(transparent)]
    Syntax(#[from] SyntaxError),
    /// A file or column cannot be read as data.
    #[error(transparent)]
    Read(#[from] ReadError),
    /// The data cannot support the analysis.
    #[error(transparent)]
    Sample(#[from] SampleError),
    /// The model cannot be fitted as it is written.
    #[error(transparent)]
    Model(#[from] ModelError),
    /// The factors cannot be rotated as specified.
    #[error(transparent)]
    Rotation(#[from] RotationError),
    /// A population cannot be simulated.
    #[error(transparent)]
    Simulation(#[from] SimulationError),
    /// A study cannot be run, stored or merged.
    #[error(transparent)]
    Study(#[from] StudyError),
    /// An argument or option is out of range, or is incompatible with another.
    #[error("{name}: {reason}")]
    #[non_exhaustive]
    Argument {
        /// The identifier of the argument or option.
        name: String,
        /// The reason that the value is invalid, and the remedy.
        reason: String,
    },
    /// A result requires a converged fit, and the fit did not converge.
    #[error("{model} did not converge, so {result} cannot be computed; simplify the model or specify start values")]
    #[non_exhaustive]
    NotConverged {
        /// The model that did not converge, such as "the model" or "model 2".
        model: String,
        /// The requested result, such as "modification indices".
        result: String,
    },
    /// A lookup by name or number matched nothing.
    #[error("there is no {kind} `{name}`{}", describe_candidates(name, candidates))]
    #[non_exhaustive]
    NotFound {
        /// The kind of item, such as "fit index", "parameter" or "group".
        kind: &'static str,
        /// The requested name or number.
        name: String,
        /// The names that exist.
        candidates: Vec<String>,
    },
    /// A count exceeds one of the [`limits`](crate::limits).
    #[error("too many {what}: {found}, where the limit is {limit}")]
    #[non_exhaustive]
    TooLarge {
        /// The counted items, such as "factors".
        what: &'static str,
        /// The actual count.
        found: usize,
        /// The maximum count.
        limit: usize,
    },
    /// A file could not be opened, read or written.
    #[error("{}: {source}", path.display())]
    #[non_exhaustive]
    Io {
        /// The file.
        path: std::path::PathBuf,
        /// The operating system's error.
        source: std::io::Error,
    },
    /// An error of a model, estimator or criterion from another crate.
    #[error(transparent)]
    Other(#[from] Box<dyn std::error::Error + Send + Sync>),
}

/// Formats the message, because `unwrap` and an error returned from `main` print the `Debug` form.
impl std::fmt::Debug for Error {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        std::fmt::Display::fmt(self, f)
    }
}

impl Error {
    /// An [`Error::Argument`].
    pub fn argument(name: impl Into<String>, reason: impl Into<String>) -> Self {
        Self::Argument { name: name.into(), reason: reason.into() }
    }

    /// An [`Error::Io`].
    pub fn io(path: impl Into<std::path::PathBuf>, source: std::io::Error) -> Self {
        Self::Io { path: path.into(), source }
    }

    /// An [`Error::NotConverged`].
    pub(crate) fn not_converged(model: impl Into<String>, result: impl Into<String>) -> Self {
        Self::NotConverged { model: model.into(), result: result.into() }
    }

    /// An [`Error::NotFound`].
    pub(crate) fn not_found(
        kind: &'static str,
        name: impl ToString,
        candidates: impl IntoIterator<Item: ToString>,
    ) -> Self {
        let candidates = candidates.into_iter().map(|candidate| candidate.to_string()).collect();
        Self::NotFound { kind, name: name.to_string(), candidates }
    }

    /// Fails with [`Error::TooLarge`] if `count` exceeds `limit`.
    pub(crate) fn check_limit(what: &'static str, count: usize, limit: usize) -> Result<()> {
        if count > limit { Err(Self::TooLarge { what, found: count, limit }) } else { Ok(()) }
    }
}

/// The function is undefined at this point, as when a covariance matrix is not positive definite.
///
/// The optimiser retries with a shorter step.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, thiserror::Error)]
#[error("the function is undefined at these parameter values")]
pub struct Infeasible;

/// Returns the candidate with the smallest edit distance to `name`, if that is at most a third of its length.
pub(crate) fn find_nearest_name<'a>(name: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<String> {
    let name = name.to_lowercase();
    let max_distance = name.chars().count().div_ceil(3);
    candidates
        .into_iter()
        .map(|candidate| (strsim::osa_distance(&name, &candidate.to_lowercase()), candidate))
        .filter(|&(distance, _)| distance <= max_distance)
        .min_by_key(|&(distance, _)| distance)
        .map(|(_, candidate)| candidate.to_owned())
}

/// Returns "; the nearest is `name`" for the end of a message, or an empty string if no candidate is near.
pub(crate) fn format_nearest_hint<'a>(name: &str, candidates: impl IntoIterator<Item = &'a str>) -> String {
    find_nearest_name(name, candidates).map_or_default(|nearest| format!("; the nearest is `{nearest}`"))
}

/// The end of an [`Error::NotFound`] message: the candidate nearest to `name`, or the list of candidates.
fn describe_candidates(name: &str, candidates: &[String]) -> String {
    let hint = format_nearest_hint(name, candidates.iter().map(String::as_str));
    if hint.is_empty() && !candidates.is_empty() {
        format!("; expected one of {}", crate::base::text::format_name_list(candidates))
    } else {
        hint
    }
}
