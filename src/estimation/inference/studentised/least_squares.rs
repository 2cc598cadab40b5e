//! The mean-and-variance scaling of the DWLS test, from the rows' influence on the moments, without forming their
//! covariance matrix Γ.
//!
//! In the kernel h of the parent module, the influence zᵢ replaces uᵢ, the weight matrix W replaces A⁻¹, and the
//! Jacobian Δ replaces J.

use nalgebra::{DMatrix, DVector};

use super::{GroupScorer, RowScorer, sum_scored_groups};
use crate::data::sample::Sample;
use crate::estimation::inference::{compute_cross_product, compute_jacobian, compute_scaling, multiply_sparse};
use crate::estimation::{Discrepancy, Fitter};
use crate::moments::Scaling;
use crate::numeric::linalg::symmetric_product;

struct InfluenceScorer<'a> {
    sample: &'a Sample,
    /// The square roots of the diagonal of W.
    root_weights: DVector<f64>,
    /// The Jacobian with its rows scaled by `root_weights`.
    weighted_jacobian: DMatrix<f64>,
    scored_count: usize,
}

impl RowScorer for InfluenceScorer<'_> {
    fn requires_consecutive_rows(&self) -> bool {
        true
    }

    fn score_block(&mut self, rows: &DMatrix<f64>, kernel: &mut DMatrix<f64>, scores: &mut DMatrix<f64>) -> Option<()> {
        let mut influence = self.sample.influence(self.scored_count..self.scored_count + rows.nrows())?;
        self.scored_count += rows.nrows();
        for (mut column, &weight) in influence.column_iter_mut().zip(&self.root_weights) {
            column *= weight;
        }
        symmetric_product(kernel, 1.0, &influence, &influence, 0.0);
        *scores = multiply_sparse(&influence, &self.weighted_jacobian);
        Some(())
    }

    /// Returns 0, because the influences sum to 0.
    fn sum_kernel(&mut self, _: usize) -> f64 {
        0.0
    }
}

/// Estimates the mean-and-variance scaling of a test on `df` degrees of freedom, for rows in random order and an
/// estimator with a diagonal weight. Its cost is linear in the number of moments.
pub(crate) fn estimate_scaling_from_rows(
    fitter: &mut Fitter,
    discrepancy: &mut Discrepancy,
    samples: &[Sample],
    df: usize,
) -> Option<Scaling> {
    let mut scorers = Vec::new();
    for (group, sample) in samples.iter().enumerate() {
        let ones = DMatrix::repeat(sample.layout().moment_count(), 1, 1.0);
        let weights = discrepancy.apply_weight(group, sample, &fitter.implied[group], &ones).ok()?;
        let root_weights = weights.column(0).map(f64::sqrt);
        let mut weighted_jacobian = compute_jacobian(fitter, group).ok()?;
        for mut column in weighted_jacobian.column_iter_mut() {
            column.component_mul_assign(&root_weights);
        }
        let information = compute_cross_product(1.0, &weighted_jacobian, &weighted_jacobian);
        let scorer = Box::new(InfluenceScorer { sample, root_weights, weighted_jacobian, scored_count: 0 });
        scorers.push(GroupScorer { scorer, information });
    }
    let totals = sum_scored_groups(fitter, samples, scorers)?;
    compute_scaling(totals.trace, Some(totals.squared_trace + totals.squared_diagonal), df)
}
