//! The differences in factor means between groups and occasions, with their effect sizes.

use serde::{Deserialize, Serialize};

use crate::analysis::{Estimate, Fit};
use crate::model::Occasions;
use crate::model::parameter_table::{ParameterTable, RamEntry};
use crate::model::spec::Op;

/// A factor's mean in one group on one occasion, minus that in the first group on the first occasion.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct MeanDifference {
    /// The factor.
    pub factor: String,
    /// The group's label, or `None` in an analysis of one group.
    pub group: Option<String>,
    /// The factor that it is compared with: itself, or its counterpart on the first occasion.
    pub reference: String,
    /// The difference, in the factor's units.
    pub difference: Estimate,
    /// The difference over the pooled standard deviation of the two (Hancock, 2001), if both variances are positive.
    pub effect_size: Option<f64>,
    /// Whether the factor has predictors, so that this is the difference where they are all zero.
    pub is_adjusted: bool,
}

/// Computes the differences in factor means that `fit`, which has equal intercepts, estimates.
pub(super) fn compute_mean_differences(
    fit: &Fit,
    table: &ParameterTable,
    occasions: &Occasions,
) -> Vec<MeanDifference> {
    let rows = &table.groups[0];
    let get_factor_variance = |group: usize, factor: usize| {
        let position = factor - table.factors().start;
        fit.groups()[group].factor_covariances().values[(position, position)]
    };
    let mut differences = Vec::new();
    for factor in table.factors() {
        let reference = occasions.to_first_occasion(factor);
        let find_row = |factor: usize| rows.iter().position(|row| row.entry == RamEntry::Intercept(factor));
        let (Some(factor_row), Some(reference_row)) = (find_row(factor), find_row(reference)) else { continue };
        let reference_mean = &fit.groups()[0].parameters()[reference_row];
        // If the reference mean is also free, a fixed intercept identifies the means. The user defines that difference with `:=`.
        if reference_mean.free {
            continue;
        }
        for (index, group) in fit.groups().iter().enumerate().filter(|(_, group)| group.parameters()[factor_row].free) {
            let estimate = group.parameters()[factor_row].estimate;
            let difference = Estimate { value: estimate.value - reference_mean.estimate.value, ..estimate };
            let [(reference_variance, reference_n), (factor_variance, group_n)] = [(0, reference), (index, factor)]
                .map(|(group, factor)| (get_factor_variance(group, factor), fit.groups()[group].n() as f64));
            let pooled_variance =
                (reference_n * reference_variance + group_n * factor_variance) / (reference_n + group_n);
            let is_outcome = |to: usize, op: Op| op == Op::Regression && (to == factor || to == reference);
            differences.push(MeanDifference {
                factor: table.names[factor].clone(),
                group: group.label().map(str::to_owned),
                reference: table.names[reference].clone(),
                effect_size: (reference_variance > 0.0 && factor_variance > 0.0)
                    .then(|| difference.value / pooled_variance.sqrt()),
                is_adjusted: rows.iter().any(|row| is_outcome(row.entry.variables().0, row.op)),
                difference,
            });
        }
    }
    differences
}
