//! The sampling design of a table: its weights, clusters and strata.
//!
//! A design changes two things. Sums over rows get weights, and every sum of cross-products of casewise terms becomes
//! the design covariance of their total. Groups are domains of one design, so they may share clusters and strata.

mod covariance;
mod frame;
mod read;
mod resample;
mod summary;
mod units;

pub(crate) use covariance::{ScoreProducts, SharedTotals, sum_by_key};
pub(crate) use read::DesignColumns;
pub(super) use read::DesignTable;
pub(crate) use resample::{draw_clusters, shuffle_clusters};
pub use summary::SamplingDesign;
pub(crate) use units::VarianceUnits;

use std::sync::Arc;

use frame::SamplingFrame;

/// The weight and the cluster of each case of one group.
#[derive(Debug, Clone, PartialEq)]
pub(crate) struct CaseDesign {
    /// They sum to the number of cases. Empty if the cases are unweighted.
    weights: Vec<f64>,
    /// Each case's index among the clusters of `frame`. Empty without a frame.
    clusters: Vec<usize>,
    /// `None` if the design has weights alone.
    frame: Option<Arc<SamplingFrame>>,
}

impl CaseDesign {
    /// Scales `weights`, which must be positive, to a mean of 1.
    fn new(mut weights: Vec<f64>, clusters: Vec<usize>, frame: Option<Arc<SamplingFrame>>) -> Self {
        // Dividing by the largest first prevents an overflow of the sum.
        let max_weight = weights.iter().copied().fold(0.0, f64::max);
        let mean = weights.iter().map(|weight| weight / max_weight).sum::<f64>() / weights.len() as f64;
        for weight in &mut weights {
            *weight = *weight / max_weight / mean;
        }
        Self { weights, clusters, frame }
    }

    /// The weight of each case, or none if the cases are unweighted.
    pub fn weights(&self) -> &[f64] {
        &self.weights
    }

    /// The index of each case's cluster among those of all groups, if a column defines clusters.
    pub fn clusters(&self) -> Option<&[usize]> {
        self.frame.as_ref()?.has_clusters.then_some(&self.clusters)
    }

    /// Whether the cases are correlated with those of other groups, through a cluster or a stratum.
    pub fn links_groups(&self) -> bool {
        self.frame.as_ref().is_some_and(|frame| frame.shared_count() > 0)
    }

    /// Returns the design of the cases at `indices`. It keeps the clusters that are left empty, as a domain does.
    pub(super) fn select(&self, indices: &[usize]) -> Self {
        Self::new(gather(&self.weights, indices), gather(&self.clusters, indices), self.frame.clone())
    }

    /// Returns the design of the cases of all `groups` in order. There must be a group, and all must have one frame.
    pub(super) fn concat(groups: &[&Self]) -> Self {
        Self {
            weights: groups.iter().flat_map(|group| &group.weights).copied().collect(),
            clusters: groups.iter().flat_map(|group| &group.clusters).copied().collect(),
            frame: groups[0].frame.clone(),
        }
    }
}

/// Returns the `values` at `indices`, or none if there are no values.
fn gather<T: Copy>(values: &[T], indices: &[usize]) -> Vec<T> {
    if values.is_empty() { Vec::new() } else { indices.iter().map(|&index| values[index]).collect() }
}
