//! The description of a sampling design that a fit reports.

use super::CaseDesign;

/// The numbers of clusters and strata of a complex sample, and its effective size, over all groups.
#[derive(Debug, Clone, Copy, PartialEq)]
#[non_exhaustive]
pub struct SamplingDesign {
    /// The number of clusters that have a row in use. It is the number of rows if no column defines clusters.
    pub cluster_count: usize,
    /// The number of strata that have a row in use. It is 1 if no column defines strata.
    pub stratum_count: usize,
    /// Kish's effective sample size, (Σw)²/Σw². It reflects unequal weights, and neither clusters nor strata.
    pub effective_size: f64,
}

impl SamplingDesign {
    /// Describes the designs of all `groups`, which have `row_count` rows.
    pub(crate) fn new(groups: &[&CaseDesign], row_count: usize) -> Self {
        let frame = groups.first().and_then(|group| group.frame.as_deref());
        let sum_of_squares: f64 = groups.iter().flat_map(|group| &group.weights).map(|weight| weight * weight).sum();
        let n = row_count as f64;
        Self {
            cluster_count: frame.map_or(row_count, |frame| frame.strata.len()),
            stratum_count: frame.map_or(1, |frame| frame.stratum_sizes.len()),
            effective_size: if sum_of_squares > 0.0 { n * n / sum_of_squares } else { n },
        }
    }

    /// Clusters minus strata, which bounds the rank of the estimates' covariance matrix.
    pub fn degrees_of_freedom(&self) -> usize {
        self.cluster_count.saturating_sub(self.stratum_count)
    }
}
