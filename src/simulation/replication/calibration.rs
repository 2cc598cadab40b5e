//! Calibration of a [`RefitPlan`], which lowers the cost of a replication enough to allow thousands of them.
//!
//! The scaling factors of robust ML cost many times the refit, and vary little between samples with the same
//! Mahalanobis distances. They are therefore averaged over a few samples from the model, and then held fixed.

use std::ops::ControlFlow;

use super::corrections::{FixedCorrections, ScalingFactors};
use super::{RefitPlan, ReplicationTemplate, Replicator, SamplingOptions};
use crate::analysis::OutputLevel;
use crate::base::error::Result;
use crate::base::parallel::collect_jobs;
use crate::base::rng::create_rng;
use crate::moments::{FitStatistics, Moments};

/// The maximum number of samples whose scaling factors are averaged.
const MAX_CALIBRATION_SAMPLES: usize = 50;
/// The budget of those samples, in multiplications.
const MAX_CALIBRATION_MULTIPLICATIONS: f64 = 4e9;
/// The number of samples over which the chi-square is averaged if samples keep only their moments.
const MOMENT_CALIBRATION_SAMPLES: usize = 400;
/// The minimum number of rows that are drawn in place of a larger group's, to save time.
const MIN_SUBSTITUTE_ROWS: f64 = 1_000.0;

impl RefitPlan {
    /// Plans the replications of `template`, whose model is true in `population`.
    pub fn new(template: &ReplicationTemplate, population: &[Moments], copies_shape: bool, seed: u64) -> Result<Self> {
        let mut options = SamplingOptions { copies_shape, ..template.default_options() };
        if !template.is_maximum_likelihood() {
            return Ok(Self::uncalibrated(options, OutputLevel::Tests));
        }
        let statistics = template.fit().unchecked_statistics();
        let observed = FixedCorrections::from_statistics(statistics);
        let calibration_options = options;
        options.requires_rows = false;
        options.max_rows = choose_max_rows(template, copies_shape);
        let corrections = match (observed.model.scaling.or(observed.model.corrected), options.max_rows) {
            (None, _) => observed,
            (Some(_), None) => average_scaling_factors(template, population, calibration_options, observed, seed)?,
            (Some(_), Some(_)) => match_mean_statistic(template, population, options, observed, seed)?,
        };
        Ok(Self { options, corrections: Some(corrections), output: OutputLevel::UncorrectedTests })
    }
}

/// Returns the small-sample correction c of N, for which the ML chi-square has a mean of about df·N/(N − c) (Yuan, Tian
/// and Yanagihara, 2015).
pub(crate) fn compute_row_deficit(statistics: &FitStatistics) -> f64 {
    let variable_count = statistics.groups[0].layout.variables().len();
    statistics.groups.len() as f64 * (2.381 + 0.361 * variable_count as f64) + 0.006 * statistics.free_parameters as f64
}

/// Returns the number of rows that can substitute for each larger group, if that saves much.
///
/// It is the size at which the small-sample bias of the statistic is a quarter of its standard deviation.
fn choose_max_rows(template: &ReplicationTemplate, copies_shape: bool) -> Option<usize> {
    let statistics = template.fit().unchecked_statistics();
    let is_complete = template.fit().groups().iter().all(|group| group.coverage().is_none());
    let is_eligible = statistics
        .groups
        .iter()
        .all(|group| group.layout.fixed_covariates() == 0 && group.layout.unobserved_pairs().is_empty());
    // The unscaled statistic of incomplete data does not follow from moments.
    if !is_eligible || (is_complete && !copies_shape) || (!is_complete && statistics.test.scaling.is_none()) {
        return None;
    }
    let sample_size_correction = compute_row_deficit(statistics) / statistics.groups.len() as f64;
    let max_rows =
        (4.0 * sample_size_correction * (0.5 * statistics.test.df as f64).sqrt()).max(MIN_SUBSTITUTE_ROWS) as usize;
    let drawn_count: usize = statistics.groups.iter().map(|group| group.n.min(max_rows)).sum();
    (2 * statistics.n() > 3 * drawn_count).then_some(max_rows)
}

/// Refits `count` samples from `population`, and returns the value that `extract` takes from each converged refit.
fn simulate_values<T: Send>(
    template: &ReplicationTemplate,
    population: &[Moments],
    plan: RefitPlan,
    count: usize,
    seed: u64,
    extract: impl Fn(&FitStatistics) -> T + Sync,
) -> Result<Vec<T>> {
    let sampler = template.create_sampler(population, plan.options)?;
    let (values, _) = collect_jobs(
        count,
        || Replicator::new(template, sampler.clone(), plan).ok(),
        |replicator, number| {
            let mut rng = create_rng(seed, b"calibrat", 0, number as u64);
            replicator.as_mut()?.replicate(&mut rng).ok()?.statistics().map(&extract)
        },
        &mut |_| ControlFlow::Continue(()),
    );
    Ok(values.into_iter().flatten().collect())
}

fn average_scaling_factors(
    template: &ReplicationTemplate,
    population: &[Moments],
    options: SamplingOptions,
    observed: FixedCorrections,
    seed: u64,
) -> Result<FixedCorrections> {
    let fit = template.fit();
    let mut cost = 0.0;
    for (index, (group, group_fit)) in fit.unchecked_statistics().groups.iter().zip(fit.groups()).enumerate() {
        // The corrections of incomplete data, and those of MLM, form matrices of moments by moments.
        let uses_moments = group_fit.coverage().is_some() || fit.method() == Some(crate::analysis::Method::Mlm);
        let parameter_count = template.prepared().model.group_parameters(index).len();
        let size = if uses_moments { group.layout.moment_count() } else { parameter_count } as f64;
        cost += size * size * (4.0 * size + group.n as f64);
    }
    let count = ((MAX_CALIBRATION_MULTIPLICATIONS / cost) as usize).min(MAX_CALIBRATION_SAMPLES);
    let simulated = simulate_values(
        template,
        population,
        RefitPlan::uncalibrated(options, OutputLevel::Tests),
        count,
        seed,
        FixedCorrections::from_statistics,
    )?;
    let models: Vec<ScalingFactors> = simulated.iter().map(|corrections| corrections.model).collect();
    let baselines: Vec<ScalingFactors> = simulated.iter().filter_map(|corrections| corrections.baseline).collect();
    Ok(FixedCorrections {
        model: observed.model.average(&models),
        baseline: observed.baseline.map(|scaling_factors| scaling_factors.average(&baselines)),
    })
}

/// Chooses the scaling factor that gives the chi-square its expected mean, for samples without rows to compute one from.
fn match_mean_statistic(
    template: &ReplicationTemplate,
    population: &[Moments],
    options: SamplingOptions,
    observed: FixedCorrections,
    seed: u64,
) -> Result<FixedCorrections> {
    let values = simulate_values(
        template,
        population,
        RefitPlan::uncalibrated(options, OutputLevel::Estimates),
        MOMENT_CALIBRATION_SAMPLES,
        seed,
        |statistics| statistics.test.statistic,
    )?;
    let statistics = template.fit().unchecked_statistics();
    let expected = statistics.test.df as f64 / (1.0 - compute_row_deficit(statistics) / statistics.n() as f64);
    let factor = values.iter().sum::<f64>() / values.len() as f64 / expected;
    let simulated = factor.is_normal().then_some(ScalingFactors { scaling: Some(factor), corrected: Some(factor) });
    Ok(FixedCorrections { model: observed.model.average(simulated.as_slice()), ..observed })
}
