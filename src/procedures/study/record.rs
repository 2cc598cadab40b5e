//! The result of fitting one model to one simulated sample.

use crate::analysis::Estimate;
use crate::simulation::Decision;

/// The termination status of one fit.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Status {
    /// It converged to values that a population could have.
    Admissible,
    /// It converged with a variance that is negative or at its lower bound of zero.
    Heywood,
    /// It converged, but the covariances of its factors or residuals are impossible.
    Improper,
    /// It reached no minimum.
    Unconverged,
    /// The sample could not be drawn or analysed, for this reason.
    Failed(String),
}

impl Status {
    /// Whether the fit reached a minimum, admissible or not. Only those fits have indices and decisions.
    pub fn is_converged(&self) -> bool {
        matches!(self, Self::Admissible | Self::Heywood | Self::Improper)
    }
}

impl std::fmt::Display for Status {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.pad(match self {
            Self::Admissible => "admissible",
            Self::Heywood => "heywood",
            Self::Improper => "improper",
            Self::Unconverged => "unconverged",
            Self::Failed(_) => "failed",
        })
    }
}

/// One model's fit to one sample. The lists are empty unless it converged.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Record {
    /// The sample's number within its condition, from 0.
    pub replication: usize,
    /// The model's index in [`DesignSummary::models`](super::DesignSummary::models).
    pub model: usize,
    /// The fit's termination status.
    pub status: Status,
    /// The values of [`DesignSummary::indices`](super::DesignSummary::indices).
    pub indices: Vec<Option<f64>>,
    /// The result of each of [`DesignSummary::decisions`](super::DesignSummary::decisions).
    pub decisions: Vec<Decision>,
    /// If parameters are requested, their estimates in the order of
    /// [`Outcome::parameters`](super::Outcome::parameters).
    pub estimates: Vec<Option<EstimateWithReference>>,
    /// AIC and BIC.
    pub(super) information_criteria: [Option<f64>; 2],
}

/// One estimate, after rotation and alignment, with the reference values that it should recover.
#[derive(Debug, Clone, Copy, PartialEq)]
#[non_exhaustive]
pub struct EstimateWithReference {
    /// The estimate and its standard error.
    pub estimate: Estimate,
    /// The value that the sample was generated from, where the population has one on this scale.
    pub generating: Option<f64>,
    /// The pseudo-true value: that of the same model and rotation when fitted to the population's exact moments.
    pub limit: Option<f64>,
}
