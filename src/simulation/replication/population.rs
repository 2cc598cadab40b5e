//! Converts a fitted model to a population to simulate from, and fits a model to a population's exact moments.
//! *Deflation* shrinks the fitted correlations, which overfitting inflates in small samples.

use nalgebra::DMatrix;

use crate::analysis::Prepared;
use crate::data::sample::Sample;
use crate::estimation::{Discrepancy, Fitter, OptimizerOptions};
use crate::estimator::{Estimator, MaximumLikelihood};
use crate::moments::{FitStatistics, GroupStatistics, Layout, Moments};
use crate::numeric::distribution::find_increasing_root;
use crate::numeric::linalg::cholesky;

/// No deflation is applied if overfitting explains at most this proportion of −N ln|P|, for the fitted correlations P.
const MAX_IGNORED_INFLATION: f64 = 0.03;
/// The upper bound of that proportion. Above it, the data are too uninformative for further deflation.
const MAX_INFLATION: f64 = 0.5;
/// A discrepancy below this is the optimiser's error in an exact fit.
const EXACT_FIT_TOLERANCE: f64 = 1e-7;

/// Returns the model's implied moments, with the common part of each variance multiplied by `deflation`.
pub(crate) fn deflate_implied(statistics: &FitStatistics, deflation: f64) -> Vec<Moments> {
    let deflate_group = |group: &GroupStatistics| {
        let mut moments = group.implied.clone();
        deflate_covariance(&mut moments.covariance, group.layout.fixed_covariates(), deflation);
        moments
    };
    statistics.groups.iter().map(deflate_group).collect()
}

fn deflate_covariance(covariance: &mut DMatrix<f64>, fixed_covariates: usize, deflation: f64) {
    let p = covariance.nrows();
    let scales: Vec<f64> = (0..p).map(|i| if i + fixed_covariates < p { deflation.sqrt() } else { 1.0 }).collect();
    for (j, column) in covariance.as_mut_slice().chunks_exact_mut(p).enumerate() {
        let variance = column[j];
        for (value, scale) in column.iter_mut().zip(&scales) {
            *value *= scale * scales[j];
        }
        column[j] = variance;
    }
}

/// Returns the factor that removes the overfitted part of the fitted correlations, or `None` if it is negligible.
///
/// The sphericity statistic of a correlation matrix P is −N ln|P|. Each parameter beyond the baseline's adds about 1 to the
/// fitted matrix's. Samples from that matrix would add it a second time, and so have too large a baseline chi-square
/// and too small residuals: with 60 items, 6 factors and 100 cases, CFI and SRMR can reject 18% of true models.
pub(crate) fn compute_deflation(prepared: &Prepared, statistics: &FitStatistics) -> Option<f64> {
    let compute_sphericity = |deflation: f64| -> f64 {
        let compute_group_sphericity = |group: &GroupStatistics| {
            let mut covariance = group.implied.covariance.clone();
            let log_variance_sum: f64 = covariance.diagonal().iter().map(|variance| variance.ln()).sum();
            deflate_covariance(&mut covariance, group.layout.fixed_covariates(), deflation);
            group.n as f64 * (log_variance_sum - cholesky(&mut covariance).unwrap_or(f64::NAN))
        };
        statistics.groups.iter().map(compute_group_sphericity).sum()
    };
    let fitted_sphericity = compute_sphericity(1.0);
    let extra_parameter_count = statistics.baseline?.df.saturating_sub(statistics.test.df) as f64;
    let inflation = Some(extra_parameter_count / fitted_sphericity)
        .filter(|&ratio| ratio > MAX_IGNORED_INFLATION)?
        .min(MAX_INFLATION);
    let excess = |deflation: f64| compute_sphericity(deflation.min(1.0)) - (1.0 - inflation) * fitted_sphericity;
    let deflation = find_increasing_root(excess, 1.0 - 0.5 * inflation, 0.25 * inflation, 0.0);
    // Fixed values and equalities can keep a model from fitting the deflated correlations.
    let still_fits = || {
        let population = deflate_implied(statistics, deflation);
        fit_population(prepared, &population, 1).is_some_and(|fit| fit.discrepancy < EXACT_FIT_TOLERANCE)
    };
    (deflation > 0.0 && (prepared.is_unrestricted_efa() || still_fits())).then_some(deflation)
}

/// The misfit of a model in a population.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct PopulationFit {
    /// F₀, the minimum of the maximum-likelihood discrepancy.
    pub discrepancy: f64,
    /// The SRMR of the covariances, pooled over the groups.
    pub srmr: f64,
}

/// Returns a sample like `template` that has the exact `moments` of a population.
///
/// With `keeps_weights` it retains the data from which least squares computes its weights. Otherwise it has only
/// moments, and is `None` if they are invalid.
pub(crate) fn create_population_sample(template: &Sample, moments: Moments, keeps_weights: bool) -> Option<Sample> {
    if let Some(data) = template.two_level() {
        return Sample::from_level_moments(
            template.layout().clone(),
            &moments,
            &data.cluster_sizes,
            template.owned_label(),
        )
        .ok();
    }
    if keeps_weights {
        return Some(template.with_moments(moments));
    }
    let mut sample = template.clone();
    sample.replace_moments(|target| target.copy_from(&moments)).ok()?;
    Some(sample)
}

/// Fits the model to `population`, with `starts` extraction starts.
///
/// An ordinal model is fitted with the observed weights and judged by the correlations of the latent responses, as its
/// robust RMSEA is.
pub(crate) fn fit_population(prepared: &Prepared, population: &[Moments], starts: usize) -> Option<PopulationFit> {
    let analysis = prepared.analysis();
    let settings = &analysis.settings;
    let is_ordinal = prepared.samples()[0].layout().is_ordinal();
    let groups = prepared.samples().iter().zip(population);
    let samples: Vec<Sample> = groups
        .map(|(template, moments)| create_population_sample(template, moments.clone(), is_ordinal))
        .collect::<Option<_>>()?;
    let estimator = if is_ordinal { analysis.create_estimator() } else { Box::new(MaximumLikelihood::default()) };
    let mut discrepancy = Discrepancy::new(estimator.as_ref(), samples.len(), settings.convention);
    discrepancy.bind(&samples).ok()?;
    let mut fitter = Fitter::new(prepared.model.fork());
    fitter
        .fit(&mut discrepancy, &samples, OptimizerOptions::quick(starts, settings.seed))
        .ok()
        .filter(|convergence| convergence.converged)?;
    let compute_group_discrepancy = |(group, sample): (usize, &Sample)| {
        let value = if is_ordinal {
            compute_latent_discrepancy(sample, &fitter.implied[group])?
        } else {
            fitter.discrepancies[group]
        };
        Some(discrepancy.group_weight(group) * value.max(0.0))
    };
    let discrepancy = samples.iter().enumerate().map(compute_group_discrepancy).sum::<Option<f64>>()?;
    let mean_squares =
        population.iter().zip(&fitter.implied).map(|(group, implied)| group.compute_mean_square_residual(implied));
    Some(PopulationFit { discrepancy, srmr: (mean_squares.sum::<f64>() / population.len() as f64).sqrt() })
}

/// Returns the ML discrepancy between the covariance matrices of the latent responses.
fn compute_latent_discrepancy(population: &Sample, fitted: &Moments) -> Option<f64> {
    let [population_moments, fitted] =
        [population.moments(), fitted].map(|moments| Moments::from_covariance(moments.covariance.clone()));
    let sample =
        Sample::from_moments(Layout::new(population.layout().variables()), population_moments, population.n()).ok()?;
    let mut estimator = MaximumLikelihood::default();
    estimator.bind(&sample).ok()?;
    estimator.evaluate(&sample, &fitted, None).ok()
}
