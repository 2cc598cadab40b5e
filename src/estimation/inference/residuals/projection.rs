//! The projection R = I − ΔH⁻¹ΔᵀW that maps the sampling errors of the moments to the residuals of a fitted model.
//!
//! Δ is the Jacobian of the moments, W the estimator's weight matrix, H = ΔᵀWΔ the information, and C the covariance
//! matrix of the sample moments.

use std::sync::Arc;

use nalgebra::DMatrix;

use super::moment_covariance::MomentCovariance;
use crate::base::error::Infeasible;
use crate::base::limits;
use crate::data::sample::Sample;
use crate::estimation::inference::{
    Bread, Correction, casewise, compute_cross_product, compute_jacobian, multiply_sparse,
};
use crate::estimation::{Discrepancy, Fitter};
use crate::numeric::arrow::{BlockInverse, Partition};
use crate::numeric::linalg::multiply;
use crate::numeric::matrix::add_rows;

/// The projection R in factored form. H is the information per case, so each group's W includes its weight in the
/// mean discrepancy.
pub(crate) struct ResidualProjection {
    pub(super) partition: Arc<Partition>,
    /// The Jacobian Δ of each group.
    pub(super) jacobians: Vec<DMatrix<f64>>,
    /// WΔ of each group.
    pub(super) weighted_jacobians: Vec<DMatrix<f64>>,
    /// The inverse information H⁻¹.
    pub(super) bread: BlockInverse,
}

impl ResidualProjection {
    /// Builds R at the fitter's estimates. `apply_weight` returns a group's W times its second argument.
    pub(super) fn new(
        fitter: &mut Fitter,
        mut apply_weight: impl FnMut(usize, &DMatrix<f64>) -> Result<DMatrix<f64>, Infeasible>,
    ) -> Result<Self, Infeasible> {
        let mut jacobians = Vec::new();
        let mut weighted_jacobians = Vec::new();
        let mut information = Vec::new();
        for group in 0..fitter.implied.len() {
            let jacobian = compute_jacobian(fitter, group)?;
            let weighted = apply_weight(group, &jacobian)?;
            information.push(compute_cross_product(1.0, &jacobian, &weighted));
            jacobians.push(jacobian);
            weighted_jacobians.push(weighted);
        }
        let bread = Bread::new(fitter, Some(&information))?.inverse;
        Ok(Self { partition: Arc::clone(fitter.information.partition()), jacobians, weighted_jacobians, bread })
    }

    /// Builds R for the estimator's W at the implied moments.
    pub fn from_estimator(fitter: &mut Fitter, discrepancy: &mut Discrepancy, samples: &[Sample]) -> Option<Self> {
        let implied = fitter.implied.clone();
        let projection = Self::new(fitter, |group, jacobian| {
            Ok(discrepancy.apply_weight(group, &samples[group], &implied[group], jacobian)?
                * discrepancy.group_weight(group))
        });
        projection.ok()
    }

    /// Replaces `x`, which has one block of rows per group, by Rx.
    pub(super) fn apply(&self, x: &mut [DMatrix<f64>]) {
        self.subtract_explained(x, &self.jacobians, &self.weighted_jacobians);
    }

    /// Replaces `x`, which has one block of rows per group, by Rᵀx.
    pub(super) fn apply_transposed(&self, x: &mut [DMatrix<f64>]) {
        self.subtract_explained(x, &self.weighted_jacobians, &self.jacobians);
    }

    /// Subtracts `left` × H⁻¹ × `right`ᵀ × `x` from `x`.
    fn subtract_explained(&self, x: &mut [DMatrix<f64>], left: &[DMatrix<f64>], right: &[DMatrix<f64>]) {
        let mut scores = DMatrix::zeros(self.bread.size(), x[0].ncols());
        for (group, block) in x.iter().enumerate() {
            add_rows(
                &mut scores,
                self.partition.indices(group),
                1.0,
                &compute_cross_product(1.0, &right[group], block),
            );
        }
        let steps = self.bread.multiply(&scores);
        for (group, block) in x.iter_mut().enumerate() {
            multiply(block, -1.0, &left[group], &steps.select_rows(self.partition.indices(group)), 1.0);
        }
    }
}

/// Returns the estimator's R and each group's C, or `None` if they are undefined or exceed
/// [`limits::RESIDUAL_DERIVATIVES`].
///
/// C is that of normal theory under uncorrected ML and for a sample without rows, and distribution-free otherwise.
pub(crate) fn linearise_fit<'a>(
    correction: Correction,
    fitter: &mut Fitter,
    discrepancy: &mut Discrepancy,
    samples: &'a [Sample],
) -> Option<(ResidualProjection, Vec<MomentCovariance<'a>>)> {
    if count_derivatives(fitter) > limits::RESIDUAL_DERIVATIVES {
        return None;
    }
    if samples.iter().any(|sample| sample.patterns().is_some()) {
        return linearise_fiml(fitter, discrepancy, samples);
    }
    let assumes_normality = assumes_normality(correction, discrepancy);
    let covariances = samples.iter().map(|sample| MomentCovariance::new(sample, assumes_normality));
    Some((ResidualProjection::from_estimator(fitter, discrepancy, samples)?, covariances.collect::<Option<_>>()?))
}

/// Whether the standard errors of residuals assume normality even for a sample with rows.
pub(crate) fn assumes_normality(correction: Correction, discrepancy: &Discrepancy) -> bool {
    discrepancy.info.complete_ml && correction == Correction::None
}

/// Returns the number of entries in the Jacobians of all groups.
pub(crate) fn count_derivatives(fitter: &Fitter) -> usize {
    let partition = fitter.information.partition();
    let layouts = fitter.model.layouts().iter().enumerate();
    layouts.map(|(group, layout)| layout.moment_count() * partition.indices(group).len()).sum()
}

/// Returns R and each group's C under FIML, where the sample moments are the saturated model's estimates, W is its
/// observed information, and C comes from its sandwich covariance.
fn linearise_fiml<'a>(
    fitter: &mut Fitter,
    discrepancy: &mut Discrepancy,
    samples: &'a [Sample],
) -> Option<(ResidualProjection, Vec<MomentCovariance<'a>>)> {
    if samples[0].layout().variables().len() > limits::ROBUST_FIML_ITEMS {
        return None;
    }
    let saturated = casewise::estimate_saturated(discrepancy, samples)?;
    let matrices: Vec<_> = saturated.into_iter().map(|group| group.matrices).collect::<Option<_>>()?;
    let projection = ResidualProjection::new(fitter, |group, jacobian| {
        Ok(multiply_sparse(&matrices[group].information, jacobian) * discrepancy.group_weight(group))
    });
    let covariances = samples
        .iter()
        .zip(matrices)
        .map(|(sample, group)| MomentCovariance::from_gamma(sample, group.gamma, group.shared));
    Some((projection.ok()?, covariances.collect()))
}
