//! The reasons why two fits have no valid difference test.

use serde::{Deserialize, Serialize};

use crate::base::error::{Error, Infeasible};

/// The reason why two fits have no difference test. It prints as a clause that includes the remedy.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize, thiserror::Error)]
#[serde(tag = "kind", content = "detail", rename_all = "snake_case")]
#[non_exhaustive]
pub enum NoTest {
    /// One of the fits did not converge.
    #[error("a fit did not converge")]
    NotConverged,
    /// The estimators, or their conventions, differ.
    #[error("the estimators differ ({0}); fit both in the same way")]
    DifferentEstimators(String),
    /// The variables, or how they are treated, differ.
    #[error("the variables differ ({0})")]
    DifferentVariables(String),
    /// The rows or the groups differ.
    #[error("the data differ ({0}); fit both to the same rows and groups")]
    DifferentData(String),
    /// Neither model is a special case of the other.
    #[error("the models are not nested: the less restricted one cannot reproduce the moments that the other implies")]
    NotNested,
    /// The models imply the same moments on the same degrees of freedom.
    #[error("the models are equivalent: they imply the same moments, so no data can tell them apart")]
    Equivalent,
    /// The models are nested, but the unrestricted one has the higher chi-square.
    #[error(
        "the unrestricted model fits worse, so it is at a local minimum; try more extraction starts or start() values"
    )]
    LocalMinimum,
    /// The requested test is not valid for the estimator.
    #[error("the requested test does not suit the estimator")]
    Unsuited,
    /// The scaling factor of the difference is not positive.
    #[error("the scaling factor of the difference is undefined, as it can be in small samples")]
    NoScaling,
    /// The scaling cannot be computed from the available data.
    #[error("{0}")]
    Unavailable(String),
}

impl NoTest {
    /// Whether the reason also makes information criteria incomparable.
    pub(super) fn rules_out_criteria(&self) -> bool {
        matches!(self, Self::DifferentEstimators(_) | Self::DifferentVariables(_) | Self::DifferentData(_))
    }
}

impl From<Error> for NoTest {
    fn from(error: Error) -> Self {
        Self::Unavailable(error.to_string())
    }
}

impl From<Infeasible> for NoTest {
    fn from(_: Infeasible) -> Self {
        Self::NoScaling
    }
}

impl From<NoTest> for Error {
    fn from(reason: NoTest) -> Self {
        match reason {
            NoTest::NotConverged => Self::not_converged("one of the models", "the difference test"),
            _ => Self::argument("test", reason.to_string()),
        }
    }
}
