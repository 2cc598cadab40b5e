//! The sandwich covariance and the Satorra-Bentler scaled tests, from the covariance matrix Γ of the sample moments.
//!
//! With Δ, W and H as in the parent module and U = W − WΔH⁻¹ΔᵀW, the statistic has mean tr(UΓ) and variance
//! 2 tr(UΓUΓ). Expanding U leaves traces over parameters, so U is never formed.

use nalgebra::DMatrix;

use super::between_groups::{BetweenGroupTerms, BetweenGroups};
use super::corrected::{self, CorrectedStatisticAccumulator};
use super::{
    Correction, Inference, ScoreCovariance, compute_cross_product, compute_jacobian, compute_scaling,
    compute_trace_of_square, multiply_sparse,
};
use crate::base::error::Infeasible;
use crate::data::sample::BetweenRoot;
use crate::estimation::{Discrepancy, Fitter};
use crate::moments::Test;
use crate::numeric::arrow::BlockInverse;

impl Inference<'_> {
    /// Returns H⁻¹(ΔᵀWΓWΔ)H⁻¹ for the `bread` H⁻¹, and writes the corrections to `test`.
    pub(super) fn compute_moment_sandwich(
        &self,
        fitter: &mut Fitter,
        discrepancy: &mut Discrepancy,
        bread: &BlockInverse,
        test: &mut Test,
    ) -> Result<BlockInverse, Infeasible> {
        let matches_variance = self.correction == Correction::MeanAndVariance;
        let mut meat = Vec::new();
        let mut twice_weighted_meat = Vec::new();
        // tr(WΓ) and tr(WΓWΓ).
        let mut total_trace = 0.0;
        let mut total_squared_trace = 0.0;
        let mut monte_carlo_inflation = 0.0;
        let mut accumulator = Some(CorrectedStatisticAccumulator::default());
        let between = BetweenGroups::from_samples(self.samples);
        // WΔ and ΓWΔ of correlated groups, times the root of the group's weight.
        let mut weighted_jacobians = Vec::new();
        let mut score_covariances = Vec::new();
        for (group, (sample, gamma)) in self.samples.iter().zip(&self.gammas).enumerate() {
            let group_weight = discrepancy.group_weight(group);
            let jacobian = compute_jacobian(fitter, group)?;
            let mut apply_weight =
                |x: &DMatrix<f64>| discrepancy.apply_weight(group, sample, &fitter.implied[group], x);
            {
                let weighted_gamma = apply_weight(gamma)?;
                total_trace += weighted_gamma.trace();
                if matches_variance {
                    total_squared_trace += compute_trace_of_square(&weighted_gamma);
                }
            }
            let weighted_jacobian = apply_weight(&jacobian)?;
            let score_covariance = multiply_sparse(gamma, &weighted_jacobian);
            meat.push(compute_cross_product(group_weight, &weighted_jacobian, &score_covariance));
            if between.is_some() {
                weighted_jacobians.push(&weighted_jacobian * group_weight.sqrt());
                score_covariances.push(&score_covariance * group_weight.sqrt());
            }
            if matches_variance {
                twice_weighted_meat.push(compute_cross_product(
                    group_weight,
                    &score_covariance,
                    &apply_weight(&score_covariance)?,
                ));
                if let Some(root) = sample.between_root() {
                    // VᵀUV, where V is `root.matrix` and U is restricted to this group's diagonal block.
                    let indices = fitter.information.partition().indices(group);
                    let scores = compute_cross_product(1.0, &weighted_jacobian, &root.matrix);
                    let projected = compute_cross_product(
                        group_weight,
                        &scores,
                        &bread.multiply_submatrix(indices, indices, &scores),
                    );
                    let quadratic_form =
                        compute_cross_product(1.0, &root.matrix, &apply_weight(&root.matrix)?) - projected;
                    monte_carlo_inflation += root.estimate_inflation(&quadratic_form);
                }
            }
            let comparison = corrected::compare_ordinal_moments(sample, &fitter.implied[group]);
            accumulator = accumulator.zip(comparison).map(|(sum, comparison)| {
                sum.add_group(sample, &comparison, group_weight, gamma, &jacobian, &score_covariance)
            });
        }

        let partition = fitter.information.partition();
        let terms = between.map(|between| BetweenGroupTerms::new(between, &weighted_jacobians, bread, partition));
        if matches_variance && let Some(terms) = &terms {
            total_squared_trace += terms.compute_squared_trace(&score_covariances, partition, |group, x| {
                discrepancy.apply_weight(group, &self.samples[group], &fitter.implied[group], x)
            })?;
        }
        let meat = ScoreCovariance { blocks: meat, between: terms.as_ref().map(|terms| terms.meat.clone()) };
        let sandwich = meat.compute_sandwich(bread, partition);
        let trace = total_trace - meat.compute_trace(bread, partition);
        let squared_trace = matches_variance.then(|| {
            let squared_trace = total_squared_trace
                - 2.0 * bread.compute_product_trace(partition, &twice_weighted_meat)
                + meat.compute_trace(&sandwich, partition);
            BetweenRoot::remove_inflation(squared_trace, monte_carlo_inflation, trace, test.df)
        });
        test.scaling = compute_scaling(trace, squared_trace, test.df);
        test.corrected = accumulator
            .and_then(|accumulator| accumulator.finish(partition, bread, &sandwich, terms.as_ref(), test.df));
        Ok(sandwich)
    }
}
