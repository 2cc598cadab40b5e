//! The complete-data ML statistic of a fit to ordinal or incomplete data, and its expectation under the model, on
//! which the robust fit indices are based (Savalei, 2021; Zhang and Savalei, 2023).
//!
//! With Δ, W, Γ and H as in the parent module, the residuals of the sample moments s are R(s − σ), where
//! R = I − ΔH⁻¹ΔᵀW. With V the weight matrix of maximum likelihood, the statistic's expectation is
//! tr(VRΓRᵀ) = tr(VΓ) − 2 tr(H⁻¹ΔᵀVΓWΔ) + tr(H⁻¹ΔᵀWΓWΔH⁻¹ΔᵀVΔ).

use nalgebra::DMatrix;

use super::between_groups::{BetweenGroupTerms, BetweenGroups};
use super::casewise::SaturatedModel;
use super::{
    Bread, ScoreCovariance, compute_cross_product, compute_jacobian, compute_scaling, multiply_sparse, normal_theory,
};
use crate::data::sample::Sample;
use crate::estimation::{Discrepancy, Fitter};
use crate::moments::{Corrected, Moments, Test};
use crate::numeric::arrow::{BlockInverse, Partition};
use crate::numeric::linalg::dot;
use crate::numeric::matrix::Precision;

/// One group's complete-data ML discrepancy, and its weight matrix V.
pub(super) struct NormalComparison<V = DMatrix<f64>> {
    discrepancy: f64,
    weight: V,
}

/// Returns the complete-data ML discrepancy between a sample's moments and `implied`.
pub(crate) fn compute_normal_discrepancy(sample: &Sample, implied: &Moments) -> Option<f64> {
    compute_discrepancy_and_precision(sample, implied).map(|(discrepancy, _)| discrepancy)
}

/// Returns the ML discrepancy between a sample's moments and `implied`, and the inverse of the implied covariances.
fn compute_discrepancy_and_precision(sample: &Sample, implied: &Moments) -> Option<(f64, DMatrix<f64>)> {
    let moments = sample.moments();
    let precision = Precision::from_covariance(&implied.covariance).ok()?;
    let mean_residuals = &moments.means - &implied.means;
    let covariance_term = precision.log_determinant - sample.log_determinant()?
        + dot(precision.matrix.as_slice(), moments.covariance.as_slice());
    let value =
        covariance_term - mean_residuals.len() as f64 + (&precision.matrix * &mean_residuals).dot(&mean_residuals);
    Some((value.max(0.0), precision.matrix))
}

/// Compares the polychoric correlations and thresholds with `implied`. Returns `None` unless all items are ordinal,
/// there are no covariates, and both matrices are positive definite.
pub(super) fn compare_ordinal_moments(sample: &Sample, implied: &Moments) -> Option<NormalComparison> {
    let layout = sample.layout();
    if layout.threshold_counts().contains(&0)
        || !layout.conditioned_on().is_empty()
        || !layout.unobserved_pairs().is_empty()
    {
        return None;
    }
    let (discrepancy, precision) = compute_discrepancy_and_precision(sample, implied)?;
    let threshold_weight = compute_threshold_weight(sample, &precision);
    let residuals = &sample.moments().thresholds - &implied.thresholds;
    let mut weight = normal_theory::form_weight_matrix(layout, &precision);
    // With no continuous item, the thresholds are the first moments.
    weight.view_mut((0, 0), threshold_weight.shape()).copy_from(&threshold_weight);
    Some(NormalComparison { discrepancy: discrepancy + (threshold_weight * &residuals).dot(&residuals), weight })
}

/// The weight of threshold residuals r, which extends the ML weight of means, Σ⁻¹ (`precision`).
///
/// With w the normal densities at an item's thresholds, scaled to sum to 1, δ = wᵀr is the shift of its latent response
/// that moves its mean category as much as r does. The shifts add δᵀΣ⁻¹δ, as means would, and the w-weighted variance
/// of r about δ adds to its item's δ². Free thresholds have no residuals, so they leave Savalei's (2021) statistic
/// unchanged.
fn compute_threshold_weight(sample: &Sample, precision: &DMatrix<f64>) -> DMatrix<f64> {
    let mut thresholds = sample.moments().thresholds.iter();
    let mut item_weights: Vec<(usize, f64)> = Vec::new();
    for (item, &count) in sample.layout().threshold_counts().iter().enumerate() {
        let densities: Vec<f64> = thresholds.by_ref().take(count).map(|value| (-0.5 * value * value).exp()).collect();
        let total: f64 = densities.iter().sum();
        item_weights.extend(densities.iter().map(|density| (item, density / total)));
    }
    DMatrix::from_fn(item_weights.len(), item_weights.len(), |row, column| {
        let (row_item, row_weight) = item_weights[row];
        let (column_item, column_weight) = item_weights[column];
        if row == column {
            precision[(row_item, row_item)] * row_weight
        } else if row_item == column_item {
            0.0
        } else {
            precision[(row_item, column_item)] * row_weight * column_weight
        }
    })
}

/// Returns tr(VΓ) over the correlations of ordinal items, with V at the sample's correlations, and their number.
fn compute_saturated_trace(sample: &Sample, gamma: &DMatrix<f64>) -> Option<(f64, usize)> {
    let layout = sample.layout();
    let weight = normal_theory::form_weight_matrix(
        layout,
        &Precision::from_covariance(&sample.moments().covariance).ok()?.matrix,
    );
    Some((dot(weight.as_slice(), gamma.as_slice()), layout.moment_count() - sample.moments().thresholds.len()))
}

/// Accumulates the statistic and the terms of its expectation over the groups.
#[derive(Default)]
pub(super) struct CorrectedStatisticAccumulator {
    statistic: f64,
    /// tr(VΓ).
    total_trace: f64,
    /// The sums of [`compute_saturated_trace`] over ordinal samples.
    saturated_trace: f64,
    correlation_count: usize,
    /// ΔᵀVΓWΔ of each group.
    cross_terms: Vec<DMatrix<f64>>,
    /// ΔᵀVΔ of each group.
    normal_information: Vec<DMatrix<f64>>,
    /// VΔ of each group times the root of its weight, if the groups are correlated.
    weighted_jacobians: Vec<DMatrix<f64>>,
}

impl CorrectedStatisticAccumulator {
    /// Adds a group, whose `score_covariance` is ΓWΔ.
    pub fn add_group<V: std::borrow::Borrow<DMatrix<f64>>>(
        mut self,
        sample: &Sample,
        comparison: &NormalComparison<V>,
        group_weight: f64,
        gamma: &DMatrix<f64>,
        jacobian: &DMatrix<f64>,
        score_covariance: &DMatrix<f64>,
    ) -> Self {
        let weight = comparison.weight.borrow();
        let weighted_jacobian = multiply_sparse(weight, jacobian);
        self.statistic += sample.n() as f64 * comparison.discrepancy;
        self.total_trace += dot(weight.as_slice(), gamma.as_slice());
        if sample.layout().is_ordinal()
            && let Some((trace, correlation_count)) = compute_saturated_trace(sample, gamma)
        {
            self.saturated_trace += trace;
            self.correlation_count += correlation_count;
        }
        self.cross_terms.push(compute_cross_product(group_weight, &weighted_jacobian, score_covariance));
        self.normal_information.push(compute_cross_product(group_weight, jacobian, &weighted_jacobian));
        if sample.design().is_some_and(|design| design.links_groups()) {
            self.weighted_jacobians.push(weighted_jacobian * group_weight.sqrt());
        }
        self
    }

    pub fn finish(
        self,
        partition: &Partition,
        bread: &BlockInverse,
        sandwich: &BlockInverse,
        between: Option<&BetweenGroupTerms>,
        df: usize,
    ) -> Option<Corrected> {
        let cross_trace = bread.compute_product_trace(partition, &self.cross_terms)
            + between.map_or(0.0, |terms| terms.compute_trace(&self.weighted_jacobians, partition));
        let trace =
            self.total_trace - 2.0 * cross_trace + sandwich.compute_product_trace(partition, &self.normal_information);
        Some(Corrected {
            statistic: self.statistic,
            factor: compute_scaling(trace, None, df)?.factor,
            saturated_factor: compute_scaling(self.saturated_trace, None, self.correlation_count)
                .map(|scaling| scaling.factor),
        })
    }
}

/// Returns the corrected statistic under full-information ML, where W, Γ and V are those of the saturated model.
pub(super) fn correct_fiml_statistic(
    fitter: &mut Fitter,
    discrepancy: &Discrepancy,
    samples: &[Sample],
    saturated: &[SaturatedModel],
    df: usize,
) -> Option<Corrected> {
    let mut accumulator = CorrectedStatisticAccumulator::default();
    let mut information = Vec::new();
    let mut meat = Vec::new();
    let between = BetweenGroups::new(saturated.iter().map(|group| group.matrices.as_ref()?.shared.clone()));
    let mut weighted_jacobians = Vec::new();
    for (group, (sample, saturated)) in samples.iter().zip(saturated).enumerate() {
        let matrices = saturated.matrices.as_ref()?;
        let group_weight = discrepancy.group_weight(group);
        let jacobian = compute_jacobian(fitter, group).ok()?;
        let weighted_jacobian = multiply_sparse(&matrices.information, &jacobian);
        let score_covariance = multiply_sparse(&matrices.gamma, &weighted_jacobian);
        information.push(compute_cross_product(group_weight, &jacobian, &weighted_jacobian));
        meat.push(compute_cross_product(group_weight, &weighted_jacobian, &score_covariance));
        if between.is_some() {
            weighted_jacobians.push(weighted_jacobian * group_weight.sqrt());
        }
        let comparison = NormalComparison {
            discrepancy: compute_discrepancy_and_precision(sample, &fitter.implied[group])?.0,
            weight: &matrices.normal_weight,
        };
        accumulator =
            accumulator.add_group(sample, &comparison, group_weight, &matrices.gamma, &jacobian, &score_covariance);
    }
    let bread = Bread::new(fitter, Some(&information)).ok()?.inverse;
    let partition = fitter.information.partition();
    let terms = between.map(|between| BetweenGroupTerms::new(between, &weighted_jacobians, &bread, partition));
    let meat = ScoreCovariance { blocks: meat, between: terms.as_ref().map(|terms| terms.meat.clone()) };
    accumulator.finish(partition, &bread, &meat.compute_sandwich(&bread, partition), terms.as_ref(), df)
}

/// Approximates [`correct_fiml_statistic`] without the matrices of the saturated model. Its factor makes the
/// complete-data statistic the same chi-square as the full-information `test`, whose noncentrality is thus rescaled to
/// complete data.
pub(super) fn rescale_fiml_statistic(fitter: &Fitter, samples: &[Sample], test: &Test) -> Option<Corrected> {
    let mut statistic = 0.0;
    for (sample, implied) in samples.iter().zip(&fitter.implied) {
        if !sample.layout().unobserved_pairs().is_empty() {
            return None;
        }
        statistic += sample.n() as f64 * compute_discrepancy_and_precision(sample, implied)?.0;
    }
    let factor = statistic / test.chi_square();
    (factor.is_finite() && factor > 0.0).then_some(Corrected { statistic, factor, saturated_factor: None })
}
