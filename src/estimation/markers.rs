//! Starting values for models with a weak marker indicator.
//!
//! Fixing a weak loading at 1 makes the problem ill-conditioned and, if the start has the wrong sign, puts a pole
//! between the start and the minimum. The equivalent model that is scaled by each factor's strongest indicator has
//! neither fault, so its estimates, rescaled, are a good start.

use std::collections::HashSet;
use std::sync::Arc;

use super::Fitter;
use super::optimiser::OptimizerOptions;
use super::problem::Problem;
use crate::data::sample::Sample;
use crate::model::RamModel;
use crate::model::parameter_table::{ParameterTable, ParameterValue, RamEntry, TableRow};
use crate::model::spec::Op;

/// A marker is replaced only by an indicator whose standardised loading is more than this multiple of its own.
const MIN_LOADING_RATIO: f64 = 2.0;

/// A factor of one group whose marker has been replaced by a stronger indicator.
struct MarkerSwap {
    group: usize,
    factor: usize,
    /// The row of the original marker's loading.
    marker_row: usize,
}

/// Replaces `theta`, the end point of an attempt, by the rescaled estimates of the model with the strongest markers.
/// Returns false, with `theta` unchanged, if no marker is weak or that model does not converge.
pub(super) fn compute_start_from_strongest_markers(
    problem: &mut Problem,
    options: OptimizerOptions,
    theta: &mut [f64],
) -> bool {
    let Some(table) = problem.model.parameter_table() else { return false };
    let (swapped_table, swaps) = swap_markers(table, theta, problem.samples);
    if swaps.is_empty() {
        return false;
    }
    let swapped_table = Arc::new(swapped_table);
    let mut fitter = Fitter::new(Box::new(RamModel::new(Arc::clone(&swapped_table))));
    let single_attempt = OptimizerOptions { attempts: 1, ..options };
    if !fitter.fit(problem.discrepancy, problem.samples, single_attempt).is_ok_and(|convergence| convergence.converged)
    {
        return false;
    }
    let get_value = |row: &TableRow| row.value.evaluate(&fitter.theta).unwrap_or(0.0);
    for (group, (rows, swapped_rows)) in table.groups.iter().zip(&swapped_table.groups).enumerate() {
        let mut scales = vec![1.0; table.names.len()];
        // Two passes, since the marker of a higher-order factor is itself a factor.
        for swap in swaps.iter().chain(&swaps).filter(|swap| swap.group == group) {
            let (marker, _) = rows[swap.marker_row].entry.variables();
            scales[swap.factor] =
                scales[marker] * get_value(&swapped_rows[swap.marker_row]) / get_value(&rows[swap.marker_row]);
        }
        for (row, swapped_row) in rows.iter().zip(swapped_rows) {
            let ParameterValue::Free(index) = row.value else { continue };
            let scale = match row.entry {
                RamEntry::Path { to, from } => scales[to] / scales[from],
                RamEntry::Covariance(a, b) => scales[a] * scales[b],
                entry => scales[entry.variables().0],
            };
            theta[index] = get_value(swapped_row) * scale;
        }
    }
    true
}

/// Returns a copy of `table` in which each weak marker's loading is free and the factor's strongest loading is fixed.
/// The marker takes over that loading's index in `theta`.
fn swap_markers(table: &ParameterTable, theta: &[f64], samples: &[Sample]) -> (ParameterTable, Vec<MarkerSwap>) {
    let mut swapped_table = table.clone();
    let mut swaps = Vec::new();
    let mut swapped_indices = HashSet::new();
    for (group, rows) in table.groups.iter().enumerate() {
        let covariance = &samples[group].moments().covariance;
        let compute_strength = |row: &TableRow| {
            let (item, _) = row.entry.variables();
            let standard_deviation = covariance.get((item, item)).map_or(1.0, |variance| variance.sqrt());
            row.value.evaluate(theta).map_or(0.0, |loading| loading.abs() / standard_deviation)
        };
        for factor in table.factors() {
            let mut marker_rows = Vec::new();
            let mut free_loadings = Vec::new();
            for (row_index, row) in rows.iter().enumerate() {
                if row.op != Op::Loading || row.entry.variables().1 != Some(factor) {
                    continue;
                }
                match row.value {
                    ParameterValue::Fixed(value) if value != 0.0 => marker_rows.push(row_index),
                    // A loading that was swapped in another group or occasion must be swapped here too.
                    ParameterValue::Free(index) if swapped_indices.contains(&index) => {
                        free_loadings.push((f64::INFINITY, row_index, index))
                    }
                    ParameterValue::Free(index) => free_loadings.push((compute_strength(row), row_index, index)),
                    _ => {}
                }
            }
            if let [marker_row] = marker_rows[..]
                && let Some((strength, row_index, index)) = free_loadings.into_iter().max_by(|a, b| a.0.total_cmp(&b.0))
                && strength > MIN_LOADING_RATIO * compute_strength(&rows[marker_row])
            {
                swapped_indices.insert(index);
                swapped_table.groups[group][row_index].value = ParameterValue::Fixed(1.0);
                swapped_table.groups[group][marker_row].value = ParameterValue::Free(index);
                swaps.push(MarkerSwap { group, factor, marker_row });
            }
        }
    }
    for row in swapped_table.groups.iter_mut().flatten() {
        row.start = None;
    }
    (swapped_table, swaps)
}
