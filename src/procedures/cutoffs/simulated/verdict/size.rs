//! The estimate and confidence interval of the size of a model's misfit.

use serde::{Deserialize, Serialize};

use crate::analysis::Fit;
use crate::fit_index::IndexSet;
use crate::moments::{Family, FitStatistics, Moment, REPRODUCTION_TOLERANCE};
use crate::procedures::cutoffs::Cutoffs;
use crate::procedures::cutoffs::simulated::misfit_scale::{
    FIT_CATEGORY_THRESHOLDS, compute_mean_communality, compute_squared_srmr,
};

/// The 95th percentile of the standard normal distribution.
const CRITICAL_Z: f64 = 1.644_853_626_951_472_2;
/// The sampling variance of a threshold, times the number of rows, between the 10th and 90th percentiles.
const THRESHOLD_VARIANCE: f64 = 2.0;

/// The unbiased SRMR over the items' mean communality. Up to .05 is close fit, and up to .10 adequate.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct MisfitSize {
    /// The estimate.
    pub size: f64,
    /// The lower limit of its 90% confidence interval.
    pub ci_lower: f64,
    /// The upper limit.
    pub ci_upper: f64,
    /// The mean proportion of the items' variance that the model explains, which `size` is divided by.
    pub mean_communality: f64,
    /// The proportion of the squared size that lies in means and thresholds, and not in covariances.
    pub mean_structure_proportion: f64,
}

impl MisfitSize {
    /// Returns the first of close (1) and adequate (2) whose bound the estimate does not exceed.
    pub(super) fn find_level(&self) -> Option<usize> {
        FIT_CATEGORY_THRESHOLDS.iter().position(|&(bound, _)| self.size <= bound).map(|index| index + 1)
    }
}

/// An estimate of the population's squared SRMR, with its 90% limits.
#[derive(Clone, Copy)]
struct SquaredSrmr {
    value: f64,
    lower: f64,
    upper: f64,
}

/// Estimates the size of the misfit of a fit to data. `null_squares` are the squared SRMRs of samples from the model.
pub(super) fn estimate_fitted_size(fit: &Fit, null_squares: &[f64]) -> Option<MisfitSize> {
    estimate_size(fit, 1.0, |observed_square| estimate_from_simulation(observed_square, null_squares))
}

/// Estimates the size of the misfit without simulation, from the standard errors of the residuals.
pub(super) fn estimate_design_size(fit: &Fit) -> Option<MisfitSize> {
    let statistics = fit.statistics()?;
    let mut design_effect = fit.sampling_design().map_or(1.0, |design| statistics.n() as f64 / design.effective_size);
    if let (Family::Likelihood, Some(scaling)) = (statistics.family, statistics.test.scaling) {
        design_effect = design_effect.max(scaling.factor);
    }
    design_effect *= fit.pooling().map_or(1.0, |pooling| 1.0 + pooling.test().ariv);
    estimate_size(fit, design_effect, |observed_square| {
        let groups = &fit.get_residual_analysis()?.groups;
        let p = fit.layout().variables().len();
        let sum: f64 = groups.iter().map(|group| group.standard_errors.values.lower_triangle().norm_squared()).sum();
        let mean = sum / (groups.len() * p * (p + 1) / 2) as f64;
        // The squared SRMR is taken to be as variable, relative to its mean, as the statistic of exact fit.
        let studentised = fit.unrotated().get_studentised_statistic();
        let df = studentised.map_or(statistics.test.df as f64, |test| test.trace.powi(2) / test.squared_trace);
        estimate_from_null_moments(observed_square, mean, 2.0 * mean * mean / df)
    })
}

/// `design_effect` multiplies the sampling variance of a mean. `estimate_otherwise` receives the observed squared SRMR
/// where the unbiased SRMR has no interval.
fn estimate_size(
    fit: &Fit,
    design_effect: f64,
    estimate_otherwise: impl FnOnce(f64) -> Option<SquaredSrmr>,
) -> Option<MisfitSize> {
    let statistics = fit.statistics()?;
    let communality = compute_mean_communality(fit)?;
    let observed_square = compute_squared_srmr(statistics);
    let closed_form = fit.get_residual_analysis().and_then(|analysis| {
        // At 0 the published standard error is unstable.
        let index = Some(analysis.unbiased_srmr).filter(|index| index.value > 0.0)?;
        let (lower, upper) = index.interval()?;
        let mut squared = SquaredSrmr { value: index.value.powi(2), lower: lower.powi(2), upper: upper.powi(2) };
        if lower == 0.0 {
            // The published interval is symmetric in the root, which makes its upper limit too low near 0.
            let margin = CRITICAL_Z * 2.0 * observed_square.sqrt() * index.standard_error?;
            squared.upper = squared.upper.max(squared.value + margin);
        }
        Some(squared)
    });
    let mean_structure = estimate_mean_structure_square(statistics, communality, design_effect);
    let covariances = closed_form.or_else(|| estimate_otherwise(observed_square))?;
    Some(scale_by_communality(covariances, mean_structure, communality))
}

/// Estimates the size of the misfit of a published model from its SRMR or, without one, its RMSEA.
pub(super) fn estimate_published_size(
    fit: &Fit,
    srmr: Option<f64>,
    null_squares: &[f64],
    cutoffs: &Cutoffs,
    indices: Option<&IndexSet>,
) -> Option<MisfitSize> {
    let communality = compute_mean_communality(fit)?;
    let estimate = srmr.and_then(|srmr| estimate_from_simulation(srmr * srmr, null_squares)).or_else(|| {
        // The size is proportional to the RMSEA for misfit of one kind, which is taken to be that of the highest level.
        let misfit = cutoffs.levels.iter().skip(1).rev().find_map(|level| level.misfit)?;
        let square = |rmsea: Option<f64>| Some((rmsea? * communality * misfit.size? / misfit.rmsea).powi(2));
        let indices = indices?;
        Some(SquaredSrmr {
            value: square(indices.rmsea)?,
            lower: square(indices.rmsea_ci_lower)?,
            upper: square(indices.rmsea_ci_upper)?,
        })
    })?;
    Some(scale_by_communality(estimate, 0.0, communality)).filter(|misfit| misfit.size.is_finite())
}

/// Estimates the size of the misfit from an `observed_square` of the SRMR, and those of samples from the model.
pub(super) fn estimate_size_from_simulation(
    observed_square: f64,
    null_squares: &[f64],
    communality: f64,
) -> Option<MisfitSize> {
    Some(scale_by_communality(estimate_from_simulation(observed_square, null_squares)?, 0.0, communality))
}

fn scale_by_communality(covariances: SquaredSrmr, mean_structure: f64, communality: f64) -> MisfitSize {
    let scale = |square: f64| (square.max(0.0) + mean_structure).sqrt() / communality;
    let total = covariances.value.max(0.0) + mean_structure;
    MisfitSize {
        size: scale(covariances.value),
        ci_lower: scale(covariances.lower),
        ci_upper: scale(covariances.upper),
        mean_communality: communality,
        mean_structure_proportion: if total > 0.0 { mean_structure / total } else { 0.0 },
    }
}

/// Estimates the population's squared SRMR, with its bias and variance from the samples of level 0.
fn estimate_from_simulation(observed: f64, null_squares: &[f64]) -> Option<SquaredSrmr> {
    let count = null_squares.len() as f64;
    let mean = null_squares.iter().sum::<f64>() / count;
    let variance = null_squares.iter().map(|square| (square - mean).powi(2)).sum::<f64>() / (count - 1.0);
    estimate_from_null_moments(observed, mean, variance)
}

/// Estimates the population's squared SRMR from the `mean` and `variance` of the `observed` one under exact fit.
///
/// A sum of squares whose central part has the mean m and the variance v, and whose noncentrality is λ, has the mean
/// m + λ and a variance of about v(1 + 2λ/m).
fn estimate_from_null_moments(observed: f64, mean: f64, variance: f64) -> Option<SquaredSrmr> {
    let value = (observed - mean).max(0.0);
    let margin = CRITICAL_Z * (variance * (1.0 + 2.0 * value / mean)).sqrt();
    margin.is_finite().then_some(SquaredSrmr { value, lower: value - margin, upper: value + margin })
}

/// Estimates the contribution of restricted means and thresholds to the squared SRMR, beyond their sampling variance.
///
/// Each item counts as one residual, as it does in the usual SRMR. The variance of a mean's residual is about that of
/// the item's unique part over n.
fn estimate_mean_structure_square(statistics: &FitStatistics, communality: f64, design_effect: f64) -> f64 {
    let mut excess = 0.0;
    let mut covariance_count = 0;
    for group in &statistics.groups {
        let p = group.layout.variables().len();
        covariance_count += p * (p + 1) / 2;
        for moment in group.layout.moments() {
            let (item, weight, variance) = match moment {
                Moment::Mean(item) => (item, 1.0, 1.0),
                Moment::Threshold { variable, .. } => {
                    (variable, 1.0 / group.layout.threshold_counts()[variable] as f64, THRESHOLD_VARIANCE)
                }
                _ => continue,
            };
            let residual =
                (group.sample[moment] - group.implied[moment]) / group.sample.covariance[(item, item)].sqrt();
            if residual.abs() > REPRODUCTION_TOLERANCE {
                excess += weight * (residual * residual - design_effect * (variance - communality) / group.n as f64);
            }
        }
    }
    excess.max(0.0) / covariance_count as f64
}
