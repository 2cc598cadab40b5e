//! The distribution of the rows' radii, which describes the joint tails. A radius is a squared Mahalanobis distance
//! divided by the number of observed items.

use nalgebra::DMatrix;

use crate::data::sample::columns::split_rows;
use crate::data::sample::incomplete::MarginalNormal;
use crate::numeric::distribution::chi_square_quantile;

/// The number of radii that are kept. With more rows, each represents a run of adjacent ranks.
const MAX_RADII: usize = 1_000;

/// The radius above which a row counts as outlying. The mean radius is 1.
const OUTLYING_RADIUS: f64 = 2.0;

/// The fraction of an outlying row's leverage by which the fit shrinks its radius. Chosen by simulation.
const LEVERAGE_FRACTION: f64 = 0.6;

/// The largest shrinkage that is undone, which doubles a radius.
const MAX_SHRINKAGE: f64 = 0.5;

/// Returns the radius of each row of `residuals` under `covariance`, scaled to a mean of about 1.
pub(super) fn compute_row_radii(residuals: &DMatrix<f64>, covariance: &DMatrix<f64>) -> Option<Vec<f64>> {
    let (row_count, p) = residuals.shape();
    let zero_means = vec![0.0; p];
    let marginal = MarginalNormal::new(covariance, &zero_means, p).ok()?;
    // Each row's squared distance per observed item, and the reciprocal of the number of those items.
    let mut radii: Vec<(f64, f64)> = Vec::with_capacity(row_count);
    for range in split_rows(0..row_count) {
        let block = marginal.compute_residuals(residuals, range).ok()?;
        for (row, distance) in block.compute_distances().into_iter().enumerate() {
            let reciprocal = 1.0 / block.count_observed(row).max(1) as f64;
            radii.push((if block.count_observed(row) == 0 { 1.0 } else { distance.max(0.0) * reciprocal }, reciprocal));
        }
    }
    let mean_radius = radii.iter().map(|(radius, _)| radius).sum::<f64>() / row_count as f64;
    // With k observed items and the relative kurtosis κ, the variance of a radius is κ(1 + 2/k) − 1. An incomplete
    // row's deviation from 1 is shrunk to the variance of a complete one.
    let kurtoses = radii.iter().map(|(radius, reciprocal)| (radius / mean_radius).powi(2) / (1.0 + 2.0 * reciprocal));
    let kurtosis = (kurtoses.sum::<f64>() / row_count as f64).max(1.0);
    let variance = |reciprocal: f64| kurtosis * (1.0 + 2.0 * reciprocal) - 1.0;
    let complete_variance = variance(1.0 / p as f64);
    let shrink = |&(radius, reciprocal): &(f64, f64)| {
        1.0 + (radius / mean_radius - 1.0) * (complete_variance / variance(reciprocal)).sqrt()
    };
    mean_radius.is_normal().then(|| radii.iter().map(shrink).collect())
}

/// Returns the factor that shrinks each row to the largest radius that normal data have, or 1.
///
/// The radii carry the tails that items share. Left in the margins too, those would be drawn as outliers of single
/// items.
pub(super) fn compute_winsorising_scales(radii: &[f64], item_count: usize) -> Vec<f64> {
    let max_radius = chi_square_quantile(1.0 - 1.0 / radii.len() as f64, item_count as f64) / item_count as f64;
    radii.iter().map(|radius| (max_radius / radius).min(1.0).sqrt()).collect()
}

/// Returns at most `MAX_RADII` values with the distribution of `radii`, in ascending order and with a mean of 1.
pub(super) fn summarise_radii(mut radii: Vec<f64>, item_count: usize) -> Vec<f64> {
    // An outlying row pulls the fitted covariances towards itself, so its radius understates the tails.
    let shrinkage_per_radius = LEVERAGE_FRACTION * item_count as f64 / radii.len() as f64;
    for radius in &mut radii {
        *radius /= 1.0 - (shrinkage_per_radius * (*radius - OUTLYING_RADIUS)).clamp(0.0, MAX_SHRINKAGE);
    }
    radii.sort_unstable_by(f64::total_cmp);
    // The root mean square of a run keeps the kurtosis.
    let root_mean_square = |run: &[f64]| (run.iter().map(|x| x * x).sum::<f64>() / run.len() as f64).sqrt();
    let summary: Vec<f64> = split_into_runs(&radii, MAX_RADII).map(root_mean_square).collect();
    let mean = summary.iter().sum::<f64>() / summary.len() as f64;
    summary.iter().map(|radius| radius / mean).collect()
}

/// Splits `values` into at most `max_count` runs of nearly equal length.
pub(super) fn split_into_runs<T>(values: &[T], max_count: usize) -> impl Iterator<Item = &[T]> {
    let count = values.len().min(max_count);
    (0..count).map(move |run| &values[run * values.len() / count..(run + 1) * values.len() / count])
}
