//! The corrections of the test statistic that the observed fit and all its replications use in common.

use std::borrow::Cow;
use std::sync::Arc;

use crate::fit_index::{FitIndex, Version, keep_finite};
use crate::moments::FitStatistics;

/// The corrections from which the indices are computed.
///
/// By default each fit uses all the corrections that it has, so indices of different versions would be compared.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) struct CorrectionSet {
    has_scaling: bool,
    /// Whether the robust indices use the correction for ordinal or incomplete data.
    has_robust_correction: bool,
}

impl CorrectionSet {
    /// Returns all the corrections that `statistics` has and that its indices use.
    pub fn from_statistics(statistics: &FitStatistics) -> Self {
        let is_baseline_corrected = statistics.baseline.is_none_or(|baseline| baseline.corrected.is_some());
        let is_robust = Version::leading(statistics) == Version::Robust;
        Self {
            has_scaling: statistics.test.scaling.is_some(),
            has_robust_correction: is_robust && statistics.test.corrected.is_some() && is_baseline_corrected,
        }
    }

    /// Removes the correction for ordinal or incomplete data, for which a sample may be too sparse.
    pub fn without_robust_correction(self) -> Self {
        Self { has_robust_correction: false, ..self }
    }

    /// Returns `statistics` with exactly these corrections, or `None` if it lacks one.
    pub fn apply(self, statistics: &FitStatistics) -> Option<Cow<'_, FitStatistics>> {
        let available = Self::from_statistics(statistics);
        if (self.has_scaling && !available.has_scaling)
            || (self.has_robust_correction && !available.has_robust_correction)
        {
            return None;
        }
        if !available.has_scaling || self.has_robust_correction {
            return Some(Cow::Borrowed(statistics));
        }
        let mut reduced = statistics.clone();
        for test in std::iter::once(&mut reduced.test).chain(&mut reduced.baseline) {
            test.corrected = None;
            if !self.has_scaling {
                test.scaling = None;
            }
        }
        Some(Cow::Owned(reduced))
    }

    /// Computes each of `indices` with these corrections, or returns `None` if `statistics` lacks one.
    pub fn compute_indices(
        self,
        statistics: &FitStatistics,
        indices: &[Arc<dyn FitIndex>],
    ) -> Option<Vec<Option<f64>>> {
        let statistics = self.apply(statistics)?;
        Some(indices.iter().map(|index| index.compute(&statistics).and_then(keep_finite)).collect())
    }
}
