//! Detection of the factors that should start from a negative variance.
//!
//! A descent from a positive variance cannot reach most minima at a negative one. Instead it diverges: one indicator's
//! common variance goes to +∞ and its residual variance to −∞, while the other loadings vanish. The minimum lies beyond
//! that singularity, where both signs are reversed.

use nalgebra::DMatrix;

use crate::model::parameter_table::{ParameterTable, ParameterValue, RamEntry, TableRow};
use crate::model::ram::group::GroupModel;
use crate::model::spec::Op;

/// A descent counts as divergent where a residual variance is below this multiple of its variable's total variance.
const DIVERGENT_RESIDUAL_RATIO: f64 = -0.5;

/// For each factor of a group, the indicator whose residual variance diverged in the descent that ended at `theta`.
pub(super) fn find_divergent_indicators(
    table: &ParameterTable,
    rows: &[TableRow],
    group: &mut GroupModel,
    theta: &[f64],
) -> Vec<Option<usize>> {
    let mut indicators = vec![None; table.names.len()];
    if group.set_theta(rows, theta).is_err() {
        return indicators;
    }
    let matrices = &mut group.matrices;
    matrices.update_covariances();
    let mut is_divergent = vec![false; table.names.len()];
    for (row, &value) in rows.iter().zip(&matrices.values) {
        let Some(variable) = row.entry.variance_variable() else { continue };
        let total_variance = matrices.covariance(variable, variable);
        is_divergent[variable] = match row.value {
            ParameterValue::Derived => {
                matrices.derived_residual_variance(variable)
                    < DIVERGENT_RESIDUAL_RATIO * matrices.scales[variable].powi(-2)
            }
            _ => total_variance > 0.0 && value < DIVERGENT_RESIDUAL_RATIO * total_variance,
        };
    }
    for row in rows.iter().filter(|row| row.op == Op::Loading) {
        if let RamEntry::Path { to, from } = row.entry
            && is_divergent[to]
        {
            indicators[from] = Some(to);
        }
    }
    indicators
}

/// Whether the correlations suggest a negative variance for the factor of `indicators`.
///
/// For indicators i and j and any other variable z, r(i, j) = ψλᵢλⱼ, and r(i, z)·r(j, z) is λᵢλⱼ times a square. So the
/// product of the three correlations has the sign of the variance ψ.
pub(super) fn has_negative_triads(
    correlations: &DMatrix<f64>,
    indicators: &[usize],
    third_variables: &[usize],
) -> bool {
    let mut triad_sum = 0.0;
    for (index, &i) in indicators.iter().enumerate() {
        for &j in &indicators[..index] {
            let others = third_variables.iter().filter(|&&z| z != i && z != j);
            triad_sum +=
                correlations[(i, j)] * others.map(|&z| correlations[(z, i)] * correlations[(z, j)]).sum::<f64>();
        }
    }
    triad_sum < 0.0
}
