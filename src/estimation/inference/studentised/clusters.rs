//! The studentised statistic of a complex sample, from the weighted totals of its clusters.
//!
//! The kernel h of the parent module is formed for pairs of clusters, and centred within strata. With ordinal items the
//! influences on the moments replace the scores, and the estimator's weight replaces A⁻¹.

use std::ops::Range;

use nalgebra::DMatrix;

use super::moment_space::divide_by_information;
use crate::data::sample::{Sample, VarianceUnits, collect_designs, sum_by_key};
use crate::estimation::inference::{Bread, compute_cross_product, compute_jacobian};
use crate::estimation::{Discrepancy, Fitter};
use crate::estimator::{MaximumLikelihood, compute_row_scores};
use crate::moments::exact_fit::StudentisedStatistic;
use crate::numeric::linalg::symmetric_transposed_product;
use crate::numeric::matrix::add_rows;

/// The number of units from which a stratum has an unbiased estimate of its own term of tr((UΓ)²).
const MIN_UNITS_FOR_SQUARE: usize = 4;

/// Computes the statistic at the estimates in `fitter`. Returns `None` without a sampling design, or with too few
/// clusters for a positive variance.
pub(crate) fn compute_cluster_statistic(
    fitter: &mut Fitter,
    discrepancy: &mut Discrepancy,
    samples: &[Sample],
) -> Option<StudentisedStatistic> {
    let units = VarianceUnits::new(&collect_designs(samples)?);
    let mut kernel = compute_kernel(fitter, discrepancy, samples, &units)?;
    // Influences sum to 0, so the kernel of ordinal items gives only the moments of the estimator's own statistic.
    let is_ordinal = samples[0].layout().is_ordinal();
    let statistic = if is_ordinal { discrepancy.compute_statistic(&fitter.discrepancies) } else { kernel.sum() };
    centre_columns(&mut kernel, &units);
    kernel.transpose_mut();
    centre_columns(&mut kernel, &units);
    StudentisedStatistic::new(statistic, kernel.trace(), estimate_squared_trace(&kernel, &units.strata))
}

/// Returns h for each pair of `units`.
fn compute_kernel(
    fitter: &mut Fitter,
    discrepancy: &mut Discrepancy,
    samples: &[Sample],
    units: &VarianceUnits,
) -> Option<DMatrix<f64>> {
    let unit_count = units.sizes.len();
    let mut kernel = DMatrix::zeros(unit_count, unit_count);
    let mut scores = DMatrix::zeros(fitter.theta.len(), unit_count);
    let mut information = Vec::new();
    for (group, (sample, keys)) in samples.iter().zip(&units.keys).enumerate() {
        let layout = sample.layout();
        let mut derivatives = compute_jacobian(fitter, group).ok()?;
        let implied = &fitter.implied[group];
        let totals = sum_by_key(keys, unit_count, sample.weights(), layout.moment_count(), &mut |range, block| {
            *block = if layout.is_ordinal() {
                sample.influence(range)?
            } else {
                let means = if layout.has_means() { &implied.means } else { &sample.row_moments()?.means };
                compute_row_scores(layout, &implied.covariance, means.as_slice(), sample.rows()?, range, None)?
            };
            Some(())
        })?;
        if !layout.is_ordinal() {
            derivatives = MaximumLikelihood::compute_score_derivatives(sample, implied, &derivatives)?;
        }
        let mut apply_weight = |x: &DMatrix<f64>| match layout.is_ordinal() {
            true => discrepancy.apply_weight(group, sample, implied, x).ok(),
            false => Some(divide_by_information(layout, &implied.covariance, x)),
        };
        let n = sample.n() as f64;
        let weighted = apply_weight(&derivatives)?;
        symmetric_transposed_product(&mut kernel, n.recip(), &totals, &apply_weight(&totals)?, 1.0);
        let indices = fitter.information.partition().indices(group);
        add_rows(&mut scores, indices, 1.0, &compute_cross_product(1.0, &weighted, &totals));
        information.push(compute_cross_product(n, &derivatives, &weighted));
    }
    let inverse = Bread::new(fitter, Some(&information)).ok()?.inverse;
    symmetric_transposed_product(&mut kernel, -1.0, &scores, &inverse.multiply(&scores), 1.0);
    Some(kernel)
}

/// Subtracts from each unit's column its clusters' share of the stratum's total, and corrects for the variance that this
/// removes. With one cluster in each of n units, that correction is n/(n − 1).
fn centre_columns(kernel: &mut DMatrix<f64>, units: &VarianceUnits) {
    for stratum in &units.strata {
        let sizes = &units.sizes[stratum.clone()];
        let cluster_count = sizes.iter().sum::<usize>() as f64;
        let proportions = || sizes.iter().map(|&size| size as f64 / cluster_count);
        let scale = (1.0 - proportions().map(|proportion| proportion * proportion).sum::<f64>()).sqrt().recip();
        let total = kernel.columns_range(stratum.clone()).column_sum();
        for (unit, proportion) in stratum.clone().zip(proportions()) {
            kernel.column_mut(unit).axpy(-scale * proportion, &total, scale);
        }
    }
}

/// Estimates half the variance of the statistic minus the trace of the centred `kernel`.
///
/// Squared entries of different strata are unbiased for their terms. Within a stratum the estimator is that of Himeno
/// and Yamada (2014), times n/(n − 1) for the error of the trace. Smaller strata are assumed to be like the rest.
fn estimate_squared_trace(kernel: &DMatrix<f64>, strata: &[Range<usize>]) -> f64 {
    let squared_mean = kernel.trace().powi(2);
    let mut squares = kernel.norm_squared();
    let mut covered_squared_mean = squared_mean;
    for stratum in strata {
        let block = kernel.view_range(stratum.clone(), stratum.clone());
        let block_squares = block.norm_squared();
        let block_squared_mean = block.trace().powi(2);
        squares -= block_squares;
        if stratum.len() < MIN_UNITS_FOR_SQUARE {
            covered_squared_mean -= block_squared_mean;
            continue;
        }
        let n = stratum.len() as f64;
        let diagonal_term = n / (n - 2.0) * block.diagonal().norm_squared();
        squares +=
            (n - 1.0) / (n - 3.0) * (block_squares - diagonal_term + block_squared_mean / ((n - 1.0) * (n - 2.0)));
    }
    let has_estimate = strata.len() > 1 || kernel.nrows() >= MIN_UNITS_FOR_SQUARE;
    if has_estimate { squares / covered_squared_mean * squared_mean } else { 0.0 }
}
