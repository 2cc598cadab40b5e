//! Admissibility of a solution: Heywood cases, improper covariances, disordered thresholds and active bounds.

use nalgebra::DMatrix;

use super::{ParameterValue, RamEntry, Solution};
use crate::base::diagnostic::Diagnostic;
use crate::numeric::linalg::cholesky;

/// The magnitude of a negative eigenvalue of a correlation matrix that is attributed to rounding.
const EIGENVALUE_TOLERANCE: f64 = 1e-9;

impl Solution {
    /// Reports negative variances, covariance matrices that are not positive semidefinite and disordered thresholds,
    /// followed by parameters on bounds and redundant equalities.
    pub fn check_admissibility(&self) -> Vec<Diagnostic> {
        let table = &self.table;
        let mut diagnostics = Vec::new();
        let mut is_reported = vec![false; self.theta.len()];
        for (group, rows) in table.groups.iter().enumerate() {
            let Ok(matrices) = self.conditional_form(group) else { continue };
            let label = || table.group_labels[group].clone();
            let mut variances = vec![0.0; table.names.len()];
            let mut covariances = Vec::new();
            for (row, &value) in rows.iter().zip(&matrices.values) {
                let RamEntry::Covariance(a, b) = row.entry else { continue };
                if a != b {
                    covariances.push((a, b, value));
                    continue;
                }
                let value = if row.value == ParameterValue::Derived {
                    value + matrices.derived_residual_variance(a)
                } else {
                    value
                };
                variances[a] = value;
                let variable = || table.names[a].clone();
                if value < 0.0 {
                    diagnostics.push(Diagnostic::NegativeVariance { variable: variable(), group: label(), value });
                } else if let ParameterValue::Free(index) = row.value
                    && table.parameters[index].reached_bound(value) == Some(0.0)
                {
                    is_reported[index] = true;
                    diagnostics.push(Diagnostic::VarianceAtZero { variable: variable(), group: label() });
                }
            }
            covariances.retain(|&(a, b, value)| value != 0.0 && variances[a] >= 0.0 && variances[b] >= 0.0);
            for variables in find_connected_components(variances.len(), &covariances) {
                if !is_semidefinite(&variables, &variances, &covariances) {
                    diagnostics.push(Diagnostic::ImproperCovariances {
                        variables: table.variable_names(&variables),
                        group: label(),
                    });
                }
            }
            let mut thresholds = matrices.thresholds.as_slice();
            for (item, &count) in table.names.iter().zip(table.layouts[group].threshold_counts()) {
                if thresholds
                    .split_off(..count)
                    .is_some_and(|item_thresholds| !item_thresholds.is_sorted_by(|a, b| a < b))
                {
                    diagnostics.push(Diagnostic::DisorderedThresholds { item: item.clone(), group: label() });
                }
            }
        }
        for ((parameter, &value), is_reported) in table.parameters.iter().zip(&self.theta).zip(is_reported) {
            if !is_reported && let Some(bound) = parameter.reached_bound(value) {
                diagnostics.push(Diagnostic::AtBound { parameter: parameter.name.clone(), bound });
            }
        }
        diagnostics.extend(table.find_redundant_equalities());
        diagnostics
    }
}

/// The sets of two or more variables that covariances link, each in ascending order.
fn find_connected_components(variable_count: usize, covariances: &[(usize, usize, f64)]) -> Vec<Vec<usize>> {
    let mut components = crate::numeric::union_find::UnionFind::new(variable_count);
    for &(a, b, _) in covariances {
        components.union(a, b);
    }
    components.into_sets().into_iter().filter(|members| members.len() > 1).collect()
}

fn is_semidefinite(variables: &[usize], variances: &[f64], covariances: &[(usize, usize, f64)]) -> bool {
    let mut correlations = DMatrix::identity(variables.len(), variables.len()) * (1.0 + EIGENVALUE_TOLERANCE);
    for &(a, b, value) in covariances {
        if let (Ok(i), Ok(j)) = (variables.binary_search(&a), variables.binary_search(&b)) {
            correlations[(i.max(j), i.min(j))] = value / (variances[a] * variances[b]).sqrt();
        }
    }
    cholesky(&mut correlations).is_ok()
}
