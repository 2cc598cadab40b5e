//! The effect size of model misfit, which is the SRMR divided by the items' mean communality, and its thresholds.

use std::collections::HashSet;

use crate::analysis::Fit;
use crate::model::spec::Op;
use crate::moments::FitStatistics;

/// The upper bound of the size in each category of fit, with the category's name.
pub(super) const FIT_CATEGORY_THRESHOLDS: [(f64, &str); 2] = [(0.05, "close"), (0.10, "adequate")];
/// A smaller mean communality is not a meaningful unit.
const MIN_COMMUNALITY: f64 = 0.01;

/// Returns the mean R² of the observed indicators, weighted by the groups' sizes. `None` if the model has none.
pub(super) fn compute_mean_communality(fit: &Fit) -> Option<f64> {
    let variables = fit.statistics()?.groups[0].layout.variables();
    let mut mean = 0.0;
    for group in fit.groups() {
        let loadings = group.parameters().iter().filter(|row| row.term.op == Op::Loading);
        let indicators: HashSet<&str> = loadings.map(|row| row.term.rhs.as_str()).collect();
        let mut r_squared = group.r_squared();
        r_squared.retain(|(name, _)| indicators.contains(name) && variables.iter().any(|variable| variable == name));
        let sum: f64 = r_squared.iter().map(|(_, estimate)| estimate.value.clamp(0.0, 1.0)).sum();
        mean += sum / r_squared.len() as f64 * group.n() as f64 / fit.n() as f64;
    }
    (mean >= MIN_COMMUNALITY).then_some(mean)
}

/// Returns the squared SRMR of the covariances, pooled over the groups.
pub(super) fn compute_squared_srmr(statistics: &FitStatistics) -> f64 {
    let mean_squares = statistics.groups.iter().map(|group| group.sample.compute_mean_square_residual(&group.implied));
    mean_squares.sum::<f64>() / statistics.groups.len() as f64
}
