//! The baseline model of uncorrelated variables, which is the reference of the incremental fit indices.

use super::compile::list_covariate_entries;
use crate::data::sample::Sample;
use crate::model::parameter_table::{ParameterTable, ParameterValue, Parameterization, RamEntry, TableRow};
use crate::model::spec::Op;
use crate::moments::Layout;
use crate::numeric::linalg::cholesky;
use crate::numeric::matrix::copy_trailing_block;

/// Builds the model with free variances, means, thresholds and slopes in every group. Only the covariates covary.
pub(crate) fn build_baseline_table(layouts: &[Layout]) -> ParameterTable {
    let first = &layouts[0];
    let mut table = ParameterTable {
        names: [first.variables(), first.conditioned_on()].concat(),
        layouts: layouts.to_vec(),
        group_labels: vec![None; layouts.len()],
        parameterization: Parameterization::Delta,
        groups: Vec::new(),
        parameters: Vec::new(),
        blocks: Vec::new(),
        rotation_sets: Vec::new(),
        spec: None,
    };
    let mut free_entries = Vec::new();
    for variable in 0..table.covariates().start {
        let thresholds = table.threshold_positions(variable);
        if thresholds.is_empty() {
            free_entries.push((RamEntry::Covariance(variable, variable), Op::Covariance));
            free_entries.extend(first.has_means().then_some((RamEntry::Intercept(variable), Op::Intercept)));
        }
        free_entries.extend(thresholds.map(|position| (RamEntry::Threshold { variable, position }, Op::Threshold)));
        let conditioned = table.observed_count()..table.names.len();
        free_entries.extend(conditioned.map(|from| (RamEntry::Path { to: variable, from }, Op::Regression)));
    }
    for group in 0..layouts.len() {
        let mut rows: Vec<TableRow> = free_entries
            .iter()
            .map(|&(entry, op)| TableRow::new(entry, op, table.add_parameter(entry, op, group)))
            .collect();
        rows.extend(list_covariate_entries(&table).map(|(entry, op)| TableRow::new(entry, op, ParameterValue::Sample)));
        table.groups.push(rows);
    }
    table
}

/// The minimum ML discrepancy of the baseline model for a complete sample: ln|Σ| − ln|S|, where Σ has the variances
/// of S and its block of covariates.
pub(crate) fn compute_baseline_ml_discrepancy(sample: &Sample) -> Option<f64> {
    let covariance = &sample.moments().covariance;
    let covariate_count = sample.layout().fixed_covariates();
    let modelled_count = covariance.nrows() - covariate_count;
    let mut log_determinant: f64 = (0..modelled_count).map(|i| covariance[(i, i)].ln()).sum();
    if covariate_count > 0 {
        log_determinant += cholesky(&mut copy_trailing_block(covariance, covariate_count)).ok()?;
    }
    Some(log_determinant - sample.log_determinant()?)
}
