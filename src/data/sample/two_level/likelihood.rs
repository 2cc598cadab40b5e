//! The two-level likelihood of one group, by the algorithm that suits its missing values.

use super::complete::CompleteStatistics;
use super::patterns::PatternStatistics;
use super::rows::ClusteredRows;
use crate::base::error::Infeasible;
use crate::moments::LevelMoments;

/// The sufficient statistics of two-level data.
#[derive(Debug)]
pub(super) enum ClusterLikelihood {
    Complete(CompleteStatistics),
    Incomplete(PatternStatistics),
}

impl ClusterLikelihood {
    /// The first `within_count` variables of `rows` are those of level 1.
    pub fn from_rows(rows: &ClusteredRows, within_count: usize) -> Self {
        if rows.is_complete() {
            Self::Complete(CompleteStatistics::from_rows(rows, within_count))
        } else {
            Self::Incomplete(PatternStatistics::from_rows(rows, within_count))
        }
    }

    /// Returns minus twice the log-likelihood at `at`, and its gradient.
    pub fn compute_deviance(&self, at: &LevelMoments) -> Result<(f64, LevelMoments), Infeasible> {
        let (deviance, gradient) = match self {
            Self::Complete(statistics) => statistics.compute_deviance(at)?,
            Self::Incomplete(statistics) => statistics.compute_deviance(at)?,
        };
        deviance.is_finite().ok_or(Infeasible)?;
        Ok((deviance, gradient))
    }
}
