//! The standardised residuals and the unbiased SRMR of a fit that is derived from other fits.

use nalgebra::DMatrix;

use super::{Fit, Pooling};
use crate::analysis::{ResidualAnalysis, StandardisedResiduals};
use crate::estimation::inference::residuals::UnbiasedIndex;
use crate::model::Border;
use crate::moments::LabelledMatrix;
use crate::numeric::rubin::{compute_between_variance, compute_mean};

/// Pools each residual by Rubin's rules. The tables' standard error of the index grows by the same factor as the root
/// mean variance of the residuals.
pub(super) fn pool_residuals(fit: &Fit, pooling: &Pooling) -> Option<ResidualAnalysis> {
    let tables = pooling.tables().iter().map(Fit::get_residual_analysis).collect::<Option<Vec<_>>>()?;
    let mut groups = tables[0].groups.clone();
    let mut within_sum = 0.0;
    for (group, pooled) in groups.iter_mut().enumerate() {
        let mut within = pooled.values.values.clone();
        for index in 0..within.len() {
            let residuals = || tables.iter().map(|table| &table.groups[group]);
            within[index] = compute_mean(residuals().map(|table| table.standard_errors.values[index].powi(2)));
            let values = residuals().map(|table| table.values.values[index]);
            pooled.values.values[index] = compute_mean(values.clone());
            if within[index] > 0.0 {
                pooled.standard_errors.values[index] = (within[index] + compute_between_variance(values)).sqrt();
            }
        }
        within_sum += within.lower_triangle().sum();
    }
    let total_sum: f64 = groups.iter().map(|group| sum_distinct_squares(&group.standard_errors.values)).sum();
    let variances = tables.iter().filter_map(|table| Some(table.unbiased_srmr.standard_error?.powi(2)));
    Some(summarise_residuals(fit, groups, compute_mean(variances) * total_sum / within_sum))
}

/// Keeps the residuals of the model's own variables. Those of the border are small, so they add to the number of
/// residuals in the index, but hardly to its variance.
pub(super) fn remove_border_residuals(fit: &Fit, bordered: &Fit, border: &Border) -> Option<ResidualAnalysis> {
    let analysis = bordered.get_residual_analysis()?;
    let remove_border = |matrix: &LabelledMatrix| {
        LabelledMatrix::new_square(fit.layout().variables(), border.remove_from_matrix(&matrix.values))
    };
    let groups = analysis.groups.iter().map(|group| StandardisedResiduals {
        values: remove_border(&group.values),
        standard_errors: remove_border(&group.standard_errors),
    });
    let variance = analysis.unbiased_srmr.standard_error.map_or(f64::NAN, |error| error * error);
    Some(summarise_residuals(fit, groups.collect(), variance * count_residuals(bordered) / count_residuals(fit)))
}

fn sum_distinct_squares(matrix: &DMatrix<f64>) -> f64 {
    matrix.lower_triangle().norm_squared()
}

fn count_residuals(fit: &Fit) -> f64 {
    let count_in_group = |layout: &crate::moments::Layout| {
        let variable_count = layout.variables().len();
        (variable_count * (variable_count + 1) / 2 - layout.unobserved_pairs().len()) as f64
    };
    fit.unchecked_statistics().groups.iter().map(|group| count_in_group(&group.layout)).sum()
}

/// Computes the unbiased SRMR of the residuals `groups`. `index_variance` is its sampling variance, or NaN if unknown.
fn summarise_residuals(fit: &Fit, groups: Vec<StandardisedResiduals>, index_variance: f64) -> ResidualAnalysis {
    let sum_of_squares: f64 = groups.iter().map(|group| sum_distinct_squares(&group.values.values)).sum();
    let expected_sum: f64 = groups.iter().map(|group| sum_distinct_squares(&group.standard_errors.values)).sum();
    let residual_count = count_residuals(fit);
    // Maydeu-Olivares's (2017) correction k for the square root solves k = 1 − ak².
    let a = residual_count * index_variance / (2.0 * sum_of_squares);
    let correction = 2.0 / (1.0 + (1.0 + 4.0 * a).sqrt());
    let mut unbiased_srmr = UnbiasedIndex { value: 0.0, standard_error: None };
    if correction > 0.0 {
        unbiased_srmr.value = ((sum_of_squares - expected_sum).max(0.0) / residual_count).sqrt() / correction;
        unbiased_srmr.standard_error = Some(index_variance.sqrt());
    }
    ResidualAnalysis { unbiased_srmr, groups }
}
