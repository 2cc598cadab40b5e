//! The fit of a model to the population's exact moments. Its estimates are the pseudo-true values: the limits of the
//! sample estimates as the sample size grows.

use std::sync::Arc;

use nalgebra::{DMatrix, DVector};

use super::Misfit;
use super::generator::SampleView;
use crate::analysis::{Method, Prepared, Workspace};
use crate::data::sample::SampleSet;
use crate::estimation::OptimizerOptions;
use crate::fit_index::{Cfi, FitIndex, Rmsea, Srmr};
use crate::moments::{CovariateRegression, Family, FitStatistics, Layout, Moments};
use crate::simulation::{Population, PopulationGroup, PopulationSampler, create_population_sample};

/// A population's symmetries give its discrepancy more stationary points than a sample's, so it needs several starts.
const EXTRACTION_STARTS: usize = 5;
/// A discrepancy below this is the optimiser's error in an exact fit.
const EXACT_FIT_TOLERANCE: f64 = 1e-8;
/// The sample size at which a fit index equals its population value, to rounding.
const ASYMPTOTIC_SAMPLE_SIZE: usize = usize::MAX >> 2;

/// A compiled model together with the population that it is fitted to.
#[derive(Clone, Copy)]
pub(super) struct ModelContext<'a> {
    pub prepared: &'a Prepared,
    pub view: &'a SampleView,
    pub population: &'a Population,
    /// Each group's sampler, which holds the covariance matrix that its last sample was drawn from.
    pub samplers: &'a [PopulationSampler],
}

impl ModelContext<'_> {
    /// Returns a workspace for fits to exact moments.
    pub fn create_population_workspace(&self) -> Workspace {
        let analysis = self.prepared.analysis();
        // MLM and MLR have the estimates of ML, and their corrections require rows.
        let prepared = match analysis.settings.method {
            Some(Method::Mlm | Method::Mlr) => self.prepared.with_analysis(analysis.clone().method(Method::Ml)),
            _ => self.prepared.clone(),
        };
        Workspace::new(prepared, OptimizerOptions::thorough(EXTRACTION_STARTS, analysis.settings.seed))
    }

    /// Returns the exact moments as the model's samples, or `None` if its ordered items do not have the population's
    /// categories.
    pub fn create_population_samples(&self) -> Option<Arc<SampleSet>> {
        let keeps_weights = self.prepared.analysis().create_estimator().info().family != Family::Likelihood;
        let mut samples = Vec::new();
        for ((template, group), sampler) in self.view.templates.iter().zip(self.population.groups()).zip(self.samplers)
        {
            let moments =
                compute_population_moments(template.layout(), &self.view.columns, group, sampler.covariance())?;
            samples.push(create_population_sample(template, moments, keeps_weights)?);
        }
        Some(Arc::new(SampleSet { samples, diagnostics: Vec::new(), source_rows: Vec::new() }))
    }

    /// Returns the model's misfit in the population, or `None` if it cannot be fitted to it.
    pub fn compute_misfit(&self) -> Option<Misfit> {
        let sample_set = self.create_population_samples()?;
        let mut workspace = self.create_population_workspace();
        let mut statistics = workspace.refit(&sample_set.samples).ok()?.statistics()?.clone();
        let multiplier = workspace.discrepancy.total_multiplier();
        let discrepancy = statistics.test.statistic / multiplier;
        if discrepancy < EXACT_FIT_TOLERANCE {
            let rmsea = (statistics.test.df > 0).then_some(0.0);
            return Some(Misfit { discrepancy: 0.0, rmsea, cfi: Some(1.0), srmr: Some(0.0) });
        }
        scale_to_asymptotic_size(&mut statistics, multiplier);
        Some(Misfit {
            discrepancy,
            rmsea: Rmsea.compute(&statistics),
            cfi: Cfi.compute(&statistics),
            srmr: Srmr.compute(&statistics),
        })
    }
}

/// Returns the moments given any covariates that are conditioned on, with ordinal items at mean 0 and variance 1.
fn compute_population_moments(
    layout: &Layout,
    columns: &[usize],
    group: &PopulationGroup,
    covariance: &DMatrix<f64>,
) -> Option<Moments> {
    let items = &columns[..layout.variables().len()];
    let mut joint = Moments::from_covariance(covariance.select_rows(columns).select_columns(columns));
    joint.means = group.means().select_rows(columns);
    let CovariateRegression { intercepts: mut means, mut slopes, residual_covariance: mut residual } =
        joint.regress_on_covariates(columns.len() - items.len())?;
    let mut thresholds = Vec::new();
    for (i, &count) in layout.threshold_counts().iter().enumerate().filter(|&(_, &count)| count > 0) {
        let item_thresholds = group.compute_thresholds(items[i]);
        let residual_sd = residual[(i, i)].sqrt();
        if item_thresholds.len() != count {
            return None;
        }
        thresholds.extend(item_thresholds.iter().map(|threshold| (threshold - means[i]) / residual_sd));
        slopes.row_mut(i).unscale_mut(residual_sd);
        residual.row_mut(i).unscale_mut(residual_sd);
        residual.column_mut(i).unscale_mut(residual_sd);
        means[i] = 0.0;
        residual[(i, i)] = 1.0;
    }
    let means = if layout.has_means() { means } else { DVector::zeros(0) };
    Some(Moments { covariance: residual, means, thresholds: thresholds.into(), slopes })
}

/// Enlarges the groups to [`ASYMPTOTIC_SAMPLE_SIZE`] in total. Each test statistic is `multiplier` times a discrepancy.
fn scale_to_asymptotic_size(statistics: &mut FitStatistics, multiplier: f64) {
    let size_factor = ASYMPTOTIC_SAMPLE_SIZE / statistics.n();
    for group in &mut statistics.groups {
        group.n *= size_factor;
    }
    let statistic_factor = statistics.n() as f64 / multiplier;
    for test in std::iter::once(&mut statistics.test).chain(&mut statistics.baseline) {
        test.statistic *= statistic_factor;
        if let Some(corrected) = &mut test.corrected {
            corrected.statistic *= statistic_factor;
        }
    }
}
