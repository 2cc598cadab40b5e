//! Browne's (1984) residual-based test statistics T = rᵀΔc(ΔcᵀCΔc)⁻¹Δcᵀr.
//!
//! Here r are the residual moments, C is the covariance matrix of the sample moments, and Δc spans the orthogonal
//! complement of the Jacobian Δ. R is the [`ResidualProjection`], and Ω = RCRᵀ.

use nalgebra::DMatrix;

use super::covariance::ResidualCovariance;
use super::projection::ResidualProjection;
use crate::data::sample::Sample;
use crate::estimation::{Discrepancy, Fitter};
use crate::estimator::{KroneckerOperator, isolate_moment};
use crate::moments::Moments;
use crate::numeric::linalg::{cholesky, dot, solve_cholesky};
use crate::numeric::matrix::{Precision, column, column_mut};

/// A Cholesky pivot below this fraction of its diagonal entry marks a singular matrix.
const MIN_PIVOT_RATIO: f64 = 1e-9;

/// Returns the projected residual moments Rr, as one column per group.
fn project_residuals(projection: &ResidualProjection, samples: &[Sample], implied: &[Moments]) -> Vec<DMatrix<f64>> {
    let mut residuals = Vec::new();
    for (sample, implied) in samples.iter().zip(implied) {
        let layout = sample.layout();
        let differences = layout.moments().map(|moment| sample.moments()[moment] - implied[moment]);
        residuals.push(DMatrix::from_iterator(layout.moment_count(), 1, differences));
    }
    projection.apply(&mut residuals);
    residuals
}

/// Returns T for the normal-theory C at each group's matrix in `covariances`, or `None` if one is not positive definite.
///
/// With W = C⁻¹, T = (Rr)ᵀW(Rr). `projection` is the R of that W, if the caller has it.
pub(crate) fn compute_normal_theory_statistic(
    covariances: &[DMatrix<f64>],
    projection: Option<&ResidualProjection>,
    fitter: &mut Fitter,
    discrepancy: &Discrepancy,
    samples: &[Sample],
) -> Option<f64> {
    let precisions: Vec<Precision> =
        covariances.iter().map(Precision::from_covariance).collect::<Result<_, _>>().ok()?;
    let apply_weight = |group: usize, x: &DMatrix<f64>| {
        let layout = samples[group].layout();
        let mut operator = KroneckerOperator::new(layout);
        let mut weighted = DMatrix::zeros(x.nrows(), x.ncols());
        for index in 0..x.ncols() {
            operator.apply_weight(
                layout,
                &precisions[group].matrix,
                column(x, index),
                column_mut(&mut weighted, index),
            );
        }
        weighted * discrepancy.group_weight(group)
    };
    let projection = match projection {
        Some(projection) => projection,
        None => &ResidualProjection::new(fitter, |group, jacobian| Ok(apply_weight(group, jacobian))).ok()?,
    };
    let residuals = project_residuals(projection, samples, &fitter.implied);
    let terms = residuals.iter().enumerate().map(|(group, residuals)| residuals.dot(&apply_weight(group, residuals)));
    Some(discrepancy.total_multiplier() * terms.sum::<f64>())
}

/// Returns T for the C of `covariance`, or `None` if ΔcᵀCΔc is singular.
///
/// The ranges of R and Δ are complementary, so T = (Rr)ᵀ(Ω + ΔMΔᵀ)⁻¹(Rr) for any positive definite M. That needs no
/// basis Δc, and no inverse of C, which is singular with fewer rows than moments.
pub(crate) fn compute_distribution_free_statistic(
    covariance: &ResidualCovariance,
    samples: &[Sample],
    implied: &[Moments],
) -> Option<f64> {
    let mut factor = covariance.form_completed_matrix()?;
    let is_tested = samples.iter().map(Sample::layout).flat_map(|layout| layout.moments().map(|m| layout.is_tested(m)));
    for (index, is_tested) in is_tested.enumerate() {
        if !is_tested {
            isolate_moment(&mut factor, index);
        }
    }
    let diagonal = factor.diagonal();
    cholesky(&mut factor).ok()?;
    if factor.diagonal().iter().zip(&diagonal).any(|(pivot, entry)| pivot * pivot < MIN_PIVOT_RATIO * entry) {
        return None;
    }
    let residuals = project_residuals(covariance.projection, samples, implied);
    let residuals: Vec<f64> = residuals.iter().flatten().copied().collect();
    let mut solution = residuals.clone();
    solve_cholesky(&factor, &mut solution);
    Some(dot(&residuals, &solution))
}
