//! Starting values for intercepts, factor means and thresholds, given those of all other parameters.

use nalgebra::{DMatrix, DVector};

use super::PartialStartValues;
use crate::data::sample::Sample;
use crate::model::parameter_table::{ParameterTable, RamEntry, TableRow};
use crate::model::ram::group::GroupModel;

/// Assigns the starting intercepts, factor means and thresholds of one group. The implied means are linear in the
/// intercepts, so weighted least squares gives the best match to the sample means.
pub(super) fn assign_means_and_thresholds(
    table: &ParameterTable,
    group_index: usize,
    group: &mut GroupModel,
    sample: &Sample,
    values: &mut PartialStartValues,
) {
    let rows = &table.groups[group_index];
    let moments = sample.moments();
    if !sample.layout().has_means() || group.set_theta(rows, values.theta).is_err() {
        return;
    }
    let unassigned_intercepts: Vec<(&TableRow, usize)> = (rows.iter())
        .filter_map(|row| match row.entry {
            RamEntry::Intercept(variable) => values.unassigned_index(row).map(|_| (row, variable)),
            _ => None,
        })
        .collect();
    let p = table.observed_count();
    let matrices = &group.matrices;
    let weights = moments.covariance.map_diagonal(|variance| variance.sqrt().recip());
    let mut design = DMatrix::from_fn(p, unassigned_intercepts.len(), |i, k| {
        weights[i] * matrices.total_effect(i, unassigned_intercepts[k].1)
    });
    let mut residuals = DVector::from_fn(p, |i, _| weights[i] * (moments.means[i] - matrices.means_and_slopes[(i, 0)]));
    // Only the sum of the means of a variable's within and between parts is observed.
    for (within, between) in sample.layout().list_split_variables() {
        let ratio = weights[between] / weights[within];
        residuals[between] += ratio * std::mem::take(&mut residuals[within]);
        for mut column in design.column_iter_mut() {
            column[between] += ratio * std::mem::take(&mut column[within]);
        }
    }
    let norms: Vec<f64> = design.column_iter().map(|column| column.norm().max(f64::MIN_POSITIVE)).collect();
    for (mut column, &norm) in design.column_iter_mut().zip(&norms) {
        column /= norm;
    }
    let ridge = DMatrix::identity(unassigned_intercepts.len(), unassigned_intercepts.len()) * 1e-12;
    if let Some(factor) = (design.tr_mul(&design) + ridge).cholesky() {
        let steps = factor.solve(&design.tr_mul(&residuals));
        for ((&(row, _), step), norm) in unassigned_intercepts.iter().zip(&steps).zip(&norms) {
            values.assign(row, step / norm);
        }
    }

    if !sample.layout().is_ordinal() || group.set_theta(rows, values.theta).is_err() {
        return;
    }
    let matrices = &mut group.matrices;
    matrices.update_covariances();
    for row in rows {
        if let RamEntry::Threshold { variable, position } = row.entry {
            let standard_deviation = matrices.latent_response_sd(variable, table.parameterization);
            values.assign(
                row,
                moments.thresholds[position] * standard_deviation + matrices.means_and_slopes[(variable, 0)],
            );
        }
    }
}
