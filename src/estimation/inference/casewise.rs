//! Cross-products of casewise scores, for the Huber-White sandwich and the Yuan-Bentler scaling.

use std::f64::consts::FRAC_1_SQRT_2;

use nalgebra::DMatrix;

use super::dyad_scores::DyadScores;
use super::{ScoreCovariance, compute_jacobian, compute_scaling, normal_theory};
use crate::base::error::Infeasible;
use crate::base::limits;
use crate::data::sample::columns::centre_rows;
use crate::data::sample::{MahalanobisDistance, Sample, ScoreProducts, SharedTotals};
use crate::estimation::{Discrepancy, Fitter, Gram};
use crate::estimator::{Estimator, isolate_moment};
use crate::model::Derivatives;
use crate::moments::{Moments, Scaling};
use crate::numeric::linalg::{cholesky, dot, into_inverse, multiply, symmetric_product};
use crate::numeric::matrix::{Precision, column, column_mut, reshape};

/// One group's saturated model, conditional on its fixed covariates.
pub(super) struct SaturatedModel {
    /// tr(A⁻¹B), for the observed information A and the scores' cross-product B.
    pub trace: f64,
    /// Only for incomplete data, and only if A was inverted.
    pub matrices: Option<SaturatedMatrices>,
}

pub(super) struct SaturatedMatrices {
    /// The observed information A.
    pub information: DMatrix<f64>,
    /// The sandwich covariance matrix A⁻¹BA⁻¹ of the moments.
    pub gamma: DMatrix<f64>,
    /// The terms of Γ between groups, if they are correlated.
    pub shared: Option<SharedTotals>,
    /// The weight of complete-data ML.
    pub normal_weight: DMatrix<f64>,
}

/// Returns every group's saturated model, or `None` if the data do not determine one of them.
///
/// The cost of inverting A grows as the sixth power of the number of variables, so it is skipped beyond
/// [`limits::ROBUST_FIML_ITEMS`]. The trace is then approximated, as it is if A is singular.
pub(super) fn estimate_saturated(discrepancy: &mut Discrepancy, samples: &[Sample]) -> Option<Vec<SaturatedModel>> {
    let is_within_limit = samples[0].layout().variables().len() <= limits::ROBUST_FIML_ITEMS;
    let inverts_information = !discrepancy.is_normal() && is_within_limit;
    let groups = discrepancy.estimators.iter_mut().zip(samples).map(|(estimator, sample)| {
        let exact = if inverts_information { compute_saturated_from_scores(estimator.as_mut(), sample) } else { None };
        let compute_trace = if sample.design().is_some() { compute_design_trace } else { compute_trace_from_distances };
        exact.or_else(|| Some(SaturatedModel { trace: compute_trace(sample)?, matrices: None }))
    });
    groups.collect()
}

/// Returns tr(A⁻¹B). For complete data a case with the squared Mahalanobis distance d adds (d² − 2d + p)/2 through the
/// covariances and d through the means. The covariates' term is subtracted.
///
/// For incomplete data, each case's term is that of its p observed variables. The sum is compared with its expectation
/// under normality, which is the number of those variables' moments.
fn compute_trace_from_distances(sample: &Sample) -> Option<f64> {
    let mean_weight = f64::from(sample.layout().has_means());
    let term = |MahalanobisDistance { squared: d, variable_count: p }| 0.5 * (d * d - 2.0 * d + p) + mean_weight * d;
    let moment_count = |MahalanobisDistance { variable_count: p, .. }| 0.5 * p * (p + 1.0) + mean_weight * p;
    let mut sum = 0.0;
    let mut expected_sum = 0.0;
    sample.visit_distances(|all, covariates| {
        sum += term(all) - term(covariates);
        expected_sum += moment_count(all) - moment_count(covariates);
    })?;
    if sample.is_complete() {
        return Some(sum / sample.n() as f64);
    }
    Some(sum / expected_sum * sample.layout().tested_count() as f64)
}

/// Returns tr(A⁻¹B) of a complex sample without missing values. In whitened variables y, A is the identity, and a row's
/// scores are y, its products, and (y² − 1)/√2.
fn compute_design_trace(sample: &Sample) -> Option<f64> {
    let cases = sample.cases().filter(|_| sample.is_complete())?;
    let estimates = sample.row_moments()?;
    let layout = sample.layout();
    let p = layout.variables().len();
    // This factor is lower triangular, so the last whitened variables depend on the covariates alone.
    let mut factor = Precision::from_covariance(&estimates.covariance).ok()?.matrix;
    cholesky(&mut factor).ok()?;
    let mut whitened = DMatrix::zeros(sample.n(), p);
    let deviations = centre_rows(cases.rows(), 0..sample.n(), estimates.means.as_slice());
    multiply(&mut whitened, 1.0, &deviations, &factor.lower_triangle(), 0.0);
    let mut trace = 0.0;
    for j in 0..p - layout.fixed_covariates() {
        let size = p - j + usize::from(layout.has_means());
        trace += cases.sum_score_squares(size, |range, scores| {
            reshape(scores, range.len(), size);
            let values = &column(&whitened, j)[range.clone()];
            for i in j..p {
                let factors = values.iter().zip(&column(&whitened, i)[range.clone()]);
                for (score, (a, b)) in column_mut(scores, i - j).iter_mut().zip(factors) {
                    *score = if i == j { (a * b - 1.0) * FRAC_1_SQRT_2 } else { a * b };
                }
            }
            if layout.has_means() {
                column_mut(scores, size - 1).copy_from_slice(values);
            }
            Some(())
        })?;
    }
    Some(trace / sample.n() as f64)
}

/// The scaling of Yuan and Bentler (2000), where `model_trace` is the fitted model's tr(A⁻¹B).
///
/// It is a difference of two estimates, which can be negative. The saturated model's mean factor, which is the true one
/// for elliptical distributions, then replaces it. Clusters have no such common factor.
pub(super) fn compute_yuan_bentler_scaling(
    saturated: &[SaturatedModel],
    samples: &[Sample],
    model_trace: f64,
    df: usize,
) -> Option<Scaling> {
    if df == 0 {
        return None;
    }
    let saturated_trace: f64 = saturated.iter().map(|group| group.trace).sum();
    compute_scaling(saturated_trace - model_trace, None, df).or_else(|| {
        if samples[0].design().is_some() {
            return None;
        }
        let moment_count = samples.iter().map(|sample| sample.layout().tested_count()).sum();
        Some(Scaling { is_fallback: true, ..compute_scaling(saturated_trace, None, moment_count)? })
    })
}

fn compute_saturated_from_scores(estimator: &mut dyn Estimator, sample: &Sample) -> Option<SaturatedModel> {
    let layout = sample.layout();
    let saturated_moments = sample.moments();
    let size = layout.moment_count();
    let mut information = DMatrix::zeros(size, size);
    estimator.curvature(sample, saturated_moments, &DMatrix::identity(size, size), &mut information).ok()?;
    let ScoreProducts { within: products, shared } =
        compute_estimator_score_products(estimator, sample, saturated_moments, None, 1.0)?;

    // Moments that are not estimated drop out of the inverse.
    let untested_indices: Vec<usize> =
        layout.moments().enumerate().filter(|&(_, moment)| !layout.is_tested(moment)).map(|(k, _)| k).collect();
    for &k in &untested_indices {
        isolate_moment(&mut information, k);
    }
    let mut factor = information.clone();
    cholesky(&mut factor).ok()?;
    let mut inverse = into_inverse(factor);
    for &k in &untested_indices {
        inverse[(k, k)] = 0.0;
    }

    let trace = dot(inverse.as_slice(), products.as_slice());
    let precision = if layout.unobserved_pairs().is_empty() {
        Precision::from_covariance(&saturated_moments.covariance).ok()
    } else {
        None
    };
    let matrices = precision.map(|precision| {
        let mut left_product = DMatrix::zeros(size, size);
        let mut gamma = DMatrix::zeros(size, size);
        multiply(&mut left_product, 1.0, &inverse, &products, 0.0);
        symmetric_product(&mut gamma, 1.0, &left_product, &inverse, 0.0);
        SaturatedMatrices {
            information,
            gamma,
            shared: shared.map(|totals| totals.project(1.0, &inverse)),
            normal_weight: normal_theory::form_weight_matrix(layout, &precision.matrix),
        }
    });
    Some(SaturatedModel { trace, matrices })
}

/// Returns the covariance of the scores, to which a group adds its weight times the mean cross-product of its cases'.
pub(super) fn compute_score_products(
    fitter: &mut Fitter,
    discrepancy: &mut Discrepancy,
    samples: &[Sample],
) -> Result<ScoreCovariance, Infeasible> {
    let groups = samples.iter().enumerate().map(|(group, sample)| {
        let group_weight = discrepancy.group_weight(group);
        let size = fitter.information.partition().indices(group).len();
        if discrepancy.info.complete_ml
            && sample.is_complete()
            && let Some(derivatives) = fitter.model.derivatives(&fitter.theta, group)
        {
            return compute_dyad_score_products(sample, &fitter.implied[group], derivatives, size, group_weight);
        }
        let jacobian = compute_jacobian(fitter, group).ok()?;
        compute_estimator_score_products(
            discrepancy.estimators[group].as_mut(),
            sample,
            &fitter.implied[group],
            Some(&jacobian),
            group_weight,
        )
    });
    let groups = groups.collect::<Option<_>>().ok_or(Infeasible)?;
    Ok(ScoreCovariance::new(groups, fitter.information.partition(), fitter.theta.len()))
}

/// Returns `group_weight` times the mean cross-product of the estimator's casewise scores, in the columns of `basis`.
pub(super) fn compute_estimator_score_products(
    estimator: &mut dyn Estimator,
    sample: &Sample,
    implied: &Moments,
    basis: Option<&DMatrix<f64>>,
    group_weight: f64,
) -> Option<ScoreProducts> {
    let size = basis.map_or(sample.layout().moment_count(), DMatrix::ncols);
    sample.cases()?.sum_score_products(size, group_weight / sample.n() as f64, |range, scores| {
        *scores = estimator.case_scores(sample, implied, range, basis)?;
        Some(())
    })
}

/// Returns `group_weight` times the mean cross-product of complete rows' scores in `size` parameters.
pub(super) fn compute_dyad_score_products(
    sample: &Sample,
    implied: &Moments,
    derivatives: &Derivatives,
    size: usize,
    group_weight: f64,
) -> Option<ScoreProducts> {
    let cases = sample.cases()?;
    let precision = Precision::from_covariance(&implied.covariance).ok()?.matrix;
    let centre = if sample.layout().has_means() { &implied.means } else { &sample.row_moments()?.means };
    let mut gram = Gram::default();
    gram.update(&precision, derivatives);
    let mut dyad_scores = DyadScores::new(&gram, derivatives);
    cases.sum_score_products(size, group_weight / cases.count() as f64, |range, scores| {
        reshape(scores, range.len(), size);
        dyad_scores.compute(&centre_rows(cases.rows(), range, centre.as_slice()), scores);
        Some(())
    })
}
